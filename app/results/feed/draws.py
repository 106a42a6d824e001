"""Remove the feed's duplicate rows, and group the others into draws."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from operator import attrgetter
from typing import Protocol

from app.results.cleaning.candidates import infer_draw_size
from app.results.cleaning.observed import MAX_DAYS_AFTER_START
from models.domain.results import Outcome
from models.events.rounds import NUMBERED_ROUNDS
from models.events.rules import QUALIFYING_ROUNDS
from models.tennis.types import Level
from scrapers.files.valuebetennis import NO_ODDS, FeedEvent, FeedRow

# A team competition has one event id for ties that are months apart.
_MAX_DAYS_WITHOUT_PLAY = 4
_SAME_MATCH_TOLERANCE_DAYS = 1
# Keeps the running time linear on degenerate input.
_MAX_MATCH_COMPARISONS = 64


class RowCallback(Protocol):
    """Records a row and the reason for its rejection in the import report."""

    def __call__(self, row: FeedRow, reason: str, detail: str = "", /) -> None: ...


@dataclass(eq=False, slots=True)
class FeedDraw:
    """The main draw or the qualifying draw of one event."""

    event: FeedEvent
    is_qualifying: bool
    start_date: date
    rows: list[FeedRow] = field(default_factory=list)
    size: int = 0
    """The number of positions in the first round of a main draw, including byes."""

    def get_round(self, row: FeedRow) -> str:
        """Return the round of `row` as a Result names it."""
        if row.round not in NUMBERED_ROUNDS:
            return row.round
        return f"R{min(max(self.size >> NUMBERED_ROUNDS.index(row.round), 16), 128)}"


def group_into_feed_draws(rows: Iterable[FeedRow], on_reject: RowCallback) -> list[FeedDraw]:
    """Return the draws of one tour's `rows`, by start date."""
    draws: list[FeedDraw] = []
    latest_draws: dict[tuple[str, bool], FeedDraw] = {}
    for row in sorted(_remove_duplicates(rows, on_reject), key=attrgetter("match_date")):
        is_qualifying = row.round in QUALIFYING_ROUNDS
        draw = latest_draws.get((row.event.code, is_qualifying))
        if (
            draw is None
            or (row.match_date - draw.rows[-1].match_date).days > _MAX_DAYS_WITHOUT_PLAY
            or (row.match_date - draw.start_date).days > MAX_DAYS_AFTER_START
        ):
            draw = FeedDraw(row.event, is_qualifying, row.match_date)
            latest_draws[row.event.code, is_qualifying] = draw
            draws.append(draw)
        draw.rows.append(row)
    for draw in draws:
        match_counts = Counter(row.round for row in draw.rows)
        draw.size = infer_draw_size(match_counts, is_slam=draw.event.level is Level.SLAM)
    return draws


def _remove_duplicates(rows: Iterable[FeedRow], on_reject: RowCallback) -> list[FeedRow]:
    """Keep the most complete row of each match: a placeholder lacks a time, a score or odds."""
    rows_by_pair: defaultdict[frozenset[str], list[FeedRow]] = defaultdict(list)
    unique_rows = []
    for row in sorted(rows, key=_measure_completeness, reverse=True):
        same_pair_rows = rows_by_pair[frozenset((row.winner.name, row.loser.name))]
        if same_pair_rows and any(
            _is_same_match(row, other) for other in same_pair_rows[-_MAX_MATCH_COMPARISONS:]
        ):
            on_reject(row, "listed already")
        else:
            same_pair_rows.append(row)
            unique_rows.append(row)
    return unique_rows


def _measure_completeness(row: FeedRow) -> tuple[bool, bool, bool, date]:
    is_played = row.score.final.outcome is not Outcome.WALKOVER
    return is_played, row.has_start_time, row.closing_odds != NO_ODDS, row.match_date


def _is_same_match(row: FeedRow, other: FeedRow) -> bool:
    """Compare two rows that have the same players."""
    gap_days = abs((row.match_date - other.match_date).days)
    is_same_round = row.round == other.round
    if gap_days <= _SAME_MATCH_TOLERANCE_DAYS and is_same_round:
        return True
    if row.event.code != other.event.code or gap_days > MAX_DAYS_AFTER_START:
        return False
    if "RR" in (row.round, other.round):
        return is_same_round and (row.score == other.score or not row.score.known_sets)
    # Two players meet at most once in a knockout draw, but a lucky loser enters a second one.
    return (row.round in QUALIFYING_ROUNDS) == (other.round in QUALIFYING_ROUNDS)
