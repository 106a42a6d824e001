"""Database access for tournaments, and for the matches that can belong to them."""

from collections.abc import Callable, Collection, Iterator
from datetime import UTC, date, datetime, time
from functools import lru_cache

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Connection, Select, bindparam, delete, select

from app.matches.events import append_topic_event, load_latest_event_id
from app.matches.match import Match
from app.matches.store import load_match, parse_match_state
from app.priority import pause_for_writer
from app.storage.database import Database, Lock, upsert_rows
from app.storage.tables.matches import events, matches
from app.storage.tables.tournaments import USER_SOURCE, tournaments
from app.tournaments.tournament import Tournament
from models.errors import InputError, NotFoundError, quote_value
from models.tennis.types import Tour

TOURNAMENTS_TOPIC = "tournaments"
"""Changes with any draw, with the matches that belong to it, and with its title history."""

_TOURNAMENT_ADAPTER = TypeAdapter(Tournament)
_SELECT_CHANGED_MATCHES = select(
    matches.c.id, matches.c.player1_id, matches.c.player2_id, matches.c.state
).where(matches.c.revision > bindparam("cursor"), matches.c.merged_into.is_(None))


def find_tournament(connection: Connection, tournament_id: str) -> Tournament | None:
    if not tournament_id.isprintable():
        return None
    state = connection.scalar(select(tournaments.c.state).filter_by(id=tournament_id))
    return _TOURNAMENT_ADAPTER.validate_json(state, extra="forbid") if state else None


def load_tournament(connection: Connection, tournament_id: str) -> Tournament:
    if tournament := find_tournament(connection, tournament_id):
        return tournament
    raise NotFoundError(f"no tournament has the id {quote_value(tournament_id)}")


def load_tournament_ids(
    connection: Connection, since: date, until: date, is_simulated: bool | None, tour: Tour | None
) -> list[str]:
    """Return the tournaments that start from `since` to `until`, the latest first."""
    return list(connection.scalars(_build_id_query(since, until, is_simulated, tour)))


@lru_cache(maxsize=64)  # A live match page repeats its query for every point.
def _build_id_query(
    since: date, until: date, is_simulated: bool | None, tour: Tour | None
) -> Select[str]:
    columns = tournaments.c
    query = select(columns.id).where(columns.starts_on.between(since, until))
    if is_simulated is not None:
        query = query.where(columns.simulated == is_simulated)
    if tour is not None:
        query = query.where(columns.tour == tour.value)
    return query.order_by(columns.starts_on.desc(), columns.id)


def load_event_names(connection: Connection, cursor: int) -> set[str]:
    """Return the kinds of event that follow `cursor`."""
    return set(connection.scalars(select(events.c.name).where(events.c.id > cursor)))


def filter_unchanged_ids(connection: Connection, ids: Collection[str], cursor: int) -> set[str]:
    """Omit each tournament that has been changed or deleted after the event `cursor`."""
    columns = tournaments.c
    query = select(columns.id).where(columns.id.in_(ids), columns.revision <= cursor)
    return set(connection.scalars(query))


def save_tournament(connection: Connection, tournament: Tournament) -> None:
    """The transaction must hold `Lock.LIVE`."""
    if tournament.entries:  # No process caches a tournament that has no draw.
        append_topic_event(connection, TOURNAMENTS_TOPIC)
    row = {
        "id": tournament.id,
        "tour": tournament.tour.value,
        "starts_on": tournament.starts_on,
        "simulated": tournament.is_simulated,
        "source": tournament.source,
        "revision": load_latest_event_id(connection),
        "state": _TOURNAMENT_ADAPTER.dump_json(tournament, exclude_defaults=True).decode(),
    }
    upsert_rows(connection, tournaments, [row])


def delete_tournament(database: Database, tournament_id: str) -> None:
    """Raise InputError unless a user entered its draw: a source's forecasts are a record."""
    with database.read() as connection:
        if load_tournament(connection, tournament_id).source != USER_SOURCE:
            raise InputError(f"only a user's draw can be deleted; {tournament_id} is not one", "id")
    _delete_tournaments(database, tournaments.c.id == tournament_id)


def delete_demo_tournaments(database: Database) -> None:
    _delete_tournaments(database, tournaments.c.simulated & (tournaments.c.source != USER_SOURCE))


def _delete_tournaments(database: Database, condition: ColumnElement[bool]) -> None:
    with database.write(Lock.LIVE) as connection:
        if connection.execute(delete(tournaments).where(condition)).rowcount:
            append_topic_event(connection, TOURNAMENTS_TOPIC)


def load_tournament_matches(
    connection: Connection, tournament: Tournament, player_ids: Collection[str]
) -> list[Match]:
    """Return the tour's matches in the tournament's dates with one of `player_ids`, or no id."""
    first_id, second_id = matches.c.player1_id, matches.c.player2_id
    query = select(matches.c.id, matches.c.state).where(
        matches.c.simulated == tournament.is_simulated,
        matches.c.is_over.in_([False, True]),  # Lets the planner use the index on `starts_at`.
        matches.c.starts_at.between(
            datetime.combine(tournament.earliest_date, time.min, UTC),
            datetime.combine(tournament.latest_date, time.max, UTC),
        ),
        matches.c.tour == tournament.tour.value,
        matches.c.merged_into.is_(None),
        first_id.in_(player_ids)
        | second_id.in_(player_ids)
        | first_id.is_(None) & second_id.is_(None),
    )
    return [
        parse_match_state(row.state) if row.state else load_match(connection, row.id)
        for row in connection.execute(query).all()
    ]


def load_open_match_ids(connection: Connection) -> set[str]:
    """Return the real matches that are scheduled or in play."""
    columns = matches.c
    conditions = ~columns.simulated, ~columns.is_over, columns.merged_into.is_(None)
    return set(connection.scalars(select(columns.id).where(*conditions)))


def load_changed_matches(
    connection: Connection, cursor: int, is_relevant: Callable[[str, set[str | None]], bool]
) -> Iterator[Match]:
    """Parse only the matches for which `is_relevant(match_id, player_ids)` is true."""
    rows = connection.execute(_SELECT_CHANGED_MATCHES, {"cursor": cursor}).all()
    for match_id, first_id, second_id, state in rows:
        if state and is_relevant(match_id, {first_id, second_id}):
            pause_for_writer()
            yield parse_match_state(state)
