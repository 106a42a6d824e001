"""The dynamic-programming recurrence of one match format, compiled to one Python function.

Points are assumed to be independent given the server, so game, set and match are three nested
races. The first server of a set or tiebreak does not affect its win probability, so the match
level depends only on the count of sets. Each cell of a plan is one probability in one of those
races. Evaluating a plan fills a few hundred cells, with floats or with arrays.
"""

from collections.abc import Callable
from functools import cache, lru_cache
from itertools import product
from typing import Any, NamedTuple

from models.solver.numerics import Floats
from models.tennis.formats import FORMAT_NAMES, MatchFormat, SetRule, parse_format
from models.tennis.scoring import Score, get_race_winner, get_set_winner, increment_count
from models.tennis.types import SIDES, Pair, Side, get_opponent

_LOST_CELL, _WON_CELL = 0, 1
_POINT_CELLS = {(1, 1): 2, (2, 2): 3, (2, 1): 4, (1, 2): 5}
"""The index of the cell with a player's probability of winning a point, by (player, server)."""
_INPUT_EXPRESSIONS = ("serve1 * 0.0", "c0 + 1.0", "serve1", "serve2", "1.0 - c2", "1.0 - c3")
_CELLS_PER_BLOCK = 8
_MAX_CACHED_POSITIONS = 4096

CACHED_FORMATS = frozenset(map(parse_format, FORMAT_NAMES))
"""The formats whose solutions are cached.

A client can request any number of other formats, each up to ten times as large.
"""


class Position(NamedTuple):
    """The part of a score that affects the rest of the match."""

    sets: Pair
    games: Pair
    points: Pair
    server: Side

    @classmethod
    def from_score(cls, score: Score, server: Side) -> Position:
        return cls(score.sets_won, score.games, score.points or (0, 0), server)

    def swap_players(self) -> Position:
        server = get_opponent(self.server)
        return Position(self.sets[::-1], self.games[::-1], self.points[::-1], server)


class CellIndexes(NamedTuple):
    """The indexes of the five cells that determine player 1's probabilities at a position."""

    game: int
    set_if_won: int
    """The set probability if player 1 wins the current game."""
    set_if_lost: int
    match_if_won: int
    """The match probability if player 1 wins the current set."""
    match_if_lost: int


def mix_outcomes[T: (float, Floats)](win_probability: T, if_won: T, if_lost: T) -> T:
    """Return the mean of `if_won` and `if_lost`, weighted by `win_probability`."""
    return if_lost + win_probability * (if_won - if_lost)


def combine_probabilities[T: (float, Floats)](
    game: T, set_if_won: T, set_if_lost: T, match_if_won: T, match_if_lost: T
) -> tuple[T, T, T]:
    """Return the match, set and game probabilities from the cell values of a `CellIndexes`."""
    current_set = mix_outcomes(game, set_if_won, set_if_lost)
    return mix_outcomes(current_set, match_if_won, match_if_lost), current_set, game


