"""Running sums of the filter's residuals: per player by kind of match, and per tour by week."""

from dataclasses import dataclass

import numpy as np

from models.ratings.arrays import ELITE_DRAW, TOUR_DRAW, IndependentBatches
from models.ratings.kalman import FilterEstimate
from models.ratings.player_stats import compute_serve_bias, is_same_event
from models.solver.numerics import Floats, Ints, Records, compute_logistic

RESIDUAL_FEATURE_DECAY = {
    "elite_event_residual": 0.995,
    "stronger_opponent_residual": 0.995,
    "strong_server_residual": 0.997,
    "last_residual": 0.0,
    "outcome_residual": 0.99,  # Sums the wins that the margins do not explain.
    "opponent_strength": 0.9,  # Sums the opponents' lead in strength.
    "first_match_residual": 0.997,
}
"""Each residual feature, with its decay factor per match.

A feature is a decaying sum of a player's margin residuals, each multiplied by a context weight,
such as the opponent's lead. Its product with the next match's context weight is a predictor.
"""
_ELITE_EVENT, _STRONGER_OPPONENT, _STRONG_SERVER, _, _OUTCOME, _OPPONENT_STRENGTH, _FIRST_MATCH = (
    range(len(RESIDUAL_FEATURE_DECAY))
)
_DECAY_FACTORS = np.array(list(RESIDUAL_FEATURE_DECAY.values()), np.float32)
ELITE_MATCH_SHARE = 0.3
WIN_PROBABILITY_PER_MARGIN = 0.2
"""The approximate increase in win probability per unit of margin residual."""
_BLOCK_SIZE = 50_000

# These were selected by forecasting third sets in 2006-2013 and 2017-2023.
THIRD_SET_DECAY_WEEKS = 52
THIRD_SET_PRIOR_MATCHES = 1000
"""The pseudo-count of the fitted long-term surplus."""
THIRD_SET_LAG_WEEKS = 3
"""An event that started this many weeks ago has finished, so it cannot leak future results."""
THIRD_SET_FIT_WEEKS = 8 * 52
THIRD_SET_RATE_PER_LOG_SD = -0.07
"""The derivative of the in-play third-set probability by log(log_odds_sd), in a typical match."""
MAX_LOG_SD_FACTOR = 0.4


def compute_context_weights(fixtures: Records, stats: Records, estimate: FilterEstimate) -> Floats:
    """Return the context weights, with shape (match, player, residual feature)."""
    strength = estimate.components.sum(axis=2)[..., 0]
    weights = np.ones((len(fixtures), 2, len(RESIDUAL_FEATURE_DECAY)), np.float32)
    weights[..., _ELITE_EVENT] = (fixtures["draw_type"] == ELITE_DRAW)[:, None] - ELITE_MATCH_SHARE
    weights[..., _STRONGER_OPPONENT] = strength[:, ::-1] - strength
    weights[..., _STRONG_SERVER] = 100 * compute_serve_bias(stats)[:, ::-1]
    weights[..., _FIRST_MATCH] = 0.5 - is_same_event(stats, fixtures)
    return weights


def update_residual_features(
    features: Floats,
    players: Ints,
    batches: IndependentBatches,
    context_weights: Floats,
    residuals: tuple[Floats, Floats],
) -> Floats:
    """Update `features` in place, and return both players' values before each match."""
    margin_residual, outcome_residual = residuals
    increments = context_weights * margin_residual[..., None]
    increments[..., _OUTCOME] = outcome_residual - WIN_PROBABILITY_PER_MARGIN * margin_residual
    increments[..., _OPPONENT_STRENGTH] = context_weights[..., _STRONGER_OPPONENT]
    features_before = np.empty_like(context_weights)
    for rows, batch_slices in batches.iterate_blocks(_BLOCK_SIZE):
        player_pairs, block_increments = players[rows].astype(np.intp), increments[rows]
        old = np.empty(block_increments.shape, np.float32)
        for batch in batch_slices:
            batch_players = player_pairs[batch]
            previous = features.take(batch_players, 0, old[batch], "clip")
            updated = previous * _DECAY_FACTORS + block_increments[batch]
            features[batch_players] = updated
        features_before[rows] = old
    return features_before


@dataclass(frozen=True)
class ThirdSetHistory:
    """A tour's weekly rate of third sets, beyond what the pre-match probabilities explain.

    A match's third-set probability is close to p(1 - p) plus a constant, the surplus. The more
    players deviate from their ratings on the day, the more matches end in straight sets. The rate
    changes by one or two percentage points over the years, so it is updated with the results.
    """

    rows: Floats
    """(week, surplus sum, match count) for each week with completed main-tour best-of-threes."""

    @staticmethod
    def create_empty() -> ThirdSetHistory:
        return ThirdSetHistory(np.zeros((0, 3)))

    def add_matches(
        self, fixtures: Records, outcomes: Records, log_odds: Floats
    ) -> ThirdSetHistory:
        is_included = (fixtures["draw_type"] <= TOUR_DRAW) & ~fixtures["best_of_five"]
        is_included &= ~outcomes["retired"] & outcomes["games"].any(axis=1)
        probability = compute_logistic(log_odds.astype(float))
        surplus = outcomes["three_sets"] - probability * (1 - probability)
        new_rows = np.column_stack([fixtures["week"], surplus, np.ones(len(surplus))])[is_included]
        rows = np.concatenate([self.rows, new_rows])
        weeks, week_indexes = np.unique(rows[:, 0], return_inverse=True)
        totals = [np.bincount(week_indexes, column) for column in rows[:, 1:].T]
        return ThirdSetHistory(np.column_stack([weeks, *totals]))

    def compute_mean_surplus(self) -> float:
        weeks, surplus, match_counts = self.rows.T
        is_recent = weeks > weeks.max(initial=0) - THIRD_SET_FIT_WEEKS
        return round(float(surplus[is_recent].sum() / max(match_counts[is_recent].sum(), 1)), 4)

    def compute_sd_factors(self, weeks: Ints, mean_surplus: float) -> Floats:
        """Return, for each of `weeks`, the factor on `log_odds_sd` that fits recent third sets."""
        unique_weeks, week_indexes = np.unique(weeks, return_inverse=True)
        ages = unique_weeks[:, None] - self.rows[:, 0]
        weights = np.exp(-np.abs(ages) / THIRD_SET_DECAY_WEEKS) * (ages >= THIRD_SET_LAG_WEEKS)
        surplus, match_count = (weights @ self.rows[:, 1:]).T
        excess = (surplus - mean_surplus * match_count) / (match_count + THIRD_SET_PRIOR_MATCHES)
        log_factors = excess / THIRD_SET_RATE_PER_LOG_SD
        factors: Floats = np.exp(np.clip(log_factors, -MAX_LOG_SD_FACTOR, MAX_LOG_SD_FACTOR))
        return factors[week_indexes]
