"""Parses the back and lay odds that a user enters for both players."""

from typing import NamedTuple

from models.errors import InputError, quote_value
from models.markets.book import MAX_MARGIN, MIN_MARGIN, TopOfBook
from models.markets.odds import OddsStyle, parse_odds, parse_odds_pair


class OddsText(NamedTuple):
    """One player's odds as entered, with the field names for errors. Empty text is omitted odds."""

    back: str
    lay: str
    back_field: str
    lay_field: str


class EnteredOdds(NamedTuple):
    """Two ways to buy a share of each player, as prices. Each player has at least one."""

    back_asks: tuple[float | None, float | None]
    lay_asks: tuple[float | None, float | None] = (None, None)
    """By laying the opponent: at lay odds of `L`, the liability per share is `1 - 1 / L`."""

    def build_book(self, fee_rate: float = 0.0, commission: float = 0.0) -> TopOfBook:
        """Return the book with the lower price of each player."""
        ask1, ask2 = (
            min(filter(None, asks)) for asks in zip(self.back_asks, self.lay_asks, strict=True)
        )
        return TopOfBook(
            (ask1, ask2), fee_rate=fee_rate, is_exchange=any(self.lay_asks), commission=commission
        )

    def swap_players(self) -> EnteredOdds:
        return EnteredOdds(self.back_asks[::-1], self.lay_asks[::-1])


def parse_entered_odds(
    first: OddsText, second: OddsText, style: OddsStyle | None = None
) -> EnteredOdds:
    """Raise InputError if a player has no price, or if no market could offer these odds."""
    for text, opposing_text in ((first, second), (second, first)):
        if not (text.back or opposing_text.lay):
            raise InputError(
                "give the odds on both players, or one player's back and lay odds", text.back_field
            )
    if not (first.lay or second.lay):
        fields = (first.back_field, second.back_field)
        odds1, odds2 = parse_odds_pair((first.back, second.back), style, fields)
        return EnteredOdds((1 / odds1, 1 / odds2))
    (ask1, bid1), (ask2, bid2) = (_parse_ask_and_bid(text, style) for text in (first, second))
    odds = EnteredOdds((ask1, ask2), (bid2 and 1 - bid2, bid1 and 1 - bid1))
    if (book := odds.build_book()).probability is None:
        raise InputError(
            f"these back and lay odds have a margin of {book.margin:.0%}; it must be between "
            f"{MIN_MARGIN:.0%} and {MAX_MARGIN:.0%}",
            first.lay_field if first.lay else second.lay_field,
        )
    return odds


def _parse_ask_and_bid(
    text: OddsText, style: OddsStyle | None
) -> tuple[float | None, float | None]:
    ask = 1 / parse_odds(text.back, style, text.back_field) if text.back else None
    bid = 1 / parse_odds(text.lay, style, text.lay_field) if text.lay else None
    if ask and bid and bid > ask:
        raise InputError(
            f"lay odds must be at least the back odds of {quote_value(text.back)}, "
            f"got {quote_value(text.lay)}",
            text.lay_field,
        )
    return ask, bid
