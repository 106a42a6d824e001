"""Walk-forward forecasts of past matches: each uses only the results that precede it."""

from collections.abc import Iterable, Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np

from models.domain.prior import Prior
from models.domain.results import Player, Result
from models.events.rules import get_event_format
from models.parameters.store import ParameterStore
from models.ratings.matchups import Matchups
from models.ratings.parameters import (
    PrematchParameters,
    PrematchParameterSet,
    load_all_prematch_parameters,
)
from models.ratings.priors import compute_priors
from models.ratings.state import RatingState, filter_played
from models.tennis.formats import MatchFormat
from models.tennis.types import ModelName, Tour

_BATCH_SIZE = 10_000


class PriorRequest(NamedTuple):
    result_index: int
    """An index into `WalkForwardForecaster.results`."""
    is_swapped: bool
    """True if player 1 is the loser."""
    format: MatchFormat


class WalkForwardForecaster:
    def __init__(
        self,
        tour: Tour,
        results: Iterable[Result],
        players: Iterable[Player],
        parameter_store: ParameterStore,
        fixed_parameters: PrematchParameterSet | None = None,
    ) -> None:
        """`results` must be in playing order.

        `fixed_parameters`, used for fitting, apply to every match regardless of their cutoff.
        """
        self.tour = tour
        self.results = filter_played(results)
        self._indexes_by_identity = {id(result): index for index, result in enumerate(self.results)}
        self._players = {player.id: player for player in players}
        self._matchups: dict[PrematchParameters, Matchups] = {}
        if fixed_parameters is None:
            self._parameter_sets = load_all_prematch_parameters(tour, parameter_store)
            cutoffs = [parameters.until.toordinal() for parameters in self._parameter_sets]
            start_days = np.array([result.event_start.toordinal() for result in self.results], int)
            self._parameter_indexes = np.searchsorted(cutoffs, start_days) - 1
        else:
            self._parameter_sets = [fixed_parameters[tour]] if tour in fixed_parameters else []
            self._parameter_indexes = np.full(len(self.results), len(self._parameter_sets) - 1)

    def get_result_index(self, result: Result) -> int:
        """Return the index in `results` of this very object; equal results are not matched."""
        return self._indexes_by_identity[id(result)]

    def compute_priors(
        self, model: ModelName, requests: Sequence[PriorRequest]
    ) -> list[Prior | None]:
        """Return each prior under the newest parameters that predate its match, or None."""
        rows = np.array([request.result_index for request in requests], int)
        is_swapped = np.array([request.is_swapped for request in requests], bool)
        priors: list[Prior | None] = [None] * len(requests)
        for parameter_index, parameters in enumerate(self._parameter_sets):
            covered = np.flatnonzero(self._parameter_indexes[rows] == parameter_index).tolist()
            for indexes in map(list, batched(covered, _BATCH_SIZE, strict=False)):
                matchups = self.get_matchups(parameters)
                selected = matchups.select_rows(rows[indexes], is_swapped[indexes])
                formats = [requests[index].format for index in indexes]
                computed = compute_priors(model, self.tour, selected, formats, parameters)
                for index, prior in zip(indexes, computed, strict=True):
                    priors[index] = prior
        return priors

    def get_matchups(self, parameters: PrematchParameters) -> Matchups:
        """Return both players' ratings before each result, the winner first. Cached."""
        if parameters not in self._matchups:
            state = RatingState()
            prepared = state.prepare_matches(self.results, self._players, parameters.serve_averages)
            rating_pass = state.process_matches(prepared, parameters.hyperparameters)
            self._matchups[parameters] = rating_pass.matchups
        return self._matchups[parameters]


def get_result_format(result: Result, tour: Tour) -> MatchFormat:
    """Return the format that the event's rules gave before the match, ignoring its score."""
    return get_event_format(
        result.tournament, result.level, tour, result.event_start, result.round, result.best_of
    )
