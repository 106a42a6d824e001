import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.errors import InputError
from models.solver.probabilities import (
    compute_match_probabilities,
    compute_win_probabilities,
    solve_serve_probabilities,
)
from models.tennis.formats import parse_format
from models.tennis.notation import parse_score
from models.tennis.scoring import LOVE_ALL, get_match_winner, play_game, play_point
from models.tennis.types import SIDES, get_opponent
from tests.support.scores import (
    BEST_OF_THREE,
    compute_final_score_probabilities,
    match_formats,
    unfinished_states,
)

serve_probabilities = st.floats(0.02, 0.98)


def solve_score(serve1, serve2, format_code, score_text, server):
    match_format = parse_format(format_code)
    score = parse_score(score_text, match_format)
    return compute_win_probabilities(serve1, serve2, match_format, score, server)


def solve_next_scores(serve1, serve2, match_format, state, play):
    """Return player 1's match probability after winning and after losing with `play`."""
    next_scores = (play(state.score, state.server, winner, match_format) for winner in SIDES)
    return [
        compute_win_probabilities(serve1, serve2, match_format, score, server).match
        for score, server in next_scores
    ]


@pytest.mark.parametrize(
    ("format_code", "score_text"),
    [
        ("SET3-S:2NOAD/TB2@1", "0-0 0-0"),
        ("SET3-S:2NOAD/TB3@1-F:TB4", "1-0 15-30"),
        ("SET3-S:6/TB7-F:6", "6-4 4-6 17-18 AD-40"),
        ("SET5-S:6/TB7-F:6/TB7@12", "6-4 4-6 6-4 4-6 11-11 0-15"),
        ("SET3-S:6/TB7-F:TB10", "6-4 5-6 30-30"),
        ("SET1-S:6/TB7", "6-6 31-30"),
    ],
)
@pytest.mark.parametrize("server", SIDES)
def test_match_probability_equals_exhaustive_enumeration(format_code, score_text, server):
    match_format = parse_format(format_code)
    score = parse_score(score_text, match_format)
    final_scores = compute_final_score_probabilities(0.66, 0.55, match_format, score, server)
    expected = sum(
        probability
        for final_score, probability in final_scores.items()
        if get_match_winner(final_score, match_format) == 1
    )
    actual = compute_win_probabilities(0.66, 0.55, match_format, score, server).match
    assert actual == pytest.approx(expected, abs=1e-9)


def test_deuce_hold_probability_matches_closed_form():
    expected = 9 / 13  # 0.36 / (0.36 + 0.16)
    assert solve_score(0.6, 0.7, "best of 3", "0-0 40-40", 1).game == pytest.approx(expected)


def test_no_ad_deuce_probability_equals_serve_probability():
    assert solve_score(0.6, 0.7, "Next Gen", "0-0 40-40", 1).game == pytest.approx(0.6)


@pytest.mark.parametrize("server", SIDES)
def test_tiebreak_probability_is_independent_of_first_server(server):
    actual = solve_score(0.68, 0.60, "best of 3", "6-4 4-6 6-6 0-0", server)
    assert actual == pytest.approx((0.6306,) * 3, abs=5e-5)


@pytest.mark.parametrize(("target", "expected"), [(7, 0.820), (10, 0.681)])
def test_six_five_lead_gives_lower_probability_in_longer_tiebreak(target, expected):
    actual = solve_score(0.64, 0.64, f"SET3-S:6/TB7-F:6/TB{target}", "6-4 4-6 6-6 6-5", 1)
    assert actual.match == pytest.approx(expected, abs=5e-4)


def test_finished_match_has_probability_zero_or_one():
    assert solve_score(0.6, 0.9, "best of 3", "6-4 6-4", None) == (1, 1, 1)
    assert solve_score(0.9, 0.6, "best of 3", "4-6 4-6", 1) == (0, 0, 0)


