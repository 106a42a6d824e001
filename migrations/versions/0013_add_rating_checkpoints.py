"""Add the table of rating checkpoints."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.create_table(
        "rating_checkpoints",
        sa.Column("tour", sa.String(), primary_key=True),
        sa.Column("next_start", sa.Date(), nullable=False),
        sa.Column("fingerprint", sa.String(), nullable=False),
        sa.Column("walk_forward", sa.LargeBinary(), nullable=False),
        sa.Column("from_snapshot", sa.LargeBinary()),
    )
