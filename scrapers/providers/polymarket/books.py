"""Parses Polymarket's order books, and the market socket's changes to them."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from models.domain.observation import Competitor
from models.domain.quote import PlayerQuote, Quote
from models.errors import quote_value
from scrapers.errors import ParseError
from scrapers.parsing.records import (
    MAX_RECORDS,
    JsonRecord,
    ParseResult,
    SkippedRecordError,
    SkipReason,
    parse_json_list,
    parse_records,
)
from scrapers.providers.polymarket import POLYMARKET
from scrapers.providers.polymarket.catalogue import PolymarketMarket
from scrapers.providers.polymarket.scores import parse_frame_records

MAX_TIMESTAMP_MILLISECONDS = 4e12


class BestPrices(NamedTuple):
    """None is an empty side of the book."""

    bid: float | None
    ask: float | None


class LevelChange(NamedTuple):
    token_id: str
    is_bid: bool
    price: float | None
    size: float
    """The level's new total; 0 removes it."""
    expected_prices: BestPrices | None
    """The venue's best prices after the change, if it states them."""


@dataclass(slots=True)
class PolymarketBook:
    """The number of shares at each price of one outcome."""

    token_id: str
    bids: dict[float, float]
    asks: dict[float, float]

    @property
    def best_prices(self) -> BestPrices:
        return BestPrices(max(self.bids, default=None), min(self.asks, default=None))

    def apply_change(self, change: LevelChange) -> None:
        levels = self.bids if change.is_bid else self.asks
        if change.price is None:
            return
        if not change.size:
            levels.pop(change.price, None)
        elif change.price in levels or len(levels) < MAX_RECORDS:
            levels[change.price] = change.size


class MarketEvent(NamedTuple):
    """One event of the market socket: a snapshot, changes to levels, or a settlement."""

    timestamp: datetime | None
    book: PolymarketBook | None = None
    changes: tuple[LevelChange, ...] = ()
    resolved_token_ids: tuple[str, ...] = ()
    winning_token_id: str = ""


def parse_books(body: bytes) -> ParseResult[PolymarketBook]:
    return parse_records(parse_json_list(body), "asset_id", _parse_book)


def _parse_book(book: JsonRecord) -> PolymarketBook:
    bids, asks = _parse_price_levels(book, "bids"), _parse_price_levels(book, "asks")
    return PolymarketBook(book.require_text("asset_id"), bids, asks)


def _parse_price_levels(book: JsonRecord, key: str) -> dict[float, float]:
    levels = (
        (level.get_share_price("price"), level.get_number("size"))
        for level in book.get_objects(key)
    )
    return {price: size for price, size in levels if price and size}


def parse_market_events(body: bytes) -> ParseResult[MarketEvent]:
    return parse_records(parse_frame_records(body), "event_type", _parse_market_event)


def _parse_market_event(event: JsonRecord) -> MarketEvent:
    match event.get_text("event_type"):
        case "book":
            return MarketEvent(_parse_timestamp(event), book=_parse_book(event))
        case "price_change":
            event.require_list("price_changes")
            changes = tuple(map(_parse_level_change, event.get_objects("price_changes")))
            return MarketEvent(_parse_timestamp(event), changes=changes)
        case "market_resolved":
            winning_token_id = event.get_text("winning_asset_id")
            token_ids = tuple(map(str, (*event.get_list("assets_ids"), winning_token_id)))
            return MarketEvent(
                None, resolved_token_ids=token_ids, winning_token_id=winning_token_id
            )
    raise SkippedRecordError(SkipReason.OTHER_CONTESTS)


def _parse_timestamp(event: JsonRecord) -> datetime | None:
    if (milliseconds := event.get_number("timestamp")) is None:
        return None
    if milliseconds > MAX_TIMESTAMP_MILLISECONDS:
        raise ParseError(f"timestamp must be in Unix milliseconds, got {milliseconds:g}")
    return datetime.fromtimestamp(milliseconds / 1000, UTC)


def _parse_level_change(change: JsonRecord) -> LevelChange:
    side, size = change.get_text("side").upper(), change.get_number("size")
    if side not in ("BUY", "SELL"):
        raise ParseError(f"side must be BUY or SELL, got {quote_value(side)}")
    if size is None or change.get_number("price") is None:
        raise ParseError("price or size is missing")
    best_prices = BestPrices(change.get_share_price("best_bid"), change.get_share_price("best_ask"))
    return LevelChange(
        token_id=change.require_text("asset_id"),
        is_bid=side == "BUY",
        price=change.get_share_price("price"),
        size=size,
        expected_prices=best_prices if change.values.keys() >= {"best_bid", "best_ask"} else None,
    )


def build_quote(
    market: PolymarketMarket,
    books_by_token_id: Mapping[str, PolymarketBook],
    quoted_at: datetime | None = None,
    *,
    is_streamed: bool = False,
) -> Quote:
    def build_player_quote(name: str, token_id: str) -> PlayerQuote:
        book = books_by_token_id.get(token_id) or PolymarketBook(token_id, {}, {})
        bid, ask = book.best_prices
        return PlayerQuote(Competitor(name), ask, bid, ask and book.asks[ask])

    quote1, quote2 = map(build_player_quote, market.players, market.token_ids, strict=True)
    return Quote(
        source=POLYMARKET.name,
        venue="Polymarket",
        source_id=market.id,
        tour=market.tour,
        player_quotes=(quote1, quote2),
        settlement=market.settlement,
        tournament_info=market.tournament_info,
        starts_at=market.starts_at,
        quoted_at=quoted_at,
        fee_rate=market.fee_rate,
        fee_exponent=market.fee_exponent,
        volume=market.volume,
        is_streamed=is_streamed,
    )
