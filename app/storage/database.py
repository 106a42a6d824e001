"""Connections and transactions with the same behaviour on SQLite and PostgreSQL."""

import os
import re
import secrets
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from enum import IntEnum, unique
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

from sqlalchemy import (
    URL,
    Connection,
    Dialect,
    Double,
    Engine,
    String,
    Table,
    create_engine,
    event,
    make_url,
)
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import (
    ArgumentError,
    DatabaseError,
    DBAPIError,
    InterfaceError,
    OperationalError,
)
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from sqlalchemy.types import TypeEngine

from app.process import UnavailableError
from app.storage.sqlite_files import SqliteFileMonitor
from models.errors import InputError

LOCK_TIMEOUT_SECONDS = 10
CONNECT_TIMEOUT_SECONDS = 3
SQLITE_JOURNAL_LIMIT_BYTES = 64 * 1024 * 1024
# PostgreSQL ends a write that is idle for this long. A server that waits for it does so sooner.
IDLE_WRITE_TIMEOUT_SECONDS = 30
APPLICATION_NAME_PREFIX = "netcord "

# With SQLite's default of 1,000, nearly every commit of a large poll would also run a checkpoint.
# This is below SQLITE_JOURNAL_LIMIT_BYTES, so that the log is reused instead of truncated.
_CHECKPOINT_PAGES = 12_000
# https://www.postgresql.org/docs/current/errcodes-appendix.html
_READ_ONLY_SQLSTATE = "25006"
# No privilege; internal error, which includes some failed writes; corrupt data; corrupt index.
_UNAVAILABLE_SQLSTATES = ("42501", "XX000", "XX001", "XX002")
_SCHEMA_SQLSTATES = ("42P01", "42703")  # Undefined table; undefined column.
_SQLITE_SCHEMA_ERROR = re.compile(r"no such (table|column)|table \w+ has no column")


class StorageError(UnavailableError):
    """The database is down, locked, full, corrupt, incompatible or in use by another server."""


@unique
class Lock(IntEnum):
    """Keys of PostgreSQL advisory locks. SQLite has a single write lock."""

    SCHEMA = 0x4E430001
    LIVE = 0x4E430002
    RESULTS = 0x4E430003
    POLLER = 0x4E430004
    TRACK_RECORD = 0x4E430010
    SOURCES = 0x4E430020
    RATINGS = 0x4E430021
    IMPORT = 0x4E430022


class Database:
    """A connection pool, closed by `with`. Its methods block: call them off the event loop."""

    def __init__(self, url: str) -> None:
        self.url = _parse_url(url)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        create = _create_sqlite_engine if self.is_sqlite else _create_postgres_engine
        self.engine = create(self.url)
        self._file_monitor: SqliteFileMonitor | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception_info: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        """A worker process receives a pool of its own."""
        return type(self), (self.url.render_as_string(hide_password=False),)

    @property
    def label(self) -> str:
        """The database's location, without credentials."""
        url = self.url
        return str(url.database) if self.is_sqlite else f"PostgreSQL {url.host}/{url.database}"

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Open a transaction that reads one consistent snapshot."""
        with self._connect() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def write(self, lock: Lock) -> Iterator[Connection]:
        """Open a transaction that holds `lock`, and commit it durably on exit.

        Keep it short: on SQLite it blocks the writer of live prices.
        """
        with self._connect() as connection:
            connection.exec_driver_sql(
                "BEGIN IMMEDIATE" if self.is_sqlite else _build_lock_statement(lock)
            )
            yield connection
            try:
                connection.commit()
            except DBAPIError:
                # SQLAlchemy would return the connection to the pool without a rollback.
                connection.invalidate()
                raise
            self._check_files()

    def enable_write_ahead_log(self) -> None:
        """On SQLite, stop readers from blocking the writer, and start to monitor the files."""
        path = Path(str(self.url.database))
        if self.is_sqlite and os.access(path, os.W_OK) and os.access(path.parent, os.W_OK):
            with self._connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL").all()
                connection.exec_driver_sql("PRAGMA schema_version").all()  # Creates the log.
            self._file_monitor = SqliteFileMonitor(path)

    def disable_write_ahead_log(self) -> None:
        """On SQLite, use a rollback journal until `enable_write_ahead_log` is called."""
        if self.is_sqlite:
            with self._connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode=DELETE").all()

    def close(self) -> None:
        self.engine.dispose()
        if self._file_monitor:
            self._file_monitor.close()
            self._file_monitor = None

    def _check_files(self) -> None:
        if self._file_monitor and (path := self._file_monitor.find_changed_path()):
            raise StorageError(
                f"the database is unavailable: {path.name} was deleted or replaced while "
                "it was open"
            )

    @contextmanager
    def _connect(self) -> Iterator[Connection]:
        self._check_files()  # A new connection would create an empty database.
        try:
            with self.engine.connect() as connection:
                yield connection
        except PoolTimeoutError as error:
            raise StorageError("the database is unavailable: every connection is busy") from error
        except DBAPIError as error:
            if (message := _describe_storage_error(error)) is None:
                raise
            raise StorageError(message) from error


def append_rows(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert `rows`, which must all have the same columns. `rows` may be empty."""
    _write_rows(connection, table, rows, is_upsert=False)


