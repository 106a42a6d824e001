"""The pre-match model against Pinnacle, on the results whose odds this installation downloaded.

A worker process computes the comparison after the results change. Readers load it as one row.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from typing import Any, Literal, get_args

import numpy as np
from pydantic import BaseModel, Field
from sqlalchemy import Connection, Row, select

from app.backtest.market import compute_profits
from app.process import run_in_process, run_periodically
from app.results.reader import load_fingerprints
from app.storage.database import Database, Lock, StorageError, upsert_rows
from app.storage.tables.results import result_files, results
from app.storage.tables.track_record import pinnacle_comparisons
from models.domain.results import Outcome
from models.errors import NetcordError
from models.evaluation.calibration import Estimate, compute_log_losses, estimate_mean
from models.events.rules import QUALIFYING_ROUNDS
from models.markets.book import build_bookmaker_book
from models.tennis.types import Level, Tour

CHECK_INTERVAL_SECONDS = 2.0
RETRY_DELAY_SECONDS = 600.0

logger = logging.getLogger(__name__)

LevelGroup = Literal[
    "main_tour", "slam", "masters", "tour", "qualifying", "challenger", "itf", "team"
]
_GROUP_BY_LEVEL: dict[str, LevelGroup] = {
    Level.SLAM: "slam",
    Level.FINALS: "masters",
    Level.MASTERS: "masters",
    Level.CHALLENGER: "challenger",
    Level.ITF: "itf",
    Level.TEAM: "team",
}
_MAIN_TOUR_GROUPS = ("slam", "masters", "tour")

type _ResultRow = Row[*tuple[Any, ...]]


class FlagReturn(BaseModel):
    flags: int = Field(description="The matches in which the model's edge reached `min_edge`.")
    mean_return: Estimate | None = Field(
        description="The profit per unit staked on each flag; null if there is none."
    )


class LevelComparison(BaseModel):
    level: LevelGroup = Field(
        description="`main_tour` is the main draws of `slam`, `masters` and `tour` together. "
        "`qualifying` is theirs; `challenger` and `itf` include their own."
    )
    matches: int
    model_log_loss: Estimate
    pinnacle_log_loss: Estimate = Field(description="Of the closing odds, without the margin.")
    difference: Estimate = Field(description="Positive if the model is behind Pinnacle.")
    at_opening: FlagReturn
    at_closing: FlagReturn


class PinnacleComparison(BaseModel):
    """Completed matches with closing odds, forecast by `netcord` with earlier parameters."""

    tour: Tour
    first_day: date
    last_day: date
    min_edge: float
    levels: list[LevelComparison]


def load_pinnacle_comparisons(
    connection: Connection, tour: Tour | None
) -> list[PinnacleComparison]:
    columns = pinnacle_comparisons.c
    query = select(columns.body).where(columns.body.is_not(None)).order_by(columns.tour)
    bodies = connection.scalars(query.filter_by(tour=tour) if tour else query)
    return list(map(PinnacleComparison.model_validate_json, bodies))


async def run_comparison_loop(database: Database, min_edge: float) -> None:
    """Recompute the comparisons whenever they are outdated, until cancelled."""

    async def update_once() -> float | None:
        try:
            if await asyncio.to_thread(_find_outdated_tours, database, min_edge):
                await run_in_process(update_comparisons, database, min_edge)
        except StorageError:
            raise  # `run_periodically` retries it without a warning.
        except NetcordError as error:
            logger.warning("Cannot compare the model with Pinnacle: %s", error)
            return RETRY_DELAY_SECONDS
        return None

    await run_periodically(update_once, CHECK_INTERVAL_SECONDS)


def update_comparisons(database: Database, min_edge: float) -> None:
    for tour, fingerprint in _find_outdated_tours(database, min_edge).items():
        with database.read() as connection:
            rows = _load_priced_results(connection, tour)
        body = _compare_tour(tour, rows, min_edge).model_dump_json() if rows else None
        with database.write(Lock.TRACK_RECORD) as connection:
            row = {"tour": tour.value, "fingerprint": fingerprint, "body": body}
            upsert_rows(connection, pinnacle_comparisons, [row])


def _find_outdated_tours(database: Database, min_edge: float) -> dict[Tour, str]:
    """Return the fingerprint of the inputs of each comparison that must be recomputed."""
    with database.read() as connection:
        query = select(pinnacle_comparisons.c.tour, pinnacle_comparisons.c.fingerprint)
        stored = {row.tour: row.fingerprint for row in connection.execute(query)}
        # Only the feed's files, which have no tour, give odds. Without them, no worker is needed.
        feed_file = connection.scalar(select(result_files.c.digest).filter_by(tour="").limit(1))
        if not (feed_file or stored):
            return {}
        fingerprints = {
            tour: f"{fingerprint}/{min_edge}"
            for tour in Tour
            if (fingerprint := load_fingerprints(connection, tour).get("probabilities"))
        }
    return {tour: value for tour, value in fingerprints.items() if value != stored.get(tour)}


def _load_priced_results(connection: Connection, tour: Tour) -> Sequence[_ResultRow]:
    columns = results.c
    query = (
        select(
            *columns["date", "level", "round", "winner_probability"],
            *columns["winner_opening_odds", "loser_opening_odds"],
            *columns["winner_closing_odds", "loser_closing_odds"],
        )
        .where(columns.tour == tour.value, columns.outcome == Outcome.COMPLETED.value)
        .where(columns.winner_closing_odds.is_not(None), columns.winner_probability.is_not(None))
        .where(columns.level != Level.EXHIBITION.value)
        .order_by(columns.id)
    )
    return connection.execute(query).all()


def _compare_tour(tour: Tour, rows: Sequence[_ResultRow], min_edge: float) -> PinnacleComparison:
    rows_by_group: defaultdict[LevelGroup, list[_ResultRow]] = defaultdict(list)
    for row in rows:
        group = _GROUP_BY_LEVEL.get(row.level, "tour")
        if group in _MAIN_TOUR_GROUPS and row.round in QUALIFYING_ROUNDS:
            group = "qualifying"
        elif group in _MAIN_TOUR_GROUPS:
            rows_by_group["main_tour"].append(row)
        rows_by_group[group].append(row)
    return PinnacleComparison(
        tour=tour,
        first_day=min(row.date for row in rows),
        last_day=max(row.date for row in rows),
        min_edge=min_edge,
        levels=[
            _compare_level(group, rows_by_group[group], min_edge)
            for group in get_args(LevelGroup)
            if group in rows_by_group
        ],
    )


def _compare_level(
    group: LevelGroup, rows: Sequence[_ResultRow], min_edge: float
) -> LevelComparison:
    probabilities = [row.winner_probability for row in rows]
    closing_books = [
        build_bookmaker_book(row.winner_closing_odds, row.loser_closing_odds) for row in rows
    ]
    opened_rows = [row for row in rows if row.winner_opening_odds]
    opening_books = (
        build_bookmaker_book(row.winner_opening_odds, row.loser_opening_odds) for row in opened_rows
    )
    opened_probabilities = (row.winner_probability for row in opened_rows)
    market_probabilities = np.array([book.probability for book in closing_books], dtype=float)
    model_losses = compute_log_losses(probabilities, True)
    market_losses = compute_log_losses(market_probabilities, True)
    return LevelComparison(
        level=group,
        matches=len(rows),
        model_log_loss=estimate_mean(model_losses),
        pinnacle_log_loss=estimate_mean(market_losses),
        difference=estimate_mean(model_losses - market_losses),
        at_opening=_summarize_profits(
            compute_profits(opening_books, opened_probabilities, min_edge)
        ),
        at_closing=_summarize_profits(compute_profits(closing_books, probabilities, min_edge)),
    )


def _summarize_profits(profits: list[float]) -> FlagReturn:
    return FlagReturn(flags=len(profits), mean_return=estimate_mean(profits) if profits else None)
