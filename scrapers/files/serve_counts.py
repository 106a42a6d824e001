"""Validate the serve counts of a result against each other and against its score."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from models.domain.final_score import FinalScore
from models.domain.results import Outcome

# Bounds on a match's mean number of points per game.
_MIN_POINTS_PER_GAME = 4
_MAX_POINTS_PER_GAME = 14
_MAX_SERVE_POINTS = 1000


class ServeCounts(NamedTuple):
    """The serve points that each player played and won."""

    winner_points: int | None = None
    winner_won: int | None = None
    loser_points: int | None = None
    loser_won: int | None = None


type ServeDetails = tuple[int | None, ...]
"""Counts that no rating uses: the winner's, then the loser's. None is unknown or impossible.

Each player has aces, double faults, service games, break points saved and break points faced.
"""

NO_SERVE_COUNTS = ServeCounts()
_PLAYER_DETAIL_COUNT = 5
NO_SERVE_DETAILS: ServeDetails = (None,) * 2 * _PLAYER_DETAIL_COUNT
_WINNER_GAMES_INDEX, _LOSER_GAMES_INDEX = 2, 2 + _PLAYER_DETAIL_COUNT


def build_serve_counts(counts: Iterable[int | None], score: FinalScore) -> ServeCounts | None:
    """Return the serve totals, or None if `counts` are inconsistent with each other or `score`.

    `counts` has four values for the winner, then four for the loser: serve points, first serves
    in, first-serve points won and second-serve points won.
    """
    points1, first_in1, first_won1, second_won1, points2, first_in2, first_won2, second_won2 = (
        counts
    )
    winner = _sum_serve_points(points1, first_in1, first_won1, second_won1)
    loser = _sum_serve_points(points2, first_in2, first_won2, second_won2)
    if winner is None or loser is None:
        return None
    if score.sets and score.outcome is Outcome.COMPLETED:
        game_count = (score.games[0] or 0) + (score.games[1] or 0)
        points_per_game = (winner[0] + loser[0]) / game_count
        if not _MIN_POINTS_PER_GAME <= points_per_game <= _MAX_POINTS_PER_GAME:
            return None
    return ServeCounts._make(winner + loser)


def build_serve_details(
    counts: Sequence[int | None], winner_points: int, loser_points: int, score: FinalScore
) -> ServeDetails:
    """Validate `counts`, in the order of ServeDetails, against the serve points and `score`."""
    details = _validate_details(counts[:_PLAYER_DETAIL_COUNT], winner_points)
    details += _validate_details(counts[_PLAYER_DETAIL_COUNT:], loser_points)
    winner_games, loser_games = details[_WINNER_GAMES_INDEX], details[_LOSER_GAMES_INDEX]
    if winner_games and loser_games and score.sets and score.outcome is Outcome.COMPLETED:
        game_count = (score.games[0] or 0) + (score.games[1] or 0)
        # Publishers may count each set's tiebreak for neither player, or for both.
        if abs(winner_games + loser_games - game_count) > len(score.sets):
            details[_WINNER_GAMES_INDEX] = details[_LOSER_GAMES_INDEX] = None
    return tuple(details)


def _validate_details(counts: Sequence[int | None], serve_points: int) -> list[int | None]:
    aces, double_faults, games, saved, faced = [
        None if count is None or count > serve_points else count for count in counts
    ]
    if saved is None or faced is None or saved > faced:
        saved = faced = None
    elif games and faced - saved > games:
        games = None
    return [aces, double_faults, games or None, saved, faced]


def _sum_serve_points(
    points: int | None, first_in: int | None, first_won: int | None, second_won: int | None
) -> tuple[int, int] | None:
    """Return one player's serve points played and won, or None if the counts are inconsistent."""
    if not points or first_won is None or second_won is None:
        return None
    first_in = first_won if first_in is None else first_in
    if first_won > first_in or second_won > points - first_in or points > _MAX_SERVE_POINTS:
        return None
    return points, first_won + second_won