def upsert_rows(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert `rows`, updating the given columns of any row whose primary key exists.

    All rows must have the same columns and distinct primary keys. `rows` may be empty.
    """
    _write_rows(connection, table, rows, is_upsert=True)


def _write_rows(
    connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]], *, is_upsert: bool
) -> None:
    if not rows:
        return
    dialect, names = connection.dialect, tuple(rows[0])
    # PostgreSQL executes one statement with an array per column twice as fast as one per row.
    uses_arrays = dialect.name == "postgresql" and len(rows) > 1
    columns = []
    for name in names:
        values = [row[name] for row in rows]
        if encode := _get_encoder(dialect, table.c[name].type):
            values = [None if value is None else encode(value) for value in values]
        columns.append(values)
    connection.exec_driver_sql(
        _build_insert(dialect, table, names, is_upsert, uses_arrays),
        tuple(columns) if uses_arrays else list(zip(*columns, strict=True)),
    )


@lru_cache(maxsize=512)
def _get_encoder(dialect: Dialect, column_type: TypeEngine[Any]) -> Callable[[Any], Any] | None:
    # The elements of an array must have one Python type.
    if isinstance(column_type, String | Double):
        return str if isinstance(column_type, String) else float
    return column_type.dialect_impl(dialect).bind_processor(dialect)


@lru_cache(maxsize=128)
def _build_insert(
    dialect: Dialect, table: Table, names: tuple[str, ...], is_upsert: bool, uses_arrays: bool
) -> str:
    source = f"VALUES ({', '.join('?' if dialect.name == 'sqlite' else '%s' for _ in names)})"
    if uses_arrays:
        arrays = (f"%b::{table.c[name].type.compile(dialect)}[]" for name in names)
        source = f"SELECT * FROM unnest({', '.join(arrays)})"
    quote, key_names = dialect.identifier_preparer.quote, table.primary_key.columns.keys()
    statement = f"INSERT INTO {quote(table.name)} ({', '.join(map(quote, names))}) {source}"
    if not is_upsert:
        return statement
    keys = ", ".join(map(quote, key_names))
    updates = (f"{quote(name)} = excluded.{quote(name)}" for name in names if name not in key_names)
    return f"{statement} ON CONFLICT ({keys}) DO UPDATE SET {', '.join(updates)}"


def _build_lock_statement(lock: Lock) -> str:
    # A migration may compute for any time between two statements. 0 disables the timeout.
    timeout_seconds = 0 if lock is Lock.SCHEMA else IDLE_WRITE_TIMEOUT_SECONDS
    return (
        f"SELECT set_config('idle_in_transaction_session_timeout', '{timeout_seconds}s', true), "
        f"pg_advisory_xact_lock({lock:d})"
    )


def _describe_storage_error(error: DBAPIError) -> str | None:
    """Return the message for a StorageError, or None if the statement itself is at fault."""
    cause = str(error.orig).strip().partition("\n")[0]
    sqlstate = getattr(error.orig, "sqlstate", None)
    if sqlstate in _SCHEMA_SQLSTATES or _SQLITE_SCHEMA_ERROR.match(cause):
        return f"the database does not have the expected schema: {cause}"
    # SQLite reports an invalid statement as an OperationalError with this code.
    if getattr(error.orig, "sqlite_errorcode", None) == sqlite3.SQLITE_ERROR:
        return None
    is_unavailable = (
        isinstance(error, OperationalError | InterfaceError)
        # SQLite raises the base class for a file that is corrupt or not a database.
        or type(error) is DatabaseError
        or error.connection_invalidated
        or sqlstate in _UNAVAILABLE_SQLSTATES
    )
    return f"the database is unavailable: {cause}" if is_unavailable else None


def _parse_url(text: str) -> URL:
    """Return the URL with its driver set. Errors omit `text`, which may contain a password."""
    try:
        url = make_url(text)
    except ArgumentError, ValueError:
        raise InputError("NETCORD_DATABASE_URL is not a SQLAlchemy URL") from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        # The password ends at its first "@", so its remainder would be printed as another part.
        if re.search(r"://[^:/]*:.*@.*@|[?&]password=[^&]*@", text):
            raise InputError(
                "NETCORD_DATABASE_URL has an @ in its password or after its host; write it as %40"
            )
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite":
        raise InputError("NETCORD_DATABASE_URL must start with sqlite:/// or postgresql://")
    if url.database in (None, "", ":memory:"):
        raise InputError("NETCORD_DATABASE_URL must name a file, as in sqlite:///netcord.db")
    return url.set(drivername="sqlite", database=str(Path(url.database).expanduser().resolve()))


def _create_sqlite_engine(url: URL) -> Engine:
    try:
        Path(str(url.database)).parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StorageError(f"cannot create the database directory: {error}") from error
    engine = create_engine(
        url,
        connect_args={"timeout": LOCK_TIMEOUT_SECONDS, "isolation_level": None},
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def set_pragmas(connection: sqlite3.Connection, _record: Any) -> None:
        connection.execute("PRAGMA synchronous=FULL")
        connection.execute("PRAGMA foreign_keys=ON")
        connection.execute(f"PRAGMA wal_autocheckpoint={_CHECKPOINT_PAGES}")
        connection.execute(f"PRAGMA journal_size_limit={SQLITE_JOURNAL_LIMIT_BYTES}")

    return engine


def _create_postgres_engine(url: URL) -> Engine:
    # Client keepalives detect a lost server. Server keepalives release the locks of a lost client.
    client_defaults = {
        "application_name": f"{APPLICATION_NAME_PREFIX}{secrets.token_hex(4)}",
        "connect_timeout": str(CONNECT_TIMEOUT_SECONDS),
        "keepalives_idle": "5",
        "keepalives_interval": "2",
        "keepalives_count": "3",
        "tcp_user_timeout": "10000",
    }
    server_options = (
        f"-c lock_timeout={LOCK_TIMEOUT_SECONDS}s -c tcp_keepalives_idle=5 "
        f"-c tcp_keepalives_interval=2 -c tcp_keepalives_count=3 {url.query.get('options', '')}"
    )
    engine = create_engine(
        url.set(query={**client_defaults, **url.query, "options": server_options}),
        pool_pre_ping=True,
        pool_timeout=LOCK_TIMEOUT_SECONDS,
        hide_parameters=True,
    )

    @event.listens_for(engine, "handle_error")
    def discard_read_only_sessions(context: ExceptionContext) -> None:
        # A session can remain read-only after the database, or its successor, accepts writes.
        if getattr(context.original_exception, "sqlstate", None) == _READ_ONLY_SQLSTATE:
            context.is_disconnect = True

    @event.listens_for(engine, "checkin")
    def recycle_read_only_sessions(connection: Any, record: Any) -> None:
        # A session that has only read would otherwise fail one write after the recovery.
        is_open = connection is not None and not connection.closed
        if is_open and connection.info.parameter_status("default_transaction_read_only") == "on":
            record.invalidate(soft=True)

    return engine
