"""Lossy compaction of a tour's ratings, for the bundled snapshot."""

from dataclasses import replace

import numpy as np

from models.ratings.coverage import MAX_RESULT_DELAY_WEEKS
from models.ratings.elo import EloTable
from models.ratings.history import select_last_rows
from models.ratings.kalman import KalmanFilter
from models.ratings.matchups import FORM_WEEKS, HeadToHeadIndex
from models.ratings.player_stats import PLAYER_STATS_DTYPE, is_itf_level
from models.ratings.state import RatingState
from models.ratings.tour_ratings import TourRatings
from models.solver.numerics import Floats, Ints, Records
from models.tennis.types import Level

RETENTION_YEARS = 8
ITF_RETENTION_YEARS = 3
MAX_RETAINED_BEST_RANK = 30
"""A player who ever reached this ranking is retained, regardless of RETENTION_YEARS."""
HISTORY_MAX_RANK = 100
HISTORY_YEARS = 3
HISTORY_INTERVAL_DAYS = 61
SIGNIFICAND_BITS = 11
"""The retained precision, out of the 24 bits of a float32."""


def compact_ratings(ratings: TourRatings) -> TourRatings:
    state, stats = ratings.state, ratings.state.player_stats
    retention_years = np.where(is_itf_level(stats), ITF_RETENTION_YEARS, RETENTION_YEARS)
    is_retained = stats["week"] > state.week - 52 * retention_years
    is_retained |= (stats["best_rank"] > 0) & (stats["best_rank"] <= MAX_RETAINED_BEST_RANK)
    is_retained[0] = True
    new_indexes = np.cumsum(is_retained) - 1
    player_ids = [id_ for id_, index in state.player_indexes.items() if is_retained[index]]
    history = _sample_history(ratings.history[is_retained[ratings.history["player"]]], state)
    history["player"] = new_indexes[history["player"]]
    compact_state = replace(
        state,
        player_indexes={player_id: index for index, player_id in enumerate(player_ids, 1)},
        player_stats=_quantize_values(stats[is_retained].view(np.float32)).view(PLAYER_STATS_DTYPE),
        elo=EloTable(np.round(state.elo.rows[is_retained] * 8) / 8),
        filter=KalmanFilter(
            _quantize_values(state.filter.mean[is_retained]),
            _quantize_values(state.filter.covariance[is_retained]),
        ),
        residual_features=_quantize_values(state.residual_features[is_retained]),
        head_to_head=_compact_head_to_head(state, is_retained, new_indexes),
    )
    editions = [
        edition
        for edition in ratings.editions
        if (state.as_of - edition.start).days
        <= 365 * (ITF_RETENTION_YEARS if edition.level is Level.ITF else RETENTION_YEARS)
    ]
    return replace(
        ratings,
        state=compact_state,
        players={player_id: ratings.players[player_id] for player_id in player_ids},
        editions=editions,
        history=history,
        full_history_since=state.as_of,
    )


def _quantize_values(values: Floats) -> Floats:
    """Round to SIGNIFICAND_BITS for better compression. Integers, such as weeks, stay exact."""
    significand, exponent = np.frexp(values)
    scaled_significand = np.round(significand * 2**SIGNIFICAND_BITS)
    rounded = np.ldexp(scaled_significand, exponent - SIGNIFICAND_BITS)
    rounded[np.abs(values) < 1e-5] = 0
    return np.where(values == np.round(values), values, rounded)


def _compact_head_to_head(
    state: RatingState, is_retained: Records, new_indexes: Ints
) -> HeadToHeadIndex:
    """Sort the old results and zero their weeks: they affect only head-to-head counts."""
    has_retained_players = is_retained[state.head_to_head.players].all(axis=1)
    players = new_indexes[state.head_to_head.players[has_retained_players]]
    weeks = state.head_to_head.weeks[has_retained_players]
    is_old = weeks < state.week - FORM_WEEKS - MAX_RESULT_DELAY_WEEKS
    old_pairs = players[is_old][np.lexsort(players[is_old].T[::-1])]
    return HeadToHeadIndex(
        np.concatenate([old_pairs, players[~is_old]]).astype(np.int32),
        np.concatenate([np.zeros(len(old_pairs), np.int32), weeks[~is_old]]),
    )


def _sample_history(history: Records, state: RatingState) -> Records:
    """Retain every player's last row, and one row per recent interval for top-ranked players."""
    ranks = state.player_stats["rank"][history["player"]]
    intervals = (state.as_of.toordinal() - history["day"]) // HISTORY_INTERVAL_DAYS
    is_recent = intervals < HISTORY_YEARS * 365 // HISTORY_INTERVAL_DAYS
    last_intervals = np.zeros(len(state.player_stats), int)
    last_intervals[history["player"]] = intervals
    is_selected = (ranks > 0) & (ranks <= HISTORY_MAX_RANK) & is_recent
    is_selected |= intervals == last_intervals[history["player"]]
    keys = history["player"].astype(np.int64) << 32 | intervals
    return select_last_rows(history[is_selected], keys[is_selected])
