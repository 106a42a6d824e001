"""Tables for results files, published and observed results, players and historical odds."""

from sqlalchemy import (
    Boolean,
    Column,
    Date,
    Double,
    Index,
    Integer,
    LargeBinary,
    String,
    Table,
    Text,
)

from app.storage.tables.base import BigId, UtcDateTime, metadata

# The source text is retained because players are identified across all of a tour's files.
result_files = Table(
    "result_files",
    metadata,
    Column("digest", String, primary_key=True),
    Column("name", String, nullable=False),
    Column("tour", String, nullable=False),
    Column("downloaded", Boolean, nullable=False),
    Column("stored_at", UtcDateTime, nullable=False),
    Column("compressed_text", LargeBinary, nullable=False),
)

# One row per match, described in docs/export.md. The columns from `event_id` to `source` are the
# fields of `Result`, in order. `id` encodes the playing order, so it changes with an import.
results = Table(
    "results",
    metadata,
    Column("id", BigId, primary_key=True, autoincrement=False),
    Column("tour", String, nullable=False),
    Column("event_id", String, nullable=False),
    Column("tournament", String, nullable=False),
    Column("event_start", Date, nullable=False),
    Column("date", Date, nullable=False),
    Column("level", String, nullable=False),
    Column("surface", String),
    Column("indoor", Boolean),
    Column("round", String, nullable=False),
    Column("best_of", Integer, nullable=False),
    Column("outcome", String, nullable=False),
    Column("score", String, nullable=False),
    Column("winner_id", String, nullable=False, index=True),
    Column("loser_id", String, nullable=False, index=True),
    Column("winner_games", Integer),
    Column("loser_games", Integer),
    Column("winner_serve_points", Integer),
    Column("winner_serve_won", Integer),
    Column("loser_serve_points", Integer),
    Column("loser_serve_won", Integer),
    Column("winner_rank", Integer),
    Column("loser_rank", Integer),
    Column("winner_rank_points", Integer),
    Column("loser_rank_points", Integer),
    Column("winner_entry", String),
    Column("loser_entry", String),
    Column("minutes", Integer),
    Column("winner_aces", Integer),
    Column("winner_double_faults", Integer),
    Column("winner_serve_games", Integer),
    Column("winner_break_points_saved", Integer),
    Column("winner_break_points_faced", Integer),
    Column("loser_aces", Integer),
    Column("loser_double_faults", Integer),
    Column("loser_serve_games", Integer),
    Column("loser_break_points_saved", Integer),
    Column("loser_break_points_faced", Integer),
    Column("winner_opening_odds", Double),
    Column("loser_opening_odds", Double),
    Column("winner_closing_odds", Double),
    Column("loser_closing_odds", Double),
    Column("source", String),
    Column("sets_behind", Integer),
    Column("games_behind", Integer),
    Column("winner_probability", Double),
    Column("match_id", String),
    Index(None, "event_id", "date"),
    # `partial_indexes` has another index.
)

# An aggregate of `results` by event and date, updated in the same transactions. Any combination
# of filters can scan it quickly, which would take many indexes on `results`.
result_summaries = Table(
    "result_summaries",
    metadata,
    Column("first_id", BigId, primary_key=True, autoincrement=False),
    Column("tour", String, nullable=False),
    Column("event_id", String, nullable=False),
    Column("tournament", String, nullable=False),
    Column("date", Date, nullable=False, index=True),
    Column("level", String, nullable=False),
    Column("surface", String),
    Column("result_count", Integer, nullable=False),
    Column("upset_count", Integer, nullable=False),
    Column("min_upset_probability", Double),
    Column("comeback_count", Integer, nullable=False),
    Column("max_comeback_size", Integer),
    # Totals of both players. Each pair covers the results that have both of its counts.
    Column("serve_won", Integer),
    Column("serve_points", Integer),
    Column("aces", Integer),
    Column("ace_serve_points", Integer),
    Column("double_faults", Integer),
    Column("double_fault_serve_points", Integer),
    Column("breaks", Integer),
    Column("serve_games", Integer),
)

# A digest of the published results of each start date, so that an import skips unchanged dates.
result_digests = Table(
    "result_digests",
    metadata,
    Column("tour", String, primary_key=True),
    Column("event_start", Date, primary_key=True),
    Column("digest", String, nullable=False),
)

# Results of matches that were tracked live. They are used until a results file contains them.
observed_results = Table(
    "observed_results",
    metadata,
    Column("match_id", String, primary_key=True),
    Column("tour", String, nullable=False),
    Column("starts_at", UtcDateTime, nullable=False),
    Column("winner_id", String, nullable=False, index=True),
    Column("loser_id", String, nullable=False, index=True),
    Column("result", Text, nullable=False),
    Index(None, "tour", "starts_at"),
)

# Ids are never deleted. A player who is no longer in any file has `has_results` false, and
# `merged_into` set if the id was a duplicate.
players = Table(
    "players",
    metadata,
    Column("id", String, primary_key=True),
    Column("tour", String, nullable=False),
    Column("name", String, nullable=False),
    Column("other_names", Text, nullable=False),
    Column("country", String),
    Column("born", Date),
    Column("hand", String),
    Column("height_cm", Integer),
    Column("first_played", Date),
    Column("last_played", Date),
    Column("matches", Integer, nullable=False),
    Column("rank", Integer),
    Column("has_results", Boolean, nullable=False),
    Column("merged_into", String, index=True),
)

# `kind` is "published" (the results and players), "files" (their source files) or "observed".
result_fingerprints = Table(
    "result_fingerprints",
    metadata,
    Column("tour", String, primary_key=True),
    Column("kind", String, primary_key=True),
    Column("fingerprint", String, nullable=False),
)

# The publisher's cache validators for each file, as of its last download.
result_downloads = Table(
    "result_downloads",
    metadata,
    Column("name", String, primary_key=True),
    Column("version", String, nullable=False),
)

# The update schedule. The table has at most one row.
result_updates = Table(
    "result_updates",
    metadata,
    Column("source", String, primary_key=True),
    Column("tried_at", UtcDateTime, nullable=False),
    Column("succeeded_at", UtcDateTime),
    Column("changed_at", UtcDateTime),
    Column("next_at", UtcDateTime, nullable=False),
    Column("error", String),
)

# Imported odds, with the file's player names; they are joined to results at query time.
# The players are in alphabetical order, so that the order does not leak the result.
past_odds = Table(
    "past_odds",
    metadata,
    Column("id", String, primary_key=True),
    Column("date", Date, nullable=False, index=True),
    Column("tour", String),
    Column("player1", String, nullable=False),
    Column("player2", String, nullable=False),
    Column("bookmaker", String, nullable=False),
    Column("odds1", Double, nullable=False),
    Column("odds2", Double, nullable=False),
    # The 1-based position among the file's rows with the same date, players and bookmaker.
    Column("occurrence", Integer, nullable=False),
)
