"""Tournaments, and the forecasts that were published for them."""

from sqlalchemy import Boolean, Column, Date, ForeignKey, Integer, String, Table, Text

from app.storage.tables.base import BigId, UtcDateTime, metadata

USER_SOURCE = "user"
"""The source of a draw that a user entered. Any other is generated or downloaded."""

tournaments = Table(
    "tournaments",
    metadata,
    Column("id", String, primary_key=True),
    Column("tour", String, nullable=False),
    Column("starts_on", Date, nullable=False, index=True),
    Column("simulated", Boolean, nullable=False),
    Column("source", String),
    # The id of the event that announced the latest change.
    Column("revision", BigId, nullable=False, index=True),
    # The JSON of a `Tournament`.
    Column("state", Text, nullable=False),
)

# Append-only. `id` starts at 1 within each tournament. `changes` is a JSON object with the new
# title probability of each player whose probability moved, by id, or by name if unrated.
title_changes = Table(
    "title_changes",
    metadata,
    Column("tournament_id", ForeignKey("tournaments.id", ondelete="CASCADE"), primary_key=True),
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("at", UtcDateTime, nullable=False),
    Column("changes", Text, nullable=False),
    sqlite_with_rowid=False,
)

# Append-only: the whole forecast at each row of `title_changes` that precedes the first ball.
# `body` is the JSON of an `OpeningForecast`.
opening_forecasts = Table(
    "opening_forecasts",
    metadata,
    Column("tournament_id", ForeignKey("tournaments.id", ondelete="CASCADE"), primary_key=True),
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("body", Text, nullable=False),
)
