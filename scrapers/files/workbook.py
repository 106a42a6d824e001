"""Convert a workbook's table to CSV.

A small workbook can expand to gigabytes of cells, and python-calamine aborts the process when it
runs out of memory. The conversion therefore runs in a subprocess with memory and time limits.
It does not use multiprocessing, whose workers import the whole command line and take three times
as long to start.
"""

import csv
import io
import subprocess
import sys
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING

from models.errors import InputError, quote_value

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

MAX_WORKBOOK_BYTES = 20_000_000
MAX_UNCOMPRESSED_BYTES = 60_000_000
MAX_ARCHIVE_MEMBERS = 2_000
MAX_CELLS = 1_000_000
MAX_ROWS = 200_000
MAX_SHEETS = 50
MAX_CSV_LENGTH = 20_000_000
MAX_MEMORY_BYTES = 500_000_000
TIMEOUT_SECONDS = 30

_ZIP_SIGNATURE = b"PK\x03\x04"
_ZIP_MEMBER_SIGNATURE = b"PK\x01\x02"
_XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
_INPUT_ERROR_EXIT_CODE = 3
_TOO_MANY_CELLS = (
    f"the workbook spans more than {MAX_CELLS:,} cells or {MAX_ROWS:,} rows; save it as CSV"
)


def is_workbook(data: bytes) -> bool:
    return data.startswith((_ZIP_SIGNATURE, _XLS_SIGNATURE))


def convert_workbook_to_csv(data: bytes) -> bytes:
    """Return the widest sheet as CSV. Raise InputError if it is corrupt or exceeds a limit."""
    if len(data) > MAX_WORKBOOK_BYTES:
        raise InputError(f"the workbook is larger than {MAX_WORKBOOK_BYTES // 10**6} MB")
    try:
        process = subprocess.run(
            [sys.executable, "-m", __name__],
            cwd=Path(__file__).parents[2],
            input=data,
            capture_output=True,
            timeout=TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise InputError(f"reading the workbook timed out after {TIMEOUT_SECONDS} s") from None
    if process.returncode == _INPUT_ERROR_EXIT_CODE:
        raise InputError(process.stdout.decode())
    if process.returncode:
        raise InputError(
            f"the workbook is corrupt, or spans more than {MAX_CELLS:,} cells; save it as CSV"
        )
    return process.stdout


def _run_converter() -> None:
    """Read a workbook from stdin, and write its CSV or an error message to stdout."""
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    data = sys.stdin.buffer.read()
    try:
        if data.startswith(_ZIP_SIGNATURE):
            _check_archive_limits(data)
        sys.stdout.buffer.write(_serialize_sheet(_find_data_sheet(data)))
    except InputError as error:
        sys.stdout.write(str(error))
        sys.exit(_INPUT_ERROR_EXIT_CODE)


def _check_archive_limits(data: bytes) -> None:
    if data.count(_ZIP_MEMBER_SIGNATURE) > MAX_ARCHIVE_MEMBERS:
        raise InputError(f"the archive has more than {MAX_ARCHIVE_MEMBERS:,} members")
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = archive.infolist()
        if sum(member.file_size for member in members) > MAX_UNCOMPRESSED_BYTES:
            raise InputError(
                f"the workbook decompresses to more than {MAX_UNCOMPRESSED_BYTES // 10**6} MB"
            )
        if not {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
            raise InputError("the file is a zip archive; extract it and import the directory")
        # Counting cell tags is much faster than parsing them. A member that exceeds its declared
        # size fails its checksum here.
        contents = (archive.open(member).read(MAX_UNCOMPRESSED_BYTES) for member in members)
        if sum(content.count(b"<c") for content in contents) > MAX_CELLS:
            raise InputError(_TOO_MANY_CELLS)


def _find_data_sheet(data: bytes) -> CalamineSheet:
    """Return the widest sheet; the others are assumed to contain notes or summaries.

    Raise InputError if another sheet has a similar header, because its rows would be ignored.
    """
    from python_calamine import CalamineWorkbook

    workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
    if len(workbook.sheet_names) > MAX_SHEETS:
        raise InputError(f"the workbook has more than {MAX_SHEETS} sheets")
    sheets, cell_count = [], 0
    for sheet in map(workbook.get_sheet_by_name, workbook.sheet_names):
        last_row, last_column = sheet.end or (0, 0)
        cell_count += (last_row + 1) * (last_column + 1)
        if cell_count > MAX_CELLS or last_row >= MAX_ROWS:
            raise InputError(_TOO_MANY_CELLS)
        sheets.append(sheet)
    widest_sheet, *other_sheets = sorted(sheets, key=lambda sheet: -sheet.width)
    labels = _find_header_labels(widest_sheet)
    for sheet in other_sheets:
        if sheet.height > 1 and len(labels & _find_header_labels(sheet)) * 2 > len(labels):
            raise InputError(
                f"the sheets {quote_value(widest_sheet.name)} and {quote_value(sheet.name)} "
                "both contain a table; save each as a separate file"
            )
    return widest_sheet


def _find_header_labels(sheet: CalamineSheet) -> set[str]:
    rows = ({cell for cell in row if isinstance(cell, str)} for row in sheet.to_python(nrows=10))
    return max(rows, key=len, default=set()) - {""}


def _serialize_sheet(sheet: CalamineSheet) -> bytes:
    output = io.StringIO()
    writer = csv.writer(output)
    for cells in sheet.iter_rows():
        writer.writerow(
            int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in cells
        )
        if output.tell() > MAX_CSV_LENGTH:
            raise InputError(f"the sheet contains more than {MAX_CSV_LENGTH:,} characters")
    return output.getvalue().encode()


if __name__ == "__main__":
    _run_converter()
