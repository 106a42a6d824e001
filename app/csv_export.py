"""CSV output that is safe from spreadsheet formula injection."""

import csv
import io
from collections.abc import Generator, Iterable, Sequence
from itertools import batched, chain
from typing import TextIO

CHUNK_ROW_COUNT = 200

_FORMULA_PREFIXES = ("=", "+", "-", "@")


def write_csv(output: TextIO, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    output.writelines(iterate_csv_chunks(header, rows))


def iterate_csv_chunks(header: Sequence[str], rows: Iterable[Iterable[object]]) -> Generator[str]:
    """Yield the text of the header and `rows`, CHUNK_ROW_COUNT lines at a time."""
    for batch in batched(map(tuple, chain([header], rows)), CHUNK_ROW_COUNT, strict=False):
        # Most cells repeat, so testing the distinct ones is several times faster.
        escaped: dict[object, object] = {
            cell: f"'{cell}"
            for cell in set(chain.from_iterable(batch))
            if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_PREFIXES)
        }
        buffer = io.StringIO()
        csv.writer(buffer).writerows(
            ([escaped.get(cell, cell) for cell in row] for row in batch) if escaped else batch
        )
        yield buffer.getvalue()
