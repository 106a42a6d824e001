"""Reconciliation of several sources, any of which may lag, repeat a score or be wrong."""

from dataclasses import replace

from models.tennis.formats import MatchFormat
from models.tennis.scoring import LOVE_ALL, Score, count_games_played, is_in_tiebreak
from models.tennis.types import Side, Status
from models.tracker.confirmation import SourceContext, get_confirmation_threshold
from models.tracker.positions import (
    convert_position_to_score,
    decode_positions,
    fill_unknown_points,
    find_last_position_in_game,
    get_points,
    is_conflicting,
    is_past_deuce,
    is_reachable,
    is_same_game,
)
from models.tracker.state import ScoreReport, SourceState, TrackerState, Transition
from models.tracker.transitions import (
    append_transition,
    infer_first_server,
    move_to_report,
    set_first_server,
    set_primary_source,
    withdraw_conflicting_positions,
)
from models.tracker.validation import ValidatedReport, get_current_report, validate_report

# With this bound, a few reports correct a wrong first server regardless of the earlier votes.
MAX_SERVER_VOTES = 4


def reconcile_report(
    state: TrackerState, report: ScoreReport, match_format: MatchFormat
) -> tuple[TrackerState, list[Transition]]:
    """Record a non-authoritative report, and accept it if its confirmation threshold is reached."""
    source = _build_source_context(state, report)
    if source.sequence_delta < 0:
        return state, []
    next_state, transitions = _record_report(state, report, source, match_format)
    if next_state is state or source.is_primary or source.previous is None:
        return next_state, transitions
    reported = next_state.source_states[report.source].position
    trusted = reported and _find_trusted_position(
        next_state, source.previous, reported, match_format
    )
    if trusted is None:
        return next_state, transitions
    next_state, corrections = withdraw_conflicting_positions(next_state, trusted, match_format)
    return next_state, transitions + corrections


def _record_report(
    state: TrackerState, report: ScoreReport, source: SourceContext, match_format: MatchFormat
) -> tuple[TrackerState, list[Transition]]:
    previous, previous_position = source.previous, source.previous_position
    validated = validate_report(
        state, report, state.position if source.is_primary else previous_position, match_format
    )
    position = validated.position if validated.has_score else None
    source_state = SourceState(
        validated.status,
        position,
        validated.winner,
        report.server,
        report.sequence,
        uses_tracked_deuce_count=source.is_primary,
    )
    first_server = state.first_server
    if previous is None or not source_state.is_repeat_of(previous):
        state, first_server = _vote_on_first_server(state, validated, report.server, match_format)
        if previous and position:
            state = _record_late_game_score(state, previous, position, match_format)
    elif previous.unconfirmed_count:
        source_state = source_state._replace(is_superseded=previous.is_superseded)
    else:
        return state, []
    state = _set_source_state(state, report.source, source_state)

    if threshold := get_confirmation_threshold(state, validated, source, match_format):
        unconfirmed = source_state._replace(
            unconfirmed_count=previous.unconfirmed_count + 1 if previous else 1,
            unconfirmed_since=(previous and previous.unconfirmed_since) or report.observed_at,
        )
        if threshold.is_reached(
            unconfirmed.unconfirmed_count, unconfirmed.unconfirmed_since, report.observed_at
        ):
            state = _reset_confirmations(state)
            return _accept_report(state, report, validated, source, first_server, match_format)
        state = _set_source_state(state, report.source, unconfirmed)
    elif position == state.position and not state.status.is_over:
        if state.score.points is None and validated.status is state.status is Status.LIVE:
            state = set_primary_source(state, report)
            return move_to_report(state, report, validated, first_server, match_format)
        if not state.has_point_data:
            state = set_primary_source(state, report)

    # The score is unchanged, but the report may have changed the vote on the first server.
    if first_server == state.first_server or not state.status.is_in_play:
        return state, []
    current = get_current_report(state)
    state = set_first_server(state, first_server, match_format)
    state, transition = append_transition(state, current, match_format)
    return state, [transition]


def _accept_report(
    state: TrackerState,
    report: ScoreReport,
    target: ValidatedReport,
    source: SourceContext,
    first_server: Side | None,
    match_format: MatchFormat,
) -> tuple[TrackerState, list[Transition]]:
    current, reported = state.position, fill_unknown_points(target.position, state.position)
    next_state, via_position = set_primary_source(state, report), None
    status_change = get_current_report(state)._replace(status=target.status, winner=target.winner)
    previous = source.previous_position
    if target.status is Status.SCHEDULED:
        if current != LOVE_ALL:
            # A source can list a match as scheduled when play resumes on the next day.
            target = status_change._replace(status=Status.SUSPENDED)
    elif current == reported:
        # Only the status is new, unless the report has match tiebreak points or the first 0-0.
        if target.score.sets == state.score.sets and state.status is not Status.SCHEDULED:
            target = status_change
            if target.status.is_in_play and state.has_point_data:
                next_state = state
    elif source.is_primary:
        if target.status.is_in_play and (fallback := _find_fallback_source(state, target.position)):
            source_name, position = fallback
            score = convert_position_to_score(position, match_format)
            target = ValidatedReport(Status.LIVE, score, position, None, has_score=True)
            next_state = replace(state, source=source_name, has_point_data=True)
    elif is_reachable(reported, current):
        target = status_change
    elif previous and _is_last_point_contradicted(state, previous, reported, match_format):
        via_position = previous
    return move_to_report(next_state, report, target, first_server, match_format, via_position)


