import pytest

from tests.support.server import create_test_client


@pytest.fixture
def client(sqlite_url):
    with create_test_client(sqlite_url) as client:
        yield client


@pytest.fixture(scope="module")
def shared_client(tmp_path_factory):
    """One service per module, for tests that do not depend on an empty database."""
    database_path = tmp_path_factory.mktemp("shared-client") / "netcord.db"
    with create_test_client(f"sqlite:///{database_path}", allowed_hosts="*.example.org") as client:
        yield client
