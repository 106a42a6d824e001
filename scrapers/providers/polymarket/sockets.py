"""Reads Polymarket's sports and market sockets, and applies their frames to the matches."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import NoReturn

import orjson
from cachetools import TTLCache

from scrapers.errors import ParseError
from scrapers.feed import PollResult, PublishCallback
from scrapers.http.client import HttpClient
from scrapers.http.websocket import WebSocket, open_websocket
from scrapers.parsing.records import ParseResult
from scrapers.parsing.scores import get_flagged_side
from scrapers.providers.polymarket.books import MarketEvent, PolymarketBook, parse_market_events
from scrapers.providers.polymarket.catalogue import Resolution
from scrapers.providers.polymarket.match import NEVER, PolymarketMatch
from scrapers.providers.polymarket.scores import SportsFrame, parse_sports_frames

SPORTS_IDLE_TIMEOUT_SECONDS = 45.0
MARKET_IDLE_TIMEOUT_SECONDS = 30.0
PING_INTERVAL_SECONDS = 10.0
# Unchanged tennis frames were captured up to 111 s apart.
MAX_FRAME_TTL_SECONDS = 120.0
FRAME_TTL_INTERVALS = 24
# Beyond 500 tokens on one connection, the venue sends no snapshots.
MAX_STREAMED_MARKETS = 250
MIN_SUBSCRIPTION_INTERVAL_SECONDS = 0.05
MAX_UNLISTED_FRAMES = 1000
MAX_CONSECUTIVE_INVALID_FRAMES = 100
MAX_INLINE_FRAME_BYTES = 32_000


class FrameParser[T]:
    """Parses the frames of one connection."""

    def __init__(self, parse: Callable[[bytes], ParseResult[T]]) -> None:
        self._parse, self._invalid_count = parse, 0

    async def parse_frame(self, body: bytes) -> ParseResult[T]:
        """Report an invalid frame in `errors`. Raise ParseError if it is also large, or recurs."""
        if len(body) > MAX_INLINE_FRAME_BYTES:
            parsed = await asyncio.to_thread(self._parse, body)
        else:
            parsed = ParseResult[T]()
            with parsed.capture_errors("frame"):
                parsed = self._parse(body)
        self._invalid_count = self._invalid_count + 1 if parsed.errors else 0
        if self._invalid_count >= MAX_CONSECUTIVE_INVALID_FRAMES:
            raise ParseError(f"{self._invalid_count} invalid frames in a row: {parsed.errors[0]}")
        return parsed


class SportsSocket:
    """The scores of every sport. Doubles can have single names, so only listed matches are used."""

    def __init__(self, client: HttpClient, url: str, interval_seconds: float) -> None:
        self.url = url
        self.is_connected = False
        self.needs_catalogue = False
        """Set by a gap in the frames, or by the first frame of an unlisted match."""
        self._client = client
        ttl_seconds = min(FRAME_TTL_INTERVALS * interval_seconds, MAX_FRAME_TTL_SECONDS)
        self._frame_ttl = timedelta(seconds=ttl_seconds)
        self._match_by_game_id: dict[str, PolymarketMatch] = {}
        self._unlisted_frames = TTLCache[str, SportsFrame](
            MAX_UNLISTED_FRAMES, MAX_FRAME_TTL_SECONDS
        )

    def set_matches(self, matches: Iterable[PolymarketMatch], result: PollResult) -> None:
        """Follow `matches`, and apply any frame that arrived before its match was listed."""
        self._match_by_game_id = {match.market.game_id: match for match in matches}
        for game_id in self._match_by_game_id:
            if frame := self._unlisted_frames.pop(game_id, None):
                self._apply_frame(frame, result)

    async def read_stream(self, publish: PublishCallback) -> NoReturn:
        parser = FrameParser(parse_sports_frames)
        async with open_websocket(self._client, self.url, SPORTS_IDLE_TIMEOUT_SECONDS) as socket:
            self.is_connected = True
            try:
                publish(PollResult())
                while True:
                    if (body := await socket.receive_message()) == b"ping":
                        await socket.send_text("pong")
                    else:
                        publish(self._apply_frames(await parser.parse_frame(body)))
            finally:
                self.is_connected, self.needs_catalogue = False, True
                self._unlisted_frames.clear()
                for match in self._match_by_game_id.values():
                    if match.is_from_socket:
                        match.confirmed_until = NEVER

    def _apply_frames(self, parsed: ParseResult[SportsFrame]) -> PollResult:
        result = PollResult()
        for frame in result.add_parse_result(parsed):
            match = self._apply_frame(frame, result)
            if match and (observation := match.build_observation(datetime.now(UTC))):
                result.observations.append(observation)
        return result

    def _apply_frame(self, frame: SportsFrame, result: PollResult) -> PolymarketMatch | None:
        if match := self._match_by_game_id.get(frame.game_id):
            with result.capture_errors(f"game {frame.game_id}"):
                match.apply_frame(frame, datetime.now(UTC), self._frame_ttl)
        else:
            self.needs_catalogue |= frame.game_id not in self._unlisted_frames
            self._unlisted_frames[frame.game_id] = frame
        return match


class MarketSocket:
    """The order books of the subscribed markets. A market without both books is polled."""

    def __init__(self, client: HttpClient, url: str, interval_seconds: float) -> None:
        self.url = url
        self.books: dict[str, PolymarketBook] = {}
        self._client = client
        self._subscription_interval = max(interval_seconds, MIN_SUBSCRIPTION_INTERVAL_SECONDS)
        self._match_by_token_id: dict[str, PolymarketMatch] = {}
        self._has_matches = asyncio.Event()
        self._subscribed_ids: set[str] = set()
        self._discarded_ids: set[str] = set()
        """The tokens that need a new subscription, which the venue answers with a snapshot."""
        self._unanswered_ping_times = deque[datetime](maxlen=100)
        self._confirmed_at = NEVER

    def set_matches(self, matches: list[PolymarketMatch]) -> None:
        """Follow the first MAX_STREAMED_MARKETS of `matches`."""
        self._match_by_token_id = {
            token_id: match
            for match in matches[:MAX_STREAMED_MARKETS]
            for token_id in match.market.token_ids
        }
        self._discard_books(self.books.keys() - self._match_by_token_id.keys())
        if matches:
            self._has_matches.set()

    def get_confirmation_time(self, match: PolymarketMatch) -> datetime | None:
        """Return when the books of `match` were last known to be current; None if not recently.

        A quiet book sends nothing, so that is when the last answered PING was sent.
        """
        age_seconds = (datetime.now(UTC) - self._confirmed_at).total_seconds()
        is_recent = 0 <= age_seconds <= MARKET_IDLE_TIMEOUT_SECONDS
        return self._confirmed_at if is_recent and self._has_books(match) else None

    def _has_books(self, match: PolymarketMatch) -> bool:
        return all(token_id in self.books for token_id in match.market.token_ids)

    async def read_stream(self, publish: PublishCallback) -> NoReturn:
        await self._has_matches.wait()
        async with open_websocket(self._client, self.url, MARKET_IDLE_TIMEOUT_SECONDS) as socket:
            self._subscribed_ids, self._discarded_ids = set(self._match_by_token_id), set()
            try:
                await _send_subscription(socket, self._subscribed_ids, type="market")
                await self._send_ping(socket)
                with (
                    socket.send_periodically(
                        partial(self._send_ping, socket), PING_INTERVAL_SECONDS
                    ),
                    socket.send_periodically(
                        partial(self._update_subscription, socket), self._subscription_interval
                    ),
                ):
                    await self._receive_frames(socket, publish)
            finally:
                # Frames have no sequence numbers, so the books cannot be resumed.
                self.books.clear()
                self._unanswered_ping_times.clear()

    async def _receive_frames(self, socket: WebSocket, publish: PublishCallback) -> NoReturn:
        parser = FrameParser(parse_market_events)
        while True:
            result = PollResult()
            if (body := await socket.receive_message()) != b"PONG":
                for event in result.add_parse_result(await parser.parse_frame(body)):
                    self._apply_event(event, result)
                if result.errors and b"asset_id" in body:
                    self._discard_books(list(self.books))  # Any of them may have missed a change.
            elif self._unanswered_ping_times:
                self._confirmed_at = self._unanswered_ping_times.popleft()
            publish(result)

    async def _send_ping(self, socket: WebSocket) -> None:
        self._unanswered_ping_times.append(datetime.now(UTC))
        await socket.send_text("PING")

    async def _update_subscription(self, socket: WebSocket) -> None:
        token_ids = set(self._match_by_token_id)
        kept_ids = (self._subscribed_ids & token_ids) - self._discarded_ids
        removed_ids, added_ids = self._subscribed_ids - kept_ids, token_ids - kept_ids
        self._subscribed_ids, self._discarded_ids = token_ids, set()
        if removed_ids:
            await _send_subscription(socket, removed_ids, operation="unsubscribe")
        if added_ids:
            await _send_subscription(socket, added_ids, operation="subscribe")

    def _discard_books(self, token_ids: Iterable[str]) -> None:
        for token_id in token_ids:
            del self.books[token_id]
            self._discarded_ids.add(token_id)

    def _apply_event(self, event: MarketEvent, result: PollResult) -> None:
        now = datetime.now(UTC)
        for match in self._find_matches(event.resolved_token_ids):
            first_id, second_id = match.market.token_ids
            winning_id = event.winning_token_id
            # The form of a 50-50 settlement is unknown, so that is left to the catalogue.
            if winner := get_flagged_side(winning_id == first_id, winning_id == second_id):
                match.resolution = Resolution(winner)
            match.next_lookup_at = NEVER
            if observation := match.build_observation(now):
                result.observations.append(observation)
        for match in self._find_matches(self._update_books(event)):
            if self._has_books(match) and not match.has_ended:
                quoted_at = event.timestamp or now
                result.quotes.append(match.build_quote(self.books, quoted_at, is_streamed=True))

    def _find_matches(self, token_ids: Iterable[str]) -> set[PolymarketMatch]:
        return {match for key in token_ids if (match := self._match_by_token_id.get(key))}

    def _update_books(self, event: MarketEvent) -> list[str]:
        """Return the tokens with a snapshot or new best prices. Other changes wait for a poll."""
        if event.book and event.book.token_id in self._match_by_token_id:
            self.books[event.book.token_id] = event.book
            self._discarded_ids.discard(event.book.token_id)
            return [event.book.token_id]
        changes = [change for change in event.changes if change.token_id in self.books]
        last_change_by_id = {change.token_id: change for change in changes}
        previous_prices = {key: self.books[key].best_prices for key in last_change_by_id}
        for change in changes:
            self.books[change.token_id].apply_change(change)
        moved_ids = []
        for token_id, change in last_change_by_id.items():
            prices = self.books[token_id].best_prices
            if change.expected_prices not in (None, prices):
                self._discard_books([token_id])
            elif prices != previous_prices[token_id]:
                moved_ids.append(token_id)
        return moved_ids


async def _send_subscription(socket: WebSocket, token_ids: set[str], **fields: str) -> None:
    # The flag enables `market_resolved`.
    message = {**fields, "assets_ids": sorted(token_ids), "custom_feature_enabled": True}
    await socket.send_text(orjson.dumps(message).decode())
