"""The state of a match in play, and how a point or game changes its score and evidence."""

from typing import NamedTuple

from models.domain.prior import Evidence
from models.tennis.formats import MatchFormat
from models.tennis.scoring import (
    LOVE_ALL,
    Score,
    get_match_winner,
    get_server,
    increment_count,
    is_in_tiebreak,
    play_game,
    play_point,
)
from models.tennis.types import SIDES, Pair, Side

RECENT_POINT_SCALE = 1000
"""Recent points are fixed-point integers, so that stored evidence reproduces the same price."""
RECENT_POINT_WINDOW = 20
"""Each point that a player serves reduces their recent counts by 1 / RECENT_POINT_WINDOW."""


class PlayState(NamedTuple):
    """Everything that changes a price during a match."""

    score: Score
    server: Side | None
    evidence: Evidence

    @property
    def possible_servers(self) -> tuple[Side, ...]:
        return (self.server,) if self.server else SIDES


OPENING_STATE = PlayState(LOVE_ALL, None, Evidence())
"""The state before the toss."""


def apply_point(winner: Side, state: PlayState, match_format: MatchFormat) -> PlayState:
    """Return the state after one point. If the server is unknown, the evidence is unchanged."""
    score, server, evidence = state
    if get_match_winner(score, match_format):
        return state
    score, next_server = play_point(score, server or 1, winner, match_format)
    if server is None:
        return PlayState(score, None, evidence)
    return PlayState(score, next_server, add_point_evidence(evidence, server, winner))


def apply_game(winner: Side, state: PlayState, match_format: MatchFormat) -> PlayState:
    """Return the state after the current game, adding only the evidence that is certain.

    That is a hold or a break if the game has not started, and otherwise the fewest points that
    end it. A tiebreak adds no evidence, because its points could be on either player's serve.
    """
    score, server, evidence = state
    if get_match_winner(score, match_format):
        return state
    if not is_in_tiebreak(score, match_format):
        if server and score.points and any(score.points):
            while state.score.points and any(state.score.points):
                state = apply_point(winner, state, match_format)
            return state
        evidence = add_game_evidence(evidence, server, winner)
        # A game with reported points is excluded: its last point could then lower the price, by
        # making a hold more probable than a break.
        if server is None and not any(score.points or ()):
            first_server = get_server(score, winner, match_format)
            hold_counts = increment_count(evidence.holds_by_first_server, first_server)
            evidence = evidence._replace(holds_by_first_server=hold_counts)
    score, next_server = play_game(score, server or 1, winner, match_format)
    return PlayState(score, server and next_server, evidence)


def add_point_evidence(evidence: Evidence, server: Side, winner: Side) -> Evidence:
    won_count = int(winner == server)
    return _add_serve_point(evidence, server, won_count, RECENT_POINT_SCALE * won_count)


def add_unordered_point_evidence(evidence: Evidence, server: Side, points_won: Pair) -> Evidence:
    """Add each player's points on the serve of `server`, when their order is unknown."""
    won_count, played_count = points_won[server - 1], sum(points_won)
    for index in range(played_count):
        recent_share = RECENT_POINT_SCALE * won_count // played_count
        evidence = _add_serve_point(evidence, server, int(index < won_count), recent_share)
    return evidence


def _add_serve_point(
    evidence: Evidence, server: Side, won_count: int, recent_share: int
) -> Evidence:
    """`recent_share` is the part of RECENT_POINT_SCALE that is added to the recent wins."""
    (won1, won2), (lost1, lost2), holds, breaks, games, recent_won, recent_lost, order = evidence
    (recent_won1, recent_won2), (recent_lost1, recent_lost2) = recent_won, recent_lost
    if server == 1:
        won1, lost1 = won1 + won_count, lost1 + 1 - won_count
        recent_won1 += recent_share - recent_won1 // RECENT_POINT_WINDOW
        recent_lost1 += RECENT_POINT_SCALE - recent_share - recent_lost1 // RECENT_POINT_WINDOW
    else:
        won2, lost2 = won2 + won_count, lost2 + 1 - won_count
        recent_won2 += recent_share - recent_won2 // RECENT_POINT_WINDOW
        recent_lost2 += RECENT_POINT_SCALE - recent_share - recent_lost2 // RECENT_POINT_WINDOW
    recent_won, recent_lost = (recent_won1, recent_won2), (recent_lost1, recent_lost2)
    won, lost = (won1, won2), (lost1, lost2)
    return Evidence(won, lost, holds, breaks, games, recent_won, recent_lost, order)


def add_game_evidence(evidence: Evidence, server: Side | None, winner: Side) -> Evidence:
    """Add a game none of whose points were counted. Do not call this for a tiebreak."""
    if server is None:
        games = increment_count(evidence.unknown_server_games, winner)
        return evidence._replace(unknown_server_games=games)
    if winner == server:
        return evidence._replace(holds=increment_count(evidence.holds, server))
    return evidence._replace(breaks=increment_count(evidence.breaks, server))


def infer_evidence(score: Score, server: Side | None, match_format: MatchFormat) -> Evidence:
    """Return the evidence in a score without history: each game's winner, but not its server.

    The points of the current game are excluded. They are no longer in the score once the game
    ends, so counting them could make the price of the game's winner fall.
    """
    games1, games2 = score.games
    for set_index, games in enumerate(score.sets):
        tiebreak_at = match_format.get_set_rule(set_index).tiebreak_at
        games1 += games[0] if tiebreak_at is None else min(games[0], tiebreak_at)
        games2 += games[1] if tiebreak_at is None else min(games[1], tiebreak_at)
    return Evidence(unknown_server_games=(games1, games2))
