"""A lazily built graph of score transitions, for replaying millions of recorded points."""

from collections.abc import Iterable
from functools import lru_cache

from models.solver.plan import EvaluationPlan, Position, get_evaluation_plan
from models.tennis.formats import MatchFormat
from models.tennis.scoring import LOVE_ALL, Score, get_match_winner, is_in_tiebreak, play_point
from models.tennis.types import Side, get_opponent


class StateNode:
    """One position. The scoring rules are applied once for each of its two successors."""

    __slots__ = (
        "_nodes",
        "_plan",
        "_score",
        "_successors",
        "cell_indexes",
        "is_tiebreak",
        "position",
        "winner",
    )

    def __init__(
        self, plan: EvaluationPlan, nodes: dict[Position, StateNode], score: Score, server: Side
    ) -> None:
        self._plan, self._nodes, self._score = plan, nodes, score
        self._successors: list[StateNode | None] = [None, None]
        self.position = Position.from_score(score, server)
        self.cell_indexes = plan.get_cell_indexes(self.position)
        self.is_tiebreak = is_in_tiebreak(score, plan.format)
        self.winner = get_match_winner(score, plan.format)

    def get_successor(self, server_won: bool) -> StateNode:
        return self._successors[server_won] or self._link_successor(server_won)

    def _link_successor(self, server_won: bool) -> StateNode:
        server = self.position.server
        winner = server if server_won else get_opponent(server)
        score, server = play_point(self._score, server, winner, self._plan.format)
        position = Position.from_score(score, server)
        if position not in self._nodes:
            self._nodes[position] = StateNode(self._plan, self._nodes, score, server)
        node = self._successors[server_won] = self._nodes[position]
        return node


def replay_points(server_won: Iterable[bool], match_format: MatchFormat) -> list[StateNode] | None:
    """Return the node before each point and after the last, with player 1 serving first.

    Return None unless the points form exactly one complete match of `match_format`.
    """
    node = get_initial_node(match_format)
    nodes = [node]
    for is_server_point in server_won:
        if node.winner:
            return None
        node = node.get_successor(is_server_point)
        nodes.append(node)
    return nodes if node.winner else None


@lru_cache(maxsize=16)
def get_initial_node(match_format: MatchFormat) -> StateNode:
    return StateNode(get_evaluation_plan(match_format), {}, LOVE_ALL, 1)
