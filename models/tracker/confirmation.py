"""The confirmation that a report needs before it replaces the tracked state."""

from datetime import datetime, timedelta
from typing import NamedTuple

from models.tennis.formats import MatchFormat
from models.tennis.scoring import LOVE_ALL, Score, count_games_played, get_match_winner
from models.tennis.types import Side, Status
from models.tracker.evidence import count_points_to_win_game, infer_last_point_winner
from models.tracker.positions import (
    count_reverted_games,
    fill_unknown_points,
    is_past_deuce,
    is_reachable,
    is_same_game,
)
from models.tracker.state import SourceState, TrackerState
from models.tracker.validation import ValidatedReport


class ConfirmationThreshold(NamedTuple):
    """A report is accepted after `report_count` consecutive reports or after `duration`."""

    report_count: int
    duration: timedelta

    def is_reached(self, report_count: int, since: datetime | None, now: datetime) -> bool:
        return report_count >= self.report_count or now - (since or now) >= self.duration


NO_CONFIRMATION = ConfirmationThreshold(1, timedelta())
# HTTP caches in front of the feeds serve a response for up to 30 seconds.
SHORT_CONFIRMATION = ConfirmationThreshold(3, timedelta(seconds=30))
LONG_CONFIRMATION = ConfirmationThreshold(12, timedelta(seconds=90))


class SourceContext(NamedTuple):
    """What is known about the source of a report."""

    is_primary: bool
    previous: SourceState | None
    sequence_delta: int
    """Positive if the report is newer than `previous`, negative if older, 0 if unknown."""

    @property
    def previous_position(self) -> Score | None:
        return self.previous.position if self.previous else None


def get_confirmation_threshold(
    state: TrackerState, report: ValidatedReport, source: SourceContext, match_format: MatchFormat
) -> ConfirmationThreshold | None:
    """Return the threshold at which `report` is accepted, or None if it must be ignored."""
    current, reported = state.position, fill_unknown_points(report.position, state.position)
    if not state.transition_count:
        return NO_CONFIRMATION
    if report.status is Status.SCHEDULED:
        return SHORT_CONFIRMATION if source.is_primary and _is_reschedulable(state) else None
    if state.status is Status.SCHEDULED:
        return NO_CONFIRMATION
    if state.winner:
        if report.status.is_over:
            return _get_result_change_threshold(state, report, reported, source, match_format)
        if not source.is_primary and is_same_game(current, reported):
            return None
    elif current == reported:
        return _get_status_change_threshold(state, report, source)
    elif is_reachable(current, reported):
        return _get_progress_threshold(state, reported, source, match_format)
    if source.is_primary:
        return _get_self_correction_threshold(state, report, reported, source)
    if not is_reachable(reported, current):
        return _get_conflict_threshold(state, report, reported)
    if report.winner:
        return NO_CONFIRMATION if is_same_game(current, reported) else LONG_CONFIRMATION
    return None


def _is_reschedulable(state: TrackerState) -> bool:
    if state.status is Status.SUSPENDED:
        return state.position == LOVE_ALL
    return state.status not in (Status.SCHEDULED, Status.FINISHED, Status.RETIRED)


def _get_status_change_threshold(
    state: TrackerState, report: ValidatedReport, source: SourceContext
) -> ConfirmationThreshold | None:
    """Accept a new status at an unchanged score only from a source whose own status changed."""
    previous_status = None
    if source.previous:
        previous_status = source.previous.status
    elif state.status is Status.SUSPENDED and not source.is_primary:
        previous_status = Status.LIVE
    if report.status in (state.status, previous_status):
        return None
    is_unplayed = report.status in (Status.CANCELLED, Status.WALKOVER)
    has_started = state.status is Status.LIVE and state.position != LOVE_ALL
    return None if is_unplayed and has_started and not source.is_primary else NO_CONFIRMATION


