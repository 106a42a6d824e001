"""Rename the columns `setup` and `memory` of `source_health`."""

from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.alter_column("source_health", "setup", new_column_name="config_digest")
    op.alter_column("source_health", "memory", new_column_name="feed_state")
