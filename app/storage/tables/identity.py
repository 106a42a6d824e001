"""Player aliases and event overrides."""

from sqlalchemy import Boolean, Column, String, Table

from app.storage.tables.base import UtcDateTime, metadata

# `words` is the normalised name with its words sorted. A NULL `player_id` makes the name unrated.
aliases = Table(
    "aliases",
    metadata,
    Column("tour", String, primary_key=True),
    Column("words", String, primary_key=True),
    Column("name", String, nullable=False),
    Column("player_id", String),
    Column("set_at", UtcDateTime, nullable=False),
)

# `words` is the normalised `event`. An empty `tour` means both tours.
event_overrides = Table(
    "event_overrides",
    metadata,
    Column("tour", String, primary_key=True),
    Column("words", String, primary_key=True),
    Column("event", String, nullable=False),
    Column("surface", String),
    Column("indoor", Boolean),
    Column("level", String),
    Column("format", String),
    Column("set_at", UtcDateTime, nullable=False),
)
