"""Forecasts beyond the match price, and the decomposition of the price into contributions."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Literal, NamedTuple

import numpy as np

from models.domain.prior import Evidence, Price
from models.inplay.distributions import MatchDistributions, compute_distributions
from models.inplay.mixture import ReweightedMixture
from models.inplay.model import (
    InPlayModel,
    ModelState,
    StateBatch,
    build_evidence_array,
    compute_probabilities,
)
from models.inplay.state import OPENING_STATE, PlayState, apply_game, apply_point
from models.solver.advance import compute_advance_probability
from models.solver.numerics import Floats
from models.solver.plan import get_evaluation_plan, mix_outcomes
from models.solver.probabilities import solve_cells
from models.tennis.formats import MatchFormat
from models.tennis.scoring import Score, get_match_winner, is_in_tiebreak
from models.tennis.types import SIDES, Side

TREE_DEPTH = 3
_TREE_PARENT_COUNT = 2**TREE_DEPTH - 1

type GameOutcome = Literal["hold", "break", "tiebreak"]


class ConditionalPrices(NamedTuple):
    """Player 1's probability of winning the next point or game, and the price in each case."""

    probability: float
    if_won: float
    if_lost: float
    state_if_won: PlayState
    state_if_lost: PlayState


class ServeStatistics(NamedTuple):
    """One player's serve-point probability and observed counts. The API uses the field names."""

    expected: float
    """The estimate before the match."""
    now: float
    """The estimate given the evidence."""
    points_won: int
    points_played: int
    holds: int
    breaks: int


class GameBranch(NamedTuple):
    """One outcome of a future game, and the outcomes of the game after it."""

    winner: Side
    outcome: GameOutcome | None
    """None for a game whose server is unknown."""
    game_probability: float
    """The probability that `winner` wins this game, given that it is reached."""
    score: Score
    server: Side | None
    match_probability: float
    branches: tuple[GameBranch, ...]


@dataclass(frozen=True, slots=True)
class Outlook:
    """All probabilities are player 1's. For a finished match they all equal its result."""

    price: Price
    advance_probability: float
    set: float
    prices_after_set: tuple[float, float]
    """The match probability given that the current set is won, and given that it is lost."""
    next_game: ConditionalPrices
    next_point: ConditionalPrices
    distributions: MatchDistributions
    serving: tuple[ServeStatistics, ServeStatistics]
    tree: tuple[GameBranch, ...]
    explanation: dict[str, float]
    """Contributions whose sum is the price minus 0.5."""

    @property
    def game(self) -> float:
        return self.next_game.probability

    @property
    def importance(self) -> float:
        return max(0.0, self.next_point.if_won - self.next_point.if_lost)


def compute_outlook(model: InPlayModel, state: PlayState) -> Outlook:
    match_format = model.match_format
    winner = get_match_winner(state.score, match_format)
    mixture = None if winner else ReweightedMixture(model, state)
    point_probability, game_probability, set_probability = (
        _compute_next_outcomes(model, state, mixture) if mixture else (float(winner == 1),) * 3
    )
    tree_states = _list_tree_states(state, match_format)
    point_states = [apply_point(side, state, match_format) for side in SIDES]
    server_evidence = Evidence(holds_by_first_server=state.evidence.holds_by_first_server)
    states = [OPENING_STATE, state._replace(evidence=server_evidence), *point_states, *tree_states]
    opening, score_only, if_point_won, if_point_lost, *tree_prices = model.compute_probabilities(
        states
    )
    weights = model.compute_weights(build_evidence_array([state.evidence]))[0]
    price, distributions = model.compute_price(state), compute_distributions(model, state, mixture)
    retirements = model.prior.retirement_probabilities if model.prior else (0.0, 0.0)
    if_set_won, if_set_lost = (
        distributions.compute_price_after_set(len(state.score.sets), side) for side in SIDES
    )
    return Outlook(
        price=price,
        advance_probability=compute_advance_probability(
            price.probability, retirements, state.score, match_format
        ),
        set=set_probability,
        prices_after_set=(
            price.probability if if_set_won is None else if_set_won,
            price.probability if if_set_lost is None else if_set_lost,
        ),
        next_game=ConditionalPrices(
            game_probability, tree_prices[1], tree_prices[2], tree_states[1], tree_states[2]
        ),
        next_point=ConditionalPrices(point_probability, if_point_won, if_point_lost, *point_states),
        distributions=distributions,
        serving=(
            _compute_serve_statistics(model, state.evidence, weights, 1),
            _compute_serve_statistics(model, state.evidence, weights, 2),
        ),
        tree=_build_game_tree(model, tree_states, tree_prices),
        explanation=_explain_price(model, opening, score_only, tree_prices[0]),
    )


def compute_fixed_serve_outlook(
    serve1: float, serve2: float, match_format: MatchFormat, score: Score, server: Side | None
) -> Outlook:
    """Return the outlook for two known, constant serve-point probabilities."""
    table = np.array(solve_cells(serve1, serve2, match_format))[:, np.newaxis]
    model = InPlayModel(None, get_evaluation_plan(match_format), table, np.ones(1))
    return compute_outlook(model, PlayState(score, server, Evidence()))


