"""The tracker's input (`ScoreReport`), state (`TrackerState`) and output (`Transition`)."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from models.domain.observation import PointRecord
from models.domain.prior import Evidence
from models.tennis.formats import MatchFormat
from models.tennis.notation import Scoreline
from models.tennis.scoring import LOVE_ALL, Score
from models.tennis.types import Pair, Side, Status, get_opponent

EMPTY_SCORE = Score()
NO_EVIDENCE = Evidence()


@dataclass(frozen=True, slots=True)
class ScoreReport:
    """One source's report of a match, with the players in the match's order."""

    source: str
    observed_at: datetime
    status: Status
    scoreline: Scoreline | None = None
    server: Side | None = None
    winner: Side | None = None
    sequence: int | None = None
    point_history: tuple[PointRecord, ...] = ()
    is_authoritative: bool = False
    """True for a match's only source: it needs no confirmation, and `observed_at` is unused."""


class TransitionKind(StrEnum):
    LIVE = "live"
    CORRECTION = "correction"
    BACKFILL = "backfill"


@dataclass(frozen=True, slots=True)
class Transition:
    """A new match state, to be priced and appended to the history. Numbered from 1."""

    kind: TransitionKind
    status: Status
    score: Score
    server: Side | None
    winner: Side | None
    evidence: Evidence
    point_winner: Side | None = None
    """The winner of the last point before this score, if it is certain."""
    supersedes: int | None = None
    """The number of the first withdrawn transition. All later ones are withdrawn too."""
    played_at: datetime | None = None
    """The time of a backfilled point; None means the current time."""
    restores: int | None = None
    """The number of a mistaken correction. It and all later ones no longer withdraw anything."""


class Checkpoint(NamedTuple):
    """The history just before a correction. Stored by position: do not reorder the fields."""

    correction_number: int
    sets: tuple[Pair, ...]
    """The completed sets that `encoded_positions` refers to."""
    encoded_positions: str
    late_game_scores: dict[int, Pair]


class PendingFormat(NamedTuple):
    """A format that a source's consecutive reports imply. Stored by position."""

    match_format: MatchFormat
    report_count: int
    since: datetime


class SourceState(NamedTuple):
    """The latest report of one source. Stored by position: do not reorder the fields."""

    status: Status
    position: Score | None
    winner: Side | None
    server: Side | None
    sequence: int | None = None
    uses_tracked_deuce_count: bool = False
    """True if the deuce count in `position` is the tracker's, and so no independent evidence."""
    unconfirmed_count: int = 0
    """The number of consecutive reports from this source that await confirmation."""
    unconfirmed_since: datetime | None = None
    is_superseded: bool = False
    """True if a correction withdrew `position`, which is then no evidence about its game."""

    def is_repeat_of(self, previous: SourceState) -> bool:
        reported = (self.status, self.position, self.winner, self.server)
        return reported == (previous.status, previous.position, previous.winner, previous.server)


@dataclass(frozen=True, slots=True)
class TrackerState:
    """The state of one match. Stored as JSON: renaming a field requires a migration."""

    status: Status = Status.SCHEDULED
    score: Score = EMPTY_SCORE
    server: Side | None = None
    winner: Side | None = None
    evidence: Evidence = NO_EVIDENCE
    source: str = ""
    """The name of the primary source."""
    has_point_data: bool = False
    """True if the primary source reports points as well as games."""
    transition_count: int = 0
    position: Score = LOVE_ALL
    """The score in a form that can be ordered; see `models.tracker.positions`."""
    encoded_positions: str = ""
    """The position after each transition, used to recompute the evidence after a correction."""
    late_game_scores: dict[int, Pair] = field(default_factory=dict)
    """The last points of a game, by game index, where a source reported them after it ended."""
    is_evidence_stale: bool = False
    """True if `evidence` lacks a late game score. It is recomputed only with the next transition,
    so that it always corresponds to the published price."""
    first_server: Side | None = None
    server_votes: int = 0
    """Weighted reports that player 1 served first, minus those for player 2."""
    ending_transition_number: int | None = None
    has_missing_start: bool = False
    """True if the first score after 0-0 was already past the first game."""
    sequence: int | None = None
    """The latest sequence number from an authoritative source."""
    source_states: dict[str, SourceState] = field(default_factory=dict)
    checkpoints: tuple[Checkpoint, ...] = ()
    """One for each of the latest corrections, oldest first."""
    pending_formats: dict[str, PendingFormat] = field(default_factory=dict)
    """By source: a change of format that awaits confirmation."""


def swap_report_players(report: ScoreReport) -> ScoreReport:
    return replace(
        report,
        scoreline=report.scoreline and report.scoreline.swap_players(),
        server=report.server and get_opponent(report.server),
        winner=report.winner and get_opponent(report.winner),
        point_history=tuple(
            PointRecord(
                point.scoreline.swap_players(),
                point.server and get_opponent(point.server),
                point.played_at,
            )
            for point in report.point_history
        ),
    )
