"""The inputs of a pre-match forecast: both players' data as of the start of each match."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np

from models.ratings.kalman import FilterEstimate
from models.ratings.residuals import ThirdSetHistory
from models.solver.numerics import Floats, Ints, Records

FORM_WEEKS = 13
_PLAYER_BITS, _ROW_BITS = 18, 26


class _RangeCounter:
    """Counts the occurrences of a key within a range of rows, by binary search."""

    def __init__(self, keys: Ints) -> None:
        self._sorted = np.sort(keys.astype(np.int64) << _ROW_BITS | np.arange(len(keys)))

    def count_keys(self, keys: Ints, start: Ints | int, end: Ints) -> Ints:
        base = keys.astype(np.int64) << _ROW_BITS
        end_offsets: Ints = self._sorted.searchsorted(base + end)
        start_offsets: Ints = self._sorted.searchsorted(base + start)
        return end_offsets - start_offsets


@dataclass(frozen=True)
class HeadToHeadIndex:
    """The players and week of every result, in playing order.

    A query considers only the first `result_counts` rows, which precede its match.
    """

    players: Ints
    """The winner's index, then the loser's."""
    weeks: Ints

    def count_wins(self, pairs: Ints, result_counts: Ints) -> Ints:
        """Return each player's wins against the other player of the pair."""
        keys = _encode_pairs(pairs, pairs[:, ::-1])
        return self._pair_counter.count_keys(keys, 0, result_counts[:, None])

    def count_recent_results(
        self, players: Ints, weeks: Ints, result_counts: Ints
    ) -> tuple[Ints, Ints]:
        """Return wins and losses in the FORM_WEEKS up to `weeks`, or up to the last result."""
        if len(self.weeks):
            last_rows = np.maximum(result_counts - 1, 0)
            weeks = np.minimum(weeks, self._latest_weeks[last_rows] + 1)
        start = np.minimum(self._latest_weeks.searchsorted(weeks - FORM_WEEKS), result_counts)
        # Only the rows of the period are indexed, which for a live match are few.
        first_row, end_row = (
            int(start.min(initial=len(self.weeks))),
            int(result_counts.max(initial=0)),
        )
        wins, losses = (
            counter.count_keys(
                players, start[:, None] - first_row, result_counts[:, None] - first_row
            )
            for counter in self._winner_and_loser_counters_cache(first_row, end_row)
        )
        return wins, losses

    @cached_property
    def _latest_weeks(self) -> Ints:
        return np.maximum.accumulate(self.weeks)

    @cached_property
    def _pair_counter(self) -> _RangeCounter:
        return _RangeCounter(_encode_pairs(self.players[:, 0], self.players[:, 1]))

    @cached_property
    def _winner_and_loser_counters_cache(self) -> Callable[[int, int], list[_RangeCounter]]:
        return lru_cache(maxsize=1)(partial(_build_player_counters, self.players))


def _build_player_counters(players: Ints, first_row: int, end_row: int) -> list[_RangeCounter]:
    return [_RangeCounter(column) for column in players[first_row:end_row].T]


def _encode_pairs(winners: Ints, losers: Ints) -> Ints:
    return winners.astype(np.int64) << _PLAYER_BITS | losers


class Matchups(NamedTuple):
    """The arrays have one row per match. All but `fixtures` have the player as second axis."""

    fixtures: Records
    player_stats: Records
    elo: Floats
    estimate: FilterEstimate
    residual_features: Floats
    head_to_head: HeadToHeadIndex
    third_sets: ThirdSetHistory

    def select_rows(self, rows: Ints, swapped: Records | bool = False) -> Matchups:
        """Return the matches at `rows`, exchanging the players where `swapped` is true."""
        first_side = np.broadcast_to(swapped, len(rows)).astype(int)
        return self.pair_players(rows[:, None], np.stack([first_side, 1 - first_side], axis=1))

    def pair_players(self, rows: Ints, sides: Ints) -> Matchups:
        """Return matches between the players at (`rows`, `sides`), both broadcast to (match, 2).

        Each has the conditions of its first player's row.
        """
        selection = rows, sides
        fixtures = self.fixtures[rows[:, 0]]
        for name in ("players", "at_home"):
            fixtures[name] = self.fixtures[name][selection]
        return self._replace(
            fixtures=fixtures,
            player_stats=self.player_stats[selection],
            elo=self.elo[selection],
            estimate=FilterEstimate(*(array[selection] for array in self.estimate)),
            residual_features=self.residual_features[selection],
        )
