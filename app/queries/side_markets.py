"""A match's totals, handicap and set-winner markets, compared with the model."""

from datetime import datetime

from pydantic import BaseModel, Field

from app.markets.signals import get_book_rejection_reason, get_quote_ttl, is_before_play
from app.matches.match import Match
from app.queries.match_pricing import MatchPricing
from app.queries.reader import Reader
from models.domain.quote import SideMarketKind, SideQuote, SideQuotes
from models.inplay.distributions import (
    MatchDistributions,
    compute_distributions,
    compute_over_probability,
)
from models.inplay.forecast import get_inplay_model
from models.markets.book import BetEdge, TopOfBook
from models.tennis.types import Side, Status

# A market that the score has decided has no edge: its remaining orders await the settlement.
_MIN_OPEN_PROBABILITY = 1e-9


class SideMarketView(BaseModel):
    """Outcome 1 is Over in a total, and player 1 in any other market."""

    venue: str = Field(examples=["Polymarket"])
    kind: SideMarketKind
    line: float = Field(
        description="The total, the handicap added to player 1's count, or the number of the set.",
        examples=[22.5],
    )
    model_probability: float = Field(
        description="The model's, for outcome 1, if the match is completed.", examples=[0.54]
    )
    probability: float | None = Field(
        description="The midpoint of outcome 1; null if the book implies none.", examples=[0.5]
    )
    odds: tuple[float | None, float | None] = Field(
        description="Each outcome's decimal odds, before fees.", examples=[[1.9608, 1.9608]]
    )
    side: Side | None = Field(description="The outcome that the model rates above the market.")
    edge: float | None = Field(
        description="The model's probability for `side` minus the market's. Null if the price is "
        "stale or the book is too wide.",
        examples=[0.04],
    )
    expected_value: float | None = Field(
        description="The expected profit per unit staked on `side`, after fees.", examples=[0.034]
    )
    cost: float | None = Field(description="The price of a share of `side`, with fees.")
    size: float | None = Field(description="The stake available on `side`, in dollars.")
    quoted_at: datetime = Field(description="When the price was read.")
    stale: bool = Field(description="The price has expired, or may be for another score.")


class SideMarketList(BaseModel):
    markets: list[SideMarketView] = Field(
        description="The markets that the score has not decided. They are never flagged."
    )


def load_side_markets(reader: Reader, match_id: str, pricing: MatchPricing) -> SideMarketList:
    match = reader.load_match(match_id)
    return SideMarketList(markets=build_side_market_views(reader, match, pricing))


def build_side_market_views(
    reader: Reader, match: Match, pricing: MatchPricing
) -> list[SideMarketView]:
    """Compare the match's side markets with the chosen model, in the order of kind and line."""
    parameter_store = reader.settings.parameter_store
    prior = pricing.select_prior(match, parameter_store)
    quoted = [(venue, venue.side_quotes) for venue in match.market.venues if venue.side_quotes]
    if not quoted:
        return []
    model = get_inplay_model(prior, match.conditions.format, parameter_store)
    distributions, views = compute_distributions(model, match.play_state), []
    for venue, side_quotes in quoted:
        is_stale = reader.is_storage_stalled or _is_stale(match, side_quotes)
        for quote in side_quotes.quotes:
            probability = _compute_probability(distributions, quote)
            if probability is None or min(probability, 1 - probability) < _MIN_OPEN_PROBABILITY:
                continue
            book = TopOfBook(quote.asks, quote.sizes, quote.fee_rate, True, quote.fee_exponent)
            is_comparable = not (is_stale or get_book_rejection_reason(book, reader.settings))
            views.append(
                SideMarketView(
                    **(book.compute_edge(probability) if is_comparable else BetEdge())._asdict(),
                    venue=venue.name,
                    kind=quote.kind,
                    line=quote.line,
                    model_probability=probability,
                    probability=book.probability,
                    odds=book.odds,
                    quoted_at=side_quotes.quoted_at,
                    stale=is_stale,
                )
            )
    return sorted(views, key=lambda view: (list(SideMarketKind).index(view.kind), view.line))


def _is_stale(match: Match, side_quotes: SideQuotes) -> bool:
    """Ages are measured at the match's latest event, which the winner market keeps recent."""
    if match.is_stale or abs(match.updated_at - side_quotes.quoted_at) > get_quote_ttl(match):
        return True
    if match.tracker_state.status is Status.SCHEDULED:
        return not is_before_play(match, side_quotes.quoted_at)
    return side_quotes.quoted_at < match.scored_at


def _compute_probability(distributions: MatchDistributions, quote: SideQuote) -> float | None:
    """Return the probability of outcome 1, or None for a set that may not be played."""
    match quote.kind:
        case SideMarketKind.SET_WINNER:
            # The price of a set that may not be played includes the venue's payout in that case.
            if quote.line > min(distributions.total_sets):
                return None
            return distributions.compute_set_probability(int(quote.line) - 1)
        case SideMarketKind.SET_HANDICAP:
            return compute_over_probability(distributions.set_margin, -quote.line)
        case SideMarketKind.GAME_HANDICAP:
            return compute_over_probability(distributions.game_margin, -quote.line)
        case SideMarketKind.TOTAL_SETS:
            return compute_over_probability(distributions.total_sets, quote.line)
        case SideMarketKind.TOTAL_GAMES:
            return compute_over_probability(distributions.total_games, quote.line)
