"""The evidence that is certain to lie between two positions of a match."""

from collections.abc import Sequence
from itertools import pairwise

from models.domain.prior import Evidence
from models.inplay.state import (
    PlayState,
    add_point_evidence,
    add_unordered_point_evidence,
    apply_game,
    infer_evidence,
)
from models.tennis.formats import MatchFormat
from models.tennis.scoring import (
    LOVE_ALL,
    Score,
    count_games_played,
    count_games_won,
    get_server,
    get_tiebreak_server,
    is_in_tiebreak,
    play_game,
)
from models.tennis.types import SIDES, Pair, Side, get_opponent
from models.tracker.positions import get_points, is_reachable, is_same_game
from models.tracker.state import TrackerState


def add_evidence(
    evidence: Evidence, before: Score, after: Score, state: TrackerState, match_format: MatchFormat
) -> Evidence:
    """Add the points and games from `before` to `after`, which must be reachable from it."""
    first_server = state.first_server
    if not is_same_game(before, after):
        late_points = state.late_game_scores.get(count_games_played(before))
        late_score = Score(before.sets, before.games, late_points)
        if late_points and is_reachable(before, late_score):
            evidence = add_evidence(evidence, before, late_score, state, match_format)
            before = late_score
        evidence = _add_games(evidence, before, after, first_server, match_format)
        before = Score(after.sets, after.games, (0, 0))
    if first_server is None:
        return evidence
    points_won = _compute_gain(get_points(before), get_points(after))
    return _add_points(evidence, before, points_won, first_server, match_format)


def recompute_evidence(
    positions: Sequence[Score], state: TrackerState, match_format: MatchFormat
) -> Evidence:
    evidence = Evidence()
    for before, after in pairwise((LOVE_ALL, *positions)):
        evidence = add_evidence(evidence, before, after, state, match_format)
    return evidence


def infer_last_point_winner(before: Score, after: Score) -> Side | None:
    """Return the winner of the point that led to `after`, or None if it is ambiguous."""
    if is_same_game(before, after):
        return _get_sole_winner(_compute_gain(get_points(before), get_points(after)))
    if any(get_points(after)):
        return _get_sole_winner(get_points(after))
    return _get_sole_winner(_compute_gain(count_games_won(before), count_games_won(after)))


def count_points_to_win_game(position: Score, winner: Side, match_format: MatchFormat) -> int:
    """Return the minimum number of points that `winner` needs for the current game or tiebreak."""
    rule, points = match_format.get_set_rule(len(position.sets)), get_points(position)
    winner_points, opponent_points = points[winner - 1], points[get_opponent(winner) - 1]
    if rule.tiebreak_to and is_in_tiebreak(position, match_format):
        return max(rule.tiebreak_to, opponent_points + 2) - winner_points
    return max(4, opponent_points + (1 if rule.no_ad else 2)) - winner_points


def _add_games(
    evidence: Evidence,
    before: Score,
    after: Score,
    first_server: Side | None,
    match_format: MatchFormat,
) -> Evidence:
    winner = _get_sole_winner(_compute_gain(count_games_won(before), count_games_won(after)))
    if winner is None:
        return _add_unordered_games(evidence, before, after, first_server, match_format)
    for _ in range(count_games_played(after) - count_games_played(before)):
        point_count = count_points_to_win_game(before, winner, match_format)
        last_points = (point_count, 0) if winner == 1 else (0, point_count)
        if is_in_tiebreak(before, match_format):
            # With more than one point missing, the server of the last points is unknown.
            if first_server and point_count == 1:
                evidence = _add_points(evidence, before, last_points, first_server, match_format)
        elif first_server and any(get_points(before)):
            evidence = _add_points(evidence, before, last_points, first_server, match_format)
        else:
            server = first_server and get_server(before, first_server, match_format)
            state = PlayState(before, server, evidence)
            evidence = apply_game(winner, state, match_format).evidence
        before = play_game(before, 1, winner, match_format)[0]
    return evidence


def _add_unordered_games(
    evidence: Evidence,
    before: Score,
    after: Score,
    first_server: Side | None,
    match_format: MatchFormat,
) -> Evidence:
    """Add games that both players won in an unknown order, so that no hold or break is known."""
    games1, games2 = _compute_gain(
        infer_evidence(before, None, match_format).unknown_server_games,
        infer_evidence(after, None, match_format).unknown_server_games,
    )
    if first_server and any(get_points(before)) and not is_in_tiebreak(before, match_format):
        # Either player may have won the game whose points are already counted.
        games1, games2 = max(0, games1 - 1), max(0, games2 - 1)
    counted1, counted2 = evidence.unknown_server_games
    return evidence._replace(unknown_server_games=(counted1 + games1, counted2 + games2))


def _add_points(
    evidence: Evidence,
    before: Score,
    points_won: Pair,
    first_server: Side,
    match_format: MatchFormat,
) -> Evidence:
    winners = [side for side in SIDES for _ in range(points_won[side - 1])]
    servers = [get_server(before, first_server, match_format)] * len(winners)
    if len(winners) > 1 and is_in_tiebreak(before, match_format):
        played_count = sum(get_points(before))
        tiebreak_first_server = get_tiebreak_server(servers[0], played_count)
        servers = [
            get_tiebreak_server(tiebreak_first_server, played_count + index)
            for index in range(len(winners))
        ]
        if all(points_won) and len(set(servers)) > 1:
            return evidence  # The points cannot be assigned to servers.
    if all(points_won):
        return add_unordered_point_evidence(evidence, servers[0], points_won)
    for server, winner in zip(servers, winners, strict=True):
        evidence = add_point_evidence(evidence, server, winner)
    return evidence


def _compute_gain(before: Pair, after: Pair) -> Pair:
    return after[0] - before[0], after[1] - before[1]


def _get_sole_winner(gain: Pair) -> Side | None:
    """Return the only player with a non-zero `gain`, or None if both or neither have one."""
    if bool(gain[0]) == bool(gain[1]):
        return None
    return 1 if gain[0] else 2
