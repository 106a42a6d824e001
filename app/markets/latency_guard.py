"""The rules that tell an in-play edge from a delay between the scoreboard and the market.

The current quote must have an edge at every score that the estimated delay allows. An estimate can
be missing or wrong, so one reference quote must also have it at every score of a far wider window.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import zip_longest

from app.matches.market_state import (
    USER_SOURCE,
    NoFlagReason,
    PriceRange,
    ReferenceQuote,
    SignalConfirmation,
    VenueState,
)
from app.matches.match import Match
from app.settings import Settings
from models.domain.age import is_in_future
from models.markets.book import get_side_probability
from models.markets.delay import MAX_ESTIMATED_DELAY_SECONDS
from models.markets.lookahead import Lookahead, compute_worst_case_probabilities
from models.parameters.store import ParameterStore
from models.tennis.scoring import LOVE_ALL
from models.tennis.types import SIDES, Origin, Side, Status

MIN_CONFIRMATION_SCORE_COUNT = 2
MIN_LOOKAHEAD_POINT_COUNT = 2
# A quick point, including the time before its serve. The average is nearer 40 seconds.
POINT_DURATION = timedelta(seconds=25)
# The reference quote is tested against a delay of at least this, in either direction.
MIN_GUARDED_DELAY = timedelta(seconds=90)
# How much later than its usual delay a single score or quote can be.
DELAY_JITTER = timedelta(seconds=30)
PRICE_RETENTION = timedelta(seconds=MAX_ESTIMATED_DELAY_SECONDS) + DELAY_JITTER
# A match can begin this long before its listed time.
MAX_EARLY_START = timedelta(minutes=15)


def may_reflect_unreported_start(match: Match, venue: VenueState) -> bool:
    """Return True if a due match's edge is so new that its first points could be the cause."""
    return (
        match.tracker_state.status is Status.SCHEDULED
        and venue.source != USER_SOURCE
        and venue.fair_until is not None
        and match.starts_at - venue.quoted_at < MAX_EARLY_START
        and timedelta() <= venue.quoted_at - venue.fair_until < MIN_GUARDED_DELAY + DELAY_JITTER
    )


def record_price_range(match: Match, now: datetime, parameter_store: ParameterStore) -> None:
    """Append the fair prices at the current score to `recent_prices`, and drop expired ones."""
    ranges = match.market.recent_prices
    if ranges and is_in_future(ranges[-1].since, now):
        ranges.clear()
    is_joined_late = match.tracker_state.position != LOVE_ALL
    if not ranges and is_joined_late and match.origin is Origin.SCOREBOARD:
        # A lagging market may still reflect a score that was not observed.
        ranges.append(PriceRange(now, 0.0, 1.0))
    low = high = match.price.probability
    if match.has_games_only:
        requests = [(match, side, timedelta()) for side in SIDES]
        low, high = _get_worst_cases(requests, parameter_store)
    ranges.append(PriceRange(now, low, high))
    while len(ranges) > 1 and now - ranges[1].since > PRICE_RETENTION:
        del ranges[0]


