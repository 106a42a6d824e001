"""A player's record, and serve and return statistics, summed over the stored results."""

import datetime as dt
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import batched, chain, starmap
from threading import Lock
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray
from pydantic import BaseModel, Field
from sqlalchemy import func

from app.queries.player_lookup import load_current_player
from app.queries.players import PlayerView
from app.queries.reader import Reader
from app.queries.results import ResultFilter, build_results_query, filter_results
from app.ratings.provider import RatingsProvider
from app.storage.tables.results import result_summaries, results
from models.domain.results import Outcome
from models.events.seasons import SEASON_OFFSET, get_season
from models.tennis.types import Level, Surface

_MAX_CACHED_AVERAGES = 64
_NON_TOUR_LEVELS = (Level.CHALLENGER, Level.ITF, Level.EXHIBITION)

type WinLossRecord = tuple[int, int]


class Rates(BaseModel):
    """Shares from 0 to 1. Each covers only the matches that have its counts; null without any."""

    serve_points_won: float | None = Field(examples=[0.71])
    return_points_won: float | None = Field(examples=[0.42])
    hold_rate: float | None = Field(description="Per service game.", examples=[0.91])
    break_rate: float | None = Field(description="Per return game.", examples=[0.29])
    ace_rate: float | None = Field(description="Per serve point.", examples=[0.1])
    double_fault_rate: float | None = Field(description="Per serve point.", examples=[0.02])


class Sample(BaseModel):
    matches: int = Field(examples=[71])
    count: int = Field(description="The numerator of the share.", examples=[3710])
    total: int = Field(description="Its denominator, in points or games.", examples=[5226])


class SeasonRecord(BaseModel):
    season: int = Field(examples=[2025])
    record: WinLossRecord
    by_surface: dict[Surface, WinLossRecord]


class PlayerStatistics(Rates):
    """Retirements count, and walkovers do not."""

    player_id: str = Field(examples=["atp-jannik-sinner"])
    wins: int = Field(examples=[73])
    losses: int = Field(examples=[6])
    by_surface: dict[Surface, WinLossRecord] = Field(description="Wins and losses.")
    seasons: list[SeasonRecord] = Field(description="Newest first.")
    samples: dict[str, Sample] = Field(description="By the name of the share.")
    tour_average: Rates = Field(
        description="Of all players, in the same period and on the same surface. Without a "
        "`level`, Challenger and ITF events are excluded."
    )


class _ServeCounts(NamedTuple):
    """One side's counts in each result. An unknown count is NaN."""

    serve_points: NDArray[np.float64]
    serve_won: NDArray[np.float64]
    serve_games: NDArray[np.float64]
    break_points_faced: NDArray[np.float64]
    break_points_saved: NDArray[np.float64]
    aces: NDArray[np.float64]
    double_faults: NDArray[np.float64]

    @property
    def breaks(self) -> NDArray[np.float64]:
        """The service games that this side lost."""
        return self.break_points_faced - self.break_points_saved


_COUNT_COLUMNS = [
    results.c[f"{side}_{name}"] for side in ("winner", "loser") for name in _ServeCounts._fields
]


def load_player_statistics(reader: Reader, result_filter: ResultFilter) -> PlayerStatistics:
    """Sum the results of `result_filter.player_id`. Raise NotFoundError if it is unknown."""
    with reader.ratings_provider.database.read() as connection:
        player = load_current_player(connection, reader.ratings, result_filter.player_id)
        if opponent_id := result_filter.opponent_id:
            opponent_id = load_current_player(connection, reader.ratings, opponent_id).id
        result_filter = result_filter.model_copy(
            update={"player_id": player.id, "opponent_id": opponent_id}
        )
        query = build_results_query(result_filter).with_only_columns(
            results.c.date, results.c.surface, results.c.winner_id == player.id, *_COUNT_COLUMNS
        )
        query = query.where(results.c.outcome != Outcome.WALKOVER.value).order_by(None)
        rows = connection.execute(query).all()
    tour_filter = result_filter.model_copy(
        update={"tour": player.tour, "player_id": "", "opponent_id": ""}
    )
    samples = _sum_samples([row[3:] for row in rows], [row[2] for row in rows])
    outcomes_by_season = defaultdict(list)
    for match_date, surface, has_won in (row[:3] for row in rows):
        outcomes_by_season[get_season(match_date)].append((surface, has_won))
    (wins, losses), by_surface = _count_wins(chain.from_iterable(outcomes_by_season.values()))
    seasons = []
    for season in sorted(outcomes_by_season, reverse=True):
        record, season_by_surface = _count_wins(outcomes_by_season[season])
        seasons.append(SeasonRecord(season=season, record=record, by_surface=season_by_surface))
    return PlayerStatistics(
        **{name: _divide(sample.count, sample.total) for name, sample in samples.items()},
        player_id=player.id,
        wins=wins,
        losses=losses,
        by_surface=by_surface,
        seasons=seasons,
        samples=samples,
        tour_average=_load_tour_average(reader.ratings_provider, tour_filter),
    )


