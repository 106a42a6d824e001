"""The track stage: validate a resolved score and compute its match updates. It is pure."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from app.matches.match import Match, MatchPlayer
from app.pipeline.match_update import (
    IDLE_TIMEOUT_FACTOR,
    MatchUpdate,
    TrackingContext,
    override_assumed_format,
)
from app.pipeline.resolving import NewSourceDetails, ResolvedScore
from models.domain.observation import Observation
from models.errors import InputError
from models.tennis.formats import MatchFormat
from models.tennis.notation import build_scoreline, parse_score
from models.tennis.scoring import get_match_winner
from models.tennis.types import Origin, Status, Tour
from models.tracker.state import ScoreReport, swap_report_players
from models.tracker.tracking import apply_report, confirm_format, convert_format, infer_format


def track_score(resolved: ResolvedScore, context: TrackingContext) -> list[MatchUpdate]:
    """Return the updates that a score causes. Raise InputError if the score is invalid."""
    update = MatchUpdate(resolved.match, context)
    update.needs_event = update.needs_reindex = resolved.is_new_match
    update.last_seen_at = resolved.last_seen_at
    if resolved.new_link:
        update.links.append(resolved.new_link)
    if resolved.record.pushed_score is None:
        _track_observation(update, resolved)
    else:
        _track_pushed_score(update, resolved, resolved.record.pushed_score)
    if resolved.new_source:
        update.add_sources([resolved.record.observation.source])
        _merge_source_details(update, resolved.new_source)
    if resolved.replaced_match:
        return [_cancel_match(resolved.replaced_match, context), update]
    return [update]


def _track_observation(update: MatchUpdate, resolved: ResolvedScore) -> None:
    observation = resolved.record.observation
    match, current_format = update.match, update.match.conditions.format
    report = _build_report(observation, resolved.is_swapped, update.context.now)
    inferred_format = _infer_match_format(match, observation)
    state, is_confirmed = confirm_format(
        match.tracker_state, report, current_format, inferred_format
    )
    update.apply_transitions(state, [])
    if is_confirmed:
        if inferred_format != current_format:
            update.set_inferred_format(inferred_format)
        _apply_report_to_match(update, report)
    else:
        with suppress(InputError):  # The score may be possible only in the unconfirmed format.
            _apply_report_to_match(update, report)
    update.refresh_staleness(resolved.last_seen_at)
    if update.match.tracker_state.status.is_over:
        return
    if resolved.new_tournament:
        update.set_tournament(*resolved.new_tournament)
    if _can_set_start_time(update, observation):
        update.set_start_time(observation.starts_at, observation.has_start_time)


def _can_set_start_time(update: MatchUpdate, observation: Observation) -> bool:
    match = update.match
    if observation.has_start_time != match.has_start_time:
        # Any source's time replaces a day. A day replaces only its own source's time.
        return observation.has_start_time or match.sources == [observation.source]
    # Sources disagree on start times, so only one of them may change it.
    is_scheduled = observation.status is Status.SCHEDULED
    return is_scheduled and observation.source == _get_first_active_source(update)


def _track_pushed_score(update: MatchUpdate, resolved: ResolvedScore, score_text: str) -> None:
    """Unlike a scoreboard's score, a pushed one is parsed strictly and needs no confirmation."""
    match, observation = update.match, resolved.record.observation
    if observation.tour is not match.tour:
        raise InputError(f"this id belongs to a match of the tour {match.tour}", "tour")
    state, match_format = match.tracker_state, match.conditions.format
    if tournament := resolved.new_tournament:
        match_format = override_assumed_format(match, tournament.conditions).format
    observation = _parse_pushed_score(observation, score_text, match_format)
    report = _build_report(observation, resolved.is_swapped, update.context.now)
    if match_format != match.conditions.format:
        state = convert_format(state, match.conditions.format, match_format)
    new_state, transitions = apply_report(state, report, match_format)
    if new_state is state and observation.sequence is not None:
        return  # A duplicate or out-of-order request: its other fields are outdated too.
    if tournament:
        # This may append a transition, so the report is applied again, after it.
        update.set_tournament(*tournament)
        _apply_report_to_match(update, report)
    else:
        update.apply_transitions(new_state, transitions)
    update.set_start_time(observation.starts_at)
    update.refresh_staleness(resolved.last_seen_at)


