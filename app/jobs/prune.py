"""Delete the price and quote rows of old matches, retaining each match and its summary."""

import asyncio
import logging
import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import batched
from typing import NamedTuple

from sqlalchemy import Connection, Select, delete, func, insert, select, update

from app.backtest.track_record import TrackRecordUpdater
from app.matches.history import load_history
from app.matches.store import MatchArchive, parse_match_state
from app.matches.summary import build_match_summary, build_price_series
from app.process import run_periodically
from app.storage.database import Database, Lock
from app.storage.tables.markets import ledger, quotes
from app.storage.tables.matches import is_match_pruned, matches, prices, pruned_matches
from app.storage.tables.track_record import track_record_matches
from models.markets.settlement import BetStatus

logger = logging.getLogger(__name__)

# Each batch blocks the writer of live prices, so batches are small, with a pause between them.
BATCH_SIZE = 8
PAUSE_SECONDS = 0.03
RETENTION_INTERVAL_SECONDS = 3600

_MOVE_MATCH_ROW = "UPDATE matches SET rowid = (SELECT max(rowid) + 1 FROM matches) WHERE id = ?"


class PruneCounts(NamedTuple):
    matches: int = 0
    prices: int = 0
    quotes: int = 0


def count_prunable_rows(database: Database, before: datetime) -> PruneCounts:
    """Return what `prune_matches` would prune."""
    match_ids = _select_prunable(before).with_only_columns(matches.c.id)
    with database.read() as connection:
        counts = (
            connection.scalar(select(func.count()).where(column.in_(match_ids))) or 0
            for column in (matches.alias().c.id, prices.c.match_id, quotes.c.match_id)
        )
        return PruneCounts(*counts)


async def prune_matches(database: Database, before: datetime) -> PruneCounts:
    """Prune the ended matches that started before `before` and have no unsettled bet.

    Each batch is one transaction, so an interrupted run leaves every match whole or pruned.
    """
    totals = PruneCounts()
    revisions = await asyncio.to_thread(_load_prunable_revisions, database, before)
    for batch in batched(revisions, BATCH_SIZE, strict=False):
        counts = await asyncio.to_thread(_prune_batch, database, dict(batch))
        totals = PruneCounts(*map(sum, zip(totals, counts, strict=True)))
        await asyncio.sleep(PAUSE_SECONDS)
    return totals


async def run_retention_loop(database: Database, retention_days: int) -> None:
    async def prune_expired_matches() -> None:
        counts = await prune_matches(database, datetime.now(UTC) - timedelta(days=retention_days))
        if counts.matches:
            logger.info("Pruned %d matches older than %d days", counts.matches, retention_days)

    await run_periodically(prune_expired_matches, RETENTION_INTERVAL_SECONDS)


def _select_prunable(before: datetime) -> Select[str, int]:
    open_bets = select(ledger.c.id).where(
        ledger.c.match_id == matches.c.id, ledger.c.status.in_((BetStatus.WAITING, BetStatus.OPEN))
    )
    return select(matches.c.id, matches.c.revision).where(
        matches.c.is_over | matches.c.merged_into.is_not(None),
        matches.c.starts_at < before,
        ~is_match_pruned,
        ~open_bets.exists(),
    )


def _load_prunable_revisions(database: Database, before: datetime) -> list[tuple[str, int]]:
    """Return (id, revision) pairs, after adding those revisions to the track record."""
    with database.read() as connection:
        rows = connection.execute(_select_prunable(before).order_by(matches.c.starts_at))
        revisions = [(row.id, row.revision) for row in rows]
    updater = TrackRecordUpdater(database)
    while revisions and updater.process_next_batch():
        time.sleep(PAUSE_SECONDS)
    return revisions


def _prune_batch(database: Database, revision_by_id: dict[str, int]) -> PruneCounts:
    # The summaries are computed before the write lock is taken.
    with database.read() as connection:
        rows = {
            match_id: _build_row(connection, match_id, state)
            for match_id, state in _load_unchanged_states(connection, revision_by_id).items()
        }
    with database.write(Lock.LIVE) as connection:
        match_ids = list(_load_unchanged_states(connection, revision_by_id))
        if not match_ids:
            return PruneCounts()
        connection.execute(insert(pruned_matches), [rows[match_id] for match_id in match_ids])
        return PruneCounts(len(match_ids), *_delete_rows(connection, match_ids))


def _load_unchanged_states(
    connection: Connection, revision_by_id: dict[str, int]
) -> dict[str, str]:
    """Omit each match that has been changed, deleted or pruned since it was selected."""
    rows = connection.execute(
        select(matches.c.id, matches.c.revision, matches.c.state).where(
            matches.c.id.in_(revision_by_id), ~is_match_pruned
        )
    )
    return {row.id: row.state for row in rows if row.revision == revision_by_id[row.id]}


def _build_row(connection: Connection, match_id: str, state: str) -> dict[str, object]:
    match = parse_match_state(state)
    summary = build_match_summary(
        match, build_price_series(match, load_history(connection, match_id))
    )
    return {
        "match_id": match_id,
        "archive": MatchArchive(state, summary.model_dump_json()).compress(),
    }


def _delete_rows(connection: Connection, match_ids: Sequence[str]) -> list[int]:
    """Return the numbers of deleted price and quote rows."""
    connection.execute(update(matches).where(matches.c.id.in_(match_ids)).values(state=""))
    if connection.dialect.name == "sqlite":
        # SQLite frees no page when a row shrinks in place, so the rows are appended again.
        connection.exec_driver_sql(_MOVE_MATCH_ROW, [(match_id,) for match_id in match_ids])
    # A pruned match cannot be corrected, so its statistics are never subtracted from their group.
    # The rows are reinserted, not updated, so that SQLite frees their pages.
    columns = track_record_matches.c
    deletion = delete(track_record_matches).where(columns.match_id.in_(match_ids))
    if rows := connection.execute(deletion.returning(columns.match_id, columns.revision)).all():
        emptied_rows = [row._asdict() | {"statistics": ""} for row in rows]
        connection.execute(insert(track_record_matches), emptied_rows)
    return [
        connection.execute(delete(table).where(table.c.match_id.in_(match_ids))).rowcount
        for table in (prices, quotes)
    ]
