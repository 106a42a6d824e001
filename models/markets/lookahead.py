"""A bound on how far the price may have moved if the market is ahead of the scoreboard."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from models.inplay.model import InPlayModel, compute_probabilities
from models.inplay.state import PlayState, apply_game, apply_point
from models.tennis.types import SIDES, Side, get_opponent


class Lookahead(NamedTuple):
    """The `point_count` points after `state` that are worst for `side`.

    With `has_games_only`, the current game may already be over, so the points follow that game.
    If the server is unknown, the worse case is used.
    """

    model: InPlayModel
    state: PlayState
    side: Side
    point_count: int
    has_games_only: bool


def compute_worst_case_probabilities(lookaheads: Sequence[Lookahead]) -> list[float]:
    """Return player 1's probability after each lookahead. All share one evaluation."""
    groups = [(item, _list_final_states(item)) for item in lookaheads]
    model_states = [(item.model, state) for item, states in groups for state in states]
    probabilities = iter(compute_probabilities(model_states))
    return [
        (min if item.side == 1 else max)(islice(probabilities, len(states)))
        for item, states in groups
    ]


def _list_final_states(lookahead: Lookahead) -> list[PlayState]:
    model, state, side, point_count, has_games_only = lookahead
    match_format = model.match_format
    states = [state] if state.server else [state._replace(server=server) for server in SIDES]
    if has_games_only:
        states = [apply_game(winner, state, match_format) for state in states for winner in SIDES]
    # Losing every point is not always the worst case: winning one can end the game and make
    # the next far more important. Only for the last point is losing always worse.
    for _ in range(point_count - 1):
        states = [apply_point(winner, state, match_format) for state in states for winner in SIDES]
    opponent = get_opponent(side)
    return [apply_point(opponent, state, match_format) for state in states]
