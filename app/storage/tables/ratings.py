"""Each tour's ratings as last rebuilt. They can always be recomputed from the results."""

from sqlalchemy import Column, Date, Integer, LargeBinary, String, Table

from app.storage.tables.base import UtcDateTime, metadata

ratings = Table(
    "ratings",
    metadata,
    Column("tour", String, primary_key=True),
    # Changes with the serialisation format of `archive`.
    Column("schema_fingerprint", String, nullable=False),
    # Changes with the published results, the parameters and the snapshot.
    Column("input_fingerprint", String, nullable=False),
    # Changes with any result, published or observed.
    Column("results_fingerprint", String, nullable=False),
    Column("observed_count", Integer, nullable=False),
    Column("built_at", UtcDateTime, nullable=False),
    Column("archive", LargeBinary, nullable=False),
)

# The archives of `app.ratings.walk_forward.Checkpoint`. Deleting a row only slows the next rebuild.
rating_checkpoints = Table(
    "rating_checkpoints",
    metadata,
    Column("tour", String, primary_key=True),
    Column("next_start", Date, nullable=False),
    Column("fingerprint", String, nullable=False),
    Column("walk_forward", LargeBinary, nullable=False),
    Column("from_snapshot", LargeBinary),
)
