"""The score of a match, and the rules that advance it by a point, a game or a whole match."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from random import Random
from typing import Literal, NamedTuple

from models.tennis.formats import MatchFormat, SetRule
from models.tennis.types import Pair, Side, get_opponent

type Pressure = Literal["break", "set", "match"] | None


@dataclass(frozen=True, slots=True)
class Score:
    """A valid score, from player 1's point of view.

    `sets` contains the completed sets. A match tiebreak is stored as its points, or as (1, 0) if
    they are unknown. `points` counts points won, so 30-15 is (2, 1), every deuce is (3, 3) and an
    advantage is (4, 3); None means unknown. The score of a finished match has only `sets`.
    """

    sets: tuple[Pair, ...] = ()
    games: Pair = (0, 0)
    points: Pair | None = None

    @property
    def sets_won(self) -> Pair:
        won_count = 0
        for games1, games2 in self.sets:  # A generator would take three times as long.
            won_count += games1 > games2
        return won_count, len(self.sets) - won_count

    def swap_players(self) -> Score:
        return Score(
            tuple((games2, games1) for games1, games2 in self.sets),
            (self.games[1], self.games[0]),
            self.points and (self.points[1], self.points[0]),
        )


LOVE_ALL = Score(points=(0, 0))


class ScoreState(NamedTuple):
    score: Score
    server: Side
    """The server of the next point."""


def get_race_winner(counts: Pair, target: int, min_lead: int = 2) -> Side | None:
    """Return the player who has reached `target` with a lead of at least `min_lead`, if any."""
    count1, count2 = counts
    if count1 >= target and count1 - count2 >= min_lead:
        return 1
    if count2 >= target and count2 - count1 >= min_lead:
        return 2
    return None


def get_set_winner(games: Pair, rule: SetRule) -> Side | None:
    if rule.tiebreak_at is not None and max(games) > rule.tiebreak_at:
        return get_race_winner(games, 0, min_lead=1)
    return get_race_winner(games, rule.games)


def get_match_winner(score: Score, match_format: MatchFormat) -> Side | None:
    if 2 * len(score.sets) < match_format.best_of:
        return None
    return get_race_winner(score.sets_won, match_format.sets_to_win, min_lead=1)


def is_in_tiebreak(score: Score, match_format: MatchFormat) -> bool:
    tiebreak_at = match_format.get_set_rule(len(score.sets)).tiebreak_at
    return score.games == (tiebreak_at, tiebreak_at) and not get_match_winner(score, match_format)


def get_tiebreak_server(first_server: Side, points_played: int) -> Side:
    """Return the server after `points_played` points of a tiebreak.

    The function is its own inverse: given the current server, it returns the first server.
    """
    return get_opponent(first_server) if (points_played + 1) // 2 % 2 else first_server


def get_server(score: Score, first_server: Side, match_format: MatchFormat) -> Side:
    """Return the server of the next point.

    The function is its own inverse: given the current server, it returns the match's first server.
    """
    game_server = get_opponent(first_server) if count_games_played(score) % 2 else first_server
    if is_in_tiebreak(score, match_format):
        return get_tiebreak_server(game_server, sum(score.points or (0, 0)))
    return game_server


def count_games_won(score: Score) -> Pair:
    """Return each player's games. A completed match tiebreak counts as it is stored."""
    total1, total2 = score.games
    for games1, games2 in score.sets:
        total1, total2 = total1 + games1, total2 + games2
    return total1, total2


def count_games_played(score: Score) -> int:
    return sum(count_games_won(score))


def increment_count(counts: Pair, winner: Side) -> Pair:
    return (counts[0] + 1, counts[1]) if winner == 1 else (counts[0], counts[1] + 1)


@lru_cache(maxsize=8192)  # The paths of a lookahead share most of their scores.
def play_point(
    score: Score, server: Side, winner: Side, match_format: MatchFormat
) -> tuple[Score, Side]:
    """Return the score and the server after one point. Unknown points are treated as 0-0."""
    rule = match_format.get_set_rule(len(score.sets))
    points = increment_count(score.points or (0, 0), winner)
    if rule.tiebreak_to is not None and score.games == (rule.tiebreak_at, rule.tiebreak_at):
        if get_race_winner(points, rule.tiebreak_to) is None:
            next_server = get_opponent(server) if sum(points) % 2 else server
            return Score(score.sets, score.games, points), next_server
        if rule.is_match_tiebreak:
            first_server = get_tiebreak_server(server, sum(points) - 1)
            return _complete_set(score, points, match_format), get_opponent(first_server)
    elif get_race_winner(points, 4, min_lead=1 if rule.no_ad else 2) is None:
        return Score(score.sets, score.games, (3, 3) if points == (4, 4) else points), server
    return play_game(score, server, winner, match_format)


def play_game(
    score: Score, server: Side, winner: Side, match_format: MatchFormat
) -> tuple[Score, Side]:
    """Return the score and the server after `winner` wins the current game or tiebreak."""
    if score.points and is_in_tiebreak(score, match_format):
        server = get_tiebreak_server(server, sum(score.points))
    games = increment_count(score.games, winner)
    if get_set_winner(games, match_format.get_set_rule(len(score.sets))) is None:
        return Score(score.sets, games, (0, 0)), get_opponent(server)
    return _complete_set(score, games, match_format), get_opponent(server)


def _complete_set(score: Score, set_score: Pair, match_format: MatchFormat) -> Score:
    result = Score((*score.sets, set_score))
    return result if get_match_winner(result, match_format) else Score(result.sets, points=(0, 0))


def compute_pressure(
    score: Score, server: Side | None, match_format: MatchFormat
) -> tuple[Pressure, Pressure]:
    """Return for each player whether the next point is a match, set or break point.

    If several apply, the first in that order is returned.
    """
    if score.points is None:
        return None, None
    return (
        _classify_point(score, server, 1, match_format),
        _classify_point(score, server, 2, match_format),
    )


def _classify_point(
    score: Score, server: Side | None, winner: Side, match_format: MatchFormat
) -> Pressure:
    next_score, _ = play_point(score, server or winner, winner, match_format)
    if len(next_score.sets) > len(score.sets):
        return "match" if get_match_winner(next_score, match_format) else "set"
    return "break" if next_score.games != score.games and server not in (None, winner) else None


def simulate_match(
    serve_probabilities: tuple[float, float], match_format: MatchFormat, rng: Random
) -> list[ScoreState]:
    """Simulate a match of independent points, with a random first server.

    Return the state before each point, followed by the final state.
    """
    first_server: Side = 1 if rng.random() < 0.5 else 2
    return _play_match(
        lambda server: rng.random() < serve_probabilities[server - 1], first_server, match_format
    )


def reconstruct_match(server_won: Iterable[int], match_format: MatchFormat) -> list[ScoreState]:
    """Return the states of a recorded match in which player 1 served first.

    `server_won` has one flag per point. The result has the layout of `simulate_match`.
    """
    flags = iter(server_won)
    return _play_match(lambda _: bool(next(flags)), 1, match_format)


def _play_match(
    is_won_by_server: Callable[[Side], bool], server: Side, match_format: MatchFormat
) -> list[ScoreState]:
    score = LOVE_ALL
    states = [ScoreState(score, server)]
    while get_match_winner(score, match_format) is None:
        winner = server if is_won_by_server(server) else get_opponent(server)
        score, server = play_point(score, server, winner, match_format)
        states.append(ScoreState(score, server))
    return states
