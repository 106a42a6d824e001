"""Builds the bracket model from ratings, by forecasting every pair of players in a draw."""

from collections.abc import Sequence
from datetime import date

import numpy as np

from models.domain.observation import MatchConditions
from models.inplay.forecast import compute_opening_probability
from models.ratings import elo
from models.ratings.arrays import get_week_index
from models.ratings.matchups import Matchups
from models.ratings.parameters import PrematchParameters
from models.ratings.priors import (
    compute_format_retirement_probabilities,
    compute_netcord_forecasts,
    compute_priors,
)
from models.ratings.tour_ratings import TourRatings
from models.solver.advance import apply_retirements
from models.solver.numerics import Floats, Records
from models.tennis.formats import MatchFormat
from models.tennis.types import ModelName, Tour
from models.tournament.bracket_model import BracketModel
from models.tournament.draw import DrawEntry

# These were chosen by log loss on the 1,136 tour draws of 2014-2023, with the parameters of 2013.
STRENGTH_SD_SCALE = 0.5
"""The share of the rating filter's standard deviation that persists through an event."""
MAX_STRENGTH_SD = 0.7
"""In log-odds. Without a limit, an unrated wild card would be among the favourites."""
QUALIFIER_POOL_SHARE = 0.55
"""An unplaced qualifier plays like the mean of this weakest share of the named players."""
MIN_NAMED_COUNT = 16
MIN_NAMED_PER_QUALIFIER = 2
"""With fewer named players, they may all be seeds, so an unplaced qualifier is a newcomer."""


def build_position_matchups(
    ratings: TourRatings, entries: Sequence[DrawEntry], conditions: MatchConditions, starts_on: date
) -> Matchups:
    """Return one row per position, with its player first and the first opponent second."""
    state, event_week = ratings.state, get_week_index(starts_on)
    players = [ratings.players.get(entry.player_id or "") for entry in entries]
    fixtures = []
    for position, player in enumerate(players):
        opponent = players[position ^ 1]
        # A beaten opponent who has since played elsewhere would imply the wrong week.
        if opponent and state.player_stats["week"][state.player_indexes[opponent.id]] > event_week:
            opponent = None
        fixtures.append(state.build_upcoming_fixture((player, opponent), conditions, starts_on))
    return state.build_matchups(np.concatenate(fixtures), ratings.parameters.hyperparameters)


def compute_pair_probabilities(
    model: ModelName,
    tour: Tour,
    by_position: Matchups,
    match_format: MatchFormat,
    parameters: PrematchParameters,
) -> Floats:
    """Return the probability that each position advances against each other.

    `by_position` has each position's player first. `match_format` must have full-length sets.
    """
    draw_size = len(by_position.fixtures)
    upper, lower = np.triu_indices(draw_size, 1)
    matchups = by_position.pair_players(np.column_stack([upper, lower]), np.zeros(1, int))
    matchups.fixtures["best_of_five"] = match_format.best_of == 5
    if model is ModelName.NETCORD:
        win_probabilities = compute_netcord_forecasts(matchups, parameters)[0][:, -1]
    elif model is ModelName.ELO:
        win_probabilities = elo.predict_win_probabilities(matchups.elo)
    else:
        priors = compute_priors(model, tour, matchups, [match_format] * len(upper), parameters)
        win_probabilities = np.array([compute_opening_probability(prior) for prior in priors])
    first, second = compute_format_retirement_probabilities(matchups, [match_format], parameters).T
    probabilities = np.full((draw_size, draw_size), 0.5)
    probabilities[upper, lower] = apply_retirements(win_probabilities, first, second)
    probabilities[lower, upper] = 1 - probabilities[upper, lower]
    return probabilities


def compute_strength_sds(
    model: ModelName, by_position: Matchups, best_of: int, parameters: PrematchParameters
) -> Floats:
    """Return the deviation of each player's strength in log-odds; 0 unless `model` estimates it."""
    hyperparameters = parameters.hyperparameters
    slope = hyperparameters["slope"] * hyperparameters["best_of_five"] ** (best_of == 5)
    scale = STRENGTH_SD_SCALE * float(slope[0]) * (model is ModelName.NETCORD)
    variances = by_position.estimate.variance[:, 0, 0].astype(float)
    sds: Floats = scale * np.sqrt(variances)
    return sds.clip(max=MAX_STRENGTH_SD)


def build_bracket_model(
    entries: Sequence[DrawEntry], probabilities: Floats, strength_sds: Floats
) -> BracketModel:
    """Build the model, replacing the inputs of each unplaced qualifier with those of its pool.

    Without a pool they remain, and are those of an unrated player.
    """
    named = np.flatnonzero([bool(entry.name) for entry in entries])
    unplaced = np.flatnonzero([entry.is_unplaced for entry in entries])
    is_bye = np.array([entry.is_bye for entry in entries])
    if len(named) < max(MIN_NAMED_COUNT, MIN_NAMED_PER_QUALIFIER * len(unplaced)):
        return BracketModel(probabilities, strength_sds, is_bye)
    mean_probabilities: Records = probabilities[named][:, named].mean(axis=1)
    pool_size = round(QUALIFIER_POOL_SHARE * len(named))
    pool = named[mean_probabilities.argsort()[:pool_size]]
    probabilities, strength_sds = probabilities.copy(), strength_sds.copy()
    probabilities[unplaced] = probabilities[pool].mean(axis=0)
    probabilities[:, unplaced] = probabilities[:, pool].mean(axis=1, keepdims=True)
    strength_sds[unplaced] = strength_sds[pool].mean()
    return BracketModel(probabilities, strength_sds, is_bye)
