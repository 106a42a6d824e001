"""Backup and restore. A backup is a Netcord SQLite database, whatever the source engine."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sqlalchemy import URL, Connection, delete, func, literal, select
from sqlalchemy.schema import AddConstraint, DropConstraint

from app.storage.bulk import copy_to_postgres, copy_to_sqlite
from app.storage.database import Database, Lock, StorageError
from app.storage.leader_election import acquire_exclusive_access
from app.storage.schema import get_head_revision, get_stored_revision, load_metadata, open_database
from app.storage.tables import results
from app.storage.tables.matches import events, matches, prices, write_probes
from app.storage.tables.ratings import rating_checkpoints, ratings
from app.storage.tables.sources import source_choices, source_health
from app.storage.tables.tournaments import USER_SOURCE, tournaments
from app.storage.tables.track_record import pinnacle_comparisons
from models.errors import InputError, NetcordError
from models.parameters.files import write_atomically

SIGNAL_CHECK_INTERVAL_INSTRUCTIONS = 100_000

# A server writes to these tables even without user data, so a restore may overwrite them.
_TRANSIENT_TABLES = (events, write_probes, source_health, source_choices, results.result_updates)
# These too, unless the user has imported a results file.
_DOWNLOADED_TABLES = (
    results.result_files,
    results.results,
    results.result_summaries,
    results.result_digests,
    results.players,
    results.result_fingerprints,
    results.result_downloads,
    ratings,
    rating_checkpoints,
    pinnacle_comparisons,
)
_SQLITE_WRITE_ERROR_CODES = (
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR_WRITE,
    sqlite3.SQLITE_IOERR_FSYNC,
    sqlite3.SQLITE_IOERR_SHMSIZE,
)


def create_backup(database_url: str, backup_path: Path) -> int:
    """Write a consistent snapshot to `backup_path` atomically, and return its price count."""
    if backup_path.exists():
        raise InputError(f"{backup_path} exists, and a backup never overwrites a file")
    # Not `open_database`: a backup taken before an upgrade must not migrate the database.
    with Database(database_url) as source:
        if source.is_sqlite and not Path(str(source.url.database)).is_file():
            raise InputError(f"there is no database at {source.label} to back up")
        with write_atomically(backup_path) as temporary_path, _translate_copy_errors():
            _copy_to_file(source, temporary_path)
            with Database(_build_sqlite_url(temporary_path)) as backup:
                # Without a write-ahead log, the file can be read from a read-only directory.
                backup.disable_write_ahead_log()
                return _count_prices(backup)


def restore_backup(backup_path: Path, database_url: str) -> int:
    """Copy a backup into an empty database in one transaction, and return its price count."""
    with (
        _open_backup(backup_path) as source,
        Database(database_url) as target,
        acquire_exclusive_access(target),
    ):
        open_database(database_url).close()
        with suppress(StorageError):  # Another connection is open.
            target.disable_write_ahead_log()  # Each page is then written once.
        with source.read() as source_connection, target.write(Lock.LIVE) as target_connection:
            _delete_generated_data(target_connection)
            if table_name := _find_non_empty_table(target_connection):
                raise InputError(
                    f"{target.label} already contains data (table {table_name}), which a restore "
                    "would overwrite; set NETCORD_DATABASE_URL to a new database"
                )
            _copy_tables(source_connection, target_connection)
            if not target.is_sqlite:
                # A small sample serves the query planner until autovacuum takes a full one.
                target_connection.exec_driver_sql("SET LOCAL default_statistics_target = 10")
                target_connection.exec_driver_sql("ANALYZE")
        return _count_prices(target)


@contextmanager
def _translate_copy_errors() -> Iterator[None]:
    """Raise OSError if SQLite fails to write the backup file: the source is only read."""
    try:
        yield
    except StorageError as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        error_code = getattr(cause, "sqlite_errorcode", None)
        if error_code == sqlite3.SQLITE_INTERRUPT:
            raise NetcordError("the backup was interrupted by a signal") from error
        if error_code in _SQLITE_WRITE_ERROR_CODES:
            reason = "the disk is full" if error_code == sqlite3.SQLITE_FULL else str(cause)
            raise OSError(None, reason) from error
        raise


def _copy_to_file(source: Database, path: Path) -> None:
    with source.read() as source_connection:
        revision = get_stored_revision(source_connection)
        if revision is None:
            raise InputError(f"{source.label} is not a Netcord database")
        if source.is_sqlite:
            source_connection.rollback()
            # Python runs signal handlers only between bytecodes. An exception aborts the statement.
            driver_connection: Any = source_connection.connection.driver_connection
            driver_connection.set_progress_handler(lambda: None, SIGNAL_CHECK_INTERVAL_INSTRUCTIONS)
            source_connection.exec_driver_sql("VACUUM INTO ?", (str(path),))
            return
        if revision != get_head_revision():
            raise StorageError(
                f"{source.label} has schema revision {revision}, expected {get_head_revision()}: "
                "back it up with the release that last opened it"
            )
        open_database(_build_sqlite_url(path)).close()
        with Database(_build_sqlite_url(path)) as target, target.read() as connection:
            connection.rollback()
            # A failed backup's file is deleted.
            connection.exec_driver_sql("PRAGMA journal_mode=OFF").all()
            connection.exec_driver_sql("BEGIN")
            _copy_tables(source_connection, connection)
            connection.commit()


@contextmanager
def _open_backup(path: Path) -> Iterator[Database]:
    """Open a backup at the head revision. An older backup is migrated in a temporary copy."""
    if not path.is_file():
        raise InputError(f"backup file {path} does not exist")
    with Database(_build_sqlite_url(path)) as backup:
        try:
            with backup.read() as connection:
                revision = get_stored_revision(connection)
                is_intact = connection.exec_driver_sql("PRAGMA quick_check(1)").scalar() == "ok"
        except StorageError:
            revision, is_intact = None, False
        if revision is None or not is_intact:
            raise InputError(f"{path} is not a Netcord backup, or is corrupt or truncated")
        if revision == get_head_revision():
            yield backup
            return
    with TemporaryDirectory(prefix="netcord-") as directory:
        copy_path = Path(directory) / path.name
        with write_atomically(copy_path) as temporary_path:
            shutil.copyfile(path, temporary_path)
        with open_database(_build_sqlite_url(copy_path)) as migrated_backup:
            yield migrated_backup


def _delete_generated_data(connection: Connection) -> None:
    """Delete what a new installation stores unprompted: the demo, schedules and downloads."""
    connection.execute(delete(matches).where(matches.c.simulated))
    source = tournaments.c.source
    connection.execute(delete(tournaments).where(source.is_distinct_from(USER_SOURCE)))
    files = results.result_files
    has_imports = connection.scalar(select(literal(1)).where(~files.c.downloaded).limit(1))
    for table in _TRANSIENT_TABLES if has_imports else _TRANSIENT_TABLES + _DOWNLOADED_TABLES:
        connection.execute(delete(table))


def _find_non_empty_table(connection: Connection) -> str | None:
    for table in load_metadata().sorted_tables:
        if connection.scalar(select(literal(1)).select_from(table).limit(1)):
            return table.name
    return None


def _copy_tables(source: Connection, target: Connection) -> None:
    """Copy every table into an empty one. Adding indexes and constraints afterwards is faster."""
    tables = load_metadata().sorted_tables
    indexes = [index for table in tables for index in table.indexes]
    for index in indexes:
        index.drop(target, checkfirst=True)  # A killed import can leave an index missing.
    if target.dialect.name == "postgresql":
        for table in tables:
            for constraint in table.foreign_key_constraints:
                target.execute(DropConstraint(constraint))
            copy_to_postgres(source, target, table)
            for constraint in table.foreign_key_constraints:
                target.execute(AddConstraint(constraint, isolate_from_table=False))
    else:
        # The source is consistent. Unlike the pragma, this also works within a transaction.
        driver_connection: Any = target.connection.driver_connection
        driver_connection.setconfig(sqlite3.SQLITE_DBCONFIG_ENABLE_FKEY, False)
        if source.dialect.name == "sqlite":
            target.exec_driver_sql("ATTACH DATABASE ? AS source", (source.engine.url.database,))
        for table in tables:
            if source.dialect.name == "sqlite":
                # SQLite copies records without decoding them only for `*`. The migrations give
                # both tables the same column order.
                target.exec_driver_sql(f"INSERT INTO {table} SELECT * FROM source.{table}")
            else:
                copy_to_sqlite(source, target, table)
    for index in indexes:
        index.create(target)


def _count_prices(database: Database) -> int:
    with database.read() as connection:
        return connection.execute(select(func.count()).select_from(prices)).scalar_one()


def _build_sqlite_url(path: Path) -> str:
    return URL.create("sqlite", database=str(path)).render_as_string()
