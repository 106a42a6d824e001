"""A linear correction to the filter's log-odds, from rank, age, rest, workload and other features.

Every feature is known before the match. Swapping the players only negates the correction.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from models.parameters.schema import validate_keys
from models.ratings import elo
from models.ratings.arrays import (
    CHALLENGER_DRAW,
    ELITE_DRAW,
    LEVELS,
    QUALIFYING_DRAW,
    SURFACES,
    TEAM_DRAW,
)
from models.ratings.kalman import FORM, INDOOR, SKILL, STREAK, SURFACE_COMPONENTS, compute_age
from models.ratings.matchups import Matchups
from models.ratings.player_stats import (
    DEFAULT_RANK,
    RECENT_GAMES_DECAY_WEEKS,
    SEASON_DECAY_ACTIVE_WEEKS,
    compute_log_rank,
    compute_season_win_rate,
    compute_serve_bias,
    count_absent_weeks,
    is_same_event,
)
from models.ratings.residuals import RESIDUAL_FEATURE_DECAY, compute_context_weights
from models.solver.numerics import Floats, Records
from models.tennis.types import Level, Surface

MAX_Z_SCORE = 5.0
MAX_LEAD_SIZE = 2.0

type Features = dict[str, Records]


class CorrectionInputs(NamedTuple):
    differences: Floats
    """Player 1's value minus player 2's, for each player feature."""
    interactions: Floats
    """The filter's log-odds times each pair mean, each match feature, and finally 1."""


@dataclass(frozen=True, eq=False)
class FeatureScaler:
    """Standardises features. A feature that was constant in the training data has scale 0."""

    names: list[str]
    means: Floats
    scales: Floats

    @staticmethod
    def from_matchups(matchups: Matchups) -> FeatureScaler:
        features = compute_all_features(matchups)
        columns = [np.asarray(values, float) for values in features.values()]
        deviations = np.array([column.std() for column in columns])
        # Without a minimum, a rare binary feature would be scaled far beyond MAX_Z_SCORE.
        min_deviations = [0.25 * np.isin(column, (0, 1)).all() for column in columns]
        divisors = np.maximum(min_deviations, 1e-9)
        divisors = np.maximum(deviations, divisors)
        scales = (deviations > 0) / divisors
        means = np.array([column.mean() for column in columns])
        return FeatureScaler(list(features), means, scales)

    def build_inputs(self, matchups: Matchups, log_odds: Floats) -> CorrectionInputs:
        player_features = _compute_player_features(matchups)
        match_features = _compute_match_features(matchups)
        split = len(player_features.keys() & self.names)
        by_player = np.array([player_features[name] for name in self.names[:split]], float)
        by_player = (np.moveaxis(by_player, 0, 2) - self.means[:split]) * self.scales[:split]
        np.clip(by_player, -MAX_Z_SCORE, MAX_Z_SCORE, out=by_player)
        by_match = np.array([match_features[name] for name in self.names[split:]], float).T
        by_match = (by_match - self.means[split:]) * self.scales[split:]
        first, second = by_player[:, 0], by_player[:, 1]
        symmetric = np.column_stack([(first + second) / 2, by_match, np.ones(len(by_match))])
        return CorrectionInputs(first - second, symmetric * log_odds[:, None])


@dataclass(frozen=True, eq=False)
class LinearCorrection:
    scaler: FeatureScaler
    weights: Floats
    """The weights of the differences, followed by those of the interactions."""

    def compute_offsets(self, matchups: Matchups, log_odds: Floats) -> Floats:
        """Return the amount to add to each of `log_odds`."""
        inputs = np.hstack(self.scaler.build_inputs(matchups, log_odds))
        offsets: Floats = inputs @ self.weights
        return offsets

    def to_json(self) -> dict[str, Any]:
        arrays = {"means": self.scaler.means, "scales": self.scaler.scales, "weights": self.weights}
        rounded = {key: array.astype(float).round(5).tolist() for key, array in arrays.items()}
        return {"features": self.scaler.names, **rounded}

    @staticmethod
    def from_json(values: dict[str, Any]) -> LinearCorrection:
        array_keys = ("means", "scales", "weights")
        validate_keys(values, ("features", *array_keys))
        means, scales, weights = (np.array(values[key], float) for key in array_keys)
        return LinearCorrection(FeatureScaler(values["features"], means, scales), weights)


def compute_all_features(matchups: Matchups) -> Features:
    return _compute_player_features(matchups) | _compute_match_features(matchups)


def _compute_player_features(matchups: Matchups) -> Features:
    """Return arrays of shape (match, player), computed identically for both players."""
    return (
        _compute_strength_features(matchups)
        | _compute_career_features(matchups)
        | _compute_schedule_features(matchups)
        | _compute_residual_features(matchups)
        | _compute_head_to_head_features(matchups)
    )


def _compute_match_features(matchups: Matchups) -> Features:
    fixtures = matchups.fixtures
    return {
        "clay": fixtures["surface"] == SURFACES.index(Surface.CLAY),
        "grass": fixtures["surface"] == SURFACES.index(Surface.GRASS),
        "indoor": fixtures["indoor"],
        "best_of_five": fixtures["best_of_five"],
        "slam": fixtures["level"] == LEVELS.index(Level.SLAM),
        "elite": fixtures["draw_type"] == ELITE_DRAW,
        "qualifying": fixtures["draw_type"] == QUALIFYING_DRAW,
        "challenger": fixtures["draw_type"] == CHALLENGER_DRAW,
        "team": fixtures["draw_type"] == TEAM_DRAW,
        "lead_size": np.abs(matchups.estimate.compute_lead()[:, 0]).clip(max=MAX_LEAD_SIZE),
    }


