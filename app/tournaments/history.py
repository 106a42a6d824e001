"""The published title probabilities over time, and the forecast before the first ball."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import NamedTuple

import orjson
from pydantic import TypeAdapter
from sqlalchemy import Connection, bindparam, insert, select

from app.storage.tables.tournaments import opening_forecasts, title_changes
from app.tournaments.forecast import TournamentForecast
from models.tennis.types import ModelName
from models.tournament.draw import DrawEntry

MIN_RECORDED_CHANGE = 0.001
MIN_SERIES_CHANGE = 0.004
DECIMALS = 6

_SELECT_ROWS = (
    select(title_changes.c.id, title_changes.c.at, title_changes.c.changes)
    .where(title_changes.c.tournament_id == bindparam("tournament_id"))
    .where(title_changes.c.id > bindparam("after_id"))
    .order_by(title_changes.c.id)
)


@dataclass(frozen=True, slots=True)
class OpeningForecast:
    """Its field names are the keys of the JSON in `opening_forecasts.body`."""

    at: datetime
    model: ModelName
    ratings_as_of: date
    entries: tuple[DrawEntry, ...]
    reach: list[list[float]]


_OPENING_ADAPTER = TypeAdapter(OpeningForecast)


class TitleChange(NamedTuple):
    id: int
    at: datetime
    probabilities: dict[str, float]
    """By `get_player_key`."""


@dataclass(frozen=True, eq=False)
class TitleHistory:
    """A summary of the stored rows. Dictionaries are keyed by `get_player_key`."""

    last_id: int = 0
    updated_at: datetime | None = None
    latest: Mapping[str, float] = field(default_factory=dict)
    series: Mapping[str, tuple[tuple[datetime, float], ...]] = field(default_factory=dict)
    """Each probability that differs by MIN_SERIES_CHANGE from the one before it, for charts."""
    opening: OpeningForecast | None = None
    """The last forecast that was stored before the first ball."""

    def load_new_rows(self, connection: Connection, tournament_id: str) -> TitleHistory:
        rows = load_title_changes(connection, tournament_id, self.last_id)
        if not rows:
            return self
        latest, new_points = dict(self.latest), dict[str, list[tuple[datetime, float]]]()
        for row in rows:
            latest |= row.probabilities
            for key, probability in row.probabilities.items():
                points = new_points.setdefault(key, [])
                earlier = points or self.series.get(key)
                if not earlier or _has_moved(earlier[-1][1], probability, MIN_SERIES_CHANGE):
                    points.append((row.at, probability))
        series = {key: (*self.series.get(key, ()), *points) for key, points in new_points.items()}
        columns = opening_forecasts.c
        body = connection.scalar(
            select(columns.body)
            .where(columns.tournament_id == tournament_id, columns.id > self.last_id)
            .order_by(columns.id.desc())
            .limit(1)
        )
        opening = _OPENING_ADAPTER.validate_json(body, extra="forbid") if body else self.opening
        return TitleHistory(rows[-1].id, rows[-1].at, latest, {**self.series, **series}, opening)

    def find_changes(self, forecast: TournamentForecast) -> dict[str, float]:
        """Return the title probabilities that have moved enough to be recorded."""
        titles = zip(forecast.progress.entries, forecast.reach[:, -1].tolist(), strict=True)
        current = dict.fromkeys(self.latest, 0.0)  # For a player who has been replaced.
        current |= {get_player_key(entry): title for entry, title in titles if entry.name}
        return {
            key: _round_probability(probability)
            for key, probability in current.items()
            if key not in self.latest
            or _has_moved(self.latest[key], probability, MIN_RECORDED_CHANGE)
        }


def get_player_key(entry: DrawEntry) -> str:
    return entry.player_id or entry.name


def load_title_changes(
    connection: Connection, tournament_id: str, after_id: int = 0, limit: int | None = None
) -> Sequence[TitleChange]:
    query = _SELECT_ROWS.limit(limit) if limit else _SELECT_ROWS
    rows = connection.execute(query, {"tournament_id": tournament_id, "after_id": after_id})
    return [TitleChange(row.id, row.at, orjson.loads(row.changes)) for row in rows]


def append_title_change(
    connection: Connection, forecast: TournamentForecast, change: TitleChange, is_opening: bool
) -> None:
    """Store `change`, and with `is_opening` the whole forecast, unless its id has been taken."""
    key = {"tournament_id": forecast.tournament.id, "id": change.id}
    if load_title_changes(connection, forecast.tournament.id, change.id - 1, limit=1):
        return
    changes = orjson.dumps(change.probabilities).decode()
    connection.execute(insert(title_changes), key | {"at": change.at, "changes": changes})
    if is_opening:
        reach = [[_round_probability(value) for value in row] for row in forecast.reach.tolist()]
        opening = OpeningForecast(
            change.at, forecast.model, forecast.ratings_as_of, forecast.progress.entries, reach
        )
        body = _OPENING_ADAPTER.dump_json(opening, exclude_defaults=True).decode()
        connection.execute(insert(opening_forecasts), key | {"body": body})


def _has_moved(before: float, after: float, min_change: float) -> bool:
    return abs(after - before) >= min_change or (before in (0, 1)) != (after in (0, 1))


def _round_probability(probability: float) -> float:
    """Round to DECIMALS, but to 0 or 1 only if the outcome is decided."""
    if probability in (0, 1):
        return probability
    return min(max(round(probability, DECIMALS), 10**-DECIMALS), 1 - 10**-DECIMALS)
