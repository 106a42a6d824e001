"""The history of market prices, and the paper ledger."""

from sqlalchemy import Column, Double, ForeignKey, Index, Integer, SmallInteger, String, Table

from app.storage.tables.base import BigId, UtcDateTime, metadata

# One row per stored price change. `history_id` is the match's latest `prices.id` at that time.
quotes = Table(
    "quotes",
    metadata,
    Column("match_id", ForeignKey("matches.id", ondelete="CASCADE"), primary_key=True),
    Column("at", UtcDateTime, primary_key=True),
    Column("source", String, primary_key=True),
    Column("venue", String, primary_key=True),
    Column("history_id", Integer, nullable=False),
    Column("probability", Double),
    Column("odds1", Double),
    Column("odds2", Double),
    sqlite_with_rowid=False,
)

# One row per flag. Probabilities and prices are those of the backed player.
ledger = Table(
    "ledger",
    metadata,
    Column("id", BigId, primary_key=True, autoincrement=False),
    Column("match_id", ForeignKey("matches.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("origin", String, nullable=False),
    Column("phase", String, nullable=False),
    Column("side", SmallInteger, nullable=False),
    Column("player", String, nullable=False),
    Column("opponent", String, nullable=False),
    Column("tournament", String, nullable=False),
    Column("score", String, nullable=False),
    Column("source", String, nullable=False),
    Column("venue", String, nullable=False),
    Column("settlement", String, nullable=False),
    Column("flagged_at", UtcDateTime, nullable=False),
    Column("model", Double, nullable=False),
    Column("model_version", String, nullable=False),
    Column("market", Double, nullable=False),
    Column("status", String, nullable=False),
    Column("entered_at", UtcDateTime),
    Column("cost", Double),
    Column("size", Double),
    Column("settled_at", UtcDateTime),
    Column("profit", Double),
    Column("closing_value", Double),
    Index(None, "origin", "id"),
)
