"""Prerequisites that a fresh clone lacks. Tests skip without them, except in CI."""

import os
from pathlib import Path

import pytest

PROJECT_ROOT = Path(__file__).resolve().parents[2]
REFERENCE_DIRECTORY = PROJECT_ROOT.parent / "shared"


def skip_or_fail_in_ci(reason):
    if os.environ.get("CI"):
        pytest.fail(f"CI must not skip: {reason}")
    pytest.skip(reason)


@pytest.fixture(scope="session")
def reference_directory():
    """The directory of third-party results, point-by-point files and captured responses."""
    if not (REFERENCE_DIRECTORY / "data").is_dir():
        skip_or_fail_in_ci("needs the reference data in ../shared")
    return REFERENCE_DIRECTORY
