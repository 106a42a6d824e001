"""Updating results from a fake TennisMyLife site."""

from datetime import UTC, date, datetime, timedelta

import pytest
from typer.testing import CliRunner

from app.cli.main import cli
from app.jobs.import_files import remove_files
from app.jobs.update_results import load_due_source_urls, update_results
from app.ratings.loading import load_rating_set
from app.ratings.rating_set import load_bundled_rating_set
from app.ratings.store import rebuild_ratings
from app.results.updates import load_update_statuses, record_update_attempt
from models.parameters.store import ParameterStore
from models.tennis.types import Tour
from tests.support.feeds.server import respond_with, respond_with_garbage
from tests.support.results_files import (
    CYRIL,
    DARIO,
    GRETA,
    HANNA,
    NOW,
    build_round_robin,
    build_row,
    build_weekly_rows,
    dump_tables,
    format_csv,
    import_valid_paths,
    load_stored_results,
    write_results_file,
)
from tests.support.results_site import FakeResultsSite
from tests.support.server import create_test_client, wait_until

SEASON_ROWS = build_weekly_rows(30, date(2026, 1, 5))
EXTENDED_SEASON_CSV = format_csv([*SEASON_ROWS, build_row(match_date=date(2026, 9, 21))])
THIS_WEEK = date(2026, 10, 5)
NEXT_WEEK = date(2026, 10, 12)
RESULTS_FILES = {
    "2026.csv": SEASON_ROWS,
    "2026_wta.csv": [build_row(GRETA, HANNA, THIS_WEEK)],
    "atp_quali/2025_atp_quali.csv": [build_row(CYRIL, DARIO, round="Q1")],
    "ongoing_tourneys.csv": build_round_robin(3, THIS_WEEK),
}
IGNORED_FILES = dict.fromkeys(("backup/2026.csv", "atp_rankings_2026.csv"), build_round_robin())
ATP_MATCH_COUNT = 34


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setattr("scrapers.http.downloads.MIN_REQUEST_INTERVAL_SECONDS", 0)
    files = {path: format_csv(rows) for path, rows in (RESULTS_FILES | IGNORED_FILES).items()}
    with FakeResultsSite(files) as site:
        yield site


def run_update(database, site, elapsed_days=0):
    return update_results(database, {"tennismylife": site.url}, None, NOW + timedelta(elapsed_days))


def load_status(database):
    with database.read() as connection:
        return load_update_statuses(connection).get("tennismylife")


def rebuild_rating_set(database):
    rebuild_ratings(database, ParameterStore())
    with database.read() as connection:
        return load_rating_set(connection)


def dump_tables_except_status(database):
    return dump_tables(database) | {"result_updates": None}


def test_first_update_downloads_both_tours_and_second_requests_only_file_list(database, site):
    report = run_update(database, site)
    assert site.pop_requested_files() == sorted(RESULTS_FILES)
    assert (report.file_errors, report.tour_totals[Tour.WTA].added_count) == ({}, 1)
    assert len(load_stored_results(database)) == ATP_MATCH_COUNT
    assert rebuild_rating_set(database).get_tour_ratings(Tour.ATP).state.as_of == THIS_WEEK
    assert load_bundled_rating_set().get_tour_ratings(Tour.ATP).state.as_of != THIS_WEEK

    expected = dump_tables_except_status(database)
    assert run_update(database, site, elapsed_days=1).unchanged_file_count == len(RESULTS_FILES)
    assert (site.pop_requested_files(), dump_tables_except_status(database)) == ([], expected)
    status = load_status(database)
    assert (status.changed_at, status.succeeded_at) == (NOW, NOW + timedelta(1))


def test_update_downloads_only_changed_file_and_deletes_removed_row(database, site):
    run_update(database, site)
    site.pop_requested_files()
    site.files["2026.csv"] = format_csv(SEASON_ROWS[1:])
    assert run_update(database, site, elapsed_days=1).tour_totals[Tour.ATP].added_count == -1
    assert site.pop_requested_files() == ["2026.csv"]


@pytest.mark.parametrize(
    ("truncated_csv", "listed_size"),
    [
        pytest.param(format_csv(SEASON_ROWS), len(EXTENDED_SEASON_CSV), id="below listed size"),
        pytest.param(EXTENDED_SEASON_CSV[:-70], None, id="within a row"),
        pytest.param(format_csv(SEASON_ROWS[:-1]), None, id="at a row boundary"),
        pytest.param("", None, id="empty"),
    ],
)
def test_truncated_download_leaves_results_and_ratings_unchanged(
    database, site, truncated_csv, listed_size
):
    run_update(database, site)
    expected = load_stored_results(database), rebuild_rating_set(database).version
    site.files["2026.csv"] = truncated_csv
    if listed_size:
        site.listed_size_by_path["2026.csv"] = listed_size

    assert list(run_update(database, site, elapsed_days=1).file_errors) == ["2026.csv"]
    assert (load_stored_results(database), rebuild_rating_set(database).version) == expected
    assert load_status(database).error.startswith("2026.csv: ")

    site.files["2026.csv"] = EXTENDED_SEASON_CSV
    assert run_update(database, site, elapsed_days=2).tour_totals[Tour.ATP].added_count == 1
    assert load_status(database).error is None


@pytest.mark.parametrize(
    "handler",
    [respond_with(404), respond_with(500), respond_with_garbage],
    ids=["404", "500", "garbage"],
)
def test_failed_download_retains_previous_version_and_other_files_update(
    sqlite_database, site, handler
):
    run_update(sqlite_database, site)
    site.files["2026.csv"] += "\n"
    site.handler_by_path["2026.csv"] = handler
    site.files["ongoing_tourneys.csv"] = format_csv(build_round_robin(4, THIS_WEEK))
    report = run_update(sqlite_database, site, elapsed_days=1)
    assert (list(report.file_errors), report.tour_totals[Tour.ATP].added_count) == (["2026.csv"], 1)


