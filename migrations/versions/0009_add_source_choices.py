"""Add the table of the sources that the operator has enabled or disabled."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "source_choices",
        sa.Column("name", sa.String(), primary_key=True),
        sa.Column("is_enabled", sa.Boolean(), nullable=False),
    )