def _compute_strength_features(matchups: Matchups) -> Features:
    stats, components = matchups.player_stats, matchups.estimate.components[..., 0]
    log_rank = compute_log_rank(stats)
    best_rank = np.where(stats["best_rank"] > 0, stats["best_rank"], DEFAULT_RANK)
    return {
        "skill": components[..., SKILL],
        "surface": components[..., SURFACE_COMPONENTS].sum(axis=2) + components[..., INDOOR],
        "form": components[..., FORM],
        "streak": components[..., STREAK],
        "uncertainty": np.sqrt(matchups.estimate.variance[..., 0]),
        "elo": matchups.elo[..., elo.OVERALL_RATING],
        "surface_elo": matchups.elo[..., elo.SURFACE_RATING] - elo.INITIAL_RATING,
        "log_rank": log_rank,
        "log_rank_points": np.log1p(stats["rank_points"]),
        "unranked": stats["rank"] == 0,
        "rank_decline": (log_rank - stats["mean_log_rank"]) * (stats["matches"] > 0),
        "below_best_rank": log_rank - np.log(best_rank),
    }


def _compute_career_features(matchups: Matchups) -> Features:
    stats, fixtures = matchups.player_stats, matchups.fixtures
    age, serve_bias = compute_age(stats, fixtures), compute_serve_bias(stats)
    match_count, surface_count = stats["matches"], matchups.elo[..., elo.SURFACE_MATCHES]
    # The mean share of a career on this surface, which also smooths the player's own share.
    mean_share = np.array([0.55, 0.37, 0.08])[fixtures["surface"]][:, None]
    surface_share = (surface_count + 10 * mean_share) / (match_count + 10)
    is_clay, is_grass = (
        fixtures["surface"][:, None] == SURFACES.index(surface)
        for surface in (Surface.CLAY, Surface.GRASS)
    )
    return {
        "age": age,
        "youth": np.maximum(22 - age, 0),
        "veteran": np.maximum(age - 30, 0),
        "newcomer": match_count == 0,
        "log_matches": np.log1p(match_count),
        "log_surface_matches": np.log1p(surface_count),
        "surface_share": np.log(surface_share / mean_share),
        "tour_share": stats["tour_share"],
        "left_handed": stats["left_handed"] * (match_count > 0),
        "at_home": fixtures["at_home"] & (match_count > 0),
        "serve_bias": serve_bias,
        "serve_bias_on_clay": serve_bias * is_clay,
        "serve_bias_on_grass": serve_bias * is_grass,
        "age_on_grass": (age - 25) * is_grass,
    }


def _compute_schedule_features(matchups: Matchups) -> Features:
    stats, fixtures = matchups.player_stats, matchups.fixtures
    same_event = is_same_event(stats, fixtures)
    weeks_missed = count_absent_weeks(stats, fixtures).weeks_missed
    elapsed_weeks = np.maximum(fixtures["week"][:, None] - stats["week"], 0)
    played_last_week = ~same_event & (elapsed_weeks == 1)
    season_decay = np.exp(-weeks_missed / SEASON_DECAY_ACTIVE_WEEKS)
    games_decay = np.exp(elapsed_weeks / -RECENT_GAMES_DECAY_WEEKS)
    return {
        "log_weeks_missed": np.log1p(weeks_missed),
        "long_layoff": weeks_missed / (weeks_missed + 20),
        "recent_weeks_missed": np.log1p(stats["recent_weeks_missed"]),
        "played_in_event": same_event,
        "event_wins": same_event * stats["event_wins"],
        "event_extra_games": same_event * (stats["event_games"] - 22 * stats["event_wins"]) / 22,
        "last_match_games": same_event * (stats["games"] - 22),
        "event_qualifier": same_event * stats["qualifier"],
        "was_qualifier": ~same_event * stats["qualifier"],
        "was_wild_card": stats["wild_card"],
        "wins_last_week": played_last_week * stats["event_wins"],
        "champion_last_week": played_last_week * stats["champion"],
        "withdrew": ~same_event * stats["advanced"] * (stats["draw_type"] != TEAM_DRAW),
        "retired": stats["retired"] * season_decay,
        "new_surface": (stats["surface"] != fixtures["surface"][:, None]) & (stats["matches"] > 0),
        "recent_games": np.sqrt(stats["recent_games"] * games_decay),
        "season_matches": np.log1p(stats["season_matches"] * season_decay),
        "season_win_rate": compute_season_win_rate(stats),
        "season_retirements": stats["season_retirements"] * season_decay,
    }


def _compute_residual_features(matchups: Matchups) -> Features:
    weights = compute_context_weights(matchups.fixtures, matchups.player_stats, matchups.estimate)
    by_feature = np.moveaxis(matchups.residual_features * weights, 2, 0)
    return dict(zip(RESIDUAL_FEATURE_DECAY, by_feature, strict=True))


def _compute_head_to_head_features(matchups: Matchups) -> Features:
    fixtures = matchups.fixtures
    wins = matchups.head_to_head.count_wins(fixtures["players"], fixtures["earlier_result_count"])
    # Two pseudo-wins for each player limit the effect of a single result.
    return {"head_to_head": (wins + 2) / (wins.sum(axis=1, keepdims=True) + 4)}
