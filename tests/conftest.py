import os

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = [
    "tests.support.reference",
    "tests.support.databases",
    "tests.support.cluster",
    "tests.support.reference_results",
]

MAX_NICENESS = 19
POSTGRES_FIXTURES = {"postgres_url", "cluster"}

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=100,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _isolate_environment(tmp_path_factory):
    """Prevent tests from reading the user's settings or data, or requesting a real source."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("NETCORD_")]:
            patch.delenv(name)
        patch.setenv("NETCORD_SOURCES", "none")
        patch.setenv("NETCORD_DATA_DIR", str(tmp_path_factory.mktemp("data")))
        yield


def pytest_configure():
    # The service lowers its worker processes' priority, so parallel tests would starve them.
    if hasattr(os, "nice"):
        os.nice(MAX_NICENESS)


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run the long sizes that the docs quote")


@pytest.fixture(scope="session")
def is_full_run(pytestconfig):
    return pytestconfig.getoption("--full")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark each test by the fixtures that it uses, so that `-m` can deselect them."""
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if POSTGRES_FIXTURES.intersection(item.fixturenames) or (
            parameters.get("database_url") == "postgres"
        ):
            item.add_marker(pytest.mark.postgres)
        if "browser" in item.fixturenames:
            item.add_marker(pytest.mark.browser)
        if "reference_database_url" in item.fixturenames:
            item.add_marker(pytest.mark.slow)
