from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.errors import InputError
from models.tennis.formats import FORMAT_NAMES, SetRule, parse_format

CODE_PARTS = ["SET3", "SET5", "-S:", "-F:", "6", "0", "12", "NOAD", "/", "TB", "7", "@", "٣", " "]
random_codes = st.lists(st.sampled_from(CODE_PARTS)).map(lambda parts: "SET3-S:" + "".join(parts))


@pytest.mark.parametrize(("code", "name"), FORMAT_NAMES.items())
def test_code_and_name_parse_to_same_format_in_any_case(code, name):
    assert parse_format(code).code == code
    assert parse_format(code.lower()).name == name
    assert parse_format(name.upper()) == parse_format(code)


def test_next_gen_set_has_four_games_and_tiebreak_at_three_all():
    assert parse_format("Next Gen").final == SetRule(4, no_ad=True, tiebreak_to=7, tiebreak_at=3)


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("best of luck", "unknown format"),
        ("SET4-S:6/TB7", "1, 3 or 5"),
        ("SET3-S:99/TB7", "between 2 and 12 games"),
        ("SET3-S:6/TB99", "between 2 and 21 points"),
        ("SET3-S:6/TB7@2", "tiebreak at 5 to 12"),
        ("SET3" * 100_000, "unknown format"),
    ],
    ids=lambda text: text[:20],
)
def test_invalid_format_raises_input_error_with_cause(text, expected_message):
    with pytest.raises(InputError, match=expected_message) as exc_info:
        parse_format(text)
    assert exc_info.value.field == "format"


@given(st.text() | random_codes)
def test_arbitrary_text_round_trips_or_raises_input_error(text):
    with suppress(InputError):
        match_format = parse_format(text)
        assert parse_format(match_format.code) == match_format
