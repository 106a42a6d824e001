"""Each player's probability of reaching each round, by dynamic programming over the bracket.

A player's strength differs from its estimate by an unknown amount that is the same in every round,
and independent of the other players'. Given two strengths, a match is won with probability
`logistic(offset + difference)`. The offset of each pair is solved so that the mean over both
strengths is that pair's own probability of advancing.

The two halves that feed a match share no player, so they are independent. Carrying the joint
probability of (player, strength) up the bracket is therefore exact, for a strength that takes
the STRENGTH_NODES of Gauss-Hermite quadrature in place of a normal distribution.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from models.solver.numerics import Floats, Ints, Records
from models.tournament.draw import MatchSlot, count_rounds

STRENGTH_NODES, _node_weights = hermegauss(7)
STRENGTH_WEIGHTS = _node_weights / _node_weights.sum()
_PAIR_WEIGHTS = np.outer(STRENGTH_WEIGHTS, STRENGTH_WEIGHTS).ravel()
_MAX_NEWTON_STEPS = 50
_TOLERANCE = 1e-14


class MatchPrice(NamedTuple):
    """What replaces the model's probability of a match: a result, a live price or a pick."""

    top_probability: float
    """The probability that the player from the upper half advances."""
    is_evidence: bool = True
    """Whether the winner's strength is conditioned on the win. False for a walkover, and for a
    result that the ratings already include."""


type MatchPrices = Mapping[MatchSlot, MatchPrice]


def list_pairs(draw_size: int) -> tuple[Ints, Ints]:
    """Return the upper and lower position of every pair, by round, match and position."""
    upper, lower = [], []
    for round_index in range(count_rounds(draw_size)):
        half_size = 1 << round_index
        halves = np.arange(draw_size).reshape(-1, 2, half_size)
        upper.append(halves[:, 0].repeat(half_size, axis=1).ravel())
        lower.append(np.tile(halves[:, 1], half_size).ravel())
    return np.concatenate(upper), np.concatenate(lower)


class BracketModel:
    def __init__(self, probabilities: Floats, strength_sds: Floats, is_bye: Records) -> None:
        """`probabilities[i, j]` is the probability that position `i` advances against `j`.

        `strength_sds` are in log-odds; zeros make the rounds independent.
        """
        self.probabilities, self._is_bye = probabilities, is_bye
        upper, lower = list_pairs(len(is_bye))
        by_node = _solve_node_probabilities(
            probabilities[upper, lower], strength_sds[upper], strength_sds[lower]
        )
        by_node[is_bye[upper]], by_node[is_bye[lower]] = 0, 1
        self._round_matrices: list[Floats] = []
        """For each round: (match, upper player and node, lower player and node)."""
        node_count, start = len(STRENGTH_NODES), 0
        for round_index in range(count_rounds(len(is_bye))):
            half_size = 1 << round_index
            end = start + len(is_bye) * half_size // 2
            block = by_node[start:end].reshape(-1, half_size, half_size, node_count, node_count)
            side = half_size * node_count
            self._round_matrices.append(block.swapaxes(2, 3).reshape(-1, side, side))
            start = end

    def compute_reach_probabilities(self, prices: MatchPrices) -> Floats:
        """Return an array of (position, round). Its last column is the title; a bye's row is 0."""
        draw_size = len(self._is_bye)
        joint: Records = np.tile(STRENGTH_WEIGHTS, draw_size)
        columns = [np.ones(draw_size)]
        price_arrays = _build_price_arrays(prices, draw_size)
        for matrix, (top_prices, is_evidence) in zip(
            self._round_matrices, price_arrays, strict=True
        ):
            halves = joint.reshape(len(matrix), 2, -1)
            win_rates = np.empty_like(halves)
            win_rates[:, 0] = np.matvec(matrix, halves[:, 1])
            win_rates[:, 1] = 1 - np.vecmat(halves[:, 0], matrix)
            win_rates[~is_evidence] = 1
            joint = halves * win_rates.clip(0)
            is_priced = ~np.isnan(top_prices)
            priced = joint[is_priced]
            shares = np.column_stack([top_prices, 1 - top_prices])[is_priced]
            joint[is_priced] = priced * (shares / priced.sum(axis=2))[..., None]
            by_player = joint.reshape(len(matrix), -1, len(STRENGTH_NODES)).sum(axis=2)
            # Without rounding errors in the sum, a decided match gives exactly 1.
            columns.append((by_player / by_player.sum(axis=1, keepdims=True)).ravel())
        reach = np.column_stack(columns)
        reach[self._is_bye] = 0
        return reach


def _build_price_arrays(prices: MatchPrices, draw_size: int) -> list[tuple[Records, Records]]:
    """Return each round's prices, with NaN for an unpriced match, and `is_evidence` flags."""
    match_counts = [draw_size >> (index + 1) for index in range(count_rounds(draw_size))]
    arrays = [(np.full(count, np.nan), np.ones(count, bool)) for count in match_counts]
    for (round_index, match_index), price in prices.items():
        top_prices, is_evidence = arrays[round_index]
        top_prices[match_index], is_evidence[match_index] = price
    return arrays


def _solve_node_probabilities(probabilities: Floats, sds: Floats, other_sds: Floats) -> Records:
    """Return each pair's probability at every pair of nodes, with `probabilities` as the mean."""
    strengths = np.outer(sds, STRENGTH_NODES)
    other_strengths = np.outer(other_sds, STRENGTH_NODES)
    loss_odds: Records = np.exp(-strengths)[:, :, None] * np.exp(other_strengths)[:, None]
    loss_odds = loss_odds.reshape(len(probabilities), -1)
    target: Records = np.log(probabilities / (1 - probabilities))
    variances: Records = sds**2 + other_sds**2
    offsets: Records = target * np.sqrt(1 + np.pi / 8 * variances)  # The probit approximation.
    by_node = np.empty_like(loss_odds)
    for _ in range(_MAX_NEWTON_STEPS):
        np.multiply(loss_odds, np.exp(-offsets)[:, None], out=by_node)
        by_node += 1
        np.reciprocal(by_node, out=by_node)
        mean: Records = by_node @ _PAIR_WEIGHTS
        if abs(mean - probabilities).max() < _TOLERANCE:
            break
        slope: Records = (mean - np.square(by_node) @ _PAIR_WEIGHTS) / (mean * (1 - mean))
        offsets += (target - np.log(mean / (1 - mean))) / slope
    return by_node
