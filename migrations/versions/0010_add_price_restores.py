"""Let a row of the price history undo a mistaken correction."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column(
        "prices", sa.Column("restores", sa.BigInteger().with_variant(sa.Integer(), "sqlite"))
    )
