"""Fill a database with finished matches: some through the pipeline, the rest as SQL copies."""

import asyncio
from datetime import UTC, datetime, timedelta
from itertools import islice, zip_longest
from random import Random
from typing import Any

from sqlalchemy import Integer, String, Table, bindparam, func, insert, literal, select

from app.backtest.track_record import TrackRecordUpdater
from app.pipeline.pipeline import create_pipeline
from app.queries.status import measure_size_bytes
from app.ratings.provider import RatingsProvider
from app.settings import Settings
from app.storage.database import Database, Lock
from app.storage.schema import open_database
from app.storage.tables.base import UtcDateTime
from app.storage.tables.markets import ledger, quotes
from app.storage.tables.matches import match_sort_keys, match_terms, matches, prices
from app.storage.tables.track_record import track_record_matches
from benchmarks.installation import Installation
from benchmarks.matches import generate_matches
from models.domain.observation import Competitor, Observation, TournamentInfo
from models.domain.quote import PlayerQuote, Quote, Settlement
from models.tennis.notation import build_scoreline
from models.tennis.types import SIDES

ORIGINAL_MATCH_COUNT = 50
SOURCE = "kalshi"
MATCH_AGE = timedelta(days=30)
_COPY_PREFIX = "x"  # Ids are hexadecimal.
_SQLITE_COPY_SETTINGS = ("PRAGMA cache_size = -200000",)
_POSTGRES_COPY_SETTINGS = (
    # The planner has no statistics yet, and would scan each table once per copy.
    "SET LOCAL enable_seqscan = off",
    "SET LOCAL session_replication_role = replica",  # Skips the checks of foreign keys.
)
_MATCH_TABLES = (match_terms, match_sort_keys, prices, quotes, ledger, track_record_matches)


async def fill_archive(installation: Installation, match_count: int, rng: Random) -> None:
    timelines = list(
        islice(generate_matches(installation.history, rng, "past"), ORIGINAL_MATCH_COUNT)
    )
    start_time = datetime.now(UTC) - MATCH_AGE
    with open_database(installation.url) as database:
        await play_matches(database, timelines, start_time)
        await asyncio.to_thread(
            copy_matches, database, match_count // ORIGINAL_MATCH_COUNT - 1, start_time
        )


async def play_matches(
    database: Database, timelines: list[list[Any]], start_time: datetime
) -> None:
    """Run matches with their quotes through the pipeline, and add them to the track record."""
    settings, now = Settings(sources=()), start_time
    ratings = RatingsProvider(database, settings.parameter_store)
    pipeline = create_pipeline(settings, database, ratings, lambda: now)
    pipeline.writer.start()
    for poll_index, states in enumerate(zip_longest(*timelines)):
        now = start_time + timedelta(seconds=40 * poll_index)
        observations = [_build_observation(state, start_time) for state in states if state]
        market_quotes = [_build_quote(state) for state in states if state]
        if errors := await pipeline.submit(observations, market_quotes):
            raise errors[0]
    pipeline.writer.stop(10)
    updater = TrackRecordUpdater(database)
    while updater.process_next_batch():
        pass


def _build_observation(state: Any, starts_at: datetime) -> Observation:
    first, second = map(Competitor, state.names)
    return Observation(
        SOURCE,
        state.id,
        state.tour,
        (first, second),
        TournamentInfo(state.tournament, surface=state.surface, format=state.format),
        state.status,
        starts_at,
        build_scoreline(state.score, state.format),
        state.server,
        state.winner,
    )


def _build_quote(state: Any) -> Quote:
    first, second = (
        PlayerQuote(Competitor(name), ask, bid, 500)
        for name, (bid, ask) in zip(state.names, map(state.get_bid_and_ask, SIDES), strict=True)
    )
    return Quote(
        SOURCE, "Kalshi", state.id, state.tour, (first, second), Settlement.ADVANCER_OR_FAIR
    )


def copy_matches(
    database: Database,
    copy_count: int,
    start_time: datetime,
    tables: tuple[Table, ...] = _MATCH_TABLES,
) -> None:
    """Copy each original match, with its rows in `tables`, to the `copy_count` preceding days."""
    copy_times = (start_time - timedelta(days=number) for number in range(1, copy_count + 1))
    copies = [
        {"number": number, "prefix": f"{_COPY_PREFIX}{copy_time:%y%m%d}", "copy_time": copy_time}
        for number, copy_time in enumerate(copy_times, 1)
    ]
    prefix, starts_at = bindparam("prefix", type_=String), bindparam("copy_time", type_=UtcDateTime)
    with database.write(Lock.LIVE) as connection:
        for statement in _SQLITE_COPY_SETTINGS if database.is_sqlite else _POSTGRES_COPY_SETTINGS:
            connection.exec_driver_sql(statement)
        is_original = ~matches.c.id.startswith(_COPY_PREFIX)
        # An expanding parameter cannot be used with several parameter sets.
        original_ids = list(
            map(literal, connection.scalars(select(matches.c.id).where(is_original)))
        )
        max_ledger_id = connection.scalar(select(func.max(ledger.c.id))) or 0

        def copy_rows(table: Table, id_name: str, changes: dict[str, Any]) -> None:
            changes |= {id_name: prefix + table.c[id_name], "starts_at": starts_at}
            query = select(*(changes.get(column.name, column) for column in table.c))
            query = query.where(table.c[id_name].in_(original_ids))
            connection.execute(insert(table).from_select(table.c.keys(), query), copies)

        renamed = {
            name: func.replace(matches.c[name], matches.c.id, prefix + matches.c.id)
            for name in ("state", "body")
        }
        copy_rows(matches, "id", renamed)
        ledger_id = ledger.c.id + bindparam("number", type_=Integer) * max_ledger_id
        for table in tables:
            copy_rows(table, "match_id", {"id": ledger_id} if table is ledger else {})
        if not database.is_sqlite:
            connection.exec_driver_sql("ANALYZE")  # As autovacuum would have by now.


def measure_database_bytes(url: str) -> int:
    with Database(url) as database:
        return measure_size_bytes(database)
