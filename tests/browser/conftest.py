import pytest

from tests.support.browser import launch_chromium


@pytest.fixture(scope="module")
def browser():
    """Module-scoped: Playwright's running event loop would break `asyncio.run` in other tests."""
    with launch_chromium() as browser:
        yield browser
