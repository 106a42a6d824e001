"""Positions: scores with a partial order, and their compact encoding.

A score repeats at every deuce, so a position keeps counting points: the second deuce is (4, 4).
A completed match tiebreak is normalised to 1-0.

A sequence of positions is encoded in about one character each: `.` is no change, `1` and `2` are
a point to that player, and `a` and `b` are a game within the same set. Any other move is written
in full, as `(completed sets,games1,games2,points1,points2)`.
"""

import re
from collections.abc import Sequence
from itertools import pairwise, zip_longest

from models.tennis.formats import MatchFormat
from models.tennis.scoring import (
    LOVE_ALL,
    Score,
    get_match_winner,
    increment_count,
    is_in_tiebreak,
)
from models.tennis.types import Pair, Side
from models.tracker.state import TrackerState

DEUCE_POINTS = 3
NO_MOVE = "."

_MOVE_PATTERN = re.compile(r"\([^)]*\)|.")
_POINT_WINNER_BY_CODE: dict[str, Side] = {"1": 1, "2": 2}
_GAME_WINNER_BY_CODE: dict[str, Side] = {"a": 1, "b": 2}


def convert_score_to_position(
    score: Score, previous: Score | None, match_format: MatchFormat
) -> Score:
    """Return the position of `score` that is nearest to `previous`. Unknown points stay None."""
    sets, points = score.sets, score.points
    if match_format.final.is_match_tiebreak or match_format.regular.is_match_tiebreak:
        sets = tuple(
            (int(count1 > count2), int(count2 > count1))
            if match_format.get_set_rule(index).is_match_tiebreak
            else (count1, count2)
            for index, (count1, count2) in enumerate(sets)
        )
    position = Score(sets, score.games, points)
    if not (points and previous and previous.points and is_same_game(previous, position)):
        return position
    if not (is_past_deuce(previous, match_format) and is_past_deuce(position, match_format)):
        return position
    # An advantage that changes sides is treated as the same point, reassigned to the opponent.
    deuce_points = max(previous.points) if points[0] == points[1] else min(previous.points)
    offset = deuce_points - DEUCE_POINTS
    return Score(sets, score.games, (points[0] + offset, points[1] + offset))


def convert_position_to_score(position: Score, match_format: MatchFormat) -> Score:
    if get_match_winner(position, match_format):
        return Score(position.sets)
    points1, points2 = get_points(position)
    offset = min(points1, points2) - DEUCE_POINTS if is_past_deuce(position, match_format) else 0
    return Score(position.sets, position.games, (points1 - offset, points2 - offset))


def fill_unknown_points(position: Score, known: Score) -> Score:
    """Replace unknown points with the lowest values consistent with the position `known`."""
    if position.points is not None:
        return position
    return known if is_same_game(position, known) else Score(position.sets, position.games, (0, 0))


def is_past_deuce(position: Score, match_format: MatchFormat) -> bool:
    """Return True from the first deuce of a standard game onwards."""
    return min(get_points(position)) >= DEUCE_POINTS and not is_in_tiebreak(position, match_format)


def get_points(position: Score) -> Pair:
    return position.points or (0, 0)


def is_same_game(first: Score, second: Score) -> bool:
    return first.games == second.games and first.sets == second.sets


def is_reachable(start: Score, end: Score) -> bool:
    """Return True if zero or more points can lead from `start` to `end`."""
    if is_same_game(start, end):
        return _is_at_most(get_points(start), get_points(end))
    set_count = len(start.sets)
    if end.sets[:set_count] != start.sets:
        return False
    return _is_at_most(start.games, end.sets[set_count] if len(end.sets) > set_count else end.games)


def is_conflicting(first: Score, second: Score) -> bool:
    """Return True if no match can contain both positions."""
    return not (is_reachable(first, second) or is_reachable(second, first))


def filter_preceding_positions(positions: Sequence[Score], target: Score) -> list[Score]:
    """Return the prefix of `positions` from which `target` is reachable."""
    return [
        position
        for position in positions
        if is_reachable(position, target)
        or (target.points is None and is_same_game(position, target))
    ]


def _is_at_most(counts: Pair, limits: Pair) -> bool:
    return counts[0] <= limits[0] and counts[1] <= limits[1]


def count_reverted_games(before: Score, after: Score) -> int:
    """Return the number of games, compared set by set, that `before` has and `after` lacks."""
    sets = zip_longest((*before.sets, before.games), (*after.sets, after.games), fillvalue=(0, 0))
    return sum(max(0, old - new) for pair in sets for old, new in zip(*pair, strict=True))


def encode_move(before: Score, after: Score) -> str:
    if is_same_game(before, after):
        if before.points == after.points:
            return NO_MOVE
        for code, winner in _POINT_WINNER_BY_CODE.items():
            if increment_count(get_points(before), winner) == after.points:
                return code
    elif before.sets == after.sets and after.points == (0, 0):
        for code, winner in _GAME_WINNER_BY_CODE.items():
            if increment_count(before.games, winner) == after.games:
                return code
    return f"({','.join(map(str, (len(after.sets), *after.games, *get_points(after))))})"


def encode_positions(positions: Sequence[Score]) -> str:
    return "".join(encode_move(*move) for move in pairwise((LOVE_ALL, *positions)))


def decode_positions(state: TrackerState) -> list[Score]:
    """Return the position after each transition of `state`."""
    return decode_moves(state.encoded_positions, state.position.sets)


def decode_moves(encoded_positions: str, sets: tuple[Pair, ...]) -> list[Score]:
    """Invert `encode_positions`. `sets` are the completed sets of the last position."""
    positions, position = [], LOVE_ALL
    for move in _MOVE_PATTERN.findall(encoded_positions):
        if move in _POINT_WINNER_BY_CODE:
            points = increment_count(get_points(position), _POINT_WINNER_BY_CODE[move])
            position = Score(position.sets, position.games, points)
        elif move in _GAME_WINNER_BY_CODE:
            games = increment_count(position.games, _GAME_WINNER_BY_CODE[move])
            position = Score(position.sets, games, (0, 0))
        elif move != NO_MOVE:
            set_count, games1, games2, points1, points2 = map(int, move[1:-1].split(","))
            position = Score(sets[:set_count], (games1, games2), (points1, points2))
        positions.append(position)
    return positions


def find_last_position_in_game(state: TrackerState, position: Score) -> Score | None:
    """Return the latest tracked position in the same game as `position`, if any."""
    if is_same_game(state.position, position):
        return state.position
    newest_first = reversed(decode_positions(state))
    return next((tracked for tracked in newest_first if is_same_game(tracked, position)), None)
