from datetime import UTC, date, datetime, timedelta

import pytest

from app.pipeline.pipeline import Pipeline
from app.storage.schema import open_database
from tests.support.server import create_test_client, push_score, run_server_process, wait_until
from tests.support.synthetic_tour import build_result, import_results_csv, write_results_csv


def fetch_matches(client, **query):
    return client.get("/api/v1/matches", params=query).json()["matches"]


def test_empty_database_without_sources_plays_demo_until_first_real_match(database_url):
    with create_test_client(database_url, demo_fallback=True) as client:
        service = client.app.state.service
        assert all(
            match["simulated"]
            for match in wait_until(lambda: fetch_matches(client, simulated=True))
        )
        assert (fetch_matches(client), service.playback_mode) == ([], "fallback")
        real_match = push_score(client)
        wait_until(lambda: service.playback_mode is None)
        assert (fetch_matches(client), fetch_matches(client, simulated=True)) == ([real_match], [])


def test_real_match_that_arrives_as_demo_fallback_starts_ends_demo_mode(sqlite_url, monkeypatch):
    start_demo_fallback, has_started = Pipeline.start_demo_fallback, []

    async def start_as_match_arrives(pipeline):
        await start_demo_fallback(pipeline)
        pipeline.cache.has_real_matches = True
        has_started.append(True)

    monkeypatch.setattr(Pipeline, "start_demo_fallback", start_as_match_arrives)
    with create_test_client(sqlite_url, demo_fallback=True) as client:
        wait_until(lambda: has_started)
        real_match = push_score(client)
        wait_until(lambda: client.app.state.service.playback_mode is None)
        assert fetch_matches(client) == [real_match]


@pytest.mark.parametrize("hours", [3, 26])
def test_machine_sleep_does_not_suspend_or_cancel_match(sqlite_url, hours):
    with create_test_client(sqlite_url, stale_seconds=0.2) as client:
        writer = client.app.state.service.writer
        push_score(client)
        writer.clock = lambda: datetime.now(UTC) + timedelta(hours=hours)
        commit_count = writer.commit_count
        wait_until(lambda: writer.commit_count > commit_count + 4)
        assert [match["status"] for match in fetch_matches(client)] == ["live"]


def test_database_with_real_match_does_not_start_demo_fallback(sqlite_url):
    with create_test_client(sqlite_url) as client:
        real_match = push_score(client)
    with create_test_client(sqlite_url, demo_fallback=True) as client:
        service = client.app.state.service
        wait_until(
            lambda: service.poller.is_first_round_complete and service.writer.commit_count > 3
        )
        assert (fetch_matches(client, simulated=True), service.broadcaster.cursor) == (
            [],
            real_match["revision"],
        )


@pytest.mark.slow
def test_demo_serves_imported_results(sqlite_url, tmp_path):
    names = {"atp-jannik-sinner": "Jannik Sinner", "atp-carlos-alcaraz": "Carlos Alcaraz"}
    path = write_results_csv(tmp_path / "2025.csv", [build_result(*names, date(2025, 7, 7))], names)
    with open_database(sqlite_url) as database:
        import_results_csv(database, path)
    with run_server_process(sqlite_url, ("serve", "--demo")) as demo_server:
        head_to_head = demo_server.client.get(
            f"/api/v1/matches/{demo_server.push_score()['id']}/rivalry"
        ).json()
        profile = demo_server.client.get("/api/v1/players/atp-jannik-sinner").json()
    assert (head_to_head["wins"], len(profile["results"])) == ([1, 0], 1)
    assert profile["upcoming"]


@pytest.mark.slow
def test_demo_does_not_write_to_configured_database(sqlite_url):
    with create_test_client(sqlite_url) as client:
        real_match = push_score(client)
        with run_server_process(sqlite_url, ("serve", "--demo")) as demo_server:
            assert all(
                match["simulated"]
                for match in wait_until(lambda: fetch_matches(demo_server.client))
            )
            assert demo_server.push_score(id="another")["simulated"]
        assert (fetch_matches(client), fetch_matches(client, simulated=True)) == ([real_match], [])
