"""Fake sources, polled by the whole service and by `netcord sources`."""

from dataclasses import replace

import pytest
from typer.testing import CliRunner

from app.cli.main import cli
from models.errors import InputError
from models.tennis.types import Tour
from tests.support.feeds.matches import FeedMatch, build_straight_sets_points, play_points
from tests.support.feeds.polling import API_KEY, build_source_environment, build_source_settings
from tests.support.feeds.server import (
    FakeResponse,
    FeedServer,
    never_respond,
    respond_with,
    respond_with_100_mb,
    respond_with_garbage,
)
from tests.support.server import create_test_client, run_server_process, wait_until

STATES = play_points(
    FeedMatch("m1", ("Jannik Sinner", "Carlos Alcaraz"), price=0.6), build_straight_sets_points(2)
)


def fetch_matches(client, **params):
    return client.get("/api/v1/matches", params=params).json()["matches"]


def fetch_statuses(client):
    return {status["name"]: status for status in client.get("/api/v1/sources").json()["sources"]}


def test_espn_captures_give_six_priced_live_singles(reference_directory, sqlite_url):
    bodies = {
        f"/{tour}/scoreboard": next((reference_directory / "feeds/espn").glob(pattern)).read_bytes()
        for tour, pattern in (("atp", "scoreboard_atp_2024*"), ("wta", "scoreboard_wta*"))
    }
    with FeedServer("espn") as espn:
        espn.override = lambda request: FakeResponse(bodies[request.path])
        with create_test_client(
            sqlite_url, **build_source_settings(espn, poll_seconds=0.5)
        ) as client:
            matches = wait_until(lambda: fetch_matches(client))
    assert {match["players"][0]["name"].split()[-1]: match["score"] for match in matches} == {
        "Sherif": "6-2 5-7 1-5",
        "Lajovic": "3-6 7-6 2-1",
        "Raonic": "7-6 1-1",
        "Zverev": "6-2 0-0",
        "Popyrin": "4-3",
        "Bucsa": "0-0",
    }
    assert len(matches) == 6
    for match in matches:
        assert (match["status"], match["format"]) == ("live", "SET3-S:6/TB7")
        assert all(player["rated"] for player in match["players"])
        assert 0 < match["probability"] < 1


def test_three_scoreboards_and_two_markets_give_one_match(sqlite_url):
    with (
        FeedServer("kalshi", STATES[0]) as kalshi,
        FeedServer("espn", STATES[0].swap_players()) as espn,
        FeedServer("polymarket", STATES[0].swap_players()) as polymarket,
        create_test_client(sqlite_url, **build_source_settings(kalshi, espn, polymarket)) as client,
    ):
        for feed in (kalshi, espn):
            feed.wait_for_polls(3)
        (match,) = wait_until(
            lambda: [match for match in fetch_matches(client) if len(match["sources"]) == 3]
        )
        sinner_index = [player["name"] for player in match["players"]].index("Jannik Sinner")
        quotes_path = f"/api/v1/matches/{match['id']}/quotes"
        wait_until(lambda: len(client.get(quotes_path).json()["lines"]) == 2)
        for line in client.get(quotes_path).json()["lines"]:
            assert line["quotes"][-1]["probability"] == pytest.approx((0.6, 0.4)[sinner_index])
        kalshi.put_matches(STATES[-1])
        (match,) = wait_until(lambda: fetch_matches(client, status="finished"))
        assert match["players"][match["winner"] - 1]["name"] == "Carlos Alcaraz"


@pytest.mark.parametrize("source", ["wta", "flashscore"])
def test_match_first_observed_in_play_has_backfill_rows(sqlite_url, source):
    state = replace(STATES[30], names=("Iga Swiatek", "Coco Gauff"), tour=Tour.WTA)
    with (
        FeedServer(source, state) as feed,
        create_test_client(sqlite_url, **build_source_settings(feed)) as client,
    ):
        (match,) = wait_until(lambda: fetch_matches(client))
        history = client.get(f"/api/v1/matches/{match['id']}/history").json()["history"]
    assert [row["kind"] for row in history] == ["backfill"] * 30 + ["live"]


