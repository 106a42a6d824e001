from contextlib import contextmanager
from itertools import islice

import pytest

from tests.support.server import read_events, run_server_process, wait_until


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    database_url = f"sqlite:///{tmp_path_factory.mktemp('stream')}/netcord.db"
    with run_server_process(database_url, NETCORD_MAX_STREAMS=2) as server:
        yield server


@contextmanager
def open_stream(server, headers=None, **query):
    """Yield an iterator of (id, name, data) events."""
    with server.client.stream("GET", "/api/v1/stream", params=query, headers=headers) as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        yield read_events(response)


def test_event_data_equals_push_response(server):
    with open_stream(server) as events:
        match = server.push_score(id="basic")
        assert next(events) == (str(match["revision"]), "match", match)


def test_match_parameter_excludes_other_matches(server):
    match = server.push_score(id="subscribed")
    with open_stream(server, match=match["id"]) as events:
        server.push_score(id="other")
        expected = server.push_score(id="subscribed", score="0-0 15-0")
        assert next(events)[2] == expected


def test_stream_resumes_from_cursor_and_from_last_event_id_after_restart(server):
    cursor = server.client.get("/api/v1/matches").json()["cursor"]
    expected = [server.push_score(id="resumed", score=f"{games}-0") for games in range(3)]
    with open_stream(server, cursor=cursor) as events:
        received_events = list(islice(events, 3))
    assert [match for _, _, match in received_events] == expected
    server.stop()
    server.start()
    with open_stream(server, {"Last-Event-ID": received_events[0][0]}, cursor=cursor) as events:
        assert list(islice(events, 2)) == received_events[1:]


@pytest.mark.parametrize("cursor", ["999999", "yesterday", "-3", "9" * 50])
def test_invalid_cursor_receives_reset_then_new_events(server, cursor):
    with open_stream(server, cursor=cursor) as events:
        assert next(events)[1] == "reset"
        match = server.push_score(id=cursor)
        assert next(events)[2] == match


def test_stream_over_limit_returns_429_and_closed_streams_are_released(server):
    def has_no_open_streams():
        return "netcord_streams 0.0" in server.client.get("/metrics").text

    wait_until(has_no_open_streams)
    with open_stream(server), open_stream(server):
        assert server.client.get("/api/v1/stream").status_code == 429
    wait_until(has_no_open_streams)


def test_stale_transition_is_an_event_and_shutdown_ends_stream(sqlite_url):
    with (
        run_server_process(sqlite_url, NETCORD_STALE_SECONDS=0.2) as server,
        open_stream(server) as events,
    ):
        server.push_score()
        assert [next(events)[2]["stale"], next(events)[2]["stale"]] == [False, True]
        assert server.stop() == 0
        assert list(events) == []
        assert "ERROR" not in server.log
