"""Importing the publishers' real files."""

import shutil
from collections import Counter

import pytest
from sqlalchemy import make_url

from app.storage.schema import open_database
from models.tennis.types import Surface, Tour
from tests.support.results_files import dump_tables, import_valid_paths, load_stored_results

pytestmark = pytest.mark.slow


@pytest.fixture
def reference_database_copy(reference_database_url, tmp_path):
    path = shutil.copy(make_url(reference_database_url).database, tmp_path / "reference.db")
    with open_database(f"sqlite:///{path}") as database:
        yield database


@pytest.fixture
def other_layouts_directory(reference_directory):
    return reference_directory / "data" / "other_layouts"


def test_reference_import_has_expected_match_and_player_counts(reference_results):
    counts = {
        tour: (len(results), len(players)) for tour, (results, players) in reference_results.items()
    }
    assert counts == {Tour.ATP: (182_118, 5_159), Tour.WTA: (71_419, 2_835)}


@pytest.mark.parametrize("tour", Tour)
def test_no_player_occurs_twice_in_one_knockout_round(reference_results, tour):
    results, _ = reference_results[tour]
    match_counts = Counter(
        (result.event_id, result.round, player_id)
        for result in results
        if result.round != "RR"
        for player_id in (result.winner_id, result.loser_id)
    )
    assert max(match_counts.values()) == 1


def test_known_publisher_errors_are_repaired(reference_results):
    results, players = reference_results[Tour.ATP]
    player_by_id = {player.id: player for player in players}
    assert player_by_id["atp-dusan-lajovic"].other_names == ()
    assert player_by_id["atp-federico-arnaboldi"].country == "ITA"
    assert player_by_id["atp-miguel-tobon"].last_played.year == 2001
    assert player_by_id["atp-miguel-tobon-2006"].matches == 40

    def get_event_results(event_id):
        return [result for result in results if result.event_id == event_id]

    assert len(get_event_results("atp-2026-2955")) == 31  # Alicante, which is published twice.
    assert {result.tournament for result in get_event_results("atp-2026-416")} == {"Rome Masters"}
    assert {result.surface for result in get_event_results("atp-2025-8996")} == {Surface.CLAY}


def test_repeated_reference_import_changes_no_row(reference_database_copy, reference_directory):
    expected = dump_tables(reference_database_copy)
    report = import_valid_paths(reference_database_copy, reference_directory / "data" / "results")
    assert report.unchanged_file_count == 90
    assert dump_tables(reference_database_copy) == expected


def test_same_season_from_second_publisher_adds_under_half_a_percent(
    request, is_full_run, reference_directory, other_layouts_directory
):
    if is_full_run:
        database = request.getfixturevalue("reference_database_copy")
    else:
        database = request.getfixturevalue("sqlite_database")
        directory = reference_directory / "data" / "results" / "tennismylife"
        import_valid_paths(database, *directory.glob("202[234].csv"))
    report = import_valid_paths(database, other_layouts_directory / "atp_matches_2023.csv")
    assert 0 <= report.tour_totals[Tour.ATP].added_count < 0.005 * report.row_count


def test_sackmann_season_imports_at_least_98_percent_of_rows(database, other_layouts_directory):
    report = import_valid_paths(database, other_layouts_directory / "atp_matches_2023.csv")
    assert len(load_stored_results(database)) >= 0.98 * report.row_count > 2_900


def test_tennismylife_wta_files_are_detected_as_wta(database, other_layouts_directory):
    paths = (other_layouts_directory / name for name in ("2025_wta.csv", "2026_wta.csv"))
    report = import_valid_paths(database, *paths)
    assert list(report.tour_totals) == [Tour.WTA]
    expected_count = report.row_count - len(report.rejected_rows)
    assert len(load_stored_results(database, Tour.WTA)) == expected_count > 0
