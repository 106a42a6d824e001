"""State updates: append a transition, revert transitions, and backfill missed points."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from models.domain.observation import PointRecord
from models.errors import InputError
from models.tennis.formats import MatchFormat
from models.tennis.notation import parse_scoreline
from models.tennis.scoring import LOVE_ALL, Score, count_games_played, get_server, is_in_tiebreak
from models.tennis.types import Side, Status
from models.tracker.evidence import add_evidence, infer_last_point_winner, recompute_evidence
from models.tracker.positions import (
    NO_MOVE,
    convert_position_to_score,
    convert_score_to_position,
    decode_positions,
    encode_move,
    encode_positions,
    fill_unknown_points,
    filter_preceding_positions,
    get_points,
    is_conflicting,
    is_past_deuce,
    is_reachable,
)
from models.tracker.restoration import add_checkpoint, find_restoration
from models.tracker.state import ScoreReport, TrackerState, Transition, TransitionKind
from models.tracker.validation import ValidatedReport, get_current_report


class BackfillPoint(NamedTuple):
    position: Score
    played_at: datetime | None = None
    first_server: Side | None = None


def move_to_report(
    state: TrackerState,
    report: ScoreReport,
    target: ValidatedReport,
    first_server: Side | None,
    match_format: MatchFormat,
    via_position: Score | None = None,
) -> tuple[TrackerState, list[Transition]]:
    """Revert what `target` contradicts, backfill from `report`, and append `target`.

    `via_position` is a position that precedes `target`; transitions that contradict it are
    reverted too.
    """
    initial = state
    points = _parse_point_history(report.point_history, target.position, match_format)
    first_server = first_server or next((point.first_server for point in points), None)
    state = set_first_server(state, first_server, match_format)
    restoration = None if via_position else find_restoration(state, target, match_format)
    retained: list[Score] | None
    if restoration:
        target = target._replace(position=restoration.target)
        state = replace(state, late_game_scores=restoration.checkpoint.late_game_scores)
        retained = restoration.retained
    else:
        retained = _find_retained_positions(state, via_position or target.position)
    supersedes = None
    if retained is not None:
        state = _revert_transitions(state, retained, via_position or target.position, match_format)
        state, supersedes = add_checkpoint(state, initial), len(retained) + 1
    if ending_number := initial.ending_transition_number:
        supersedes = min(supersedes or ending_number, ending_number)
        state = replace(state, ending_transition_number=None)
    elif initial.server and (initial.status, initial.score) == (target.status, target.score):
        supersedes = supersedes or initial.transition_count  # Only the server was wrong.
    backfilled: list[Transition] = []
    if points and supersedes is None:
        end = fill_unknown_points(target.position, state.position)
        state, backfilled = _backfill_gap(state, points, end, match_format)
    kind = TransitionKind.CORRECTION if supersedes else TransitionKind.LIVE
    server = report.server if report.is_authoritative else None
    state, transition = append_transition(
        state, target, match_format, kind, supersedes, default_server=server
    )
    if restoration:
        transition = replace(transition, restores=restoration.checkpoint.correction_number)
    return state, [*backfilled, transition]


def append_transition(
    state: TrackerState,
    target: ValidatedReport,
    match_format: MatchFormat,
    kind: TransitionKind = TransitionKind.LIVE,
    supersedes: int | None = None,
    played_at: datetime | None = None,
    default_server: Side | None = None,
) -> tuple[TrackerState, Transition]:
    """Advance `state` to `target`, which must be reachable from it.

    `default_server` is used if the server cannot be derived from `state.first_server`.
    """
    if state.is_evidence_stale:
        state = truncate_state(state, decode_positions(state), match_format)
    before, after = state.position, fill_unknown_points(target.position, state.position)
    evidence = add_evidence(state.evidence, before, after, state, match_format)
    server = default_server
    if not target.status.is_in_play:
        server = None
    elif state.first_server and (target.score.points or not is_in_tiebreak(after, match_format)):
        server = get_server(after, state.first_server, match_format)
    # If the points are unknown, more may have been played since the last game ended.
    is_exact = target.score.points is not None or target.status is Status.FINISHED
    number = state.transition_count + 1
    ending_number = state.ending_transition_number or number
    next_state = replace(
        state,
        status=target.status,
        score=target.score,
        server=server,
        winner=target.winner,
        evidence=evidence,
        transition_count=number,
        position=after,
        encoded_positions=state.encoded_positions + encode_move(before, after),
        ending_transition_number=ending_number if target.status.is_over else None,
        has_missing_start=(
            count_games_played(after) > 0 if before == LOVE_ALL else state.has_missing_start
        ),
    )
    return next_state, Transition(
        kind,
        target.status,
        target.score,
        server,
        target.winner,
        evidence,
        infer_last_point_winner(before, after) if is_exact else None,
        supersedes,
        played_at,
    )


def _find_retained_positions(state: TrackerState, target: Score) -> list[Score] | None:
    """Return the positions from which `target` is reachable, or None if it is from all."""
    if is_reachable(state.position, fill_unknown_points(target, state.position)):
        return None
    return filter_preceding_positions(decode_positions(state), target)


def _revert_transitions(
    state: TrackerState, retained: Sequence[Score], target: Score, match_format: MatchFormat
) -> TrackerState:
    """Replace the tracked positions with `retained`, which precede `target`."""
    reverted = set(decode_positions(state)).difference(retained)
    game_count = count_games_played(target)
    state = replace(
        state,
        late_game_scores={
            index: points for index, points in state.late_game_scores.items() if index < game_count
        },
        source_states={
            name: source._replace(is_superseded=True) if source.position in reverted else source
            for name, source in state.source_states.items()
        },
    )
    return truncate_state(state, retained, match_format)


def truncate_state(
    state: TrackerState, retained: Sequence[Score], match_format: MatchFormat
) -> TrackerState:
    """Recompute the position and the evidence from `retained`, a prefix of the positions.

    Later transitions keep their numbers, and are encoded as no change.
    """
    padding = NO_MOVE * (state.transition_count - len(retained))
    return replace(
        state,
        position=retained[-1] if retained else LOVE_ALL,
        encoded_positions=encode_positions(retained) + padding,
        evidence=recompute_evidence(retained, state, match_format),
        is_evidence_stale=False,
    )


def set_primary_source(state: TrackerState, report: ScoreReport) -> TrackerState:
    scoreline = report.scoreline
    has_point_data = scoreline.points is not None if scoreline else state.has_point_data
    if (report.source, has_point_data) == (state.source, state.has_point_data):
        return state
    return replace(state, source=report.source, has_point_data=has_point_data)


def infer_first_server(
    report: ValidatedReport, server: Side | None, match_format: MatchFormat
) -> Side | None:
    """Return the match's first server, or None if the current `server` does not determine it."""
    if server is None or not report.status.is_in_play:
        return None
    if report.score.points is None and is_in_tiebreak(report.position, match_format):
        return None
    return get_server(report.position, server, match_format)


