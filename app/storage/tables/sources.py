"""Whether each source is enabled, and its health and polling state."""

from sqlalchemy import Boolean, Column, Integer, String, Table, Text

from app.storage.tables.base import UtcDateTime, metadata

source_health = Table(
    "source_health",
    metadata,
    Column("name", String, primary_key=True),
    # A digest of the URL, key and options. `not_before` applies only while it is unchanged.
    Column("config_digest", String, nullable=False),
    Column("last_success", UtcDateTime),
    Column("last_error", Text),
    Column("last_error_at", UtcDateTime),
    # These five counts have the names of the API's fields.
    Column("failures", Integer, nullable=False),
    Column("faults", Integer, nullable=False),
    Column("matches", Integer, nullable=False),
    Column("live", Integer, nullable=False),
    Column("quotes", Integer, nullable=False),
    Column("next_poll_at", UtcDateTime),
    Column("not_before", UtcDateTime),
    # The output of `Feed.dump_state`.
    Column("feed_state", Text, nullable=False),
)

# The choices of `netcord sources --enable` and `--disable`. Other sources have their default.
source_choices = Table(
    "source_choices",
    metadata,
    Column("name", String, primary_key=True),
    Column("is_enabled", Boolean, nullable=False),
)
