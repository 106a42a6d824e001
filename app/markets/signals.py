"""The rules that flag a difference between the model and a market, or give a reason not to."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from app.markets.delays import ScoreboardDelays
from app.markets.latency_guard import (
    LatencyGuard,
    find_rejection_reasons,
    may_reflect_unreported_start,
    record_price_range,
)
from app.matches.market_state import (
    DerivedForecasts,
    NoFlagReason,
    Signal,
    VenueState,
)
from app.matches.match import IdentityStatus, Match
from app.matches.venue_views import get_bet_probability
from app.settings import Settings
from models.domain.age import compute_age
from models.inplay.forecast import get_inplay_model, replace_prior_probability
from models.markets.book import TopOfBook, compute_expected_value, get_side_probability
from models.parameters.store import ParameterStore
from models.ratings.freshness import are_ratings_outdated
from models.tennis.scoring import count_games_played
from models.tennis.types import SIDES, Origin, Status

IN_PLAY_QUOTE_TTL = timedelta(seconds=60)
PRE_MATCH_QUOTE_TTL = timedelta(minutes=30)
CORRECTION_COOLDOWN = timedelta(seconds=60)
# A scoreboard can continue to respond with a frozen score.
SIGNAL_POINT_TIMEOUT = timedelta(minutes=5)
SIGNAL_GAME_TIMEOUT = timedelta(minutes=15)
# Below this, an error of a few percentage points in the model looks like a return of 100% or more.
MIN_MARKET_PROBABILITY = 0.10
_TEMPORARY_MATCH_REASONS = (
    NoFlagReason.SUSPENDED,
    NoFlagReason.STALE_SCORE,
    NoFlagReason.FRESH_CORRECTION,
)


def compute_signals(
    matches: Sequence[Match], now: datetime, settings: Settings, delays: ScoreboardDelays
) -> list[list[Signal]]:
    """Return each match's signals in display order, and update each venue's `confirmation`."""
    outcomes = [_evaluate_venues(match, now, settings, delays) for match in matches]
    guards = [item for items in outcomes for item in items if isinstance(item, LatencyGuard)]
    reason_by_guard = find_rejection_reasons(guards, settings.parameter_store)
    return [
        _build_signals(
            match,
            [reason_by_guard[item] if isinstance(item, LatencyGuard) else item for item in items],
            now,
        )
        for match, items in zip(matches, outcomes, strict=True)
    ]


def _evaluate_venues(
    match: Match, now: datetime, settings: Settings, delays: ScoreboardDelays
) -> list[NoFlagReason | LatencyGuard | None]:
    match_reason = _get_match_rejection_reason(match, now, settings)
    outcomes = []
    for venue in match.market.venues:
        reason = match_reason or (
            NoFlagReason.STALE_PRICE
            if _is_quote_stale(match, venue, now)
            else get_book_rejection_reason(venue.book, settings)
        )
        if venue.is_opening:
            reason = NoFlagReason.STARTING_PRICE
        if reason:
            venue.confirmation = None
        outcomes.append(reason or _evaluate_edge(match, venue, settings, delays))
    return outcomes


def _build_signals(
    match: Match, reasons: Sequence[NoFlagReason | None], now: datetime
) -> list[Signal]:
    """Order flags by expected value, then fresh prices by margin, then stale ones by age."""
    venues = match.market.venues

    def get_sort_key(signal: Signal) -> tuple[float, ...]:
        venue = venues[signal.venue_index]
        return (
            venue.is_opening,
            signal.reason is not None,
            0.0 if signal.reason else -_compute_max_expected_value(match, venue),
            signal.is_stale,
            -venue.quoted_at.timestamp() if signal.is_stale else 0.0,
            1.0 if venue.book.probability is None else abs(venue.book.margin or 0.0),
        )

    signals = [
        Signal(index, reason, _is_quote_stale(match, venues[index], now))
        for index, reason in enumerate(reasons)
    ]
    return sorted(signals, key=get_sort_key) if len(signals) > 1 else signals


def needs_reevaluation(match: Match, now: datetime, settings: Settings) -> bool:
    """Return True if elapsed time has invalidated the published signal."""
    signal = match.market.signal
    if match.tracker_state.status.is_over:
        return False
    if match.has_outdated_ratings != has_outdated_ratings(match, now, settings):
        return True
    if signal is None or signal.reason is NoFlagReason.STARTING_PRICE:
        return False
    for venue_index, _, was_stale in match.market.signals:
        if was_stale != _is_quote_stale(match, match.market.venues[venue_index], now):
            return True
    match_reason = _get_match_rejection_reason(match, now, settings)
    if match_reason is None:
        return signal.reason in _TEMPORARY_MATCH_REASONS
    return match_reason is not signal.reason


def needs_new_quote(match: Match, venue: VenueState, now: datetime, settings: Settings) -> bool:
    """Return True if a newer quote at an unchanged price could change the venue's signal.

    That is the case if the current quote is stale, or shows an edge that awaits confirmation.
    """
    if _is_quote_stale(match, venue, now):
        return True
    predates_score = match.tracker_state.status is Status.LIVE and venue.quoted_at < match.scored_at
    is_unconfirmed = predates_score or may_reflect_unreported_start(match, venue)
    return is_unconfirmed and has_edge(match, venue, settings)


def has_edge(match: Match, venue: VenueState, settings: Settings) -> bool:
    probability = get_bet_probability(match, venue)
    return venue.book.find_value_side(probability, settings.min_edge) is not None


def get_book_rejection_reason(book: TopOfBook, settings: Settings) -> NoFlagReason | None:
    margin = book.margin
    if margin is None or 0 in book.sizes:
        return NoFlagReason.EMPTY_BOOK
    if book.probability is None or margin > settings.max_margin:
        return NoFlagReason.WIDE_BOOK
    return None


def is_before_play(match: Match, now: datetime) -> bool:
    """Return False for a polled match past its start time: scoreboards can report a start late."""
    is_status_reliable = now <= match.starts_at or match.origin is not Origin.SCOREBOARD
    return match.tracker_state.status is Status.SCHEDULED and is_status_reliable


def is_suspended(match: Match) -> bool:
    """Return True if any source reports a stoppage, such as a medical timeout, in this game.

    Most sources have no state for a short stoppage, so the match's own status can remain live.
    """
    state = match.tracker_state
    return state.status is Status.SUSPENDED or any(
        source.status is Status.SUSPENDED
        and source.position is not None
        and count_games_played(source.position) >= count_games_played(state.position)
        for source in state.source_states.values()
    )


def has_outdated_ratings(match: Match, now: datetime, settings: Settings) -> bool:
    return not match.is_simulated and are_ratings_outdated(
        match.tour, match.ratings_as_of, now.date(), settings.max_ratings_days
    )


def refresh_forecasts(match: Match, now: datetime, parameter_store: ParameterStore) -> None:
    """Replace `match.market.forecasts` if the score or the model's probability has changed."""
    market, state = match.market, match.tracker_state
    if not state.status.is_in_play:
        market.forecasts, market.recent_prices = None, []
        return
    key, cached = (state.transition_count, match.price.probability), market.forecasts
    if cached and (cached.history_id, cached.probability) == key:
        return
    market.forecasts = DerivedForecasts(*key)
    record_price_range(match, now, parameter_store)
    if market.opening_probability is not None:
        market_prior = replace_prior_probability(match.prior, market.opening_probability)
        model = get_inplay_model(market_prior, match.conditions.format, parameter_store)
        market.forecasts.from_market = model.compute_probability(match.play_state)


