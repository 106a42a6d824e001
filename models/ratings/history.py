"""The rating history: each player's ratings after each day on which they have a result."""

from collections.abc import Sequence

import numpy as np

from models.domain.results import Result
from models.ratings.arrays import LEVELS, SURFACES, get_monday
from models.ratings.player_stats import is_rank_accepted
from models.ratings.state import RatingPass
from models.solver.numerics import Ints, Records
from models.tennis.types import Level

_TWO_WEEK_LEVELS = (Level.SLAM, Level.MASTERS, Level.OLYMPICS, Level.TEAM, Level.FINALS)
_MAX_EVENT_DAYS = np.array([14 if level in _TWO_WEEK_LEVELS else 7 for level in LEVELS])
"""By level: from the Monday of an event's week to its last day, with one day for rain delays."""

RATING_CATEGORIES = ("overall", *SURFACES)
HISTORY_DTYPE = np.dtype(
    [
        ("player", "i4"),
        ("day", "i4"),  # A date ordinal.
        ("max_delay_days", "u1"),  # The match was over this many days after `day`, at the latest.
        ("matches", "i2"),
        ("rank", "i2"),  # The official ranking; 0 if unknown.
        ("rank_age_weeks", "u1"),  # The time from the event that reported `rank`; 255 at most.
        ("rating", "i2", len(RATING_CATEGORIES)),
        ("deviation", "i2", len(RATING_CATEGORIES)),
        ("elo", "i2", len(RATING_CATEGORIES)),
    ]
)
"""Rows are in playing order."""


def build_history(rating_pass: RatingPass, results: Sequence[Result]) -> Records:
    stats, ranks = rating_pass.matchups.player_stats, rating_pass.prepared.outcomes["rank"]
    history = np.empty((len(results), 2), HISTORY_DTYPE)
    fixtures = rating_pass.matchups.fixtures
    days = np.array([result.date.toordinal() for result in results], int)
    has_match_date = np.array([result.date > result.event_start for result in results], bool)
    event_days = _MAX_EVENT_DAYS[fixtures["level"]]
    end_days = get_monday(0).toordinal() + 7 * fixtures["week"] + event_days
    history["player"], history["day"] = fixtures["players"], days[:, None]
    history["max_delay_days"] = np.where(has_match_date, 0, end_days - days)[:, None]
    history["matches"] = stats["matches"] + 1
    weeks = fixtures["week"][:, None]
    is_new_rank = is_rank_accepted(stats, ranks, weeks)
    history["rank"] = np.where(is_new_rank, ranks, stats["rank"])
    rank_ages = np.where(is_new_rank, 0, weeks - stats["rank_week"])
    history["rank_age_weeks"] = rank_ages.clip(0, 255)
    for index, column in enumerate(("rating", "deviation", "elo")):
        history[column] = rating_pass.ratings_after[:, :, index].round()
    rows = history.ravel()
    return select_last_rows(rows, rows["player"].astype(np.int64) << 32 | rows["day"])


def select_last_rows(history: Records, keys: Ints) -> Records:
    """Return the last row for each distinct key, in the original order."""
    _, offsets_from_end = np.unique(keys[::-1], return_index=True)
    return history.take(np.sort(len(history) - 1 - offsets_from_end))


def select_player_rows(history: Records, player_index: int) -> Records:
    return history.compress(history["player"] == player_index)
