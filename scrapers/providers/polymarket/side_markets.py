"""Parses a match's totals, handicap and set-winner markets, and polls their books."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from itertools import islice
from typing import NamedTuple, NoReturn
from urllib.parse import parse_qsl

from models.domain.quote import Quote, SideMarketKind, SideQuote, SideQuotes
from models.errors import quote_value
from models.names.pairs import detect_name_swap
from scrapers.errors import ParseError, SourceError
from scrapers.feed import Feed, PollResult, PublishCallback, RefreshSchedule
from scrapers.parsing.records import (
    JsonRecord,
    ParseResult,
    SkippedRecordError,
    SkipReason,
    parse_json_list,
    parse_number,
    require_pair,
)
from scrapers.providers.polymarket.books import PolymarketBook, parse_books
from scrapers.providers.polymarket.catalogue import (
    PolymarketMarket,
    get_token_key,
    is_market_open,
    parse_fee,
    parse_text_list,
)
from scrapers.providers.polymarket.match import PolymarketMatch

MAX_SIDE_MARKETS = 30
MAX_LINE = 200
MAX_SET_NUMBER = 5
# The number of requests after each poll.
MAX_LISTINGS = 8
MAX_BOOK_REQUESTS = 16
RETRY_INTERVALS = 12


class RefreshIntervals(NamedTuple):
    """In poll intervals."""

    pre_match: int
    in_play: int


LISTING_REFRESH_INTERVALS = RefreshIntervals(pre_match=360, in_play=60)
BOOK_REFRESH_INTERVALS = RefreshIntervals(pre_match=60, in_play=3)

_KIND_BY_MARKET_TYPE = {
    "tennis_first_set_winner": SideMarketKind.SET_WINNER,
    "tennis_set_winner": SideMarketKind.SET_WINNER,
    "tennis_set_handicap": SideMarketKind.SET_HANDICAP,
    "tennis_game_handicap": SideMarketKind.GAME_HANDICAP,
    "tennis_set_totals": SideMarketKind.TOTAL_SETS,
    "tennis_match_totals": SideMarketKind.TOTAL_GAMES,
}


class SideMarket(NamedTuple):
    """A `SideQuote` without prices, in the winner market's order of players."""

    kind: SideMarketKind
    line: float
    token_id: str
    """That of Over or of the first player. The other outcome's book mirrors this one's."""
    fee_rate: float
    fee_exponent: float

    def build_quote(self, book: PolymarketBook) -> SideQuote:
        bid, ask = book.best_prices
        asks = ask, bid and round(1 - bid, 9)
        sizes = ask and book.asks[ask], bid and book.bids[bid]
        return SideQuote(self.kind, self.line, asks, sizes, self.fee_rate, self.fee_exponent)


def parse_side_markets(body: bytes, winner_market: PolymarketMarket) -> ParseResult[SideMarket]:
    """Parse the open side markets of `winner_market`'s match from a list of events."""
    parsed = ParseResult[SideMarket]()
    parse_market = partial(_parse_side_market, players=winner_market.players)
    for event in map(JsonRecord, parse_json_list(body)):
        is_same_game = winner_market.game_id and event.get_text("gameId") == winner_market.game_id
        if is_same_game or event.get_text("slug") == winner_market.event_slug:
            parsed.add_records(event.get_list("markets"), "slug", parse_market)
    return parsed


def _parse_side_market(market: JsonRecord, players: tuple[str, str]) -> SideMarket:
    market_type = market.get_text("sportsMarketType")
    kind, token_key = _KIND_BY_MARKET_TYPE.get(market_type), get_token_key(market)
    if not (kind and is_market_open(market) and (token_ids := parse_text_list(market, token_key))):
        raise SkippedRecordError(SkipReason.OTHER_CONTESTS)
    line = 1.0 if market_type == "tennis_first_set_winner" else _parse_line(market, kind)
    outcomes = require_pair(parse_text_list(market, "outcomes"), "outcomes")
    expected = ("Over", "Under") if kind.is_total else players
    # A total's outcomes may repeat the line: `Over 2.5`.
    name1, name2 = (name.partition(" ")[0] if kind.is_total else name for name in outcomes)
    if (is_swapped := detect_name_swap(expected, (name1, name2))) is None:
        raise ParseError(
            f"outcomes must be {quote_value(' and '.join(expected))}, "
            f"got {quote_value(' and '.join(outcomes))}"
        )
    if is_swapped and kind in (SideMarketKind.SET_HANDICAP, SideMarketKind.GAME_HANDICAP):
        line = -line  # The venue's line applies to its first outcome.
    token_id = require_pair(token_ids, token_key)[is_swapped]
    return SideMarket(kind, line, token_id, *parse_fee(market))


def _parse_line(market: JsonRecord, kind: SideMarketKind) -> float:
    text = str(market.values.get("line") or "")
    magnitude = parse_number(text.removeprefix("-"), "line") or 0.0
    line = -magnitude if text.startswith("-") else magnitude
    if kind is SideMarketKind.SET_WINNER:
        if line not in range(1, MAX_SET_NUMBER + 1):
            raise ParseError(f"line must be a set number, got {quote_value(text)}")
    # No capture shows how a result that equals a whole line is settled.
    elif magnitude % 1 != 0.5 or magnitude > MAX_LINE or (kind.is_total and line < 0):
        raise ParseError(f"line must be a half-integer such as 21.5, got {quote_value(text)}")
    return line


