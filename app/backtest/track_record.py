"""The track record: metrics of the prices that this installation published.

Each finished match is added once to one of a fixed number of bootstrap groups, so the cost of
reading the record does not grow with the history. A price that was later corrected counts, because
it was published. A backfilled price does not.
"""

import asyncio
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import orjson
from sqlalchemy import Connection, Row, func, select

from app.process import run_periodically
from app.storage.database import Database, Lock, upsert_rows
from app.storage.tables.matches import is_match_pruned, matches, prices
from app.storage.tables.track_record import track_record_groups, track_record_matches
from models.evaluation.calibration import (
    STATISTIC_COUNT,
    ForecastMetrics,
    compute_metrics_from_statistics,
    compute_sufficient_statistics,
)
from models.solver.numerics import Floats
from models.tennis.types import OPEN_STATUSES, Origin, Phase, Status, Tour
from models.tracker.state import TransitionKind

BOOTSTRAP_GROUPS_PER_TOUR = 128
BATCH_SIZE = 25
UPDATE_INTERVAL_SECONDS = 1.0
BACKLOG_INTERVAL_SECONDS = 0.05
_PRE_MATCH_ROW, _IN_PLAY_ROW = range(len(Phase))

type _MatchRow = Row[*tuple[Any, ...]]


@dataclass(frozen=True, slots=True)
class TrackRecord:
    """Prices published at the time, for scoreboard matches that were played to completion."""

    pre_match: ForecastMetrics | None
    """The last price before each match began; null until there is one."""
    in_play: ForecastMetrics | None
    """Every price during play, including those that were later corrected."""


class MatchStatistics(NamedTuple):
    match_id: str
    tour: str
    revision: int
    values: Floats
    """One row of sufficient statistics per phase."""


def load_track_record(connection: Connection, tour: Tour | None = None) -> TrackRecord:
    columns = track_record_groups.c
    query = select(columns.statistics).order_by(columns.tour, columns.bootstrap_group)
    if tour is not None:
        query = query.where(columns.tour == tour)
    return _compute_track_record(tuple(connection.scalars(query)))


# The bootstrap is expensive, and the statistics change only when a match ends.
@lru_cache(maxsize=len(Tour) + 1)
def _compute_track_record(serialized_groups: tuple[str, ...]) -> TrackRecord:
    values = [orjson.loads(group) for group in serialized_groups]
    groups = np.array(values).reshape(-1, len(Phase), STATISTIC_COUNT)
    return TrackRecord(
        compute_metrics_from_statistics(groups[:, _PRE_MATCH_ROW]),
        compute_metrics_from_statistics(groups[:, _IN_PLAY_ROW]),
    )


class TrackRecordUpdater:
    """Apply match revisions to the track record. Several updaters may share one database."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._last_revision: int | None = None

    async def run_update_loop(self) -> None:
        async def update_once() -> float | None:
            has_backlog = await asyncio.to_thread(self.process_next_batch)
            return BACKLOG_INTERVAL_SECONDS if has_backlog else None

        await run_periodically(update_once, UPDATE_INTERVAL_SECONDS)

    def process_next_batch(self) -> bool:
        """Apply up to BATCH_SIZE finished or changed matches. Return True if more may remain."""
        with self._database.read() as connection:
            if self._last_revision is None:
                last_revision = select(func.max(track_record_matches.c.revision))
                self._last_revision = connection.scalar(last_revision) or 0
            newest_revision = connection.scalar(select(func.max(matches.c.revision))) or 0
            if newest_revision == self._last_revision:
                return False
            batch = [
                _load_match_statistics(connection, match)
                for match in _load_changed_matches(connection, self._last_revision)
            ]
        if batch:
            with self._database.write(Lock.TRACK_RECORD) as connection:
                for statistics in batch:
                    _apply_match_statistics(connection, statistics)
        has_backlog = len(batch) == BATCH_SIZE
        self._last_revision = batch[-1].revision if has_backlog else newest_revision
        return has_backlog


def _load_changed_matches(connection: Connection, after_revision: int) -> Sequence[_MatchRow]:
    match = matches.c
    is_recorded = select(track_record_matches).where(track_record_matches.c.match_id == match.id)
    query = (
        select(match.id, match.tour, match.revision, match.status, match.winner, match.merged_into)
        .where(match.revision > after_revision, match.origin == Origin.SCOREBOARD)
        .where((match.status == Status.FINISHED) | is_recorded.exists(), ~is_match_pruned)
        .order_by(match.revision)
        .limit(BATCH_SIZE)
    )
    return connection.execute(query).all()


def _load_match_statistics(connection: Connection, match: _MatchRow) -> MatchStatistics:
    """Return the match's statistics, which are zero if it does not count in the record."""
    values = np.zeros((len(Phase), STATISTIC_COUNT))
    if match.status == Status.FINISHED and match.winner and match.merged_into is None:
        rows = connection.execute(
            select(prices.c.status, prices.c.probability)
            .where(prices.c.match_id == match.id, prices.c.kind != TransitionKind.BACKFILL)
            .where(prices.c.status.in_(OPEN_STATUSES))
            .order_by(prices.c.id)
        ).all()
        pre_match = [row.probability for row in rows if row.status == Status.SCHEDULED][-1:]
        in_play = [row.probability for row in rows if row.status != Status.SCHEDULED]
        for index, probabilities in ((_PRE_MATCH_ROW, pre_match), (_IN_PLAY_ROW, in_play)):
            match_labels = np.zeros(len(probabilities))
            groups = compute_sufficient_statistics(probabilities, match.winner == 1, match_labels)
            values[index] = groups.sum(axis=0)
    return MatchStatistics(match.id, match.tour, match.revision, values)


def _apply_match_statistics(connection: Connection, statistics: MatchStatistics) -> None:
    """Replace the match's contribution to its group, unless a newer revision is recorded."""
    match_id, tour, revision, values = statistics
    previous = connection.execute(select(track_record_matches).filter_by(match_id=match_id)).first()
    if previous is not None and previous.revision >= revision:
        return
    group = zlib.crc32(match_id.encode()) % BOOTSTRAP_GROUPS_PER_TOUR
    group_key = {"tour": tour, "bootstrap_group": group}
    stored = connection.scalar(select(track_record_groups.c.statistics).filter_by(**group_key))
    totals = values + (orjson.loads(stored) if stored else 0)
    totals -= orjson.loads(previous.statistics) if previous else 0
    upsert_rows(
        connection, track_record_groups, [group_key | {"statistics": _serialize_statistics(totals)}]
    )
    match_row = {
        "match_id": match_id,
        "revision": revision,
        "statistics": _serialize_statistics(values),
    }
    upsert_rows(connection, track_record_matches, [match_row])


def _serialize_statistics(values: Floats) -> str:
    return orjson.dumps(values.tolist()).decode()