@given(serve_probabilities, serve_probabilities, unfinished_states())
def test_probability_equals_expectation_after_next_point(serve1, serve2, format_and_state):
    match_format, state = format_and_state
    if_won, if_lost = solve_next_scores(serve1, serve2, match_format, state, play_point)
    point_probability = serve1 if state.server == 1 else 1 - serve2
    expected = point_probability * if_won + (1 - point_probability) * if_lost
    actual = compute_win_probabilities(serve1, serve2, match_format, state.score, state.server)
    assert actual.match == pytest.approx(expected, abs=1e-12)


@given(
    serve_probabilities,
    serve_probabilities,
    unfinished_states(),
    st.sampled_from([play_point, play_game]),
)
def test_winning_point_or_game_never_lowers_probability(serve1, serve2, format_and_state, play):
    match_format, state = format_and_state
    if_won, if_lost = solve_next_scores(serve1, serve2, match_format, state, play)
    current = compute_win_probabilities(serve1, serve2, match_format, state.score, state.server)
    assert if_lost - 1e-12 <= current.match <= if_won + 1e-12


@given(serve_probabilities, serve_probabilities, unfinished_states())
def test_swapping_players_complements_every_probability(serve1, serve2, format_and_state):
    match_format, (score, server, _) = format_and_state
    original = compute_win_probabilities(serve1, serve2, match_format, score, server)
    swapped = compute_win_probabilities(
        serve2, serve1, match_format, score.swap_players(), get_opponent(server)
    )
    assert original == pytest.approx([1 - probability for probability in swapped], abs=1e-12)


@given(serve_probabilities, serve_probabilities, unfinished_states())
def test_unknown_server_gives_mean_of_both_servers(serve1, serve2, format_and_state):
    match_format, state = format_and_state
    *by_server, unknown_server = (
        compute_win_probabilities(serve1, serve2, match_format, state.score, server)
        for server in (1, 2, None)
    )
    assert unknown_server == pytest.approx(np.mean(by_server, axis=0))


@given(unfinished_states())
def test_array_input_gives_same_probabilities_as_scalars(format_and_state):
    match_format, (score, server, _) = format_and_state
    pairs = np.array([(0.4, 0.7), (0.66, 0.62), (0.9, 0.9)])
    expected = [
        compute_win_probabilities(*pair, match_format, score, server).match for pair in pairs
    ]
    actual = compute_match_probabilities(*pairs.T, match_format, score, server)
    assert actual == pytest.approx(expected)


@given(st.floats(0.001, 0.999), st.floats(0.45, 0.72), match_formats)
def test_solved_serve_probabilities_reproduce_match_probability(expected, serve_mean, match_format):
    serve1, serve2 = solve_serve_probabilities(expected, serve_mean, match_format)
    actual = compute_win_probabilities(serve1, serve2, match_format, LOVE_ALL, None).match
    assert actual == pytest.approx(expected, abs=1e-9)
    assert (serve1 + serve2) / 2 == pytest.approx(serve_mean)


@pytest.mark.parametrize("expected", [0, 1e-300, 1])
def test_extreme_match_probability_gives_valid_serve_probabilities(expected):
    serve1, serve2 = solve_serve_probabilities(expected, 0.64, BEST_OF_THREE)
    actual = compute_win_probabilities(serve1, serve2, BEST_OF_THREE, LOVE_ALL, 1).match
    assert actual == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("value", [-0.1, 1.1, float("nan"), float("inf")])
def test_out_of_range_probability_error_names_parameter(value):
    with pytest.raises(InputError, match="serve2"):
        solve_score(0.6, value, "best of 3", "", 1)
    with pytest.raises(InputError, match="match_probability"):
        solve_serve_probabilities(value, 0.64, BEST_OF_THREE)


@pytest.mark.parametrize("serve", [0, 1])
def test_serve_probabilities_of_endless_match_are_rejected(serve):
    with pytest.raises(InputError, match="no end"):
        solve_score(serve, serve, "best of 3", "", 1)


def test_only_player_with_serve_probability_one_always_wins():
    assert solve_score(1, 0.9, "SET5-S:6/TB7-F:6", "", 2).match == pytest.approx(1)