def _get_progress_threshold(
    state: TrackerState, reported: Score, source: SourceContext, match_format: MatchFormat
) -> ConfirmationThreshold:
    """Return the threshold for a position that is ahead of the tracked one."""
    current = state.position
    if source.is_primary or not state.has_point_data or state.status is not Status.LIVE:
        return NO_CONFIRMATION
    if is_same_game(current, reported):
        # Scores repeat from deuce onwards, so a lagging source can appear to be ahead.
        return LONG_CONFIRMATION if is_past_deuce(current, match_format) else NO_CONFIRMATION
    previous = source.previous_position
    was_in_sync = not previous or fill_unknown_points(previous, current) == current
    if was_in_sync and _is_one_point_from_game(current, reported, match_format):
        return NO_CONFIRMATION
    # The delay lets the primary source report the remaining points of the game.
    return SHORT_CONFIRMATION


def _get_self_correction_threshold(
    state: TrackerState, report: ValidatedReport, reported: Score, source: SourceContext
) -> ConfirmationThreshold:
    """Return the threshold for a primary source that contradicts its own earlier reports."""
    if count_reverted_games(state.position, reported) > 1:
        # A restarting feed reports 0-0, and a relisted match can have its players swapped.
        return LONG_CONFIRMATION
    is_possibly_cached = (
        is_reachable(reported, state.position) and not report.winner and source.sequence_delta <= 0
    )
    return SHORT_CONFIRMATION if is_possibly_cached else NO_CONFIRMATION


def _get_result_change_threshold(
    state: TrackerState,
    report: ValidatedReport,
    reported: Score,
    source: SourceContext,
    match_format: MatchFormat,
) -> ConfirmationThreshold | None:
    """Return the threshold for a final report of a match that already has a winner."""
    if report.winner == state.winner and is_reachable(state.position, reported):
        has_specific_status = report.status is not state.status and state.status is Status.FINISHED
        # True if the report has a match tiebreak's points where the state has 1-0.
        has_tiebreak_points = count_games_played(report.score) > count_games_played(state.score)
        if state.position != reported or has_specific_status or has_tiebreak_points:
            return NO_CONFIRMATION
        if report.status is state.status:
            return None
    if source.is_primary:
        return NO_CONFIRMATION if source.sequence_delta > 0 else SHORT_CONFIRMATION
    if report.winner == state.winner and not get_match_winner(reported, match_format):
        return None
    return SHORT_CONFIRMATION if _compute_vote_margin(state, report, reported) > 0 else None


def _get_conflict_threshold(
    state: TrackerState, report: ValidatedReport, reported: Score
) -> ConfirmationThreshold | None:
    """Ignore a conflicting secondary source if it is lagging or outvoted."""
    if count_games_played(reported) < count_games_played(state.position) and not report.winner:
        return None
    margin = _compute_vote_margin(state, report, reported)
    if margin < 0:
        return None
    return SHORT_CONFIRMATION if margin else LONG_CONFIRMATION


def _compute_vote_margin(state: TrackerState, report: ValidatedReport, reported: Score) -> int:
    """Return the number of sources that agree with `report`, minus the number for `state`."""
    report_votes = _count_agreeing_sources(state, reported, report.winner)
    return report_votes - _count_agreeing_sources(state, state.position, state.winner)


def _count_agreeing_sources(state: TrackerState, position: Score, winner: Side | None) -> int:
    return sum(
        source.winner == winner and fill_unknown_points(source.position, position) == position
        for source in state.source_states.values()
        if source.position
    )


def _is_one_point_from_game(current: Score, reported: Score, match_format: MatchFormat) -> bool:
    """Return True if a single point leads from `current` to the game that `reported` is in."""
    winner = infer_last_point_winner(current, Score(reported.sets, reported.games))
    return (
        winner is not None
        and count_games_played(reported) == count_games_played(current) + 1
        and count_points_to_win_game(current, winner, match_format) == 1
    )