def build_period_filter(
    reader: Reader, player: PlayerView, period: int | str | None
) -> ResultFilter:
    """`period` is a season, `career`, or None for the 52 weeks up to the tour's newest result."""
    since = until = None
    if period is None:
        since = reader.ratings.get_tour_ratings(player.tour).state.as_of - dt.timedelta(
            weeks=52, days=-1
        )
    elif isinstance(period, int):
        since, until = (
            dt.date(period, 1, 1) - SEASON_OFFSET,
            dt.date(period, 12, 31) - SEASON_OFFSET,
        )
    return ResultFilter(player_id=player.id, since=since, until=until)


def _count_wins(
    outcomes: Iterable[tuple[str | None, bool]],
) -> tuple[WinLossRecord, dict[Surface, WinLossRecord]]:
    """Return the record of (surface, has won) pairs: overall, and on each surface."""
    counts = Counter(outcomes)
    win_count = sum(count for (_, has_won), count in counts.items() if has_won)
    by_surface = {surface: (counts[surface, True], counts[surface, False]) for surface in Surface}
    return (win_count, counts.total() - win_count), by_surface


def _sum_samples(
    count_rows: Sequence[Sequence[int | None]], has_won: Sequence[bool]
) -> dict[str, Sample]:
    """Return the sample of each of `Rates`. Each of `count_rows` has `_COUNT_COLUMNS`."""
    counts = np.array(count_rows, np.float64).reshape(-1, 2, len(_ServeCounts._fields))
    winner, loser = counts.transpose(1, 2, 0)
    own = _ServeCounts(*np.where(has_won, winner, loser))
    opponent = _ServeCounts(*np.where(has_won, loser, winner))
    fractions = {
        "serve_points_won": (own.serve_won, own.serve_points),
        "return_points_won": (opponent.serve_points - opponent.serve_won, opponent.serve_points),
        "hold_rate": (own.serve_games - own.breaks, own.serve_games),
        "break_rate": (opponent.breaks, opponent.serve_games),
        "ace_rate": (own.aces, own.serve_points),
        "double_fault_rate": (own.double_faults, own.serve_points),
    }
    samples = {}
    for name, (count, total) in fractions.items():
        is_known = np.isfinite(count + total)
        samples[name] = Sample(
            matches=int(is_known.sum()),
            count=int(count.sum(where=is_known)),
            total=int(total.sum(where=is_known)),
        )
    return samples


@cached(
    LRUCache(_MAX_CACHED_AVERAGES),
    # The version of the ratings changes whenever the results do.
    key=lambda provider, result_filter: (provider, provider.current.version, *result_filter),
    lock=Lock(),
)
def _load_tour_average(provider: RatingsProvider, result_filter: ResultFilter) -> Rates:
    columns = result_summaries.c
    fractions = (
        (columns.serve_won, columns.serve_points),
        (columns.breaks, columns.serve_games),
        (columns.aces, columns.ace_serve_points),
        (columns.double_faults, columns.double_fault_serve_points),
    )
    query = filter_results(result_summaries, result_filter)
    if result_filter.level is None:
        query = query.where(columns.level.not_in(_NON_TOUR_LEVELS))
    sums = (func.sum(column) for fraction in fractions for column in fraction)
    with provider.database.read() as connection:
        totals = connection.execute(query.with_only_columns(*sums)).one()
    serve, breaks, aces, double_faults = starmap(_divide, batched(totals, 2, strict=True))
    return Rates(
        serve_points_won=serve,
        return_points_won=None if serve is None else 1 - serve,
        hold_rate=None if breaks is None else 1 - breaks,
        break_rate=breaks,
        ace_rate=aces,
        double_fault_rate=double_faults,
    )


def _divide(count: int, total: int | None) -> float | None:
    return count / total if total else None
