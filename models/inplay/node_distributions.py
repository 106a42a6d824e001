"""The distributions of the rest of a match at each model node, and their weighted sums.

A count over the match is a sum over its sets, so its distribution is a convolution. Distributions
are therefore kept as discrete Fourier transforms, in which a convolution is a product. Solutions
at the start of a set are cached, and shared by all models that have the same table.
"""

from collections import defaultdict
from functools import lru_cache
from threading import Lock
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from models.inplay.model import InPlayModel
from models.solver.numerics import Floats
from models.solver.plan import EvaluationPlan, Position
from models.tennis.formats import MatchFormat, SetRule
from models.tennis.scoring import (
    get_race_winner,
    get_set_winner,
    get_tiebreak_server,
    increment_count,
)
from models.tennis.types import SIDES, Pair, Side, get_opponent

MAX_REMAINING_SET_GAMES = 100
"""An advantage set that is undecided after this many further games ends with the next two."""
_MAX_CACHE_BYTES = 96 * 2**20

type Transform = NDArray[np.complexfloating]


class SetOutcomes(NamedTuple):
    """The final scores of a set that share its winner and the first server of the next set."""

    winner: Side
    next_server: Side
    scores: tuple[Pair, ...]
    probabilities: Floats
    """Has shape (score, node)."""


class NodeDistributions(NamedTuple):
    current_set: list[SetOutcomes]
    set_winners: list[tuple[Side, ...]]
    """Every possible sequence of the winners of the remaining sets."""
    set_winner_probabilities: Floats
    """Has shape (sequence, node)."""
    transform: Transform
    """Has shape (match winner, node, frequency), or (frequency,) if it is a weighted sum."""


def compute_node_distributions(
    model: InPlayModel, position: Position, weights: Floats
) -> NodeDistributions:
    """The result's transform is summed with `weights`, which has shape (match winner, node)."""
    if position.games == position.points == (0, 0):
        distributions, _ = _solve_set_start(model, position)
        transforms = distributions.transform.reshape(weights.size, -1)
        return distributions._replace(transform=weights.ravel() @ transforms)
    return _solve_position(model, position, weights)


def invert_match_games(transform: Transform, match_format: MatchFormat) -> Floats:
    """Return the distributions of the total and of player 1's margin, as two rows.

    Both count the games not yet completed; a tiebreak is one game. A negative margin is a
    negative index.
    """
    return np.fft.irfft(_split_by_count(transform)[:2], _get_transform_length(match_format))


def invert_player_games(transform: Transform, match_format: MatchFormat) -> Floats:
    """Return the distribution of each player's remaining games, as two rows."""
    return np.fft.irfft(_split_by_count(transform)[2:], _get_transform_length(match_format))


def get_no_tiebreak_probability(transform: Transform) -> float:
    return float(transform[-1].real)


def is_tiebreak_set(score: Pair, rule: SetRule) -> bool:
    """Return whether a set with this final `score` had a tiebreak. A match tiebreak is not one."""
    if rule.tiebreak_at is None or rule.is_match_tiebreak:
        return False
    return min(score) >= rule.tiebreak_at


# Both caches are keyed by an object's id. Each value references the object, so that the id cannot
# be reused while the entry exists.
@cached(
    LRUCache(_MAX_CACHE_BYTES, getsizeof=lambda entry: _estimate_size(*entry)),
    key=lambda model, position: (id(model.table), position),
    lock=Lock(),
)
def _solve_set_start(
    model: InPlayModel, position: Position
) -> tuple[NodeDistributions, InPlayModel]:
    return _solve_position(model, position), model


@cached(
    LRUCache(maxsize=16),
    key=lambda plan, table, rule, position: (id(table), rule, position[1:]),
    lock=Lock(),
)
def _solve_set(
    plan: EvaluationPlan, table: Floats, rule: SetRule, position: Position
) -> tuple[list[SetOutcomes], Floats]:
    return _compute_set_outcomes(plan, table, rule, position), table


def _split_by_count(transform: Transform) -> Transform:
    return transform[:-1].reshape(4, -1)


def _estimate_size(distributions: NodeDistributions, model: InPlayModel) -> int:
    """Include a share of the model's table, which the entry keeps in memory."""
    return distributions.transform.nbytes + model.table.nbytes // 4


