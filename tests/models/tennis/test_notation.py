"""Score notation and the scoring rules."""

from contextlib import suppress
from dataclasses import replace
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.errors import InputError
from models.tennis.formats import FORMAT_NAMES, parse_format
from models.tennis.notation import (
    Scoreline,
    build_scoreline,
    format_score,
    parse_score,
    parse_scoreline,
)
from models.tennis.scoring import (
    LOVE_ALL,
    Score,
    compute_pressure,
    get_match_winner,
    play_point,
    simulate_match,
)
from tests.support.score_notations import EXTRA_TOKENS, render_score

BEST_OF_THREE = parse_format("Best of 3")
MATCH_TIEBREAK = parse_format("SET3-S:6NOAD/TB7-F:TB10")

named_formats = st.sampled_from([parse_format(code) for code in FORMAT_NAMES])
labels = st.sampled_from(["0", "1", "3", "5", "6", "7", "10", "15", "40", "AD", "A", "²", "-1", ""])
tokens = st.tuples(labels, st.sampled_from("-:("), labels).map("".join)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("6-4 3-2 30-15", "6-4 3-2 30-15"),
        ("6:4, 5:5, a:40", "6-4 5-5 AD-40"),
        ("7-6(5) 6-6 5-4", "7-6 6-6 5-4"),
        ("6-4 3-2", "6-4 3-2"),
        ("6-4 7-6 (10-8)", "6-4 7-6"),
        ("", "0-0"),
        ("6-4 6-6(0-6)", "6-4 6-6 0-6"),
        ("6-4 6-6 [3-2]", "6-4 6-6 3-2"),
        ("6/4 3/2", "6-4 3-2"),
        ("6-4 3-2 (30-15)", "6-4 3-2 30-15"),
        ("3-2 ADV-40", "3-2 AD-40"),
        ("3-2 30-all", "3-2 30-30"),
        ("4 all, 15 love", "4-4 15-0"),
        ("3-2 deuce", "3-2 40-40"),
        ("6\N{MINUS SIGN}4 3\N{NON-BREAKING HYPHEN}2", "6-4 3-2"),
        ("6-4 30-15", "6-4 0-0 30-15"),
        ("7-6 (15-0)", "7-6 0-0 15-0"),
        ("40-AD", "0-0 40-AD"),
        ("6⁵-7⁷ 7-6⁴", "6-7 7-6 0-0"),
        ("76(5) 32 30-15", "7-6 3-2 30-15"),
    ],
)
def test_notation_variants_format_as_canonical_score(text, expected):
    assert format_score(parse_score(text, BEST_OF_THREE), BEST_OF_THREE) == expected


@pytest.mark.parametrize("text", ["6-4 4-6 0-0 7-5", "6-4 4-6 [10-8]", "6-4 4-6 1-0"])
def test_match_tiebreak_notation_round_trips(text):
    assert format_score(parse_score(text, MATCH_TIEBREAK), MATCH_TIEBREAK) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("6-4 4-6 [1-0]", "6-4 4-6 0-0 1-0"),
        ("6-4 4-6 [7-5]", "6-4 4-6 0-0 7-5"),
        ("6-4 4-6 (10-7)", "6-4 4-6 [10-7]"),
        ("6-4 4-6 0-1(7)", "6-4 4-6 [7-10]"),
        ("6-4 4-6 1-0 (12-10)", "6-4 4-6 [12-10]"),
        ("4-6 7-6(10-8)", "4-6 7-6 0-0"),
    ],
)
def test_match_tiebreak_variants_format_as_canonical_score(text, expected):
    assert format_score(parse_score(text, MATCH_TIEBREAK), MATCH_TIEBREAK) == expected


def test_points_that_fit_set_tiebreak_and_match_tiebreak_raise_input_error():
    with pytest.raises(InputError, match="is ambiguous"):
        parse_score("4-6 7-6 (10-8)", MATCH_TIEBREAK)


@pytest.mark.parametrize(
    ("text", "expected_name"),
    [
        ("bo5", "Best of 5, final tiebreak to 10"),
        ("Best of five sets", "Best of 5, final tiebreak to 10"),
        ("BO3", "Best of 3"),
        ("bo3 match tiebreak", "Best of 3, match tiebreak"),
    ],
)
def test_abbreviated_format_name_parses_to_format(text, expected_name):
    assert parse_format(text).name == expected_name


