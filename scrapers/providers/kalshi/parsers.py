"""Parses Kalshi's events, markets, milestones and live scores.

An event is one match, with a market for each player. Its milestone has the start time, and the
milestone's id identifies the live score.
"""

import re
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache, partial
from itertools import zip_longest
from typing import NamedTuple

from models.domain.observation import Competitor, Observation, TournamentInfo
from models.domain.quote import PlayerQuote, Quote, Settlement
from models.errors import quote_value
from models.events.rounds import parse_round
from models.markets.exchanges import KALSHI_FEE_RATE
from models.tennis.formats import SetRule, get_default_format
from models.tennis.notation import Scoreline
from models.tennis.types import Level, Pair, Side, Status, Tour, get_opponent
from scrapers.errors import ParseError
from scrapers.parsing.records import (
    JsonRecord,
    ParseResult,
    SkippedRecordError,
    SkipReason,
    parse_records,
    require_pair,
)
from scrapers.parsing.scores import (
    get_flagged_side,
    has_play,
    infer_final_status,
    infer_suspension,
    parse_point_labels,
    parse_sets,
)
from scrapers.providers.kalshi import KALSHI

MAX_FEE_MULTIPLIER = 10
TENNIS_EXCHANGE_INDEX = 3
TOUR_AND_LEVEL_BY_SERIES: dict[str, tuple[Tour | None, Level | None]] = {
    "KXATPMATCH": (Tour.ATP, Level.TOUR),
    "KXWTAMATCH": (Tour.WTA, Level.TOUR),
    "KXATPCHALLENGERMATCH": (Tour.ATP, Level.CHALLENGER),
    "KXWTACHALLENGERMATCH": (Tour.WTA, Level.CHALLENGER),
    "KXUNITEDCUPMATCH": (None, None),
    "KXDAVISCUPMATCH": (Tour.ATP, Level.TEAM),
    "KXITFMATCH": (Tour.ATP, Level.ITF),
    "KXITFWMATCH": (Tour.WTA, Level.ITF),
}

_HALF_PAYOUT = re.compile(r"\$0?\.50?\b|\b50[-/]50\b|\b50 cents")
_TOUR_BY_GENDER = {"men": Tour.ATP, "women": Tour.WTA}
_STATUS_BY_NAME = {
    **dict.fromkeys(("not_started", "scheduled", "match_about_to_start"), Status.SCHEDULED),
    **dict.fromkeys(("live", "started"), Status.LIVE),
    **dict.fromkeys(("interrupted", "suspended", "delayed", "postponed"), Status.SUSPENDED),
    **dict.fromkeys(("closed", "ended", "finished"), Status.FINISHED),
    **dict.fromkeys(("retired", "defaulted"), Status.RETIRED),
    **dict.fromkeys(("cancelled", "canceled", "abandoned"), Status.CANCELLED),
    "walkover": Status.WALKOVER,
}


class KalshiMarket(NamedTuple):
    ticker: str
    player_quote: PlayerQuote
    volume: float
    has_won: bool
    bid_size: float | None
    settlement: Settlement | None
    """None if the market's rules do not state it."""
    quoted_at: datetime | None = None


@dataclass(frozen=True, slots=True)
class KalshiEvent:
    ticker: str
    series: str
    competition: str
    markets: tuple[KalshiMarket, KalshiMarket]
    fee_multiplier: float | None


@dataclass(frozen=True, slots=True)
class KalshiMilestone:
    id: str
    event_tickers: tuple[str, ...]
    """The first is the ticker of the match-winner event, and may be empty."""
    starts_at: datetime | None
    tour: Tour | None
    tournament: str
    round: str
    best_of: int | None
    first_player_id: str


class KalshiEventPage(NamedTuple):
    events: ParseResult[KalshiEvent]
    milestones: ParseResult[KalshiMilestone]
    cursor: str


@dataclass(frozen=True, slots=True)
class KalshiScore:
    """A live score, in the order of `player_ids`. FINISHED means only that the match is over."""

    milestone_id: str
    player_ids: tuple[str, str]
    status: Status
    scoreline: Scoreline
    sets_won: Pair
    server: Side | None
    winner: Side | None
    is_delayed: bool
    final_set: SetRule | None


