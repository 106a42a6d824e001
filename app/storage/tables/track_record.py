"""Statistics of this installation's published prices, and its comparison with Pinnacle."""

from sqlalchemy import Column, SmallInteger, String, Table, Text

from app.storage.tables.base import BigId, metadata

# Each match's contribution to its group, so that it can be subtracted when the result changes.
track_record_matches = Table(
    "track_record_matches",
    metadata,
    Column("match_id", String, primary_key=True),
    Column("revision", BigId, nullable=False, index=True),
    Column("statistics", Text, nullable=False),
)

track_record_groups = Table(
    "track_record_groups",
    metadata,
    Column("tour", String, primary_key=True),
    Column("bootstrap_group", SmallInteger, primary_key=True, autoincrement=False),
    Column("statistics", Text, nullable=False),
)

# The JSON of each tour's `PinnacleComparison`, or null if no result has both a forecast and odds.
pinnacle_comparisons = Table(
    "pinnacle_comparisons",
    metadata,
    Column("tour", String, primary_key=True),
    Column("fingerprint", String, nullable=False),
    Column("body", Text),
)
