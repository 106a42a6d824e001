"""Importing files into SQLite and PostgreSQL."""

import csv
import os
import threading
from datetime import date, timedelta

import pytest
from sqlalchemy import inspect
from typer.testing import CliRunner

from app.cli.main import cli
from app.jobs import import_files
from app.jobs.import_files import import_paths, remove_files
from app.results import replacement
from app.results.import_lock import acquire_import_lock
from app.results.import_report import NullProgressReporter
from app.results.indexes import defer_indexes
from app.results.reader import (
    PENDING_FINGERPRINT,
    load_fingerprints,
    load_head_to_head,
    load_player_redirect,
    load_player_results,
    load_results,
)
from app.storage.database import Lock, StorageError
from app.storage.schema import open_database
from app.storage.tables.results import results
from models.errors import InputError
from models.tennis.types import Tour
from tests.support.results_files import (
    ARVO,
    BRUNO,
    CYRIL,
    GRETA,
    HANNA,
    JUNE,
    NOW,
    SACKMANN_COLUMNS,
    SERVE_COUNTS,
    build_round_robin,
    build_row,
    build_weekly_rows,
    clean_rows,
    dump_tables,
    import_valid_paths,
    load_stored_players,
    load_stored_results,
    write_results_file,
)

TOMORROW = NOW + timedelta(1)


@pytest.fixture
def input_directory(tmp_path):
    """Six ATP matches and a duplicate, one WTA match, a player list, odds and two other files."""
    directory = tmp_path / "results"
    write_results_file(
        directory / "2025.csv", [*build_round_robin(**SERVE_COUNTS), *build_round_robin(1)]
    )
    write_results_file(
        directory / "more" / "wta_matches_2025.csv", [build_row(GRETA, HANNA)], SACKMANN_COLUMNS
    )
    (directory / "players.csv").write_text(
        '"id","player","birthdate"\n"Q001","Arvo Quillow","19950112"'
    )
    (directory / "odds.csv").write_text(
        "date,player1,player2,odds1,odds2\n2025-03-04,A,B,1.5,2.6\n"
    )
    (directory / "notes.txt").write_text("Downloaded in August")
    (directory / "._2025.csv").write_bytes(b"\x00\x05\x16\x07\xff")
    return directory


def test_directory_is_imported_recursively_with_layouts_detected(database, input_directory):
    report = import_valid_paths(database, input_directory)
    assert report.tour_totals == {Tour.ATP: (6, 6, 6), Tour.WTA: (1, 1, 2)}
    assert (report.file_count, report.added_odds_count) == (4, 1)
    assert list(report.skipped_files) == ["results/notes.txt"]
    assert [(label, issue.line) for label, issue in report.rejected_rows] == [
        ("results/2025.csv", 8)
    ]
    assert load_stored_results(database) == clean_rows(build_round_robin(**SERVE_COUNTS)).results
    assert load_stored_players(database)["atp-arvo-quillow"].born == date(1995, 1, 12)


def test_repeated_import_changes_no_row(database, input_directory):
    write_results_file(input_directory / "older" / "2025.csv", build_round_robin(3))
    import_valid_paths(database, input_directory)
    expected = dump_tables(database)
    report = import_valid_paths(database, input_directory, now=TOMORROW)
    assert dump_tables(database) == expected
    assert [totals.added_count for totals in report.tour_totals.values()] == [0, 0]
    assert report.added_odds_count == 0


def test_results_are_independent_of_import_order(database, tmp_path):
    path_a = write_results_file(
        tmp_path / "a.csv", [*build_weekly_rows(3), build_row(CYRIL, match_date=JUNE)]
    )
    path_b = write_results_file(
        tmp_path / "b.csv", [build_row(BRUNO, ARVO), build_row(ARVO._replace(name=CYRIL.name))]
    )
    results_per_order = []
    for paths in (path_a, path_b), (path_b, path_a):
        for path in paths:
            import_valid_paths(database, path)
        results_per_order.append(load_stored_results(database))
        remove_files(database, ["a.csv", "b.csv"], NOW)
        assert load_stored_results(database) == []
    assert results_per_order[0] == results_per_order[1] != []


def test_corrected_version_replaces_file_and_shorter_version_removes_nothing(database, tmp_path):
    path, rows = tmp_path / "2025.csv", build_weekly_rows(3)
    expected_winner_ids = ["atp-bruno-zarnet", "atp-arvo-quillow", "atp-arvo-quillow"]
    import_valid_paths(database, write_results_file(path, rows))
    import_valid_paths(
        database, write_results_file(path, [build_row(BRUNO, ARVO), *rows[1:]]), now=TOMORROW
    )
    assert [result.winner_id for result in load_stored_results(database)] == expected_winner_ids
    import_valid_paths(database, write_results_file(path, rows[:1]), now=TOMORROW + timedelta(1))
    assert [result.winner_id for result in load_stored_results(database)] == expected_winner_ids