@dataclass(frozen=True, slots=True)
class KalshiMatch:
    """An event joined with its milestone. Stored as JSON: renaming a field requires a migration."""

    ticker: str
    milestone_id: str
    series: str
    tour: Tour
    players: tuple[Competitor, Competitor]
    market_tickers: tuple[str, str]
    tournament_info: TournamentInfo
    starts_at: datetime | None
    fee_multiplier: float | None = None
    """The event's override of the multiplier of its series."""
    is_scheduled: bool = False
    """Set only in the stored state: the match had not started when the state was saved."""


def parse_events(body: bytes) -> KalshiEventPage:
    page = JsonRecord.from_body(body)
    return KalshiEventPage(
        parse_records(page.require_list("events"), "event_ticker", _parse_event),
        parse_records(page.get_list("milestones"), "id", _parse_milestone),
        page.get_raw_text("cursor"),
    )


def parse_markets(body: bytes) -> ParseResult[KalshiMarket]:
    records = JsonRecord.from_body(body).require_list("markets")
    return parse_records(records, "ticker", _parse_market)


def parse_milestones(body: bytes) -> ParseResult[KalshiMilestone]:
    records = JsonRecord.from_body(body).require_list("milestones")
    return parse_records(records, "id", _parse_milestone)


def parse_live_scores(body: bytes) -> ParseResult[KalshiScore]:
    records = JsonRecord.from_body(body).require_list("live_datas")
    return parse_records(records, "milestone_id", _parse_score)


def parse_series_fee_multiplier(body: bytes) -> float | None:
    return _parse_fee_multiplier(JsonRecord.from_body(body).get_object("series"), "fee_multiplier")


def parse_is_trading(body: bytes) -> bool:
    """Parse the exchange's status. The top-level flags apply if tennis has none of its own."""
    exchange = JsonRecord.from_body(body)
    status_by_index = {
        entry.get_count("exchange_index"): entry
        for entry in exchange.get_objects("exchange_index_statuses")
    }
    status = status_by_index.get(TENNIS_EXCHANGE_INDEX, exchange)
    return False not in map(status.get_bool, ("exchange_active", "trading_active"))


def _parse_fee_multiplier(record: JsonRecord, key: str) -> float | None:
    multiplier = record.get_number(key)
    if multiplier is not None and multiplier > MAX_FEE_MULTIPLIER:
        raise ParseError(f"{key} must be at most {MAX_FEE_MULTIPLIER}, got {multiplier:g}")
    return multiplier


def _parse_event(event: JsonRecord) -> KalshiEvent:
    markets = require_pair(list(map(_parse_market, event.get_objects("markets"))), "markets")
    if (name := markets[0].player_quote.player.name) == markets[1].player_quote.player.name:
        raise ParseError(f"both markets name the same player, {quote_value(name)}")
    ticker = event.require_text("event_ticker")
    competition = event.get_object("product_metadata").get_text("competition")
    fee_multiplier = _parse_fee_multiplier(event, "fee_multiplier_override")
    return KalshiEvent(
        ticker, event.get_text("series_ticker"), competition, markets, fee_multiplier
    )


def _parse_market(market: JsonRecord) -> KalshiMarket:
    name = market.require_text("yes_sub_title")
    if "/" in name:
        raise SkippedRecordError(SkipReason.DOUBLES)
    player_id = market.get_object("custom_strike").get_text("tennis_competitor")
    player = Competitor(name, player_id or None)
    player_quote = PlayerQuote(player, None)
    if market.get_text("status") in ("active", "open"):
        ask, bid = map(market.get_share_price, ("yes_ask_dollars", "yes_bid_dollars"))
        player_quote = PlayerQuote(player, ask, bid, ask and market.get_number("yes_ask_size_fp"))
    return KalshiMarket(
        ticker=market.require_text("ticker"),
        player_quote=player_quote,
        volume=market.get_number("volume_fp") or 0.0,
        has_won=market.get_text("result") == "yes",
        bid_size=market.get_number("yes_bid_size_fp"),
        settlement=_parse_settlement(market.get_raw_text("rules_secondary")),
    )


def _parse_settlement(rules: str) -> Settlement | None:
    if _HALF_PAYOUT.search(rules):
        return Settlement.ADVANCER_OR_HALF
    return Settlement.ADVANCER_OR_FAIR if "fair price" in rules else None


