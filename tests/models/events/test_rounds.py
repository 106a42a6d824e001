import pytest

from models.events.rounds import parse_round


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Quarterfinal", ("QF", False)),
        ("1/8-finals", ("R16", False)),
        ("Round Of 128", ("R128", False)),
        ("Final", ("F", False)),
        ("Qualifying 2nd Round", ("Q2", True)),
        ("Qualifying Final", (None, True)),
        ("Rubber 4", (None, False)),
    ],
)
def test_round_name_parses_to_code_and_qualifying_flag(text, expected):
    assert parse_round(text) == expected
