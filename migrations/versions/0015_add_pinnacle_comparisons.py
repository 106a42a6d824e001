"""Add the table of each tour's comparison of the model with Pinnacle."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.create_table(
        "pinnacle_comparisons",
        sa.Column("tour", sa.String(), primary_key=True),
        sa.Column("fingerprint", sa.String(), nullable=False),
        sa.Column("body", sa.Text()),
    )
