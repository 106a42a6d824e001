"""A match's price history and summary, and the ranking of live matches by interest."""

from collections.abc import Iterable
from typing import NamedTuple

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from app.matches.events import load_latest_event_id
from app.matches.history import HistoryRow, load_history, reprice_history, update_history
from app.matches.match import Match
from app.matches.store import load_archive, load_match, load_match_with_payload
from app.matches.summary import MatchSummaryView, build_match_summary, build_price_series
from app.matches.views import MatchView
from app.queries.fields import Cursor, NextOffset
from app.queries.markets import QuoteSeries, load_quote_series
from app.queries.match_pricing import MatchPricing
from app.queries.match_search import MAX_PAGE_SIZE, MatchFilter
from app.queries.outlook import MatchOutlook, MatchOutlookRequest, build_match_outlook
from app.queries.reader import Reader
from app.queries.rivalry import HeadToHead, load_match_head_to_head
from app.queries.side_markets import SideMarketView, build_side_market_views
from models.errors import InputError
from models.evaluation.match_summary import (
    compute_interest_score,
)
from models.tennis.types import Status


class MatchList(BaseModel):
    matches: list[MatchView]
    cursor: Cursor
    next_offset: NextOffset
    unsorted_count: int = Field(
        0,
        description="Present only after an upgrade, while `sort` omits this many stored matches "
        "whose excitement and comeback are still being computed.",
    )


class PriceHistory(BaseModel):
    history: list[HistoryRow] = Field(description="Empty if the match has been pruned.")
    cursor: Cursor


class RankedMatch(BaseModel):
    id: str = Field(examples=["5f1c0a9be274"])
    at_stake: float = Field(
        description="The importance of the next point, plus up to 0.1 for an even match.",
        examples=[0.23],
    )


class RankedMatchList(BaseModel):
    matches: list[RankedMatch] = Field(
        description="In descending order of `at_stake`. Stale matches are excluded."
    )


class MatchDetail(NamedTuple):
    """The data of a match page, read from one database snapshot."""

    payload: str
    history: list[HistoryRow]
    """The rows of the `PriceSeries`; empty if the match has been pruned."""
    summary: MatchSummaryView
    outlook: MatchOutlook
    pricing_error: InputError | None
    """Why the requested pricing is invalid. The other fields then have the published prices."""
    quotes: list[QuoteSeries]
    side_markets: list[SideMarketView]
    head_to_head: HeadToHead


def load_price_history(
    reader: Reader, match_id: str, after_id: int, pricing: MatchPricing
) -> PriceHistory:
    with reader.database.read() as connection:
        match = load_match(connection, match_id)
        rows = load_history(connection, match_id, after_id)
        rows = _apply_pricing(reader, connection, match, rows, pricing)
        cursor = str(load_latest_event_id(connection))
    # Validation is skipped: the rows come from the database, and there can be thousands.
    return PriceHistory.model_construct(history=rows, cursor=cursor)


def load_match_summary(reader: Reader, match_id: str, pricing: MatchPricing) -> MatchSummaryView:
    with reader.database.read() as connection:
        match = load_match(connection, match_id)
        history = load_history(connection, match_id)
        return _summarize_history(reader, connection, match, history, pricing)[1]


def load_match_detail(
    reader: Reader, match_id: str, pricing: MatchOutlookRequest, history: list[HistoryRow]
) -> MatchDetail:
    """`history` is empty at first, and is extended in place so that the next call reads less."""
    parameter_store, pricing_error = reader.settings.parameter_store, None
    with reader.database.read() as connection:
        match, payload = load_match_with_payload(connection, match_id)
        try:
            pricing.select_prior(match, parameter_store)
        except InputError as error:
            pricing, pricing_error = MatchOutlookRequest(server=pricing.server), error
        [payload] = reader.apply_stale_policy([payload])
        update_history(connection, match_id, history)
        rows, summary = _summarize_history(reader, connection, match, history, pricing)
        if not rows:
            pricing = MatchOutlookRequest()  # A pruned match has only its published summary.
        quotes = load_quote_series(connection, match_id)
    return MatchDetail(
        payload=payload,
        history=rows,
        summary=summary,
        outlook=build_match_outlook(match, pricing, parameter_store),
        pricing_error=pricing_error,
        quotes=quotes,
        side_markets=build_side_market_views(reader, match, pricing),
        head_to_head=load_match_head_to_head(reader.ratings_provider, match),
    )


def list_ranked_matches(reader: Reader, simulated: bool | None) -> RankedMatchList:
    page = reader.list_matches(
        MatchFilter((Status.LIVE,), simulated=simulated, limit=MAX_PAGE_SIZE)
    )
    matches = map(MatchView.model_validate_json, page.payloads)
    return RankedMatchList(
        matches=[
            RankedMatch(id=match.id, at_stake=_compute_interest(match))
            for match in rank_live_matches(matches)
        ]
    )


def rank_live_matches(matches: Iterable[MatchView]) -> list[MatchView]:
    """Return the live matches that are not stale, in descending order of interest score."""
    live_matches = (match for match in matches if match.status is Status.LIVE and not match.stale)
    return sorted(live_matches, key=_compute_interest, reverse=True)


def _compute_interest(match: MatchView) -> float:
    return compute_interest_score(match.probability, match.importance)


def _apply_pricing(
    reader: Reader,
    connection: Connection,
    match: Match,
    rows: list[HistoryRow],
    pricing: MatchPricing,
) -> list[HistoryRow]:
    """Return `rows`, repriced unless `pricing` selects the prior that published them."""
    parameter_store = reader.settings.parameter_store
    if (prior := pricing.select_prior(match, parameter_store)) is match.prior:
        return rows
    return reprice_history(connection, match, rows, prior, parameter_store)


def _summarize_history(
    reader: Reader,
    connection: Connection,
    match: Match,
    history: list[HistoryRow],
    pricing: MatchPricing,
) -> tuple[list[HistoryRow], MatchSummaryView]:
    """Return the rows to chart, and their summary. A pruned match has only its stored summary."""
    rows = _apply_pricing(reader, connection, match, history, pricing)
    if not rows and (archive := load_archive(connection, match.id)):
        return [], MatchSummaryView.model_validate_json(archive.summary)
    series = build_price_series(match, rows)
    return series.rows, build_match_summary(match, series)
