"""Rename the track record's tables and columns."""

from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.drop_index("ix_tallied_matches_revision", "tallied_matches")
    op.rename_table("tallied_matches", "track_record_matches")
    op.alter_column("track_record_matches", "sums", new_column_name="statistics")
    op.create_index("ix_track_record_matches_revision", "track_record_matches", ["revision"])
    op.rename_table("tally_lots", "track_record_groups")
    op.alter_column("track_record_groups", "lot", new_column_name="bootstrap_group")
    op.alter_column("track_record_groups", "sums", new_column_name="statistics")
    # SQLite cannot rename a constraint, and never refers to a primary key by name.
    if op.get_bind().dialect.name == "postgresql":
        for old, new in ("tallied_matches", "matches"), ("tally_lots", "groups"):
            table = f"track_record_{new}"
            op.execute(f"ALTER TABLE {table} RENAME CONSTRAINT pk_{old} TO pk_{table}")
