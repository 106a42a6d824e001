"""Read delimited text files and workbooks as tables with named columns."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from operator import itemgetter
from os.path import commonprefix
from pathlib import Path
from typing import NamedTuple

import charset_normalizer

from models.errors import InputError
from scrapers.files.workbook import convert_workbook_to_csv, is_workbook

MAX_FILE_BYTES = 60_000_000
MAX_LINES = 300_000
MAX_LINE_LENGTH = 100_000
MAX_COLUMNS = 256
FILE_SUFFIXES = (".csv", ".tsv", ".txt", ".xls", ".xlsx", ".ods")
TENNISMYLIFE_HEADER = (
    "tourney_id,tourney_name,surface,draw_size,tourney_level,indoor,tourney_date,match_num,"
    "winner_id,winner_seed,winner_entry,winner_name,winner_hand,winner_ht,winner_ioc,winner_age,"
    "winner_rank,winner_rank_points,"
    "loser_id,loser_seed,loser_entry,loser_name,loser_hand,loser_ht,loser_ioc,loser_age,"
    "loser_rank,loser_rank_points,score,best_of,round,minutes,"
    "w_ace,w_df,w_svpt,w_1stIn,w_1stWon,w_2ndWon,w_SvGms,w_bpSaved,w_bpFaced,"
    "l_ace,l_df,l_svpt,l_1stIn,l_1stWon,l_2ndWon,l_SvGms,l_bpSaved,l_bpFaced\n"
)

# Documented values of `RowIssue.reason` that several layouts share.
CELL_COUNT_REASON = "too few or too many cells"
MISSING_NAME_REASON = "a player has no name"
INVALID_DATE_REASON = "unreadable date"

_DELIMITERS = ",;\t|"
# Without this restriction, Western European names are decoded as Central European ones.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_GZIP_SIGNATURE = b"\x1f\x8b"
_HEADER_SEARCH_LINES = 20
_MAX_RECORD_LINES = 3
_SPLICE_SEARCH_LENGTH = 5_000
_MIN_HEADER_FRAGMENT_LENGTH = 20
_FILE_TOO_LARGE = f"the file is larger than {MAX_FILE_BYTES // 10**6} MB; split it"


class NotATableError(InputError):
    """The file is not a table, or its header matches no supported layout."""


class RejectedRowError(Exception):
    """A row cannot be used. The arguments are the `reason` and `detail` of a RowIssue."""


class TableRow(NamedTuple):
    number: int
    """The 1-based position among the non-empty rows below the header."""
    line: int
    """The line of the file or sheet where the row starts."""
    cells: tuple[str, ...]
    is_aligned: bool
    """False if the cell count differs from the header's, so that cells may be shifted."""


class RowIssue(NamedTuple):
    """Why a row was rejected or repaired.

    Reports group issues by `reason`. Its text is a documented value of `import --report`.
    """

    line: int
    reason: str
    detail: str = ""


@dataclass(frozen=True, slots=True)
class DataTable:
    """A table whose columns are looked up by name, ignoring case, spaces and punctuation."""

    name: str
    columns: tuple[str, ...]
    """The normalized column names."""
    text: str
    delimiter: str
    header_line: int
    header_repairs: tuple[RowIssue, ...] = ()

    def has_columns(self, *names: str) -> bool:
        return not self.find_missing_columns(*names)

    def find_missing_columns(self, *names: str) -> list[str]:
        return [name for name in names if _normalize_column_name(name) not in self.columns]

    def rename_columns(self, synonyms_by_name: Mapping[str, Sequence[str]]) -> DataTable:
        """Give each name that the table lacks to the first of its synonyms that the table has."""
        columns = list(self.columns)
        for name in self.find_missing_columns(*synonyms_by_name):
            synonyms = map(_normalize_column_name, synonyms_by_name[name])
            if synonym := next((key for key in synonyms if key in columns), None):
                columns[columns.index(synonym)] = _normalize_column_name(name)
        return replace(self, columns=tuple(columns))

    def iterate_rows(self, *names: str) -> Iterator[TableRow]:
        """Yield each non-empty row with the stripped cells of `names`; a missing column is ""."""
        # The extra name forces the selector to return a tuple.
        select_cells = self.build_selector(*names, "")
        for number, (line, cells, is_aligned) in enumerate(self.iterate_raw_rows(), 1):
            selected = tuple(map(str.strip, select_cells(cells)[:-1]))
            yield TableRow(number, line, selected, is_aligned)

    def iterate_raw_rows(self) -> Iterator[tuple[int, list[str], bool]]:
        """Yield `line`, all unstripped cells and `is_aligned` of each non-empty TableRow."""
        width = len(self.columns)
        for line, cells in _iterate_records(self.text, self.delimiter):
            if line <= self.header_line or not any(map(str.strip, cells)):
                continue
            is_aligned = len(cells) == width
            if not is_aligned:
                is_aligned = len(cells) > width and not "".join(cells[width:]).strip()
                cells = cells[:width] + [""] * (width - len(cells))
            cells.append("")  # The value of every missing column.
            yield line, cells, is_aligned

    def build_selector(self, *names: str) -> Callable[[list[str]], tuple[str, ...]]:
        """Return a function that selects two or more columns from a row of `iterate_raw_rows`."""
        keys = map(_normalize_column_name, names)
        return itemgetter(*(self.columns.index(key) if key in self.columns else -1 for key in keys))


