"""Valuebetennis's files in `import` and `update`, in every order of arrival."""

from datetime import UTC, date, datetime, timedelta
from itertools import count, product
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from app.cli.main import cli
from app.jobs.import_files import import_paths, remove_files
from app.jobs.update_results import update_results
from app.results.reader import load_player_redirects
from app.results.updates import load_update_status, load_update_statuses
from models.tennis.types import Tour
from tests.support.feeds.server import FakeResponse
from tests.support.results_files import (
    NOW,
    FakePlayer,
    build_row,
    dump_tables,
    format_csv,
    import_valid_paths,
    load_stored_players,
    load_stored_results,
    write_results_file,
)
from tests.support.results_site import FakeResultsSite
from tests.support.server import create_test_client, wait_until
from tests.support.valuebetennis import FakeFeedSite, build_feed_row, format_feed

FILE_NAME = "valuebetennis-matchs-2026.csv"
START = date(2026, 9, 7)
SUFFIXES = ("low", "net", "ard", "ubi", "ansk", "esso")
SURNAMES = list(map("".join, product(("Quil", "Zar", "Oxb", "Vex"), SUFFIXES)))
PLAYERS = [
    FakePlayer(f"Q{index:03}", f"Arvo {surname}", date(1980 + index, 1, 1))
    for index, surname in enumerate(SURNAMES)
]
PAIRS = list(zip(PLAYERS[::2], PLAYERS[1::2], strict=True))
TOUR_ROWS = [build_row(winner, loser, START) for winner, loser in PAIRS]


def build_feed_rows(pairs=PAIRS, day=START + timedelta(1), **cells):
    cells = {"categorie": "Main tour", "cote1_cloture": 1.5, "cote2_cloture": 2.7} | cells
    return [build_feed_row(winner[:2], loser[:2], day, **cells) for winner, loser in pairs]


WOMENS_ROW = build_feed_row(
    (501, "Greta Ulfanek"), (502, "Hanna Wendlow"), START, genre="wta", categorie="Challenger"
)
FEED_ROWS = [WOMENS_ROW, *build_feed_rows()]
SHUFFLED_ROWS = [
    WOMENS_ROW | {"score": "6-0 6-0"},
    *(
        row | {"joueur2": other["joueur2"], "joueur2_id": other["joueur2_id"]}
        for row, other in zip(FEED_ROWS[1:], FEED_ROWS[2:] + FEED_ROWS[1:2], strict=True)
    ),
]


@pytest.fixture(autouse=True)
def _disable_request_interval(monkeypatch):
    monkeypatch.setattr("scrapers.http.downloads.MIN_REQUEST_INTERVAL_SECONDS", 0)


@pytest.fixture
def _no_bundled_players(monkeypatch):
    """Indexing the bundled players takes most of a small import's time."""
    for module in "import_files", "update_results":
        monkeypatch.setattr(f"app.jobs.{module}.load_bundled_players", list)


@pytest.fixture
def results_site():
    with FakeResultsSite({"2026.csv": format_csv(TOUR_ROWS)}) as site:
        yield site


@pytest.fixture
def feed_site():
    with FakeFeedSite({2026: format_feed(FEED_ROWS)}) as site:
        yield site


@pytest.fixture
def run_update(sqlite_database, results_site, feed_site, _no_bundled_players):
    urls = {"tennismylife": results_site.url, "valuebetennis": feed_site.url}

    hours = count()

    def run(*names):
        now = NOW + timedelta(hours=next(hours))
        return update_results(sqlite_database, {key: urls[key] for key in names or urls}, None, now)

    return run


def list_odds_and_sources(database):
    return [(result.winner_closing_odds, result.source) for result in load_stored_results(database)]


def dump_history(database):
    return dump_tables(database) | {"result_updates": None}


