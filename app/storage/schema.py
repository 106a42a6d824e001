"""The schema's metadata and revision, and migration on opening a database."""

import importlib
import pkgutil

from sqlalchemy import Connection, MetaData, inspect, text

from app.paths import MIGRATIONS_DIRECTORY
from app.storage import tables
from app.storage.database import Database, Lock, StorageError
from app.storage.tables.base import metadata
from models.errors import quote_value


def load_metadata() -> MetaData:
    """Import every module of `app.storage.tables` and return the metadata of all tables."""
    for module in pkgutil.iter_modules(tables.__path__, f"{tables.__name__}."):
        importlib.import_module(module.name)
    return metadata


def list_revisions() -> list[str]:
    """Return the migrations' revisions, oldest first.

    They are read from the file names, so opening a current database does not import Alembic.
    """
    paths = (MIGRATIONS_DIRECTORY / "versions").glob("[0-9][0-9][0-9][0-9]_*.py")
    return sorted(path.name.partition("_")[0] for path in paths)


def get_head_revision() -> str:
    return list_revisions()[-1]


def get_stored_revision(connection: Connection) -> str | None:
    """Return the database's revision, or None if it has never been migrated."""
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return revision


def open_database(url: str) -> Database:
    """Connect and migrate. Raise StorageError, changing nothing, if the schema is too new."""
    database = Database(url)
    try:
        with database.read() as connection:
            revision = get_stored_revision(connection)
        _validate_revision(revision)
        database.enable_write_ahead_log()
        if revision != get_head_revision():
            _upgrade_schema(database)
    except StorageError as error:
        database.close()
        raise StorageError(f"{database.label}: {error}") from error
    return database


def _validate_revision(revision: str | None) -> None:
    if revision is not None and revision not in list_revisions():
        raise StorageError(
            f"schema revision {quote_value(revision)} is from a newer release of Netcord; this "
            f"one supports up to {get_head_revision()}. The database is unchanged: upgrade Netcord"
        )


def _upgrade_schema(database: Database) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", str(MIGRATIONS_DIRECTORY).replace("%", "%%"))
    with database.write(Lock.SCHEMA) as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
