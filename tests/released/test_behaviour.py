"""With the data of release 0.1.0, the current code gives that release's output."""

import csv
import re
from dataclasses import replace
from datetime import datetime

import pytest

from tests.support.feeds.matches import FeedMatch, play_points
from tests.support.feeds.polling import build_source_settings
from tests.support.feeds.server import FeedServer
from tests.support.receiver import AlertReceiver
from tests.support.server import create_test_client, wait_until

# Text for humans, which a release may reword.
PROSE_FIELDS = {"explanation", "label"}
POLLED_PRICE = 0.51
RETIRED_MATCH_SUMMARY_PATH = "/matches/2f2ac4ff953b39/story"


def assert_contains(actual, expected, location):
    """Assert that `actual` equals `expected`, apart from added fields, prose and rounding."""
    if isinstance(expected, dict):
        assert expected.keys() <= actual.keys(), location
        for key, value in expected.items():
            if not (key in PROSE_FIELDS and isinstance(value, str)):
                assert_contains(actual[key], value, f"{location}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), location
        for index, value in enumerate(expected):
            assert_contains(actual[index], value, f"{location}[{index}]")
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, rel=1e-9, abs=1e-12), location
    else:
        assert actual == expected, location


def parse_csv(text):
    def parse_cell(cell):
        return float(cell) if re.fullmatch(r"-?\d+\.\d+(e-\d+)?", cell) else cell

    rows = csv.DictReader(text.removeprefix("\ufeff").splitlines())
    return [{name: parse_cell(cell) for name, cell in row.items()} for row in rows]


def assert_responses(client, expected_by_path):
    for path, expected in expected_by_path.items():
        response = client.get(f"/api/v1{path}").raise_for_status()
        if isinstance(expected, str):
            assert_contains(parse_csv(response.text), parse_csv(expected), path)
        else:
            assert_contains(response.json(), expected, path)


def read_expected_responses(release):
    """Return the released responses, without the retirement that 0.1.0 counted as play."""
    responses = release.read_json("responses.json")
    summary = responses[RETIRED_MATCH_SUMMARY_PATH]
    retirement = summary["turning_points"].pop()
    summary["excitement"] -= (retirement["after"] - retirement["before"]) ** 2 / 0.25
    return responses


def wait_for_maintenance(client):
    """Wait until a whole maintenance pass has run. In an idle service, each is one commit."""

    def get_commit_count():
        return float(
            re.search(r"\nnetcord_commit_seconds_count (.*)", client.get("/metrics").text)[1]
        )

    initial_count = get_commit_count()
    wait_until(lambda: get_commit_count() >= initial_count + 2, "two commits")


@pytest.mark.usefixtures("clock", "released_priors")
def test_released_database_gives_released_responses(release, upgraded_url):
    with create_test_client(upgraded_url, data_dir=release.data_directory) as client:
        # The responses were recorded after the first pass, which marks old quotes as stale.
        wait_for_maintenance(client)
        assert_responses(client, read_expected_responses(release))


@pytest.mark.slow
@pytest.mark.usefixtures("clock")
def test_ratings_rebuild_after_upgrade_reprices_no_started_match(release):
    responses = release.read_json("responses.json")
    history_paths = [
        f"/matches/{match['id']}/history.csv"
        for match in responses["/matches"]["matches"]
        if match["status"] != "scheduled"
    ]
    with create_test_client(release.database_url, data_dir=release.data_directory) as client:

        def find_players(name):
            return client.get("/api/v1/players", params={"q": name}).json()["players"]

        # Only rebuilt ratings have both the bundled players and the imported ones.
        wait_until(lambda: find_players("Jannik Sinner") and find_players("Arvo Quillow"))
        wait_for_maintenance(client)
        assert_responses(client, {path: responses[path] for path in history_paths})


def build_polled_states(continuation):
    """Return the polled match's last stored state, followed by its later states."""
    recorded = continuation["polled_match"]
    match = FeedMatch(
        recorded["source_id"],
        tuple(recorded["names"]),
        starts_at=datetime.fromisoformat(recorded["starts_at"]),
        price=POLLED_PRICE,
    )
    return play_points(match, recorded["point_winners"])[recorded["stored_point_count"] :]


@pytest.mark.usefixtures("released_priors")
def test_live_matches_continue_with_released_prices(release, upgraded_url, clock):
    continuation = release.read_json("continuation.json")
    stored_state, *later_states = build_polled_states(continuation)
    with (
        FeedServer("kalshi", stored_state) as kalshi,
        create_test_client(
            upgraded_url, data_dir=release.data_directory, **build_source_settings(kalshi)
        ) as client,
    ):
        kalshi.wait_for_polls(3)
        for push, state in zip(continuation["pushes"], later_states, strict=True):
            clock.shift(5)
            response = client.post("/api/v1/scores", json=push["request"]).raise_for_status()
            # Revisions count the events of all matches, and a concurrent poll can add one.
            assert response.json()["revision"] >= push["response"].pop("revision")
            assert_contains(response.json(), push["response"], push["request"]["score"])
            kalshi.put_matches(state)
            kalshi.wait_for_polls(3)
        assert_responses(client, continuation["responses"])


@pytest.mark.usefixtures("released_priors")
def test_match_that_ended_during_upgrade_is_found_through_kalshi_state(release, clock):
    continuation = release.read_json("continuation.json")
    last_state = build_polled_states(continuation)[-1]
    point_winners = [point.winner for point in last_state.history]
    # Kalshi does not list a finished match, so only the saved state has its milestone id.
    while last_state.winner is None:
        point_winners.append(2)
        last_state = play_points(replace(last_state, history=()), point_winners)[-1]
    path = f"/api/v1/matches/{continuation['polled_match']['id']}"
    with (
        FeedServer("kalshi", last_state) as kalshi,
        create_test_client(
            release.database_url, data_dir=release.data_directory, **build_source_settings(kalshi)
        ) as client,
    ):

        def get_winner():
            clock.shift(1)
            return client.get(path).json()["winner"]

        assert wait_until(get_winner, "the final score") == 2


@pytest.mark.usefixtures("released_priors")
def test_queued_alerts_are_delivered_after_upgrade(release, clock):
    clock.shift(30)  # Past the retry time of every queued alert.
    with (
        AlertReceiver() as receiver,
        create_test_client(
            release.database_url, data_dir=release.data_directory, alert_urls=receiver.url
        ),
    ):
        wait_until(lambda: len(receiver.titles) >= 4, "four alerts")
    assert sorted(title.partition(" at ")[0] for title in receiver.titles) == [
        "On court: Kasimir Kestrow",
        "Upset looming: Emil Vextrabay began",
        "Value flag: Ada Ilbraska",
        "Value flag: Goran Thrandex",
    ]


def test_backtest_with_refitted_parameters_gives_released_forecasts(release, tmp_path):
    output_path = tmp_path / "forecasts.csv"
    options = ("--tour", "atp", "--from", "2025-05-19", "--model", "netcord")
    release.run_command("backtest", *options, "--out", output_path)
    expected = parse_csv(release.read_text("backtest.csv"))
    assert_contains(parse_csv(output_path.read_text(encoding="utf-8")), expected, "backtest")
