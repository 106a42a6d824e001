"""Time one price, against the textbook recursion."""

import math
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from itertools import pairwise
from random import Random
from statistics import median
from typing import Any

from app.ratings.rating_set import load_bundled_rating_set
from benchmarks.report import Report, build_min_target
from benchmarks.synthetic_history import BEST_OF_3, get_point_winner, simulate_best_of_three
from benchmarks.textbook import compute_textbook_probability
from models.domain.observation import MatchConditions
from models.domain.prior import Evidence, Prior
from models.inplay.forecast import get_inplay_model
from models.inplay.state import PlayState, add_point_evidence
from models.parameters.store import ParameterStore
from models.solver.probabilities import compute_win_probabilities
from models.tennis.scoring import LOVE_ALL
from models.tennis.types import Level, ModelName, Surface, Tour

ROUND_COUNT = 15


def time_prices(report: Report, rng: Random) -> None:
    report.print_heading("Prices")
    ratings, today = load_bundled_rating_set(), datetime.now(UTC).date()
    players = sorted(ratings.get_tour_ratings(Tour.ATP).players)
    conditions = MatchConditions("", Level.TOUR, Surface.HARD, False, BEST_OF_3)

    def sample_serve_probabilities() -> tuple[float, float]:
        return rng.uniform(0.5, 0.75), rng.uniform(0.5, 0.75)

    def compute_exact_probability(serve1: float, serve2: float) -> float:
        return compute_win_probabilities(serve1, serve2, BEST_OF_3, LOVE_ALL, 1).match

    sample = sample_serve_probabilities()
    if not math.isclose(
        compute_textbook_probability(*sample), compute_exact_probability(*sample), abs_tol=1e-12
    ):
        raise SystemExit(f"the two methods disagree at {sample}")
    textbook, solves, updates = [], [], []
    for _ in range(ROUND_COUNT):
        first, second = rng.sample(players, 2)
        prior = ratings.compute_prior(ModelName.NETCORD, Tour.ATP, first, second, conditions, today)
        textbook.append(
            measure_mean_seconds(
                compute_textbook_probability, [sample_serve_probabilities() for _ in range(3)]
            )
        )
        solves.append(
            measure_mean_seconds(
                compute_exact_probability, [sample_serve_probabilities() for _ in range(200)]
            )
        )
        updates.append(
            measure_mean_seconds(
                _price_state, [(prior, state) for state in _simulate_play_states(rng)]
            )
        )
    baseline = median(textbook)
    report.add_result("textbook solve", 1e3 * baseline, "ms")
    for name, seconds, factor in (
        ("exact price for new serve probabilities", median(solves), 100),
        ("update of a live match, with its interval", median(updates), 20),
    ):
        report.add_result(
            name,
            baseline / seconds,
            "× as fast",
            build_min_target(factor),
            f"{1e6 * seconds:.0f} µs",
        )


def _simulate_play_states(rng: Random) -> list[PlayState]:
    """Return the states of a whole match, so that the timing includes building its model."""
    score_states, evidence = simulate_best_of_three(rng), Evidence()
    play_states = [PlayState(*score_states[0], evidence)]
    for before, after in pairwise(score_states):
        evidence = add_point_evidence(evidence, before.server, get_point_winner(before, after))
        play_states.append(PlayState(*after, evidence))
    return play_states


def _price_state(prior: Prior, state: PlayState) -> None:
    get_inplay_model(prior, BEST_OF_3, ParameterStore()).compute_price(state)


def measure_mean_seconds(
    function: Callable[..., object], cases: Sequence[tuple[Any, ...]]
) -> float:
    start_time = time.perf_counter()
    for case in cases:
        function(*case)
    return (time.perf_counter() - start_time) / len(cases)
