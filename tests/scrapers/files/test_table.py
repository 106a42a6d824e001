"""File encodings and layouts, corrupt files, and files that exceed a limit."""

import csv
import gzip
import io
import subprocess
import sys
import zipfile
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from app.results.cleaning.steps import clean_results
from app.results.encoding import deserialize_results, serialize_result
from app.results.files import parse_contents
from models.domain.final_score import parse_final_score
from models.errors import InputError
from models.tennis.types import Tour
from scrapers.files import table, workbook
from scrapers.files.cells import parse_count, parse_dates, parse_decimal
from scrapers.files.results import ResultsFile, parse_results
from scrapers.files.table import parse_table
from tests.support.reference import PROJECT_ROOT
from tests.support.results_files import (
    NOW,
    SACKMANN_COLUMNS,
    SERVE_COUNTS,
    TENNISMYLIFE_COLUMNS,
    build_round_robin,
    format_csv,
    parse_csv,
)

ROWS = build_round_robin(4, **SERVE_COUNTS)
RESULTS_CSV = format_csv(ROWS)
HEADER, BODY = RESULTS_CSV.split("\n", 1)
PLAYERS_CSV = "id,player,birthdate,ioc,hand,height\nQ001,Arvo Quillow,19950110,EST,R,188\n"


def build_workbook(*sheets):
    book, output = Workbook(write_only=True), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for cells in rows:
            sheet.append(cells)
    book.save(output)
    return output.getvalue()


def build_zip(content_by_name):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in content_by_name.items():
            archive.writestr(name, content)
    return output.getvalue()


def build_workbook_from_xml(rows_xml):
    with zipfile.ZipFile(io.BytesIO(build_workbook([["a"]]))) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    sheet_xml = f"<worksheet><sheetData>{rows_xml}</sheetData></worksheet>"
    return build_zip(members | {"xl/worksheets/sheet1.xml": sheet_xml})


def build_sparse_workbook(*cell_references):
    rows = (f'<row><c r="{reference}"><v>1</v></c></row>' for reference in cell_references)
    return build_workbook_from_xml("".join(rows))


def parse_rows_without_lines(data):
    return [replace(row, line=0) for row in parse_results(parse_table("a.csv", data)).rows]


EQUIVALENT_FILES = {
    "BOM and CRLF": "\ufeff" + RESULTS_CSV.replace("\n", "\r\n"),
    "no final newline": RESULTS_CSV.strip(),
    "semicolons and decimal commas": RESULTS_CSV.replace(",", ";").replace(".", ","),
    "tabs": RESULTS_CSV.replace(",", "\t"),
    "title and empty rows": f"Results, 2025\n\n{HEADER}\n,,,\n{BODY}\n\n",
    "padded cells": RESULTS_CSV.replace(",", " , "),
    "title-case header": f"{HEADER.replace('_', ' ').title()}\n{BODY}",
    "reversed columns": format_csv(ROWS, TENNISMYLIFE_COLUMNS[::-1]),
    "ISO dates": RESULTS_CSV.replace("20250303", "2025-03-03"),
    "HTML markup": RESULTS_CSV.replace("Darío", "<b>Dar&iacute;o</b>"),
    "decomposed accents": RESULTS_CSV.replace("í", "i\u0301"),
}


@pytest.mark.parametrize("text", EQUIVALENT_FILES.values(), ids=list(EQUIVALENT_FILES))
def test_equivalent_file_parses_to_same_rows(text):
    expected = parse_rows_without_lines(RESULTS_CSV.encode())
    assert parse_rows_without_lines(text.encode()) == expected != []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_encoded_or_compressed_file_parses_to_same_text(encoding, compress):
    text = RESULTS_CSV.replace("Northport", "Båstad São Paulo")
    assert parse_table("a.csv", compress(text.encode(encoding))).text == text.replace("\r", "")


def test_gzip_file_past_size_limit_after_decompression_raises_input_error(monkeypatch):
    monkeypatch.setattr(table, "MAX_FILE_BYTES", 10_000)
    with pytest.raises(InputError, match="the file is larger than"):
        parse_table("a.csv.gz", gzip.compress(b"a,b\n" * 10_000))


def test_workbook_with_leading_notes_sheet_parses_to_same_rows():
    date_cell = {"tourney_date": datetime.fromisoformat("2025-03-03")}
    rows = [[(row | date_cell).get(column) for column in TENNISMYLIFE_COLUMNS] for row in ROWS]
    data = build_workbook([], [["Notes", "score"], [1, 2]], [TENNISMYLIFE_COLUMNS, *rows])
    assert parse_rows_without_lines(data) == parse_rows_without_lines(RESULTS_CSV.encode())


@pytest.mark.parametrize(
    ("data", "expected_message"),
    [
        (b"\n", "the file is empty"),
        (b"a,b\n\x81\x8d\n", "save it as CSV UTF-8"),
        (gzip.compress(RESULTS_CSV.encode())[:-20], "the gzip file is corrupt or truncated"),
        (RESULTS_CSV.replace("Northport", '"Northport', 1).encode(), "line 2 has an unclosed quot"),
        (build_zip({"2025.csv": RESULTS_CSV}), "extract it"),
        (build_workbook([["a"]])[:500], "the workbook is corrupt"),
        (
            build_workbook([SACKMANN_COLUMNS, [1]], [TENNISMYLIFE_COLUMNS, [1]]),
            "both contain a table",
        ),
    ],
    ids=["empty", "encoding", "gzip", "quote", "archive", "truncated workbook", "two tables"],
)
def test_invalid_file_raises_input_error_with_cause_and_prints_nothing(
    data, expected_message, capfd
):
    with pytest.raises(InputError, match=expected_message):
        parse_rows_without_lines(data)
    assert capfd.readouterr() == ("", "")


