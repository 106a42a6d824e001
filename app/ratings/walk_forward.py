"""Rate a tour's results in playing order, forecasting each one from the results before it."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta
from functools import cache
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from app.ratings.snapshot import can_replace_snapshot, covers_main_tour, load_bundled_ratings
from app.results.probabilities import ResultKey, get_result_key
from models.domain.results import Player, Result
from models.events.rules import get_event_format
from models.ratings.arrays import get_monday, get_week_index
from models.ratings.matchups import Matchups
from models.ratings.merging import merge_stored_ratings
from models.ratings.parameters import PrematchParameters
from models.ratings.priors import compute_netcord_probabilities
from models.ratings.state import RatingPass, RatingState, filter_ratable
from models.ratings.tour_ratings import TourRatings
from models.tennis.types import Tour

CHECKPOINT_LAG = timedelta(weeks=8)
"""Publishers seldom change older results. If they do, the rebuild starts from the beginning."""
CHECKPOINT_INTERVAL = timedelta(weeks=4)

# Bounds the memory of a rating pass.
_RESULTS_PER_PASS = 25_000
# The features of this many matches fit in a processor's cache.
_RESULTS_PER_FORECAST = 2000

_get_event_start = attrgetter("event_start")

type ForecastCallback = Callable[[dict[ResultKey, float], date], None]
"""Receives the probabilities so far, and the last `event_start` for which they are complete.

It may remove those that it has stored.
"""


class Checkpoint(NamedTuple):
    """The ratings after every result that precedes `next_start`."""

    next_start: date
    walk_forward: TourRatings
    """From the stored results alone. It has no history if they lack the snapshot's main tour."""
    from_snapshot: TourRatings | None
    """The snapshot with the newer results; None if the stored results cover it."""

    @property
    def served(self) -> TourRatings:
        if self.from_snapshot and len(self.walk_forward.history):
            return merge_stored_ratings(self.from_snapshot, self.walk_forward)
        return self.from_snapshot or self.walk_forward


