"""Atomic file writes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from models.errors import InputError


@contextmanager
def write_atomically(path: Path, *, create_parents: bool = False) -> Iterator[Path]:
    """Yield a temporary path to write to, then flush that file and rename it to `path`.

    A concurrent reader never sees a partial file. If the block raises, `path` is unchanged.
    Any OSError is raised as an InputError.
    """
    try:
        if create_parents:
            path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".netcord-", dir=path.parent) as temporary_directory:
            temporary_path = Path(temporary_directory) / path.name
            yield temporary_path
            with temporary_path.open("r+b") as file:
                os.fsync(file.fileno())
            temporary_path.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
