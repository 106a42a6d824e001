"""The accuracy of forecasts: backtests, the comparison with Pinnacle, and the track record."""

from datetime import date, datetime
from typing import Any

import orjson
from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection, exists, false, select

from app.backtest.pinnacle import PinnacleComparison, load_pinnacle_comparisons
from app.backtest.summaries import BacktestSummary, load_bundled_summaries
from app.backtest.track_record import TrackRecord, load_track_record
from app.storage.database import Database
from app.storage.tables.matches import matches, prices
from app.storage.tables.track_record import track_record_matches
from models.markets.book import get_side_probability
from models.tennis.types import Status, Tour
from models.tracker.state import TransitionKind

MATCH_PAGE_SIZE = 20

_METRICS_EXAMPLE: dict[str, Any] = {
    "matches": 120,
    "forecasts": 120,
    "log_loss": {"value": 0.61, "low": 0.55, "high": 0.67},
    "brier": {"value": 0.21, "low": 0.18, "high": 0.24},
    "accuracy": {"value": 0.66, "low": 0.57, "high": 0.74},
    "calibration_error": 0.06,
    "buckets": [
        {
            "start": 0.6,
            "end": 0.65,
            "forecasts": 19,
            "predicted": 0.62,
            "observed": {"value": 0.58, "low": 0.36, "high": 0.8},
        }
    ],
}
_REPORT_EXAMPLE: dict[str, Any] = {
    "backtests": [],
    "track_record": {"pre_match": _METRICS_EXAMPLE, "in_play": None},
    "recorded_matches": {"first_day": None, "last_day": None, "matches": [], "next_offset": None},
    "pinnacle": [],
}


class RecordedMatch(BaseModel):
    id: str
    starts_at: datetime
    tournament: str
    winner: str
    loser: str
    model_version: str = Field(description="The model and parameters that priced the match.")
    winner_probability: float | None = Field(
        description="The last price before the match; null if there was none, or it was pruned."
    )


class RecordedMatchPage(BaseModel):
    first_day: date | None = Field(description="Of the whole record, in UTC; null if it is empty.")
    last_day: date | None
    matches: list[RecordedMatch] = Field(description=f"Up to {MATCH_PAGE_SIZE}, the latest first.")
    next_offset: int | None


class CalibrationReport(BaseModel):
    model_config = ConfigDict(json_schema_extra={"examples": [_REPORT_EXAMPLE]})

    backtests: list[BacktestSummary] = Field(
        description="The backtests bundled with this release, by tour and phase."
    )
    track_record: TrackRecord = Field(
        description="The accuracy of the prices that this installation published."
    )
    recorded_matches: RecordedMatchPage = Field(description="The matches of `track_record`.")
    pinnacle: list[PinnacleComparison] = Field(
        description="By tour, the model against the odds that this installation downloaded."
    )


def load_calibration(database: Database, tour: Tour | None, offset: int) -> CalibrationReport:
    backtests = [summary for summary in load_bundled_summaries() if tour in (None, summary.tour)]
    with database.read() as connection:
        return CalibrationReport(
            backtests=backtests,
            track_record=load_track_record(connection, tour),
            recorded_matches=_load_recorded_matches(connection, tour, offset),
            pinnacle=load_pinnacle_comparisons(connection, tour),
        )


def _load_recorded_matches(
    connection: Connection, tour: Tour | None, offset: int
) -> RecordedMatchPage:
    match = matches.c
    conditions = [
        match.simulated == false(),
        match.status == Status.FINISHED,
        match.winner.is_not(None),
        match.merged_into.is_(None),
        exists().where(track_record_matches.c.match_id == match.id),
        *([match.tour == tour] if tour else []),
    ]
    first_start, last_start = (
        connection.scalar(select(match.starts_at).where(*conditions).order_by(order).limit(1))
        for order in (match.starts_at.asc(), match.starts_at.desc())
    )
    query = (
        select(match.id, match.starts_at, match.winner, match.body)
        .where(*conditions)
        .order_by(match.starts_at.desc(), match.id.desc())
    )
    # The extra row shows whether a next page exists.
    rows = connection.execute(query.limit(MATCH_PAGE_SIZE + 1).offset(offset)).all()
    price_query = select(prices.c.match_id, prices.c.probability).where(
        prices.c.match_id.in_([row.id for row in rows]),
        prices.c.status == Status.SCHEDULED,
        prices.c.kind != TransitionKind.BACKFILL,
    )
    last_prices = {
        row.match_id: row.probability
        for row in connection.execute(price_query.order_by(prices.c.id))
    }
    recorded = []
    for row in rows[:MATCH_PAGE_SIZE]:
        view, price = orjson.loads(row.body), last_prices.get(row.id)
        recorded.append(
            RecordedMatch(
                id=row.id,
                starts_at=row.starts_at,
                tournament=view["tournament"],
                winner=view["players"][row.winner - 1]["name"],
                loser=view["players"][2 - row.winner]["name"],
                model_version=view["model_version"],
                winner_probability=price and get_side_probability(price, row.winner),
            )
        )
    return RecordedMatchPage(
        first_day=first_start and first_start.date(),
        last_day=last_start and last_start.date(),
        matches=recorded,
        next_offset=offset + MATCH_PAGE_SIZE if len(rows) > MATCH_PAGE_SIZE else None,
    )
