"""The `beta` in-play model: a Beta prior on the match probability, updated with pseudo-counts."""

from functools import lru_cache
from statistics import NormalDist

import numpy as np

from models.domain.prior import Prior
from models.inplay.model import INTERVAL_MASS, InPlayModel, StateBatch, build_probability_table
from models.inplay.parameters import InPlayParameters
from models.inplay.score_rates import ScoreRates
from models.solver.numerics import Floats
from models.solver.plan import combine_probabilities, get_evaluation_plan
from models.solver.probabilities import solve_cells
from models.tennis.formats import MatchFormat

BASE_PSEUDO_COUNT = 100.0
SCORE_PSEUDO_COUNT = 5.0
_INTERVAL_Z_SCORE = NormalDist().inv_cdf((1 + INTERVAL_MASS) / 2)


class BetaModel(InPlayModel):
    """The base probability and each pre-match win rate is a node, weighted by its pseudo-count."""

    def __init__(
        self,
        prior: Prior,
        match_format: MatchFormat,
        parameters: InPlayParameters,
        score_rates: ScoreRates,
    ) -> None:
        rates, pseudo_counts = zip(*_list_weighted_rates(prior), strict=True)
        serve_mean = parameters.serve_average[prior.surface]
        table = build_probability_table(rates, serve_mean, match_format)
        super().__init__(prior, get_evaluation_plan(match_format), table, np.array(pseudo_counts))
        self._total_count = sum(pseudo_counts) + SCORE_PSEUDO_COUNT
        self._score_rates = score_rates
        self._equal_player_cells = _solve_equal_player_cells(serve_mean, match_format)

    def _adjust_mean(self, batch: StateBatch, mean: Floats) -> Floats:
        rates = self._score_rates.get_rates(batch.positions)
        if (is_missing := np.isnan(rates)).any():
            # A position without data gets the value toward which the table is shrunk.
            cells = self._equal_player_cells[batch.cell_indexes[is_missing].T]
            rates[is_missing] = combine_probabilities(*cells)[0]
        return mean + (rates - mean) * SCORE_PSEUDO_COUNT / self._total_count

    def _compute_interval(
        self, probabilities: Floats, by_node: Floats, weights: Floats
    ) -> tuple[Floats, Floats]:
        # On the arcsine scale a Beta distribution is almost normal, and its variance depends only
        # on the total count.
        angle = np.arcsin(np.sqrt(probabilities))
        half_width = _INTERVAL_Z_SCORE / (2 * np.sqrt(self._total_count + 1))
        low, high = np.sin(np.clip([angle - half_width, angle + half_width], 0, np.pi / 2)) ** 2
        return low, high


def compute_opening_mean(prior: Prior) -> float:
    """Return the probability before the toss, where the score rate is 0.5, without the solver."""
    rates = [*_list_weighted_rates(prior), (0.5, SCORE_PSEUDO_COUNT)]
    return sum(rate * count for rate, count in rates) / sum(count for _, count in rates)


def _list_weighted_rates(prior: Prior) -> list[tuple[float, float]]:
    """Return (win rate, pseudo-count) pairs, omitting those with a count of 0."""
    rates = [(rate, count) for rate, count in prior.rates.values() if count]
    return [(prior.probability, BASE_PSEUDO_COUNT), *rates]


@lru_cache(maxsize=64)
def _solve_equal_player_cells(serve_mean: float, match_format: MatchFormat) -> Floats:
    return np.array(solve_cells(serve_mean, serve_mean, match_format))