def _parse_pushed_score(
    observation: Observation, score_text: str, match_format: MatchFormat
) -> Observation:
    """Return `observation` with its scoreline. Raise InputError if its fields are inconsistent."""
    score = parse_score(score_text, match_format, is_finished=observation.status is Status.FINISHED)
    winner, status = get_match_winner(score, match_format), observation.status
    is_early_end = status in (Status.RETIRED, Status.WALKOVER)
    if winner and observation.winner not in (None, winner):
        raise InputError(
            f"by this score player {winner} has won, not {observation.winner}", "winner"
        )
    if winner and status not in (Status.LIVE, Status.FINISHED):
        raise InputError(f"this score is a finished match, so status cannot be {status}", "status")
    if status is Status.FINISHED and not winner:
        raise InputError(
            f"this score has no winner in the format {match_format.name}; "
            "for a match that ended early, send the status retired and its winner",
            "score",
        )
    if is_early_end and observation.winner is None:
        raise InputError(f"the status {status} requires a winner", "winner")
    if observation.winner and not winner and not is_early_end:
        raise InputError(f"a {status} match with this score has no winner", "winner")
    has_started = score.sets or any(score.games) or any(score.points or ())
    if has_started and status in (Status.SCHEDULED, Status.WALKOVER):
        raise InputError(f"the status {status} means that no point has been played", "status")
    return replace(
        observation,
        scoreline=build_scoreline(score, match_format) if score_text else None,
        status=Status.FINISHED if winner else status,
    )


def _cancel_match(match: Match, context: TrackingContext) -> MatchUpdate:
    update, source = MatchUpdate(match, context), match.tracker_state.source
    _apply_report_to_match(
        update, ScoreReport(source, context.now, Status.CANCELLED, is_authoritative=True)
    )
    update.refresh_staleness({})
    return update


def _apply_report_to_match(update: MatchUpdate, report: ScoreReport) -> None:
    match = update.match
    update.apply_transitions(*apply_report(match.tracker_state, report, match.conditions.format))


def _build_report(observation: Observation, is_swapped: bool, now: datetime) -> ScoreReport:
    report = ScoreReport(
        source=observation.source,
        observed_at=now,
        status=observation.status,
        scoreline=observation.scoreline,
        server=observation.server,
        winner=observation.winner,
        sequence=observation.sequence,
        point_history=observation.point_history,
        is_authoritative=observation.origin is not Origin.SCOREBOARD,
    )
    return swap_report_players(report) if is_swapped else report


def _infer_match_format(match: Match, observation: Observation) -> MatchFormat:
    """Return a format in which the score is possible. A known format in use is unchanged."""
    conditions, state = match.conditions, match.tracker_state
    is_known = state.transition_count and "format" not in conditions.assumed
    # The exception: a men's match that continues after its supposed last set is best of five.
    is_extended = (
        observation.status is Status.LIVE
        and state.status is Status.FINISHED
        and match.tour is Tour.ATP
        and match.origin is Origin.SCOREBOARD
    )
    if observation.scoreline is None or (is_known and not is_extended):
        return conditions.format
    return infer_format(observation.scoreline, observation.status, conditions.format)


def _get_first_active_source(update: MatchUpdate) -> str | None:
    """Return the earliest linked source that has not timed out."""
    cutoff = update.context.now - IDLE_TIMEOUT_FACTOR * update.context.stale_timeout
    sources = update.match.sources
    return next((name for name in sources if update.last_seen_at.get(name, cutoff) > cutoff), None)


def _merge_source_details(update: MatchUpdate, new_source: NewSourceDetails) -> None:
    """Use a new source's players and conditions where they are more complete."""
    match = update.match
    if match.tracker_state.status.is_over:
        return
    conditions = override_assumed_format(match, new_source.tournament.conditions)
    if len(conditions.assumed) < len(match.conditions.assumed):
        update.match = replace(match, tournament_info=new_source.tournament.tournament_info)
    else:
        conditions = match.conditions
    first, second = map(
        _select_more_complete_player, match.players, new_source.players, strict=True
    )
    update.set_details((first, second), conditions)


def _select_more_complete_player(existing: MatchPlayer, incoming: MatchPlayer) -> MatchPlayer:
    if existing.id is None and (incoming.id is not None or len(incoming.name) > len(existing.name)):
        return replace(incoming, country=incoming.country or existing.country)
    return existing
