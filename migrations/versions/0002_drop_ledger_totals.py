"""Drop `ledger_totals`, whose sums are computed from `ledger`, and rename an alerts column."""

from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.drop_table("ledger_totals")
    op.execute("ALTER TABLE alerts RENAME COLUMN done_with TO completed_digests")
