"""Empirical win rates by score, the `beta` model's fifth kind of evidence: loading and fitting."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from models.errors import quote_value
from models.inplay.state_graph import StateNode, get_initial_node
from models.parameters.schema import SCORE_RATES_KIND, validate_keys
from models.parameters.store import ParameterStore, open_parameter_file
from models.solver.numerics import Floats, Ints
from models.solver.plan import Position, combine_probabilities, get_evaluation_plan, normalize_deuce
from models.solver.probabilities import solve_cells
from models.tennis.formats import MatchFormat, parse_format
from models.tennis.types import Pair, Tour

TABLE_FORMATS = {3: parse_format("SET3-S:6/TB7"), 5: parse_format("SET5-S:6/TB7")}
PRIOR_MATCH_COUNT = 50
"""Each rate is shrunk toward the solver's value for equal players, with this pseudo-count."""
_SMOOTHING_ITERATIONS = 2000

type SerializedScoreRates = dict[str, str]
"""From the server's side, `{"SETS GAMES": "POINTS:RATE ..."}`: `{"1-0 3-2": "0-0:0.8712 ..."}`."""


def get_table_position(position: Position, match_format: MatchFormat) -> Position | None:
    """Return the table's key for `position`, or None if its set does not use the table's rules."""
    table_format = TABLE_FORMATS.get(match_format.best_of)
    rule = match_format.get_set_rule(sum(position.sets))
    if table_format is None or not rule == match_format.regular == table_format.regular:
        return None
    return position._replace(points=normalize_deuce(position.points, rule.tiebreak_to or 0))


class ScoreRates:
    """A table of win rates, applied to the positions of one match format."""

    def __init__(self, rates: dict[Position, float], match_format: MatchFormat) -> None:
        self._rates, self._match_format = rates, match_format
        self._cached_rates: dict[Position, float] = {}

    def get_rates(self, positions: Sequence[Position]) -> Floats:
        """Return player 1's win rate at each position, or NaN where the table has none."""
        cached = self._cached_rates
        return np.array(
            [cached.get(position) or self._find_rate(position) for position in positions]
        )

    def _find_rate(self, position: Position) -> float:
        key = get_table_position(position, self._match_format)
        if key is None or key not in self._rates:
            return np.nan
        self._cached_rates[key] = self._rates[key]
        return self._rates[key]


@lru_cache(maxsize=32)
def load_score_rates(
    tour: Tour, season: int, match_format: MatchFormat, parameter_store: ParameterStore
) -> ScoreRates:
    rates = _load_table(tour, season, match_format.best_of, parameter_store)
    return ScoreRates(rates, match_format)


@lru_cache(maxsize=8)
def _load_table(
    tour: Tour, season: int, best_of: int, parameter_store: ParameterStore
) -> dict[Position, float]:
    path = parameter_store.find_file(SCORE_RATES_KIND, season)
    with open_parameter_file(SCORE_RATES_KIND, path) as document:
        validate_keys(document, list(Tour), allow_missing=True)
        tables = document[tour.value]
        validate_keys(tables, list(map(str, TABLE_FORMATS)), allow_missing=True)
        return _parse_score_rates(tables.get(str(best_of), {}))


def _parse_score_rates(table: SerializedScoreRates) -> dict[Position, float]:
    rates = {}
    for key, row in table.items():
        try:
            sets, games = map(_parse_pair, key.split())
        except ValueError:
            raise ValueError(f"unknown key {quote_value(key)}") from None
        for points, rate_text in (entry.split(":") for entry in row.split()):
            if not 0 <= (rate := float(rate_text)) <= 1:
                raise ValueError(f"the rate at {key} {points} must be in [0, 1], got {rate}")
            position = Position(sets, games, _parse_pair(points), 1)
            rates[position], rates[position.swap_players()] = rate, 1 - rate
    return rates


def serialize_score_rates(rates: dict[Position, float]) -> SerializedScoreRates:
    rows: dict[str, list[str]] = {}
    for (sets, games, points, server), rate in sorted(rates.items()):
        if server == 1:
            row = rows.setdefault(f"{_format_pair(sets)} {_format_pair(games)}", [])
            row.append(f"{_format_pair(points)}:{rate:.4f}")
    return {key: " ".join(row) for key, row in rows.items()}


def _format_pair(counts: Pair) -> str:
    return f"{counts[0]}-{counts[1]}"


@lru_cache(maxsize=128)
def _parse_pair(text: str) -> Pair:
    first, second = text.split("-")
    return int(first), int(second)


class _OrderConstraints(NamedTuple):
    """Index pairs of positions one point apart, which require rates[lower] <= rates[upper]."""

    lower: Ints
    upper: Ints


