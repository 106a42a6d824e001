"""A venue's best prices for both players, and the value of a bet at those prices.

A price is the price of a share that pays 1 if the player wins: the reciprocal of the decimal odds.
"""

import math
from functools import lru_cache
from typing import NamedTuple

from models.domain.quote import PlayerQuote, Quote
from models.tennis.types import Side

# Outside this range of margins, the prices are contradictory or too wide to imply a probability.
MIN_MARGIN = -0.10
MAX_MARGIN = 0.20
MAX_COMMISSION = 0.5
# Accepts an edge that equals the threshold, despite floating-point rounding.
_EDGE_TOLERANCE = 1e-9


def get_side_probability(player1_probability: float, side: Side) -> float:
    return player1_probability if side == 1 else 1 - player1_probability


def remove_margin(price: float, opposing_price: float) -> float:
    """Return the implied probability of `price`, with the margin removed proportionally."""
    return price / (price + opposing_price)


def add_fee(price: float, fee_rate: float, fee_exponent: float = 1.0) -> float:
    """Return a taker's cost per share. Kalshi's and Polymarket's fees peak at a price of 0.5."""
    return price + fee_rate * math.pow(price * (1 - price), fee_exponent)


def compute_expected_value(probability: float, cost: float) -> float:
    """Return the expected profit per unit staked."""
    return probability / cost - 1


def compute_kelly_stake(probability: float, cost: float) -> float:
    """Return the growth-optimal fraction of a bankroll; 0 if the expected value is negative."""
    return (probability - cost) / (1 - cost) if probability > cost else 0.0


def compute_capped_kelly_stake(
    probability: float, cost: float, fraction: float, cap: float
) -> float:
    return min(fraction * compute_kelly_stake(probability, cost), cap)


class BetEdge(NamedTuple):
    """A bet on the side that the model rates above the market. The defaults mean no comparison."""

    side: Side | None = None
    edge: float | None = None
    expected_value: float | None = None
    cost: float | None = None
    size: float | None = None


class TopOfBook(NamedTuple):
    """The best ask for each player, player 1 first. None means that there is no offer."""

    asks: tuple[float | None, float | None]
    sizes: tuple[float | None, float | None] = (None, None)
    """The number of shares available at each ask, if the venue reports it."""
    fee_rate: float = 0.0
    is_exchange: bool = False
    fee_exponent: float = 1.0
    commission: float = 0.0
    """The fraction of a bet's winnings that the venue retains."""

    @property
    def margin(self) -> float | None:
        """The cost of backing both players minus the payout: an overround or a bid-ask spread."""
        ask1, ask2 = self.asks
        return None if ask1 is None or ask2 is None else round(ask1 + ask2 - 1, 9)

    @property
    @lru_cache(maxsize=1024)  # noqa: B019  # Each evaluation of a venue reads it several times.
    def probability(self) -> float | None:
        """Player 1's implied probability: the midpoint, or a bookmaker's price without margin."""
        ask1, ask2 = self.asks
        if ask1 is None or ask2 is None or not MIN_MARGIN <= (self.margin or 0) <= MAX_MARGIN:
            return None
        return round((ask1 + 1 - ask2) / 2, 9) if self.is_exchange else remove_margin(ask1, ask2)

    @property
    def odds(self) -> tuple[float | None, float | None]:
        """Decimal odds, before fees."""
        ask1, ask2 = self.asks
        return ask1 and round(1 / ask1, 4), ask2 and round(1 / ask2, 4)

    def get_cost(self, side: Side) -> float | None:
        ask = self.asks[side - 1]
        return None if ask is None else self.compute_cost(ask)

    def compute_cost(self, ask: float) -> float:
        """Return the cost of a payout of 1 at `ask`, including the fee and the commission."""
        cost = add_fee(ask, self.fee_rate, self.fee_exponent)
        # A winning share returns 1 less the commission on its profit.
        return cost / (1 - self.commission * (1 - cost))

    def get_available_stake(self, side: Side) -> float | None:
        """Return the amount that can be staked at the best ask, in the venue's currency."""
        ask, size = self.asks[side - 1], self.sizes[side - 1]
        return None if ask is None or size is None else round(ask * size, 2)

    def compute_edge(self, probability: float) -> BetEdge:
        """Compare the book with `probability`, which is player 1's."""
        if (market_probability := self.probability) is None:
            return BetEdge()
        side: Side = 1 if probability >= market_probability else 2
        cost = self.get_cost(side)
        return BetEdge(
            side,
            abs(probability - market_probability),
            cost and compute_expected_value(get_side_probability(probability, side), cost),
            cost,
            self.get_available_stake(side),
        )

    def find_value_side(self, probability: float, min_edge: float) -> Side | None:
        """Return the side to back, if any, given that player 1's win probability is `probability`.

        The edge must be at least `min_edge`, and the expected value after fees must be positive.
        """
        market_probability = self.probability
        if market_probability is None:
            return None
        if abs(probability - market_probability) < min_edge - _EDGE_TOLERANCE:
            return None
        side: Side = 1 if probability > market_probability else 2
        cost = self.get_cost(side)
        return side if cost is not None and get_side_probability(probability, side) > cost else None


def build_bookmaker_book(odds1: float, odds2: float) -> TopOfBook:
    return TopOfBook((1 / odds1, 1 / odds2))


def build_book_from_quote(quote: Quote) -> TopOfBook:
    """`quote.player_quotes` must already be in the match's order of players."""
    quote1, quote2 = quote.player_quotes
    return TopOfBook(
        (_get_effective_ask(quote1, quote2), _get_effective_ask(quote2, quote1)),
        (_get_ask_size(quote1), _get_ask_size(quote2)),
        quote.fee_rate,
        is_exchange=quote1.bid is not None or quote2.bid is not None,
        fee_exponent=quote.fee_exponent,
        commission=quote.commission,
    )


def _get_effective_ask(quote: PlayerQuote, opposing_quote: PlayerQuote) -> float | None:
    if quote.ask is not None and 0 < quote.ask < 1:
        return quote.ask
    # Selling the opponent at the bid is equivalent to buying the player.
    if opposing_quote.bid is not None and 0 < opposing_quote.bid < 1:
        return 1 - opposing_quote.bid
    return None


def _get_ask_size(quote: PlayerQuote) -> float | None:
    is_valid = (
        quote.ask is not None and quote.ask_size is not None and 0 <= quote.ask_size < math.inf
    )
    return quote.ask_size if is_valid else None
