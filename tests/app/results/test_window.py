"""Cleaning only the latest weeks gives what cleaning every file gives."""

from dataclasses import replace
from datetime import date, timedelta

import pytest

from app.results import importer, window
from app.results.cleaning.steps import clean_results
from app.storage.schema import open_database
from tests.support.results_files import (
    ARVO,
    BRUNO,
    CYRIL,
    MONDAY,
    NOW,
    build_row,
    build_weekly_rows,
    import_valid_paths,
    load_stored_players,
    load_stored_results,
    write_results_file,
)

# The recent rows have a wrong age for BRUNO, which only the whole history corrects.
ROWS = build_weekly_rows(40)
ROWS[32:] = (row | {"loser_age": 40} for row in ROWS[32:])
NEXT_MONDAY = MONDAY + timedelta(weeks=40)
NEW_ROW = build_row(BRUNO, ARVO, NEXT_MONDAY, winner_age=40)
NAMESAKE = ARVO._replace(id="Q999", birth_date=date(2005, 1, 1))
RENAMED = ARVO._replace(name="Arvo Tannenbaum")


@pytest.mark.parametrize(
    ("new_rows", "elapsed_days", "is_window"),
    [
        pytest.param([*ROWS, NEW_ROW], 1, True, id="new result"),
        pytest.param([*ROWS, build_row(CYRIL, ARVO, NEXT_MONDAY)], 1, True, id="new player"),
        pytest.param([*ROWS[:-1], ROWS[-1] | {"score": "6-0 6-0"}], 1, True, id="recent score"),
        pytest.param([ROWS[0] | {"score": "6-0 6-0"}, *ROWS[1:]], 1, False, id="old score"),
        pytest.param(
            [*ROWS[:-1], build_row(BRUNO, ARVO, NEXT_MONDAY - timedelta(7))],
            1,
            False,
            id="other winner",
        ),
        pytest.param([*ROWS, build_row(NAMESAKE, BRUNO, NEXT_MONDAY)], 1, False, id="namesake"),
        pytest.param(
            [*ROWS, build_row(RENAMED._replace(id="T1"), BRUNO, NEXT_MONDAY)],
            1,
            False,
            id="other surname",
        ),
        pytest.param([*ROWS, NEW_ROW], 15, False, id="full cleaning due"),
    ],
)
def test_update_equals_fresh_import(tmp_path, monkeypatch, new_rows, elapsed_days, is_window):
    row_counts, outcomes = [], []

    def clean_and_count(tour, files, *arguments):
        files = list(files)
        row_counts.append(sum(len(file.rows) for file in files))
        return clean_results(tour, files, *arguments)

    monkeypatch.setattr(window, "MIN_RESULT_COUNT", 1)
    monkeypatch.setattr(importer, "clean_results", clean_and_count)
    monkeypatch.setattr("app.jobs.import_files.load_bundled_players", list)
    for name, versions in ("fresh", [new_rows]), ("updated", [ROWS, new_rows]):
        with open_database(f"sqlite:///{tmp_path}/{name}.db") as database:
            for index, rows in enumerate(versions):
                path = write_results_file(tmp_path / "atp.csv", rows)
                import_valid_paths(database, path, now=NOW + timedelta(index * elapsed_days))
            # A window retains the stored estimates of the birth dates.
            players = [replace(p, born=None) for p in load_stored_players(database).values()]
            outcomes.append((load_stored_results(database), players))
    assert outcomes[0] == outcomes[1]
    assert (row_counts[-1] < len(ROWS) / 2) == is_window


def test_earlier_namesake_without_age_does_not_reject_window(
    sqlite_database, tmp_path, monkeypatch
):
    namesake = ARVO._replace(id="Q999", birth_date=None, ioc="PER")
    rows, path = (
        [build_row(namesake, CYRIL, MONDAY - timedelta(weeks=1)), *ROWS],
        tmp_path / "a.csv",
    )
    monkeypatch.setattr(window, "MIN_RESULT_COUNT", 1)
    import_valid_paths(sqlite_database, write_results_file(path, rows))
    expected_ids = load_stored_players(sqlite_database).keys()
    monkeypatch.delattr(importer.ResultsImporter, "_rebuild_results")
    import_valid_paths(sqlite_database, write_results_file(path, [*rows, NEW_ROW]))
    assert load_stored_players(sqlite_database).keys() == expected_ids
    assert len(expected_ids) == 4
