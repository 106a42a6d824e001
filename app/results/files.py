"""Store results files, and decide between several versions of the same file."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from sqlalchemy import Connection, select

from app.results.cleaning.similarity import get_name_key
from app.storage.database import Database, Lock, upsert_rows
from app.storage.tables.results import result_files
from models.errors import InputError
from models.events.rules import QUALIFYING_ROUNDS
from models.tennis.types import Tour
from scrapers.files.results import (
    PlayerRecord,
    ResultsFile,
    is_players_table,
    parse_player_records,
    parse_results,
)
from scrapers.files.table import DataTable, RowIssue, parse_table_text

PARTIAL_ROW_MESSAGE = "the file is truncated: it ends in the middle of a row"

type FileContents = ResultsFile | list[PlayerRecord]
type _EventKey = tuple[int, str]

# The publisher edits past seasons in place, and removes some rows from them.
_MAX_REMOVED_SHARE = 0.1
_ALWAYS_TOLERATED_REMOVED_ROWS = 5
# A finished event is removed from the ongoing file, and can take a week to reach its season file.
_ONGOING_FILE_RETENTION = timedelta(days=14)
# Publishers may date a weekend's matches by the event's Monday, and qualifying by its main draw's.
FUTURE_DATE_TOLERANCE = timedelta(days=2)


@dataclass(eq=False, slots=True)
class StoredFile:
    digest: str
    name: str
    tour: Tour | None
    """None for a file of the feed, which has both tours."""
    is_downloaded: bool
    stored_at: datetime
    compressed_text: bytes | None = None
    """Set only until the file is saved."""
    contents: FileContents | None = None
    """None until the file is parsed."""


def parse_contents(table: DataTable, stored_at: datetime) -> FileContents:
    """Reject results dated after `stored_at`: a mistyped date does not become valid with time."""
    if is_players_table(table):
        return parse_player_records(table)
    file = parse_results(table)
    latest_date = stored_at.date() + FUTURE_DATE_TOLERANCE
    future_rows = {
        row.line: RowIssue(row.line, "dated in the future", str(row.match_date))
        for row in file.rows
        if row.match_date > latest_date
        and (
            row.round not in QUALIFYING_ROUNDS or row.match_date > latest_date + timedelta(weeks=1)
        )
    }
    if not future_rows:
        return file
    return replace(
        file,
        rows=[row for row in file.rows if row.line not in future_rows],
        rejected_rows=[*file.rejected_rows, *future_rows.values()],
    )


def compress_table(table: DataTable) -> bytes:
    return zlib.compress(table.text.encode(), level=1)


def load_stored_files(connection: Connection) -> list[StoredFile]:
    """Return the metadata of every file, without its contents."""
    columns = [column for column in result_files.c if column is not result_files.c.compressed_text]
    return [
        StoredFile(
            row.digest,
            row.name,
            Tour(row.tour) if row.tour else None,
            row.downloaded,
            row.stored_at,
        )
        for row in connection.execute(select(*columns))
    ]


def load_contents(database: Database, file: StoredFile) -> None:
    """Set `file.contents` from the database, unless it is already set."""
    if file.contents is None:
        file.contents = parse_contents(load_table(database, file), file.stored_at)


def load_table(database: Database, file: StoredFile) -> DataTable:
    query = select(result_files.c.compressed_text).filter_by(digest=file.digest)
    with database.read() as connection:
        compressed_text = connection.execute(query).scalar_one()
    return parse_table_text(file.name, zlib.decompress(compressed_text).decode())


def mark_downloaded(database: Database, file: StoredFile) -> None:
    file.is_downloaded = True
    statement = result_files.update().filter_by(digest=file.digest)
    with database.write(Lock.RESULTS) as connection:
        connection.execute(statement.values(downloaded=True, stored_at=file.stored_at))


def save_file_changes(
    database: Database, added_files: Iterable[StoredFile], removed_files: Iterable[StoredFile]
) -> None:
    """Use one transaction per file, so that live prices wait only briefly for the write lock."""
    for file in added_files:
        row = {
            "digest": file.digest,
            "name": file.name,
            "tour": file.tour.value if file.tour else "",
            "downloaded": file.is_downloaded,
            "stored_at": file.stored_at,
            "compressed_text": file.compressed_text,
        }
        with database.write(Lock.RESULTS) as connection:
            upsert_rows(connection, result_files, [row])
        file.compressed_text = None
    for file in removed_files:
        with database.write(Lock.RESULTS) as connection:
            connection.execute(result_files.delete().filter_by(digest=file.digest))


def find_superseded_files(files: Sequence[StoredFile], now: datetime) -> list[StoredFile]:
    """Return the files that a preferred version replaces. All `files` must have contents."""
    return [
        version
        for preferred, *other_versions in group_versions(files)
        for version in other_versions
        if _is_superseded(version, preferred, now)
    ]


def sort_by_precedence(files: Sequence[StoredFile]) -> list[StoredFile]:
    """Sort season files before ongoing-event files, and longer files before shorter ones."""

    def get_sort_key(versions: list[StoredFile]) -> tuple[bool, int, str]:
        preferred = versions[0]
        return _is_ongoing_file(preferred.name), -_count_rows(preferred), preferred.digest

    groups = sorted(group_versions(files), key=get_sort_key)
    return [file for versions in groups for file in versions]


def group_versions(files: Sequence[StoredFile]) -> list[list[StoredFile]]:
    """Group `files` by name, with the preferred version first in each group.

    Downloads come first, most recent first; then imports, by length and then by recency.
    """

    def get_priority(file: StoredFile) -> tuple[bool, int, datetime, str]:
        row_count = 0 if file.is_downloaded else _count_rows(file)
        return file.is_downloaded, row_count, file.stored_at, file.digest

    versions_by_name: defaultdict[str, list[StoredFile]] = defaultdict(list)
    for file in sorted(files, key=get_priority, reverse=True):
        versions_by_name[file.name].append(file)
    return list(versions_by_name.values())


def check_download_complete(
    name: str, contents: FileContents, previous_contents: FileContents | None
) -> None:
    """Raise InputError if the download appears truncated, by itself or against the last version."""
    if isinstance(contents, ResultsFile) and contents.is_truncated:
        raise InputError(PARTIAL_ROW_MESSAGE)
    previous_rows, rows = _index_rows(previous_contents), _index_rows(contents)
    if _is_ongoing_file(name):
        ongoing_events = set(rows.values())
        previous_rows = {
            key: event for key, event in previous_rows.items() if event in ongoing_events
        }
    missing_keys = previous_rows.keys() - rows.keys()
    is_tail_missing = (
        bool(missing_keys)
        and list(previous_rows)[-1] in missing_keys
        and rows.keys() <= previous_rows.keys()
    )
    check_missing_rows(name, len(missing_keys), len(previous_rows), is_tail_missing=is_tail_missing)


def check_missing_rows(
    name: str, missing_count: int, previous_count: int, *, is_tail_missing: bool
) -> None:
    """Raise InputError if a version lacks too many of the previous one's rows, or only its last."""
    max_missing = max(_MAX_REMOVED_SHARE * previous_count, _ALWAYS_TOLERATED_REMOVED_ROWS)
    if is_tail_missing or missing_count > max_missing:
        raise InputError(
            f"the file is truncated: {missing_count:,} of the {previous_count:,} rows of "
            "the previous version are missing (if the publisher removed them intentionally, "
            f"run `netcord import --forget {name}`)"
        )