def set_first_server(
    state: TrackerState, first_server: Side | None, match_format: MatchFormat
) -> TrackerState:
    """Set the first server and recompute the evidence: it determines the server of every game."""
    if first_server == state.first_server:
        return state
    state = replace(state, first_server=first_server)
    return truncate_state(state, decode_positions(state), match_format)


def backfill_start(
    state: TrackerState, point_history: Sequence[PointRecord], match_format: MatchFormat
) -> tuple[TrackerState, list[Transition]]:
    """Rebuild a match whose start was missed. The result supersedes its transitions after 0-0."""
    positions = decode_positions(state)
    unplayed_count = positions.count(LOVE_ALL)
    earlier_points = [
        point
        for point in _parse_point_history(point_history, state.position, match_format)
        if point.position != LOVE_ALL and is_reachable(point.position, state.position)
    ]
    if not (earlier_points and _is_before(earlier_points[0].position, positions[unplayed_count])):
        return state, []
    points = [*earlier_points, *map(BackfillPoint, positions[unplayed_count:])]
    state = replace(state, checkpoints=())
    return _rebuild_history(state, positions[:unplayed_count], points, match_format)


def withdraw_conflicting_positions(
    state: TrackerState, trusted: Score, match_format: MatchFormat
) -> tuple[TrackerState, list[Transition]]:
    """Withdraw the transitions that conflict with `trusted`, a position that play has passed.

    The transitions after them are appended again, because their evidence changes.
    """
    positions = decode_positions(state)
    if not is_reachable(trusted, state.position) or not any(
        is_conflicting(trusted, position) for position in positions
    ):
        return state, []
    retained = filter_preceding_positions(positions, trusted)
    points = [BackfillPoint(position) for position in positions if is_reachable(trusted, position)]
    return _rebuild_history(state, retained, points, match_format)


