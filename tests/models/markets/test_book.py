import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.domain.observation import Competitor
from models.domain.quote import PlayerQuote, Quote, Settlement
from models.markets.book import (
    TopOfBook,
    add_fee,
    build_book_from_quote,
    build_bookmaker_book,
    compute_capped_kelly_stake,
    compute_expected_value,
    compute_kelly_stake,
)

PROBABILITIES = st.floats(0.02, 0.98)


def build_exchange_book(prices1, prices2):
    """Each argument is one player's (ask, bid) or (ask, bid, ask size)."""
    player_quotes = (PlayerQuote(Competitor("A"), *prices1), PlayerQuote(Competitor("B"), *prices2))
    return build_book_from_quote(
        Quote("kalshi", "kalshi", "1", None, player_quotes, Settlement.ADVANCER_OR_FAIR)
    )


def test_bookmaker_margin_is_removed_proportionally():
    book = build_bookmaker_book(1.5, 2.5)
    assert book.margin == pytest.approx(1 / 15)
    assert book.probability == pytest.approx(0.625)  # (2/3) / (2/3 + 2/5)


def test_exchange_book_returns_midpoint_and_available_stake():
    book = build_exchange_book((0.56, 0.54, 1000), (0.46, 0.44, None))
    assert book.probability == pytest.approx(0.55)
    assert (book.get_available_stake(1), book.get_available_stake(2)) == (560, None)


def test_missing_ask_is_derived_from_opposing_bid():
    assert build_exchange_book((0.56, 0.54), (None, None)).asks == pytest.approx((0.56, 0.46))


@pytest.mark.parametrize("prices", [(None, None), (1.0, 0.0), (0.99, 0.01), (math.nan, math.nan)])
def test_empty_or_very_wide_book_has_no_probability(prices):
    assert build_exchange_book(prices, prices).probability is None


def test_cost_expected_value_and_kelly_stake_match_closed_forms():
    cost = add_fee(0.5, 0.07)
    assert cost == pytest.approx(0.5175)
    assert compute_expected_value(0.6, cost) == pytest.approx(0.0825 / 0.5175)
    assert compute_kelly_stake(0.6, 0.5) == pytest.approx(0.2)
    assert compute_kelly_stake(0.4, 0.5) == 0
    assert compute_capped_kelly_stake(0.52, 0.5, fraction=0.25, cap=0.02) == pytest.approx(0.01)
    assert compute_capped_kelly_stake(0.9, 0.5, fraction=0.25, cap=0.02) == 0.02


def test_value_side_requires_min_edge_and_positive_value_after_fees():
    book = TopOfBook((0.505, 0.505))
    sides = [book.find_value_side(probability, 0.03) for probability in (0.53, 0.529, 0.47)]
    assert sides == [1, None, 2]
    assert TopOfBook((0.52, 0.52), fee_rate=0.07).find_value_side(0.535, 0.03) is None


@given(PROBABILITIES, PROBABILITIES, st.floats(0, 0.04))
def test_swapping_players_swaps_value_side(probability, price, margin):
    asks = (price + margin / 4, 1 - price + margin / 4)
    side = TopOfBook(asks).find_value_side(probability, 0.03)
    swapped_side = TopOfBook(asks[::-1]).find_value_side(1 - probability, 0.03)
    assert swapped_side == (side and 3 - side)
