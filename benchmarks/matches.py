"""Synthetic matches between the players of the synthetic history."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count, cycle, pairwise
from random import Random
from typing import Any

from benchmarks.synthetic_history import (
    BEST_OF_3,
    SyntheticHistory,
    get_point_winner,
    simulate_best_of_three,
)
from models.solver.probabilities import compute_win_probabilities
from models.tennis.notation import format_score
from models.tennis.types import Tour
from tests.support.feeds.matches import FeedMatch, play_points

MATCHES_PER_EVENT = 8
INITIAL_POINT_COUNT = 40
"""No match is shorter than 48 points, and few are under 100."""


def generate_matches(history: SyntheticHistory, rng: Random, id_prefix: str) -> Iterator[list[Any]]:
    """Yield each match's states, with a market price: scheduled, at 0-0, and after every point."""
    tours = cycle([Tour.ATP, Tour.ATP, Tour.WTA])
    available_players: dict[Tour, list[str]] = {tour: [] for tour in Tour}
    used_pairs = set[frozenset[str]]()

    def select_new_pair(tour: Tour) -> tuple[str, str]:
        """Return an unused pair: the pipeline links two listings of a pair on one day."""
        while True:
            if len(available_players[tour]) < 2:
                available_players[tour] = rng.sample(
                    history.players[tour], len(history.players[tour])
                )
            names = available_players[tour].pop(), available_players[tour].pop()
            if frozenset(names) not in used_pairs:
                used_pairs.add(frozenset(names))
                return names

    for number, tour in zip(count(), tours):
        names = select_new_pair(tour)
        event = f"{id_prefix.title()} Event {number // MATCHES_PER_EVENT}"
        scheduled = FeedMatch(f"{id_prefix}{number}", names, tour, event, price=0.5)
        score_states = simulate_best_of_three(rng)
        winners = [get_point_winner(*pair) for pair in pairwise(score_states)]
        states = play_points(scheduled, winners, score_states[0].server)
        yield [
            scheduled,
            *(replace(state, price=compute_market_price(state), history=()) for state in states),
        ]


def generate_long_matches(
    history: SyntheticHistory, rng: Random, id_prefix: str, match_count: int
) -> list[list[Any]]:
    """Return `match_count` matches that are still in play after 100 points."""
    long_timelines = (
        states for states in generate_matches(history, rng, id_prefix) if len(states) > 120
    )
    return [next(long_timelines) for _ in range(match_count)]


def build_push_payload(state: Any) -> dict[str, object]:
    return {
        "id": state.id,
        "tour": state.tour,
        "players": state.names,
        "tournament": state.tournament,
        "surface": state.surface,
        "format": BEST_OF_3.code,
        "status": state.status,
        "score": format_score(state.score, BEST_OF_3),
        "server": state.server,
    }


def compute_market_price(state: Any) -> float:
    probability = compute_win_probabilities(0.63, 0.63, BEST_OF_3, state.score, state.server).match
    return min(max(round(probability, 2), 0.02), 0.98)
