"""Fits the `netcord` in-play parameters, using the same model class that prices live matches."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from statistics import fmean
from typing import NamedTuple

import numpy as np

from models.domain.prior import Prior
from models.inplay.distributions import compute_distributions, count_games_won
from models.inplay.model import StateBatch
from models.inplay.netcord import NetcordModel
from models.inplay.parameters import PARAMETER_BOUNDS, InPlayParameters
from models.inplay.state import OPENING_STATE
from models.solver.numerics import Floats, compute_logistic
from models.tennis.formats import MatchFormat
from models.tennis.scoring import Score
from models.tennis.types import Surface

_WEIGHT_NAMES = (
    "log_odds_scale",
    "best_of_five_scale_factor",
    "point_weight",
    "recent_weight",
    "game_weight",
    "unknown_server_weight",
)
_SAMPLE_STRIDE = 4
"""Consecutive states are highly correlated, so only one in this many is used."""
_MAX_ITERATIONS = 8
_FINITE_DIFFERENCE_STEP = 1e-4
_CONVERGENCE_TOLERANCE = 0.01

_LENGTH_PARAMETER_NAMES = {3: ("edge_sd", "set_lead_edge"), 5: ("best_of_five_sd_factor",)}
"""By best-of. N parameters are fitted to the first N statistics of `_compute_length_statistics`."""
DRIFT_SD_RATIO = 2 / 3
"""`drift_sd / edge_sd`, which mean lengths do not identify.

