"""Add the sort keys of ended matches. The server computes those of existing matches later."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    op.create_table(
        "match_sort_keys",
        sa.Column(
            "match_id",
            sa.String(),
            sa.ForeignKey("matches.id", name="fk_match_sort_keys_match_id", ondelete="CASCADE"),
            primary_key=True,
        ),
        sa.Column("simulated", sa.Boolean(), nullable=False),
        sa.Column("tour", sa.String(), nullable=False),
        sa.Column("level", sa.String(), nullable=False),
        sa.Column("status", sa.String(), nullable=False),
        sa.Column("starts_at", sa.DateTime(), nullable=False),
        sa.Column("excitement", sa.Double()),
        sa.Column("comeback", sa.Double()),
        sa.Column("is_partial", sa.Boolean()),
        sqlite_with_rowid=False,
    )
    op.execute(
        "INSERT INTO match_sort_keys (match_id, simulated, tour, level, status, starts_at) "
        "SELECT id, simulated, tour, level, status, starts_at FROM matches "
        "WHERE is_over AND merged_into IS NULL"
    )
    columns = ("match_id", "is_partial", "simulated", "tour", "level", "status", "starts_at")
    for key in ("excitement", "comeback"):
        op.create_index(f"ix_match_sort_keys_{key}", "match_sort_keys", [key, *columns])