def test_feed_before_tennismylife_ends_with_one_copy_of_each_match(
    sqlite_database, run_update, feed_site
):
    respelled = FEED_ROWS[1] | {"joueur1": "Kit Quillow"}
    feed_site.text_by_season[2026] = format_feed([respelled, *FEED_ROWS[2:]])
    assert run_update("valuebetennis").file_errors == {}
    assert list_odds_and_sources(sqlite_database) == [(1.5, "valuebetennis")] * 12
    first_ids = set(load_stored_players(sqlite_database))

    assert run_update("tennismylife").file_errors == {}
    assert list_odds_and_sources(sqlite_database) == [(1.5, None)] * 12
    assert first_ids ^ set(load_stored_players(sqlite_database)) == {
        "atp-kit-quillow",
        "atp-arvo-quillow",
    }
    with sqlite_database.read() as connection:
        assert load_player_redirects(connection) == {"atp-kit-quillow": "atp-arvo-quillow"}


def test_unchanged_file_is_not_downloaded_or_stored_again(sqlite_database, run_update):
    assert run_update().tour_totals[Tour.ATP].match_count == 12
    history = dump_history(sqlite_database)
    report = run_update()
    assert (report.file_count, report.unchanged_file_count) == (0, 2)
    assert dump_history(sqlite_database) == history


def test_grown_and_edited_file_replaces_previous_version(sqlite_database, run_update, feed_site):
    run_update()
    corrected = WOMENS_ROW | {"vainqueur_id": 502, "score": "3-6 3-6"}
    later_rows = build_feed_rows(PAIRS[:1], START + timedelta(15), categorie="ITF")
    feed_site.text_by_season[2026] = format_feed([corrected, *FEED_ROWS[2:], *later_rows])
    assert run_update().row_count == 2
    [result] = load_stored_results(sqlite_database, Tour.WTA)
    assert (result.winner_id, result.score, result.level) == (
        "wta-hanna-wendlow",
        "6-3 6-3",
        "challenger",
    )
    assert sorted(list_odds_and_sources(sqlite_database), key=str) == [
        (1.5, "valuebetennis"),
        *[(1.5, None)] * 11,
        (None, None),
    ]


def test_daily_changes_of_either_source_clean_only_latest_weeks(
    sqlite_database, run_update, results_site, feed_site, monkeypatch
):
    monkeypatch.setattr("app.results.window.MIN_RESULT_COUNT", 1)
    run_update()
    monkeypatch.delattr("app.results.importer.ResultsImporter._rebuild_results")
    next_week = START + timedelta(weeks=1)
    new_rows = build_feed_rows(PAIRS[:1], next_week, score="6-1 6-1")
    feed_site.text_by_season[2026] = format_feed(FEED_ROWS + new_rows)
    run_update()
    assert list_odds_and_sources(sqlite_database)[12:] == [(1.5, "valuebetennis")]

    new_row = build_row(*PAIRS[0], next_week, score="6-1 6-1")
    results_site.files["2026.csv"] = format_csv([*TOUR_ROWS, new_row])
    run_update()
    assert list_odds_and_sources(sqlite_database) == [(1.5, None)] * 13
    assert load_stored_players(sqlite_database)["atp-arvo-quillow"].matches == 2