@dataclass(slots=True)
class _FollowedMatch:
    match: PolymarketMatch
    players: tuple[str, str]
    has_started: bool
    schedule: RefreshSchedule
    markets: Sequence[SideMarket] = ()
    new_quotes: SideQuotes | None = None
    """The prices that no poll has delivered yet."""


class SideMarketPoller:
    """Requests side markets in a task of its own, so that no poll waits for them.

    `attach_quotes` adds the latest prices to the quotes of a poll, so they need no extra commit.
    """

    def __init__(self, feed: Feed, clob_url: str) -> None:
        self._feed, self._clob_url = feed, clob_url
        self._followed: dict[str, _FollowedMatch] = {}
        self._has_polled = asyncio.Event()

    def set_matches(self, matches: Iterable[PolymarketMatch]) -> None:
        """Follow `matches`, in descending order of priority, until the next call."""
        previous, self._followed = self._followed, {}
        for match in matches:
            followed, state = (
                previous.get(match.market.id),
                (match.market.players, match.has_started),
            )
            if followed is None or (followed.players, followed.has_started) != state:
                schedule = RefreshSchedule(self._feed.config.interval_seconds)
                followed = _FollowedMatch(match, *state, schedule)
            self._followed[match.market.id] = followed
        self._has_polled.set()

    def attach_quotes(self, quotes: Iterable[Quote]) -> list[Quote]:
        return [self._attach_side_quotes(quote) for quote in quotes]

    def _attach_side_quotes(self, quote: Quote) -> Quote:
        followed = self._followed.get(quote.source_id)
        if followed is None or followed.new_quotes is None:
            return quote
        side_quotes, followed.new_quotes = followed.new_quotes, None
        return replace(quote, side_quotes=side_quotes)

    async def read_stream(self, publish: PublishCallback) -> NoReturn:
        """Make a limited number of requests after each poll, and so none while polls fail."""
        while True:
            await self._has_polled.wait()
            self._has_polled.clear()
            result = PollResult()
            try:
                await self.refresh_matches(result)
            except SourceError as error:
                publish(PollResult(errors=[str(error)]))
                retry_seconds = RETRY_INTERVALS * self._feed.config.interval_seconds
                await asyncio.sleep(max(retry_seconds, error.retry_seconds or 0.0))
            else:
                publish(result)

    async def refresh_matches(self, result: PollResult) -> None:
        """Request the listings and books that are due. Only errors are added to `result`."""
        matches = list(self._followed.values())
        for followed in _select_due(matches, "listing", LISTING_REFRESH_INTERVALS, MAX_LISTINGS):
            with result.capture_errors(f"event with {followed.match.market.event_query}"):
                await self._list_markets(followed, result)
        matches = [followed for followed in matches if followed.markets]
        for followed in _select_due(matches, "books", BOOK_REFRESH_INTERVALS, MAX_BOOK_REQUESTS):
            with result.capture_errors("order books"):
                await self._poll_books(followed, result)

    async def _list_markets(self, followed: _FollowedMatch, result: PollResult) -> None:
        market = followed.match.market
        parsed = await self._feed.fetch_and_parse(
            partial(parse_side_markets, winner_market=market),
            "/events",
            dict(parse_qsl(market.event_query)),
        )
        markets = result.add_parse_result(parsed)[:MAX_SIDE_MARKETS]
        if followed.markets and not markets:
            followed.new_quotes = SideQuotes(datetime.now(UTC), ())
        followed.markets = markets

    async def _poll_books(self, followed: _FollowedMatch, result: PollResult) -> None:
        payload = [{"token_id": market.token_id} for market in followed.markets]
        requested_at = datetime.now(UTC)
        try:
            response = await self._feed.client.post(f"{self._clob_url}/books", payload)
        except SourceError:
            # One closed market may fail the whole request, so the listing is refreshed early.
            for resource in ("listing", "books"):
                followed.schedule.schedule_refresh(resource, requested_at, RETRY_INTERVALS)
            raise
        parsed = await asyncio.to_thread(parse_books, response.body)
        books = {book.token_id: book for book in result.add_parse_result(parsed)}
        quotes = tuple(
            market.build_quote(book)
            for market in followed.markets
            if (book := books.get(market.token_id)) and (book.bids or book.asks)
        )
        followed.new_quotes = SideQuotes(requested_at, quotes)


def _select_due(
    matches: Iterable[_FollowedMatch], resource: str, intervals: RefreshIntervals, limit: int
) -> Iterator[_FollowedMatch]:
    """Yield the first `limit` matches whose `resource` is due, and schedule its next refresh."""
    now = datetime.now(UTC)
    for followed in islice(
        (item for item in matches if item.schedule.is_due(resource, now)), limit
    ):
        interval_count = intervals.in_play if followed.has_started else intervals.pre_match
        followed.schedule.schedule_refresh(resource, now, interval_count)
        yield followed
