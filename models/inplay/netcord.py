"""The `netcord` in-play model: a prior over both serve probabilities, updated during the match.

The match has one unknown edge, and each set is played at a node that drifts from it independently.
Winning a point or game shifts weight only toward nodes that favour the winner, and improves the
score at every node, so it cannot lower the winner's price. That also holds at the end of a set,
because the match cells average over the same drift as the price in the next set does.
"""

import math
from collections.abc import Sequence
from copy import copy
from functools import lru_cache
from itertools import product
from typing import Self

import numpy as np

from models.domain.prior import Prior
from models.inplay.model import INTERVAL_MASS, InPlayModel, StateBatch, clip_probabilities
from models.inplay.parameters import InPlayParameters
from models.inplay.state import RECENT_POINT_SCALE
from models.solver.numerics import Floats, compute_log_odds, compute_logistic
from models.solver.plan import (
    CACHED_FORMATS,
    EvaluationPlan,
    Position,
    get_evaluation_plan,
    mix_outcomes,
)
from models.solver.probabilities import solve_edge
from models.tennis.formats import MatchFormat
from models.tennis.scoring import increment_count
from models.tennis.types import SIDES, Pair

GRID_SERVE_ADVANTAGES = np.linspace(-1.5, 1.5, 51)
"""At each node, player 1's serve log-odds are the level plus the edge, and player 2's minus it."""
MIN_SERVE_LEVEL, MAX_SERVE_LEVEL = 0.45, 0.8
_LEVEL_RESOLUTION = 100
"""Serve levels are rounded to 1 / _LEVEL_RESOLUTION, so that matches share a solved grid."""
_MAX_MEAN_EDGE = 4.0
_MIN_DRIFT_SD = 1e-3
"""Far below the grid's step, so it is equivalent to no drift."""
_INTERVAL_QUANTILES = np.array([1 - INTERVAL_MASS, 1 + INTERVAL_MASS]) / 2


class NetcordModel(InPlayModel):
    def __init__(
        self, prior: Prior, match_format: MatchFormat, parameters: InPlayParameters
    ) -> None:
        plan = get_evaluation_plan(match_format)
        serve_mean = parameters.serve_average[prior.surface]
        level = serve_mean + prior.serve_level - parameters.mean_serve_level
        level = min(max(level, MIN_SERVE_LEVEL), MAX_SERVE_LEVEL)
        solve_grid = _solve_grid if match_format in CACHED_FORMATS else _solve_grid.__wrapped__
        drift = parameters.drift_sd, parameters.set_lead_edge
        table, self._log_likelihoods = solve_grid(plan, round(level * _LEVEL_RESOLUTION), *drift)
        self._drift_matrix = _build_drift_matrix(*drift)
        self._log_odds_scale = parameters.log_odds_scale
        self._evidence_weights = _get_evidence_weights(parameters)
        # In an average match, rating uncertainty accounts for about half of the edge's variance.
        relative_sd = prior.log_odds_sd / parameters.mean_log_odds_sd
        edge_sd = parameters.edge_sd * math.hypot(1, relative_sd) / 2**0.5
        if match_format.best_of == 5:
            edge_sd *= parameters.best_of_five_sd_factor
            self._log_odds_scale *= parameters.best_of_five_scale_factor

        def compute_log_prior(mean_edge: float) -> Floats:
            return -0.5 * ((GRID_SERVE_ADVANTAGES - mean_edge) / edge_sd) ** 2

        def compute_opening_mean(mean_edge: float) -> float:
            return float(_compute_softmax(compute_log_prior(mean_edge)) @ table[plan.start_index])

        opening_mean = _scale_log_odds(prior.probability, 1 / self._log_odds_scale)
        mean_edge = solve_edge(opening_mean, compute_opening_mean, _MAX_MEAN_EDGE)
        self._log_prior = compute_log_prior(mean_edge)
        super().__init__(prior, plan, table, _compute_softmax(self._log_prior))
        # The table determines the likelihoods and the drift, so only `_log_prior` remains.
        self.batch_key = id(table), self._log_odds_scale, self._evidence_weights.tobytes()

    def stack_models(self, models: Sequence[Self]) -> Self:
        if models.count(self) == len(models):
            return self
        stacked = copy(self)
        stacked._log_prior = np.array([model._log_prior for model in models])
        return stacked

    def compute_weights(self, evidence: Floats) -> Floats:
        log_likelihood = (evidence * self._evidence_weights) @ self._log_likelihoods
        return _compute_softmax(self._log_prior + log_likelihood)

    def average_over_drift(self, values: Floats, positions: Sequence[Position]) -> Floats:
        return _average_over_drift(values, self._drift_matrix, [item.sets for item in positions])

    def _adjust_mean(self, batch: StateBatch, mean: Floats) -> Floats:
        return _scale_log_odds(clip_probabilities(mean), self._log_odds_scale)

    def _compute_interval(
        self, probabilities: Floats, by_node: Floats, weights: Floats
    ) -> tuple[Floats, Floats]:
        """Return the nodes' quartiles, shifted in log-odds as `_adjust_mean` shifted their mean."""
        cumulative_weights = weights.cumsum(axis=1) - weights / 2
        rows = zip(cumulative_weights, by_node, strict=True)
        quartiles = np.array([np.interp(_INTERVAL_QUANTILES, *row) for row in rows]).T
        mean = clip_probabilities(np.vecdot(by_node, weights))
        win_weight = quartiles * probabilities / mean
        loss_weight = (1 - quartiles) * (1 - probabilities) / (1 - mean)
        low, high = win_weight / (win_weight + loss_weight)
        return low, high


