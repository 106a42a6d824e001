"""Transfer many rows or large values through the driver, bypassing SQLAlchemy's conversions."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache
from itertools import batched, chain
from typing import TYPE_CHECKING, Any

from sqlalchemy import Boolean, Column, Connection, Date, Table, insert, select

from app.storage.database import StorageError
from app.storage.tables.base import UtcDateTime

if TYPE_CHECKING:
    import psycopg

type Rows = Iterable[Sequence[Any]]

# Blocked SQLite writers poll for the lock, initially every few milliseconds.
_TRANSACTION_GAP_SECONDS = 0.02
_SQLITE_CACHE_KIBIBYTES = 24_000
# A batch of this many rows fits in a processor's cache.
_BATCH_SIZE = 200

# PostgreSQL's binary format counts days and microseconds from the year 2000. SQLite computes these
# integers faster than Python parses the dates.
_POSTGRES_VALUE_TEMPLATES: dict[type, str] = {
    Date: "(strftime('%s', {0}) - 946684800) / 86400",
    UtcDateTime: "(strftime('%s', substr({0}, 1, 19)) - 946684800) * 1000000 + substr({0}, 21)",
}
_POSTGRES_WIRE_TYPES: dict[type, str] = {Date: "integer", UtcDateTime: "bigint"}
# By column type, a PostgreSQL expression for a value as SQLAlchemy stores it in SQLite.
_SQLITE_VALUE_TEMPLATES: dict[type, str] = {
    Boolean: "{0}::int",
    Date: "to_char({0}::timestamp, 'YYYY-MM-DD')",
    UtcDateTime: "to_char({0}, 'YYYY-MM-DD HH24:MI:SS.US')",
}


def pause_between_transactions() -> None:
    """Leave the write lock free for long enough that the writer of live prices acquires it."""
    time.sleep(_TRANSACTION_GAP_SECONDS)


def insert_rows(connection: Connection, table: Table, rows: Rows) -> None:
    """Insert rows that have a value for every column of `table`, in column order."""
    if connection.dialect.name == "sqlite":
        _insert_into_sqlite(connection, table, _encode_for_sqlite(connection, table, rows))
        return
    # Timestamps are in UTC, and PostgreSQL discards the offset, as UtcDateTime does.
    with _open_copy(connection, table, "FORMAT text") as copy:
        for row in rows:
            copy.write_row(row)


def load_blob(connection: Connection, column: Column[bytes], key: str) -> bytes:
    """Return the value in the row whose primary key is `key`."""
    [key_column] = column.table.primary_key
    query = select(column).where(key_column == key)
    if connection.dialect.name == "sqlite":
        return connection.execute(query).scalar_one()
    # In the text format, PostgreSQL sends two hexadecimal digits for each byte.
    compiled = query.compile(dialect=connection.dialect)
    with _open_postgres_cursor(connection, column.table) as cursor:
        blob: bytes = cursor.execute(str(compiled), compiled.params, binary=True).fetchone()[0]
    return blob


def copy_to_postgres(source: Connection, target: Connection, table: Table) -> None:
    """Copy a table from SQLite. PostgreSQL stores a batch while the next one is read."""
    rows = source.exec_driver_sql(_build_query(table, _POSTGRES_VALUE_TEMPLATES))
    wire_types = [
        _POSTGRES_WIRE_TYPES.get(type(column.type)) or column.type.compile(target.dialect).lower()
        for column in table.c
    ]
    with _open_copy(target, table, "FORMAT binary") as copy:
        copy.set_types(wire_types)
        for row in chain.from_iterable(rows.partitions(_BATCH_SIZE)):
            copy.write_row(row)


def copy_to_sqlite(source: Connection, target: Connection, table: Table) -> None:
    """Copy a table from PostgreSQL, which sends the next rows while a batch is inserted."""
    query = _build_query(table, _SQLITE_VALUE_TEMPLATES)
    with (
        _open_postgres_cursor(source, table) as cursor,
        closing(cursor.stream(query, binary=True, size=_BATCH_SIZE)) as rows,
    ):
        _insert_into_sqlite(target, table, batched(rows, _BATCH_SIZE, strict=False))


def _build_query(table: Table, templates: dict[type, str]) -> str:
    values = (
        templates.get(type(column.type), "{0}").format(f'"{column.name}"') for column in table.c
    )
    return f'SELECT {", ".join(values)} FROM "{table.name}"'


def _encode_for_sqlite(connection: Connection, table: Table, rows: Rows) -> Iterator[Rows]:
    dialect = connection.dialect
    processors = (column.type.dialect_impl(dialect).bind_processor(dialect) for column in table.c)
    encoders = [processor and cache(processor) for processor in processors]
    for batch in batched(rows, _BATCH_SIZE, strict=False):
        columns = (
            map(encode, column) if encode else column
            for encode, column in zip(encoders, zip(*batch, strict=True), strict=True)
        )
        yield zip(*columns, strict=True)


def _insert_into_sqlite(connection: Connection, table: Table, batches: Iterable[Rows]) -> None:
    statement = str(insert(table).compile(dialect=connection.dialect))
    # Otherwise a transaction writes each changed index page to the log several times.
    connection.exec_driver_sql(f"PRAGMA cache_size=-{_SQLITE_CACHE_KIBIBYTES}")
    for rows in batches:
        connection.exec_driver_sql(statement, list(rows))


@contextmanager
def _open_copy(connection: Connection, table: Table, options: str) -> Iterator[psycopg.Copy]:
    names = ", ".join(f'"{column.name}"' for column in table.c)
    statement = f'COPY "{table.name}" ({names}) FROM STDIN ({options})'
    with _open_postgres_cursor(connection, table) as cursor, cursor.copy(statement) as copy:
        yield copy


@contextmanager
def _open_postgres_cursor(connection: Connection, table: Table) -> Iterator[Any]:
    import psycopg

    driver_connection: Any = connection.connection.dbapi_connection
    try:
        with driver_connection.cursor() as cursor:
            yield cursor
    except (psycopg.Error, TypeError) as error:  # SQLite allows any type in any column.
        cause = str(error).partition("\n")[0]
        raise StorageError(f"cannot transfer table {table.name}: {cause}") from error
