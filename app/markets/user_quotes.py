"""Validation of the odds that the user enters or pushes for a match."""

from collections.abc import Sequence
from typing import NamedTuple

from app.matches.market_state import USER_SOURCE
from app.matches.match import Match
from models.domain.observation import Competitor
from models.domain.quote import PlayerQuote, Quote, Settlement
from models.errors import InputError, quote_value
from models.markets.entered_odds import OddsText, parse_entered_odds
from models.markets.odds import OddsStyle
from models.names.aliases import NO_ALIASES, AliasTable
from models.names.spelling import is_same_person, tokenize_name

OPENING_VENUE = "starting price"


class UserPrice(NamedTuple):
    player: str | int
    """A name, a player id, or 1 or 2 in the match's order."""
    odds: str
    size: float | None
    """The stake that is available at `odds`."""
    lay: str = ""


def build_user_quote(
    match: Match,
    prices: Sequence[UserPrice],
    *,
    style: OddsStyle | None,
    venue: str,
    settlement: Settlement,
    fee_rate: float,
    commission: float = 0.0,
    is_opening: bool = False,
    aliases: AliasTable = NO_ALIASES,
) -> Quote:
    """Return a quote in the match's player order, from one or two `prices` in either order."""
    if venue == OPENING_VENUE and not is_opening:
        raise InputError(f"the venue name {quote_value(venue)} is reserved for `opening`", "venue")
    price_by_index = {_find_player_index(price.player, match, aliases): price for price in prices}
    if len(price_by_index) != len(prices):
        raise InputError(f"give one price for each of {_format_names(match)}", "prices")
    ordered_prices = [price_by_index.get(index, UserPrice(index + 1, "", None)) for index in (0, 1)]
    text1, text2 = (OddsText(price.odds, price.lay, "prices", "prices") for price in ordered_prices)
    odds = parse_entered_odds(text1, text2, style)
    book = odds.build_book()

    def build_player_quote(index: int) -> PlayerQuote:
        ask, opposing_ask, size = book.asks[index], book.asks[1 - index], ordered_prices[index].size
        return PlayerQuote(
            match.players[index].competitor,
            ask,
            bid=1 - opposing_ask if opposing_ask and book.is_exchange else None,
            ask_size=size and size / ask if ask and ask == odds.back_asks[index] else None,
        )

    return Quote(
        USER_SOURCE,
        OPENING_VENUE if is_opening else venue,
        match.id,
        match.tour,
        (build_player_quote(0), build_player_quote(1)),
        settlement,
        fee_rate=fee_rate,
        commission=commission,
        is_opening=is_opening,
    )


def _find_player_index(reference: str | int, match: Match, aliases: AliasTable) -> int:
    if reference in (1, 2, "1", "2"):
        return int(reference) - 1
    text = str(reference)
    player_id = aliases.find_targets(text, match.tour).get(match.tour) or aliases.redirects.get(
        text, text
    )
    exact_indexes = [
        index
        for index, player in enumerate(match.players)
        if player_id == player.id or tokenize_name(text) == tokenize_name(player.name)
    ]
    indexes = exact_indexes or [
        index
        for index, player in enumerate(match.players)
        if is_same_person(Competitor(text), Competitor(player.name))
        or is_same_person(Competitor(text), player.competitor)
    ]
    if len(indexes) != 1:
        problem = "could be either" if indexes else "is neither"
        raise InputError(f"{quote_value(text)} {problem} of {_format_names(match)}", "prices")
    return indexes[0]


def _format_names(match: Match) -> str:
    return " and ".join(quote_value(player.name) for player in match.players)
