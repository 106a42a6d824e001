"""Rename the columns of `ratings`, and the members and keys of its archives."""

import io
import json
import zipfile

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

COLUMN_RENAMES = {
    "layout": "schema_fingerprint",
    "basis": "input_fingerprint",
    "stamp": "results_fingerprint",
    "observed": "observed_count",
    "packed": "archive",
}
MEMBER_RENAMES = {
    "cards": "player_stats",
    "habits": "residual_features",
    "meetings": "result_players",
    "weeks": "result_weeks",
    "trail": "history",
    "facts": "metadata",
}
METADATA_RENAMES = {
    "tables_since": "full_history_since",
    "tick": "active_week_index",
    "hosts": "host_countries",
    "seasons": "season_match_counts",
}
OLD_SCHEMA_FINGERPRINT, NEW_SCHEMA_FINGERPRINT = "67439fb0", "56b15cd4"


def upgrade() -> None:
    for old_name, new_name in COLUMN_RENAMES.items():
        op.alter_column("ratings", old_name, new_column_name=new_name)
    # The archives are converted, not dropped: until the next rebuild, the service would otherwise
    # price the players who are absent from the snapshot as newcomers.
    ratings = sa.table(
        "ratings",
        sa.column("tour"),
        sa.column("schema_fingerprint"),
        sa.column("archive", sa.LargeBinary),
    )
    connection = op.get_bind()
    query = sa.select(ratings).where(ratings.c.schema_fingerprint == OLD_SCHEMA_FINGERPRINT)
    for row in connection.execute(query).all():
        archive = convert_archive(row.tour, row.archive)
        update = ratings.update().where(ratings.c.tour == row.tour)
        connection.execute(
            update.values(schema_fingerprint=NEW_SCHEMA_FINGERPRINT, archive=archive)
        )


def convert_archive(tour: str, data: bytes) -> bytes:
    """Rename the members and metadata keys. The arrays are raw bytes and contain no names."""
    source = zipfile.ZipFile(io.BytesIO(data))
    members = {MEMBER_RENAMES.get(name, name): source.read(name) for name in source.namelist()}
    old_metadata = json.loads(members["metadata"])
    metadata = {METADATA_RENAMES.get(key, key): value for key, value in old_metadata.items()}
    # This is a parameter document of format version 1, whose keys are migrated when it is read.
    metadata["parameters"] = {tour: metadata["parameters"]}
    members["metadata"] = json.dumps(metadata).encode()
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return output.getvalue()
