"""The base of all three in-play models: a weighted mixture of serve-probability pairs."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from models.domain.prior import Evidence, Price, Prior
from models.inplay.state import PlayState
from models.solver.numerics import Floats, Ints, compute_log_odds, compute_logistic
from models.solver.plan import EvaluationPlan, Position, get_evaluation_plan, mix_outcomes
from models.solver.probabilities import solve_cells, solve_serve_probabilities
from models.tennis.formats import MatchFormat
from models.tennis.scoring import get_match_winner, get_server
from models.tennis.types import SIDES, Tour

INTERVAL_MASS = 0.5
"""The posterior mass between a price's `low` and `high`."""
MIN_PROBABILITY = 1e-12
"""The minimum distance from 0 and 1 of the price of an unfinished match."""
ELO_SERVE_AVERAGES = {Tour.ATP: 0.64, Tour.WTA: 0.565}


class StateBatch(NamedTuple):
    """States in one format, as parallel rows."""

    positions: Sequence[Position]
    cell_indexes: Ints
    evidence: Floats

    @classmethod
    def from_states(cls, plan: EvaluationPlan, states: Sequence[PlayState]) -> StateBatch:
        """Build one row for each possible server of each state."""
        positions: list[Position] = []
        row_evidence: list[Evidence] = []
        for state in states:
            for server in state.possible_servers:
                positions.append(Position.from_score(state.score, server))
                row_evidence.append(state.evidence)
        indexes = chain.from_iterable(map(plan.get_cell_indexes, positions))
        cell_indexes = np.fromiter(indexes, dtype=np.intp).reshape(len(positions), -1)
        return cls(positions, cell_indexes, build_evidence_array(row_evidence))


class InPlayModel:
    """Prices one match. A node is one pair of serve-point probabilities in the mixture.

    In this base class the node weights are constant. All probabilities are player 1's. Unknown
    points count as 0-0, and an unknown server gives a weighted mean over both servers.
    """

    def __init__(
        self, prior: Prior | None, plan: EvaluationPlan, table: Floats, weights: Floats
    ) -> None:
        self.prior = prior
        """None for a model with given serve-point probabilities."""
        self.plan = plan
        self.match_format = plan.format
        self.table = table
        """The plan's cell values, with shape (cell, node).

        A match cell is for a match at that node. Any other cell is for a set played at that node,
        and `average_over_drift` converts it.
        """
        self.opening_weights = weights / weights.sum()
        self.batch_key: Hashable = id(self)
        """Models with equal keys can be combined by `stack_models`."""

    def stack_models(self, models: Sequence[Self]) -> Self:
        """Return a model that evaluates each row of a batch as the corresponding model does."""
        return self

    def compute_price(self, state: PlayState) -> Price:
        return compute_prices([(self, state)])[0]

    def compute_probability(self, state: PlayState) -> float:
        """Return the probability of `compute_price` without the cost of its interval."""
        return self.compute_probabilities([state])[0]

    def compute_probabilities(self, states: Sequence[PlayState]) -> list[float]:
        """Return the probability at each state. Several states cost little more than one."""
        return compute_probabilities([(self, state) for state in states])

    def compute_server_weights(self, state: PlayState) -> tuple[float, ...]:
        """Return the probability of each of the rows that `StateBatch` has for `state`.

        Holds are more frequent than breaks, so the order of the games indicates an unknown server.
        """
        if state.server:
            return (1.0,)
        hold_counts = state.evidence.holds_by_first_server
        first_server = get_server(state.score, 1, self.match_format)
        margin = hold_counts[first_server - 1] - hold_counts[2 - first_server]
        weight = float(compute_logistic(margin * self._hold_log_odds)) if margin else 0.5
        return weight, 1 - weight

    @cached_property
    def _hold_log_odds(self) -> float:
        """The mean of both players' log-odds of holding, which hardly depends on the node."""
        rule = self.match_format.get_set_rule(0)
        cells = [self.plan.get_game_cell(rule, (0, 0), (0, 0), server) for server in SIDES]
        hold, break_ = map(compute_log_odds, (self.table[cells] @ self.opening_weights).tolist())
        return (hold - break_) / 2

    def compute_batch_probabilities(self, batch: StateBatch) -> Floats:
        """Return the match probability for each row. No row may be a finished match."""
        by_node = self.compute_node_probabilities(batch)
        return self.mix_nodes(batch, by_node, self.compute_weights(batch.evidence))

    def compute_batch_prices(self, batch: StateBatch) -> Floats:
        """Return the fields of `Price`, with shape (field, row). No row may be a finished match."""
        by_node = self.compute_node_probabilities(batch)
        weights = self.compute_weights(batch.evidence)
        probabilities = self.mix_nodes(batch, by_node, weights)
        interval = self._compute_interval(probabilities, by_node, weights)
        return clip_probabilities(np.array([probabilities, *interval]))

    def compute_node_probabilities(self, batch: StateBatch) -> Floats:
        """Return the match probabilities, with shape (row, node)."""
        game, set_if_won, set_if_lost, match_if_won, match_if_lost = self.table[
            batch.cell_indexes.T
        ]
        current_set = mix_outcomes(game, set_if_won, set_if_lost)
        current_set = self.average_over_drift(current_set, batch.positions)
        return mix_outcomes(current_set, match_if_won, match_if_lost)

    def average_over_drift(self, values: Floats, positions: Sequence[Position]) -> Floats:
        """Convert `values` for each node of the current set to their mean at each match node.

        `values` has shape (row, node). `positions` has one item per row, or one for all rows.
        """
        return values

    def compute_weights(self, evidence: Floats) -> Floats:
        """Return the node weights, which sum to 1, for each row of `evidence`."""
        return np.tile(self.opening_weights, (len(evidence), 1))

    def mix_nodes(self, batch: StateBatch, by_node: Floats, weights: Floats) -> Floats:
        """Return each row's price, given its match probability and weight at each node."""
        return clip_probabilities(self._adjust_mean(batch, np.vecdot(by_node, weights)))

    def _adjust_mean(self, batch: StateBatch, mean: Floats) -> Floats:
        """Convert the weighted mean of the nodes' match probabilities to the price."""
        return mean

    def _compute_interval(
        self, probabilities: Floats, by_node: Floats, weights: Floats
    ) -> tuple[Floats, Floats]:
        return probabilities, probabilities


