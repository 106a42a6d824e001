"""The markets stage of the write path: apply quotes, compute signals and update the ledger."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any

from app.markets.delays import ScoreboardDelays
from app.markets.ledger import PaperLedger
from app.markets.quote_history import QuoteRecorder
from app.markets.signals import (
    PRE_MATCH_QUOTE_TTL,
    compute_signals,
    get_book_rejection_reason,
    has_edge,
    has_outdated_ratings,
    is_before_play,
    needs_new_quote,
    needs_reevaluation,
    refresh_forecasts,
)
from app.matches.market_state import USER_SOURCE, VenueState
from app.matches.match import Match
from app.settings import Settings
from models.domain.age import is_in_future
from models.domain.quote import Quote, SideQuotes
from models.markets.book import TopOfBook, build_book_from_quote
from models.tennis.types import Status

# The limit is per source, so that a list of bookmakers cannot displace an exchange.
MAX_VENUES_PER_SOURCE = 8
MAX_VENUE_NAME_LENGTH = 40
MIN_LIQUID_SHARE_COUNT = 100
# An unchanged price is republished at these intervals. Each event is a write of the whole match.
IN_PLAY_CONFIRMATION_INTERVAL = timedelta(seconds=15)
PRE_MATCH_CONFIRMATION_INTERVAL = timedelta(seconds=60)


class MarketEvaluator:
    """Updates `match.market` in place, and appends rows for the `quotes` table to `quote_rows`.

    A match must be priced before it is passed to either method.
    """

    def __init__(
        self,
        settings: Settings,
        ledger: PaperLedger,
        quote_rows: list[dict[str, Any]],
        delays: ScoreboardDelays,
        now: datetime,
    ) -> None:
        self._settings, self._ledger, self._delays = settings, ledger, delays
        self._recorder, self._now = QuoteRecorder(quote_rows, now), now

    def apply_quote(self, match: Match, quote: Quote) -> bool:
        """Apply a quote in the match's player order. Return True if the match needs an event."""
        has_changed = self._update_venue(match, quote)
        return has_changed or needs_reevaluation(match, self._now, self._settings)

    def evaluate_matches(self, matches: Collection[Match]) -> None:
        """Set each match's signals, record a bet for each new flag, and settle bets at the end."""
        for match in matches:
            self._refresh_market(match)
        quoted_matches = [match for match in matches if match.market.venues]
        signal_lists = compute_signals(quoted_matches, self._now, self._settings, self._delays)
        for match, signals in zip(quoted_matches, signal_lists, strict=True):
            market = match.market
            market.signal, *market.other_signals = signals
            for signal in signals:
                if signal.reason is None:
                    self._ledger.add_pending_bet(match, market.venues[signal.venue_index])
            self._ledger.settle_bets(match)

    def _refresh_market(self, match: Match) -> None:
        match.has_outdated_ratings = has_outdated_ratings(match, self._now, self._settings)
        # Also without a venue: its first quote can reflect an earlier score.
        refresh_forecasts(match, self._now, self._settings.parameter_store)
        _expire_future_quotes(match, self._now)
        for venue in match.market.venues:
            self._recorder.record_gap(match, venue)
            venue.published_at = venue.quoted_at
            if match.tracker_state.status.is_over:
                venue.side_quotes = None

    def _update_venue(self, match: Match, quote: Quote) -> bool:
        """Return True if the quote caused a change that must be stored and published."""
        settings, now = self._settings, self._now
        if match.tracker_state.status.is_over:
            return False
        _expire_future_quotes(match, now)
        book, quoted_at = build_book_from_quote(quote), min(quote.quoted_at or now, now)
        venue = _get_or_add_venue(match, quote, book, quoted_at)
        if venue is None or quoted_at < venue.quoted_at:
            return False
        venue.is_opening = quote.is_opening
        if quote.is_opening:
            venue.book, venue.quoted_at = book, quoted_at
            match.market.opening_probability, match.market.forecasts = book.probability, None
            return True
        self._recorder.record_gap(match, venue)
        venue.published_at = venue.published_at or venue.quoted_at
        rejection_reason = get_book_rejection_reason(book, settings)
        has_moved = (
            book.asks != venue.book.asks
            or rejection_reason != get_book_rejection_reason(venue.book, settings)
            # Sizes change in every poll, so they are published only for the flagged venue.
            or (book.sizes != venue.book.sizes and match.market.flagged_venue is venue)
        )
        can_change_signal = (
            needs_new_quote(match, venue, now, settings) and quoted_at > venue.quoted_at
        )
        if match.tracker_state.status is Status.SCHEDULED and not has_edge(match, venue, settings):
            venue.fair_until = quoted_at
        venue.book, venue.quoted_at, venue.settlement = book, quoted_at, quote.settlement
        is_usable = rejection_reason is None
        if is_usable and is_before_play(match, now):
            venue.closing_probability = book.probability
            self._update_opening_probability(match)
        has_new_row = self._recorder.record_quote(match, venue, quote.is_streamed)
        has_side_move = _update_side_quotes(match, venue, quote.side_quotes)
        has_filled = self._ledger.fill_pending_bets(match, venue, is_usable)
        return (
            has_moved
            or can_change_signal
            or has_new_row
            or has_side_move
            or has_filled
            or quote.source == USER_SOURCE
            or _needs_confirmation_event(match, venue)
        )

    def _update_opening_probability(self, match: Match) -> None:
        """Use the tightest liquid book within PRE_MATCH_QUOTE_TTL of the latest quote."""
        if match.market.has_user_opening:
            return
        venues = match.market.venues
        cutoff = max(venue.quoted_at for venue in venues) - PRE_MATCH_QUOTE_TTL
        books = [
            venue.book
            for venue in venues
            if venue.quoted_at >= cutoff
            and get_book_rejection_reason(venue.book, self._settings) is None
            and all(size is None or size >= MIN_LIQUID_SHARE_COUNT for size in venue.book.sizes)
        ]
        if books:
            tightest_book = min(books, key=lambda book: abs(book.margin or 0.0))
            match.market.opening_probability = tightest_book.probability