def _solve_position(
    model: InPlayModel, position: Position, weights: Floats | None = None
) -> NodeDistributions:
    match_format, table = model.match_format, model.table
    rule = match_format.get_set_rule(sum(position.sets))
    current_set = [
        item._replace(probabilities=model.average_over_drift(item.probabilities, [position]))
        for item in _solve_set(model.plan, table, rule, position)[0]
    ]
    length = _get_transform_length(match_format)
    frequency_count = 4 * (length // 2 + 1) + 1
    shape = (2, table.shape[1], frequency_count) if weights is None else (frequency_count,)
    transform = np.zeros(shape, dtype=complex)
    set_probabilities: dict[Side, Floats] = {}
    for winner, next_server, scores, probabilities in current_set:
        set_probabilities[winner] = set_probabilities.get(winner, 0) + probabilities.sum(axis=0)
        score_transforms = _transform_scores(scores, position.games, rule, length)
        if rest := _solve_next_set(model, increment_count(position.sets, winner), next_server):
            rest_transform = rest.transform
        else:
            rest_transform = np.zeros((2, table.shape[1], 1), dtype=complex)
            rest_transform[winner - 1] = 1
        if weights is None:
            transform += rest_transform * (probabilities.T @ score_transforms)
        else:
            # The same product. Summing over the nodes first avoids its large intermediate arrays.
            joint = probabilities * weights[:, np.newaxis]
            by_score: Transform = joint @ rest_transform
            transform += np.sum(by_score * score_transforms, axis=(0, 1))
    sequences: list[tuple[Side, ...]] = []
    rows = []
    for side, probability in set_probabilities.items():
        # The first server does not affect who wins a set.
        if rest := _solve_next_set(model, increment_count(position.sets, side), 1):
            sequences += [(side, *sequence) for sequence in rest.set_winners]
            rows.append(rest.set_winner_probabilities * probability)
        else:
            sequences.append((side,))
            rows.append(probability[np.newaxis])
    return NodeDistributions(current_set, sequences, np.concatenate(rows), transform)


def _solve_next_set(model: InPlayModel, sets: Pair, server: Side) -> NodeDistributions | None:
    """Return None if the match is over at `sets`."""
    if get_race_winner(sets, model.match_format.sets_to_win, min_lead=1):
        return None
    return _solve_set_start(model, Position(sets, (0, 0), (0, 0), server))[0]


def _compute_set_outcomes(
    plan: EvaluationPlan, table: Floats, rule: SetRule, position: Position
) -> list[SetOutcomes]:
    _, games, points, server = position
    game_probability = table[plan.get_game_cell(rule, games, points, server)]
    if games == (rule.tiebreak_at, rule.tiebreak_at):
        server = get_tiebreak_server(server, sum(points))
    finished: dict[tuple[Side, Side], dict[Pair, Floats]] = defaultdict(dict)
    unfinished: dict[Pair, Floats] = {games: np.ones(table.shape[1])}
    for _ in range(_get_game_limit(plan.format)):
        reached: dict[Pair, Floats] = {}
        for games, probability in unfinished.items():
            won = probability * game_probability
            for side, mass in zip(SIDES, (won, probability - won), strict=True):
                next_games = increment_count(games, side)
                reached[next_games] = reached[next_games] + mass if next_games in reached else mass
        unfinished, server = {}, get_opponent(server)
        for games, probability in reached.items():
            if winner := get_set_winner(games, rule):
                finished[winner, server][games] = probability
            else:
                unfinished[games] = probability
        if not unfinished:
            break
        # The scores that remain have the same game count, so either all are tiebreaks or none is.
        game_probability = table[plan.get_game_cell(rule, next(iter(unfinished)), (0, 0), server)]
    for games, probability in unfinished.items():
        won = probability * table[plan.get_set_cell(rule, games, server)]
        final_scores = (games[1] + 2, games[1]), (games[0], games[0] + 2)
        next_server = get_opponent(server) if sum(games) % 2 else server
        for winner, score, mass in zip(SIDES, final_scores, (won, probability - won), strict=True):
            by_score = finished[winner, next_server]
            by_score[score] = by_score.get(score, 0) + mass
    return [
        SetOutcomes(winner, next_server, tuple(by_score), np.array(list(by_score.values())))
        for (winner, next_server), by_score in finished.items()
    ]


def _get_game_limit(match_format: MatchFormat) -> int:
    """Halve the limit if there can be five advantage sets, to bound the transforms' memory."""
    is_unbounded = match_format.best_of == 5 and match_format.regular.tiebreak_at is None
    return MAX_REMAINING_SET_GAMES // (2 if is_unbounded else 1)


@lru_cache(maxsize=64)
def _get_transform_length(match_format: MatchFormat) -> int:
    """Return an odd length that exceeds every game count, and twice every margin."""
    rules = map(match_format.get_set_rule, range(match_format.best_of))
    return 1 + sum(
        _get_game_limit(match_format) + 4
        if rule.tiebreak_at is None
        else 2 * (rule.tiebreak_at + 1)
        for rule in rules
    )


@cached(LRUCache(_MAX_CACHE_BYTES // 12, getsizeof=lambda rows: rows.nbytes), lock=Lock())
def _transform_scores(
    scores: tuple[Pair, ...], games: Pair, rule: SetRule, length: int
) -> Transform:
    """Return the transform of each of a set's final `scores`, counted from `games`.

    A row has the frequencies of the total, the margin and each player's games, then 0 for a
    tiebreak or else 1.
    """
    games1, games2 = np.subtract(scores, games).T
    counts = np.column_stack([games1 + games2, games1 - games2, games1, games2])
    exponents = np.outer(counts, np.arange(length // 2 + 1)).reshape(len(scores), -1)
    phases = np.exp(exponents * (-2j * np.pi / length))
    has_no_tiebreak = [not is_tiebreak_set(score, rule) for score in scores]
    return np.column_stack([phases, has_no_tiebreak])