def test_workbook_conversion_past_timeout_raises_input_error(monkeypatch):
    monkeypatch.setattr(workbook, "TIMEOUT_SECONDS", 0)
    with pytest.raises(InputError, match="timed out after 0 s"):
        parse_table("a.xlsx", build_workbook([["a", "b"]]))


ARBITRARY_CELLS = st.one_of(
    st.text(max_size=12),
    st.text("0123456789-./:,() []e²٣", max_size=14),
    st.sampled_from(["", "nan", "inf", "1e99", "9" * 5000, "18770101", "20991231", "RET", "RR"]),
    st.sampled_from([str(cell) for cell in ROWS[3].values()]),
)


def assert_consistent_results_or_input_error(data):
    """Parse, clean and serialize `data`; any exception other than InputError fails the test."""
    with suppress(InputError):
        contents = parse_contents(parse_table("a.csv", data), NOW)
        if isinstance(contents, ResultsFile):
            sackmann_file = parse_csv(format_csv(ROWS, SACKMANN_COLUMNS))
            cleaned = clean_results(Tour.ATP, [contents, sackmann_file])
        else:
            cleaned = clean_results(Tour.ATP, [parse_csv(RESULTS_CSV)], contents)
        results, player_ids = cleaned.results, {player.id for player in cleaned.players}
        assert len(player_ids) == len(cleaned.players)
        assert all(len({result.winner_id, result.loser_id} & player_ids) == 2 for result in results)
        assert deserialize_results(map(serialize_result, results)) == results


@given(st.sampled_from([RESULTS_CSV, PLAYERS_CSV]), st.data())
def test_arbitrary_cells_give_consistent_results_or_input_error(text, data):
    rows, output = list(csv.reader(text.splitlines())), io.StringIO()
    indexes = st.tuples(st.sampled_from(range(1, len(rows))), st.sampled_from(range(len(rows[0]))))
    replacements = data.draw(st.dictionaries(indexes, ARBITRARY_CELLS, min_size=5))
    for (row_index, column_index), cell in replacements.items():
        rows[row_index][column_index] = cell
    csv.writer(output).writerows(rows)
    assert_consistent_results_or_input_error(output.getvalue().encode())


@given(st.integers(0, len(RESULTS_CSV)), st.integers(0, 300), st.binary(max_size=20))
def test_corrupted_bytes_give_consistent_results_or_input_error(offset, length, replacement):
    data = RESULTS_CSV.encode()
    assert_consistent_results_or_input_error(data[:offset] + replacement + data[offset + length :])


@given(ARBITRARY_CELLS)
def test_arbitrary_cell_gives_valid_value_or_input_error(cell):
    assert (parse_count(cell) or 0) >= 0
    assert abs(parse_decimal(cell) or 0) < float("inf")
    score = parse_final_score(cell)
    assert not (score.error and score.sets)
    with suppress(InputError):
        assert parse_dates([cell]).keys() == {cell}


OVERSIZED_FILE_BY_MESSAGE = {
    "larger than 60 MB": lambda: b"a,b\n" * (table.MAX_FILE_BYTES // 4 + 1),
    "more than 300,000 lines": lambda: b"a,b\n" * (table.MAX_LINES + 1),
    "longer than 100,000 characters": lambda: b"a," * table.MAX_LINE_LENGTH,
    "more than 256 columns": lambda: b"x," * (table.MAX_COLUMNS + 1),
    "larger than 20 MB": lambda: b"PK\x03\x04" + bytes(workbook.MAX_WORKBOOK_BYTES),
    "decompresses to more than": lambda: build_workbook_from_xml(
        " " * workbook.MAX_UNCOMPRESSED_BYTES
    ),
    "more than 2,000 members": lambda: build_zip(dict.fromkeys(map(str, range(2001)), "")),
    "workbook spans more": lambda: build_sparse_workbook("A1", "CV10001"),
    "1,000,000 cells or": lambda: build_workbook_from_xml("<c></c>" * (workbook.MAX_CELLS + 1)),
    "200,000 rows": lambda: build_sparse_workbook("A200001"),
    "20,000,000 characters": lambda: build_workbook([["a" * 30_000] * 10] * 67),
    "more than 50 sheets": lambda: build_workbook(*[[]] * (workbook.MAX_SHEETS + 1)),
    "corrupt, or spans": lambda: build_sparse_workbook("A1", "XFD1048576"),
}
READ_TABLE_WITHIN_1_GB = """
import pathlib, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))
from models.errors import InputError
from scrapers.files.table import read_table
try:
    read_table(pathlib.Path(sys.argv[1]))
except InputError as error:
    print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the memory limit is enforced only on Linux")
@pytest.mark.parametrize("expected_message", OVERSIZED_FILE_BY_MESSAGE)
def test_file_exceeding_limit_is_rejected_within_1_gb_of_memory(expected_message, tmp_path):
    path = tmp_path / "oversized"
    path.write_bytes(OVERSIZED_FILE_BY_MESSAGE[expected_message]())
    command = [sys.executable, "-c", READ_TABLE_WITHIN_1_GB, path]
    assert expected_message in subprocess.check_output(command, cwd=PROJECT_ROOT, text=True)
    path.unlink()
