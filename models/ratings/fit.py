"""Fits the pre-match parameters to results.

The filter's hyperparameters minimise the log loss of its walk-forward forecasts, by damped
Gauss-Newton steps. The correction is a ridge logistic regression that also uses the other tour's
matches. Its weights are small, so one Newton step from zero is as accurate as several.

Both are fitted to two histories: all results, and the main tour's alone. The second keeps the
parameters valid where lower levels are missing, and determines the effects of such a gap.
"""

from collections.abc import Callable, Mapping, Sequence
from datetime import date
from itertools import compress
from typing import NamedTuple

import numpy as np

from models.domain.results import Player, Result
from models.errors import InputError
from models.ratings.arrays import (
    SURFACES,
    TEAM_DRAW,
    TOUR_DRAW,
    WEEKS_PER_YEAR,
    build_fixtures,
    build_outcomes,
)
from models.ratings.beta import RankingGrid
from models.ratings.correction import FeatureScaler, LinearCorrection
from models.ratings.kalman import Hyperparameters, KalmanFilter, stack_hyperparameters
from models.ratings.matchups import Matchups
from models.ratings.parameters import (
    INITIAL_HYPERPARAMETERS,
    POSITIVE_HYPERPARAMETERS,
    PrematchParameters,
    PrematchParameterSet,
)
from models.ratings.retirement import fit_retirement_weights
from models.ratings.state import PreparedMatches, RatingState, filter_played
from models.solver.numerics import Floats, Ints, compute_logistic
from models.tennis.types import Tour

WARM_UP_YEARS = 2
"""Matches in the first years update the ratings, but are excluded from the loss."""
WEIGHT_DECAY_YEARS = 12
DRAW_TYPE_WEIGHTS = np.array([1, 1, 0.25, 0.25, 0.07, 0.25])
"""The weight of a match in the loss, by index into DRAW_TYPES."""
MAIN_TOUR_HISTORY_WEIGHT = 0.5
MIN_FIT_MATCHES = 2000
SERVE_AVERAGE_MATCHES = 50_000
DEFAULT_SERVE_AVERAGE = 0.6

MAX_ITERATIONS = 6
STEPS_PER_ITERATION = 3
"""The Jacobian dominates the running time, so several steps reuse it."""
CONVERGENCE_TOLERANCE = 1e-4
FINITE_DIFFERENCE_STEP = 0.01
PRIOR_PRECISION = 4.0
"""Precision of the normal prior on each offset. It regularizes unidentified hyperparameters."""
DAMPING_FACTORS = (0.0, 30.0, 1000.0)
_IS_POSITIVE = np.array([name in POSITIVE_HYPERPARAMETERS for name in INITIAL_HYPERPARAMETERS])
_INITIAL_VALUES = np.array(list(INITIAL_HYPERPARAMETERS.values()))

# These were selected by fitting up to 2017 and forecasting 2018-2023.
DIFFERENCE_RIDGE = 1000.0
INTERACTION_RIDGE = 4000.0
OVERALL_SLOPE_RIDGE = 100.0
OTHER_TOUR_WEIGHT = 0.5
_MAX_SCALER_MATCHES = 100_000
_BLOCK_SIZE = 50_000


class _History(NamedTuple):
    """A sequence of results that is rated from an empty state."""

    state: RatingState
    prepared: PreparedMatches
    weights: Floats
    """The weight of each match, including retirements."""

    @property
    def scored_rows(self) -> Ints:
        return np.flatnonzero(self.weights * ~self.prepared.outcomes["retired"])


class ResidualStatistics(NamedTuple):
    """One tour's terms of the correction's Newton step."""

    scaler: FeatureScaler
    gradient: Floats
    hessian: Floats
    ridge: Floats


class TourFit(NamedTuple):
    """The part of a fit that depends on only one tour's results."""

    until: date
    filter_values: dict[str, float]
    serve_averages: Floats
    ranking_grid: RankingGrid
    third_set_surplus: float
    retirement_weights: dict[str, float]
    residual_statistics: ResidualStatistics


