"""Exact win probabilities at any score from serve-point probabilities, and the inverse."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import NamedTuple

from models.errors import InputError
from models.solver.numerics import Floats, compute_log_odds
from models.solver.plan import EvaluationPlan, Position, combine_probabilities, get_evaluation_plan
from models.tennis.formats import MatchFormat
from models.tennis.scoring import Score
from models.tennis.types import SIDES, Side

_LOG_ODDS_TOLERANCE = 1e-11
_MAX_ITERATIONS = 100


class WinProbabilities(NamedTuple):
    """Player 1's probabilities for the match, the current set and the current game or tiebreak."""

    match: float
    set: float
    game: float


def compute_win_probabilities(
    serve1: float, serve2: float, match_format: MatchFormat, score: Score, server: Side | None
) -> WinProbabilities:
    """Return player 1's win probabilities.

    Unknown points count as 0-0. If `server` is None, both servers are averaged.
    """
    return WinProbabilities(*_solve_score(_solve_plan, serve1, serve2, match_format, score, server))


def compute_match_probabilities(
    serve1: Floats, serve2: Floats, match_format: MatchFormat, score: Score, server: Side | None
) -> Floats:
    """Return player 1's match probability for arrays of serve-point probabilities in (0, 1)."""
    return _solve_score(EvaluationPlan.evaluate_cells, serve1, serve2, match_format, score, server)[
        0
    ]


def _solve_score[T: (float, Floats)](
    evaluate: Callable[[EvaluationPlan, T, T, int], list[T]],
    serve1: T,
    serve2: T,
    match_format: MatchFormat,
    score: Score,
    server: Side | None,
) -> Sequence[T]:
    if server is None:
        first, second = (
            _solve_score(evaluate, serve1, serve2, match_format, score, side) for side in SIDES
        )
        return [(value1 + value2) / 2 for value1, value2 in zip(first, second, strict=True)]
    plan = get_evaluation_plan(match_format)
    indexes = plan.get_cell_indexes(Position.from_score(score, server))
    cells = evaluate(plan, serve1, serve2, max(indexes))
    return combine_probabilities(*itemgetter(*indexes)(cells))


def solve_cells(serve1: float, serve2: float, match_format: MatchFormat) -> list[float]:
    """Validate the serve-point probabilities and return every cell of the format's plan."""
    return _solve_plan(get_evaluation_plan(match_format), serve1, serve2)


def _solve_plan(
    plan: EvaluationPlan, serve1: float, serve2: float, last_index: int | None = None
) -> list[float]:
    if not (0 <= serve1 <= 1 and 0 <= serve2 <= 1):
        field, value = ("serve2", serve2) if 0 <= serve1 <= 1 else ("serve1", serve1)
        raise InputError(f"{field} must be a probability in [0, 1], got {value}", field)
    try:
        return plan.evaluate_cells(float(serve1), float(serve2), last_index)
    except ZeroDivisionError:
        raise InputError(
            f"with serve1={serve1} and serve2={serve2} neither player can lead by two, "
            "so a level set has no end",
            "serve1",
        ) from None


def solve_serve_probabilities(
    match_probability: float, serve_mean: float, match_format: MatchFormat
) -> tuple[float, float]:
    """Return both players' serve-point probabilities, whose mean is `serve_mean`.

    With these values, player 1's win probability at 0-0 equals `match_probability`.
    """
    if not 0 <= match_probability <= 1:
        raise InputError(
            f"match_probability must be in [0, 1], got {match_probability}", "probability"
        )
    if not 0 < serve_mean < 1:
        raise InputError(f"serve_mean must be in (0, 1), got {serve_mean}", "average")
    plan = get_evaluation_plan(match_format)
    start_index = plan.start_index
    edge = solve_edge(
        match_probability,
        lambda edge: plan.evaluate_cells(serve_mean + edge, serve_mean - edge, start_index)[
            start_index
        ],
        max_edge=min(serve_mean, 1 - serve_mean),
    )
    return serve_mean + edge, serve_mean - edge


def solve_edge(
    probability: float, compute_probability: Callable[[float], float], max_edge: float
) -> float:
    """Return the edge in [-max_edge, max_edge] at which `compute_probability` is `probability`.

    The function must be increasing, with f(-edge) = 1 - f(edge). The search solves for the
    underdog, because floats are more precise near 0 than near 1. It works in log-odds, which are
    almost linear in the edge, so a few secant steps suffice; bisection is the fallback.
    """
    if probability > 0.5:
        return -solve_edge(1 - probability, compute_probability, max_edge)
    if probability == 0.5:
        return 0.0
    target = compute_log_odds(probability)
    low, high = -max_edge, 0.0
    previous_edge, previous_residual = 0.0, -target
    # The initial guess affects only the number of steps.
    edge = max_edge * max(target / 16, -0.5)
    for _ in range(_MAX_ITERATIONS):
        residual = compute_log_odds(compute_probability(edge)) - target
        if abs(residual) < _LOG_ODDS_TOLERANCE:
            break
        low, high = (low, edge) if residual > 0 else (edge, high)
        secant = low
        if residual != previous_residual:
            secant = edge - residual * (edge - previous_edge) / (residual - previous_residual)
        previous_edge, previous_residual = edge, residual
        edge = secant if low < secant < high else (low + high) / 2
    return edge
