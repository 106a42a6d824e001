"""Add the tables of tournaments and of their published forecasts."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    big_id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.create_table(
        "tournaments",
        sa.Column("id", sa.String(), primary_key=True),
        sa.Column("tour", sa.String(), nullable=False),
        sa.Column("starts_on", sa.Date(), nullable=False, index=True),
        sa.Column("simulated", sa.Boolean(), nullable=False),
        sa.Column("source", sa.String()),
        sa.Column("revision", big_id, nullable=False, index=True),
        sa.Column("state", sa.Text(), nullable=False),
    )
    op.create_table(
        "title_changes",
        *_build_key_columns(),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("changes", sa.Text(), nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "opening_forecasts", *_build_key_columns(), sa.Column("body", sa.Text(), nullable=False)
    )


def _build_key_columns() -> tuple[sa.Column[str], sa.Column[int]]:
    tournament = sa.ForeignKey("tournaments.id", ondelete="CASCADE")
    return (
        sa.Column("tournament_id", sa.String(), tournament, primary_key=True),
        sa.Column("id", sa.Integer(), primary_key=True, autoincrement=False),
    )