def test_omitted_points_parse_as_none():
    assert parse_score("3-2", BEST_OF_THREE).points is None
    assert parse_score("3-2 0-0", BEST_OF_THREE).points == (0, 0)


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("7-2", "not a possible score of set 1"),
        ("6-4 6-4 1-0", "the match was over"),
        ("3-2 20-15", "not a game score"),
        ("3-2 AD-30", "advantage follows 40-40"),
        ("6-6 7-2", "is over"),
        ("6-3 4-6 6-4 2-1", "--best-of 5"),
        ("6-4 4-6 [7-5]", "not a match tiebreak in the format Best of 3"),
        ("4-6 7-6 (10-7)", "not a match tiebreak in the format Best of 3"),
        ("7-6(5-7)", "neither the tiebreak of the previous set"),
        ("6-6(5)", "has not finished it"),
        ("3-2 30-15(4)", "had no tiebreak"),
        ("6-4 30", "'30' is not part of a score"),
        ("6-4 2-1 ret.", "the status retired"),
        ("6-4(3)", "had no tiebreak"),
        ("3-2 15-0 15-0", "nothing can follow"),
        ("six four", "not part of a score"),
        ("6-4 " * 40, "at most 120 characters"),
    ],
)
def test_impossible_score_raises_input_error_with_cause(text, expected_message):
    with pytest.raises(InputError, match=expected_message) as exc_info:
        parse_score(text, BEST_OF_THREE)
    assert exc_info.value.field == "score"


def test_tiebreak_server_changes_after_first_point_then_every_two():
    score, server, servers = parse_score("6-6 0-0", BEST_OF_THREE), 1, []
    for _ in range(7):
        servers.append(server)
        score, server = play_point(score, server, 1, BEST_OF_THREE)
    assert servers == [1, 2, 2, 1, 1, 2, 2]
    assert (score.sets, server) == (((7, 6),), 2)


@pytest.mark.parametrize(
    ("text", "server", "expected"),
    [
        ("2-2 30-40", 1, (None, "break")),
        ("2-2 30-40", 2, (None, None)),
        ("5-4 40-0", 1, ("set", None)),
        ("6-4 6-6 6-5", 2, ("match", None)),
    ],
)
def test_pressure_identifies_break_set_and_match_points(text, server, expected):
    assert compute_pressure(parse_score(text, BEST_OF_THREE), server, BEST_OF_THREE) == expected


@given(named_formats, st.integers(0, 10**6))
def test_every_reachable_score_round_trips_as_text_and_scoreline(match_format, seed):
    score, server, rng = LOVE_ALL, 1, Random(seed)
    while not get_match_winner(score, match_format):
        score, server = play_point(score, server, rng.choice((1, 2)), match_format)
        assert parse_score(format_score(score, match_format), match_format) == score
        assert parse_scoreline(build_scoreline(score, match_format), match_format) == score


@given(named_formats, st.integers(0, 10**6))
def test_legal_score_in_random_notation_parses_to_same_score(match_format, seed):
    rng = Random(seed)
    states = simulate_match((0.75, 0.75), match_format, rng)
    for score, _ in (*rng.sample(states, 8), states[-1]):
        text = render_score(score, match_format, rng)
        assert parse_score(text, match_format) == score, text


@given(named_formats, st.integers(0, 10**6))
def test_appended_token_changes_score_or_raises_input_error(match_format, seed):
    rng = Random(seed)
    for score, _ in rng.sample(simulate_match((0.75, 0.75), match_format, rng), 3):
        # A score without points accepts more tokens.
        for prefix in score, replace(score, points=None):
            text = format_score(prefix, match_format)
            for token in EXTRA_TOKENS:
                with suppress(InputError):
                    assert parse_score(text + token, match_format) != prefix, text + token


@given(named_formats, st.text() | st.lists(tokens, max_size=6).map(" ".join))
def test_arbitrary_text_round_trips_or_raises_input_error(match_format, text):
    with suppress(InputError):
        score = parse_score(text, match_format)
        assert parse_score(format_score(score, match_format), match_format) == score


@given(
    named_formats,
    st.lists(st.tuples(st.integers(-1, 13), st.integers(-1, 13)), max_size=6),
    st.none() | st.tuples(labels, labels),
)
def test_arbitrary_scoreline_parses_or_raises_input_error(match_format, sets, points):
    with suppress(InputError):
        assert isinstance(parse_scoreline(Scoreline(tuple(sets), points), match_format), Score)
