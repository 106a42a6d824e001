"""Store the ratings of some weeks ago, so that a rebuild rates only the results since then."""

import logging
from collections.abc import Mapping
from datetime import date, timedelta

from sqlalchemy import Connection, select

from app.ratings.serialization import SCHEMA_FINGERPRINT, deserialize_ratings, serialize_ratings
from app.ratings.snapshot import compute_snapshot_fingerprint
from app.ratings.walk_forward import CHECKPOINT_LAG, Checkpoint
from app.results.cleaning.observed import MAX_DAYS_AFTER_START
from app.results.encoding import compute_fingerprint
from app.results.reader import load_player_redirects
from app.storage.bulk import load_blob
from app.storage.database import Database, Lock, upsert_rows
from app.storage.tables.ratings import rating_checkpoints
from app.storage.tables.results import observed_results
from models.domain.results import Player
from models.ratings.parameters import PrematchParameters
from models.tennis.types import Tour

logger = logging.getLogger(__name__)


class CheckpointStore:
    """Loads and saves one tour's checkpoint, for the inputs in one database snapshot."""

    def __init__(
        self,
        connection: Connection,
        tour: Tour,
        players: Mapping[str, Player],
        parameter_sets: list[PrematchParameters],
        digests: Mapping[date, str],
    ) -> None:
        self._tour, self._players, self._parameter_sets = tour, players, parameter_sets
        self._digests = digests
        self._redirects = load_player_redirects(connection)
        query = select(observed_results.c.starts_at, observed_results.c.result)
        self._observed_rows = connection.execute(query.filter_by(tour=tour.value)).all()

    def load_checkpoint(self, connection: Connection) -> Checkpoint | None:
        """Return None if there is none, or if any of its inputs has changed."""
        columns = rating_checkpoints.c
        query = select(columns.next_start, columns.fingerprint).filter_by(tour=self._tour.value)
        row = connection.execute(query).first()
        if row is None or row.fingerprint != self._compute_fingerprint(row.next_start):
            return None
        walk_forward = load_blob(connection, columns.walk_forward, self._tour.value)
        from_snapshot = load_blob(connection, columns.from_snapshot, self._tour.value)
        try:
            return Checkpoint(
                row.next_start,
                deserialize_ratings(self._tour, walk_forward),
                deserialize_ratings(self._tour, from_snapshot) if from_snapshot else None,
            )
        except Exception as error:  # The type depends on which bytes are damaged.
            logger.warning("Rating every result, because the checkpoint is corrupt: %s", error)
            return None

    def save_checkpoint(self, database: Database, checkpoint: Checkpoint) -> None:
        from_snapshot = checkpoint.from_snapshot
        row = {
            "tour": self._tour.value,
            "next_start": checkpoint.next_start,
            "fingerprint": self._compute_fingerprint(checkpoint.next_start),
            "walk_forward": serialize_ratings(checkpoint.walk_forward),
            "from_snapshot": from_snapshot and serialize_ratings(from_snapshot),
        }
        with database.write(Lock.RATINGS) as connection:
            upsert_rows(connection, rating_checkpoints, [row])

    def _compute_fingerprint(self, next_start: date) -> str:
        # Whether an observed result is unpublished depends on the results of nearby dates.
        end = next_start + timedelta(MAX_DAYS_AFTER_START)
        return compute_fingerprint(
            SCHEMA_FINGERPRINT,
            compute_snapshot_fingerprint(self._tour),
            [parameters.fingerprint for parameters in self._parameter_sets],
            [digest for start, digest in self._digests.items() if start < end],
            # Without its latest weeks, the history may no longer cover the snapshot.
            max(self._digests, default=date.min) >= next_start + CHECKPOINT_LAG,
            sorted(row.result for row in self._observed_rows if row.starts_at.date() < end),
            sorted(self._redirects.items()),
            [
                (player.id, player.born, player.hand, player.country)
                for player in self._players.values()
                if (player.first_played or date.min) < end
            ],
        )