def test_shortened_file_is_accepted_after_previous_version_is_removed(sqlite_database, site):
    run_update(sqlite_database, site)
    site.files["2026.csv"] = format_csv(SEASON_ROWS[:10])
    assert "--forget 2026.csv" in run_update(sqlite_database, site).file_errors["2026.csv"]
    remove_files(sqlite_database, ["2026.csv"], NOW)
    totals = run_update(sqlite_database, site).tour_totals[Tour.ATP]
    assert totals.match_count == ATP_MATCH_COUNT - 20


def test_event_moved_from_ongoing_file_to_season_file_is_counted_once(database, site):
    run_update(database, site)
    site.files["ongoing_tourneys.csv"] = format_csv([build_row(match_date=NEXT_WEEK, score="W/O")])
    totals = run_update(database, site, elapsed_days=1).tour_totals[Tour.ATP]
    assert totals.match_count == ATP_MATCH_COUNT + 1
    site.files["2026.csv"] = format_csv(SEASON_ROWS + build_round_robin(5, THIS_WEEK))
    totals = run_update(database, site, elapsed_days=3).tour_totals[Tour.ATP]
    assert totals.match_count == ATP_MATCH_COUNT + 3


def test_download_supersedes_imported_version(sqlite_database, site, tmp_path):
    match_date = date(2026, 9, 7)
    imported_rows = [*SEASON_ROWS, build_row(CYRIL, match_date=match_date)]
    import_valid_paths(sqlite_database, write_results_file(tmp_path / "2026.csv", imported_rows))
    site.files["2026.csv"] = format_csv([*SEASON_ROWS, build_row(DARIO, match_date=match_date)])
    totals = run_update(sqlite_database, site, elapsed_days=1).tour_totals[Tour.ATP]
    assert totals.match_count == ATP_MATCH_COUNT + 1


def test_missing_file_list_falls_back_to_conditional_requests(sqlite_database, site, monkeypatch):
    monkeypatch.setattr("scrapers.providers.tennismylife.client.FIRST_SEASON", 2025)
    site.has_file_list = False
    report = run_update(sqlite_database, site)
    assert (report.file_count, report.file_errors) == (len(RESULTS_FILES), {})
    report = run_update(sqlite_database, site)
    assert (report.file_count, report.unchanged_file_count) == (0, len(RESULTS_FILES))


def test_429_response_stops_update_and_schedules_retry_after(sqlite_database, site):
    site.handler_by_path = dict.fromkeys(RESULTS_FILES, respond_with(429, Retry_After="7200"))
    expected = {"TennisMyLife": "HTTP 429 Too Many Requests"}
    assert run_update(sqlite_database, site).file_errors == expected
    assert len(site.pop_requested_files()) == 1
    assert load_status(sqlite_database).next_at == NOW + timedelta(hours=2)


def test_consecutive_failures_double_retry_delay_up_to_one_day(sqlite_database):
    delays_minutes = []
    for error in ["unavailable"] * 8 + [None, "unavailable"]:
        record_update_attempt(sqlite_database, "tennismylife", NOW, error)
        delays_minutes.append((load_status(sqlite_database).next_at - NOW) / timedelta(minutes=1))
    assert delays_minutes == [15, 30, 60, 120, 240, 480, 960, 1440, 1440, 15]


def test_update_command_downloads_unless_sources_is_none(site, tmp_path):
    environment = {"NETCORD_DATA_DIR": str(tmp_path), "NETCORD_TENNISMYLIFE_URL": site.url}
    result = CliRunner().invoke(cli, ["update"], env=environment)
    assert "allows no request" in str(result.exception)
    assert site.requests == []
    result = CliRunner().invoke(
        cli, ["update"], env=environment | {"NETCORD_SOURCES": "tennismylife"}
    )
    assert (result.exit_code, result.stdout.splitlines()[0]) == (0, "Read 35 rows in 4 files.")


@pytest.mark.slow
def test_service_updates_at_first_start_and_then_daily(database_url, site, monkeypatch):
    monkeypatch.setattr("app.jobs.update_results.START_DELAY_SECONDS", 0.05)
    monkeypatch.setattr("app.jobs.update_results.CHECK_INTERVAL_SECONDS", 0.05)
    monkeypatch.setattr("app.ratings.provider.REFRESH_INTERVAL_SECONDS", 0.05)
    settings = {"sources": "tennismylife", "tennismylife_url": site.url}

    def get_ratings_date():
        return client.get("/api/v1/ratings?tour=atp").json()["as_of"]

    with create_test_client(database_url, **settings) as client:
        wait_until(lambda: get_ratings_date() == str(THIS_WEEK), "the first update")
        wait_until(lambda: load_status(client.app.state.service.database), "the update status")
    assert site.pop_requested_files() == sorted(RESULTS_FILES)

    site.files["ongoing_tourneys.csv"] = format_csv([build_row(match_date=NEXT_WEEK)])
    with create_test_client(database_url, **settings) as client:
        database = client.app.state.service.database
        assert not load_due_source_urls(database, client.app.state.service.settings)
        record_update_attempt(database, "tennismylife", datetime.now(UTC) - timedelta(1), None)
        wait_until(lambda: get_ratings_date() == str(NEXT_WEEK), "the next daily update")
    assert site.pop_requested_files() == ["ongoing_tourneys.csv"]