On both tours up to 2021, log loss in play is lowest at 0.4 to 0.7, and that of set scores near 1.
"""
MIN_LENGTH_EXAMPLES = 500
"""The parameters of a best-of with fewer final scores are unchanged."""
_LENGTH_SAMPLE_SIZE = 1500
"""The number of matches whose forecasts are averaged. The observed means use every match."""
_LENGTH_STEP = 0.005
_LENGTH_TOLERANCE = 1e-3


class LengthExample(NamedTuple):
    """A completed match and its final score."""

    prior: Prior
    match_format: MatchFormat
    score: Score


class TrainingExample(NamedTuple):
    """States of a match whose winner is known."""

    prior: Prior
    match_format: MatchFormat
    player1_won: bool
    batch: StateBatch

    @classmethod
    def from_batches(
        cls,
        prior: Prior,
        match_format: MatchFormat,
        player1_won: bool,
        batches: Sequence[StateBatch],
        sample_offset: int,
    ) -> TrainingExample:
        """Subsample `batches`, one per level of detail, starting from row `sample_offset`."""
        rows = slice(sample_offset % _SAMPLE_STRIDE, None, _SAMPLE_STRIDE)
        sample = StateBatch(
            [position for batch in batches for position in batch.positions[rows]],
            np.concatenate([batch.cell_indexes[rows] for batch in batches]),
            np.concatenate([batch.evidence[rows] for batch in batches]),
        )
        return cls(prior, match_format, player1_won, sample)


def build_initial_parameters(
    until: date, serve_average: dict[Surface, float], priors: Sequence[Prior]
) -> InPlayParameters:
    return InPlayParameters(
        until,
        serve_average,
        mean_serve_level=fmean(prior.serve_level for prior in priors),
        mean_log_odds_sd=fmean(prior.log_odds_sd for prior in priors),
        edge_sd=0.135,
        log_odds_scale=1.05,
        point_weight=0.35,
        recent_weight=0.4,
        game_weight=0.6,
        unknown_server_weight=0.7,
        drift_sd=0.09,
        set_lead_edge=0.025,
    )


def fit_match_lengths(
    parameters: InPlayParameters, examples: Sequence[LengthExample]
) -> InPlayParameters:
    """Fit the edge's variation by the method of moments, so that forecast lengths are unbiased.

    Match winners alone cannot distinguish a large `edge_sd` with small evidence weights from a
    small one with large weights.
    """
    for best_of, names in _LENGTH_PARAMETER_NAMES.items():
        selected = [example for example in examples if example.match_format.best_of == best_of]
        if len(selected) >= MIN_LENGTH_EXAMPLES:
            parameters = _solve_moments(parameters, names, selected)
    return parameters


def _solve_moments(
    parameters: InPlayParameters, names: Sequence[str], examples: Sequence[LengthExample]
) -> InPlayParameters:
    """Apply Newton's method. The moments are almost linear, so the Jacobian is computed once."""
    observed = np.mean([_compute_length_statistics(example) for example in examples], axis=0)
    # A forecast depends mostly on how uneven the match is, so the sample is stratified by that.
    ordered = sorted(examples, key=lambda example: abs(example.prior.probability - 0.5))
    stride = len(ordered) // _LENGTH_SAMPLE_SIZE + 1
    sample = ordered[stride // 2 :: stride]

    def build_parameters(values: Floats) -> InPlayParameters:
        candidate = _replace_values(parameters, names, values)
        return replace(candidate, drift_sd=DRIFT_SD_RATIO * candidate.edge_sd)

    def compute_residuals(values: Floats) -> Floats:
        candidate = build_parameters(values)
        models = (NetcordModel(prior, match_format, candidate) for prior, match_format, _ in sample)
        expected = np.mean([_compute_expected_statistics(model) for model in models], axis=0)
        residuals: Floats = expected - observed
        return residuals[: len(names)]

    values, low, high = _get_values_and_bounds(parameters, names)
    residuals = compute_residuals(values)
    perturbed_values = values + _LENGTH_STEP * np.eye(len(values))
    jacobian = np.array([compute_residuals(row) - residuals for row in perturbed_values]).T
    for _ in range(_MAX_ITERATIONS):
        step = np.linalg.lstsq(jacobian / _LENGTH_STEP, residuals)[0]
        values, previous_values = np.clip(values - step, low, high), values
        if np.abs(values - previous_values).max() < _LENGTH_TOLERANCE:
            break
        residuals = compute_residuals(values)
    return build_parameters(values)


def _compute_length_statistics(example: LengthExample) -> tuple[int, int]:
    """Return the number of sets and the number of games."""
    return len(example.score.sets), sum(count_games_won(example.score, example.match_format))


def _compute_expected_statistics(model: NetcordModel) -> list[float]:
    """Return the expectations of `_compute_length_statistics` before the toss."""
    distributions = compute_distributions(model, OPENING_STATE)
    return [
        sum(value * probability for value, probability in item.items())
        for item in (distributions.total_sets, distributions.total_games)
    ]


def _get_values_and_bounds(
    parameters: InPlayParameters, names: Sequence[str]
) -> tuple[Floats, Floats, Floats]:
    low, high = np.array([PARAMETER_BOUNDS[name] for name in names]).T
    return np.array([getattr(parameters, name) for name in names]), low, high


def _replace_values(
    parameters: InPlayParameters, names: Sequence[str], values: Floats
) -> InPlayParameters:
    return replace(parameters, **dict(zip(names, values.tolist(), strict=True)))


def fit_weights(
    parameters: InPlayParameters, examples: Sequence[TrainingExample]
) -> InPlayParameters:
    """Minimise log loss by Gauss-Newton steps.

    The log-odds are almost linear in each weight, so the Jacobian is computed once.
    """
    values, low, high = _get_values_and_bounds(parameters, _WEIGHT_NAMES)

    def compute_predictions(values: Floats) -> Floats:
        return _compute_winner_log_odds(
            _replace_values(parameters, _WEIGHT_NAMES, values), examples
        )

    log_odds = compute_predictions(values)
    perturbed_values = values + _FINITE_DIFFERENCE_STEP * np.eye(len(values))
    jacobian = np.array([compute_predictions(row) - log_odds for row in perturbed_values])
    jacobian /= _FINITE_DIFFERENCE_STEP
    for _ in range(_MAX_ITERATIONS):
        residual = compute_logistic(-log_odds)
        gradient, hessian = jacobian @ residual, jacobian * residual * (1 - residual) @ jacobian.T
        # A weight is fixed at its bound while its gradient points out of the feasible range.
        is_free = np.where(gradient > 0, values < high, values > low)
        previous_values = values.copy()
        values[is_free] += np.linalg.lstsq(hessian[np.ix_(is_free, is_free)], gradient[is_free])[0]
        values = values.clip(low, high)
        if np.abs(values - previous_values).max() < _CONVERGENCE_TOLERANCE:
            break
        log_odds = compute_predictions(values)
    return _replace_values(parameters, _WEIGHT_NAMES, values)


def _compute_winner_log_odds(
    parameters: InPlayParameters, examples: Sequence[TrainingExample]
) -> Floats:
    probabilities = np.concatenate(
        [
            NetcordModel(prior, match_format, parameters).compute_batch_probabilities(batch)
            for prior, match_format, _, batch in examples
        ]
    )
    signs = np.repeat(
        [1 if example.player1_won else -1 for example in examples],
        [len(example.batch.positions) for example in examples],
    )
    log_odds: Floats = signs * np.log(probabilities / (1 - probabilities))
    return log_odds
