import math

import numpy as np
import pytest

from models.evaluation.calibration import (
    compute_metrics,
    compute_metrics_from_statistics,
    compute_sufficient_statistics,
    estimate_calibration_slope,
    estimate_mean,
)


def test_two_forecasts_give_closed_form_metrics():
    metrics = compute_metrics([0.8, 0.6], [True, False])
    assert metrics.log_loss.value == pytest.approx(-(math.log(0.8) + math.log(0.4)) / 2)
    assert metrics.brier.value == pytest.approx((0.04 + 0.36) / 2)
    assert metrics.accuracy.value == 0.5
    assert metrics.log_loss.low is None


def test_winner_first_order_gives_same_metrics():
    rng = np.random.default_rng(1)
    probabilities = rng.uniform(size=3000)
    outcomes = rng.uniform(size=3000) < probabilities
    mixed, winner_first = (
        compute_metrics(probabilities, outcomes),
        compute_metrics(np.where(outcomes, probabilities, 1 - probabilities), True),
    )
    assert mixed == winner_first
    assert len(mixed.buckets) == 20
    assert sum(bucket.forecasts for bucket in mixed.buckets) == 6000


def test_overconfident_forecasts_have_larger_calibration_error():
    rng = np.random.default_rng(2)
    probabilities = rng.uniform(size=40_000)
    outcomes = rng.uniform(size=len(probabilities)) < probabilities
    calibrated, overconfident = (
        compute_metrics(probabilities, outcomes),
        compute_metrics(probabilities**2 / (probabilities**2 + (1 - probabilities) ** 2), outcomes),
    )
    assert calibrated.calibration_error < 0.01 < 0.04 < overconfident.calibration_error
    assert sum(bucket.is_within_interval for bucket in calibrated.buckets) >= 16
    assert sum(bucket.is_within_interval for bucket in overconfident.buckets) <= 4


def test_repeated_forecasts_of_one_match_do_not_narrow_interval():
    probabilities = np.random.default_rng(3).uniform(0.1, 0.9, size=300)
    once = compute_metrics(probabilities, True).log_loss
    repeated = compute_metrics(probabilities.repeat(50), True, np.arange(300).repeat(50)).log_loss
    assert (repeated.low, repeated.high) == pytest.approx((once.low, once.high))


def test_grouped_bootstrap_interval_matches_normal_approximation():
    values = np.random.default_rng(4).normal(size=50_000)
    estimate = estimate_mean(values)
    assert estimate.high - estimate.low == pytest.approx(2 * 1.96 / math.sqrt(len(values)), rel=0.1)


def test_no_forecasts_return_none_and_wrong_certain_forecast_has_finite_loss():
    assert compute_metrics([], []) is None
    assert compute_metrics_from_statistics(compute_sufficient_statistics([0.7], [True]) * 0) is None
    assert math.isfinite(compute_metrics([1.0], [False]).log_loss.value)


def test_calibration_slope_is_ratio_of_observed_to_forecast_log_odds():
    # A forecast of 9 to 1 that wins 3 times in 4 needs half of its log-odds.
    slope = estimate_calibration_slope(
        [0.9] * 200 + [0.1] * 200, [1, 1, 1, 0] * 50 + [0, 0, 0, 1] * 50
    )
    assert slope.value == pytest.approx(0.5, abs=1e-5)
    standard_error = (400 * 0.75 * 0.25) ** -0.5 / np.log(9)
    assert slope.high - slope.low == pytest.approx(2 * 1.96 * standard_error, rel=0.15)


@pytest.mark.parametrize("outcome", [True, False])
def test_calibration_slope_without_both_outcomes_is_none(outcome):
    assert estimate_calibration_slope([0.9, 0.6, 0.5], [outcome] * 3) is None
