import pytest

from app.storage.schema import open_database
from tests.support.pipeline import run_pipeline_harness


@pytest.fixture
def sqlite_database(sqlite_url):
    with open_database(sqlite_url) as database:
        yield database


@pytest.fixture
def harness(sqlite_database):
    with run_pipeline_harness(sqlite_database) as harness:
        yield harness


@pytest.fixture
def harness_on_each_database(database):
    with run_pipeline_harness(database) as harness:
        yield harness
