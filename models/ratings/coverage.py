"""Which weeks and seasons the results cover, so that a gap in the data is not a layoff."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import attrgetter

import numpy as np

from models.domain.results import Result
from models.events.rules import QUALIFYING_ROUNDS
from models.ratings.arrays import CHALLENGER_DRAW, CIRCUITS, ITF_DRAW, TOUR_DRAW, get_draw_type
from models.solver.numerics import Ints, Records

MAX_RESULT_DELAY_WEEKS = 4
"""A result can be applied incrementally only if it is at most this much older than the latest."""

# Women ranked like Challenger players mostly play the larger ITF events.
_DRAW_TYPES_BY_CIRCUIT = {
    "tour": range(TOUR_DRAW + 1),
    "challenger": (CHALLENGER_DRAW, ITF_DRAW),
    "itf": (ITF_DRAW,),
}


@dataclass(frozen=True)
class ActiveWeeks:
    rows: Ints = field(default_factory=lambda: np.zeros((0, 2), np.int32))
    """Sorted, distinct pairs of an index into CIRCUITS and a week in which a main draw started."""

    def add_fixtures(self, fixtures: Records) -> ActiveWeeks:
        """Ignore old weeks, which would count as missed by every player rated since then."""
        rows, min_week = [], self.rows[:, 1].max(initial=0) - MAX_RESULT_DELAY_WEEKS
        is_eligible = ~fixtures["qualifying"] & (fixtures["week"] >= min_week)
        for index, circuit in enumerate(CIRCUITS):
            is_included = np.isin(fixtures["draw_type"], _DRAW_TYPES_BY_CIRCUIT[circuit])
            weeks = np.union1d(self.get_weeks(index), fixtures["week"][is_included & is_eligible])
            rows.append(np.column_stack([np.full_like(weeks, index), weeks]))
        return ActiveWeeks(np.concatenate(rows))

    def count_before(self, weeks: Ints) -> Ints:
        """Return the number of active weeks before each of `weeks`, with shape (week, circuit)."""
        counts = [self.get_weeks(index).searchsorted(weeks) for index in range(len(CIRCUITS))]
        return np.column_stack(counts)

    def get_weeks(self, circuit_index: int) -> Ints:
        return self.rows[self.rows[:, 0] == circuit_index, 1]


def count_season_matches(results: Iterable[Result]) -> Counter[tuple[int, bool]]:
    """Count results by season and by whether they are from the main tour."""
    round_counts = Counter(map(attrgetter("event_start.year", "level", "round"), results))
    counts: Counter[tuple[int, bool]] = Counter()
    for (season, level, round_name), count in round_counts.items():
        counts[season, get_draw_type(level, round_name in QUALIFYING_ROUNDS) <= TOUR_DRAW] += count
    return counts