def fit_tour(
    results: Sequence[Result],
    players: Mapping[str, Player],
    until: date,
    report_loss: Callable[[float], None],
) -> TourFit:
    """Fit to the results up to `until`, calling `report_loss` after each iteration."""
    results = filter_played(
        result for result in results if max(result.event_start, result.date) <= until
    )
    with_serve_data = [result for result in results if result.winner_serve_points]
    serve_averages = compute_serve_averages(with_serve_data[-SERVE_AVERAGE_MATCHES:])
    history = _prepare_history(results, players, serve_averages, 1)
    rows = history.scored_rows
    if len(rows) < MIN_FIT_MATCHES:
        raise InputError(
            f"a fit needs {MIN_FIT_MATCHES:,} completed matches after a warm-up of "
            f"{WARM_UP_YEARS} years, got {len(rows):,} up to {until}",
            "until",
        )
    histories, draw_types = [history], history.prepared.fixtures["draw_type"]
    main_tour = list(compress(results, (draw_types <= TOUR_DRAW) | (draw_types == TEAM_DRAW)))
    if MIN_FIT_MATCHES <= len(main_tour) < len(results):
        histories.append(
            _prepare_history(main_tour, players, serve_averages, MAIN_TOUR_HISTORY_WEIGHT)
        )
    filter_values = _fit_filter(histories, report_loss)
    hyperparameters = stack_hyperparameters([filter_values])
    matchups = [
        item.state.process_matches(item.prepared, hyperparameters).matchups for item in histories
    ]
    is_retirement = history.prepared.outcomes["retired"]
    return TourFit(
        until,
        filter_values,
        serve_averages,
        RankingGrid.from_ranks(history.prepared.player_stats["rank"][rows]),
        history.state.third_sets.compute_mean_surplus(),
        fit_retirement_weights(matchups[0], is_retirement, history.weights),
        _compute_residual_statistics(histories, matchups, hyperparameters),
    )


def combine_tour_fits(fits: Mapping[Tour, TourFit]) -> PrematchParameterSet:
    """Fit each tour's correction, and return the complete parameters."""
    return {
        tour: PrematchParameters(
            fit.until,
            fit.filter_values,
            fit.serve_averages,
            _fit_correction(
                fit.residual_statistics,
                [other.residual_statistics for other in fits.values() if other is not fit],
            ),
            fit.ranking_grid,
            fit.third_set_surplus,
            fit.retirement_weights,
        )
        for tour, fit in fits.items()
    }


def compute_serve_averages(results: Sequence[Result]) -> Floats:
    """Return the share of points won on serve, by surface."""
    outcomes, surfaces = build_outcomes(results), build_fixtures(results)["surface"]
    has_data = outcomes["serve_points"][:, 0] > 0
    won_counts, point_counts = (
        np.bincount(surfaces[has_data], outcomes[name][has_data].sum(axis=1), len(SURFACES))
        for name in ("serve_won", "serve_points")
    )
    averages: Floats = (won_counts + DEFAULT_SERVE_AVERAGE) / (point_counts + 1)
    return averages.round(4)


def _prepare_history(
    results: Sequence[Result], players: Mapping[str, Player], serve_averages: Floats, weight: float
) -> _History:
    """Weight recent and main-tour matches most. Warm-up matches get 0."""
    state = RatingState()
    prepared = state.prepare_matches(results, players, serve_averages)
    years = (prepared.fixtures["week"] - state.week) / WEEKS_PER_YEAR
    is_after_warm_up = years >= years.min(initial=0) + WARM_UP_YEARS
    weights = np.exp(years / WEIGHT_DECAY_YEARS) * DRAW_TYPE_WEIGHTS[prepared.fixtures["draw_type"]]
    return _History(state, prepared, weight * weights * is_after_warm_up)


def _fit_filter(
    histories: Sequence[_History], report_loss: Callable[[float], None]
) -> dict[str, float]:
    """Optimise the offsets from the initial values, as `_apply_offsets` interprets them."""
    weights = np.concatenate([history.weights[history.scored_rows] for history in histories])
    identity = np.eye(len(_INITIAL_VALUES))
    offsets = np.zeros(len(identity))
    for _ in range(MAX_ITERATIONS):
        # Trial 0 is the current point, and each further trial perturbs one hyperparameter.
        trials = np.vstack([offsets, offsets + FINITE_DIFFERENCE_STEP * identity])
        log_odds, jacobian = np.hsplit(_compute_trial_log_odds(histories, trials), [1])
        jacobian = (jacobian - log_odds) / FINITE_DIFFERENCE_STEP
        initial_loss = loss = _compute_losses(log_odds, weights, offsets[None])[0]
        for _ in range(STEPS_PER_ITERATION):
            gradient, hessian = _compute_newton_terms(jacobian, log_odds[:, 0], weights)
            gradient = gradient - PRIOR_PRECISION * offsets
            steps = [
                np.linalg.solve(hessian + (PRIOR_PRECISION + damping) * identity, gradient)
                for damping in DAMPING_FACTORS
            ]
            candidates = offsets + np.array(steps).clip(-1, 1)
            candidate_log_odds = _compute_trial_log_odds(histories, candidates)
            losses = _compute_losses(candidate_log_odds, weights, candidates)
            if losses[best := losses.argmin()] >= loss:
                break
            offsets, loss, log_odds = candidates[best], losses[best], candidate_log_odds[:, [best]]
        report_loss(float(loss))
        if initial_loss - loss < CONVERGENCE_TOLERANCE:
            break
    return {name: float(f"{value[0]:.4g}") for name, value in _apply_offsets(offsets[None]).items()}


