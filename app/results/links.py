"""Give each observed match one row in `results`: its published row, or else a row of its own."""

from collections.abc import Collection, Mapping
from datetime import UTC, date, datetime, time, timedelta

from sqlalchemy import Connection, func, select

from app.results.cleaning.observed import (
    DUPLICATE_WINDOW_DAYS,
    MAX_DAYS_AFTER_START,
    link_observed_results,
)
from app.results.encoding import decode_results
from app.results.reader import query_observed_results, query_results, subtract_days
from app.results.table import (
    RESULT_COLUMNS,
    SCOREBOARD_SOURCE,
    build_row,
    get_id_range,
    refresh_summaries,
)
from app.storage.bulk import pause_between_transactions
from app.storage.database import Database, Lock
from app.storage.tables.results import observed_results, results
from models.domain.results import Result
from models.tennis.types import Tour

_DAYS_PER_TRANSACTION = 4
_IDENTIFYING_FIELDS = ("event_id", "date", "winner_id", "loser_id", "round", "score")


def link_all_matches(database: Database, tour: Tour, since: date = date.min) -> None:
    """Update the rows of the matches observed from `since`, after published results changed."""
    while True:
        query = select(func.min(observed_results.c.starts_at)).where(
            observed_results.c.tour == tour.value, observed_results.c.starts_at >= _to_time(since)
        )
        with database.write(Lock.LIVE) as connection:
            if (first_start := connection.scalar(query)) is None:
                return
            since = first_start.date() + timedelta(_DAYS_PER_TRANSACTION)
            _link_period(connection, tour, first_start.date(), since)
        pause_between_transactions()


def link_match(
    connection: Connection, tour: Tour, match_id: str, winner_id: str, match_date: date
) -> None:
    """Update the row of `match_id`, and of any later report of the same match."""
    _save_links(connection, tour, [match_id], {})
    end = match_date + timedelta(DUPLICATE_WINDOW_DAYS + 1)
    _link_period(connection, tour, match_date, end, winner_id)


def _link_period(
    connection: Connection, tour: Tour, start: date, end: date, winner_id: str | None = None
) -> None:
    """Update the rows of the matches observed from `start` until before `end`."""
    earliest = subtract_days(start, DUPLICATE_WINDOW_DAYS)
    observed = query_observed_results(
        connection,
        observed_results.c.tour == tour.value,
        observed_results.c.starts_at >= _to_time(earliest),
        observed_results.c.starts_at < _to_time(end),
        *([observed_results.c.winner_id == winner_id] if winner_id else []),
    )
    player_ids = {id_ for item in observed.values() for id_ in (item.winner_id, item.loser_id)}
    id_range = get_id_range(tour, subtract_days(earliest, MAX_DAYS_AFTER_START))
    published = query_results(
        connection,
        results.c.id.between(*id_range),
        results.c.event_start <= end + timedelta(MAX_DAYS_AFTER_START),
        results.c.winner_id.in_(player_ids) | results.c.loser_id.in_(player_ids),
    )
    match_ids = list(observed)
    linked = {
        match_ids[index]: result if is_published else result._replace(source=SCOREBOARD_SOURCE)
        for index, result, is_published in link_observed_results(published, [*observed.values()])
    }
    in_period = [match_id for match_id, result in observed.items() if result.date >= start]
    _save_links(connection, tour, in_period, linked)


def _save_links(
    connection: Connection, tour: Tour, match_ids: Collection[str], linked: Mapping[str, Result]
) -> None:
    """Link each of `match_ids` to its result in `linked`, or to none. Unchanged rows stay."""
    query = select(results.c.match_id, *RESULT_COLUMNS).where(results.c.match_id.in_(match_ids))
    rows = connection.execute(query).all()
    stored_results = decode_results([[row[1:] for row in rows]])
    stored = dict(zip((row.match_id for row in rows), stored_results, strict=True))
    changed_dates = set()
    for match_id in match_ids:
        old, new = stored.get(match_id), linked.get(match_id)
        if old == new:
            continue
        if old and old.source == SCOREBOARD_SOURCE:
            connection.execute(results.delete().filter_by(match_id=match_id))
            changed_dates.add(old.event_start)
        elif old:
            connection.execute(results.update().filter_by(match_id=match_id).values(match_id=None))
        if new and new.source == SCOREBOARD_SOURCE:
            _insert_observed_row(connection, tour, match_id, new)
            changed_dates.add(new.event_start)
        elif new:
            key = {name: getattr(new, name) for name in _IDENTIFYING_FIELDS}
            statement = results.update().filter_by(**key, source=new.source)
            connection.execute(statement.values(match_id=match_id))
    id_ranges = [get_id_range(tour, start, start, is_observed=True) for start in changed_dates]
    refresh_summaries(connection, id_ranges)


def _insert_observed_row(connection: Connection, tour: Tour, match_id: str, result: Result) -> None:
    id_range = get_id_range(tour, result.event_start, result.event_start, is_observed=True)
    last_id = connection.scalar(
        select(func.max(results.c.id)).where(results.c.id.between(*id_range))
    )
    result_id = id_range[0] if last_id is None else last_id + 1
    row = build_row(result_id, tour, result, match_id=match_id)
    connection.execute(results.insert(), dict(zip(results.c.keys(), row, strict=True)))


def _to_time(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)
