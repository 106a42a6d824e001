import pytest

from tests.support.seed_data import import_head_to_head_results, seed_matches
from tests.support.server import create_test_client


@pytest.fixture(scope="module")
def seeded_client(tmp_path_factory):
    """A client whose `matches` are those of `seed_matches`. Tests must not modify them."""
    directory = tmp_path_factory.mktemp("seeded")
    database_url = f"sqlite:///{directory / 'netcord.db'}"
    import_head_to_head_results(database_url, directory)
    with create_test_client(database_url, stale_seconds=3600) as client:
        client.matches = seed_matches(client)
        yield client