def _is_ongoing_file(name: str) -> bool:
    return "ongoing" in name.lower()


def _is_superseded(file: StoredFile, preferred: StoredFile, now: datetime) -> bool:
    is_ongoing = _is_ongoing_file(file.name)
    if not file.is_downloaded:
        is_newer_download = preferred.is_downloaded and file.stored_at < preferred.stored_at
        max_removed_share = _MAX_REMOVED_SHARE if is_newer_download and not is_ongoing else 0
        row_keys = _index_rows(file.contents).keys()
        removed_keys = row_keys - _index_rows(preferred.contents).keys()
        return len(removed_keys) <= max_removed_share * len(row_keys)
    if is_ongoing and now - file.stored_at < _ONGOING_FILE_RETENTION:
        events = set(_index_rows(file.contents).values())
        return events <= set(_index_rows(preferred.contents).values())
    return True


def _index_rows(contents: FileContents | None) -> dict[object, _EventKey | None]:
    """Map each row's identifying key to its event (None for a player record), in file order."""
    if not isinstance(contents, ResultsFile):
        return dict.fromkeys(record.code for record in contents or ())
    event_by_key: dict[object, _EventKey | None] = {}
    for row in contents.rows:
        event_key = row.event.season, row.event.code
        name_keys = sorted((get_name_key(row.winner.name), get_name_key(row.loser.name)))
        event_by_key[event_key, row.round, *name_keys] = event_key
    return event_by_key


def _count_rows(file: StoredFile) -> int:
    contents = file.contents
    return len(contents.rows if isinstance(contents, ResultsFile) else contents or ())
