"""The tracker's entry points: apply a report, expire a match, and change its format."""

from dataclasses import replace
from datetime import timedelta

from models.errors import InputError
from models.tennis.formats import FORMAT_NAMES, MatchFormat, parse_format
from models.tennis.notation import Scoreline, build_scoreline, format_score, parse_scoreline
from models.tennis.scoring import LOVE_ALL, count_games_won, get_match_winner, is_in_tiebreak
from models.tennis.types import Status
from models.tracker.confirmation import SHORT_CONFIRMATION
from models.tracker.positions import NO_MOVE, convert_score_to_position, decode_positions
from models.tracker.reconciliation import reconcile_report
from models.tracker.state import (
    PendingFormat,
    ScoreReport,
    TrackerState,
    Transition,
    TransitionKind,
)
from models.tracker.transitions import (
    backfill_start,
    infer_first_server,
    move_to_report,
    set_primary_source,
    truncate_state,
    withdraw_corrected_points,
)
from models.tracker.validation import validate_report

# The timeout for a match that no source reports, and the status that it then gets.
EXPIRY_BY_STATUS = {
    Status.SCHEDULED: (timedelta(hours=24), Status.CANCELLED),
    Status.LIVE: (timedelta(hours=2), Status.SUSPENDED),
    Status.SUSPENDED: (timedelta(hours=48), Status.CANCELLED),
}


def apply_report(
    state: TrackerState, report: ScoreReport, match_format: MatchFormat
) -> tuple[TrackerState, list[Transition]]:
    """Return the next state and the transitions to append to the history.

    A repeated report returns the same `state` object. Raise InputError if `report` is impossible
    in `match_format`.
    """
    if report.is_authoritative:
        state, transitions = _apply_authoritative_report(state, report, match_format)
    else:
        state, transitions = reconcile_report(state, report, match_format)
    needs_backfill = state.has_missing_start and state.position != LOVE_ALL
    if needs_backfill and report.point_history and not transitions:
        return backfill_start(state, report.point_history, match_format)
    if report.point_history and transitions and report.source == state.source:
        state, corrections = withdraw_corrected_points(state, report.point_history, match_format)
        transitions += corrections
    return state, transitions


def _apply_authoritative_report(
    state: TrackerState, report: ScoreReport, match_format: MatchFormat
) -> tuple[TrackerState, list[Transition]]:
    sequence = report.sequence
    if sequence is not None and state.sequence is not None and sequence <= state.sequence:
        return state, []
    target = validate_report(state, report, state.position, match_format)
    if sequence is not None:
        state = replace(state, sequence=sequence)
    if (
        state.transition_count
        and (target.status, target.score, target.winner)
        == (state.status, state.score, state.winner)
        and (not target.status.is_in_play or report.server in (None, state.server))
    ):
        return state, []
    first_server = infer_first_server(target, report.server, match_format) or state.first_server
    state = set_primary_source(state, report)
    return move_to_report(state, report, target, first_server, match_format)


def repeat_transition(state: TrackerState) -> tuple[TrackerState, Transition]:
    """Append a transition that repeats `state`, so that the match is priced again."""
    transition = Transition(
        TransitionKind.LIVE, state.status, state.score, state.server, state.winner, state.evidence
    )
    next_state = replace(
        state,
        transition_count=state.transition_count + 1,
        encoded_positions=state.encoded_positions + NO_MOVE,
    )
    return next_state, transition


def expire_match(
    state: TrackerState, idle_time: timedelta
) -> tuple[TrackerState, list[Transition]]:
    """Suspend or cancel a match if `idle_time` without a report reaches its timeout.

    No winner is inferred, and a later report with new data reopens the match.
    """
    if state.status.is_over:
        return state, []
    timeout, status = EXPIRY_BY_STATUS[state.status]
    if idle_time < timeout:
        return state, []
    expired = replace(state, status=status)
    if status.is_over:
        expired = replace(
            expired,
            server=None,
            ending_transition_number=state.transition_count + 1,
            # Retain `source_states` if the match had started, so that a source repeating its
            # last score cannot reopen it.
            source_states={} if state.status is Status.SCHEDULED else state.source_states,
        )
    expired, transition = repeat_transition(expired)
    return expired, [transition]


def infer_format(scoreline: Scoreline | None, status: Status, assumed: MatchFormat) -> MatchFormat:
    """Return `assumed` if `scoreline` is valid in it, else the most common format in which it is.

    If `scoreline` is valid in no named format, return `assumed`.
    """
    if scoreline is None or _is_valid_in_format(scoreline, status, assumed):
        return assumed
    candidates = sorted(
        map(parse_format, FORMAT_NAMES), key=lambda candidate: candidate.best_of != assumed.best_of
    )
    return next(
        (
            candidate
            for candidate in candidates
            if _is_valid_in_format(scoreline, status, candidate)
        ),
        assumed,
    )


def confirm_format(
    state: TrackerState, report: ScoreReport, current: MatchFormat, inferred: MatchFormat
) -> tuple[TrackerState, bool]:
    """Count `report` towards a change to the format `inferred`, and return True once confirmed.

    Raise InputError if `report` is impossible in `inferred` too.
    """
    pending_formats = dict(state.pending_formats)
    pending, is_confirmed = pending_formats.pop(report.source, None), True
    if inferred != current and not report.is_authoritative:
        validate_report(TrackerState(), report, None, inferred)
        if pending is None or pending.match_format != inferred:
            pending = PendingFormat(inferred, 0, report.observed_at)
        report_count = pending.report_count + 1
        is_confirmed = SHORT_CONFIRMATION.is_reached(
            report_count, pending.since, report.observed_at
        )
        if not is_confirmed:
            pending_formats[report.source] = pending._replace(report_count=report_count)
    if pending_formats != state.pending_formats:
        state = replace(state, pending_formats=pending_formats)
    return state, is_confirmed


def _is_valid_in_format(scoreline: Scoreline, status: Status, match_format: MatchFormat) -> bool:
    try:
        score = parse_scoreline(scoreline, match_format)
    except InputError:
        return False
    return status is not Status.FINISHED or get_match_winner(score, match_format) is not None


def convert_format(
    state: TrackerState, old_format: MatchFormat, new_format: MatchFormat
) -> TrackerState:
    """Return `state` in `new_format`. Raise InputError if the meaning of its score would change."""
    old_score = state.score
    score = parse_scoreline(build_scoreline(old_score, old_format), new_format)
    has_same_games = (score.sets, score.games) == (old_score.sets, old_score.games)
    has_same_points = not any(old_score.points or ()) or (
        score.points is not None
        and is_in_tiebreak(score, new_format) == is_in_tiebreak(old_score, old_format)
    )
    position = convert_score_to_position(score, None, new_format)
    has_same_totals = count_games_won(position) == count_games_won(state.position)
    if not (has_same_games and has_same_points and has_same_totals):
        raise InputError(
            f"{format_score(old_score, old_format)} does not fit the format {new_format.name}",
            "format",
        )
    converted = replace(state, score=score, checkpoints=())
    return truncate_state(converted, decode_positions(state), new_format)
