"""The results survive a migration that is killed, and the next server fills the new columns."""

import signal
import subprocess
import sys

import pytest
from sqlalchemy import func, select

from app.storage.database import Database
from app.storage.schema import get_stored_revision, open_database
from app.storage.tables.results import results
from tests.released.test_stored_data import (
    assert_same_results,
    create_released_database,
    read_tables,
)
from tests.support.reference import PROJECT_ROOT
from tests.support.server import create_test_client, wait_until

# The last statement of the migration: the rows are copied, and the chunks are already dropped.
KILL_SCRIPT = """
import os, signal, sys
from sqlalchemy import Engine, event
from app.storage.schema import open_database

@event.listens_for(Engine, "after_cursor_execute")
def kill_process(connection, cursor, statement, *_):
    if "DROP TABLE result_batches" in statement:
        os.kill(os.getpid(), signal.SIGKILL)

open_database(sys.argv[1])
"""


def test_killed_migration_changes_nothing_and_can_be_repeated(release, database_url):
    with Database(release.database_url) as database:
        released_tables = read_tables(database)
    url = release.database_url
    if not database_url.startswith("sqlite"):
        create_released_database(url := database_url, released_tables)
    command = [sys.executable, "-c", KILL_SCRIPT, url]
    assert subprocess.run(command, cwd=PROJECT_ROOT, check=False).returncode == -signal.SIGKILL
    with Database(url) as database, database.read() as connection:
        assert get_stored_revision(connection) == "0001"
    with open_database(url) as database:
        assert_same_results(released_tables, read_tables(database))


@pytest.mark.slow
def test_server_fills_new_columns_of_migrated_results(release):
    def count_rows(*conditions):
        with client.app.state.service.database.read() as connection:
            return connection.scalar(select(func.count(results.c.id)).where(*conditions))

    with open_database(release.database_url) as database, database.read() as connection:
        expected = connection.scalar(select(func.count(results.c.id)))
    with create_test_client(release.database_url) as client:
        wait_until(lambda: count_rows(results.c.sets_behind > 0))
        wait_until(lambda: count_rows(results.c.match_id.is_not(None)))
        assert count_rows(results.c.source.is_(None)) == expected
