from datetime import UTC, date, datetime

import pytest
from sqlalchemy import (
    Boolean,
    Column,
    Date,
    Double,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    select,
)

from app.storage.bulk import copy_to_postgres, copy_to_sqlite, insert_rows
from app.storage.database import Database, Lock, StorageError
from app.storage.tables.base import UtcDateTime

TYPES = (Integer, Text, Double, Boolean, Date, UtcDateTime, LargeBinary)
TABLE = Table("order", MetaData(), *(Column(f"c{i}", type_) for i, type_ in enumerate(TYPES)))
TIME = datetime(2026, 3, 4, 17, 6, 7, 80, tzinfo=UTC)
ROWS = [
    (1, 'O\'Neil, "Đ" %s\r\n\\.\n\\N\t', 0.1 + 0.2, True, date(1968, 4, 22), TIME, b"\0'\xff"),
    (2, "NULL", float("inf"), False, date.max, TIME.replace(microsecond=0), b""),
    (3, "", -5e-324, None, None, None, None),
    (4, None, None, None, None, None, None),
]


@pytest.fixture
def connections(sqlite_url, postgres_url):
    with (
        Database(sqlite_url) as sqlite_database,
        Database(postgres_url) as postgres_database,
        sqlite_database.write(Lock.LIVE) as sqlite,
        postgres_database.write(Lock.LIVE) as postgres,
    ):
        TABLE.create(sqlite)
        TABLE.create(postgres)
        yield sqlite, postgres
        postgres.rollback()


def test_values_are_unchanged_by_copy_to_postgres_and_back(connections):
    sqlite, postgres = connections
    insert_rows(sqlite, TABLE, ROWS)
    copy_to_postgres(sqlite, postgres, TABLE)
    assert postgres.execute(select(TABLE)).all() == ROWS

    expected = sqlite.exec_driver_sql('SELECT * FROM "order"').all()
    sqlite.execute(TABLE.delete())
    copy_to_sqlite(postgres, sqlite, TABLE)
    assert sqlite.exec_driver_sql('SELECT * FROM "order"').all() == expected


@pytest.mark.parametrize("value", [2**40, 1.5, "text"])
def test_copy_of_invalid_integer_to_postgres_names_table(connections, value):
    sqlite, postgres = connections
    sqlite.exec_driver_sql('INSERT INTO "order" (c0) VALUES (?)', (value,))
    with pytest.raises(StorageError, match="cannot transfer table order"):
        copy_to_postgres(sqlite, postgres, TABLE)