def _build_source_context(state: TrackerState, report: ScoreReport) -> SourceContext:
    previous, sequence_delta = state.source_states.get(report.source), 0
    if previous and previous.sequence is not None and report.sequence is not None:
        sequence_delta = report.sequence - previous.sequence
    is_primary = report.source == state.source or state.source not in state.source_states
    return SourceContext(is_primary, previous, sequence_delta)


def _set_source_state(state: TrackerState, name: str, source_state: SourceState) -> TrackerState:
    return replace(state, source_states={**state.source_states, name: source_state})


def _reset_confirmations(state: TrackerState) -> TrackerState:
    """Restart all pending confirmations, because the state that they contradict is changing."""
    if not any(source.unconfirmed_count for source in state.source_states.values()):
        return state
    source_states = {
        name: source._replace(
            unconfirmed_count=min(source.unconfirmed_count, 1), unconfirmed_since=None
        )
        for name, source in state.source_states.items()
    }
    return replace(state, source_states=source_states)


def _vote_on_first_server(
    state: TrackerState, report: ValidatedReport, server: Side | None, match_format: MatchFormat
) -> tuple[TrackerState, Side | None]:
    """Count `server` as a vote, and return the state and the leading first server.

    Feeds update the server late after a game, so a vote at 0-0 has half the weight. They may not
    update it at all in a tiebreak, so a vote there counts only while the first server is unknown.
    """
    vote = infer_first_server(report, server, match_format) if report.has_score else None
    if vote is None or (state.first_server and is_in_tiebreak(report.position, match_format)):
        return state, state.first_server
    weight = 2 if any(get_points(report.position)) else 1
    votes = state.server_votes + (weight if vote == 1 else -weight)
    votes = max(-MAX_SERVER_VOTES, min(votes, MAX_SERVER_VOTES))
    if votes != state.server_votes:
        state = replace(state, server_votes=votes)
    return state, (1 if votes > 0 else 2) if votes else state.first_server


def _record_late_game_score(
    state: TrackerState, previous: SourceState, reported: Score, match_format: MatchFormat
) -> TrackerState:
    """Record a source's last score in a game that it has left, if it exceeds the tracked one."""
    last = previous.position
    if last is None or previous.is_superseded or not any(get_points(last)):
        return state
    if is_same_game(last, reported) or not is_reachable(last, reported):
        return state
    if previous.uses_tracked_deuce_count and is_past_deuce(last, match_format):
        return state
    tracked, game_index = find_last_position_in_game(state, last), count_games_played(last)
    if tracked is None or tracked == last or not is_reachable(tracked, last):
        return state
    recorded = Score(last.sets, last.games, state.late_game_scores.get(game_index))
    if not is_reachable(recorded, last):
        return state
    late_game_scores = {**state.late_game_scores, game_index: get_points(last)}
    return replace(state, late_game_scores=late_game_scores, is_evidence_stale=True)


def _find_trusted_position(
    state: TrackerState, previous: SourceState, reported: Score, match_format: MatchFormat
) -> Score | None:
    """Return a secondary source's position that refutes any tracked position in conflict with it.

    That is `reported` if it corrects a tracked position, or the previous position if the source
    has advanced from it without a correction: either of two such positions may be the wrong one.
    """
    last = previous.position
    if last is None or last == reported:
        return None
    if is_conflicting(last, reported):
        if is_past_deuce(last, match_format):
            # In the middle of a series of deuces, the source has more probably skipped one.
            return reported if last == find_last_position_in_game(state, last) else None
        is_tracked = fill_unknown_points(last, LOVE_ALL) in decode_positions(state)
        return reported if is_tracked else None
    if previous.is_superseded or is_past_deuce(last, match_format) or not any(get_points(last)):
        return None
    if not is_reachable(last, reported):
        return None
    positions = decode_positions(state)
    conflicts = {position for position in positions if is_conflicting(last, position)}
    is_point_conflict = conflicts and all(is_same_game(last, position) for position in conflicts)
    # One game went to the other player, and no tracked point of the next game confirms that.
    is_game_conflict = [get_points(position) for position in conflicts] == [(0, 0)]
    if (is_point_conflict or is_game_conflict) and not any(
        is_conflicting(reported, position) for position in positions
    ):
        return last
    return None


def _is_last_point_contradicted(
    state: TrackerState, previous: Score, reported: Score, match_format: MatchFormat
) -> bool:
    """Return True if a source that is now ahead gave the last tracked point to the opponent."""
    if is_past_deuce(state.position, match_format):
        return False  # The positions may differ only in their deuce counts.
    return (
        previous.points is not None
        and is_conflicting(previous, state.position)
        and is_reachable(previous, reported)
        and count_games_played(reported) - count_games_played(previous) <= 1
    )


def _find_fallback_source(state: TrackerState, corrected: Score) -> tuple[str, Score] | None:
    """Return the source with the latest tracked position after `corrected`, and that position.

    A correction by the primary source must not revert points that other sources have reported.
    """
    if corrected.points is None or is_reachable(state.position, corrected):
        return None
    positions = decode_positions(state)
    candidates = [
        (name, position)
        for name, source in state.source_states.items()
        if (position := source.position) and position in positions
        if position not in (corrected, state.position) and is_reachable(corrected, position)
    ]
    return max(candidates, key=lambda candidate: positions.index(candidate[1]), default=None)
