"""Add the table of the user's alert rules."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.create_table(
        "alert_rules",
        sa.Column("id", sa.String(), primary_key=True),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("threshold", sa.Double()),
        sa.Column("player_id", sa.String()),
        sa.Column("match_id", sa.String(), sa.ForeignKey("matches.id", ondelete="CASCADE")),
        sa.Column("tour", sa.String()),
        sa.Column("level", sa.String()),
        sa.Column("created_at", sa.DateTime(), nullable=False),
    )
