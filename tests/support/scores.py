"""Hypothesis strategies for formats and scores, and an independent brute-force solver."""

from collections import Counter, defaultdict

from hypothesis import strategies as st

from models.domain.prior import Evidence
from models.inplay.state import PlayState, apply_point
from models.solver.plan import Position
from models.tennis.formats import FORMAT_NAMES, parse_format
from models.tennis.scoring import LOVE_ALL, get_match_winner, play_point
from models.tennis.types import SIDES, get_opponent

BEST_OF_THREE = parse_format("SET3-S:6/TB7")
LARGEST_FORMATS = ("SET5-S:12/TB21@12-F:12", "SET5-S:12", "SET5-S:2/TB21@12-F:12/TB21")
MAX_SIMULATED_POINTS = 700
MIN_STATE_PROBABILITY = 1e-14


@st.composite
def _set_codes(draw):
    tiebreak_code = f"TB{draw(st.integers(2, 12))}"
    games = draw(st.integers(2, 8))
    games_code = f"{games}{draw(st.sampled_from(['', 'NOAD']))}"
    tiebreak_at = draw(st.integers(games - 1, games + 2))
    codes = [f"{games_code}/{tiebreak_code}@{tiebreak_at}", games_code, tiebreak_code]
    return draw(st.sampled_from(codes))


match_formats = st.one_of(
    st.sampled_from(list(FORMAT_NAMES)),
    st.builds("SET{}-S:{}-F:{}".format, st.sampled_from([1, 3, 5]), _set_codes(), _set_codes()),
).map(parse_format)


@st.composite
def unfinished_states(draw):
    """Draw a format and a reachable state. High serve probabilities produce tiebreaks."""
    match_format, rng = draw(match_formats), draw(st.randoms(use_true_random=True))
    serve_probability = draw(st.sampled_from([0.5, 0.65, 0.85]))
    states = [PlayState(LOVE_ALL, rng.choice(SIDES), Evidence())]
    while (
        not get_match_winner(states[-1].score, match_format) and len(states) < MAX_SIMULATED_POINTS
    ):
        server = states[-1].server
        winner = server if rng.random() < serve_probability else get_opponent(server)
        states.append(apply_point(winner, states[-1], match_format))
    return match_format, rng.choice(states[:-1])


def mirror_state(state):
    evidence = Evidence(*(pair[::-1] for pair in state.evidence))
    server = state.server and get_opponent(state.server)
    return PlayState(state.score.swap_players(), server, evidence)


def enumerate_states(match_format):
    """Return a state for each unfinished position, with the evidence of a shortest path to it.

    The breadth-first search is limited to 12 points and 14 games per player.
    """
    states = [PlayState(LOVE_ALL, server, Evidence()) for server in SIDES]
    visited = {Position.from_score(state.score, state.server) for state in states}
    for state in states:
        for winner in SIDES:
            successor = apply_point(winner, state, match_format)
            position = Position.from_score(successor.score, successor.server)
            if position in visited or get_match_winner(successor.score, match_format):
                continue
            if max(position.points) <= 12 and max(position.games) <= 14:
                visited.add(position)
                states.append(successor)
    return states


def compute_final_score_probabilities(serve1, serve2, match_format, score, server):
    """Return the probability of each final score, by expanding every point.

    `serve1` and `serve2` are serve-point probabilities. States below MIN_STATE_PROBABILITY are
    discarded.
    """
    frontier, final_scores = {(score, server): 1.0}, Counter()
    while frontier:
        successors = defaultdict(float)
        for (score, server), probability in frontier.items():
            player1_probability = serve1 if server == 1 else 1 - serve2
            for winner, point_probability in (1, player1_probability), (2, 1 - player1_probability):
                next_score, next_server = play_point(score, server, winner, match_format)
                if get_match_winner(next_score, match_format):
                    final_scores[next_score] += probability * point_probability
                else:
                    successors[next_score, next_server] += probability * point_probability
        frontier = {state: p for state, p in successors.items() if p > MIN_STATE_PROBABILITY}
    return final_scores
