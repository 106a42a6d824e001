"""Polls and parses The Odds API, spreading the user's credits over the month."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import suppress
from datetime import datetime, timedelta
from typing import ClassVar
from urllib.parse import quote

from models.domain.observation import Competitor, TournamentInfo
from models.domain.quote import PlayerQuote, Quote, Settlement
from models.errors import InputError, quote_value
from models.markets.exchanges import KALSHI_FEE_RATE, POLYMARKET_FEE_RATE
from models.markets.odds import OddsStyle, parse_odds
from models.tennis.types import Tour
from scrapers.errors import ParseError, SourceError
from scrapers.feed import Feed, FeedConfig, PollResult, ResponseParsers
from scrapers.http.client import HttpClient, HttpResponse, HttpStatusError
from scrapers.parsing.records import (
    JsonRecord,
    ParseResult,
    SkippedRecordError,
    SkipReason,
    parse_json_list,
    parse_number,
    parse_records,
    require_pair,
)
from scrapers.providers.oddsapi import ODDS_API

FREE_CREDITS = 500
SPORTS_REFRESH_INTERVALS = 60
EXHAUSTED_QUOTA_RETRY_SECONDS = 6 * 3600.0
QUOTA_RESERVATION_SECONDS = 3600.0
# An exchange's odds are listed before commission, which is assumed to be 5% of winnings.
EXCHANGE_COMMISSION = 0.05
# Avoids exhausting the credits in the last hours of a month, in case they renew on another date.
MIN_BUDGET_PERIOD = timedelta(days=2)

_SETTLEMENT_AND_FEE_BY_BOOKMAKER = {
    "kalshi": (Settlement.ADVANCER_OR_FAIR, KALSHI_FEE_RATE),
    "polymarket": (Settlement.ADVANCER_OR_HALF, POLYMARKET_FEE_RATE),
    # A separate venue whose rules are unverified, so the higher of the two fees is assumed.
    "polymarket_us": (Settlement.ADVANCER_OR_FAIR, KALSHI_FEE_RATE),
}


def parse_sports(body: bytes) -> ParseResult[str]:
    """Return the sport keys of tennis events that have odds. No key covers all of tennis."""
    parsed = parse_records(parse_json_list(body), "key", _get_tennis_sport_key)
    parsed.items = [key for key in parsed.items if key]
    return parsed


def _get_tennis_sport_key(sport: JsonRecord) -> str:
    has_matches = sport.get_bool("active") is not False and not sport.get_bool("has_outrights")
    return sport.require_text("key") if sport.get_text("group") == "Tennis" and has_matches else ""


def parse_events(body: bytes) -> ParseResult[Quote]:
    """Return one quote for each bookmaker of each match."""
    parsed = ParseResult[Quote]()
    for entry in parse_json_list(body):
        with parsed.capture_errors("match"):
            event = JsonRecord(entry)
            if "/" in event.require_text("home_team"):
                raise SkippedRecordError(SkipReason.DOUBLES)
            for bookmaker in event.get_list("bookmakers"):
                with parsed.capture_errors(f"bookmaker of match {event.get_text('id')}"):
                    parsed.items += _parse_quotes(event, JsonRecord(bookmaker))
    return parsed


def _parse_quotes(event: JsonRecord, bookmaker: JsonRecord) -> list[Quote]:
    title, markets = event.get_text("sport_title"), bookmaker.get_objects("markets")
    is_exchange = any(market.get_text("key") == "h2h_lay" for market in markets)
    settlement, fee_rate = _SETTLEMENT_AND_FEE_BY_BOOKMAKER.get(
        bookmaker.get_text("key"), (Settlement.VOID_BEFORE_A_SET, 0.0)
    )
    return [
        Quote(
            source=ODDS_API.name,
            venue=bookmaker.get_text("title") or bookmaker.require_text("key"),
            source_id=event.require_text("id"),
            tour=next((tour for tour in Tour if f"_{tour}_" in event.get_text("sport_key")), None),
            player_quotes=_parse_player_quotes(event, market),
            settlement=settlement,
            tournament_info=TournamentInfo(title) if title else None,
            starts_at=event.get_time("commence_time"),
            # A suspended market retains its last price; only this timestamp reveals that.
            quoted_at=market.get_time("last_update") or bookmaker.get_time("last_update"),
            fee_rate=fee_rate,
            commission=EXCHANGE_COMMISSION if is_exchange and not fee_rate else 0.0,
        )
        for market in markets
        if market.get_text("key") == "h2h"
    ]


def _parse_player_quotes(event: JsonRecord, market: JsonRecord) -> tuple[PlayerQuote, PlayerQuote]:
    outcomes = require_pair(market.get_objects("outcomes"), "outcomes")
    prices = {outcome.require_text("name"): outcome.values.get("price") for outcome in outcomes}
    names = (event.require_text("home_team"), event.require_text("away_team"))
    if len(prices) != 2 or prices.keys() != set(names):
        raise ParseError(
            f"outcome names {list(prices)} do not match home_team and away_team {names}"
        )
    numbers = [price for price in prices.values() if isinstance(price, int | float)]
    if len(numbers) != 2:
        raise ParseError(f"each price must be a number, got {quote_value(prices)}")
    # Decimal odds are requested. Unlike American odds, they are never both 100 or more.
    style = OddsStyle.AMERICAN if min(map(abs, numbers)) >= 100 else OddsStyle.DECIMAL
    home, away = (PlayerQuote(Competitor(name), _parse_ask(prices[name], style)) for name in names)
    return home, away


def _parse_ask(price: object, style: OddsStyle) -> float | None:
    try:
        return None if price == 1 else 1 / parse_odds(str(price), style)
    except InputError as error:
        raise ParseError(str(error)) from None


def _parse_error_response(error: HttpStatusError) -> SourceError:
    """Add the vendor's error code to `error`, and a retry delay if the quota is exhausted."""
    with suppress(ParseError):
        code = JsonRecord.from_body(error.response.body).require_text("error_code")
        is_exhausted = code == "OUT_OF_USAGE_CREDITS"
        retry_seconds = EXHAUSTED_QUOTA_RETRY_SECONDS if is_exhausted else error.retry_seconds
        return SourceError(f"{error}: {code}", error.status, retry_seconds)
    return error


