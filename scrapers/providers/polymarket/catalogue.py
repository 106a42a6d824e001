"""Parses Polymarket's catalogue: each match's winner market, rules, score and settlement."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple
from urllib.parse import urlencode

from models.domain.observation import TournamentInfo
from models.domain.quote import Settlement
from models.events.titles import is_qualifying_title
from models.markets.exchanges import POLYMARKET_FEE_RATE
from models.names.pairs import detect_name_swap
from models.tennis.types import Level, Side, Tour
from scrapers.errors import ParseError
from scrapers.parsing.records import (
    JsonRecord,
    ParseResult,
    SkippedRecordError,
    SkipReason,
    parse_json,
    parse_json_list,
    parse_number,
    parse_records,
    parse_text,
    require_list,
    require_pair,
)
from scrapers.parsing.scores import get_flagged_side
from scrapers.providers.polymarket.scores import (
    PolymarketReport,
    ReportPhase,
    parse_report,
)

MAX_FEE_EXPONENT = 10
# Within these times of a match's start, its books are requested at every poll.
ACTIVE_BEFORE_START = timedelta(minutes=15)
ACTIVE_AFTER_START = timedelta(hours=8)

_SIDE_BET = re.compile(r"(?i)\b(?:sets?|games?|handicap|spread|totals?|o/u|tie-?break)\b")
_OTHER_CONTEST = re.compile(r"(?i)\b(?:juniors?|boys|girls|wheelchair)\b")
_WALKOVER = re.compile(r"(?i)walk[- ]?over")
_EQUAL_SPLIT = re.compile(r"50\W{1,3}50|0\.5")
_VERSUS = re.compile(r" vs\.? ")


class Resolution(NamedTuple):
    """The venue's settlement of a market."""

    winner: Side | None
    """None if both outcomes pay 0.5."""


@dataclass(frozen=True, slots=True)
class PolymarketMarket:
    """A match-winner market. `token_ids`, `report` and `resolution` use the order of `players`."""

    id: str
    game_id: str
    """The match's id on the sports socket; empty if it has none."""
    event_slug: str
    tour: Tour | None
    tournament_info: TournamentInfo | None
    players: tuple[str, str]
    token_ids: tuple[str, ...]
    is_open: bool
    starts_at: datetime | None
    settlement: Settlement
    fee_rate: float
    fee_exponent: float
    volume: float | None
    report: PolymarketReport
    resolution: Resolution | None

    @property
    def event_query(self) -> str:
        """The query string with which `/events` returns this market, even after it closes."""
        return urlencode({"game_id": self.game_id} if self.game_id else {"slug": self.event_slug})

    def is_near_start(self, now: datetime) -> bool:
        return -ACTIVE_BEFORE_START <= now - (self.starts_at or now) <= ACTIVE_AFTER_START


class PolymarketPage(NamedTuple):
    markets: ParseResult[PolymarketMarket]
    cursor: str


def parse_catalogue(body: bytes) -> PolymarketPage:
    """Parse a page of markets, each with its event, or of events, each with its markets."""
    page = JsonRecord.from_body(body)
    records = page.require_list("events" if "events" in page.values else "markets")
    markets = parse_records(records, "slug", _find_winner_market)
    return PolymarketPage(markets, page.get_raw_text("next_cursor"))


def parse_events(body: bytes) -> ParseResult[PolymarketMarket]:
    return parse_records(parse_json_list(body), "slug", _find_winner_market)


def _find_winner_market(record: JsonRecord) -> PolymarketMarket:
    if "markets" in record.values:
        event, markets = record, record.get_objects("markets")
    else:
        event, markets = next(iter(record.get_objects("events")), JsonRecord({})), [record]
    title = event.get_text("title") or record.get_text("question")
    for market in markets:
        market_type = market.get_text("sportsMarketType")
        # Older records have no market type, and one market per event.
        is_match_bet = " vs" in title and not _SIDE_BET.search(market.get_raw_text("question"))
        if market_type == "moneyline" or (not market_type and len(markets) == 1 and is_match_bet):
            return _parse_market(market, event, title)
    raise SkippedRecordError(SkipReason.OTHER_CONTESTS)


