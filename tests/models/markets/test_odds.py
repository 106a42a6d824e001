import math
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.errors import InputError
from models.markets.odds import OddsStyle, format_odds, parse_odds, parse_odds_pair


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2.5", 2.5),
        (" 2,5 ", 2.5),
        ("6/4", 2.5),
        ("6-4", 2.5),
        ("6 to 4", 2.5),
        ("1/5", 1.2),
        ("Evens", 2),
        ("+150", 2.5),
        ("-200", 1.5),
        ("−200", 1.5),
        ("150", 150),
    ],
)
def test_every_style_parses_to_decimal_odds(text, expected):
    assert parse_odds(text) == pytest.approx(expected)


@pytest.mark.parametrize(
    "text", ["", "1", "0.5", "+50", "-0", "6/0", "0/1", "nan", "1,500,0", "1e9"]
)
def test_invalid_odds_raise_input_error_with_field(text):
    with pytest.raises(InputError) as error_info:
        parse_odds(text, field="odds2")
    assert error_info.value.field == "odds2"


def test_unsigned_moneyline_paired_with_american_odds_parses_as_american():
    assert parse_odds_pair(("170", "-200")) == (2.7, 1.5)
    assert parse_odds_pair(("2.7", "-200")) == (2.7, 1.5)


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (("-1,200", "+750"), (1 + 1 / 12, 8.5)),
        (("-1.200", "750"), (1 + 1 / 12, 8.5)),
        (("1,952", "1,943"), (1.952, 1.943)),
        (("1,200", "-2 500"), (13, 1.04)),
        (("1,200", "4,750"), (1.2, 4.75)),
        (("1,200", "+400"), (1.2, 5)),
        (("100", "105"), (2, 2.05)),
        (("1.01", "501"), (1.01, 501)),
        (("$1.50", "2.75E+00"), (1.5, 2.75)),
    ],
)
def test_ambiguous_numbers_parse_to_the_pair_with_a_possible_margin(texts, expected):
    assert parse_odds_pair(texts) == pytest.approx(expected)


@pytest.mark.parametrize("texts", [("62", "40"), ("1.2", "1.3"), ("+300", "+250"), ("19", "1.9")])
def test_pair_with_impossible_margin_raises_input_error(texts):
    with pytest.raises(InputError, match="cannot be a pair of odds"):
        parse_odds_pair(texts)


@pytest.mark.parametrize(
    ("odds", "expected"),
    [(2.5, ["2.50", "3/2", "+150"]), (1.5, ["1.50", "1/2", "-200"]), (2, ["2.00", "1/1", "+100"])],
)
def test_decimal_odds_format_in_every_style(odds, expected):
    assert [format_odds(odds, style) for style in OddsStyle] == expected


@given(st.floats(1.002, 1000), st.sampled_from(OddsStyle))
def test_format_and_parse_round_trip_preserves_implied_probability(odds, style):
    assert 1 / parse_odds(format_odds(odds, style)) == pytest.approx(1 / odds, abs=0.015)


@given(st.text() | st.text("0123456789+-/.,: e"), st.none() | st.sampled_from(OddsStyle))
def test_arbitrary_text_returns_valid_odds_or_raises_input_error(text, style):
    with suppress(InputError):
        assert 1 < parse_odds(text, style) < math.inf
