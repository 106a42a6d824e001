"""The `elo` reference model: an overall rating and one rating for each surface."""

from dataclasses import dataclass

import numpy as np

from models.ratings.arrays import LEVELS, SURFACES, IndependentBatches
from models.solver.numerics import Floats, Ints, Records
from models.tennis.types import Level

INITIAL_RATING = 1500.0
OVERALL_K = 24
SURFACE_K = 32
LEVEL_WEIGHTS = {
    Level.SLAM: 1.10,
    Level.MASTERS: 1.00,
    Level.FIVE_HUNDRED: 0.95,
    Level.TWO_FIFTY: 0.90,
    Level.CHALLENGER: 0.80,
}
RETIREMENT_WEIGHT = 0.5
BLEND_MATCHES = 50.0

OVERALL_RATING, SURFACE_RATING, SURFACE_MATCHES = range(3)
"""The last axis of an `entries` array, which holds a player's values for one surface."""
_COLUMNS_BY_SURFACE = np.array(
    [[0, 1 + index, 1 + len(SURFACES) + index] for index in range(len(SURFACES))]
)
_BLOCK_SIZE = 4000


@dataclass(frozen=True)
class EloTable:
    rows: Floats
    """For each player: the overall rating, each surface's rating, each surface's match count."""

    @staticmethod
    def create_initial(player_count: int) -> EloTable:
        rows = np.zeros((player_count, 1 + 2 * len(SURFACES)))
        rows[:, : 1 + len(SURFACES)] = INITIAL_RATING
        return EloTable(rows)

    def get_entries(self, fixtures: Records) -> Floats:
        """Return both players' entries for the surface of each fixture."""
        return self.rows.take(self._get_flat_indexes(fixtures))

    def process_matches(
        self,
        fixtures: Records,
        outcomes: Records,
        batches: IndependentBatches,
        retirement_weight: float = RETIREMENT_WEIGHT,
    ) -> tuple[Floats, Floats]:
        """Update the table in place. Return the entries before each match and the rows after it."""
        weights = np.array([LEVEL_WEIGHTS.get(level, 1.0) for level in LEVELS])[fixtures["level"]]
        weights[outcomes["retired"]] *= retirement_weight
        entries_before = np.empty((len(fixtures), 2, 3))
        rows_after = np.empty((len(fixtures), 2, self.rows.shape[1]), np.float32)
        for rows, batch_slices in batches.iterate_blocks(_BLOCK_SIZE):
            block = fixtures.take(rows)
            indexes, players = self._get_flat_indexes(block), block["players"].astype(np.intp)
            block_before = np.empty((len(rows), *entries_before.shape[1:]))
            block_after = np.empty((len(rows), *rows_after.shape[1:]))
            k_factors = weights[rows, None] * (OVERALL_K, SURFACE_K)
            changes = np.ones_like(block_before)  # SURFACE_MATCHES increases by 1.
            winner_changes, loser_changes = changes[:, 0, :2], changes[:, 1, :2]
            for batch in batch_slices:
                entries = self.rows.take(indexes[batch], None, block_before[batch], "clip")
                loser_lead = entries[:, 1, :2] - entries[:, 0, :2]
                change = k_factors[batch] * compute_expected_score(loser_lead)
                winner_changes[batch], loser_changes[batch] = change, -change
                self.rows.put(indexes[batch], entries + changes[batch])
                self.rows.take(players[batch], 0, block_after[batch], "clip")
            entries_before[rows], rows_after[rows] = block_before, block_after
        return entries_before, rows_after

    def _get_flat_indexes(self, fixtures: Records) -> Ints:
        row_offsets = fixtures["players"][:, :, None] * self.rows.shape[1]
        indexes: Ints = row_offsets + _COLUMNS_BY_SURFACE[fixtures["surface"]][:, None]
        return indexes


def compute_expected_score(rating_lead: Floats) -> Floats:
    return 1 / (1 + 10 ** (-rating_lead / 400))


def blend_ratings(entries: Floats, blend_matches: float = BLEND_MATCHES) -> Floats:
    """Mix the surface and overall ratings, equally at `blend_matches` matches on the surface."""
    match_count = entries[..., SURFACE_MATCHES]
    weight = match_count / (match_count + blend_matches)
    blended: Floats = (
        weight * entries[..., SURFACE_RATING] + (1 - weight) * entries[..., OVERALL_RATING]
    )
    return blended


def predict_win_probabilities(entries: Floats, blend_matches: float = BLEND_MATCHES) -> Floats:
    ratings = blend_ratings(entries, blend_matches)
    return compute_expected_score(ratings[:, 0] - ratings[:, 1])


def compute_display_ratings(rows: Floats) -> Floats:
    """Return the overall rating, followed by the blended rating for each surface."""
    return np.concatenate([rows[..., :1], blend_ratings(rows[..., _COLUMNS_BY_SURFACE])], axis=-1)