class WalkForwardPass:
    """Computes a tour's ratings, and the winner's probability in each result that it rates."""

    def __init__(
        self,
        tour: Tour,
        players: Mapping[str, Player],
        parameter_sets: list[PrematchParameters],
        on_forecasts: ForecastCallback | None = None,
    ) -> None:
        """`parameter_sets` are oldest first. Each applies to the events that start after it."""
        self._on_forecasts = on_forecasts
        self._superseded_states = [RatingState() for _ in parameter_sets[:-1]]
        self.probabilities: dict[ResultKey, float] = {}
        self.new_checkpoint: Checkpoint | None = None
        self._snapshot = load_bundled_ratings(tour)
        self._tour, self._parameter_sets = tour, parameter_sets
        self._players = {**self._snapshot.players, **players}

    def rate_results(
        self, results: Sequence[Result], checkpoint: Checkpoint | None = None
    ) -> TourRatings:
        """Return the ratings to serve. `results` are all that follow `checkpoint`, in order."""
        latest_parameters = self._parameter_sets[-1]
        if checkpoint is None:
            is_replaced = can_replace_snapshot(self._tour, results, latest_parameters)
            snapshot = None if is_replaced else self._snapshot
            checkpoint = Checkpoint(date.min, TourRatings(self._tour, latest_parameters), snapshot)
            has_main_tour = is_replaced or covers_main_tour(self._tour, results)
        else:
            has_main_tour = len(checkpoint.walk_forward.history) > 0
        next_start = (
            _get_week_start(results[-1].event_start - CHECKPOINT_LAG) if results else date.min
        )
        # A checkpoint has only the newest parameters, so they must apply to all later results.
        if next_start > max(checkpoint.next_start + CHECKPOINT_INTERVAL, latest_parameters.until):
            index = bisect_left(results, next_start, key=_get_event_start)
            checkpoint = self._advance_checkpoint(
                checkpoint, results[:index], next_start, has_main_tour
            )
            self.new_checkpoint, results = checkpoint, results[index:]
        return self._advance_checkpoint(checkpoint, results, date.max, has_main_tour).served

    def _advance_checkpoint(
        self,
        checkpoint: Checkpoint,
        results: Sequence[Result],
        next_start: date,
        has_main_tour: bool,
    ) -> Checkpoint:
        ratings, snapshot = self._forecast_results(checkpoint.walk_forward, results), self._snapshot
        if checkpoint.from_snapshot is None:
            return Checkpoint(next_start, ratings.add_editions(results), None)
        new_results = snapshot.filter_unprocessed(results)
        if not has_main_tour:
            new_results = snapshot.filter_unrated_pairs(results) + new_results
            # Forecasts do not read the history, which is most of an archive.
            ratings = replace(ratings, history=ratings.history[:0].copy())
        served = checkpoint.from_snapshot
        added_players = {
            player_id: self._players.get(player_id, player)
            for player_id, player in served.players.items()
            if player_id not in snapshot.players
        }
        served = replace(served, players=served.players | added_players)
        served = served.apply_results(new_results, self._players)
        return Checkpoint(next_start, ratings, served.add_editions(results))

    def _forecast_results(self, ratings: TourRatings, results: Sequence[Result]) -> TourRatings:
        """Apply `results`, and record their forecasts."""
        players = ratings.players | self._players
        for batch in _split_at_weeks(filter_ratable(results, players)):
            ratings, rating_pass = ratings.rate_results(batch, players)
            self._record_forecasts(batch, rating_pass)
            if self._on_forecasts:
                self._on_forecasts(self.probabilities, batch[-1].event_start)
        return ratings

    def _record_forecasts(self, results: Sequence[Result], rating_pass: RatingPass) -> None:
        """Forecast each of `results` with the newest parameters that predate it."""
        *superseded_sets, latest_parameters = self._parameter_sets
        starts = [
            bisect_right(results, parameters.until, key=_get_event_start)
            for parameters in self._parameter_sets
        ]
        for parameters, state, (start, end) in zip(
            superseded_sets, self._superseded_states, pairwise(starts), strict=True
        ):
            # Only a period that has not ended needs its ratings. None continues past a checkpoint.
            if end:
                matchups = state.replay_matches(
                    rating_pass, parameters.serve_averages, parameters.hyperparameters
                )
                self._record_period(results[:end], start, matchups, parameters)
        self._record_period(results, starts[-1], rating_pass.matchups, latest_parameters)

    def _record_period(
        self,
        results: Sequence[Result],
        first_index: int,
        matchups: Matchups,
        parameters: PrematchParameters,
    ) -> None:
        get_format = cache(get_event_format)
        for start in range(first_index, len(results), _RESULTS_PER_FORECAST):
            batch = results[start : start + _RESULTS_PER_FORECAST]
            formats = [
                get_format(
                    item.tournament,
                    item.level,
                    self._tour,
                    item.event_start,
                    item.round,
                    item.best_of,
                )
                for item in batch
            ]
            selected = matchups.select_rows(np.arange(start, start + len(batch)))
            probabilities = compute_netcord_probabilities(selected, formats, parameters).tolist()
            self.probabilities.update(zip(map(get_result_key, batch), probabilities, strict=True))


def _get_week_start(day: date) -> date:
    """Return the Saturday on which the rating week of `day` starts."""
    return get_monday(get_week_index(day)) - timedelta(days=2)


def _split_at_weeks(results: list[Result]) -> Iterator[list[Result]]:
    """Yield batches of whole weeks. Rating them in turn equals rating all results at once."""
    start = 0
    while start < len(results):
        last = results[min(start + _RESULTS_PER_PASS, len(results)) - 1]
        next_week = _get_week_start(last.event_start) + timedelta(weeks=1)
        end = bisect_left(results, next_week, key=_get_event_start)
        yield results[start:end]
        start = end