def _get_evidence_weights(parameters: InPlayParameters) -> Floats:
    """Return the weight of each count of a flattened `Evidence`."""
    weights = (
        parameters.point_weight,
        parameters.game_weight,
        parameters.unknown_server_weight,
        parameters.recent_weight / RECENT_POINT_SCALE,
    )
    # The numbers of counts that each weight covers, in the field order of `Evidence`.
    return np.repeat(weights, (4, 4, 2, 4))


@lru_cache(maxsize=16)
def _build_drift_matrix(drift_sd: float, set_lead_edge: float) -> Floats:
    """Return P(node of a set | node of the match), with shape (set node, 3 * match node).

    The three blocks of columns are for player 1 behind, level and ahead in sets.
    """
    means = np.add.outer([-set_lead_edge, 0.0, set_lead_edge], GRID_SERVE_ADVANTAGES)
    z_scores = (GRID_SERVE_ADVANTAGES - means.reshape(-1, 1)) / max(drift_sd, _MIN_DRIFT_SD)
    probabilities = _compute_softmax(-0.5 * z_scores**2)
    # Products of negligible entries would be subnormal floats, which are slow.
    probabilities[probabilities < 1e-100] = 0
    return probabilities.T.copy()


def _average_over_drift(values: Floats, drift_matrix: Floats, sets: Sequence[Pair]) -> Floats:
    blocks = [1 + (won > lost) - (won < lost) for won, lost in sets]
    by_block: Floats = (values @ drift_matrix).reshape(len(values), 3, -1)
    return by_block[:, blocks[0]] if len(blocks) == 1 else by_block[np.arange(len(values)), blocks]


@lru_cache(maxsize=256)
def _solve_grid(
    plan: EvaluationPlan, scaled_level: int, drift_sd: float, set_lead_edge: float
) -> tuple[Floats, Floats]:
    """Return, for every node, the cell values and the log-likelihood of each `Evidence` count."""
    level = compute_log_odds(scaled_level / _LEVEL_RESOLUTION)
    serve1, serve2 = (
        compute_logistic(level + GRID_SERVE_ADVANTAGES),
        compute_logistic(level - GRID_SERVE_ADVANTAGES),
    )
    hold1, hold2 = _compute_hold_probability(serve1), _compute_hold_probability(serve2)
    points = [serve1, serve2, 1 - serve1, 1 - serve2]
    games = [hold1, hold2, 1 - hold1, 1 - hold2]
    unknown_server_games = [(hold1 + 1 - hold2) / 2, (hold2 + 1 - hold1) / 2]
    log_likelihoods = np.log([*points, *games, *unknown_server_games, *points])
    table = np.array(plan.evaluate_cells(serve1, serve2))
    _solve_match_cells(plan, table, _build_drift_matrix(drift_sd, set_lead_edge))
    return table, log_likelihoods


def _solve_match_cells(plan: EvaluationPlan, table: Floats, drift_matrix: Floats) -> None:
    """Overwrite the match cells of `table`, which assume no drift, from the last set backward."""
    set_counts = range(plan.format.sets_to_win - 1, -1, -1)
    for sets in product(set_counts, set_counts):
        set_cell = plan.get_set_cell(plan.format.get_set_rule(sum(sets)), (0, 0), 1)
        set_probability = _average_over_drift(table[[set_cell]], drift_matrix, [sets])[0]
        won, lost = (table[plan.get_match_cell(increment_count(sets, side))] for side in SIDES)
        table[plan.get_match_cell(sets)] = mix_outcomes(set_probability, won, lost)


def _compute_hold_probability(serve: Floats) -> Floats:
    """Sum the holds to love, to 15, to 30 and from deuce. No-ad games use the same likelihood."""
    loss = 1 - serve
    return serve**4 * (1 + 4 * loss + 10 * loss**2 + 20 * loss**3 * serve / (1 - 2 * serve * loss))


def _scale_log_odds[T: (float, Floats)](probability: T, scale: float) -> T:
    """Return the probability whose log-odds are `scale` times those of `probability`."""
    win_weight: T = probability**scale
    loss_weight: T = (1 - probability) ** scale
    return win_weight / (win_weight + loss_weight)


def _compute_softmax(log_weights: Floats) -> Floats:
    weights: Floats = np.exp(log_weights - log_weights.max(axis=-1, keepdims=True))
    weights /= weights.sum(axis=-1, keepdims=True)
    return weights