def _apply_offsets(trials: Floats) -> Hyperparameters:
    """Offset positive hyperparameters on a log scale, and the others relative to their size."""
    step_sizes = np.maximum(np.abs(_INITIAL_VALUES) / 2, 0.5)
    values = np.where(
        _IS_POSITIVE, _INITIAL_VALUES * np.exp(trials), _INITIAL_VALUES + trials * step_sizes
    )
    values_by_hyperparameter = np.ascontiguousarray(values.T, np.float32)
    return dict(zip(INITIAL_HYPERPARAMETERS, values_by_hyperparameter, strict=True))


def _compute_trial_log_odds(histories: Sequence[_History], trials: Floats) -> Floats:
    """Return the winner's log-odds in each scored match, for each trial."""
    hyperparameters, parts = _apply_offsets(trials), []
    for history in histories:
        fixtures, outcomes, batches, stats, *_ = history.prepared
        kalman_filter = KalmanFilter.create_initial(len(history.state.player_stats), len(trials))
        log_odds = np.empty((len(fixtures), len(trials)), np.float32)
        for rows, estimate, *_ in kalman_filter.process_matches(
            fixtures, outcomes, stats, batches, hyperparameters
        ):
            log_odds[rows] = estimate.compute_log_odds(fixtures[rows], hyperparameters)
        parts.append(log_odds[history.scored_rows])
    return np.concatenate(parts)


def _compute_losses(log_odds: Floats, weights: Floats, trials: Floats) -> Floats:
    """Return each trial's mean log loss, including the penalty of the prior."""
    log_loss = weights @ np.logaddexp(0, -log_odds.astype(float))
    losses: Floats = (log_loss + PRIOR_PRECISION / 2 * (trials**2).sum(axis=1)) / weights.sum()
    return np.nan_to_num(losses, nan=np.inf)


def _compute_newton_terms(
    inputs: Floats, winner_log_odds: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """Return the gradient and the negated Hessian of the weighted log-likelihood."""
    residual = compute_logistic(-winner_log_odds.astype(float))
    gradient = inputs.T @ (weights * residual)
    return gradient, (inputs.T * (weights * residual * (1 - residual))) @ inputs


def _compute_residual_statistics(
    histories: Sequence[_History], matchups: Sequence[Matchups], hyperparameters: Hyperparameters
) -> ResidualStatistics:
    """Return the gradient, Hessian and ridge penalties of the correction.

    `matchups` has an item for each history. They list the winner first, which an antisymmetric
    model cannot exploit.
    """
    rows = histories[0].scored_rows
    sample_rows = rows[:: 1 + len(rows) // _MAX_SCALER_MATCHES]
    scaler, terms = FeatureScaler.from_matchups(matchups[0].select_rows(sample_rows)), []
    for history, history_matchups in zip(histories, matchups, strict=True):
        rows = history.scored_rows
        for start in range(0, len(rows), _BLOCK_SIZE):
            block_rows = rows[start : start + _BLOCK_SIZE]
            block = history_matchups.select_rows(block_rows)
            log_odds = block.estimate.compute_log_odds(block.fixtures, hyperparameters)[:, 0]
            inputs = scaler.build_inputs(block, log_odds)
            weights = history.weights[block_rows]
            terms.append(_compute_newton_terms(np.hstack(inputs), log_odds, weights))
    gradient, hessian = (np.sum(blocks, axis=0) for blocks in zip(*terms, strict=True))
    column_counts = inputs.differences.shape[1], inputs.interactions.shape[1] - 1, 1
    ridge = np.repeat([DIFFERENCE_RIDGE, INTERACTION_RIDGE, OVERALL_SLOPE_RIDGE], column_counts)
    return ResidualStatistics(scaler, gradient, hessian, ridge)


def _fit_correction(
    tour: ResidualStatistics, other_tours: Sequence[ResidualStatistics]
) -> LinearCorrection:
    gradient, hessian = tour.gradient.copy(), tour.hessian + np.diag(tour.ridge)
    for other_tour in other_tours:
        gradient += OTHER_TOUR_WEIGHT * other_tour.gradient
        hessian += OTHER_TOUR_WEIGHT * other_tour.hessian
    return LinearCorrection(tour.scaler, np.linalg.solve(hessian, gradient))
