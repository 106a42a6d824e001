"""Moving the venues, bets and quote history of a duplicate match to the match that replaces it."""

from dataclasses import replace
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from app.markets.ledger import PaperLedger, reorder_side
from app.matches.market_state import VenueState
from app.matches.match import Match
from app.storage.tables.markets import quotes
from app.storage.tables.matches import prices
from models.markets.book import TopOfBook, get_side_probability
from models.tennis.types import get_opponent


class MatchMerge(NamedTuple):
    target_id: str
    duplicate_id: str
    is_swapped: bool
    """The duplicate lists the players in the reverse of the target's order."""


def merge_market_state(
    ledger: PaperLedger, target: Match, duplicate: Match, is_swapped: bool
) -> None:
    ledger.move_bets(target, duplicate, is_swapped)
    existing, incoming = target.market, duplicate.market
    existing_keys = {(venue.source, venue.name) for venue in existing.venues}
    needs_opening = existing.opening_probability is None or (
        incoming.has_user_opening and not existing.has_user_opening
    )
    existing.venues += [
        _swap_venue_players(venue) if is_swapped else venue
        for venue in incoming.venues
        if (venue.source, venue.name) not in existing_keys
    ]
    if needs_opening and incoming.opening_probability is not None:
        existing.opening_probability = get_side_probability(
            incoming.opening_probability, reorder_side(1, is_swapped)
        )
        existing.forecasts = None


def move_quotes(connection: Connection, merge: MatchMerge) -> None:
    """Reassign the duplicate's rows of `quotes`, except those whose key the target already has."""
    target_quotes = quotes.alias()
    conflicting_rows = select(target_quotes).where(
        target_quotes.c.match_id == merge.target_id,
        *(target_quotes.c[key] == quotes.c[key] for key in ("at", "source", "venue")),
    )
    history_id_at_quote = select(func.coalesce(func.max(prices.c.id), 0)).where(
        prices.c.match_id == merge.target_id, prices.c.at <= quotes.c.at
    )
    statement = (
        quotes.update()
        .where(quotes.c.match_id == merge.duplicate_id, ~conflicting_rows.exists())
        .values(match_id=merge.target_id, history_id=history_id_at_quote.scalar_subquery())
    )
    if merge.is_swapped:
        statement = statement.values(
            probability=1 - quotes.c.probability, odds1=quotes.c.odds2, odds2=quotes.c.odds1
        )
    connection.execute(statement)


def _swap_venue_players(venue: VenueState) -> VenueState:
    return replace(
        venue,
        book=_swap_book_players(venue.book),
        stored_book=venue.stored_book and _swap_book_players(venue.stored_book),
        closing_probability=venue.closing_probability and 1 - venue.closing_probability,
        confirmation=None,
        side_quotes=venue.side_quotes and venue.side_quotes.swap_players(),
        pending_bets=[bet._replace(side=get_opponent(bet.side)) for bet in venue.pending_bets],
    )


def _swap_book_players(book: TopOfBook) -> TopOfBook:
    return book._replace(asks=book.asks[::-1], sizes=book.sizes[::-1])
