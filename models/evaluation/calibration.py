"""Forecast metrics with confidence intervals: log loss, Brier score, accuracy and calibration.

Points of one match are not independent, so the bootstrap resamples whole matches. Matches are
assigned to at most MAX_BOOTSTRAP_GROUPS groups and the groups are resampled, which gives the same
variance at a cost that does not grow with the number of matches.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from models.solver.numerics import Floats, compute_logistic

BUCKET_COUNT = 20
MAX_BOOTSTRAP_GROUPS = 1000
RESAMPLE_COUNT = 1000
# With fewer groups, the bootstrap's estimate of the variance is unreliable.
MIN_GROUPS_FOR_INTERVAL = 10
# Keeps the log loss finite when a forecast of 0 or 1 is wrong.
MIN_PROBABILITY = 1e-12
_MAX_SLOPE_ITERATIONS = 30

# Columns of the sufficient statistics: five totals, then three blocks with one column per bucket.
_MATCH_COUNT, _FORECAST_COUNT, _LOG_LOSS, _BRIER, _CORRECT_COUNT = range(5)
_BUCKET_FORECASTS, _BUCKET_PROBABILITIES, _BUCKET_WINS = (
    slice(5 + block * BUCKET_COUNT, 5 + (block + 1) * BUCKET_COUNT) for block in range(3)
)
STATISTIC_COUNT = 5 + 3 * BUCKET_COUNT


@dataclass(frozen=True, slots=True)
class Estimate:
    """A mean with its 95% confidence interval. The bounds are None for too small a sample."""

    value: float
    low: float | None
    high: float | None

    def contains(self, value: float) -> bool:
        """Return whether the interval exists and contains `value`."""
        return self.low is not None and self.high is not None and self.low <= value <= self.high


@dataclass(frozen=True, slots=True)
class CalibrationBucket:
    """The forecasts from `start` to `end`, for either player, and their observed win rate."""

    start: float
    end: float
    forecasts: int
    predicted: float
    observed: Estimate

    @property
    def is_within_interval(self) -> bool:
        return self.observed.contains(self.predicted)


@dataclass(frozen=True, slots=True)
class ForecastMetrics:
    matches: int
    forecasts: int
    log_loss: Estimate
    brier: Estimate
    accuracy: Estimate
    calibration_error: float
    """The unweighted mean, over the buckets, of |predicted - observed|."""
    buckets: tuple[CalibrationBucket, ...]
    """Empty buckets are omitted."""


def compute_log_losses(probabilities: ArrayLike, outcomes: ArrayLike) -> Floats:
    """Return each forecast's log loss. An outcome is True if the forecast's player won."""
    return -np.log(np.maximum(_get_winner_probabilities(probabilities, outcomes), MIN_PROBABILITY))


def compute_metrics(
    probabilities: ArrayLike, outcomes: ArrayLike, match_labels: ArrayLike | None = None
) -> ForecastMetrics | None:
    """Return the metrics of the forecasts, or None if there are no forecasts.

    `match_labels` identifies each forecast's match; by default each forecast is its own match.
    """
    statistics = compute_sufficient_statistics(probabilities, outcomes, match_labels)
    return compute_metrics_from_statistics(statistics)


def estimate_mean(values: ArrayLike, match_labels: ArrayLike | None = None) -> Estimate:
    """Return the mean of `values`, which must not be empty, with its bootstrap interval."""
    values = np.asarray(values, dtype=float)
    groups, _ = _assign_groups(match_labels, len(values))
    sums = np.column_stack([np.bincount(groups, values), np.bincount(groups)]).astype(float)
    resampled = _resample_groups(sums)
    return _estimate_ratio(values.sum() / len(values), resampled[:, 0], resampled[:, 1], len(sums))


def estimate_calibration_slope(
    probabilities: ArrayLike, outcomes: ArrayLike, match_labels: ArrayLike | None = None
) -> Estimate | None:
    """Return the multiplier of the log-odds that minimises log loss, with its bootstrap interval.

    Return None if there is no finite multiplier, because all favourites won or all lost.
    """
    winner_probabilities = _get_winner_probabilities(probabilities, outcomes)
    clipped = winner_probabilities.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY)
    log_odds = np.log(clipped / (1 - clipped))
    if not log_odds.min() < 0 < log_odds.max():
        return None
    # From 0, where the curvature is greatest, Newton's method cannot overshoot.
    slope = 0.0
    for _ in range(_MAX_SLOPE_ITERATIONS):
        residuals = compute_logistic(-slope * log_odds)
        information = np.mean(log_odds**2 * residuals * (1 - residuals))
        # Resampling these one-step estimates approximates a refit on each resample.
        estimates = slope + log_odds * residuals / information
        if abs(estimates.mean() - slope) < 1e-6:
            break
        slope = float(estimates.mean())
    return estimate_mean(estimates, match_labels)


def compute_sufficient_statistics(
    probabilities: ArrayLike, outcomes: ArrayLike, match_labels: ArrayLike | None = None
) -> Floats:
    """Return one row of sums per bootstrap group. Rows can be added and subtracted."""
    winner_probabilities = _get_winner_probabilities(probabilities, outcomes)
    groups, match_counts = _assign_groups(match_labels, len(winner_probabilities))
    statistics = np.zeros((len(match_counts), STATISTIC_COUNT))
    if not len(winner_probabilities):
        return statistics
    statistics[:, _MATCH_COUNT] = match_counts
    statistics[:, _FORECAST_COUNT] = np.bincount(groups)
    statistics[:, _LOG_LOSS] = np.bincount(groups, compute_log_losses(winner_probabilities, True))
    statistics[:, _BRIER] = np.bincount(groups, (1 - winner_probabilities) ** 2)
    # A forecast of exactly 0.5 counts as half correct.
    correctness = (np.sign(winner_probabilities - 0.5) + 1) / 2
    statistics[:, _CORRECT_COUNT] = np.bincount(groups, correctness)
    buckets = np.minimum((winner_probabilities * BUCKET_COUNT).astype(int), BUCKET_COUNT - 1)
    cells, cell_count = groups * BUCKET_COUNT + buckets, len(statistics) * BUCKET_COUNT
    wins = np.bincount(cells, minlength=cell_count).reshape(-1, BUCKET_COUNT)
    sums = np.bincount(cells, winner_probabilities, minlength=cell_count).reshape(wins.shape)
    # Each forecast also counts for the loser, in the mirrored bucket.
    statistics[:, _BUCKET_FORECASTS] = wins + wins[:, ::-1]
    statistics[:, _BUCKET_PROBABILITIES] = sums + (wins - sums)[:, ::-1]
    statistics[:, _BUCKET_WINS] = wins
    return statistics


def compute_metrics_from_statistics(statistics: Floats) -> ForecastMetrics | None:
    """Return the metrics for rows of `compute_sufficient_statistics`, or None if all are empty."""
    statistics = statistics[statistics[:, _FORECAST_COUNT] > 0]
    if not len(statistics):
        return None
    totals, resampled = statistics.sum(axis=0), _resample_groups(statistics)

    def estimate_column_ratio(numerator: int, denominator: int = _FORECAST_COUNT) -> Estimate:
        return _estimate_ratio(
            totals[numerator] / totals[denominator],
            resampled[:, numerator],
            resampled[:, denominator],
            group_count=int(np.count_nonzero(statistics[:, denominator])),
        )

    buckets = tuple(
        CalibrationBucket(
            start=index / BUCKET_COUNT,
            end=(index + 1) / BUCKET_COUNT,
            forecasts=int(count),
            predicted=float(totals[_BUCKET_PROBABILITIES][index] / count),
            observed=estimate_column_ratio(
                _BUCKET_WINS.start + index, _BUCKET_FORECASTS.start + index
            ),
        )
        for index, count in enumerate(totals[_BUCKET_FORECASTS])
        if count
    )
    errors = [abs(bucket.predicted - bucket.observed.value) for bucket in buckets]
    return ForecastMetrics(
        matches=int(totals[_MATCH_COUNT]),
        forecasts=int(totals[_FORECAST_COUNT]),
        log_loss=estimate_column_ratio(_LOG_LOSS),
        brier=estimate_column_ratio(_BRIER),
        accuracy=estimate_column_ratio(_CORRECT_COUNT),
        calibration_error=sum(errors) / len(errors),
        buckets=buckets,
    )


def _get_winner_probabilities(probabilities: ArrayLike, outcomes: ArrayLike) -> Floats:
    probabilities = np.asarray(probabilities, dtype=float)
    return np.where(np.asarray(outcomes, dtype=bool), probabilities, 1 - probabilities)


def _assign_groups(
    match_labels: ArrayLike | None, forecast_count: int
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return each forecast's bootstrap group, and the number of matches in each group."""
    if match_labels is None:
        match_count, match_indexes = forecast_count, np.arange(forecast_count)
    else:
        labels, match_indexes = np.unique(np.asarray(match_labels), return_inverse=True)
        match_count = len(labels)
    match_counts = np.bincount(np.arange(match_count) % MAX_BOOTSTRAP_GROUPS)
    return match_indexes % MAX_BOOTSTRAP_GROUPS, match_counts


def _resample_groups(sums: Floats) -> Floats:
    resampled: Floats = _sample_group_weights(len(sums)) @ sums
    return resampled


@lru_cache(maxsize=2)
def _sample_group_weights(group_count: int) -> Floats:
    """Return how often each resample selects each group. Seeded, so intervals are reproducible."""
    samples = np.random.default_rng(0).integers(group_count, size=(RESAMPLE_COUNT, group_count))
    cells = samples + group_count * np.arange(RESAMPLE_COUNT)[:, None]
    return np.bincount(cells.ravel(), minlength=cells.size).reshape(cells.shape).astype(float)


def _estimate_ratio(
    value: float, numerators: Floats, denominators: Floats, group_count: int
) -> Estimate:
    """Return `value` with the percentile interval of the resampled ratios."""
    if group_count < MIN_GROUPS_FOR_INTERVAL:
        return Estimate(float(value), None, None)
    is_defined = denominators > 0
    low, high = np.quantile(numerators[is_defined] / denominators[is_defined], (0.025, 0.975))
    return Estimate(float(value), float(low), float(high))
