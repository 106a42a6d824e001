"""The `beta` reference model before a match: a ranking grid, and four empirical win rates."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from models.parameters.schema import validate_keys
from models.ratings.elo import SURFACE_MATCHES
from models.ratings.matchups import Matchups
from models.ratings.player_stats import get_surface_wins
from models.solver.numerics import Floats, Ints

BUCKET_MAX_RANKS = (5, 10, 20, 30, 50, 75, 100, 150, 200, 300, 500)
BUCKET_COUNT = len(BUCKET_MAX_RANKS) + 2
"""The last two buckets are for lower rankings and for unranked players."""
MAX_PSEUDO_COUNTS = {"ranking": 10.0, "head_to_head": 10.0, "surface": 5.0, "form": 5.0}
RATE_PRIOR_MATCHES = 4.0
GRID_PRIOR_MATCHES = 200.0


@dataclass(frozen=True, eq=False)
class RankingGrid:
    wins: Floats
    """The number of wins of the row's bucket against the column's."""
    probabilities: Floats

    @staticmethod
    def from_ranks(ranks: Floats) -> RankingGrid:
        """Fit to (winner, loser) ranks. Sparse cells shrink toward a Bradley-Terry model."""
        wins = np.zeros((BUCKET_COUNT, BUCKET_COUNT))
        np.add.at(wins, tuple(_get_buckets(ranks).T), 1)
        padded_wins, strength = wins + 0.5, np.ones(BUCKET_COUNT)
        match_counts = padded_wins + padded_wins.T
        for _ in range(300):  # Zermelo's iteration.
            pair_strength = strength[:, None] + strength
            strength = padded_wins.sum(axis=1) / (match_counts / pair_strength).sum(axis=1)
        smoothed = strength[:, None] / (strength[:, None] + strength)
        rates = (wins + GRID_PRIOR_MATCHES * smoothed) / (wins + wins.T + GRID_PRIOR_MATCHES)
        return RankingGrid(wins, 0.5 + np.round((rates - rates.T) / 2, 4))

    def to_json(self) -> dict[str, Any]:
        return {
            "wins": self.wins.astype(int).tolist(),
            "probabilities": self.probabilities.round(4).tolist(),
        }

    @staticmethod
    def from_json(values: dict[str, Any]) -> RankingGrid:
        keys, shape = ("wins", "probabilities"), (BUCKET_COUNT, BUCKET_COUNT)
        validate_keys(values, keys)
        return RankingGrid(*(np.array(values[key], float).reshape(shape) for key in keys))


def compute_win_rates(
    matchups: Matchups, grid: RankingGrid
) -> tuple[Floats, dict[str, tuple[Floats, Floats]]]:
    """Return player 1's base probability, and a (win rate, pseudo-count) per kind of evidence."""
    fixtures, head_to_head = matchups.fixtures, matchups.head_to_head
    players, result_counts = fixtures["players"], fixtures["earlier_result_count"]
    bucket1, bucket2 = _get_buckets(matchups.player_stats["rank"]).T
    base = grid.probabilities[bucket1, bucket2]
    wins1, wins2 = head_to_head.count_wins(players, result_counts).T
    wins, losses = head_to_head.count_recent_results(players, fixtures["week"], result_counts)
    surface_wins = get_surface_wins(matchups.player_stats, fixtures)
    rates = {
        "ranking": _smooth_record(grid.wins[bucket1, bucket2], grid.wins[bucket2, bucket1], base),
        "head_to_head": _smooth_record(wins1, wins2, base),
        "surface": _compare_records(surface_wins, matchups.elo[..., SURFACE_MATCHES]),
        "form": _compare_records(wins, wins + losses),
    }
    return base, {
        kind: (rate, np.minimum(match_count, MAX_PSEUDO_COUNTS[kind]))
        for kind, (rate, match_count) in rates.items()
    }


def _get_buckets(ranks: Floats) -> Ints:
    return np.where(ranks > 0, np.searchsorted(BUCKET_MAX_RANKS, ranks), BUCKET_COUNT - 1)


def _smooth_record(
    wins: Floats | Ints, losses: Floats | Ints, base_probability: Floats
) -> tuple[Floats, Floats]:
    """Return a direct record's win rate, shrunk toward `base_probability`, and its match count."""
    match_count = np.add(wins, losses, dtype=float)
    rate = (wins + RATE_PRIOR_MATCHES * base_probability) / (match_count + RATE_PRIOR_MATCHES)
    return rate, match_count


def _compare_records(wins: Floats | Ints, match_counts: Floats | Ints) -> tuple[Floats, Floats]:
    """Return the win rate implied by two records against all opponents, and the smaller count."""
    wins = wins.astype(float)
    odds = (wins + RATE_PRIOR_MATCHES / 2) / (match_counts - wins + RATE_PRIOR_MATCHES / 2)
    return odds[:, 0] / odds.sum(axis=1), match_counts.min(axis=1).astype(float)