def fit_score_rates(
    matches: Iterable[tuple[MatchFormat, list[StateNode]]], best_of: int, serve_mean: float
) -> dict[Position, float]:
    """Estimate the win rate at each position, such that winning a point never lowers it."""
    table_format = TABLE_FORMATS[best_of]
    indexes, constraints = _index_positions(table_format)
    plan = get_evaluation_plan(table_format)
    cells = np.array(solve_cells(serve_mean, serve_mean, table_format))
    cell_indexes = np.array([plan.get_cell_indexes(position) for position in indexes])
    equal_player_rates = combine_probabilities(*cells[cell_indexes.T])[0]
    wins, visits = _count_wins_and_visits(matches, indexes)
    visits += PRIOR_MATCH_COUNT
    rates = (wins + PRIOR_MATCH_COUNT * equal_player_rates) / visits
    rates = _approximate_isotonic_regression(rates, visits, constraints)
    # The rate at the start of a deciding set is fixed at 0.5. That keeps it continuous with the
    # solver's value in formats whose final set has different rules.
    deciding_set_start = ((best_of // 2, best_of // 2), (0, 0), (0, 0))
    is_fixed = [
        (position.sets, position.games, position.points) == deciding_set_start
        for position in indexes
    ]
    min_rates = _compute_upper_envelope(np.where(is_fixed, 0.5, 0.0), constraints)
    max_rates = _compute_lower_envelope(np.where(is_fixed, 0.5, 1.0), constraints)
    rates = np.clip(rates, min_rates, max_rates)
    upper_envelope = _compute_upper_envelope(rates, constraints)
    rates = (upper_envelope + _compute_lower_envelope(rates, constraints)) / 2
    return dict(zip(indexes, rates.tolist(), strict=True))


def _index_positions(table_format: MatchFormat) -> tuple[dict[Position, int], _OrderConstraints]:
    """Assign an index to every unfinished position of the format, for either first server."""
    indexes: dict[Position, int] = {}
    ordered_pairs: set[tuple[Position, Position]] = set()
    pending_nodes = [get_initial_node(table_format)]
    while pending_nodes:
        node = pending_nodes.pop()
        position = get_table_position(node.position, table_format)
        if position is None or position in indexes:
            continue
        indexes[position] = len(indexes)
        for server_won in False, True:
            successor = node.get_successor(server_won)
            if successor.winner:
                continue
            if next_position := get_table_position(successor.position, table_format):
                pending_nodes.append(successor)
                pair = position, next_position
                ordered_pairs.add(pair if server_won == (position.server == 1) else pair[::-1])
    for position in list(indexes):
        indexes.setdefault(position.swap_players(), len(indexes))
    ordered_pairs |= {(high.swap_players(), low.swap_players()) for low, high in ordered_pairs}
    index_pairs = sorted((indexes[low], indexes[high]) for low, high in ordered_pairs)
    return indexes, _OrderConstraints(*np.array(index_pairs).T)


def _count_wins_and_visits(
    matches: Iterable[tuple[MatchFormat, list[StateNode]]], indexes: dict[Position, int]
) -> tuple[Floats, Floats]:
    """Count each match once per visited position, and once more with the players swapped."""
    wins, visits = np.zeros(len(indexes)), np.zeros(len(indexes))
    index_by_node: dict[StateNode, int | None] = {}
    for match_format, nodes in matches:
        for node in nodes[:-1]:
            if node not in index_by_node:
                position = get_table_position(node.position, match_format)
                index_by_node[node] = position and indexes[position]
        visited = [index for node in nodes[:-1] if (index := index_by_node[node]) is not None]
        visits[visited] += 1
        wins[visited] += nodes[-1].winner == 1
    swapped_indexes = [indexes[position.swap_players()] for position in indexes]
    return wins + (visits - wins)[swapped_indexes], visits + visits[swapped_indexes]


def _approximate_isotonic_regression(
    rates: Floats, visits: Floats, constraints: _OrderConstraints
) -> Floats:
    """Approach the monotone table closest to `rates`, in least squares weighted by `visits`.

    Each violated constraint transfers wins from its lower entry to its upper one. An entry's step
    is divided among all its constraints: a set's first score has dozens, and would diverge.
    """
    sensitivity = np.bincount(np.concatenate(constraints), minlength=len(rates)) / visits
    step_sizes = 1 / (sensitivity[constraints.lower] + sensitivity[constraints.upper])
    transfers, smoothed = np.zeros(len(step_sizes)), rates
    for _ in range(_SMOOTHING_ITERATIONS):
        violations = smoothed[constraints.lower] - smoothed[constraints.upper]
        transfers = np.maximum(transfers + step_sizes * violations, 0)
        lost, gained = (np.bincount(indexes, transfers, len(rates)) for indexes in constraints)
        smoothed = rates + (gained - lost) / visits
    return smoothed


def _compute_upper_envelope(rates: Floats, constraints: _OrderConstraints) -> Floats:
    """Return the smallest monotone table that is at least `rates` everywhere."""
    rates = rates.copy()
    while (rates[constraints.lower] > rates[constraints.upper]).any():
        np.maximum.at(rates, constraints.upper, rates[constraints.lower])
    return rates


def _compute_lower_envelope(rates: Floats, constraints: _OrderConstraints) -> Floats:
    reversed_constraints = _OrderConstraints(constraints.upper, constraints.lower)
    return -_compute_upper_envelope(-rates, reversed_constraints)
