"""Restores what compaction removed from the snapshot, from ratings of the stored results."""

from dataclasses import replace
from datetime import date

import numpy as np

from models.domain.results import Player
from models.ratings.compaction import HISTORY_MAX_RANK
from models.ratings.tour_ratings import TourRatings
from models.solver.numerics import Ints, Records


def merge_stored_ratings(from_snapshot: TourRatings, stored: TourRatings) -> TourRatings:
    """Return `from_snapshot` with the earlier history and the further players of `stored`.

    No forecast between two players of `from_snapshot` changes.
    """
    state = from_snapshot.state.copy()
    state.copy_missing_players(stored.state)
    new_indexes = np.array([0, *(state.player_indexes[player_id] for player_id in stored.players)])
    stored_rows, sampled_rows = stored.history.copy(), from_snapshot.history
    stored_rows["player"] = new_indexes[stored_rows["player"]]
    cutoffs = _find_cutoff_days(sampled_rows, from_snapshot.full_history_since, len(state.elo.rows))
    _align_scales(stored_rows, sampled_rows, cutoffs)
    stored_rows = stored_rows.compress(stored_rows["day"] < cutoffs[stored_rows["player"]])
    is_retained = sampled_rows["day"] >= cutoffs[sampled_rows["player"]]
    players = stored.players | from_snapshot.players
    for player_id, stored_player in stored.players.items():
        players[player_id] = _add_spellings(players[player_id], stored_player)
    return replace(
        from_snapshot,
        state=state,
        players={player_id: players[player_id] for player_id in state.player_indexes},
        history=np.concatenate([stored_rows, sampled_rows.compress(is_retained)]),
        full_history_since=date.min,
    )


def _align_scales(stored_rows: Records, sampled_rows: Records, cutoffs: Ints) -> None:
    """Shift `stored_rows` in place by the median difference of top players' ratings at the cutoff.

    Rating more lower-level players raises every tour player's rating by about the same amount.
    """
    stored, sampled = (
        rows.compress(rows["day"] == cutoffs[rows["player"]])
        for rows in (stored_rows, sampled_rows)
    )
    sampled = sampled.compress((sampled["rank"] > 0) & (sampled["rank"] <= HISTORY_MAX_RANK))
    _, stored_indexes, sampled_indexes = np.intersect1d(
        stored["player"], sampled["player"], return_indices=True
    )
    for column in ("rating", "elo") if len(stored_indexes) else ():
        differences = sampled[column][sampled_indexes] - stored[column][stored_indexes]
        stored_rows[column] += np.median(differences, axis=0).astype(differences.dtype)


def _add_spellings(player: Player, source: Player) -> Player:
    names = dict.fromkeys((player.name, *player.other_names, source.name, *source.other_names))
    other_names = tuple(names)[1:]
    return player if other_names == player.other_names else replace(player, other_names=other_names)


def _find_cutoff_days(history: Records, snapshot_date: date, player_count: int) -> Ints:
    """Return the day of each player's last row in the snapshot, or else of their first after it."""
    cutoffs = np.full(player_count, date.max.toordinal(), np.int32)
    np.minimum.at(cutoffs, history["player"], history["day"])
    snapshot_rows = history.compress(history["day"] <= snapshot_date.toordinal())
    np.maximum.at(cutoffs, snapshot_rows["player"], snapshot_rows["day"])
    return cutoffs
