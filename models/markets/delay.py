"""The delay of a scoreboard behind a market, from the cross-correlation of their price moves."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

MAX_ESTIMATED_DELAY_SECONDS = 180
SMOOTHING_WINDOW_SECONDS = 31
# The peak of the correlation must be this many standard errors above zero.
MIN_PEAK_Z_SCORE = 4.0
# A market with a tick of one cent does not follow a smaller move.
MIN_MODEL_MOVE = 0.005

type PriceSeries = Sequence[tuple[float, float]]
"""Pairs of a time in seconds and player 1's probability, oldest first."""


class DelayEstimate(NamedTuple):
    seconds: int
    """Positive if the scoreboard is behind the market, and negative if the market is behind."""
    score_count: int
    """The number of score changes that were compared."""


def estimate_delay(series_pairs: Iterable[tuple[PriceSeries, PriceSeries]]) -> DelayEstimate | None:
    """Return the offset at which the market most often moved in the direction of a score change.

    Each pair has the model's prices and one venue's prices for one match. Only moves are compared,
    so a constant disagreement has no effect. Return None if no offset is significant.
    """
    bin_count = 2 * MAX_ESTIMATED_DELAY_SECONDS + 1
    sums, squares, score_count = np.zeros(bin_count), np.zeros(bin_count), 0
    for model_series, market_series in series_pairs:
        if len(model_series) < 2 or len(market_series) < 2:
            continue
        score_times, model_prices = np.array(model_series).T
        quote_times, market_prices = np.array(market_series).T
        model_moves, market_moves = np.diff(model_prices), np.diff(market_prices)
        is_large = np.abs(model_moves) >= MIN_MODEL_MOVE
        offsets = np.subtract.outer(score_times[1:][is_large], quote_times[1:])
        directions = np.sign(model_moves[is_large])
        is_near = np.abs(offsets) <= MAX_ESTIMATED_DELAY_SECONDS
        agreements = np.outer(directions, market_moves)[is_near]
        bins = np.rint(offsets[is_near]).astype(int) + MAX_ESTIMATED_DELAY_SECONDS
        sums += np.bincount(bins, agreements, bin_count)
        squares += np.bincount(bins, agreements**2, bin_count)
        score_count += int(is_near.any(axis=1).sum())
    kernel = np.bartlett(SMOOTHING_WINDOW_SECONDS)
    correlations = np.convolve(sums, kernel, "same")
    variances = np.convolve(squares, kernel**2, "same")
    peak_index = int(correlations.argmax())
    if correlations[peak_index] <= MIN_PEAK_Z_SCORE * variances[peak_index] ** 0.5:
        return None
    return DelayEstimate(peak_index - MAX_ESTIMATED_DELAY_SECONDS, score_count)
