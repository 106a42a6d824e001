"""Matches as structured arrays, with pre-match data (fixtures) separate from outcomes.

The unit of time is the week in which an event starts. Results files date a match by its event's
first day or by its own day, and scoreboards by its own day; the event week is the same for all.
"""

from collections.abc import Iterator, Sequence
from datetime import date
from itertools import chain, pairwise
from operator import itemgetter

import numpy as np

from models.domain.results import Outcome, Result
from models.events.rules import QUALIFYING_ROUNDS
from models.solver.numerics import Ints, Records
from models.tennis.types import Level, Surface

WEEKS_PER_YEAR = 365.25 / 7
NEWCOMER_INDEX = 0
"""The player index for anyone without results. Its rows are never updated."""

SURFACES = tuple(Surface)
LEVELS = tuple(Level)
DRAW_TYPES = ("elite", "tour", "qualifying", "challenger", "itf", "team")
"""Draws, grouped by the typical strength of an unrated player in them."""
ELITE_DRAW, TOUR_DRAW, QUALIFYING_DRAW, CHALLENGER_DRAW, ITF_DRAW, TEAM_DRAW = range(6)
_DRAW_TYPE_BY_LEVEL = {
    Level.SLAM: ELITE_DRAW,
    Level.FINALS: ELITE_DRAW,
    Level.MASTERS: ELITE_DRAW,
    Level.CHALLENGER: CHALLENGER_DRAW,
    Level.ITF: ITF_DRAW,
    Level.TEAM: TEAM_DRAW,
}

CIRCUITS = ("tour", "challenger", "itf")
"""The schedules that players follow, by descending ranking. Results can have gaps in each."""

FIXTURE_DTYPE = np.dtype(
    [
        ("players", "i4", 2),
        ("week", "i4"),
        # The number of earlier weeks that have results, by circuit.
        ("active_week_counts", "i4", len(CIRCUITS)),
        ("earlier_result_count", "i4"),
        ("level", "i1"),
        ("draw_type", "i1"),
        ("surface", "i1"),
        ("indoor", "?"),
        ("qualifying", "?"),
        ("best_of_five", "?"),
        ("at_home", "?", 2),
    ],
    align=True,
)
OUTCOME_DTYPE = np.dtype(
    [
        ("retired", "?"),
        ("final", "?"),
        ("three_sets", "?"),
        ("games", "f4", 2),
        ("serve_points", "f4", 2),
        ("serve_won", "f4", 2),
        ("aces", "f4", 2),
        ("rank", "f4", 2),
        ("rank_points", "f4", 2),
        ("qualifier", "?", 2),
        ("wild_card", "?", 2),
    ],
    align=True,
)
"""Pairs list the winner first, and 0 means unknown.

Rank and entry type count as outcomes: scoreboards do not report them, so they may affect only
later forecasts.
"""
_COUNT_NAMES = ("games", "serve_points", "serve_won", "aces", "rank", "rank_points")


def get_week_index(day: date) -> int:
    """Assign Saturday and Sunday to the following week, like an event that starts on them."""
    return (day.toordinal() + 1) // 7


def get_monday(week_index: int) -> date:
    return date.fromordinal(7 * week_index + 1)


def get_draw_type(level: Level, is_qualifying: bool) -> int:
    """Return an index into DRAW_TYPES."""
    draw_type = _DRAW_TYPE_BY_LEVEL.get(level, TOUR_DRAW)
    if not is_qualifying:
        return draw_type
    return ITF_DRAW if draw_type in (CHALLENGER_DRAW, ITF_DRAW) else QUALIFYING_DRAW


def build_fixtures(results: Sequence[Result]) -> Records:
    """Return fixtures with only the match conditions set. An unknown surface counts as hard."""
    level_indexes = {level: index for index, level in enumerate(LEVELS)}
    surface_indexes = {None: 0} | {surface: index for index, surface in enumerate(SURFACES)}
    draw_types = np.array(
        [[get_draw_type(level, False), get_draw_type(level, True)] for level in LEVELS]
    )
    fixtures = np.zeros(len(results), FIXTURE_DTYPE)
    fixtures["level"] = [level_indexes[result.level] for result in results]
    is_qualifying = np.array([result.round in QUALIFYING_ROUNDS for result in results], int)
    fixtures["draw_type"] = draw_types[fixtures["level"], is_qualifying]
    fixtures["qualifying"] = is_qualifying
    fixtures["surface"] = [surface_indexes[result.surface] for result in results]
    fixtures["indoor"] = [result.indoor is True for result in results]
    fixtures["best_of_five"] = [result.best_of == 5 for result in results]
    return fixtures


def build_outcomes(results: Sequence[Result]) -> Records:
    outcomes = np.zeros(len(results), OUTCOME_DTYPE)
    outcomes["retired"] = [result.outcome is Outcome.RETIRED for result in results]
    outcomes["final"] = [result.round in {"F", "BR"} for result in results]
    outcomes["three_sets"] = [result.score.count("-") == 3 for result in results]
    values = np.fromiter(_iterate_pairs(results, *_COUNT_NAMES), float)
    counts = np.fmax(values, 0).reshape(-1, len(_COUNT_NAMES), 2)  # None is read as NaN.
    for index, name in enumerate(_COUNT_NAMES):
        outcomes[name] = counts[:, index]
    entries = np.fromiter(_iterate_pairs(results, "entry"), object).reshape(-1, 2)
    outcomes["qualifier"] = (entries == "Q") | (entries == "LL")
    outcomes["wild_card"] = entries == "WC"
    outcomes["serve_points"][outcomes["serve_points"].min(axis=1) <= 0] = 0
    return outcomes


def _iterate_pairs(results: Sequence[Result], *names: str) -> Iterator[object]:
    """Yield the winner's and the loser's value of each of `names`, result by result."""
    fields = (f"{side}_{name}" for name in names for side in ("winner", "loser"))
    get_values = itemgetter(*map(Result._fields.index, fields))
    return chain.from_iterable(map(get_values, results))


class IndependentBatches:
    """Partitions matches into batches in which no player appears twice.

    The order of each player's matches is preserved. A rating depends only on its player's earlier
    matches, so a vectorised update of a batch equals updating its matches sequentially.
    """

    def __init__(self, players: Ints) -> None:
        next_batch_by_player = [0] * (int(players.max(initial=0)) + 1)
        batch_indexes = []
        for first, second in zip(*players.T.tolist(), strict=True):
            batch_index = max(next_batch_by_player[first], next_batch_by_player[second])
            next_batch_by_player[first] = next_batch_by_player[second] = batch_index + 1
            batch_indexes.append(batch_index)
        self._order = np.argsort(batch_indexes, kind="stable")
        self._offsets: list[int] = [0, *np.cumsum(np.bincount(batch_indexes or [0])).tolist()]

    def iterate_blocks(self, block_size: int) -> Iterator[tuple[Ints, list[slice]]]:
        """Yield the row indexes of about `block_size` matches, and each batch's slice of them."""
        block_start = 0
        batch_slices: list[slice] = []
        for start, end in pairwise(self._offsets):
            batch_slices.append(slice(start - block_start, end - block_start))
            if end - block_start >= block_size or end == len(self._order):
                yield self._order[block_start:end], batch_slices
                block_start, batch_slices = end, []