@pytest.mark.slow
def test_failing_sources_delay_no_other_and_their_matches_become_stale(sqlite_url):
    def create_server(source, *names):
        names = names or (f"Ada {source}one", f"Bea {source}two")
        return FeedServer(source, replace(STATES[0], names=names, tour=Tour.WTA))

    with (
        FeedServer("kalshi", STATES[0]) as kalshi,
        create_server("espn") as espn,
        create_server("wta") as wta,
        create_server("flashscore") as flashscore,
        create_server("flashscore-html", "Cy Page", "Di Board") as html_board,
        run_server_process(
            sqlite_url,
            **build_source_environment(kalshi, espn, wta, flashscore, html_board, stale_seconds=3),
        ) as server,
    ):
        client = server.client
        wait_until(lambda: len(fetch_matches(client)) == 5)
        espn.override, wta.override = never_respond, respond_with_garbage
        flashscore.override, html_board.override = respond_with_100_mb, respond_with(403)
        for state in STATES[1:5]:
            kalshi.put_matches(state)
            kalshi.wait_for_polls()
            assert client.get("/").is_success
        # If Kalshi's polls had waited for ESPN's request, that request would have timed out.
        assert fetch_statuses(client)["espn"]["last_error"] is None
        expected = {"kalshi": False} | {
            feed.source: True for feed in (espn, wta, flashscore, html_board)
        }
        wait_until(
            lambda: {match["source"]: match["stale"] for match in fetch_matches(client)} == expected
        )
        assert fetch_matches(client, player="Sinner")[0]["score"] == "0-0 30-30"
        statuses = fetch_statuses(client)
        assert "expected JSON" in statuses["wta"]["last_error"]
        assert "larger than" in statuses["flashscore"]["last_error"]
        assert "403" in statuses["flashscore-html"]["last_error"]
        assert (statuses["kalshi"]["state"], statuses["wta"]["state"]) == ("ok", "failing")
        assert client.get("/healthz").is_success


@pytest.mark.slow
def test_server_logs_terms_and_redacts_key_from_log_and_pages(sqlite_url):
    body = f'{{"error": "{API_KEY}", "error_code": "{API_KEY}"}}'
    with FeedServer("oddsapi") as odds, FeedServer("livetennisapi") as scores:
        odds.override = scores.override = respond_with(401, body.encode())
        environment = build_source_environment(odds, scores, log_level="debug")
        with run_server_process(sqlite_url, **environment) as server:
            for source in ("oddsapi", "livetennisapi"):
                wait_until(
                    lambda source=source: (
                        fetch_statuses(server.client)[source]["state"] == "failing"
                    )
                )
            pages = [server.client.get(path) for path in ("/status", "/metrics", "/api/v1/sources")]
            assert "[key]" in pages[0].text
            assert "s3cret" not in server.log + "".join(page.text for page in pages)
            assert "docs/sources.md#terms" in server.log


def test_sources_command_reports_each_source_and_saves_redacted_responses(tmp_path):
    def run_sources(*arguments, **environment):
        return CliRunner().invoke(cli, ["sources", *map(str, arguments)], env=environment)

    with FeedServer("kalshi", STATES[7]) as kalshi, FeedServer("oddsapi") as odds:
        body = f'{{"message": "{API_KEY}", "error_code": "INVALID_KEY"}}'
        odds.override = respond_with(401, body.encode())
        result = run_sources("--save", tmp_path, **build_source_environment(kalshi, odds))
    assert result.exit_code == 1
    assert "kalshi: ok; matches: 1 (1 live); prices: 1" in result.stdout
    assert "Carlos Alcaraz, live, 0-0 AD-40, Jannik Sinner serving" in result.stdout
    assert "oddsapi: failed: HTTP 401 Unauthorized: INVALID_KEY" in result.stdout
    saved = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert "[key]" in saved["oddsapi-01-sports-401.json"]
    assert "s3cret" not in f"{saved}{result.output}"
    (scores_path,) = tmp_path.glob("kalshi-*live_data*")
    assert "('AD', '40')" in run_sources("--read", scores_path).stdout
    error = run_sources("--read", tmp_path / "oddsapi-01-sports-401.json").exception
    assert isinstance(error, InputError)
    assert "not a response of any known source" in str(error)
