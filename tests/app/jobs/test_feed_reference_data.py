"""The real lower levels of 2024-25, arriving only through a loopback rendering of the feed.

By default this uses three weeks of the WTA. `--full` measures the figures in docs/accuracy.md.
"""

import re
from datetime import UTC, date, datetime

import pytest

from app.backtest.options import BacktestOptions
from app.backtest.pre_match import run_pre_match_backtest
from app.jobs.update_results import update_results
from app.results.reader import load_players, load_results
from app.storage.schema import open_database
from models.events.calendar import MINOR_LEVELS
from models.events.rules import QUALIFYING_ROUNDS
from models.parameters.store import ParameterStore
from models.tennis.types import ModelName, Tour
from scrapers.files.table import read_table
from tests.support.results_files import import_valid_paths
from tests.support.valuebetennis import FakeFeedSite, render_feed

FEED_START, FEED_END = date(2024, 1, 1), date(2025, 12, 31)
NOW = datetime(2027, 1, 1, tzinfo=UTC)
DIRECTORY_BY_TOUR = {Tour.ATP: "tennismylife", Tour.WTA: "sackmann_wta"}


def pytest_generate_tests(metafunc):
    full_cases = [(Tour.WTA, range(2000, 2026)), (Tour.ATP, range(2023, 2026))]
    cases = full_cases if metafunc.config.getoption("--full") else [(Tour.WTA, [2024])]
    metafunc.parametrize(("tour", "seasons"), cases, ids=[tour for tour, _ in cases])


def find_files(directory, seasons):
    paths = directory.rglob("*.csv*")
    return [path for path in paths if any(map(path.name.count, map(str, seasons)))]


def write_excerpt(path, output_directory):
    """Copy the events that start from 1 to 19 April 2024."""
    header, *lines = read_table(path).text.splitlines()
    output_path = output_directory / path.name.removesuffix(".gz")
    selected_lines = [line for line in lines if re.search(r",202404[01]\d,", line)]
    output_path.write_text("\n".join((header, *selected_lines)), encoding="utf-8")
    return output_path


def compute_log_loss(database, tour):
    excluded_levels = frozenset(("team", "challenger", "itf", "qualifying"))
    options = BacktestOptions(
        [ModelName.NETCORD], ParameterStore(), FEED_START, FEED_END, excluded_levels
    )
    with database.read() as connection:
        [summary] = run_pre_match_backtest(connection, tour, options).summaries
    return summary.models[ModelName.NETCORD].log_loss.value


@pytest.mark.slow
def test_feed_replaces_lower_level_files_without_duplicates(
    tour, seasons, reference_directory, tmp_path, is_full_run
):
    data_directory = reference_directory / "data"
    tour_paths = find_files(data_directory / "results" / DIRECTORY_BY_TOUR[tour], seasons)
    lower_paths = find_files(data_directory / "lower_levels" / tour, seasons)
    if not is_full_run:
        tour_paths = [write_excerpt(path, tmp_path) for path in tour_paths]
        lower_paths = [write_excerpt(path, tmp_path) for path in lower_paths]
    is_scored = is_full_run and tour is Tour.WTA
    with open_database(f"sqlite:///{tmp_path / 'full.db'}") as database:
        import_valid_paths(database, *tour_paths, *lower_paths, now=NOW)
        with database.read() as connection:
            expected_results = load_results(connection, tour, FEED_START)
            feed = render_feed({tour: (expected_results, load_players(connection, tour))})
        expected_log_loss = is_scored and compute_log_loss(database, tour)

    earlier_paths = [path for path in lower_paths if not re.search("202[45]", path.name)]
    with (
        open_database(f"sqlite:///{tmp_path / 'feed.db'}") as database,
        FakeFeedSite(feed.format_seasons()) as site,
    ):
        import_valid_paths(database, *tour_paths, *earlier_paths, now=NOW)
        assert update_results(database, {"valuebetennis": site.url}, None, NOW).file_errors == {}
        with database.read() as connection:
            results = load_results(connection, tour, date(2023, 12, 1))
        log_loss = is_scored and compute_log_loss(database, tour)

    # The opening odds identify the row that each stored result came from.
    stored_by_odds = {result.winner_opening_odds: result for result in results}
    pairs = [
        (source, stored_by_odds.get(float(row[f"cote{side}_ouverture"])))
        for row, source in zip(feed.rows, feed.source_results, strict=True)
        if source and source.level not in MINOR_LEVELS and source.round not in QUALIFYING_ROUNDS
        for side in [1 if row["vainqueur_id"] == row["joueur1_id"] else 2]
    ]
    linked = [(source, stored) for source, stored in pairs if stored and not stored.source]
    duplicate_count = sum(bool(stored and stored.source) for _, stored in pairs)
    print(f"{tour}: {len(pairs)} tour matches, {len(linked)} linked, {duplicate_count} duplicated")
    assert duplicate_count < 0.002 * len(pairs)
    assert len(linked) > 0.99 * len(pairs)
    assert [source for source, stored in linked if source.score != stored.score] == []
    assert sum(bool(result.source) for result in results) > len(pairs)
    if is_scored:
        print(f"Log loss: {log_loss:.5f}; on the full history: {expected_log_loss:.5f}")
        assert log_loss == pytest.approx(expected_log_loss, abs=0.001)
