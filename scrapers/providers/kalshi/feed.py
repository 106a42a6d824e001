"""Polls Kalshi: live scores first, then the event lists that are due, then prices."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import aclosing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import batched
from typing import ClassVar

from pydantic import TypeAdapter, ValidationError

from models.domain.observation import Observation
from models.tennis.types import Level, Status
from scrapers.errors import ParseError
from scrapers.feed import (
    Feed,
    FeedConfig,
    PollResult,
    ResponseParsers,
    iterate_page_indexes,
    iterate_until_deadline,
)
from scrapers.http.client import HttpClient, QueryParams
from scrapers.parsing.records import ParseResult
from scrapers.parsing.scores import get_flagged_side
from scrapers.providers.kalshi.parsers import (
    TOUR_AND_LEVEL_BY_SERIES,
    KalshiEvent,
    KalshiMarket,
    KalshiMatch,
    KalshiMilestone,
    build_match,
    build_observation,
    build_quote,
    index_milestones,
    parse_events,
    parse_is_trading,
    parse_live_scores,
    parse_markets,
    parse_milestones,
    parse_series_fee_multiplier,
)
from scrapers.providers.kalshi.scheduler import RequestScheduler

EVENT_REFRESH_INTERVALS = 24
TRADING_STATUS_REFRESH_INTERVALS = 3
FEE_REFRESH_INTERVALS = 720
BATCH_SIZE = 100
LISTING_BUDGET_SECONDS = 1.0
# Markets close at the last point, which can be before the live score names the winner.
CLOSED_MATCH_RETENTION = timedelta(minutes=15)
CLOSED_LIVE_MATCH_RETENTION = timedelta(hours=3)

_STATE_ADAPTER = TypeAdapter(list[KalshiMatch])

type MarketsByTicker = dict[str, KalshiMarket]


class KalshiFeed(Feed):
    json_parsers: ClassVar[ResponseParsers] = {
        "events.event_ticker": lambda body: parse_events(body).events,
        "milestones": parse_milestones,
        "live_datas": parse_live_scores,
        "markets.yes_sub_title": parse_markets,
        "trading_active": lambda body: ParseResult([parse_is_trading(body)]),
        "series": lambda body: ParseResult([parse_series_fee_multiplier(body)]),
    }

    def __init__(self, client: HttpClient, config: FeedConfig) -> None:
        super().__init__(client, config)
        self._enabled_series = [
            series
            for series, (_, level) in TOUR_AND_LEVEL_BY_SERIES.items()
            if config.includes_itf or level is not Level.ITF
        ]
        # All four are keyed by event ticker.
        self._matches: dict[str, KalshiMatch] = {}
        self._events_without_milestone: dict[str, KalshiEvent] = {}
        self._closed_at: dict[str, datetime] = {}
        self._statuses: dict[str, Status] = {}
        self._scheduler = RequestScheduler(self.schedule)
        self._fee_multiplier_by_series: dict[str, float | None] = {}
        self._is_trading = True

    def dump_state(self) -> str:
        """Serialize the unfinished matches: one that ends during a restart is no longer listed."""
        matches = [
            replace(match, is_scheduled=not self._is_in_play(match))
            for match in self._matches.values()
            if not self._get_status(match).is_over
        ]
        return _STATE_ADAPTER.dump_json(matches).decode()

    def load_state(self, state: str) -> None:
        try:
            matches = _STATE_ADAPTER.validate_json(state or "[]", extra="forbid")
        except ValidationError as error:
            first_error = error.errors()[0]
            location = ".".join(map(str, first_error["loc"]))
            raise ParseError(f"{location or 'state'}: {first_error['msg']}") from None
        for match in matches:
            if match.series in self._enabled_series:
                self._matches[match.ticker] = match
                if not match.is_scheduled:
                    self._statuses[match.ticker] = Status.SUSPENDED

    async def poll(self, now: datetime) -> AsyncGenerator[PollResult]:
        markets: MarketsByTicker = {}
        with self.collect_result() as result, self._scheduler.open_poll(result, now):
            tracked_matches = dict(self._matches)
            async with aclosing(self._add_scores(tracked_matches.values(), result)) as parts:
                async for part in parts:
                    yield part
            try:
                await self._refresh_due_series(markets, result, now)
                await self._fetch_missing_milestones(result)
                new_matches = [
                    match
                    for ticker, match in self._matches.items()
                    if ticker not in tracked_matches
                ]
                async with aclosing(self._add_scores(new_matches, result)) as parts:
                    async for part in parts:
                        yield part
                await self._refresh_trading_conditions()
                await self._scheduler.run_if_due(
                    "prices", partial(self._add_markets, markets, result)
                )
            finally:
                for match in self._matches.values():
                    market1, market2 = map(markets.get, match.market_tickers)
                    if market1 and market2:
                        self._add_quote_or_settlement(match, market1, market2, result, now)
            self._evict_closed_matches(now)
        yield result

    async def _refresh_due_series(
        self, markets: MarketsByTicker, result: PollResult, now: datetime
    ) -> None:
        due = [series for series in self._enabled_series if self.schedule.is_due(series, now)]
        # During play the series are spread over several polls, so that scores are barely delayed.
        is_live = Status.LIVE in self._statuses.values()
        for series in iterate_until_deadline(due, LISTING_BUDGET_SECONDS) if is_live else due:
            refresh = partial(self._refresh_series, series, markets, result, now)
            await self._scheduler.run_if_due(series, refresh, EVENT_REFRESH_INTERVALS)

    async def _refresh_series(
        self, series: str, markets: MarketsByTicker, result: PollResult, now: datetime
    ) -> None:
        """Update the tracked matches and `markets` from the open events of `series`."""
        events, milestones = await self._fetch_events(series, markets, result)
        self._events_without_milestone = {
            ticker: event
            for ticker, event in self._events_without_milestone.items()
            if event.series != series
        }
        for event in events:
            self._closed_at.pop(event.ticker, None)
            if event.ticker in milestones:
                self._track_match(event, milestones[event.ticker], result)
            elif event.ticker not in self._matches:
                self._events_without_milestone[event.ticker] = event
        open_tickers = {event.ticker for event in events}
        for match in self._matches.values():
            if match.series == series and match.ticker not in open_tickers:
                self._closed_at.setdefault(match.ticker, now)

    async def _fetch_events(
        self, series: str, markets: MarketsByTicker, result: PollResult
    ) -> tuple[list[KalshiEvent], dict[str, KalshiMilestone]]:
        """Return the open events of `series`, and their milestones by event ticker."""
        query = {"series_ticker": series, "status": "open", "limit": "200"}
        query |= {"with_nested_markets": "true", "with_milestones": "true"}
        events: list[KalshiEvent] = []
        milestones: list[KalshiMilestone] = []
        for _ in iterate_page_indexes():
            page, quoted_at = await self._fetch_with_time(parse_events, "/events", query)
            events += [
                replace(event, series=series)
                for event in result.add_parse_result(page.events)
                if event.series in ("", series)
            ]
            for event in page.events.items:
                markets |= _index_markets(event.markets, quoted_at)
            result.errors += page.milestones.errors
            milestones += page.milestones.items
            if page.cursor in ("", query.get("cursor")):
                break
            query = {**query, "cursor": page.cursor}
        return events, index_milestones(milestones)

    async def _fetch_missing_milestones(self, result: PollResult) -> None:
        for ticker in iterate_until_deadline(
            list(self._events_without_milestone), LISTING_BUDGET_SECONDS
        ):
            fetch = partial(self._fetch_milestone, ticker, result)
            await self._scheduler.run_if_due("milestones", fetch)

    async def _fetch_milestone(self, ticker: str, result: PollResult) -> None:
        event = self._events_without_milestone.pop(ticker)
        query = {"related_event_ticker": ticker, "limit": "5"}
        parsed = await self.fetch_and_parse(parse_milestones, "/milestones", query)
        if milestone := index_milestones(result.add_parse_result(parsed)).get(ticker):
            self._track_match(event, milestone, result)

    def _track_match(
        self, event: KalshiEvent, milestone: KalshiMilestone, result: PollResult
    ) -> None:
        with result.capture_errors(event.ticker):
            self._matches[event.ticker] = build_match(event, milestone)

    async def _add_scores(
        self, matches: Iterable[KalshiMatch], result: PollResult
    ) -> AsyncGenerator[PollResult]:
        """Yield a partial result after each batch with a match in play.

        The next batch is requested while the caller stores that result.
        """
        # Matches in play come first, so that an error in a later batch loses no live score.
        ordered = sorted(matches, key=lambda match: not self._is_in_play(match))
        has_live_scores = False
        for index, batch in enumerate(batched(ordered, BATCH_SIZE, strict=False), 1):
            fetch = partial(self._add_score_batch, batch, result)
            task = asyncio.create_task(self._scheduler.run_if_due(f"scores, batch {index}", fetch))
            try:
                if has_live_scores:
                    yield PollResult(list(result.observations), is_partial=True)
                await task
            finally:
                task.cancel()
            has_live_scores = any(map(self._is_in_play, batch))
        if has_live_scores:
            yield PollResult(list(result.observations), is_partial=True)

    async def _add_score_batch(self, batch: tuple[KalshiMatch, ...], result: PollResult) -> None:
        query = {"milestone_ids": [match.milestone_id for match in batch]}
        parsed = await self.fetch_and_parse(parse_live_scores, "/live_data/batch", query)
        scores = {score.milestone_id: score for score in result.add_parse_result(parsed)}
        observed = ParseResult[Observation]()
        for match in batch:
            score = scores.get(match.milestone_id)
            if match.ticker in self._closed_at and (not score or score.status is Status.SCHEDULED):
                continue  # Only its settlement can give the result.
            if score or self._is_awaiting_start(match, parsed.errors):
                with observed.capture_errors(match.ticker):
                    observed.items.append(build_observation(match, score))
        result.errors += observed.errors
        result.observations += observed.items
        self._statuses |= {match.source_id: match.status for match in observed.items}

    def _is_awaiting_start(self, match: KalshiMatch, score_errors: list[str]) -> bool:
        """Return True if `match` has no live score only because it has not started."""
        return self._get_status(match) is Status.SCHEDULED and not any(
            match.milestone_id in message for message in score_errors
        )

    async def _refresh_trading_conditions(self) -> None:
        if self._matches:
            await self._scheduler.run_if_due(
                "trading status", self._refresh_trading_status, TRADING_STATUS_REFRESH_INTERVALS
            )
        for series in sorted({match.series for match in self._matches.values()}):
            refresh = partial(self._refresh_fee_multiplier, series)
            await self._scheduler.run_if_due(f"fee of {series}", refresh, FEE_REFRESH_INTERVALS)

    async def _refresh_trading_status(self) -> None:
        self._is_trading = await self.fetch_and_parse(parse_is_trading, "/exchange/status")

    async def _refresh_fee_multiplier(self, series: str) -> None:
        self._fee_multiplier_by_series[series] = await self.fetch_and_parse(
            parse_series_fee_multiplier, f"/series/{series}"
        )

    async def _add_markets(self, markets: MarketsByTicker, result: PollResult) -> None:
        """Fetch the markets of matches in play, and of closed ones that still have no result.

        Before play, the event lists' prices suffice.
        """
        tickers = [
            ticker
            for match in self._matches.values()
            if self._is_in_play(match)
            or (match.ticker in self._closed_at and not self._get_status(match).is_over)
            for ticker in match.market_tickers
        ]
        for batch in batched(tickers, BATCH_SIZE, strict=False):
            query = {"tickers": ",".join(batch), "limit": "1000"}
            parsed, quoted_at = await self._fetch_with_time(parse_markets, "/markets", query)
            markets |= _index_markets(result.add_parse_result(parsed), quoted_at)

    async def _fetch_with_time[T](
        self, parse: Callable[[bytes], T], path: str, query: QueryParams
    ) -> tuple[T, datetime]:
        """Also return when the response was current: Kalshi caches its lists for up to 15 s."""
        requested_at = datetime.now(UTC)
        response = await self.fetch_response(path, query)
        parsed = await asyncio.to_thread(parse, response.body)
        return parsed, requested_at - timedelta(seconds=response.age_seconds)

    def _add_quote_or_settlement(
        self,
        match: KalshiMatch,
        market1: KalshiMarket,
        market2: KalshiMarket,
        result: PollResult,
        now: datetime,
    ) -> None:
        winner = get_flagged_side(market1.has_won, market2.has_won)
        if winner is None:
            multiplier = self._fee_multiplier_by_series.get(match.series)
            result.quotes.append(
                build_quote(match, market1, market2, multiplier, is_trading=self._is_trading)
            )
            return
        other_matches = [other for other in result.observations if other.source_id != match.ticker]
        is_score_missing = len(other_matches) == len(result.observations)
        is_score_missing |= self._get_status(match) is Status.SCHEDULED
        time_since_close = now - self._closed_at.get(match.ticker, now)
        is_score_stalled = self._is_in_play(match) and time_since_close > CLOSED_MATCH_RETENTION
        if is_score_missing or is_score_stalled:
            settled = replace(build_observation(match, None), status=Status.FINISHED, winner=winner)
            result.observations = [*other_matches, settled]

    def _evict_closed_matches(self, now: datetime) -> None:
        for ticker, closed_at in list(self._closed_at.items()):
            is_live = self._statuses.get(ticker) is Status.LIVE
            retention = CLOSED_LIVE_MATCH_RETENTION if is_live else CLOSED_MATCH_RETENTION
            if now - closed_at > retention:
                del self._closed_at[ticker], self._matches[ticker]
                self._statuses.pop(ticker, None)

    def _get_status(self, match: KalshiMatch) -> Status:
        return self._statuses.get(match.ticker, Status.SCHEDULED)

    def _is_in_play(self, match: KalshiMatch) -> bool:
        return self._get_status(match).is_in_play


def _index_markets(markets: Iterable[KalshiMarket], quoted_at: datetime) -> MarketsByTicker:
    return {market.ticker: market._replace(quoted_at=quoted_at) for market in markets}
