from itertools import accumulate
from random import Random

import pytest

from models.markets.delay import estimate_delay


def build_random_walk(rng, point_count=200):
    times = accumulate(rng.uniform(20, 60) for _ in range(point_count))
    prices = accumulate((rng.choice((-0.01, 0.01)) for _ in range(point_count)), initial=0.5)
    return list(zip(times, prices, strict=False))


@pytest.mark.parametrize("delay_seconds", [-150, -20, 0, 30, 90])
def test_shifted_series_with_constant_error_gives_shift(delay_seconds):
    model_series = build_random_walk(Random(1))
    market_series = [(time - delay_seconds, price + 0.1) for time, price in model_series]
    assert estimate_delay([(model_series, market_series)]).seconds == delay_seconds


def test_independent_series_give_no_estimate():
    rng = Random(1)
    assert estimate_delay([(build_random_walk(rng), build_random_walk(rng))]) is None


def test_empty_series_give_no_estimate():
    assert estimate_delay([([], []), ([(0, 0.5), (1, 0.5)], [(0, 0.5), (1, 0.5)])]) is None