def withdraw_corrected_points(
    state: TrackerState, point_history: Sequence[PointRecord], match_format: MatchFormat
) -> tuple[TrackerState, list[Transition]]:
    """Withdraw the transitions that `point_history` contradicts, except from deuce onwards."""
    tracked, transitions = set(decode_positions(state)), []
    for point in _parse_point_history(point_history, state.position, match_format):
        position = point.position
        if position not in tracked and not is_past_deuce(position, match_format):
            state, appended = withdraw_conflicting_positions(state, position, match_format)
            transitions += appended
    return state, transitions


def _rebuild_history(
    state: TrackerState,
    retained: Sequence[Score],
    points: Sequence[BackfillPoint],
    match_format: MatchFormat,
) -> tuple[TrackerState, list[Transition]]:
    """Supersede the transitions after `retained` with `points`, then with the current score."""
    rebuilt = truncate_state(replace(state, ending_transition_number=None), retained, match_format)
    rebuilt, backfilled = _backfill_gap(rebuilt, points, state.position, match_format)
    kind = TransitionKind.LIVE if backfilled else TransitionKind.CORRECTION
    rebuilt, last = append_transition(rebuilt, get_current_report(state), match_format, kind)
    first, *rest = *backfilled, last
    return rebuilt, [replace(first, supersedes=len(retained) + 1), *rest]


def _backfill_gap(
    state: TrackerState, points: Sequence[BackfillPoint], end: Score, match_format: MatchFormat
) -> tuple[TrackerState, list[Transition]]:
    """Append a transition for each of `points` strictly between `state.position` and `end`."""
    transitions = []
    for point in points:
        position = point.position
        is_start = position == LOVE_ALL and not state.transition_count
        if (is_start or _is_before(state.position, position)) and _is_before(position, end):
            score = convert_position_to_score(position, match_format)
            target = ValidatedReport(Status.LIVE, score, position, None, has_score=True)
            state, transition = append_transition(
                state, target, match_format, TransitionKind.BACKFILL, played_at=point.played_at
            )
            transitions.append(transition)
    return state, transitions


def _parse_point_history(
    point_history: Sequence[PointRecord], current: Score, match_format: MatchFormat
) -> list[BackfillPoint]:
    """Return increasing positions, omitting invalid scores and those that were later corrected.

    Return no positions if the games conflict with `current`, as when the players are swapped.
    """
    points: list[BackfillPoint] = []
    for record in point_history:
        try:
            score = parse_scoreline(record.scoreline, match_format)
        except InputError:
            continue
        position = convert_score_to_position(
            score, points[-1].position if points else None, match_format
        )
        position = Score(position.sets, position.games, get_points(position))
        while points and not _is_before(points[-1].position, position):
            points.pop()
        first_server = record.server and get_server(position, record.server, match_format)
        points.append(BackfillPoint(position, record.played_at, first_server))
    last = points[-1].position if points else current
    if is_conflicting(Score(last.sets, last.games), Score(current.sets, current.games)):
        return []
    return points


def _is_before(first: Score, second: Score) -> bool:
    return first != second and is_reachable(first, second)
