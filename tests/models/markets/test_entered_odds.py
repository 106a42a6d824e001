import pytest

from models.errors import InputError
from models.markets.entered_odds import OddsText, parse_entered_odds


def parse_odds_texts(odds1="", lay1="", odds2="", lay2=""):
    return parse_entered_odds(
        OddsText(odds1, lay1, "odds1", "lay1"), OddsText(odds2, lay2, "odds2", "lay2")
    )


def test_back_and_lay_odds_of_one_player_price_both_at_the_midpoint():
    book = parse_odds_texts(odds1="1.25", lay1="1/3").build_book(commission=0.05)
    assert (book.odds, book.probability) == ((1.25, 4.0), 0.775)
    assert [1 / book.get_cost(side) for side in (1, 2)] == pytest.approx([1.2375, 3.85])


@pytest.mark.parametrize(
    ("texts", "expected_field"),
    [
        ({"odds1": "1.5"}, "odds2"),
        ({"odds2": "1.5", "lay1": "3"}, "odds1"),
        ({"odds1": "1.5", "lay1": "1.4"}, "lay1"),
        ({"odds1": "1.5", "lay1": "15"}, "lay1"),
        ({"odds2": "1.5", "lay2": "soon"}, "lay2"),
    ],
)
def test_incomplete_or_impossible_odds_name_the_field(texts, expected_field):
    with pytest.raises(InputError) as raised:
        parse_odds_texts(**texts)
    assert raised.value.field == expected_field