@pytest.mark.parametrize("birth_date", [date(2004, 6, 1), None])
def test_window_retains_namesake_whom_only_earlier_matches_identify(
    sqlite_database, run_update, results_site, feed_site, monkeypatch, birth_date
):
    def add_feed_match(week):
        day = START + timedelta(weeks=week)
        feed_rows.append(build_feed_row(namesake[:2], PLAYERS[week][:2], day))
        feed_site.text_by_season[2026] = format_feed(feed_rows)

    earlier_start = START - timedelta(weeks=20)
    namesake = FakePlayer("Q900", PLAYERS[-1].name, birth_date, "PER")
    earlier_rows = [
        build_row(namesake, PLAYERS[0], earlier_start),
        build_row(*PAIRS[-1], date(2026, 1, 5)),
    ]
    results_site.files["2026.csv"] = format_csv([*earlier_rows, *TOUR_ROWS[:-1]])
    feed_rows = [*build_feed_rows([(namesake, PLAYERS[0])], earlier_start), *FEED_ROWS[:-1]]
    add_feed_match(1)
    monkeypatch.setattr("app.results.window.MIN_RESULT_COUNT", 1)
    run_update()
    monkeypatch.delattr("app.results.importer.ResultsImporter._rebuild_results")
    add_feed_match(2)
    run_update()
    _, linked, *_, previous, added = load_stored_results(sqlite_database)
    assert added.date == START + timedelta(weeks=2)
    assert linked.winner_id == previous.winner_id == added.winner_id


def test_invalid_versions_are_rejected_whole_and_last_history_stays(
    sqlite_database, run_update, feed_site
):
    reversed_rows = [row | {"score": "4-6 4-6"} for row in FEED_ROWS]
    response_by_error = {
        "only 0 of 12 ATP tour matches link": format_feed(SHUFFLED_ROWS),
        "ends in the middle of a row": format_feed(FEED_ROWS)[:-20],
        "1 of the 13 rows of the previous version are missing": format_feed(FEED_ROWS[:-1]),
        "13 of the 13 rows of the previous version are missing": format_feed([]),
        "13 of 13 rows are invalid": format_feed(reversed_rows),
        "the column date": "<html><body>Maintenance, back soon</body></html>",
        "HTTP 404": FakeResponse(status=404),
    }
    run_update()
    history = dump_history(sqlite_database)
    for expected_error, response in response_by_error.items():
        feed_site.text_by_season[2026] = response
        assert expected_error in run_update("valuebetennis").file_errors[FILE_NAME]
        assert dump_history(sqlite_database) == history


@pytest.mark.parametrize("is_feed_first", [False, True])
def test_first_version_that_does_not_link_leaves_nothing_on_either_tour(
    sqlite_database, run_update, feed_site, is_feed_first
):
    feed_site.text_by_season[2026] = format_feed(SHUFFLED_ROWS)
    if is_feed_first:
        run_update("valuebetennis")
    for _ in range(2):
        assert "only 0 of 12" in run_update().file_errors[FILE_NAME]
        assert list_odds_and_sources(sqlite_database) == [(None, None)] * 12
        assert load_stored_results(sqlite_database, Tour.WTA) == []


def test_tour_matches_of_unknown_players_are_rejected_without_results(run_update, feed_site):
    rows = [
        build_feed_row((2 * n, f"Arvo Quillow{'a' * n}"), (2 * n + 1, f"Bo Zarnet{'o' * n}"), START)
        | {"categorie": "Masters"}
        for n in range(25)
    ]
    feed_site.text_by_season[2026] = format_feed(rows)
    assert "only 0 of the 50 players" in run_update("valuebetennis").file_errors[FILE_NAME]


@pytest.mark.parametrize("failing_name", ["tennismylife", "valuebetennis"])
def test_failing_source_does_not_stop_or_reschedule_other(
    sqlite_database, run_update, results_site, feed_site, failing_name
):
    site = results_site if failing_name == "tennismylife" else feed_site
    site.handle_request = lambda _: FakeResponse(status=403)
    run_update()
    assert len(load_stored_results(sqlite_database)) == 12
    with sqlite_database.read() as connection:
        assert "HTTP 403" in load_update_status(connection).error
        for name, status in load_update_statuses(connection).items():
            expected_delay = timedelta(minutes=15) if name == failing_name else timedelta(days=1)
            assert status.next_at - NOW == expected_delay


