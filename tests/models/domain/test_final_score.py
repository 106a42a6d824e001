from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.domain.final_score import parse_final_score
from models.domain.results import Outcome
from models.tennis.formats import FORMAT_NAMES, parse_format
from models.tennis.scoring import get_match_winner, simulate_match
from tests.support.score_notations import EXTRA_TOKENS, render_score


@pytest.mark.parametrize(
    ("text", "expected_text", "expected_games"),
    [
        ("7/6(5) 6/3", "7-6(5) 6-3", (13, 9)),
        ("7-65 63-7 6-3", "7-6(5) 6-7(3) 6-3", (19, 16)),
        ("76(5) 63", "7-6(5) 6-3", (13, 9)),
        ("7:6 (7:5), 6:3", "7-6(5) 6-3", (13, 9)),
        ("7-6⁵ 6-3", "7-6(5) 6-3", (13, 9)),
        ("6-4 5-7 [[10-7]]", "6-4 5-7 [10-7]", (12, 11)),
        ("6-4 4-6 (10-7)", "6-4 4-6 [10-7]", (11, 10)),
        ("4-6 7-6 (10-8)", "4-6 7-6 [10-8]", (12, 12)),
        ("6-4 4-6 1-0(10-7)", "6-4 4-6 1-0(7)", (11, 10)),
    ],
)
def test_completed_score_parses_to_canonical_text(text, expected_text, expected_games):
    score = parse_final_score(text)
    assert (score.text, score.games) == (expected_text, expected_games)
    assert score.outcome is Outcome.COMPLETED


@pytest.mark.parametrize("text", ["w.o.", "W/O", "wo", "(w/o)", "Walk-over", "w. o.", "0-0 w/o"])
def test_walkover_abbreviation_parses_to_walkover(text):
    assert parse_final_score(text)[:2] == ("W/O", Outcome.WALKOVER)


@pytest.mark.parametrize(
    "ending",
    [" (ret)", ";ret.", " ret'd", " Retired", "r", " rtd", " ab.", " - RET (injury)", " w/o"],
)
def test_retirement_abbreviation_parses_to_retirement_with_score(ending):
    score = parse_final_score(f"6-1 3-0{ending}")
    assert (score.text, score.outcome, score.games) == ("6-1 3-0 RET", Outcome.RETIRED, (9, 1))


def test_loser_first_score_with_match_tiebreak_in_parentheses_is_swapped():
    assert parse_final_score("6-4 6-7 (8-10)", is_loser_first=True).text == "4-6 7-6 [10-8]"


@pytest.mark.parametrize(
    ("text", "expected_text", "expected_games"),
    [
        ("6-4 6-6(3-2) ret.", "6-4 6-6 (3-2) RET", (12, 10)),
        ("6-4 3-2 30-15 ret.", "6-4 3-2 (30-15) RET", (9, 6)),
    ],
)
def test_retirement_during_game_retains_its_points(text, expected_text, expected_games):
    score = parse_final_score(text)
    assert (score.text, score.games) == (expected_text, expected_games)


def test_long_third_set_is_match_tiebreak_only_without_advantage_sets():
    assert parse_final_score("4-6 7-6(6) 11-9").games == (22, 21)
    assert parse_final_score("4-6 7-6(6) 11-9", has_advantage_set=False).games == (12, 12)


@given(st.sampled_from(list(map(parse_format, FORMAT_NAMES))), st.integers(0, 10**6))
def test_legal_score_in_random_notation_parses_to_same_sets(match_format, seed):
    rng = Random(seed)
    final = simulate_match((0.7, 0.7), match_format, rng)[-1].score
    is_loser_first = get_match_winner(final, match_format) == 2
    expected_sets = tuple(
        (1, 0) if match_format.get_set_rule(index).is_match_tiebreak else games
        for index, games in enumerate((final.swap_players() if is_loser_first else final).sets)
    )
    text = render_score(final, match_format, rng)
    score = parse_final_score(text, is_loser_first=is_loser_first)
    assert (score.sets, score.outcome) == (expected_sets, Outcome.COMPLETED), text
    assert parse_final_score(score.text) == score
    for token in EXTRA_TOKENS:
        assert parse_final_score(text + token, is_loser_first=is_loser_first) != score, token
