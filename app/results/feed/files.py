"""Check and load the feed's files. Only the lines that a new version changes are validated."""

import re
from collections.abc import Callable
from dataclasses import replace
from datetime import date, datetime
from typing import NamedTuple

from sqlalchemy.exc import NoResultFound

from app.results.cleaning.draws import MAX_EVENT_DAYS
from app.results.cleaning.row_players import KnownPlayers
from app.results.feed.players import Roster
from app.results.feed.verification import verify_feed_rows
from app.results.files import (
    FUTURE_DATE_TOLERANCE,
    PARTIAL_ROW_MESSAGE,
    StoredFile,
    check_missing_rows,
    load_table,
)
from app.results.reader import load_results, subtract_days
from app.storage.database import Database
from models.errors import InputError
from models.events.calendar import MINOR_LEVELS
from models.tennis.types import Tour
from scrapers.files.table import DataTable
from scrapers.files.valuebetennis import FeedFile, FeedRow, parse_feed
from scrapers.providers.valuebetennis import VALUEBETENNIS

# The changed rows are verified with those of this many earlier days, to have a large sample.
_VERIFIED_DAYS = 60
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_MAX_REJECTED_SHARE = 0.2
_ALWAYS_TOLERATED_REJECTED_ROWS = 20


class FeedChanges(NamedTuple):
    added: FeedFile
    """The rows that are new or edited."""
    first_date: date | None
    """The earliest date of an added, edited or removed row; None if there is none."""


def find_feed_changes(table: DataTable, previous: DataTable | None, now: datetime) -> FeedChanges:
    """Raise InputError if `table` lacks a column, is truncated, or contradicts the layout."""
    previous = previous or replace(table, text="")
    added_table, removed_table = _subtract_lines(table, previous), _subtract_lines(previous, table)
    added = parse_feed(added_table, now.date() + FUTURE_DATE_TOLERANCE)
    if added.is_truncated:
        raise InputError(PARTIAL_ROW_MESSAGE)
    row_count = table.text.rstrip().count("\n") + 1 - table.header_line
    max_rejected = max(_MAX_REJECTED_SHARE * row_count, _ALWAYS_TOLERATED_REJECTED_ROWS)
    if len(added.rejected_rows) > min(max_rejected, row_count - 1) and added.rejected_rows:
        line, reason, detail = added.rejected_rows[0]
        raise InputError(
            f"{len(added.rejected_rows):,} of {row_count:,} rows are invalid; "
            f"line {line}: {reason} {detail}".strip()
        )
    if removed_ids := _read_match_ids(removed_table):
        check_missing_rows(
            table.name,
            len(removed_ids - _read_match_ids(added_table)),
            previous.text.count("\n") - previous.header_line,
            is_tail_missing=previous.text.startswith(table.text),
        )
    changed_rows = added.rows + parse_feed(removed_table).rows
    return FeedChanges(added, min((row.match_date for row in changed_rows), default=None))


def verify_feed_file(
    database: Database,
    table: DataTable,
    first_changed_date: date,
    load_known_players: Callable[[Tour], KnownPlayers],
) -> None:
    """Raise InputError unless the tour matches of both tours link to the stored results."""
    since = subtract_days(first_changed_date, _VERIFIED_DAYS)
    file = parse_feed(
        _clear_earlier_lines(table, since),
        select=lambda event, day: day >= since and event.level not in MINOR_LEVELS,
    )
    for tour in Tour:
        if rows := [row for row in file.rows if row.event.tour is tour]:
            with database.read() as connection:
                results = load_results(
                    connection, tour, subtract_days(since, MAX_EVENT_DAYS), include_observed=False
                )
            results = [result for result in results if result.source != VALUEBETENNIS.name]
            verify_feed_rows(rows, results, Roster(tour, [], load_known_players(tour)))


def load_feed_rows(
    database: Database, file: StoredFile, tour: Tour, since: date = date.min
) -> list[FeedRow]:
    """Return the valid rows of `tour` that are dated on or after `since`."""
    try:
        table = load_table(database, file)
    except NoResultFound:
        # The other tour's process rejected it. The fingerprint then differs, which repeats this.
        return []
    return parse_feed(
        _clear_earlier_lines(table, since),
        file.stored_at.date() + FUTURE_DATE_TOLERANCE,
        lambda event, day: event.tour is tour and day >= since,
    ).rows


def _clear_earlier_lines(table: DataTable, since: date) -> DataTable:
    """Empty the lines with an ISO date before `since`, which is much faster than parsing them."""
    first_day = since.isoformat()
    lines = (
        "" if (day := _ISO_DATE.search(line)) and day[0] < first_day else line
        for line in table.text.split("\n")
    )
    return replace(table, text="\n".join(lines))


def _subtract_lines(table: DataTable, other: DataTable) -> DataTable:
    """Return `table` with the lines that `other` has too left empty, which keeps line numbers."""
    shared_lines = set(other.text.split("\n")) if other.columns == table.columns else set()
    lines = ("" if line in shared_lines else line for line in table.text.split("\n"))
    return replace(table, text="\n".join(lines))


def _read_match_ids(table: DataTable) -> set[str]:
    return {row.cells[0] for row in table.iterate_rows("match_id")}
