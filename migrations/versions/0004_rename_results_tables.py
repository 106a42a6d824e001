"""Rename the results tables and columns. Their data and its encoding are unchanged."""

from alembic import op

revision = "0004"
down_revision = "0003"

_TABLE_RENAMES = {
    "result_shelves": "result_chunks",
    "careers": "player_result_index",
    "result_stamps": "result_fingerprints",
}
_COLUMN_RENAMES = {
    "result_chunks": {"shelf": "chunk_id", "batch": "batch_digest", "matches": "result_count"},
    "player_result_index": {"places": "locations"},
    "result_fingerprints": {"stamp": "fingerprint"},
    "result_files": {"packed": "compressed_text"},
    "result_batches": {"packed": "compressed_results"},
    "players": {"listed": "has_results"},
    "past_odds": {"turn": "occurrence"},
}


def upgrade() -> None:
    for old_name, new_name in _TABLE_RENAMES.items():
        op.rename_table(old_name, new_name)
        # SQLite cannot rename a constraint, and never refers to a primary key by name.
        if op.get_bind().dialect.name == "postgresql":
            op.execute(f"ALTER TABLE {new_name} RENAME CONSTRAINT pk_{old_name} TO pk_{new_name}")
    for table_name, renames in _COLUMN_RENAMES.items():
        for old_name, new_name in renames.items():
            op.alter_column(table_name, old_name, new_column_name=new_name)
