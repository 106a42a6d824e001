"""Polls Polymarket's catalogue, and whichever scores and books its sockets do not deliver."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from itertools import batched
from typing import ClassVar
from urllib.parse import parse_qsl

from models.tennis.types import Level
from scrapers.errors import ParseError, SourceError
from scrapers.feed import (
    Feed,
    FeedConfig,
    PollResult,
    ResponseParsers,
    StreamReader,
    iterate_page_indexes,
)
from scrapers.http.client import HttpClient
from scrapers.parsing.records import SkipReason
from scrapers.providers.polymarket import (
    DEFAULT_CLOB_URL,
    DEFAULT_SPORTS_URL,
    DEFAULT_STREAM_URL,
    POLYMARKET,
)
from scrapers.providers.polymarket.books import parse_books, parse_market_events
from scrapers.providers.polymarket.catalogue import PolymarketMarket, parse_catalogue, parse_events
from scrapers.providers.polymarket.match import NEVER, PolymarketMatch
from scrapers.providers.polymarket.scores import ReportPhase, parse_sports_frames
from scrapers.providers.polymarket.side_markets import SideMarketPoller
from scrapers.providers.polymarket.sockets import MarketSocket, SportsSocket

TENNIS_TAG_ID = "864"
CATALOGUE_REFRESH_INTERVALS = 60
CATALOGUE_RETRY_INTERVALS = 10
# The catalogue's refresh while it replaces the sports socket.
FALLBACK_REFRESH_INTERVALS = 3
IN_PLAY_LOOKUP_INTERVALS = 6
IDLE_LOOKUP_INTERVALS = 24
MAX_LOOKUPS_PER_POLL = 10
IDLE_BOOK_REFRESH_INTERVALS = 10
MARKETS_PER_REQUEST = 50
# Enough to isolate one market in MARKETS_PER_REQUEST.
MAX_BISECTION_REQUESTS = 12
# How long a match is followed after the catalogue last listed it. An undecided market is settled
# 50-50 after 14 days.
DECIDED_MATCH_TTL = timedelta(hours=1)
UNDECIDED_MATCH_TTL = timedelta(days=15)

_BAD_REQUEST_STATUSES = (400, 404, 422)


class PolymarketFeed(Feed):
    """`started_match_ids` holds the `event_query` of each observed match without a result."""

    json_parsers: ClassVar[ResponseParsers] = {
        "markets.slug": lambda body: parse_catalogue(body).markets,
        "events.slug": lambda body: parse_catalogue(body).markets,
        ".markets": parse_events,
        "leagueAbbreviation": parse_sports_frames,
        "event_type": parse_market_events,
        ".asset_id": parse_books,
    }

    def __init__(self, client: HttpClient, config: FeedConfig) -> None:
        super().__init__(client, config)
        # A custom source URL must never be combined with the public hosts.
        is_public, options = config.url == POLYMARKET.default_url, config.options
        self.clob_url = options.get("clob_url", DEFAULT_CLOB_URL if is_public else config.url)
        sports_url = options.get("sports_url", DEFAULT_SPORTS_URL if is_public else "")
        has_public_books = is_public and self.clob_url == DEFAULT_CLOB_URL
        stream_url = options.get("stream_url", DEFAULT_STREAM_URL if has_public_books else "")
        self.sports_socket = SportsSocket(client, sports_url, config.interval_seconds)
        self.market_socket = MarketSocket(client, stream_url, config.interval_seconds)
        self.side_markets = SideMarketPoller(self, self.clob_url)
        self._interval = timedelta(seconds=config.interval_seconds)
        self._polled_at = NEVER
        self._matches: dict[str, PolymarketMatch] = {}
        self._listed_ids: set[str] | None = None
        """The markets of the last catalogue; None before the first."""

    @property
    def streams(self) -> Mapping[str, StreamReader]:
        sports, market = self.sports_socket, self.market_socket
        return {
            **({"sports socket": sports.read_stream} if sports.url else {}),
            **({"market socket": market.read_stream} if market.url else {}),
            "side markets": self.side_markets.read_stream,
        }

    async def poll(self, now: datetime) -> AsyncGenerator[PollResult]:
        if now < self._polled_at:  # The clock has stepped back.
            for match in self._matches.values():
                match.reset_times()
        self._polled_at = now
        with self.collect_result() as result:
            try:
                await self._refresh_catalogue(result, now)
                followed = self._update_matches(result, now)
                await self._look_up_matches(result, now)
                await self._poll_books(result, now)
                self.side_markets.set_matches(
                    match for match in followed if match.quoted_at > NEVER and not match.has_ended
                )
            finally:
                # Last, so that no frame that arrives during the requests is newer than these.
                self._add_observations(result, now)
                self._add_streamed_quotes(result, now)
                result.quotes = self.side_markets.attach_quotes(result.quotes)
        yield result

    async def _refresh_catalogue(self, result: PollResult, now: datetime) -> None:
        sports = self.sports_socket
        is_fallback = not sports.is_connected and any(
            match.is_active(now) for match in self._matches.values()
        )
        is_early_refresh = (is_fallback or sports.needs_catalogue) and self.schedule.is_due(
            "early catalogue", now
        )
        if not (is_early_refresh or self.schedule.is_due("catalogue", now)):
            return
        if self._matches:
            for resource in ("catalogue", "early catalogue"):
                self.schedule.schedule_refresh(resource, now, CATALOGUE_RETRY_INTERVALS)
        # A gap ends only when the socket is connected again.
        sports.needs_catalogue &= not sports.is_connected
        with result.capture_errors("catalogue"):
            listed_ids = set()
            for market in await self._fetch_catalogue(result):
                if match := self._apply_market(market, result, now):
                    match.listed_at = now
                    listed_ids.add(market.id)
            self._listed_ids = listed_ids
            self.schedule.schedule_refresh("catalogue", now, CATALOGUE_REFRESH_INTERVALS)
            self.schedule.schedule_refresh("early catalogue", now, FALLBACK_REFRESH_INTERVALS)

    async def _fetch_catalogue(self, result: PollResult) -> list[PolymarketMarket]:
        try:
            filters = {"sports_market_types": "moneyline"}
            return await self._fetch_pages("/markets/keyset", filters, result)
        except SourceError as error:
            if error.status not in _BAD_REQUEST_STATUSES and not isinstance(error, ParseError):
                raise
        # Fall back to the documented endpoint, which includes every side market and is far larger.
        return await self._fetch_pages("/events/keyset", {}, result)

    async def _fetch_pages(
        self, path: str, filters: dict[str, str], result: PollResult
    ) -> list[PolymarketMarket]:
        query = {"tag_id": TENNIS_TAG_ID, "closed": "false", "limit": "100", **filters}
        markets: list[PolymarketMarket] = []
        for _ in iterate_page_indexes():
            page = await self.fetch_and_parse(parse_catalogue, path, query)
            markets += result.add_parse_result(page.markets)
            if page.cursor in ("", query.get("after_cursor")):
                break
            query = {**query, "after_cursor": page.cursor}
        return markets

    def _apply_market(
        self, market: PolymarketMarket, result: PollResult, now: datetime
    ) -> PolymarketMatch | None:
        info = market.tournament_info
        if info and info.level is Level.ITF and not self.config.includes_itf:
            result.skipped_counts[SkipReason.ITF] += 1
            return None
        match = self._matches.setdefault(market.id, PolymarketMatch(market, now))
        match.is_published |= market.event_query in self.started_match_ids
        is_scheduled = market.report.phase is ReportPhase.SCHEDULED
        ttl_count = 2 * CATALOGUE_REFRESH_INTERVALS if is_scheduled else IN_PLAY_LOOKUP_INTERVALS
        match.apply_market(market, now, ttl_count * self._interval)
        if market.report.phase is ReportPhase.LIVE and market.report.scoreline is None:
            result.skipped_counts[SkipReason.NO_LIVE_SCORE] += 1
        return match

    async def _look_up_matches(self, result: PollResult, now: datetime) -> None:
        """Request the events whose ending may have been missed, during a restart or a gap."""
        if self._listed_ids is None:
            return
        matches = sorted(self._matches.values(), key=lambda match: match.next_lookup_at)
        match_by_query = {match.market.event_query: match for match in matches}
        queries = [query for query, match in match_by_query.items() if self._is_missing(match, now)]
        queries += sorted(self.started_match_ids - match_by_query.keys())
        for query in queries[:MAX_LOOKUPS_PER_POLL]:
            if match := match_by_query.get(query):
                is_in_play = match.has_started and not match.has_ended
                interval_count = IN_PLAY_LOOKUP_INTERVALS if is_in_play else IDLE_LOOKUP_INTERVALS
                match.next_lookup_at = now + interval_count * self._interval
            with result.capture_errors(f"event with {query}"):
                markets = await self._fetch_event(query, result)
                found = [self._apply_market(market, result, now) for market in markets]
                if not any(found) and not (match and self._is_listed(match)):
                    self.started_match_ids.discard(query)
                    self._matches.pop(match.market.id if match else "", None)

    def _is_missing(self, match: PolymarketMatch, now: datetime) -> bool:
        if not match.is_published or now < match.next_lookup_at:
            return False
        if match.has_ended:
            # After a settlement with no final score, one lookup is due.
            return not match.is_decided or (
                match.resolution is not None and match.next_lookup_at == NEVER
            )
        return not self._is_listed(match) or (match.has_started and now > match.confirmed_until)

    def _is_listed(self, match: PolymarketMatch) -> bool:
        return match.market.id in (self._listed_ids or ())

    async def _fetch_event(self, query: str, result: PollResult) -> list[PolymarketMarket]:
        # Whether `closed` defaults to false is not documented.
        for filters in ({}, {"closed": "true"}):
            params = dict(parse_qsl(query)) | filters
            markets = result.add_parse_result(
                await self.fetch_and_parse(parse_events, "/events", params)
            )
            if markets := [market for market in markets if market.event_query == query]:
                break
        return markets

    def _update_matches(self, result: PollResult, now: datetime) -> list[PolymarketMatch]:
        """Drop expired matches, update the sockets, and return the matches with books to read."""
        for key, match in list(self._matches.items()):
            ttl = DECIDED_MATCH_TTL if match.is_decided else UNDECIDED_MATCH_TTL
            is_expired = not match.is_published or now - match.listed_at > ttl
            if is_expired and not self._is_listed(match):
                self.started_match_ids.discard(self._matches.pop(key).market.event_query)
        self.sports_socket.set_matches(self._matches.values(), result)
        # A match that has ended with no winner stays subscribed, for its settlement.
        followed = [
            match
            for match in self._matches.values()
            if match.is_quotable(now) or (match.has_ended and not match.is_decided)
        ]
        followed.sort(
            key=lambda match: (
                match.has_ended,
                not match.has_started,
                abs((match.market.starts_at or now) - now),
            )
        )
        followed = [match for match in followed if match.market.token_ids]
        self.market_socket.set_matches(followed)
        return followed

    def _add_observations(self, result: PollResult, now: datetime) -> None:
        result.has_valid_response |= self.sports_socket.is_connected and bool(self._matches)
        for match in self._matches.values():
            if observation := match.build_observation(now):
                result.observations.append(observation)
                if match.is_decided:
                    self.started_match_ids.discard(match.market.event_query)
                else:
                    self.started_match_ids.add(match.market.event_query)

    def _add_streamed_quotes(self, result: PollResult, now: datetime) -> None:
        socket = self.market_socket
        quotes = {quote.source_id: quote for quote in result.quotes}
        for key, match in self._matches.items():
            if match.is_quotable(now) and (confirmed_at := socket.get_confirmation_time(match)):
                quotes[key] = match.build_quote(socket.books, confirmed_at)
                result.has_valid_response = True
        result.quotes = list(quotes.values())

    async def _poll_books(self, result: PollResult, now: datetime) -> None:
        includes_idle = self.schedule.is_due("idle books", now)
        if includes_idle:
            self.schedule.schedule_refresh("idle books", now, IDLE_BOOK_REFRESH_INTERVALS)
        matches = [
            match
            for match in self._matches.values()
            if match.is_quotable(now)
            and self._is_listed(match)
            and now >= match.next_book_request_at
            and (includes_idle or match.is_active(now))
            and not self.market_socket.get_confirmation_time(match)
        ]
        rejected_batches = deque[Sequence[PolymarketMatch]]()
        for batch in batched(matches, MARKETS_PER_REQUEST, strict=False):
            if not await self._add_polled_quotes(batch, result):
                rejected_batches.append(batch)
        # The catalogue lags, and one closed market may fail the whole request: bisect.
        for _ in range(MAX_BISECTION_REQUESTS // 2):
            if batches := [batch for batch in rejected_batches if len(batch) > 1]:
                rejected_batches.remove(batches[0])
                for half in batched(batches[0], (len(batches[0]) + 1) // 2, strict=False):
                    if not await self._add_polled_quotes(half, result):
                        rejected_batches.appendleft(half)
        for first_match, *other_matches in rejected_batches:
            if not other_matches:
                delay = CATALOGUE_REFRESH_INTERVALS * self._interval
                first_match.next_book_request_at = now + delay
        if rejected_count := sum(map(len, rejected_batches)):
            result.errors.append(f"order books: requests for {rejected_count} markets were refused")

    async def _add_polled_quotes(
        self, matches: Sequence[PolymarketMatch], result: PollResult
    ) -> bool:
        """Request the books of `matches`. Return False if the server rejects the request."""
        payload = [{"token_id": key} for match in matches for key in match.market.token_ids]
        requested_at = datetime.now(UTC)
        with result.capture_errors("order books"):
            try:
                response = await self.client.post(f"{self.clob_url}/books", payload)
            except SourceError as error:
                if error.status in _BAD_REQUEST_STATUSES:
                    return False
                raise
            parsed = await asyncio.to_thread(parse_books, response.body)
            books = {book.token_id: book for book in result.add_parse_result(parsed)}
            quoted = [match for match in matches if books.keys() & match.market.token_ids]
            result.quotes += [match.build_quote(books, requested_at) for match in quoted]
            if missing_count := len(matches) - len(quoted):
                raise ParseError(f"{missing_count} of {len(matches)} markets are missing")
        return True
