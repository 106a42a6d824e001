"""A loopback server that serves FeedMatch states in the format of one source.

match = FeedMatch("m1", ("Ada Quill", "Bea Marsh"), tour=Tour.WTA)
with FeedServer("kalshi") as kalshi, run_server_process(url, **build_source_environment(kalshi)):
    for state in play_points(match, [1, 1, 2, 1]):
        kalshi.put_matches(state)
        kalshi.wait_for_polls()
"""

import threading
from collections.abc import Callable, Iterable
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

import orjson

from tests.support.feeds import espn, flashscore, kalshi, livetennisapi, oddsapi, polymarket, wta
from tests.support.feeds.polymarket_sockets import PolymarketSockets

TIMEOUT_SECONDS = 30


class SourceFormat(NamedTuple):
    render: Callable
    """Maps (request, matches, page_size) to text, a JSON document, or None for a 404."""
    poll_paths: tuple[str, ...]
    """Substrings that identify the path of a request for scores or prices."""


SOURCE_FORMATS = {
    "kalshi": SourceFormat(kalshi.render_response, ("/live_data/",)),
    "espn": SourceFormat(espn.render_response, ("/wta/scoreboard",)),
    "wta": SourceFormat(wta.render_response, ("/matches",)),
    "flashscore": SourceFormat(flashscore.render_response, ("/f_2_0_", "/r_2_1")),
    "flashscore-html": SourceFormat(flashscore.render_html_response, ("/",)),
    "livetennisapi": SourceFormat(livetennisapi.render_response, ("/matches",)),
    "polymarket": SourceFormat(polymarket.render_response, ("/books", "/keyset")),
    "oddsapi": SourceFormat(oddsapi.render_response, ("/odds",)),
}


@dataclass
class RecordedRequest:
    path: str
    query: dict[str, list[str]]
    headers: dict[str, str]
    body: bytes

    def get_parameter(self, name, default=""):
        return self.query.get(name, [default])[0]


@dataclass
class FakeResponse:
    body: bytes | Iterable[bytes] = b""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


def respond_with(status, body=b"", **headers):
    """Return an override with a fixed response. In header names, `_` becomes `-`."""
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return lambda request: FakeResponse(body, status, headers)


def respond_with_garbage(request):
    return FakeResponse(b"<html>\x00\xff\xfe Sorry")


def respond_with_100_mb(request):
    """Send no Content-Length, so that the client must count the bytes."""
    return FakeResponse(b" " * 100_000 for _ in range(1000))


def never_respond(request):
    """Leave the connection open and send nothing."""
    return FakeResponse(status=0)


class FeedServer:
    """`override` maps a request to a FakeResponse, or to a false value for the default response."""

    def __init__(self, source, *matches):
        self.source, self.override = source, None
        self.matches = {match.id: match for match in matches}
        self.requests = []
        self.page_size = 200
        self.stopped = threading.Event()
        self._format = SOURCE_FORMATS[source]
        self._poll_count, self._poll_received = 0, threading.Condition()
        self._http_server = ThreadingHTTPServer(("127.0.0.1", 0), _FeedRequestHandler)
        self._http_server.feed_server = self
        self.url = f"http://127.0.0.1:{self._http_server.server_port}"
        self.sockets = None
        if source == "polymarket":
            self.sockets = PolymarketSockets(lambda: self.matches.values())

    def __enter__(self):
        threading.Thread(target=self._http_server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        if self.sockets and not self.stopped.is_set():
            self.sockets.stop()
        self.stopped.set()
        self._http_server.shutdown()
        self._http_server.server_close()

    def put_matches(self, *matches):
        """Atomically add matches, or replace those with the same ids."""
        with self.sockets.lock if self.sockets else nullcontext():
            previous_matches = self.matches
            self.matches = self.matches | {match.id: match for match in matches}
            for match in matches if self.sockets else ():
                self.sockets.send_changes(previous_matches.get(match.id), match)

    def remove_matches(self, *match_ids):
        self.matches = {key: match for key, match in self.matches.items() if key not in match_ids}

    def wait_for_polls(self, request_count=2):
        """Wait for further requests for scores. After two, the current matches have been stored.

        That assumes that the poller already tracks the matches and, for the WTA, only one event.
        """
        with self._poll_received:
            target = self._poll_count + request_count
            assert self._poll_received.wait_for(
                lambda: self._poll_count >= target, TIMEOUT_SECONDS
            ), f"timed out waiting for {request_count} polls of {self.source}"

    def handle_request(self, request):
        self.requests.append(request)
        with self._poll_received:
            self._poll_count += any(path in request.path for path in self._format.poll_paths)
            self._poll_received.notify_all()
            matches = self.matches
        return (self.override and self.override(request)) or self.render_response(request, matches)

    def render_response(self, request, matches=None):
        """Return the default response to `request`, ignoring `override`."""
        matches = self.matches if matches is None else matches
        content = self._format.render(request, list(matches.values()), self.page_size)
        if content is None:
            return FakeResponse(status=404)
        return FakeResponse(content.encode() if isinstance(content, str) else orjson.dumps(content))


@contextmanager
def run_feed_servers(sources, *matches):
    with ExitStack() as stack:
        yield [stack.enter_context(FeedServer(source, *matches)) for source in sources]


class _FeedRequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, feed_server = urlsplit(self.path), self.server.feed_server
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        request = RecordedRequest(url.path, parse_qs(url.query), headers, body)
        response = feed_server.handle_request(request)
        if not response.status:
            feed_server.stopped.wait(TIMEOUT_SECONDS)
            return
        with suppress(ConnectionError):
            self.send_response(response.status)
            for name, value in response.headers.items():
                self.send_header(name, value)
            self.end_headers()
            for chunk in [response.body] if isinstance(response.body, bytes) else response.body:
                self.wfile.write(chunk)

    do_POST = do_GET  # noqa: N815

    def log_message(self, *_):
        pass
