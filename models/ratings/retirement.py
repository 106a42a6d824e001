"""Each player's probability of retiring from a match: a logistic regression on their record."""

from collections.abc import Mapping

import numpy as np

from models.ratings.arrays import (
    CHALLENGER_DRAW,
    ELITE_DRAW,
    ITF_DRAW,
    QUALIFYING_DRAW,
    SURFACES,
    TEAM_DRAW,
)
from models.ratings.kalman import compute_age
from models.ratings.matchups import Matchups
from models.ratings.player_stats import (
    SEASON_DECAY_ACTIVE_WEEKS,
    count_absent_weeks,
    is_same_event,
)
from models.solver.numerics import Floats, Records, compute_logistic
from models.tennis.types import Surface

DEFAULT_RETIREMENT_WEIGHTS = {
    "intercept": -4.33,
    "lead": -0.29,
    "age": 0.09,
    "retired": 0.03,
    "season_retirements": 0.92,
    "career_rate": 0.0,
    "season_matches": 0.02,
    "withdrew": 0.42,
    "log_weeks_missed": -0.14,
    "played_in_event": -0.25,
    "last_match_games": 0.08,
    "best_of_five": 0.49,
    "grass": -0.15,
    "indoor": -0.04,
    "elite": -0.33,
    "qualifying": -0.06,
    "challenger": 0.26,
    "itf": 0.01,
    "team": -0.37,
}
"""For parameter files of release 0.1.0, which have none. Fitted to both tours up to 2013."""
MAX_RETIREMENT_PROBABILITY = 0.25
_RIDGE = 5.0
_NEWTON_STEP_COUNT = 6


def compute_retirement_probabilities(matchups: Matchups, weights: Mapping[str, float]) -> Floats:
    """Return an array of shape (match, player), given that each match starts."""
    log_odds = np.zeros(matchups.player_stats.shape)
    for name, values in _compute_features(matchups).items():
        log_odds += weights[name] * values
    return np.minimum(compute_logistic(log_odds), MAX_RETIREMENT_PROBABILITY)


def fit_retirement_weights(
    matchups: Matchups, is_retirement: Records, match_weights: Floats
) -> dict[str, float]:
    """Fit to `matchups` that list the winner first, with a ridge penalty toward the defaults."""
    features = _compute_features(matchups)
    inputs = np.stack(np.broadcast_arrays(*features.values()), axis=-1).reshape(-1, len(features))
    targets = np.outer(is_retirement, (0, 1)).ravel()
    row_weights = np.repeat(match_weights, 2)
    weights = defaults = np.array([DEFAULT_RETIREMENT_WEIGHTS[name] for name in features])
    for _ in range(_NEWTON_STEP_COUNT):
        probability = compute_logistic(inputs @ weights)
        gradient = inputs.T @ (row_weights * (targets - probability))
        hessian = (inputs.T * (row_weights * probability * (1 - probability))) @ inputs
        hessian += _RIDGE * np.eye(len(weights))
        weights = weights + np.linalg.solve(hessian, gradient - _RIDGE * (weights - defaults))
    return dict(zip(features, weights.round(3).tolist(), strict=True))


def _compute_features(matchups: Matchups) -> dict[str, Records]:
    """Return arrays that broadcast to the shape (match, player)."""
    stats, fixtures = matchups.player_stats, matchups.fixtures
    same_event = is_same_event(stats, fixtures)
    weeks_missed = count_absent_weeks(stats, fixtures).weeks_missed
    season_decay = np.exp(-weeks_missed / SEASON_DECAY_ACTIVE_WEEKS)
    strength = matchups.estimate.components.sum(axis=2)[..., 0]
    draw_type = fixtures["draw_type"][:, None]
    return {
        "intercept": np.ones((1, 1)),
        "lead": np.tanh(strength - strength[:, ::-1]),
        "age": (compute_age(stats, fixtures) - 25) / 10,
        "retired": stats["retired"] * season_decay,
        "season_retirements": np.log1p(stats["season_retirements"] * season_decay),
        # Relative to the mean of one retirement in 60 matches, with one pseudo-retirement.
        "career_rate": np.log((stats["retirements"] + 1) / (stats["matches"] / 60 + 1)),
        "season_matches": np.log1p(stats["season_matches"] * season_decay) - 3,
        "withdrew": ~same_event * stats["advanced"] * (stats["draw_type"] != TEAM_DRAW),
        "log_weeks_missed": np.log1p(weeks_missed),
        "played_in_event": same_event,
        "last_match_games": same_event * (np.minimum(stats["games"], 60) - 22) / 10,
        "best_of_five": fixtures["best_of_five"][:, None],
        "grass": fixtures["surface"][:, None] == SURFACES.index(Surface.GRASS),
        "indoor": fixtures["indoor"][:, None],
        "elite": draw_type == ELITE_DRAW,
        "qualifying": draw_type == QUALIFYING_DRAW,
        "challenger": draw_type == CHALLENGER_DRAW,
        "itf": draw_type == ITF_DRAW,
        "team": draw_type == TEAM_DRAW,
    }