def _parse_milestone(milestone: JsonRecord) -> KalshiMilestone:
    details = milestone.get_object("details")
    related_tickers = [
        ticker for ticker in milestone.get_list("related_event_tickers") if isinstance(ticker, str)
    ]
    best_of = details.get_text("best_of")
    return KalshiMilestone(
        id=milestone.require_text("id"),
        event_tickers=(details.get_text("main_game_event_ticker"), *related_tickers),
        starts_at=milestone.get_scheduled_time("start_date"),
        tour=_TOUR_BY_GENDER.get(details.get_text("gender")),
        tournament=details.get_text("tournament_name"),
        round=details.get_text("round"),
        best_of=int(best_of) if best_of in ("3", "5") else None,
        first_player_id=details.get_text("first_competitor_id"),
    )


def _parse_score(record: JsonRecord) -> KalshiScore:
    details = record.get_object("details")
    if not details.values:
        raise SkippedRecordError(SkipReason.NO_LIVE_SCORE)
    player_ids = (details.require_text("competitor1_id"), details.require_text("competitor2_id"))

    def get_side(key: str) -> Side | None:
        player_id = details.get_text(key)
        return get_flagged_side(player_id == player_ids[0], player_id == player_ids[1])

    prefixes = ("competitor1", "competitor2")
    games1, games2 = (
        [entry.get_count("score") for entry in details.get_objects(f"{prefix}_round_scores")]
        for prefix in prefixes
    )
    sets = parse_sets(zip_longest(games1, games2))
    points = parse_point_labels(
        *(details.get_text(f"{prefix}_current_round_score") for prefix in prefixes)
    )
    if points == ("40", "40") and (advantage_side := get_side("advantage")):
        points = ("AD", "40") if advantage_side == 1 else ("40", "AD")
    scoreline = Scoreline(sets, points)
    sets1, sets2 = (details.get_count(f"{prefix}_overall_score") or 0 for prefix in prefixes)
    return KalshiScore(
        milestone_id=record.require_text("milestone_id"),
        player_ids=player_ids,
        status=infer_suspension(_parse_status(details, has_started=has_play(scoreline)), scoreline),
        scoreline=scoreline,
        sets_won=(sets1, sets2),
        server=get_side("server"),
        winner=get_side("winner"),
        is_delayed=any(part.get_bool("live_data_delayed") for part in (record, details)),
        final_set=_parse_final_set(details),
    )


def _parse_final_set(details: JsonRecord) -> SetRule | None:
    """Return None unless the fields determine the rule."""
    scoring_type = details.get_text("last_set_scoring_type")
    point_count = details.get_count("last_set_tiebreak_points_to_win")
    tiebreak_to = point_count if point_count in (7, 10) else None
    if scoring_type == "MatchTiebreak":
        return SetRule(0, tiebreak_to=tiebreak_to or 10, tiebreak_at=0)
    if scoring_type in ("StandardTiebreak", "") and tiebreak_to:
        return SetRule(6, tiebreak_to=tiebreak_to, tiebreak_at=6)
    return None


def _parse_status(details: JsonRecord, *, has_started: bool) -> Status:
    name = details.get_text("status")
    status = _STATUS_BY_NAME.get(name) or _STATUS_BY_NAME.get(details.get_text("widget_status"))
    if status is None:
        raise ParseError(f"unknown status {quote_value(name)}")
    detailed = _STATUS_BY_NAME.get(details.get_text("match_status"))
    if status is Status.FINISHED and detailed in (Status.RETIRED, Status.WALKOVER):
        return detailed
    if status is Status.LIVE and detailed and (detailed is Status.SUSPENDED or detailed.is_over):
        status = detailed
    return Status.SCHEDULED if status is Status.SUSPENDED and not has_started else status


def index_milestones(milestones: list[KalshiMilestone]) -> dict[str, KalshiMilestone]:
    """Map each event ticker to a milestone, preferring the match's own to that of a team tie."""
    related = {ticker: milestone for milestone in milestones for ticker in milestone.event_tickers}
    return related | {milestone.event_tickers[0]: milestone for milestone in milestones}