def _expire_future_quotes(match: Match, now: datetime) -> None:
    """Backdate each quote in the future, so that it remains stale when the clock catches up."""
    for venue in match.market.venues:
        if is_in_future(venue.quoted_at, now):
            venue.quoted_at = now - PRE_MATCH_QUOTE_TTL - timedelta(seconds=1)


def _needs_confirmation_event(match: Match, venue: VenueState) -> bool:
    """Return True if the published `quoted_at` of an unchanged price is due for an update."""
    is_scheduled = match.tracker_state.status is Status.SCHEDULED
    interval = PRE_MATCH_CONFIRMATION_INTERVAL if is_scheduled else IN_PLAY_CONFIRMATION_INTERVAL
    return abs(venue.quoted_at - (venue.published_at or venue.quoted_at)) >= interval


def _update_side_quotes(match: Match, venue: VenueState, side_quotes: SideQuotes | None) -> bool:
    """Return True if a price has changed, or is the first since the score changed."""
    if side_quotes is None:
        return False
    previous, venue.side_quotes = venue.side_quotes, side_quotes
    return (
        previous is None
        or previous.quoted_at < match.scored_at
        or [quote.asks for quote in previous.quotes] != [quote.asks for quote in side_quotes.quotes]
    )


def _get_or_add_venue(
    match: Match, quote: Quote, book: TopOfBook, quoted_at: datetime
) -> VenueState | None:
    """Return the quote's venue, or None if the source is at its limit with tighter venues."""
    venues = match.market.venues
    name = quote.venue.replace("\0", "")[:MAX_VENUE_NAME_LENGTH]
    source_venues = [venue for venue in venues if venue.source == quote.source]
    for venue in source_venues:
        if venue.name == name:
            return venue
    new_venue = VenueState(quote.source, name, quote.settlement, book, quoted_at)
    if len(source_venues) < MAX_VENUES_PER_SOURCE:
        venues.append(new_venue)
        return new_venue
    # A venue with bets is never evicted, because settlement needs its closing probability.
    evictable_venues = [
        venue for venue in source_venues if not (venue.has_bets or venue.is_opening)
    ]
    widest = max(evictable_venues, key=lambda venue: _get_width(venue.book), default=None)
    if widest is None or (
        quote.source != USER_SOURCE and _get_width(book) >= _get_width(widest.book)
    ):
        return None
    venues[venues.index(widest)] = new_venue
    return new_venue


def _get_width(book: TopOfBook) -> float:
    return 1.0 if book.margin is None else book.margin
