import math
import random

import pytest

from models.markets.settlement import ReturnSums


def build_return_sums(returns_by_match):
    samples = [(len(returns), sum(returns)) for returns in returns_by_match]
    return ReturnSums(
        match_count=len(samples),
        bet_count=sum(count for count, _ in samples),
        total=sum(total for _, total in samples),
        bet_count_squared=sum(count**2 for count, _ in samples),
        cross_product=sum(count * total for count, total in samples),
        total_squared=sum(total**2 for _, total in samples),
    )


def test_one_bet_per_match_gives_standard_normal_interval():
    half_width = 1.96 / math.sqrt(99)
    interval = build_return_sums([[1.0], [-1.0]] * 50).interval
    assert interval == pytest.approx((-half_width, half_width))


def test_sample_below_minimum_size_gives_no_interval():
    assert build_return_sums([[1.0], [-1.0]] * 9).interval is None


def test_repeated_bets_on_each_match_do_not_narrow_interval():
    returns = random.Random(1).choices([0.9, -1.0], k=60)
    single_bets = build_return_sums([[value] for value in returns])
    triple_bets = build_return_sums([[value] * 3 for value in returns])
    assert triple_bets.interval == pytest.approx(single_bets.interval)
