import subprocess
import sys
import time

import pytest

from tests.support.clients import PushClient, StreamClient
from tests.support.feeds.matches import FeedMatch, build_straight_sets_points, play_points
from tests.support.feeds.polling import build_source_environment
from tests.support.feeds.server import FeedServer
from tests.support.reference import PROJECT_ROOT
from tests.support.server import TIMEOUT_SECONDS, run_server_process, wait_until


def get_health(server):
    return server.client.get("/healthz")


def is_leader(server):
    return get_health(server).json()["polling"]


def measure_point_latency(feed, state, stream):
    """Publish `state` on `feed`, and return the seconds until `stream` receives its score."""
    started_at, event_count = time.monotonic(), len(stream.events)
    feed.put_matches(state)
    wait_until(
        lambda: any(
            match["origin"] == "scoreboard"
            and match["scoreboard"]["points"] == list(state.point_labels)
            for _, _, match in stream.events[event_count:]
        ),
        "the score's event",
    )
    return time.monotonic() - started_at


@pytest.mark.slow
def test_two_servers_lose_no_event_when_leader_and_database_crash(cluster):
    match = FeedMatch("m", ("Jannik Sinner", "Carlos Alcaraz"))
    states = iter(play_points(match, build_straight_sets_points(1)))
    with (
        FeedServer("kalshi") as feed,
        run_server_process(cluster.url, **build_source_environment(feed)) as first,
        StreamClient(first.url) as first_stream,
    ):
        wait_until(lambda: is_leader(first), "leader election")
        with (
            run_server_process(cluster.url, **build_source_environment(feed)) as second,
            StreamClient(second.url) as second_stream,
        ):
            measure_point_latency(feed, next(states), second_stream)
            assert not is_leader(second)
            with PushClient(first.url, "a"), PushClient(second.url, "b"):
                first.kill()
                seconds = measure_point_latency(feed, next(states), second_stream)
                print(f"leader killed: recovered in {seconds:.1f} s")
                first.start()
                assert (is_leader(first), is_leader(second)) == (False, True)

                cluster.crash()
                for server in first, second:
                    assert "the database is unavailable" in get_health(server).json()["detail"]
                    assert server.client.get("/api/v1/matches?limit=7").status_code == 503
                cluster.start()
                seconds = measure_point_latency(feed, next(states), second_stream)
                print(f"database restarted: recovered in {seconds:.1f} s")
                wait_until(lambda: get_health(first).is_success and get_health(second).is_success)
            assert is_leader(first) != is_leader(second)

            event_count = int(first.client.get("/api/v1/matches").json()["cursor"])
            wait_until(
                lambda: min(int(first_stream.cursor), int(second_stream.cursor)) >= event_count,
                "the last event",
            )
            events = second_stream.events[:event_count]
            assert [int(event_id) for event_id, _, _ in events] == list(range(1, event_count + 1))
            assert first_stream.events[:event_count] == events


def test_second_server_on_same_sqlite_file_exits_with_error(sqlite_url):
    with run_server_process(sqlite_url) as server:
        second = subprocess.run(
            [sys.executable, "-m", "app", "serve", "--port", "0"],
            env=server.env,
            cwd=PROJECT_ROOT,
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
        )
        assert second.returncode == 1
        assert "another `netcord serve` is already using" in second.stderr
        assert server.push_score()["status"] == "live"