def build_match(event: KalshiEvent, milestone: KalshiMilestone) -> KalshiMatch:
    tour, level = TOUR_AND_LEVEL_BY_SERIES.get(event.series, (None, None))
    tour = tour or milestone.tour
    tournament = event.competition or milestone.tournament
    if tour is None or not tournament:
        raise ParseError(f"{'tour' if tour is None else 'tournament'} is missing")
    market1, market2 = sorted(
        event.markets,
        key=lambda market: (
            market.player_quote.player.source_id != milestone.first_player_id,
            market.ticker,
        ),
    )
    round_code, is_qualifying = parse_round(milestone.round)
    return KalshiMatch(
        ticker=event.ticker,
        milestone_id=milestone.id,
        series=event.series,
        tour=tour,
        players=(market1.player_quote.player, market2.player_quote.player),
        market_tickers=(market1.ticker, market2.ticker),
        tournament_info=TournamentInfo(
            tournament,
            level=level,
            round=round_code,
            qualifying=is_qualifying,
            best_of=milestone.best_of,
        ),
        starts_at=milestone.starts_at,
        fee_multiplier=event.fee_multiplier,
    )


@lru_cache(maxsize=512)
def _add_format(info: TournamentInfo, final_set: SetRule | None) -> TournamentInfo:
    best_of = info.best_of
    # Best of 5 with a tiebreak to 7 also describes Next Gen, whose sets are shorter.
    if not (best_of and final_set) or (best_of, final_set.tiebreak_to) == (5, 7):
        return info
    return replace(info, format=replace(get_default_format(best_of), final=final_set))


def build_observation(match: KalshiMatch, score: KalshiScore | None) -> Observation:
    """Return an observation in the order of `match.players`, aligning `score` by player id."""
    info = match.tournament_info
    build = partial(
        Observation,
        source=KALSHI.name,
        source_id=match.ticker,
        tour=match.tour,
        players=match.players,
        tournament_info=_add_format(info, score.final_set if score else None),
        is_delayed=score is not None and score.is_delayed,
        starts_at=match.starts_at,
    )
    if score is None or score.status is Status.SCHEDULED:
        return build(status=Status.SCHEDULED)
    player_ids = tuple(player.source_id for player in match.players)
    if score.player_ids not in (player_ids, player_ids[::-1]):
        raise ParseError(
            "the live score and the markets have different player ids: "
            f"{score.player_ids} and {player_ids}"
        )
    status: Status = score.status
    scoreline, server, winner = score.scoreline, score.server, score.winner
    if status is Status.FINISHED or (status is Status.CANCELLED and winner):
        status = infer_final_status(scoreline.sets, score.sets_won, winner, info.best_of)
    if score.status.is_over:
        scoreline, server = Scoreline(scoreline.sets), None
    if score.player_ids != player_ids:
        scoreline = scoreline.swap_players()
        server, winner = server and get_opponent(server), winner and get_opponent(winner)
    winner = winner if status.is_over else None
    return build(status=status, scoreline=scoreline, server=server, winner=winner)


def build_quote(
    match: KalshiMatch,
    market1: KalshiMarket,
    market2: KalshiMarket,
    series_fee_multiplier: float | None,
    *,
    is_trading: bool,
) -> Quote:
    player_quotes = (_select_best_ask(market1, market2), _select_best_ask(market2, market1))
    if not is_trading:  # Orders stay in the book during a pause, but cannot be filled.
        player_quotes = (PlayerQuote(match.players[0], None), PlayerQuote(match.players[1], None))
    is_itf = match.tournament_info.level is Level.ITF
    usual_settlement = Settlement.ADVANCER_OR_HALF if is_itf else Settlement.ADVANCER_OR_FAIR
    multipliers = (match.fee_multiplier, series_fee_multiplier)
    return Quote(
        source=KALSHI.name,
        venue="Kalshi",
        source_id=match.ticker,
        tour=match.tour,
        player_quotes=player_quotes,
        settlement=market1.settlement or usual_settlement,
        tournament_info=match.tournament_info,
        starts_at=match.starts_at,
        quoted_at=min(filter(None, (market1.quoted_at, market2.quoted_at)), default=None),
        fee_rate=KALSHI_FEE_RATE * next((value for value in multipliers if value is not None), 1),
        volume=market1.volume + market2.volume,
    )


def _select_best_ask(market: KalshiMarket, opposing_market: KalshiMarket) -> PlayerQuote:
    """Return the cheaper of Yes in the player's market and No in the opponent's."""
    quote, opposing_bid = market.player_quote, opposing_market.player_quote.bid
    if opposing_bid is None:
        return quote
    no_ask = round(1 - opposing_bid, 6)
    if quote.ask is not None and quote.ask <= no_ask:
        return quote
    return replace(quote, ask=no_ask, ask_size=opposing_market.bid_size)
