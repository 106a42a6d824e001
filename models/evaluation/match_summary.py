"""A summary of a match from its price series: sets, breaks, turning points and excitement."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from heapq import nlargest
from itertools import pairwise
from typing import NamedTuple

from models.tennis.formats import MatchFormat
from models.tennis.scoring import LOVE_ALL, Score, is_in_tiebreak
from models.tennis.types import Pair, Side, get_opponent

MAX_TURNING_POINTS = 3
MIN_TURNING_POINT_CHANGE = 0.02
# More games than this between consecutive scores are a gap in the observation of a match.
MAX_GAMES_BETWEEN_SCORES = 2
# The squared changes of a calibrated price that starts at p and ends at 0 or 1 sum to p(1 - p) on
# average, at any sampling rate. Point-level and game-level series therefore share one scale.
EVEN_MATCH_VARIANCE = 0.25
# An even match adds as much interest as a point that can change the price by 0.1.
EVENNESS_WEIGHT = 0.1


class PricedScore(NamedTuple):
    score: Score
    server: Side | None
    probability: float
    """Player 1's match win probability."""
    is_repriced: bool = False
    """True if the change of price has a cause other than play, such as a retirement."""


class SetEnd(NamedTuple):
    score_index: int
    """The index of the first priced score at which the set was complete."""
    number: int
    games: Pair
    winner: Side


class ServiceBreak(NamedTuple):
    score_index: int
    winner: Side


class PriceMove(NamedTuple):
    score_index: int
    change: float
    """The change in player 1's probability since the previous priced score."""


@dataclass(frozen=True, slots=True)
class MatchSummary:
    sets: list[SetEnd]
    breaks: list[ServiceBreak]
    """Only certain breaks: the score advanced by exactly one game, whose server is known."""
    turning_points: list[PriceMove]
    """The largest price changes, in order of play."""
    excitement: float
    """The sum of squared price changes, scaled so that matches between equal players average 1."""
    has_gaps: bool
    """True if part of the match, such as its start, was not observed."""


def summarize_match(
    priced_scores: Sequence[PricedScore], match_format: MatchFormat
) -> MatchSummary:
    # A price change at an unchanged score is caused by new ratings or conditions, not by play.
    transitions = [
        (index, before, after)
        for index, (before, after) in enumerate(pairwise(priced_scores), 1)
        if before.score != after.score
    ]
    moves = [
        PriceMove(index, after.probability - before.probability)
        for index, before, after in transitions
        if not after.is_repriced
    ]
    scores = [LOVE_ALL, *(priced_score.score for priced_score in priced_scores)]
    gap_indexes = {
        index
        for index, (before, after) in enumerate(pairwise(scores))
        if _has_game_changed(before, after)
        and sum(_count_games(after)) - sum(_count_games(before)) > MAX_GAMES_BETWEEN_SCORES
    }
    observed_moves = [move for move in moves if move.score_index not in gap_indexes]
    largest_moves = nlargest(MAX_TURNING_POINTS, observed_moves, key=lambda move: abs(move.change))
    game_transitions = [
        (index, before, after)
        for index, before, after in transitions
        if _has_game_changed(before.score, after.score)
    ]
    return MatchSummary(
        sets=[
            set_end for transition in game_transitions for set_end in _find_set_ends(*transition)
        ],
        breaks=[
            ServiceBreak(index, winner)
            for index, before, after in game_transitions
            if (winner := _find_break_winner(before, after, match_format))
        ],
        turning_points=sorted(
            move for move in largest_moves if abs(move.change) >= MIN_TURNING_POINT_CHANGE
        ),
        excitement=sum(move.change**2 for move in moves) / EVEN_MATCH_VARIANCE,
        has_gaps=bool(gap_indexes),
    )


def find_minimum_index(priced_scores: Sequence[PricedScore], side: Side) -> int:
    """Return the first index at which the win probability of `side` is at its minimum."""
    sign = 1 if side == 1 else -1
    return min(range(len(priced_scores)), key=lambda index: sign * priced_scores[index].probability)


def compute_interest_score(probability: float, importance: float) -> float:
    """Return a score that is high for an important next point in an even match."""
    return importance + EVENNESS_WEIGHT * probability * (1 - probability) / EVEN_MATCH_VARIANCE


def _find_set_ends(score_index: int, before: PricedScore, after: PricedScore) -> Iterator[SetEnd]:
    for set_index in range(len(before.score.sets), len(after.score.sets)):
        games = after.score.sets[set_index]
        yield SetEnd(score_index, set_index + 1, games, 1 if games[0] > games[1] else 2)


def _find_break_winner(
    before: PricedScore, after: PricedScore, match_format: MatchFormat
) -> Side | None:
    games_before, games_after = _count_games(before.score), _count_games(after.score)
    games_won = (games_after[0] - games_before[0], games_after[1] - games_before[1])
    if games_won not in ((1, 0), (0, 1)) or is_in_tiebreak(before.score, match_format):
        return None
    winner: Side = 1 if games_won[0] else 2
    return winner if before.server == get_opponent(winner) else None


def _has_game_changed(before: Score, after: Score) -> bool:
    return before.games != after.games or before.sets != after.sets


def _count_games(score: Score) -> Pair:
    games1, games2 = zip(*score.sets, score.games, strict=True)
    return sum(games1), sum(games2)