@dataclass(frozen=True, slots=True, eq=False)
class LatencyGuard:
    """Tests the edge on `side` that `venue` shows at the current score."""

    match: Match
    venue: VenueState
    side: Side
    delay: timedelta
    """The estimated delay of the scoreboard behind the venue; zero if unknown."""
    retirement_shift: float
    """The venue's bet probability minus the price. It is assumed to apply at nearby scores too."""
    settings: Settings

    def update_confirmation(self, previous: SignalConfirmation | None) -> SignalConfirmation | None:
        """Count the current score, and replace the reference quote if a score has explained it."""
        venue, scored_at = self.venue, self.match.scored_at
        confirmation = previous if previous and previous.side == self.side else None
        # A quote that predates the score may not reflect it yet, so it confirms nothing.
        if venue.quoted_at >= scored_at:
            if confirmation is None:
                confirmation = SignalConfirmation(self.side, 1, scored_at)
            elif confirmation.scored_at != scored_at:
                score_count = confirmation.score_count + 1
                confirmation = confirmation._replace(score_count=score_count, scored_at=scored_at)
        if confirmation is None:
            return None
        window = self._window
        references = (
            quote
            for quote in (confirmation.reference, self._current_quote)
            if quote and self._has_edge_between(quote, -window, window)
        )
        return confirmation._replace(reference=next(references, None))

    def check_current_quote(self, worst_case: float) -> NoFlagReason | None:
        """Test the current quote. `worst_case` is the price after `delay` of further play."""
        quote, confirmation = self._current_quote, self.venue.confirmation
        if not self._has_edge(quote, worst_case):
            return NoFlagReason.NEXT_GAME if self.match.has_games_only else NoFlagReason.NEXT_POINTS
        if not self._has_edge_between(quote, min(self.delay, timedelta()), self._window):
            return NoFlagReason.RECENT_POINTS
        if confirmation is None or confirmation.score_count < MIN_CONFIRMATION_SCORE_COUNT:
            return NoFlagReason.UNCONFIRMED
        return NoFlagReason.RECENT_POINTS if confirmation.reference is None else None

    def check_reference_quote(self, worst_case: float) -> NoFlagReason | None:
        """Test the reference quote. `worst_case` is the price after `unobserved_duration`."""
        return None if self._has_edge(self._reference, worst_case) else NoFlagReason.UNCONFIRMED

    @property
    def unobserved_duration(self) -> timedelta:
        """The part of the reference quote's window whose scores are not known yet."""
        # Only a new score shortens it: the scoreboard may be frozen.
        return self._window - max(self.match.scored_at - self._reference.quoted_at, timedelta())

    @property
    def _reference(self) -> ReferenceQuote:
        confirmation = self.venue.confirmation
        assert confirmation is not None  # `check_current_quote` requires both.
        assert confirmation.reference is not None
        return confirmation.reference

    @property
    def _window(self) -> timedelta:
        return max(abs(self.delay), MIN_GUARDED_DELAY) + DELAY_JITTER

    @property
    def _current_quote(self) -> ReferenceQuote:
        probability = self.venue.book.probability
        assert probability is not None  # A book without a probability has no edge.
        return ReferenceQuote(probability, self.venue.quoted_at)

    def _has_edge(self, quote: ReferenceQuote, win_probability: float) -> bool:
        model = get_side_probability(win_probability + self.retirement_shift, self.side)
        return model - get_side_probability(quote.probability, self.side) >= self.settings.min_edge

    def _has_edge_between(self, quote: ReferenceQuote, start: timedelta, end: timedelta) -> bool:
        """Test each score that was current between the offsets `start` and `end` from `quote`."""
        ranges = self.match.market.recent_prices
        start_time, end_time = quote.quoted_at + start, quote.quoted_at + end
        probabilities = [
            prices.low if self.side == 1 else prices.high
            for prices, successor in zip_longest(ranges, ranges[1:])
            if prices.since <= end_time and (successor is None or successor.since > start_time)
        ]
        select_worst = min if self.side == 1 else max
        return not probabilities or self._has_edge(quote, select_worst(probabilities))


def find_rejection_reasons(
    guards: Sequence[LatencyGuard], parameter_store: ParameterStore
) -> dict[LatencyGuard, NoFlagReason | None]:
    """Return each guard's reason, which is None if no delay explains its edge.

    Each venue's `confirmation` must be up to date.
    """
    requests = [(guard.match, guard.side, guard.delay) for guard in guards]
    reasons = {
        guard: guard.check_current_quote(worst_case)
        for guard, worst_case in zip(
            guards, _get_worst_cases(requests, parameter_store), strict=True
        )
    }
    guards = [
        item for item in guards if not reasons[item] and item.unobserved_duration > timedelta()
    ]
    requests = [(guard.match, guard.side, guard.unobserved_duration) for guard in guards]
    for guard, worst_case in zip(guards, _get_worst_cases(requests, parameter_store), strict=True):
        reasons[guard] = guard.check_reference_quote(worst_case)
    return reasons


def _get_worst_cases(
    requests: Sequence[tuple[Match, Side, timedelta]], parameter_store: ParameterStore
) -> list[float]:
    """Return player 1's price after each duration of further play that is worst for the side."""
    entries: list[tuple[dict[str, float], str]] = []
    missing: dict[tuple[str, str], tuple[dict[str, float], Lookahead]] = {}
    for match, side, duration in requests:
        assert match.market.forecasts is not None  # `refresh_forecasts` sets it during play.
        point_count = max(math.ceil(duration / POINT_DURATION), MIN_LOOKAHEAD_POINT_COUNT)
        cache, key = match.market.forecasts.worst_case_probabilities, f"{side}/{point_count}"
        entries.append((cache, key))
        if key not in cache:
            model = match.get_model(parameter_store)
            lookahead = Lookahead(model, match.play_state, side, point_count, match.has_games_only)
            missing[match.id, key] = cache, lookahead
    probabilities = compute_worst_case_probabilities([item for _, item in missing.values()])
    for ((_, key), (cache, _)), probability in zip(missing.items(), probabilities, strict=True):
        cache[key] = probability
    return [cache[key] for cache, key in entries]
