"""The user's alert rules, and the outbox of unsent alerts."""

from sqlalchemy import Column, Double, ForeignKey, Integer, String, Table, Text

from app.storage.tables.base import UtcDateTime, metadata

# A NULL filter passes every match. A player of the bundled snapshot has no row in `players`.
alert_rules = Table(
    "alert_rules",
    metadata,
    Column("id", String, primary_key=True),
    Column("kind", String, nullable=False),
    Column("threshold", Double),
    Column("player_id", String),
    Column("match_id", ForeignKey("matches.id", ondelete="CASCADE")),
    Column("tour", String),
    Column("level", String),
    Column("created_at", UtcDateTime, nullable=False),
)

alerts = Table(
    "alerts",
    metadata,
    Column("match_id", String, primary_key=True),
    Column("topic", String, primary_key=True),
    Column("title", Text, nullable=False),
    Column("body", Text, nullable=False),
    Column("due_at", UtcDateTime, nullable=False),
    Column("expires_at", UtcDateTime, nullable=False),
    Column("attempts", Integer, nullable=False),
    # Space-separated digests of the URLs that need no retry. The URLs themselves contain secrets.
    Column("completed_digests", Text, nullable=False),
)