def test_same_code_on_both_tours_is_two_players(database, tmp_path):
    atp_path = write_results_file(tmp_path / "men.csv", [build_row(ARVO._replace(id=GRETA.id))])
    wta_path = write_results_file(tmp_path / "wta.csv", [build_row(GRETA, HANNA)])
    import_valid_paths(database, atp_path, wta_path)
    assert {"atp-arvo-quillow", "wta-greta-ulfanek"} < load_stored_players(database).keys()


def test_file_with_undetectable_tour_requires_tour_option(database, tmp_path):
    path = write_results_file(tmp_path / "club.csv", [build_row(GRETA, HANNA)])
    assert "pass --tour" in import_paths(database, [path], NOW).file_errors[str(path)]
    assert list(import_valid_paths(database, path, tour=Tour.WTA).tour_totals) == [Tour.WTA]


def test_tour_in_file_name_overrides_atp_style_player_codes(sqlite_database, tmp_path):
    path = write_results_file(
        tmp_path / "club_wta.csv", [build_row(GRETA._replace(id="P001"), HANNA)]
    )
    assert list(import_valid_paths(sqlite_database, path).tour_totals) == [Tour.WTA]


def test_bundled_player_determines_tour_and_retains_id(database, tmp_path):
    bundled_player = GRETA._replace(name="Iga Świątek", birth_date=date(2001, 5, 31))
    path = write_results_file(tmp_path / "club.csv", [build_row(bundled_player, HANNA)])
    assert "on the WTA tour" in import_paths(database, [path], NOW, Tour.ATP).file_errors[str(path)]
    import_valid_paths(database, path)
    assert load_stored_results(database, Tour.WTA)[0].winner_id == "wta-iga-swiatek"


def test_merged_player_id_redirects_to_retained_id(database, tmp_path):
    rows = [
        build_row(ARVO._replace(birth_date=None)),
        build_row(ARVO._replace(id="Q900", name="Arvo Quillow Moss"), match_date=JUNE),
    ]
    import_valid_paths(database, write_results_file(tmp_path / "a.csv", rows))
    assert len(load_stored_players(database)) == 3
    import_valid_paths(
        database, write_results_file(tmp_path / "b.csv", [build_row(match_date=date(2025, 9, 1))])
    )
    [retained_id] = {result.winner_id for result in load_stored_results(database)}
    [merged_id] = {"atp-arvo-quillow", "atp-arvo-quillow-moss"} - {retained_id}
    with database.read() as connection:
        assert load_player_redirect(connection, merged_id) == retained_id


def test_player_results_and_head_to_head_are_most_recent_first(database, tmp_path):
    rows = [*build_weekly_rows(10), build_row(CYRIL, ARVO, JUNE)]
    import_valid_paths(database, write_results_file(tmp_path / "a.csv", rows))
    expected = load_stored_results(database)[::-1]
    with database.read() as connection:
        assert (
            load_player_results(connection, "atp-arvo-quillow", limit=3, offset=2) == expected[2:5]
        )
        assert load_head_to_head(connection, "atp-arvo-quillow", "atp-cyril-oxbard") == expected[:1]
        assert load_results(connection, Tour.ATP, since=JUNE) == expected[:1]


def test_failed_import_keeps_previous_fingerprint_and_is_completed_from_stored_files(
    database, tmp_path, monkeypatch
):
    def raise_storage_error(*_args, **_kwargs):
        raise StorageError("the disk is full")

    import_valid_paths(database, write_results_file(tmp_path / "a.csv", build_weekly_rows(2)))
    with database.read() as connection:
        expected = load_fingerprints(connection, Tour.ATP) | {"files": PENDING_FINGERPRINT}
    path = write_results_file(tmp_path / "b.csv", build_round_robin(match_date=JUNE))
    with monkeypatch.context() as patch, pytest.raises(StorageError):
        patch.setattr(replacement, "link_all_matches", raise_storage_error)
        import_valid_paths(database, path)
    with database.read() as connection:
        assert load_fingerprints(connection, Tour.ATP) == expected
    import_valid_paths(database)
    with database.read() as connection:
        assert load_fingerprints(connection, Tour.ATP)["published"] != expected["published"]
    assert len(load_stored_results(database)) == 8


def list_result_indexes(database):
    with database.read() as connection:
        return [index["name"] for index in inspect(connection).get_indexes(results.name)]


