"""Finding, reading and writing parameter files, such as `prematch-2023.json`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from models.errors import InputError
from models.parameters.files import write_atomically
from models.parameters.schema import (
    PREMATCH_KIND,
    ParameterDocument,
    add_format_version,
    migrate_document,
)

BUNDLED_DIRECTORY = Path(__file__).parent
MAX_FILE_BYTES = 5_000_000


class ParameterStore(NamedTuple):
    """The bundled parameter files, overridden by files of the same name in `user_directory`."""

    user_directory: Path = BUNDLED_DIRECTORY

    def list_files(self, kind: str) -> dict[int, Path]:
        """Return the path for each season, oldest first."""
        paths = {
            int(path.stem[-4:]): path
            for directory in (
                BUNDLED_DIRECTORY,
                self.user_directory,
            )
            for path in directory.glob(f"{kind}-[0-9][0-9][0-9][0-9].json")
        }
        return dict(sorted(paths.items()))

    def find_file(self, kind: str, season: int) -> Path:
        """Return the latest file fitted up to `season`, or the oldest file if there is none."""
        paths = self.list_files(kind)
        eligible_seasons = [fitted_until for fitted_until in paths if fitted_until <= season]
        return paths[max(eligible_seasons, default=min(paths))]

    def read_file(self, kind: str, season: int) -> ParameterDocument:
        """Return the document of `find_file`, migrated to the current format version."""
        with open_parameter_file(kind, self.find_file(kind, season)) as document:
            return document


@contextmanager
def open_parameter_file(kind: str, path: Path) -> Iterator[ParameterDocument]:
    """Yield the document in `path`, migrated to the current format version.

    An error in reading it, or in parsing it in the block, becomes an InputError that names `path`.
    """
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"the file is larger than {MAX_FILE_BYTES:,} bytes")
        yield migrate_document(kind, json.loads(path.read_bytes()))
    except OSError as error:
        raise InputError(f"cannot read parameter file {path}: {error.strerror}") from error
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        reason = f"missing key {error}" if isinstance(error, KeyError) else error
        command = "netcord fit" if kind == PREMATCH_KIND else "netcord fit --points"
        raise InputError(
            f"invalid parameter file {path}: {reason}; delete it, or run `{command}` again"
        ) from error


def write_parameter_file(
    directory: Path, kind: str, season: int, document: ParameterDocument
) -> Path:
    path = directory / f"{kind}-{season}.json"
    text = json.dumps(add_format_version(document), indent=1) + "\n"
    with write_atomically(path, create_parents=True) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8")
    return path
