import asyncio
import itertools
import socket
import time
import tracemalloc

import pytest

from scrapers.errors import SourceError
from scrapers.http.client import HttpClient
from scrapers.http.websocket import open_websocket
from tests.support.feeds.polymarket_sockets import PolymarketSockets


@pytest.fixture
def sockets():
    server = PolymarketSockets(list)
    yield server
    server.stop()


def receive_message(url, idle_timeout_seconds=30, **limits):
    async def receive():
        async with open_websocket(HttpClient(**limits), url, idle_timeout_seconds) as websocket:
            return await websocket.receive_message()

    return asyncio.run(receive())


def send_raw_bytes(data):
    def handle_connection(connection):
        connection.socket.sendall(data)
        connection.recv()

    return handle_connection


def send_fragments(fragment):
    return lambda connection: connection.send(itertools.repeat(fragment))


@pytest.mark.parametrize(
    ("handler", "expected_message"),
    [
        (send_raw_bytes(b"\x81\x7f" + (10**12).to_bytes(8)), "larger than 1 MB"),
        (send_fragments(b"x" * 100_000), "larger than 1 MB"),
        (send_raw_bytes(b"\x01\x00" + b"\x00\x00" * 10_001), "more than 10000 fragments"),
        (send_raw_bytes(b"\x8f\x00"), "closed with code 1002"),
    ],
    ids=["1 TB frame", "endless message", "empty fragments", "invalid opcode"],
)
def test_oversize_or_invalid_message_is_refused_within_10_mb(sockets, handler, expected_message):
    sockets.override = handler
    tracemalloc.start()
    try:
        with pytest.raises(SourceError, match=expected_message):
            receive_message(sockets.sports_url, max_bytes=10**6)
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


def test_unfinished_message_times_out(sockets):
    sockets.override = send_raw_bytes(b"\x01\x01x")
    with pytest.raises(SourceError, match=r"timed out after 0\.5 s"):
        receive_message(sockets.sports_url, timeout_seconds=0.5)


def test_silent_server_reaches_idle_timeout(sockets):
    with pytest.raises(SourceError, match=r"nothing received for 0\.05 s"):
        receive_message(sockets.sports_url, 0.05)


def test_protocol_pings_extend_idle_timeout(sockets):
    def send_pings(connection):
        for _ in range(30):
            connection.ping()
            time.sleep(0.05)
        connection.send("frame")

    sockets.override = send_pings
    assert receive_message(sockets.sports_url, 1) == b"frame"


def test_refused_handshake_has_status_and_was_sent_with_user_agent(sockets):
    sockets.refusal_status = 429
    with pytest.raises(SourceError) as raised:
        receive_message(sockets.sports_url, contact_url="https://example.org")
    assert raised.value.status == 429
    assert sockets.handshakes[0].headers["User-Agent"].endswith("(+https://example.org)")


@pytest.mark.parametrize("variable", ["http_proxy", "all_proxy"])
def test_proxy_receives_connect_request_unless_bypassed(sockets, monkeypatch, variable):
    for name in ("http_proxy", "all_proxy", "no_proxy"):
        monkeypatch.setenv(name, "")
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        monkeypatch.setenv(variable, f"127.0.0.1:{proxy.getsockname()[1]}")
        with pytest.raises(SourceError, match="timed out"):
            receive_message(sockets.sports_url, timeout_seconds=0.5)
        with proxy.accept()[0] as connection:
            assert connection.recv(100).startswith(b"CONNECT 127.0.0.1:")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    sockets.override = lambda connection: connection.send("frame")
    assert receive_message(sockets.sports_url) == b"frame"


def test_invalid_proxy_error_omits_its_password(sockets, monkeypatch):
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("http_proxy", "ftp://user:s3cret@127.0.0.1:1")
    with pytest.raises(SourceError, match="proxy") as raised:
        receive_message(sockets.sports_url)
    assert "s3cret" not in str(raised.value)
