"""Validation of a score report against the rules of tennis."""

from typing import NamedTuple

from models.errors import InputError
from models.tennis.formats import MatchFormat
from models.tennis.notation import parse_scoreline
from models.tennis.scoring import LOVE_ALL, Score, count_games_played, get_match_winner
from models.tennis.types import Side, Status
from models.tracker.positions import (
    convert_score_to_position,
    find_last_position_in_game,
    is_past_deuce,
)
from models.tracker.state import EMPTY_SCORE, ScoreReport, TrackerState

_STATUSES_WITH_WINNER = (Status.FINISHED, Status.RETIRED, Status.WALKOVER)


class ValidatedReport(NamedTuple):
    """A status, score and winner that are consistent with each other."""

    status: Status
    score: Score
    position: Score
    winner: Side | None
    has_score: bool
    """If False, `score` and `position` are copied from the tracker state."""


def get_current_report(state: TrackerState) -> ValidatedReport:
    """Return a report that repeats `state`."""
    return ValidatedReport(state.status, state.score, state.position, state.winner, has_score=False)


def validate_report(
    state: TrackerState, report: ScoreReport, previous: Score | None, match_format: MatchFormat
) -> ValidatedReport:
    """Raise InputError if `report` is impossible. The deuce count continues from `previous`."""
    status, scoreline, score = report.status, report.scoreline, None
    if scoreline and (scoreline.sets or scoreline.points):
        score = parse_scoreline(scoreline, match_format)
    if score in (EMPTY_SCORE, LOVE_ALL) and status is not Status.LIVE:
        score = None  # Feeds send zeros when they have no score.
    if status is Status.SCHEDULED:
        if score is None:
            return ValidatedReport(status, EMPTY_SCORE, LOVE_ALL, None, has_score=False)
        if report.is_authoritative:
            raise InputError("status is scheduled, but the score shows play", "status")
        status = Status.SUSPENDED
    status, winner = _resolve_outcome(state, report, status, score, match_format)
    if score is None:
        return ValidatedReport(status, state.score, state.position, winner, has_score=False)
    position = convert_score_to_position(score, previous, match_format)
    if (
        previous is state.position
        and count_games_played(position) < count_games_played(previous)
        and is_past_deuce(position, match_format)
    ):
        # A reopened game continues from the deuce count that it had reached.
        last_position = find_last_position_in_game(state, position)
        position = convert_score_to_position(score, last_position, match_format)
    return ValidatedReport(status, score, position, winner, has_score=True)


def _resolve_outcome(
    state: TrackerState,
    report: ScoreReport,
    status: Status,
    score: Score | None,
    match_format: MatchFormat,
) -> tuple[Status, Side | None]:
    """Return the status and the winner. If `score` is None, the tracked score applies."""
    winner = report.winner
    if score_winner := get_match_winner(score or state.score, match_format):
        if winner not in (None, score_winner):
            subject = "the score" if score else "the score so far"
            raise InputError(f"{subject} gives the match to player {score_winner}", "winner")
        return Status.FINISHED, score_winner
    if status not in _STATUSES_WITH_WINNER:
        if winner and report.is_authoritative:
            raise InputError(f"a match that is {status} has no winner, got {winner}", "winner")
        return status, None
    if winner:
        return status, winner
    if report.is_authoritative:
        raise InputError(
            f"status '{status}' needs a winner, because the score does not determine one", "winner"
        )
    # Some feeds report a match as over when play is only suspended.
    return (Status.CANCELLED if status is Status.WALKOVER else Status.SUSPENDED), None