def get_quote_ttl(match: Match) -> timedelta:
    is_scheduled = match.tracker_state.status is Status.SCHEDULED
    return PRE_MATCH_QUOTE_TTL if is_scheduled else IN_PLAY_QUOTE_TTL


def _is_quote_stale(match: Match, venue: VenueState, now: datetime) -> bool:
    return not venue.is_opening and compute_age(venue.quoted_at, now) > get_quote_ttl(match)


def _get_match_rejection_reason(
    match: Match, now: datetime, settings: Settings
) -> NoFlagReason | None:
    """Return the reason that applies to every venue. Score reasons precede model reasons."""
    status = match.tracker_state.status
    if status.is_over:
        return NoFlagReason.MATCH_OVER
    if is_suspended(match):
        return NoFlagReason.SUSPENDED
    score_timeout = SIGNAL_GAME_TIMEOUT if match.has_games_only else SIGNAL_POINT_TIMEOUT
    if match.is_stale or (
        status is Status.LIVE and compute_age(match.scored_at, now) > score_timeout
    ):
        return NoFlagReason.STALE_SCORE
    if match.corrected_at and compute_age(match.corrected_at, now) < CORRECTION_COOLDOWN:
        return NoFlagReason.FRESH_CORRECTION
    if status is Status.SCHEDULED and not is_before_play(match, now):
        return NoFlagReason.MAY_HAVE_STARTED
    return _get_model_rejection_reason(match, now, settings)


def _get_model_rejection_reason(
    match: Match, now: datetime, settings: Settings
) -> NoFlagReason | None:
    first, second = match.players
    if IdentityStatus.UNCERTAIN in (first.identity, second.identity):
        return NoFlagReason.UNCERTAIN_PLAYER
    if IdentityStatus.NEWCOMER in (first.identity, second.identity):
        return NoFlagReason.UNRATED_PLAYER
    if first.is_provisional or second.is_provisional:
        return NoFlagReason.PROVISIONAL_RATING
    if has_outdated_ratings(match, now, settings):
        return NoFlagReason.OLD_RATINGS
    if match.is_in_deciding_set and "format" in match.conditions.assumed:
        return NoFlagReason.ASSUMED_FORMAT
    return None


def _evaluate_edge(
    match: Match, venue: VenueState, settings: Settings, delays: ScoreboardDelays
) -> NoFlagReason | LatencyGuard | None:
    """Update or reset `venue.confirmation`. Return None for a flag, or the guard that decides."""
    book, probability, min_edge = venue.book, get_bet_probability(match, venue), settings.min_edge
    confirmation, venue.confirmation = venue.confirmation, None
    side = book.find_value_side(probability, min_edge)
    if side is None:
        is_small = abs(probability - (book.probability or 0)) < min_edge
        return NoFlagReason.SMALL_EDGE if is_small else NoFlagReason.COSTS
    if round(get_side_probability(book.probability or 0, side), 9) < MIN_MARKET_PROBABILITY:
        return NoFlagReason.LONGSHOT
    if match.tracker_state.status is Status.SCHEDULED:
        return NoFlagReason.MAY_HAVE_STARTED if may_reflect_unreported_start(match, venue) else None
    estimate = delays.get((match.tracker_state.source, venue.source))
    delay = timedelta(seconds=estimate.seconds if estimate else 0)
    shift = probability - match.price.probability
    guard = LatencyGuard(match, venue, side, delay, shift, settings)
    venue.confirmation = guard.update_confirmation(confirmation)
    return guard


def _compute_max_expected_value(match: Match, venue: VenueState) -> float:
    book, probability = venue.book, get_bet_probability(match, venue)
    return max(
        compute_expected_value(get_side_probability(probability, side), book.get_cost(side) or 1)
        for side in SIDES
    )
