"""Simulation of unreliable scoreboards, and an audit of the history tracked from them."""

from collections import Counter
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

from models.tennis.scoring import Score
from models.tennis.types import SIDES, get_opponent
from tests.support.feeds.matches import FeedMatch, play_points

# Probabilities per poll.
REPEAT_RATE = 0.08
OUTDATED_RATE = 0.03
WRONG_POINT_RATE = 0.015
LAG_CHANGE_RATE = 0.1
LATE_CORRECTION_RATE = 0.3
MAX_CORRECTION_DELAY_POLLS = 10
MAX_LAG_POINTS = 2
POLLS_AFTER_MATCH = 8


class FeedSnapshot(NamedTuple):
    state: FeedMatch
    point_count: int | None
    """The number of points played; None if the score is wrong."""


def simulate_unreliable_feed(states, rng):
    """Return one source's snapshot for each poll, while the match advances one point per poll.

    The source has a variable lag, repeats a score and then skips one, serves outdated responses,
    and gives points to the wrong player before correcting them, sometimes after play has overtaken
    the wrong score. Two errors are excluded because they are indistinguishable from play: an
    outdated response from deuce onwards, and a game's last point given to its loser.
    """
    last_index, lag, latest_index = len(states) - 1, rng.randint(0, MAX_LAG_POINTS), 0
    snapshots, correction_index = [FeedSnapshot(states[0], 0)], 0
    for poll_index in range(1, last_index + POLLS_AFTER_MATCH):
        if rng.random() < LAG_CHANGE_RATE:
            lag = rng.randint(0, MAX_LAG_POINTS)
        index, sample = min(max(poll_index - lag, latest_index), last_index), rng.random()
        if poll_index < correction_index:
            snapshot = snapshots[-1]
        elif snapshots[-1].point_count is None:
            snapshot = FeedSnapshot(states[latest_index], latest_index)
        elif sample < REPEAT_RATE and poll_index < last_index:
            snapshot = snapshots[-1]
        elif sample < REPEAT_RATE + OUTDATED_RATE and poll_index < last_index:
            index = max(0, latest_index - rng.randint(1, 3))
            is_past_deuce = min(_get_points(states[index])) >= 3
            snapshot = snapshots[-1] if is_past_deuce else FeedSnapshot(states[index], index)
        elif (
            sample > 1 - WRONG_POINT_RATE
            and index > latest_index
            and any(_get_points(states[index]))
        ):
            snapshot, latest_index = FeedSnapshot(_flip_last_point(states, index), None), index
            if rng.random() < LATE_CORRECTION_RATE and min(_get_points(states[index])) < 3:
                delay = rng.randint(2, MAX_CORRECTION_DELAY_POLLS)
                correction_index = min(poll_index + delay, last_index)
        else:
            snapshot, latest_index = FeedSnapshot(states[index], index), index
        snapshots.append(snapshot)
    return snapshots


def _get_points(state):
    return state.score.points or (0, 0)


def _flip_last_point(states, index):
    winners = [point.winner for point in states[index].history]
    return play_points(states[0], [*winners[:-1], get_opponent(winners[-1])], states[0].server)[-1]


def find_observed_points(point_counts):
    """Return the numbers (from 1) of the points that lie between two consecutive correct polls."""
    return {
        after
        for before, after in pairwise(point_counts)
        if before is not None and after == before + 1
    }


def has_unrefuted_error(states, polled_snapshots_by_source):
    """Return True if a wrong score was polled, but never the correct one: no tracker can detect it.

    From deuce onwards, only the same source can refute a score, because scores repeat.
    """
    point_counts = {
        source: {snapshot.point_count for snapshot in snapshots}
        for source, snapshots in polled_snapshots_by_source.items()
    }
    all_point_counts = set().union(*point_counts.values())
    for source, snapshots in polled_snapshots_by_source.items():
        for state, point_count in snapshots:
            if point_count is None and (index := len(state.history)):
                is_past_deuce = min(_get_points(states[index])) >= 3
                if index not in (point_counts[source] if is_past_deuce else all_point_counts):
                    return True
    return False


class AuditedRow(NamedTuple):
    """A history row that no correction withdrew."""

    score: Score
    point_winner: int | None
    serve_won: tuple[int, int]
    serve_lost: tuple[int, int]

    @property
    def points_won(self):
        return Counter(
            {side: self.serve_won[side - 1] + self.serve_lost[2 - side] for side in SIDES}
        )


@dataclass
class HistoryAudit:
    """Totals from comparing stored histories with the points that were played."""

    played_points: int = 0
    counted_points: int = 0
    observed_points: int = 0
    lost_observed_points: int = 0
    """The sum over games and players of observed points minus counted points, where positive."""
    wrong_rows: int = 0
    """Rows with a score that never occurred, in the wrong order, or with a misattributed point."""
    unrefuted_matches: int = 0
    """Matches with a wrong score that no polled score refutes. `wrong_rows` excludes them."""

    def add_match(self, states, rows, observed_points, is_unrefuted):
        winners = [point.winner for point in states[-1].history]
        points_won = list(accumulate((Counter([winner]) for winner in winners), initial=Counter()))
        aligned_rows = _align_rows(rows, states, points_won)
        self.unrefuted_matches += is_unrefuted
        self.wrong_rows += 0 if is_unrefuted else len(rows) - len(aligned_rows)
        self.played_points += len(winners)
        self.counted_points += rows[-1].points_won.total()
        self.observed_points += len(observed_points)
        for start, end, uncounted in _iterate_uncounted_points(aligned_rows, points_won):
            unobserved = Counter(
                winners[index] for index in range(start, end) if index + 1 not in observed_points
            )
            self.lost_observed_points += (uncounted - unobserved).total()


def _iterate_uncounted_points(aligned_rows, points_won):
    """Yield each game's start and end point index, and each player's uncounted points in it.

    Consecutive games are combined if no history row separates them.
    """
    deficits = [points_won[index] - row.points_won for index, row in aligned_rows]
    # A point can be counted late, so a deficit is permanent only if all later rows have it too.
    permanent_deficits = list(accumulate(reversed(deficits), Counter.__and__))[::-1]
    game_starts = {}
    for (index, row), deficit in zip(aligned_rows, permanent_deficits, strict=True):
        game_starts.setdefault((row.score.sets, row.score.games), (index, deficit))
    for (start, before), (end, after) in pairwise([(0, Counter()), *game_starts.values()]):
        yield start, end, after - before


def _align_rows(rows, states, points_won):
    """Return each correct row, paired with the index of the earliest state that it matches."""
    aligned_rows, start = [], 0
    for row in rows:
        for index in range(start, len(states)):
            if _is_row_of_state(row, states[index]) and row.points_won <= points_won[index]:
                aligned_rows.append((index, row))
                start = index
                break
    return aligned_rows


def _is_row_of_state(row, state):
    score, last_winner = state.score, state.history[-1].winner if state.history else None
    return (
        (row.score.sets, row.score.games) == (score.sets, score.games)
        and row.score.points in (None, score.points)
        and row.point_winner in (None, last_winner)
    )
