"""Simulated matches with realistic timing, as a late scoreboard and a late market report them."""

import math
from bisect import bisect_right
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import NamedTuple

from models.domain.prior import Evidence
from models.inplay.state import PlayState, apply_point
from models.solver.probabilities import solve_serve_probabilities
from models.tennis.scoring import LOVE_ALL, get_match_winner, is_in_tiebreak
from models.tennis.types import SIDES, get_opponent
from tests.support.scores import BEST_OF_THREE

POINT_SECONDS_RANGE = (18, 50)
CHANGE_OF_ENDS_SECONDS, CHANGEOVER_SECONDS, SET_BREAK_SECONDS = 20, 70, 110
POLL_INTERVAL_SECONDS = 5
QUOTE_REPEAT_SECONDS = 30
MAX_JITTER_SECONDS = 15
MAX_MARKET_NOISE = 0.01


class Scenario(NamedTuple):
    delay_seconds: int
    """The mean delay of the scoreboard or, if negative, of the market."""
    has_points: bool = True
    """Otherwise the scoreboard reports games only, and no server."""
    market_error: float = 0.0
    """The market's constant error, in favour of a random player."""


def simulate_records(fake_match, model, scenario, rng):
    """Return (seconds from the start, observation or quote) until the last point, in time order.

    The market knows every point and the server. Its price is the model's, with noise.
    """
    states = _simulate_states(model.prior.probability, rng)
    durations = (_sample_point_seconds(*pair, rng) for pair in pairwise([states[0], *states[:-1]]))
    times = list(accumulate(durations, initial=0))
    score_times = _sample_arrival_times(times, scenario.delay_seconds, rng)
    price_times = _sample_arrival_times(times, -scenario.delay_seconds, rng)
    observations, previous_score = {}, None
    for seconds, (score, server, _) in zip(score_times, states, strict=True):
        if not scenario.has_points:
            score, server = replace(score, points=None), None
        if score != previous_score:
            observations[seconds] = fake_match.build_observation(
                score, server, has_points=scenario.has_points
            )
        previous_score = score
    error = scenario.market_error * rng.choice((-1, 1))
    quotes = []
    for probability in model.compute_probabilities(states):
        midpoint = round(probability + error + rng.uniform(-1, 1) * MAX_MARKET_NOISE, 2)
        quotes.append(fake_match.build_quote(min(max(midpoint, 0.02), 0.98)))
    # Of the polls that repeat a quote, only these can change a signal.
    poll_times = {*price_times, *(seconds + POLL_INTERVAL_SECONDS for seconds in observations)}
    poll_times |= set(range(price_times[0], score_times[-1], QUOTE_REPEAT_SECONDS))
    records = list(observations.items()) + [
        (seconds, quotes[bisect_right(price_times, seconds) - 1])
        for seconds in poll_times
        if seconds >= price_times[0]
    ]
    return sorted(records, key=lambda record: record[0])


def _simulate_states(probability, rng):
    """Return the state before each point."""
    serve_probabilities = solve_serve_probabilities(
        probability, rng.uniform(0.56, 0.66), BEST_OF_THREE
    )
    states = [PlayState(LOVE_ALL, rng.choice(SIDES), Evidence())]
    while not get_match_winner((state := states[-1]).score, BEST_OF_THREE):
        is_won_by_server = rng.random() < serve_probabilities[state.server - 1]
        winner = state.server if is_won_by_server else get_opponent(state.server)
        states.append(apply_point(winner, state, BEST_OF_THREE))
    return states[:-1]


def _sample_point_seconds(previous_state, state, rng):
    """Return the time from reaching `state` until the end of its point, including any break."""
    score, break_seconds = state.score, 0
    if score.sets != previous_state.score.sets:
        break_seconds = SET_BREAK_SECONDS
    elif score.games != previous_state.score.games and sum(score.games) % 2:
        break_seconds = CHANGE_OF_ENDS_SECONDS if sum(score.games) == 1 else CHANGEOVER_SECONDS
    elif is_in_tiebreak(score, BEST_OF_THREE) and sum(score.points) % 6 == 0:
        break_seconds = CHANGE_OF_ENDS_SECONDS
    return break_seconds + rng.uniform(*POINT_SECONDS_RANGE)


def _sample_arrival_times(times, delay_seconds, rng):
    """Return the time of the first poll that shows each event. A negative delay counts as none."""
    if delay_seconds > 0:
        times = [time + delay_seconds + rng.uniform(-1, 1) * MAX_JITTER_SECONDS for time in times]
    return [
        math.ceil(time / POLL_INTERVAL_SECONDS) * POLL_INTERVAL_SECONDS
        for time in accumulate(times, max)
    ]
