import sqlite3
from contextlib import closing
from datetime import datetime, timedelta, timezone

import pytest
from sqlalchemy import (
    Boolean,
    Column,
    Date,
    Double,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    make_url,
    select,
    text,
)
from sqlalchemy.exc import DBAPIError

from app.storage.database import Database, Lock, StorageError, append_rows, upsert_rows
from app.storage.schema import open_database
from app.storage.tables.base import UtcDateTime
from models.errors import InputError
from models.tennis.types import Tour

scores = Table(
    "scores",
    MetaData(),
    Column("tour", String, primary_key=True),
    Column("player", String, primary_key=True),
    Column("wins", Integer),
    Column("losses", Integer),
)


def test_sqlite_uses_write_ahead_log_with_full_sync_on_every_open(sqlite_url):
    open_database(sqlite_url).close()
    with closing(sqlite3.connect(make_url(sqlite_url).database)) as connection:
        connection.execute("PRAGMA journal_mode=DELETE")  # As in a backup.
    with open_database(sqlite_url) as database, database.read() as connection:
        assert connection.scalar(text("PRAGMA journal_mode")) == "wal"
        assert connection.scalar(text("PRAGMA synchronous")) == 2


@pytest.mark.parametrize(
    "url",
    [
        "secret",
        "mysql://me:secret@localhost/db",
        "sqlite://",
        "postgresql://me:top@secret@127.0.0.1/db",
        "postgresql://me:top@secret/a?b@127.0.0.1/db",
        "postgresql://me:top@a:secret@127.0.0.1/db",
        "postgresql://me@127.0.0.1:1/db?password=top@secret",
    ],
)
def test_invalid_url_error_names_setting_but_not_password(url):
    with pytest.raises(InputError, match="NETCORD_DATABASE_URL") as error_info:
        Database(url)
    assert "secret" not in str(error_info.value)


@pytest.mark.parametrize("credentials", ["me:a%40b", "me@server:a%40b"])
def test_escaped_at_sign_in_password_is_accepted(credentials):
    with Database(f"postgresql://{credentials}@127.0.0.1/db") as database:
        assert (database.url.password, database.label) == ("a@b", "PostgreSQL 127.0.0.1/db")


def test_failed_commit_is_rolled_back(database_url):
    with Database(database_url) as database:
        with database.write(Lock.LIVE) as connection:
            connection.exec_driver_sql(
                "CREATE TABLE nodes (id INTEGER PRIMARY KEY, "
                "parent INTEGER REFERENCES nodes DEFERRABLE INITIALLY DEFERRED)"
            )
        with pytest.raises(DBAPIError), database.write(Lock.LIVE) as connection:
            connection.exec_driver_sql("INSERT INTO nodes VALUES (1, 2)")
        with database.write(Lock.LIVE) as connection:
            assert connection.scalar(text("SELECT count(*) FROM nodes")) == 0


@pytest.mark.parametrize("query", ["SELECT 1 FROM missing", "SELECT missing FROM (SELECT 1) AS a"])
def test_missing_table_or_column_is_reported_as_schema_error(database_url, query):
    with (
        pytest.raises(StorageError, match=r"^the database does not have the expected .*missing"),
        Database(database_url) as database,
        database.read() as connection,
    ):
        connection.exec_driver_sql(query)


def test_invalid_statement_is_not_reported_as_storage_error(database_url):
    with (
        pytest.raises(DBAPIError, match="syntax"),
        Database(database_url) as database,
        database.read() as connection,
    ):
        connection.exec_driver_sql("SELECT FROM FROM")


@pytest.mark.parametrize("row_count", [1, 3])
def test_appended_values_of_each_type_are_read_back(database_url, row_count):
    types = Integer, String, Double, Boolean, Date, UtcDateTime, LargeBinary
    table = Table("order", MetaData(), *(Column(kind.__name__, kind) for kind in types))
    time = datetime(2026, 8, 2, 10, 0, 0, 5, tzinfo=timezone(timedelta(hours=2)))
    expected_rows = [
        (1, Tour.ATP, 0.1, True, time.date(), time, b"\0"),
        (2**31 - 1, '{"é\\", NULL} %s', 2, False, None, None, None),
        (None,) * len(types),
    ][:row_count]
    with Database(database_url) as database, database.write(Lock.LIVE) as connection:
        table.create(connection)
        rows = [dict(zip(table.c.keys(), row, strict=True)) for row in expected_rows]
        append_rows(connection, table, rows)
        assert connection.execute(select(table)).all() == expected_rows


def test_upsert_inserts_new_keys_and_updates_only_given_columns(database_url):
    with Database(database_url) as database, database.write(Lock.LIVE) as connection:
        scores.create(connection)
        upsert_rows(connection, scores, [{"tour": "atp", "player": "a", "wins": 1, "losses": 2}])
        upsert_rows(connection, scores, [])
        rows = [{"tour": tour, "player": "a", "wins": 3} for tour in ("atp", "wta")]
        upsert_rows(connection, scores, rows)
        stored_rows = connection.execute(select(scores).order_by(scores.c.tour)).all()
    assert stored_rows == [("atp", "a", 3, 2), ("wta", "a", 3, None)]
