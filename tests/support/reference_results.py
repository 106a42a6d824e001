"""Fixtures for the reference results, which are imported once per test run."""

import os
from datetime import UTC, datetime

import pytest
from filelock import FileLock

from app.jobs.import_files import import_paths
from app.process import pause_garbage_collection
from app.results.reader import load_players, load_results
from app.storage.schema import open_database
from models.tennis.types import Tour


@pytest.fixture(scope="session")
def reference_database_url(reference_directory, tmp_path_factory):
    """A SQLite database shared by all tests and xdist workers. Copy it before writing to it."""
    run_directory = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        run_directory = run_directory.parent
    url = f"sqlite:///{run_directory / 'reference' / 'netcord.db'}"
    completion_marker = run_directory / "reference.complete"
    with FileLock(run_directory / "reference.lock"):
        if not completion_marker.exists():
            with open_database(url) as database:
                import_paths(
                    database, [reference_directory / "data" / "results"], datetime.now(UTC)
                )
            completion_marker.touch()
    return url


@pytest.fixture(scope="session")
def reference_results(reference_database_url):
    """Each tour's results in playing order, and its players."""
    with (
        open_database(reference_database_url) as database,
        database.read() as connection,
        pause_garbage_collection(),
    ):
        return {
            tour: (load_results(connection, tour), list(load_players(connection, tour).values()))
            for tour in Tour
        }