@pytest.mark.parametrize("cpu_count", [1, 2])
def test_import_by_tour_equals_joint_import_despite_misleading_file_names(
    database, tmp_path, monkeypatch, cpu_count
):
    directory = tmp_path / "files"
    women = GRETA._replace(name="Iga Świątek", birth_date=date(2001, 5, 31)), HANNA
    write_results_file(directory / "2024.csv", build_weekly_rows(2) * 2)
    write_results_file(directory / "2024_wta.csv", [build_row(*women, score="?")])
    write_results_file(directory / "women.csv", [build_row(*women, JUNE)])
    (directory / "empty_wta.csv").write_bytes(b"")
    expected_indexes = list_result_indexes(database)
    with open_database(f"sqlite:///{tmp_path}/serial.db") as serial_database:
        expected_report = import_paths(serial_database, [directory], NOW)
        expected_tables = dump_tables(serial_database)

    monkeypatch.setattr(import_files, "_MIN_LARGE_TOUR_RESULTS", 0)
    monkeypatch.setattr(os, "process_cpu_count", lambda: cpu_count)
    assert import_paths(database, [directory], NOW) == expected_report
    tables = dump_tables(database)
    for name in "results", "result_summaries", "players", "result_fingerprints":
        assert tables[name] == expected_tables[name]
    assert list_result_indexes(database) == expected_indexes


def test_import_creates_indexes_that_killed_import_dropped(database):
    expected = list_result_indexes(database)
    with defer_indexes(database):
        assert len(list_result_indexes(database)) == 1
        import_valid_paths(database)
        assert list_result_indexes(database) == expected


def test_indexes_of_published_results_are_not_deferred(sqlite_database, tmp_path):
    import_valid_paths(sqlite_database, write_results_file(tmp_path / "a.csv", [build_row()]))
    expected = list_result_indexes(sqlite_database)
    with defer_indexes(sqlite_database):
        assert list_result_indexes(sqlite_database) == expected


def test_import_lock_blocks_second_import_but_no_other_writer(database, tmp_path):
    is_waiting = threading.Event()

    class WaitDetector(NullProgressReporter):
        def start_stage(self, description, total):
            if description.startswith("Waiting"):
                is_waiting.set()

    path = write_results_file(tmp_path / "a.csv", build_weekly_rows(2))
    thread = threading.Thread(
        target=import_paths, args=(database, [path], NOW, None, WaitDetector())
    )
    with acquire_import_lock(database, on_wait=pytest.fail):
        thread.start()
        assert is_waiting.wait(60)
        for lock in set(Lock) - {Lock.IMPORT}:
            with database.write(lock):
                pass
        assert load_stored_results(database) == []
    thread.join()
    assert len(load_stored_results(database)) == 2


@pytest.mark.parametrize(
    ("name", "expected_message"), [("missing", "no such file"), ("", "contains no .csv")]
)
def test_missing_path_or_empty_directory_raises_input_error(
    sqlite_database, tmp_path, name, expected_message
):
    with pytest.raises(InputError, match=expected_message):
        import_paths(sqlite_database, [tmp_path / name], NOW)


def test_import_command_prints_report_and_exits_1_on_invalid_file(input_directory, tmp_path):
    def run_import(*arguments):
        environment = {"NETCORD_DATA_DIR": str(tmp_path)}
        return CliRunner().invoke(cli, ["import", *map(str, arguments)], env=environment)

    write_results_file(
        input_directory / "more" / "2024.csv", [build_row(match_date=JUNE, score="=1+1")]
    )
    (input_directory / "empty.csv").write_bytes(b"")
    result = run_import(input_directory, "--report", tmp_path / "report.csv")
    assert (result.exit_code, result.stderr) == (1, "Error: results/empty.csv: the file is empty\n")
    assert "ATP: 7 matches (7 new), 6 players." in result.stdout
    assert "8 new players:\n  Arvo Quillow (atp-arvo-quillow)\n" in result.stdout
    assert "results/2025.csv, line 8: Arvo Quillow v Bruno Zarnet, Northport" in result.stdout
    with (tmp_path / "report.csv").open() as report:
        rows = [row[:4] for row in csv.reader(report)]
        assert [row[2:] for row in rows if "new player" in row] == [["kept", "new player"]] * 8
        assert [row for row in rows if "new player" not in row] == [
            ["file", "line", "action", "reason"],
            ["results/2025.csv", "8", "set aside", "listed already"],
            ["results/more/2024.csv", "2", "kept", "unreadable score: margin dropped"],
        ]
    assert "ATP: 6 matches (1 fewer)" in run_import("--forget", "2024.csv").stdout
    assert "no results file with this name" in run_import("--forget", "2024.csv").stderr
