"""Stop PostgreSQL from compressing the archives of ratings, which takes seconds."""

from alembic import op

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    if op.get_bind().dialect.name == "postgresql":
        for table_name, column_name in (
            ("ratings", "archive"),
            ("rating_checkpoints", "walk_forward"),
            ("rating_checkpoints", "from_snapshot"),
        ):
            op.execute(f"ALTER TABLE {table_name} ALTER COLUMN {column_name} SET STORAGE EXTERNAL")
