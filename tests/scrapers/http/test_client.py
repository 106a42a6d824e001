import asyncio
import gzip
import time
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from types import SimpleNamespace
from urllib.parse import quote

import pytest

from scrapers.errors import SourceError
from scrapers.http.client import HttpClient
from tests.support.feeds.polling import API_KEY
from tests.support.feeds.server import (
    FakeResponse,
    FeedServer,
    never_respond,
    respond_with,
    respond_with_100_mb,
)


@pytest.fixture
def server():
    with FeedServer("espn") as server:
        yield server


def fetch_bodies(server, paths=("",), **client_options):
    async def send_requests():
        params = {"apiKey": client_options.get("key", "")}
        async with HttpClient(**client_options) as client:
            return [(await client.get_cached(server.url + path, params)).body for path in paths]

    return asyncio.run(send_requests())


def fetch_error(server, override, **client_options):
    server.override = override
    with pytest.raises(SourceError) as raised:
        fetch_bodies(server, **client_options)
    return raised.value


def respond_with_etag(request):
    if request.headers.get("if-none-match") == "v1":
        return FakeResponse(status=304)
    return FakeResponse(b"hello", headers={"ETag": "v1"})


def respond_slowly(request):
    def generate_chunks():
        while True:
            time.sleep(0.02)
            yield b"."

    return FakeResponse(generate_chunks())


def test_user_agent_names_netcord_and_contact_url(server):
    server.override = respond_with(200)
    fetch_bodies(server, contact_url="https://example.org/me")
    user_agent = server.requests[0].headers["user-agent"]
    assert user_agent.startswith("netcord/")
    assert user_agent.endswith(" (+https://example.org/me)")


def test_304_returns_cached_body(server):
    server.override = respond_with_etag
    assert fetch_bodies(server, ["/a", "/a"]) == [b"hello", b"hello"]
    assert server.requests[1].headers["if-none-match"] == "v1"


@pytest.mark.parametrize("limits", [{"RESPONSES": 2}, {"BYTES": 10}])
def test_full_cache_evicts_least_recently_used_response(server, monkeypatch, limits):
    for name, value in limits.items():
        monkeypatch.setattr(f"scrapers.http.client.MAX_CACHED_{name}", value)
    server.override = respond_with_etag
    fetch_bodies(server, ["/a", "/b", "/c", "/b", "/a"])
    assert ["if-none-match" in request.headers for request in server.requests[3:]] == [True, False]


def test_gzip_body_without_content_encoding_is_decompressed(server):
    server.override = respond_with(200, gzip.compress(b"hello"))
    assert fetch_bodies(server) == [b"hello"]


@pytest.mark.parametrize("override", [never_respond, respond_slowly])
def test_silent_or_slow_response_times_out(server, override):
    assert "timed out after 0.2 s" in str(fetch_error(server, override, timeout_seconds=0.2))


@pytest.mark.parametrize(
    "override",
    [
        respond_with_100_mb,
        respond_with(200, Content_Length="100000000"),
        respond_with(200, gzip.compress(bytes(3_000_000))),
    ],
)
def test_response_over_max_bytes_is_rejected(server, override):
    assert "larger than 1 MB" in str(fetch_error(server, override, max_bytes=1_000_000))


@pytest.mark.parametrize(
    "override",
    [
        respond_with(200, b"half", Content_Length="8"),
        respond_with(200, gzip.compress(b"hello")[:-6]),
    ],
)
def test_truncated_response_is_error_without_status(server, override):
    assert fetch_error(server, override).status is None


def test_retry_after_is_parsed_from_seconds_or_date_and_capped(server):
    in_one_hour = format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)
    delays = [
        fetch_error(server, respond_with(429, Retry_After=value)).retry_seconds
        for value in ("7", in_one_hour, "9" * 400, "soon")
    ]
    assert delays == [7, pytest.approx(3600, abs=300), 86_400, None]


def test_echoed_key_is_redacted_from_body(server):
    server.override = respond_with(200, f"{API_KEY} {quote(API_KEY, safe='')}".encode())
    assert fetch_bodies(server, api_key=API_KEY) == [b"[key] [key]"]


def test_short_placeholder_key_is_not_redacted_from_valid_body(server):
    server.override = respond_with(200, b"the latest score")
    assert fetch_bodies(server, api_key="test") == [b"the latest score"]


def test_invalid_proxy_setting_raises_source_error(server, monkeypatch):
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", server.url.replace("http", "gopher"))
    assert "proxy" in str(fetch_error(server, None))


def test_request_with_key_does_not_follow_redirect_to_other_origin(server):
    with FeedServer("espn") as other_server:
        error = fetch_error(server, respond_with(302, Location=other_server.url), api_key=API_KEY)
    assert "redirects" in str(error)
    assert other_server.requests == []


def test_redirect_loop_stops_after_three_redirects(server):
    assert "more than 3 redirects" in str(fetch_error(server, respond_with(302, Location="/again")))


def test_connection_is_reused_after_idle_poll_delay(monkeypatch):
    clock, client_ports = SimpleNamespace(monotonic=lambda: 0.0), []
    monkeypatch.setattr("httpcore._async.http11.time", clock)

    async def respond(reader, writer):
        while line := await reader.readline():
            if line == b"\r\n":
                client_ports.append(writer.get_extra_info("peername")[1])
                writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
        writer.close()

    async def send_requests():
        listener = await asyncio.start_server(respond, "127.0.0.1", 0)
        url = f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}"
        async with listener, HttpClient() as client:
            await client.get(url)
            clock.monotonic = lambda: 120.0
            await client.get(url)

    asyncio.run(send_requests())
    assert client_ports[0] == client_ports[1]
