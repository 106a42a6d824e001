"""Add the table of pruned matches."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "pruned_matches",
        sa.Column(
            "match_id",
            sa.String(),
            sa.ForeignKey("matches.id", ondelete="CASCADE"),
            primary_key=True,
        ),
        sa.Column("archive", sa.LargeBinary(), nullable=False),
    )
