"""The market data of one match, stored as part of `matches.state`.

Named tuples are stored by position, so their fields must not be reordered.
"""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from models.domain.quote import Settlement, SideQuotes
from models.markets.book import TopOfBook
from models.markets.settlement import MatchEnd
from models.tennis.types import Origin, Phase, Side

USER_SOURCE = "user"
"""The source name of odds that the user entered or pushed."""


class NoFlagReason(StrEnum):
    """The reason why a match has no value flag."""

    MATCH_OVER = "match_over"
    SUSPENDED = "suspended"
    STALE_SCORE = "stale_score"
    FRESH_CORRECTION = "fresh_correction"
    MAY_HAVE_STARTED = "may_have_started"
    UNCERTAIN_PLAYER = "uncertain_player"
    UNRATED_PLAYER = "unrated_player"
    PROVISIONAL_RATING = "provisional_rating"
    OLD_RATINGS = "old_ratings"
    ASSUMED_FORMAT = "assumed_format"
    STALE_PRICE = "stale_price"
    EMPTY_BOOK = "empty_book"
    WIDE_BOOK = "wide_book"
    SMALL_EDGE = "small_edge"
    COSTS = "costs"
    LONGSHOT = "longshot"
    NEXT_POINTS = "next_points"
    NEXT_GAME = "next_game"
    RECENT_POINTS = "recent_points"
    UNCONFIRMED = "unconfirmed"
    STARTING_PRICE = "starting_price"


class PriceRange(NamedTuple):
    """Player 1's fair probabilities at one score. They differ if the points are unknown."""

    since: datetime
    low: float
    high: float


class ReferenceQuote(NamedTuple):
    probability: float
    """Player 1's implied probability."""
    quoted_at: datetime


class SignalConfirmation(NamedTuple):
    """An in-play edge that has persisted over consecutive scores."""

    side: Side
    score_count: int
    """The number of those scores. Each was compared with a quote that is newer than it."""
    scored_at: datetime
    """The time of the last of those scores."""
    reference: ReferenceQuote | None = None
    """The earliest quote with this edge that no score near its time explains."""


class PendingBet(NamedTuple):
    """A flag that the ledger fills at the venue's next quote."""

    phase: Phase
    side: Side
    flagged_at: datetime


@dataclass(slots=True)
class VenueState:
    """The latest quote of one exchange or bookmaker, and the state derived from its quotes."""

    source: str
    name: str
    settlement: Settlement
    book: TopOfBook
    quoted_at: datetime
    stored_book: TopOfBook | None = None
    """The book of the latest row in the `quotes` table; None if that row marks a gap."""
    stored_at: datetime | None = None
    closing_probability: float | None = None
    """Player 1's, at the last usable quote before the start."""
    confirmation: SignalConfirmation | None = None
    fair_until: datetime | None = None
    """The time until which the pre-match price last showed no edge."""
    has_bets: bool = False
    pending_bets: list[PendingBet] = field(default_factory=list)
    published_at: datetime | None = None
    """The value of `quoted_at` in the match's latest event."""
    history_id: int | None = None
    """The match's latest history row when the latest quote was applied."""
    is_opening: bool = False
    """The book is the user's starting price. It is never compared with the model."""
    side_quotes: SideQuotes | None = None
    """Only the latest are stored, and only until the match ends."""


class Signal(NamedTuple):
    """The evaluation of one venue's price. It is a flag if `reason` is None."""

    venue_index: int
    reason: NoFlagReason | None
    is_stale: bool


@dataclass(slots=True)
class DerivedForecasts:
    """Player 1's probabilities, cached until `history_id` or the model's `probability` changes."""

    history_id: int
    probability: float
    from_market: float | None = None
    """The model's probability when it starts from the market's opening probability."""
    worst_case_probabilities: dict[str, float] = field(default_factory=dict)
    """By `side/point count`: the probability after that side's worst outcome of those points."""


@dataclass(slots=True)
class MarketState:
    venues: list[VenueState] = field(default_factory=list)
    signal: Signal | None = None
    """The signal that is published as the match's `market`."""
    other_signals: list[Signal] = field(default_factory=list)
    """Those of the other venues, in display order."""
    opening_probability: float | None = None
    """Player 1's, at the last liquid price before the start, or the user's starting price."""
    forecasts: DerivedForecasts | None = None
    recent_prices: list[PriceRange] = field(default_factory=list)
    """One entry for each score of the last few minutes of play, oldest first."""
    recorded_bets: list[tuple[Origin, Phase, Side]] = field(default_factory=list)
    """The keys of the match's bets in the ledger."""
    settled_as: MatchEnd | None = None

    @property
    def signals(self) -> list[Signal]:
        return [self.signal, *self.other_signals] if self.signal else []

    @property
    def has_user_opening(self) -> bool:
        return any(venue.is_opening for venue in self.venues)

    @property
    def flagged_venue(self) -> VenueState | None:
        signal = self.signal
        return self.venues[signal.venue_index] if signal and signal.reason is None else None
