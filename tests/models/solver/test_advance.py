import pytest

from models.solver.advance import compute_advance_probability, compute_opening_exposure
from models.tennis.formats import FORMAT_NAMES, get_default_format, parse_format
from models.tennis.notation import parse_score
from models.tennis.scoring import LOVE_ALL

BEST_OF_THREE = get_default_format(3)


def compute_at_score(probability, retirement_probabilities, text):
    score = parse_score(text, BEST_OF_THREE)
    return compute_advance_probability(probability, retirement_probabilities, score, BEST_OF_THREE)


@pytest.mark.parametrize("code", FORMAT_NAMES)
def test_advance_probability_before_the_match_equals_the_closed_form(code):
    actual = compute_advance_probability(0.9, (0.02, 0.01), LOVE_ALL, parse_format(code))
    assert actual == pytest.approx(0.9 * 0.97 + 0.01)


@pytest.mark.parametrize("text", ["3-2", "6-4 0-3 15-30", "4-6 7-5 6-6"])
def test_swapping_the_players_gives_the_complement(text):
    swapped = parse_score(text, BEST_OF_THREE).swap_players()
    complement = compute_advance_probability(0.3, (0.01, 0.05), swapped, BEST_OF_THREE)
    assert compute_at_score(0.7, (0.05, 0.01), text) + complement == pytest.approx(1)


@pytest.mark.parametrize(("text", "probability"), [("6-4 6-4", 1.0), ("6-4 4-6 6-7(3)", 0.0)])
def test_finished_match_returns_the_win_probability(text, probability):
    assert compute_at_score(probability, (0.1, 0.1), text) == probability


def test_risk_of_retiring_is_higher_a_set_down_and_vanishes_near_a_win():
    risks = [1 - compute_at_score(1.0, (0.02, 0.0), text) for text in ("4-6", "6-4", "6-4 5-0")]
    assert risks[0] > 0.02 > 0.01 > risks[1] > 0.001 > risks[2] > 0


def test_advantage_set_beyond_six_all_repeats_the_risk_at_five_all():
    match_format = parse_format("SET3-S:6/TB7-F:6")
    scores = (parse_score(f"6-4 4-6 {games}", match_format) for games in ("5-5", "70-70"))
    first, second = (compute_advance_probability(0.5, (0.1, 0), s, match_format) for s in scores)
    assert first == second < 0.5


def test_exposure_increases_with_the_number_of_sets():
    one, three, five = (compute_opening_exposure(get_default_format(count)) for count in (1, 3, 5))
    assert one < three < five
