"""Matches, their price history, and the event log that stream clients read."""

from sqlalchemy import (
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    LargeBinary,
    SmallInteger,
    String,
    Table,
    Text,
    exists,
)

from app.storage.tables.base import BigId, UtcDateTime, metadata

matches = Table(
    "matches",
    metadata,
    Column("id", String, primary_key=True),
    Column("origin", String, nullable=False),
    Column("tour", String, nullable=False),
    Column("level", String, nullable=False),
    Column("status", String, nullable=False),
    Column("starts_at", UtcDateTime, nullable=False),
    Column("simulated", Boolean, nullable=False),
    Column("is_over", Boolean, nullable=False),
    Column("player1_id", String),
    Column("player2_id", String),
    Column("merged_into", String),
    Column("winner", SmallInteger),
    # The id of the match's latest event.
    Column("revision", BigId, nullable=False, index=True),
    # `state` is the JSON of a `Match`, or empty once it is in `pruned_matches`.
    # `body` is the payload of its latest event.
    Column("state", Text, nullable=False),
    Column("body", Text, nullable=False),
    Index(None, "simulated", "is_over", "starts_at", "id"),
    Index(None, "simulated", "status", "starts_at", "id"),
)

# An inverted index of search terms, in date order, so that a search never scans `matches`.
match_terms = Table(
    "match_terms",
    metadata,
    Column("term", String, primary_key=True),
    Column("starts_at", UtcDateTime, primary_key=True),
    Column("match_id", ForeignKey("matches.id", ondelete="CASCADE"), primary_key=True, index=True),
    sqlite_with_rowid=False,
)

_FILTER_COLUMNS = ("simulated", "tour", "level", "status", "starts_at")

# One row per ended match that is not merged. The filter columns are copies, so that sorting never
# reads the wide rows of `matches`. The last three columns are null until they are backfilled.
match_sort_keys = Table(
    "match_sort_keys",
    metadata,
    Column("match_id", ForeignKey("matches.id", ondelete="CASCADE"), primary_key=True),
    Column("simulated", Boolean, nullable=False),
    Column("tour", String, nullable=False),
    Column("level", String, nullable=False),
    Column("status", String, nullable=False),
    Column("starts_at", UtcDateTime, nullable=False),
    Column("excitement", Double),
    # 1 minus the winner's lowest probability; 0 if the summary has no comeback.
    Column("comeback", Double),
    Column("is_partial", Boolean),
    # Covering indexes: a filter that few matches pass would otherwise look up every row.
    *(
        Index(f"ix_match_sort_keys_{key}", key, "match_id", "is_partial", *_FILTER_COLUMNS)
        for key in ("excitement", "comeback")
    ),
    sqlite_with_rowid=False,
)

# A source's id for a match. `players` has that source's spellings, in match order.
match_links = Table(
    "match_links",
    metadata,
    Column("source", String, primary_key=True),
    Column("source_id", String, primary_key=True),
    Column("match_id", ForeignKey("matches.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("players", Text, nullable=False),
)

# Append-only. `id` starts at 1 within each match. A correction withdraws the rows from
# `supersedes` up to, but not including, its own, and undoes the corrections from `restores` on.
prices = Table(
    "prices",
    metadata,
    Column("match_id", ForeignKey("matches.id", ondelete="CASCADE"), primary_key=True),
    Column("id", BigId, primary_key=True, autoincrement=False),
    Column("at", UtcDateTime, nullable=False),
    Column("kind", String, nullable=False),
    Column("status", String, nullable=False),
    Column("score", String, nullable=False),
    Column("server", SmallInteger),
    Column("point_winner", SmallInteger),
    Column("probability", Double, nullable=False),
    Column("low", Double, nullable=False),
    Column("high", Double, nullable=False),
    Column("model_version", String, nullable=False),
    Column("rated", Boolean, nullable=False),
    Column("source", String, nullable=False),
    Column("evidence", String, nullable=False),
    Column("supersedes", BigId),
    Column("restores", BigId),
    sqlite_with_rowid=False,
)

# Matches whose price and quote rows were deleted. `archive` is the compressed JSON of the
# match's state and of its summary, separated by a newline. A migration of state keys must cover it.
pruned_matches = Table(
    "pruned_matches",
    metadata,
    Column("match_id", ForeignKey("matches.id", ondelete="CASCADE"), primary_key=True),
    Column("archive", LargeBinary, nullable=False),
)
is_match_pruned = exists().where(pruned_matches.c.match_id == matches.c.id)

# Only the latest events are retained, so that a stream can resume.
events = Table(
    "events",
    metadata,
    Column("id", BigId, primary_key=True, autoincrement=False),
    Column("name", String, nullable=False),
    Column("match_id", String),
    Column("simulated", Boolean, nullable=False),
    Column("body", Text, nullable=False),
)

# Rewritten to test whether the database accepts writes.
write_probes = Table("write_probes", metadata, Column("padding", Text, nullable=False))