def _parse_market(market: JsonRecord, event: JsonRecord, title: str) -> PolymarketMarket:
    players = require_pair(parse_text_list(market, "outcomes"), "outcomes")
    event_slug = event.get_text("slug") or market.get_text("slug")
    slugs = f"{event.get_text('seriesSlug')}-{market.get_text('slug')}-{event_slug}"
    slug_words = slugs.lower().split("-")
    heading, _, pairing = title.rpartition(":")
    tournament = event.get_object("eventMetadata").get_text("league") or heading
    is_doubles = "doubles" in slug_words or "doubles" in f"{heading} {tournament}".lower()
    if is_doubles or "/" in "".join((*players, pairing)):
        raise SkippedRecordError(SkipReason.DOUBLES)
    if "Yes" in players or _OTHER_CONTEST.search(f"{heading} {tournament}"):
        raise SkippedRecordError(SkipReason.OTHER_CONTESTS)
    token_key = get_token_key(market)
    token_ids = parse_text_list(market, token_key)
    if players[0] == players[1] or not all(players) or len(set(token_ids)) != len(token_ids):
        raise ParseError(f"outcomes and {token_key} must be distinct and not empty")
    level = Level.ITF if "itf" in slug_words else None
    info = TournamentInfo(tournament or "ITF", level=level, qualifying=is_qualifying_title(heading))
    fee_rate, fee_exponent = parse_fee(market)
    return PolymarketMarket(
        id=market.require_text("id"),
        game_id=event.get_text("gameId") or market.get_text("gameId"),
        event_slug=event_slug,
        tour=next((tour for tour in Tour if tour in slug_words), None),
        tournament_info=info if tournament or level else None,
        players=players,
        token_ids=require_pair(token_ids, token_key) if token_ids else (),
        is_open=is_market_open(market),
        starts_at=market.get_scheduled_time("gameStartTime")
        or event.get_scheduled_time("startTime"),
        settlement=_parse_settlement(market.get_raw_text("description")),
        fee_rate=fee_rate,
        fee_exponent=fee_exponent,
        volume=market.get_number("volumeNum"),
        report=_parse_event_report(event, pairing, players),
        resolution=_parse_resolution(market),
    )


def get_token_key(market: JsonRecord) -> str:
    return "positionIds" if market.get_text("version") == "v2" else "clobTokenIds"


def is_market_open(market: JsonRecord) -> bool:
    return not market.get_bool("closed") and market.get_bool("acceptingOrders") is not False


def parse_text_list(market: JsonRecord, key: str) -> list[str]:
    """Parse a list that may be encoded as JSON inside a string."""
    encoded = market.get_raw_text(key)
    values = parse_json(encoded.encode()) if encoded else market.get_list(key)
    return [parse_text(value, key) for value in require_list(values, key)]


def _parse_event_report(
    event: JsonRecord, pairing: str, players: tuple[str, str]
) -> PolymarketReport:
    """Return the event's score in the order of `players`. `pairing` is the title's `A vs B`."""
    try:
        report = parse_report(event)
    except ParseError:
        # An unknown notation must not discard the market's prices or its settlement.
        phase = ReportPhase.ENDED if event.get_bool("ended") else ReportPhase.LIVE
        return PolymarketReport(phase, None)
    teams = {
        team.get_text("ordering"): team.get_text("name") for team in event.get_objects("teams")
    }
    names = [teams[key] for key in ("home", "away") if key in teams] or _VERSUS.split(pairing)
    is_swapped = detect_name_swap(players, (names[0], names[1])) if len(names) == 2 else None
    if is_swapped is None:
        return PolymarketReport(report.phase, None)
    return report.swap_players() if is_swapped else report


def _parse_resolution(market: JsonRecord) -> Resolution | None:
    is_final = market.get_text("umaResolutionStatus") in ("", "resolved")
    if not (market.get_bool("closed") and is_final):
        return None
    key = "outcomePrices"
    payouts = [parse_number(text, key) for text in parse_text_list(market, key)]
    if payouts not in ([1, 0], [0, 1], [0.5, 0.5]):
        return None
    return Resolution(get_flagged_side(payouts[0] == 1, payouts[1] == 1))


def _parse_settlement(rules: str) -> Settlement:
    walkover_rules = [line for line in rules.splitlines() if _WALKOVER.search(line)]
    is_split = not walkover_rules or any(map(_EQUAL_SPLIT.search, walkover_rules))
    return Settlement.ADVANCER_OR_HALF if is_split else Settlement.ADVANCER_ALWAYS


def parse_fee(market: JsonRecord) -> tuple[float, float]:
    """Return the taker fee's rate and exponent."""
    if market.get_bool("feesEnabled") is False:
        return 0.0, 1.0
    schedule = market.get_object("feeSchedule")
    rate, exponent = schedule.get_number("rate"), schedule.get_number("exponent")
    if rate is not None and rate >= 1:
        raise ParseError(f"feeSchedule.rate must be less than 1, got {rate}")
    if exponent is not None and exponent > MAX_FEE_EXPONENT:
        raise ParseError(f"feeSchedule.exponent must be at most {MAX_FEE_EXPONENT}, got {exponent}")
    return POLYMARKET_FEE_RATE if rate is None else rate, 1.0 if exponent is None else exponent