def _parse_credit_header(response: HttpResponse, name: str, default: float) -> float:
    with suppress(ParseError):
        if (value := parse_number(response.headers.get(name), name)) is not None:
            return value
    return default


def _compute_budget_seconds(now: datetime) -> float:
    """Return the time that the remaining credits must last: the rest of the month."""
    month_start = now.replace(day=1, hour=0, minute=0, second=0, microsecond=0)
    next_month_start = (month_start + timedelta(days=32)).replace(day=1)
    return max(next_month_start - now, MIN_BUDGET_PERIOD).total_seconds()


class OddsApiFeed(Feed):
    json_parsers: ClassVar[ResponseParsers] = {".group": parse_sports, ".bookmakers": parse_events}

    def __init__(self, client: HttpClient, config: FeedConfig) -> None:
        super().__init__(client, config)
        self._sport_keys: list[str] = []
        self._remaining_credits = float(FREE_CREDITS)

    @property
    def quota_reservation_seconds(self) -> float:
        return QUOTA_RESERVATION_SECONDS

    async def poll(self, now: datetime) -> AsyncGenerator[PollResult]:
        with self.collect_result() as result:
            if self.schedule.is_due("sports", now) or self._remaining_credits < 1:
                # This request is free, and its response reports the remaining credits.
                response = await self._send_request("/sports", {})
                self._sport_keys = result.add_parse_result(parse_sports(response.body))
                self.schedule.schedule_refresh("sports", now, SPORTS_REFRESH_INTERVALS)
            if self._sport_keys:
                # A valid /sports response alone does not make the poll successful.
                result.has_valid_response = False
            for sport_key in self._sport_keys:
                await self._add_quotes(sport_key, result, now)
        yield result

    async def _add_quotes(self, sport_key: str, result: PollResult, now: datetime) -> None:
        regions = self.config.options["regions"]
        cost = len(regions.split(","))
        if self._remaining_credits < cost:
            self._remaining_credits = 0.0
            raise SourceError(
                "the API key has no credits left", retry_seconds=EXHAUSTED_QUOTA_RETRY_SECONDS
            )
        seconds_per_credit = _compute_budget_seconds(now) / self._remaining_credits
        self._remaining_credits -= cost
        result.quota_delay_seconds += cost * seconds_per_credit
        with result.capture_errors(sport_key):
            query = {"regions": regions, "markets": "h2h", "oddsFormat": "decimal"}
            response = await self._send_request(f"/sports/{quote(sport_key, safe='')}/odds", query)
            # An empty response is not charged.
            refund = max(cost - _parse_credit_header(response, "x-requests-last", cost), 0)
            result.quota_delay_seconds -= refund * seconds_per_credit
            parsed = await asyncio.to_thread(parse_events, response.body)
            result.quotes += result.add_parse_result(parsed)

    async def _send_request(self, path: str, query: dict[str, str]) -> HttpResponse:
        try:
            response = await self.client.get(
                f"{self.config.url}{path}", {"apiKey": self.config.key, **query}
            )
        except HttpStatusError as error:
            raise _parse_error_response(error) from None
        self._remaining_credits = _parse_credit_header(
            response, "x-requests-remaining", self._remaining_credits
        )
        return response
