"""Indexes with options for each dialect, which only `load_metadata` imports.

SQLAlchemy imports every dialect that an index names, which would delay the start of each command.
"""

from sqlalchemy import Index, text

from app.storage.tables.results import results

Index(
    None,
    results.c.match_id,
    sqlite_where=text("match_id IS NOT NULL"),
    postgresql_where=text("match_id IS NOT NULL"),
)