@pytest.mark.usefixtures("_no_bundled_players")
def test_import_verifies_feed_against_other_files_and_forget_removes_it(database, tmp_path):
    directory = write_results_file(tmp_path / "files" / "z.csv", TOUR_ROWS).parent
    (directory / FILE_NAME).write_text(format_feed(SHUFFLED_ROWS), encoding="utf-8")
    assert list(import_paths(database, [directory], NOW).file_errors) == [f"files/{FILE_NAME}"]
    assert len(load_stored_players(database)) == 24

    (directory / FILE_NAME).write_text(format_feed(FEED_ROWS), encoding="utf-8")
    import_valid_paths(database, directory)
    assert list_odds_and_sources(database) == [(1.5, None)] * 12
    assert len(load_stored_results(database, Tour.WTA)) == 1

    remove_files(database, [FILE_NAME], NOW)
    assert list_odds_and_sources(database) == [(None, None)] * 12
    assert load_stored_results(database, Tour.WTA) == []


@pytest.mark.usefixtures("_no_bundled_players")
def test_feed_rejected_by_one_tour_during_import_of_other_leaves_both(
    sqlite_database, tmp_path, monkeypatch
):
    def interleave_tours(import_tour, _result_count, progress):
        atp_imports = []

        def start_stage(label, _total):
            if label == "Comparing WTA files":
                atp_imports.append(import_tour(Tour.ATP, progress))

        wta_progress = SimpleNamespace(start_stage=start_stage, advance_stage=lambda _: None)
        return import_tour(Tour.WTA, wta_progress), *atp_imports

    (tmp_path / FILE_NAME).write_text(format_feed(SHUFFLED_ROWS), encoding="utf-8")
    import_valid_paths(sqlite_database, tmp_path / FILE_NAME)
    directory = write_results_file(tmp_path / "files" / "atp.csv", TOUR_ROWS).parent
    women = (FakePlayer(f"W{n}", f"Ida {SURNAMES[n]}ova", date(2000, 1, 1)) for n in (0, 9))
    write_results_file(directory / "wta.csv", [build_row(*women, START)])
    monkeypatch.setattr("app.jobs.import_files._MIN_LARGE_TOUR_RESULTS", 0)
    monkeypatch.setattr("app.jobs.import_files._import_both_tours", interleave_tours)

    assert list(import_paths(sqlite_database, [directory], NOW).file_errors) == [FILE_NAME]
    assert list_odds_and_sources(sqlite_database) == [(None, None)] * 12
    assert [result.source for result in load_stored_results(sqlite_database, Tour.WTA)] == [None]


@pytest.mark.usefixtures("_no_bundled_players")
def test_update_command_uses_feed_alone(feed_site, tmp_path):
    environment = {
        "NETCORD_DATA_DIR": str(tmp_path),
        "NETCORD_SOURCES": "valuebetennis",
        "NETCORD_VALUEBETENNIS_URL": feed_site.url,
    }
    result = CliRunner().invoke(cli, ["update"], env=environment)
    assert (result.exit_code, result.stdout.splitlines()[0]) == (0, "Read 13 rows in 1 file.")
    last_season = datetime.now(UTC).year + 1
    assert len(feed_site.requests) == len(range(2021, last_season + 1))


@pytest.mark.slow
def test_service_updates_from_both_sources(sqlite_url, results_site, feed_site, monkeypatch):
    monkeypatch.setattr("app.jobs.update_results.START_DELAY_SECONDS", 0.05)
    urls = {"tennismylife_url": results_site.url, "valuebetennis_url": feed_site.url}
    with create_test_client(sqlite_url, sources="valuebetennis,tennismylife", **urls) as client:

        def list_states():
            sources = client.get("/api/v1/sources").json()["sources"]
            return [source["state"] for source in sources if source["enabled"]]

        wait_until(lambda: list_states() == ["ok", "ok"], "both updates")
        assert list_odds_and_sources(client.app.state.service.database) == [(1.5, None)] * 12
    assert [request.path for request in feed_site.requests].count(f"/datasets/{FILE_NAME}") == 1
