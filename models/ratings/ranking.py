"""Rating tables: the active players, their official ranks, and the strength that prices use."""

from collections.abc import Sequence
from datetime import date

import numpy as np

from models.ratings.arrays import (
    FIXTURE_DTYPE,
    LEVELS,
    TOUR_DRAW,
    get_week_index,
)
from models.ratings.history import select_last_rows
from models.ratings.kalman import ELO_PER_LOG_ODDS
from models.ratings.parameters import PrematchParameters
from models.ratings.priors import compute_netcord_forecasts
from models.ratings.state import RatingState
from models.solver.numerics import Floats, Records
from models.tennis.types import Level

MAX_INACTIVE_DAYS = 365
MIN_RANKING_MATCHES = 10
MAX_RANK_AGE_DAYS = 91
MAX_UNIQUE_RANK = 3
"""Up to this rank, only the player who was last reported at a rank retains it."""
REFERENCE_POSITIONS = (20, 35, 50)
"""The reference opponents' positions, among the players of the last REFERENCE_DAYS."""
REFERENCE_DAYS = 30


def select_active_rows(history: Records, as_of_date: date, is_latest: bool) -> Records:
    """Return the last row of each player who played in the year up to `as_of_date`.

    Unless `is_latest`, a match that may have been played after that date is excluded.
    An outdated official rank is replaced with 0.
    """
    age_days = as_of_date.toordinal() - history["day"]
    min_age_days = 0 if is_latest else history["max_delay_days"]
    rows = history.compress((age_days >= min_age_days) & (age_days <= MAX_INACTIVE_DAYS))
    rows = select_last_rows(rows, rows["player"])
    rank_days = get_rank_days(rows)
    rows["rank"][rank_days < as_of_date.toordinal() - MAX_RANK_AGE_DAYS] = 0
    for rank in range(1, MAX_UNIQUE_RANK + 1):
        holders = np.flatnonzero(rows["rank"] == rank)
        by_day = rank_days[holders].argsort(kind="stable")
        rows["rank"][holders[by_day[:-1]]] = 0
    return rows


def get_rank_days(rows: Records) -> Records:
    """Return the date ordinal of the result that reported each row's official rank."""
    return rows["day"] - 7 * rows["rank_age_weeks"].astype(int)


def compute_current_ratings(
    state: RatingState,
    parameters: PrematchParameters,
    active_rows: Records,
    player_indexes: Sequence[int],
    surface_index: int,
    today: date,
) -> Floats:
    """Return each player's strength in the `netcord` prices of `today`, on the Elo scale.

    It is the mean log-odds against the reference opponents in a neutral best of three, added to
    their mean rating. Unlike a rating after a match, it includes absence, rank, age and workload.
    """
    references = _select_reference_rows(active_rows)
    fixtures = np.zeros((len(player_indexes), len(references)), FIXTURE_DTYPE)
    fixtures["players"][..., 0] = np.reshape(player_indexes, (-1, 1))
    fixtures["players"][..., 1] = references["player"]
    fixtures["level"], fixtures["draw_type"] = LEVELS.index(Level.TOUR), TOUR_DRAW
    fixtures["surface"] = surface_index
    # The match is in a new event. An `earlier_result_count` of 0 excludes head-to-head records.
    fixtures["week"] = week = max(get_week_index(today), state.week + 1)
    fixtures["active_week_counts"] = state.active_weeks.count_before(np.array([week]))
    matchups = state.build_matchups(fixtures.ravel(), parameters.hyperparameters)
    probabilities = compute_netcord_forecasts(matchups, parameters)[0][:, -1]
    log_odds = np.log(probabilities / (1 - probabilities))
    mean_log_odds = log_odds.reshape(fixtures.shape).mean(axis=1)
    ratings: Floats = (
        references["rating"][:, 1 + surface_index].mean() + ELO_PER_LOG_ODDS * mean_log_odds
    )
    return ratings


def _select_reference_rows(active_rows: Records) -> Records:
    # Not the latest day, which a few observed results after a long gap could determine.
    last_day = np.quantile(active_rows["day"], 0.9)
    recent = active_rows.compress(active_rows["day"] >= last_day - REFERENCE_DAYS)
    order = np.argsort(-recent["rating"][:, 0], kind="stable")
    return recent.take(order.take(REFERENCE_POSITIONS, mode="clip"))