type ModelState = tuple[InPlayModel, PlayState]


def compute_prices(model_states: Sequence[ModelState]) -> list[Price]:
    """Return each model's price at its state. Many matches share one evaluation."""
    rows = _evaluate_states(model_states, InPlayModel.compute_batch_prices, len(Price._fields))
    return [Price(value, min(low, value), max(high, value)) for value, low, high in rows]


def compute_probabilities(model_states: Sequence[ModelState]) -> list[float]:
    """Return the probabilities of `compute_prices` without the cost of their intervals."""
    rows = _evaluate_states(model_states, InPlayModel.compute_batch_probabilities, 1)
    return [probability for (probability,) in rows]


def _evaluate_states(
    model_states: Sequence[ModelState],
    evaluate_batch: Callable[[InPlayModel, StateBatch], Floats],
    value_count: int,
) -> list[list[float]]:
    """Return `value_count` probabilities for each state, with one batch for each `batch_key`."""
    results: list[list[float]] = []
    groups = defaultdict[Hashable, list[tuple[int, InPlayModel, PlayState]]](list)
    for index, (model, state) in enumerate(model_states):
        winner = get_match_winner(state.score, model.match_format)
        results.append([float(winner == 1)] * value_count)
        if winner is None:
            groups[model.batch_key].append((index, model, state))
    for group in groups.values():
        models = [model for _, model, state in group for _ in state.possible_servers]
        batch = StateBatch.from_states(models[0].plan, [state for _, _, state in group])
        values = evaluate_batch(models[0].stack_models(models), batch)
        rows = iter(values.reshape(value_count, -1).T.tolist())
        for index, model, state in group:
            results[index] = row = next(rows)
            if state.server is None:
                weights = model.compute_server_weights(state)
                pairs = zip(row, next(rows), strict=True)
                results[index] = [math.sumprod(pair, weights) for pair in pairs]
    return results


def build_elo_model(prior: Prior, match_format: MatchFormat) -> InPlayModel:
    """Build the `elo` model: one constant node that reproduces the pre-match probability."""
    serve_mean = ELO_SERVE_AVERAGES[prior.tour]
    table = build_probability_table([prior.probability], serve_mean, match_format)
    return InPlayModel(prior, get_evaluation_plan(match_format), table, np.ones(1))


def build_probability_table(
    opening_probabilities: Sequence[float], serve_mean: float, match_format: MatchFormat
) -> Floats:
    """Return a table of cell values with one node for each of `opening_probabilities`."""
    serve_pairs = (
        solve_serve_probabilities(probability, serve_mean, match_format)
        for probability in opening_probabilities
    )
    return np.array([solve_cells(*pair, match_format) for pair in serve_pairs]).T.copy()


def build_evidence_array(evidence: Sequence[Evidence]) -> Floats:
    """Return one row for each item: its counts in field order, less `holds_by_first_server`."""
    counts = chain.from_iterable(chain.from_iterable(evidence))
    return np.fromiter(counts, dtype=float).reshape(len(evidence), -1)[:, :-2]


def clip_probabilities(probabilities: Floats) -> Floats:
    above_minimum = np.maximum(probabilities, MIN_PROBABILITY)
    return np.minimum(above_minimum, 1 - MIN_PROBABILITY)