class EvaluationPlan:
    """The operations that compute every cell of a format. Cells are referenced by index."""

    def __init__(self, match_format: MatchFormat) -> None:
        self.format = match_format
        self._expressions = list(_INPUT_EXPRESSIONS)
        """The Python expression of each cell. The variable `cN` holds the cell with index N."""
        self._get_game_cell = cache(self._add_game_cell)
        self._get_tiebreak_cell = cache(self._add_tiebreak_cell)
        self._get_set_cell = cache(self._add_set_cell)
        self.get_match_cell = cache(self._add_match_cell)
        # Cells are added as they are needed, so most positions depend only on the first ones.
        self.start_index = self.get_match_cell((0, 0))
        for rule, server in product((match_format.regular, match_format.final), SIDES):
            self._add_all_game_scores(rule, server)
        for rule, server in product((match_format.regular, match_format.final), SIDES):
            self._add_all_tiebreak_scores(rule, server)
        self.get_cell_indexes = lru_cache(_MAX_CACHED_POSITIONS)(self._find_cell_indexes)
        self._get_evaluator = cache(self._compile_evaluator)

    def evaluate_cells[T: (float, Floats)](
        self, serve1: T, serve2: T, last_index: int | None = None
    ) -> list[T]:
        """Return the cells' values, given each player's serve-point probability.

        The cells after `last_index` may be omitted.
        """
        last_index = len(self._expressions) if last_index is None else last_index
        cells: list[T] = self._get_evaluator(last_index // _CELLS_PER_BLOCK + 1)(serve1, serve2)
        return cells

    def _compile_evaluator(self, block_count: int) -> Callable[..., Any]:
        """Return a function of the first cells, which is twice as fast as a loop over them."""
        expressions = self._expressions[: block_count * _CELLS_PER_BLOCK]
        assignments = ", ".join(f"c{index} := {text}" for index, text in enumerate(expressions))
        # The source contains only cell indexes, never input text.
        evaluator: Callable[..., Any] = eval(f"lambda serve1, serve2: [{assignments}]")
        return evaluator

    def _find_cell_indexes(self, position: Position) -> CellIndexes:
        sets, games, points, server = position
        if winner := get_race_winner(sets, self.format.sets_to_win, min_lead=1):
            return CellIndexes(*[_get_terminal_cell(winner)] * len(CellIndexes._fields))
        rule = self.format.get_set_rule(sum(sets))
        return CellIndexes(
            self.get_game_cell(rule, games, points, server),
            self.get_set_cell(rule, increment_count(games, 1), get_opponent(server)),
            self.get_set_cell(rule, increment_count(games, 2), get_opponent(server)),
            self.get_match_cell(increment_count(sets, 1)),
            self.get_match_cell(increment_count(sets, 2)),
        )

    def get_set_cell(self, rule: SetRule, games: Pair, server: Side) -> int:
        """Return the cell of player 1's set probability before the first point of a game."""
        if not rule.tiebreak_to:
            games = normalize_deuce(games, rule.games)
        return self._get_set_cell(rule, games, server)

    def get_game_cell(self, rule: SetRule, games: Pair, points: Pair, server: Side) -> int:
        """Return the cell of player 1's probability of winning the game or tiebreak at `games`."""
        if rule.tiebreak_to and games == (rule.tiebreak_at, rule.tiebreak_at):
            points = normalize_deuce(points, rule.tiebreak_to)
            return self._get_tiebreak_cell(rule.tiebreak_to, points, server)
        return self._get_game_cell(1, rule.no_ad, points, server)

    def get_point_cell(self, server: Side) -> int:
        """Return the cell of player 1's probability of winning one point."""
        return _POINT_CELLS[1, server]

    def _add_all_game_scores(self, rule: SetRule, server: Side) -> None:
        """Include the scores past deuce, which the recursion from 0-0 does not reach."""
        max_games = rule.games if rule.tiebreak_at is None else rule.tiebreak_at
        for games in _list_pairs(max_games):
            self.get_set_cell(rule, games, server)
        if not rule.is_match_tiebreak and not rule.no_ad:
            for advantage in (4, 3), (3, 4):
                self._get_game_cell(1, False, advantage, server)

    def _add_all_tiebreak_scores(self, rule: SetRule, server: Side) -> None:
        if target := rule.tiebreak_to:
            for points in _list_pairs(target):
                self._get_tiebreak_cell(target, normalize_deuce(points, target), server)

    def _add_game_cell(self, side: Side, no_ad: bool, points: Pair, server: Side) -> int:
        """Add the probability that `side` wins the game. `points` lists that player first."""
        if winner := get_race_winner(points, 4, min_lead=1 if no_ad else 2):
            return _get_terminal_cell(winner)
        win_cell, loss_cell = _POINT_CELLS[side, server], _POINT_CELLS[get_opponent(side), server]
        if points == (3, 3) and not no_ad:
            return self._add_deuce_cell((win_cell, win_cell), (loss_cell, loss_cell))
        next_points = (normalize_deuce(increment_count(points, winner), 4) for winner in SIDES)
        won_cell, lost_cell = (
            self._get_game_cell(side, no_ad, pair, server) for pair in next_points
        )
        return self._add_operation(win_cell, won_cell, lost_cell)

    def _add_tiebreak_cell(self, target: int, points: Pair, server: Side) -> int:
        if winner := get_race_winner(points, target):
            return _get_terminal_cell(winner)
        if points == (target - 1, target - 1):
            return self._add_deuce_cell(
                (_POINT_CELLS[1, 1], _POINT_CELLS[1, 2]), (_POINT_CELLS[2, 1], _POINT_CELLS[2, 2])
            )
        next_server = server if sum(points) % 2 else get_opponent(server)
        next_points = (normalize_deuce(increment_count(points, side), target) for side in SIDES)
        won_cell, lost_cell = (
            self._get_tiebreak_cell(target, pair, next_server) for pair in next_points
        )
        return self._add_operation(_POINT_CELLS[1, server], won_cell, lost_cell)

    def _add_set_cell(self, rule: SetRule, games: Pair, server: Side) -> int:
        if winner := get_set_winner(games, rule):
            return _get_terminal_cell(winner)
        if rule.tiebreak_to is None and games == (rule.games - 1, rule.games - 1):
            # Breaks have separate cells: 1 - P(hold) loses precision when P(hold) is close to 1.
            win_cells, loss_cells = (
                (
                    self._get_game_cell(side, rule.no_ad, (0, 0), 1),
                    self._get_game_cell(side, rule.no_ad, (0, 0), 2),
                )
                for side in SIDES
            )
            return self._add_deuce_cell(win_cells, loss_cells)
        won_cell, lost_cell = (
            self.get_set_cell(rule, increment_count(games, side), get_opponent(server))
            for side in SIDES
        )
        # Both first servers of a tiebreak share one cell, because its value is the same.
        is_tiebreak = games == (rule.tiebreak_at, rule.tiebreak_at)
        game_cell = self.get_game_cell(rule, games, (0, 0), 1 if is_tiebreak else server)
        return self._add_operation(game_cell, won_cell, lost_cell)

    def _add_match_cell(self, sets: Pair) -> int:
        if winner := get_race_winner(sets, self.format.sets_to_win, min_lead=1):
            return _get_terminal_cell(winner)
        set_cell = self.get_set_cell(self.format.get_set_rule(sum(sets)), (0, 0), 1)
        won_cell, lost_cell = (self.get_match_cell(increment_count(sets, side)) for side in SIDES)
        # Never an alias of `set_cell`: a model may overwrite the match cells of its table.
        self._expressions.append(_format_mix(set_cell, won_cell, lost_cell))
        return len(self._expressions) - 1

    def _add_deuce_cell(self, win_cells: Pair, loss_cells: Pair) -> int:
        """Add P(win both) / (P(win both) + P(lose both)): a split pair returns to deuce."""
        win_both = self._add_operation(*win_cells, _LOST_CELL)
        lose_both = self._add_operation(*loss_cells, _LOST_CELL)
        return self._add_operation(None, win_both, lose_both)

    def _add_operation(self, weight_cell: int | None, won_cell: int, lost_cell: int) -> int:
        """Add a cell that applies `mix_outcomes`, or won / (won + lost) if there is no weight."""
        if weight_cell is None:
            expression = f"c{won_cell} / (c{won_cell} + c{lost_cell})"
        elif (won_cell, lost_cell) == (_WON_CELL, _LOST_CELL):
            return weight_cell
        elif lost_cell == _LOST_CELL:
            expression = f"c{weight_cell} * c{won_cell}"
        else:
            expression = _format_mix(weight_cell, won_cell, lost_cell)
        self._expressions.append(expression)
        return len(self._expressions) - 1


_plan_by_named_format: dict[MatchFormat, EvaluationPlan] = {}
_get_custom_format_plan = lru_cache(maxsize=8)(EvaluationPlan)


def get_evaluation_plan(match_format: MatchFormat) -> EvaluationPlan:
    if plan := _plan_by_named_format.get(match_format):
        return plan
    if match_format in CACHED_FORMATS:
        return _plan_by_named_format.setdefault(match_format, EvaluationPlan(match_format))
    return _get_custom_format_plan(match_format)


def normalize_deuce(counts: Pair, target: int) -> Pair:
    """Map a score past deuce, in a race to `target` by two, to the equivalent lowest score."""
    excess = max(0, min(counts) - target + 1)
    return counts[0] - excess, counts[1] - excess


def _format_mix(weight_cell: int, won_cell: int, lost_cell: int) -> str:
    return f"c{lost_cell} + c{weight_cell} * (c{won_cell} - c{lost_cell})"


def _get_terminal_cell(winner: Side) -> int:
    return _WON_CELL if winner == 1 else _LOST_CELL


def _list_pairs(max_count: int) -> list[Pair]:
    return list(product(range(max_count + 1), range(max_count + 1)))
