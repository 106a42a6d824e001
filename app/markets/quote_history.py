"""Selects the quotes that are stored as history, and marks the gaps between them."""

from datetime import datetime, timedelta
from typing import Any

from app.markets.signals import get_quote_ttl
from app.matches.market_state import USER_SOURCE, VenueState
from app.matches.match import Match
from models.domain.age import compute_age
from models.markets.book import TopOfBook
from models.tennis.types import Status

# Smaller moves are throttled: a price that alternates between two ticks would add a row per poll.
MIN_IMMEDIATE_STORE_MOVE = 0.02
MIN_IN_PLAY_STORE_INTERVAL = timedelta(seconds=20)
MIN_PRE_MATCH_STORE_INTERVAL = timedelta(minutes=15)


class QuoteRecorder:
    """Appends rows for the `quotes` table to `rows`."""

    def __init__(self, rows: list[dict[str, Any]], now: datetime) -> None:
        self._rows, self._now = rows, now

    def record_quote(self, match: Match, venue: VenueState, is_streamed: bool) -> bool:
        """Record the quote that `venue` has just received. Return True if it added a row."""
        venue.history_id = match.tracker_state.transition_count
        needs_row = self._needs_row(match, venue, is_streamed)
        if needs_row:
            self._add_row(match, venue, venue.book, self._now, venue.history_id)
        return needs_row

    def record_gap(self, match: Match, venue: VenueState) -> None:
        """Add a row without a price, dated at the expiry, if a polled price has expired."""
        has_stored_price = venue.stored_book and venue.stored_book.probability
        if venue.source == USER_SOURCE or not has_stored_price or venue.stored_at is None:
            return
        state = match.tracker_state
        expired_at = max(venue.quoted_at, venue.stored_at) + get_quote_ttl(match)
        if expired_at < (match.scored_at if state.status.is_over else self._now):
            # The gap starts at the first score that had no quote.
            history_id = min(
                (venue.history_id or state.transition_count) + 1, state.transition_count
            )
            self._add_row(match, venue, None, expired_at, history_id)

    def _needs_row(self, match: Match, venue: VenueState, is_streamed: bool) -> bool:
        """Return True for a large polled move, or for any other after the minimum store interval.

        A stream can deliver many moves a second, and the next poll repeats its latest price.
        """
        if venue.stored_at is None:
            return True
        stored_age = compute_age(venue.stored_at, self._now)
        if stored_age <= timedelta():
            return False
        if venue.stored_book is None:
            return compute_age(venue.quoted_at, self._now) <= get_quote_ttl(match)
        if venue.book.asks == venue.stored_book.asks:
            # Entered odds apply to one score, so a repetition at another score is a new row.
            return venue.source == USER_SOURCE and venue.stored_at < match.scored_at
        current, stored = venue.book.probability, venue.stored_book.probability
        if current is None and stored is None:
            return False
        move = 0.0 if current is None or stored is None else round(abs(current - stored), 9)
        if venue.source == USER_SOURCE or (move >= MIN_IMMEDIATE_STORE_MOVE and not is_streamed):
            return True
        is_scheduled = match.tracker_state.status is Status.SCHEDULED
        interval = MIN_PRE_MATCH_STORE_INTERVAL if is_scheduled else MIN_IN_PLAY_STORE_INTERVAL
        return stored_age >= interval

    def _add_row(
        self, match: Match, venue: VenueState, book: TopOfBook | None, at: datetime, history_id: int
    ) -> None:
        odds1, odds2 = book.odds if book else (None, None)
        self._rows.append(
            {
                "match_id": match.id,
                "at": at,
                "source": venue.source,
                "venue": venue.name,
                "history_id": history_id,
                "probability": book.probability if book else None,
                "odds1": odds1,
                "odds2": odds2,
            }
        )
        venue.stored_book, venue.stored_at = book, at
