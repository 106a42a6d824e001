"""The stored excitement and comeback of each ended match, by which the archive sorts."""

import asyncio
from collections.abc import Collection, Iterable
from typing import Any

from sqlalchemy import Connection, bindparam, delete, select, update

from app.matches.history import load_history
from app.matches.match import Match
from app.matches.store import load_archive, load_match
from app.matches.summary import MatchSummaryView, build_match_summary, build_price_series
from app.storage.database import Database, Lock, upsert_rows
from app.storage.tables.matches import match_sort_keys

# A batch competes with the writer of live prices for the GIL, so a pause follows each one.
BACKFILL_BATCH_SIZE = 10
BACKFILL_PAUSE_SECONDS = 0.05

is_sort_key_pending = match_sort_keys.c.excitement.is_(None)


def save_sort_keys(connection: Connection, ended_matches: Iterable[Match]) -> None:
    """Compute and store the keys. The price rows of `ended_matches` must already be stored."""
    rows = [
        {
            "match_id": match.id,
            "simulated": match.is_simulated,
            "tour": match.tour.value,
            "level": match.conditions.level.value,
            "status": match.tracker_state.status.value,
            "starts_at": match.starts_at,
            **_compute_sort_keys(connection, match),
        }
        for match in ended_matches
    ]
    upsert_rows(connection, match_sort_keys, rows)


def delete_sort_keys(connection: Connection, match_ids: Collection[str]) -> None:
    if match_ids:
        connection.execute(delete(match_sort_keys).where(match_sort_keys.c.match_id.in_(match_ids)))


async def backfill_sort_keys(database: Database) -> None:
    """Compute the keys of the matches that an earlier release stored. It is resumable."""
    while await asyncio.to_thread(_backfill_batch, database):
        await asyncio.sleep(BACKFILL_PAUSE_SECONDS)


def _backfill_batch(database: Database) -> int:
    """Return the number of matches in the batch."""
    id_column = match_sort_keys.c.match_id
    with database.read() as connection:
        query = select(id_column).where(is_sort_key_pending).limit(BACKFILL_BATCH_SIZE)
        rows = [
            {"id": match_id, **_compute_sort_keys(connection, load_match(connection, match_id))}
            for match_id in connection.scalars(query).all()
        ]
    if rows:
        # Keys that the writer has stored since the read are newer, and are no longer pending.
        statement = update(match_sort_keys).where(id_column == bindparam("id"), is_sort_key_pending)
        with database.write(Lock.LIVE) as connection:
            connection.execute(statement, rows)
    return len(rows)


def _compute_sort_keys(connection: Connection, match: Match) -> dict[str, Any]:
    history = load_history(connection, match.id)
    if not history and (archive := load_archive(connection, match.id)):
        summary = MatchSummaryView.model_validate_json(archive.summary)
    else:
        summary = build_match_summary(match, build_price_series(match, history))
    return {
        "excitement": summary.excitement,
        "comeback": 1 - summary.comeback.probability if summary.comeback else 0,
        "is_partial": summary.partial,
    }
