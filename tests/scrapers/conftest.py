import pytest


@pytest.fixture(scope="session")
def read_capture(reference_directory):
    """A function that returns the body of the one captured response with a given path prefix."""

    def read_body(path_prefix):
        (path,) = (reference_directory / "feeds").glob(f"{path_prefix}*")
        return path.read_bytes()

    return read_body