def compute_importances(model_states: Sequence[ModelState]) -> list[float]:
    """Return the difference between the prices after winning and after losing each next point."""
    prices = compute_probabilities(
        [
            (model, apply_point(side, state, model.match_format))
            for model, state in model_states
            for side in SIDES
        ]
    )
    return [max(0.0, if_won - if_lost) for if_won, if_lost in batched(prices, 2, strict=True)]


def _compute_next_outcomes(
    model: InPlayModel, state: PlayState, mixture: ReweightedMixture
) -> tuple[float, float, float]:
    """Return player 1's probabilities of winning the current point, game and set."""
    plan, table = model.plan, model.table
    game, set_if_won, set_if_lost = table[mixture.batch.cell_indexes.T[:3]]
    servers = [position.server for position in mixture.batch.positions]
    point = table[[plan.get_point_cell(server) for server in servers]]
    states_if_won = [
        apply_point(1, state._replace(server=server), model.match_format) for server in servers
    ]
    current_set, certainty = mix_outcomes(game, set_if_won, set_if_lost), np.ones_like(point)
    set_if_point_won = certainty
    if len(states_if_won[0].score.sets) == len(state.score.sets):
        batch_if_won = StateBatch.from_states(plan, states_if_won)
        set_if_point_won = mix_outcomes(*table[batch_if_won.cell_indexes.T[:3]])
    return (
        mixture.compute_event_probabilities(point, set_if_point_won)[0],
        _compute_game_probabilities(model, mixture)[0],
        mixture.compute_event_probabilities(current_set, certainty)[0],
    )


def _compute_serve_statistics(
    model: InPlayModel, evidence: Evidence, weights: Floats, side: Side
) -> ServeStatistics:
    player1_point = model.table[model.plan.get_point_cell(side)]
    serve = player1_point if side == 1 else 1 - player1_point
    index = side - 1
    return ServeStatistics(
        expected=float(model.opening_weights @ serve),
        now=float(weights @ serve),
        points_won=evidence.serve_won[index],
        points_played=evidence.serve_won[index] + evidence.serve_lost[index],
        holds=evidence.holds[index],
        breaks=evidence.breaks[index],
    )


def _list_tree_states(state: PlayState, match_format: MatchFormat) -> list[PlayState]:
    """Return the states after each game. Index i has its children at 2i + 1 and 2i + 2."""
    states = [state]
    for index in range(_TREE_PARENT_COUNT):
        states += [apply_game(side, states[index], match_format) for side in SIDES]
    return states


def _build_game_tree(
    model: InPlayModel, states: Sequence[PlayState], prices: Sequence[float]
) -> tuple[GameBranch, ...]:
    match_format = model.match_format
    parents = {
        index: parent
        for index, parent in enumerate(states[:_TREE_PARENT_COUNT])
        if not get_match_winner(parent.score, match_format)
    }
    if not parents:
        return ()
    mixture = ReweightedMixture(model, *parents.values())
    game_probabilities = dict(
        zip(parents, _compute_game_probabilities(model, mixture), strict=True)
    )

    def build_branches(index: int) -> tuple[GameBranch, ...]:
        if (probability := game_probabilities.get(index)) is None:
            return ()
        return tuple(
            GameBranch(
                winner=side,
                outcome=_classify_game(states[index], side, match_format),
                game_probability=probability if side == 1 else 1 - probability,
                score=states[2 * index + side].score,
                server=states[2 * index + side].server,
                match_probability=prices[2 * index + side],
                branches=build_branches(2 * index + side),
            )
            for side in SIDES
        )

    return build_branches(0)


def _compute_game_probabilities(model: InPlayModel, mixture: ReweightedMixture) -> list[float]:
    game, set_if_won = model.table[mixture.batch.cell_indexes.T[:2]]
    return mixture.compute_event_probabilities(game, set_if_won)


def _classify_game(state: PlayState, winner: Side, match_format: MatchFormat) -> GameOutcome | None:
    if is_in_tiebreak(state.score, match_format):
        return "tiebreak"
    if state.server is None:
        return None
    return "hold" if state.server == winner else "break"


def _explain_price(
    model: InPlayModel, opening: float, score_only: float, price: float
) -> dict[str, float]:
    """Return the contributions to the price. Their keys are documented API values.

    `score_only` is the price at the current score without the evidence of the serving.
    """
    if model.prior is None:
        return {"serve_chances": opening - 0.5, "score": score_only - opening}
    prematch = dict(model.prior.contributions) or {"ratings": model.prior.probability - 0.5}
    # The `beta` model's opening price differs from its base probability, due to its win rates.
    prematch["other"] = prematch.get("other", 0.0) + opening - 0.5 - sum(prematch.values())
    return prematch | {"score": score_only - opening, "serving": price - score_only}
