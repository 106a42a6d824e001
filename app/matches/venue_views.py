"""The JSON of a match's venues: each one's price, edge and flag."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from app.matches.market_state import NoFlagReason, Signal, VenueState
from app.matches.match import Match
from models.markets.book import BetEdge
from models.markets.settlement import pays_advancing_player
from models.tennis.types import SIDES, Side

type ViewFields = dict[str, Any]
"""The values of a view, by field name and in field order."""

EXPLANATION_BY_REASON = {
    NoFlagReason.MATCH_OVER: "The match is over",
    NoFlagReason.SUSPENDED: "Play is suspended",
    NoFlagReason.STALE_SCORE: "The score is stale",
    NoFlagReason.FRESH_CORRECTION: "The score has just been corrected",
    NoFlagReason.MAY_HAVE_STARTED: "The match is due, so the market may already be in play",
    NoFlagReason.UNCERTAIN_PLAYER: "It is not certain who one of the players is",
    NoFlagReason.UNRATED_PLAYER: "A player has no rating",
    NoFlagReason.PROVISIONAL_RATING: "A rating rests on few matches, or on none in the past year",
    NoFlagReason.OLD_RATINGS: "The ratings are outdated",
    NoFlagReason.ASSUMED_FORMAT: "The rules of this deciding set are only assumed",
    NoFlagReason.STALE_PRICE: "The market's price is stale",
    NoFlagReason.EMPTY_BOOK: "The book is empty",
    NoFlagReason.WIDE_BOOK: "The book is too wide",
    NoFlagReason.SMALL_EDGE: "The edge is below the threshold",
    NoFlagReason.COSTS: "The margin and fees take the whole edge",
    NoFlagReason.LONGSHOT: "The market gives the player less than 10%",
    NoFlagReason.NEXT_POINTS: "Points that the scoreboard has not shown yet could explain the edge",
    NoFlagReason.NEXT_GAME: "This game and the next points could explain the edge",
    NoFlagReason.RECENT_POINTS: "The market may not reflect the last points yet",
    NoFlagReason.UNCONFIRMED: "The edge has not yet held long enough to rule out a delay",
    NoFlagReason.STARTING_PRICE: "This is your starting price, not a current one",
}


class VenueView(BaseModel):
    """One venue's latest price, compared with the model."""

    venue: str = Field(examples=["polymarket"])
    source: str = Field(description="`user` for entered or pushed odds.", examples=["polymarket"])
    probability: float | None = Field(
        description="Player 1's implied probability with the margin removed; null if the book "
        "implies none.",
        examples=[0.555],
    )
    odds: tuple[float | None, float | None] = Field(
        description="The decimal odds available for each player, before fees.",
        examples=[[1.7857, 2.2222]],
    )
    side: Side | None = Field(
        description="The player whose model probability exceeds the market's."
    )
    edge: float | None = Field(
        description="The model's probability for `side` minus the market's.", examples=[0.045]
    )
    expected_value: float | None = Field(
        description="The model's expected profit per unit staked on `side`, after fees.",
        examples=[0.048],
    )
    cost: float | None = Field(
        description="The price, with fees, of a share that pays 1 if `side` wins.",
        examples=[0.5723],
    )
    size: float | None = Field(
        description="The stake available at that price, in dollars; null if not reported.",
        examples=[840.0],
    )
    flagged: bool
    reason: NoFlagReason | None = Field(description="Why there is no flag.")
    quoted_at: datetime = Field(description="When the venue last confirmed the price.")
    stale: bool
    net_odds: tuple[float | None, float | None] = Field(
        (None, None),
        description="`odds` after fees and commission; null if the available size is 0.",
        examples=[[1.7473, 2.1627]],
    )
    model_probability: float | None = Field(
        None,
        description="The model's probability that a bet on player 1 wins here: that of advancing "
        "if the venue pays on a retirement.",
        examples=[0.6],
    )

    def get_explanation(self) -> str | None:
        return self.reason and EXPLANATION_BY_REASON[self.reason]


class MarketView(VenueView):
    """The flagged venue with the highest expected value, or else the tightest fresh price."""

    explanation: str | None = Field(description="`reason` as a sentence.")
    opening: float | None = Field(
        description="Player 1's probability at the last liquid price before the start, or at the "
        "starting price that you entered."
    )
    from_market: float | None = Field(
        description="Player 1's in-play probability, starting from `opening` instead of the "
        "ratings. It is never flagged or scored."
    )


def get_bet_probability(match: Match, venue: VenueState) -> float:
    """Return the probability that a bet on player 1 wins under the venue's settlement rule."""
    if pays_advancing_player(venue.settlement, len(match.tracker_state.score.sets)):
        return match.advance_probability
    return match.price.probability


def find_best_venue(venues: Iterable[VenueView], side: Side) -> VenueView | None:
    """Return the venue whose fresh price pays the most for `side`, after fees."""
    offers = (venue for venue in venues if not venue.stale and venue.net_odds[side - 1])
    return max(offers, key=lambda venue: venue.net_odds[side - 1] or 0.0, default=None)


def build_market_fields(match: Match) -> tuple[ViewFields | None, list[ViewFields]]:
    """Return the fields of a match's `market`, and of its `venues` in order of first quote."""
    market = match.market
    if (signal := market.signal) is None:
        return None, []
    venues = {item.venue_index: _build_venue_fields(match, item) for item in sorted(market.signals)}
    market_fields = venues[signal.venue_index] | {
        "explanation": signal.reason and EXPLANATION_BY_REASON[signal.reason],
        "opening": market.opening_probability,
        "from_market": market.forecasts and market.forecasts.from_market,
    }
    if match.tracker_state.status.is_over:
        return market_fields, []
    return market_fields, [
        fields for fields in venues.values() if fields["reason"] is not NoFlagReason.STARTING_PRICE
    ]


def _build_venue_fields(match: Match, signal: Signal) -> ViewFields:
    venue, reason = match.market.venues[signal.venue_index], signal.reason
    book, model_probability = venue.book, get_bet_probability(match, venue)
    cost1, cost2 = [None if book.sizes[side - 1] == 0 else book.get_cost(side) for side in SIDES]
    is_comparable = reason not in (NoFlagReason.MATCH_OVER, NoFlagReason.STARTING_PRICE)
    return {
        "venue": venue.name,
        "source": venue.source,
        "probability": book.probability,
        "odds": book.odds,
        **(book.compute_edge(model_probability) if is_comparable else BetEdge())._asdict(),
        "flagged": reason is None,
        "reason": reason,
        "quoted_at": venue.quoted_at,
        "stale": signal.is_stale,
        "net_odds": (cost1 and round(1 / cost1, 4), cost2 and round(1 / cost2, 4)),
        "model_probability": model_probability,
    }