def read_table(path: Path) -> DataTable:
    """Read and parse `path`. Error messages omit the path; the caller adds it."""
    return parse_table_text(path.name, read_text(path))


def read_text(path: Path) -> str:
    """Return the text of `path`, with a workbook as CSV."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(_FILE_TOO_LARGE)
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read the file: {error.strerror}") from None
    return _decode_file(data)


def parse_table(name: str, data: bytes) -> DataTable:
    return parse_table_text(name, _decode_file(data))


def _decode_file(data: bytes) -> str:
    if data.startswith(_GZIP_SIGNATURE):
        data = _decompress_gzip(data)
    if len(data) > MAX_FILE_BYTES:
        raise InputError(_FILE_TOO_LARGE)
    if is_workbook(data):
        return convert_workbook_to_csv(data).decode()
    # A threshold of 1 accepts text that does not resemble prose, such as point sequences.
    decoded = charset_normalizer.from_bytes(data, threshold=1, cp_isolation=_ENCODINGS).best()
    if decoded is None:
        raise InputError("the file is not UTF-8, UTF-16 or Windows-1252 text; save it as CSV UTF-8")
    return str(decoded)


def parse_table_text(name: str, text: str) -> DataTable:
    text = text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")
    _check_line_limits(text)
    repairs: tuple[RowIssue, ...] = ()
    if repaired_text := _repair_spliced_header(text):
        text, repairs = (
            repaired_text,
            (RowIssue(1, "header spliced with the first rows: repaired"),),
        )
    delimiter, header_line, header = _find_header(text)
    columns = [_normalize_column_name(cell) for cell in header]
    while not columns[-1]:
        columns.pop()
    if len(columns) > MAX_COLUMNS:
        raise InputError(f"the file has more than {MAX_COLUMNS} columns")
    return DataTable(name, tuple(columns), text, delimiter, header_line, repairs)


def _normalize_column_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _decompress_gzip(data: bytes) -> bytes:
    """Stop one byte past MAX_FILE_BYTES, so that memory is bounded for any compression ratio."""
    try:
        with gzip.open(io.BytesIO(data)) as file:
            return file.read(MAX_FILE_BYTES + 1)
    except OSError, EOFError, zlib.error:
        raise InputError("the gzip file is corrupt or truncated") from None


def _check_line_limits(text: str) -> None:
    if text.count("\n") > MAX_LINES:
        raise InputError(f"the file has more than {MAX_LINES:,} lines; split it")
    offset = 0
    while len(text) - offset > MAX_LINE_LENGTH:
        offset = text.rfind("\n", offset, offset + MAX_LINE_LENGTH + 1) + 1
        if not offset:
            raise InputError(f"a line is longer than {MAX_LINE_LENGTH:,} characters")


def _repair_spliced_header(text: str) -> str | None:
    """Repair a TennisMyLife file whose first rows were written into the middle of its header.

    Return None if `text` does not have this defect.
    """
    header = TENNISMYLIFE_HEADER
    splice_start = len(commonprefix([header, text[: len(header)]]))  # noqa: RUF071 (not paths)
    header_tail = header[splice_start:]
    if min(splice_start, len(header_tail)) < _MIN_HEADER_FRAGMENT_LENGTH:
        return None
    splice_end = text.find(header_tail, splice_start, _SPLICE_SEARCH_LENGTH)
    if splice_end < 0:
        return None
    spliced_rows, remainder = text[splice_start:splice_end], text[splice_end + len(header_tail) :]
    # The first row's year can be split too, with its leading digits after the header.
    for digit_count in range(5):
        first_rows = remainder[:digit_count] + spliced_rows
        if re.match(r"\d{4}-", first_rows):
            return header + first_rows + remainder[digit_count:]
    return None


def _iterate_records(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the first line number and the cells of each record."""
    numbered_lines = enumerate(text.removesuffix("\n").split("\n"), 1)
    for number, line in numbered_lines:
        # Only quoted cells need the CSV reader, which takes twice as long.
        if '"' not in line:
            yield number, line.split(delimiter)
            continue
        lines = chain([line], map(itemgetter(1), numbered_lines))
        reader = csv.reader(map("{}\n".format, lines), delimiter=delimiter, skipinitialspace=True)
        try:
            cells = next(reader)
            if reader.line_num > _MAX_RECORD_LINES:
                raise csv.Error
        except csv.Error:
            raise InputError(f"line {number} has an unclosed quotation mark") from None
        yield number, cells


def _find_header(text: str) -> tuple[str, int, list[str]]:
    """Return the header's delimiter, line number and cells.

    The header is the line with the most distinct labels, which excludes titles and data rows.
    """
    first_lines = islice(io.StringIO(text[: MAX_LINE_LENGTH * 2]), _HEADER_SEARCH_LINES)
    candidates = [
        (delimiter, number, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
        for number, line in enumerate(first_lines, 1)
        for delimiter in _DELIMITERS
        if delimiter in line and len(line) <= MAX_LINE_LENGTH
    ]
    label_counts = [_count_labels(cells) for _, _, cells in candidates]
    if not any(label_counts):
        if not text.strip():
            raise InputError("the file is empty")
        raise NotATableError(f"no header row found in the first {_HEADER_SEARCH_LINES} lines")
    return candidates[label_counts.index(max(label_counts))]


def _count_labels(cells: list[str]) -> int:
    # Exclude point sequences: split at semicolons, they are words of the letters S, R, A and D.
    keys = map(_normalize_column_name, cells)
    return len({key for key in keys if key[:1].isalpha() and key.strip("srad")})
