"""Make PostgreSQL compress the JSON of matches with LZ4, which halves the time of a write."""

from alembic import op

revision = "0018"
down_revision = "0017"

# LZ4 is an option of the server's build.
_SELECT_HAS_LZ4 = (
    "SELECT 'lz4' = ANY(enumvals) FROM pg_settings WHERE name = 'default_toast_compression'"
)


def upgrade() -> None:
    connection = op.get_bind()
    if connection.dialect.name != "postgresql":
        return
    if connection.exec_driver_sql(_SELECT_HAS_LZ4).scalar():
        op.execute(
            "ALTER TABLE matches ALTER state SET COMPRESSION lz4, ALTER body SET COMPRESSION lz4"
        )
        op.execute("ALTER TABLE events ALTER body SET COMPRESSION lz4")
