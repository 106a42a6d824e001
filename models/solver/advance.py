"""The probability of advancing, which differs from that of winning when a player can retire.

A win probability assumes that the match is completed. A player's risk of retiring accrues with
each game, and faster the further behind they are. Its remainder at a score is computed for equal
players, so it depends on no model.
"""

import math
from functools import lru_cache

from models.solver.numerics import Floats
from models.tennis.formats import MatchFormat
from models.tennis.scoring import Score, get_race_winner
from models.tennis.types import Pair

# These reproduce the retirement rates at each set score in 2008-2023.
HAZARD_DECAY = 3.5
"""The hazard per game is proportional to exp(-HAZARD_DECAY * the win probability at the score)."""
FIRST_SET_HAZARD_FACTOR = 0.55


def compute_advance_probability(
    win_probability: float,
    retirement_probabilities: tuple[float, float],
    score: Score,
    match_format: MatchFormat,
) -> float:
    """Return player 1's probability of winning or of the opponent retiring, given a start.

    `win_probability` is the price at `score`; `retirement_probabilities` are those before the
    match. A finished match returns `win_probability`.
    """
    first, second = retirement_probabilities
    first_share, second_share = _compute_risk_shares(match_format, score.sets_won, score.games)
    return apply_retirements(win_probability, first * first_share, second * second_share)


def apply_retirements[T: (float, Floats)](win_probability: T, first: T, second: T) -> T:
    """Return player 1's advance probability, given each player's probability of retiring."""
    return win_probability * (1 - first - second) + second


def compute_opening_exposure(match_format: MatchFormat) -> float:
    """Return a value proportional to the probability of retiring in a match of this format."""
    return _solve_state(match_format, (0, 0), (0, 0))[1]


@lru_cache(maxsize=2048)
def _compute_risk_shares(match_format: MatchFormat, sets: Pair, games: Pair) -> tuple[float, float]:
    """Return each player's remaining risk of retiring, relative to that before the match."""
    opening_exposure = compute_opening_exposure(match_format)
    return (
        _solve_state(match_format, sets, games)[1] / opening_exposure,
        _solve_state(match_format, sets[::-1], games[::-1])[1] / opening_exposure,
    )


@lru_cache(maxsize=8192)
def _solve_state(match_format: MatchFormat, sets: Pair, games: Pair) -> tuple[float, float]:
    """Return player 1's win probability and expected sum of hazards, if each game is even."""
    if winner := get_race_winner(sets, match_format.sets_to_win, min_lead=1):
        return float(winner == 1), 0.0
    target = match_format.get_set_rule(sum(sets)).games
    if max(games) > target:
        # A set beyond games-all repeats the states of its last two games.
        excess = min(games) - target + 1
        games = games[0] - excess, games[1] - excess
    successors = []
    for first, second in (1, 0), (0, 1):
        next_games = games[0] + first, games[1] + second
        if max(next_games) > target or get_race_winner(next_games, target):
            next_sets = sets[0] + first, sets[1] + second
            successors.append(_solve_state(match_format, next_sets, (0, 0)))
        else:
            successors.append(_solve_state(match_format, sets, next_games))
    probability, exposure = (sum(values) / 2 for values in zip(*successors, strict=True))
    hazard = math.exp(-HAZARD_DECAY * probability) * (1 if any(sets) else FIRST_SET_HAZARD_FACTOR)
    return probability, exposure + hazard
