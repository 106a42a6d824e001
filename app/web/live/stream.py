"""The stream of a live page, at the page's URL prefixed with `/live`."""

import asyncio

from starlette.types import ASGIApp, Receive, Scope, Send

from app.runtime.service import Service
from app.web.cache import UNCACHED_PATH_PREFIXES
from app.web.concurrency import ReaderLimiter
from app.web.errors import build_error_response
from app.web.live.page import SLOW_RENDER_SECONDS, LivePage
from app.web.responses import is_gzip_accepted
from app.web.streams import STREAM_HEADERS, find_stream_limit_error, serve_stream

MAX_LIVE_PAGES = 1_000

_NON_PAGE_PREFIXES = ("/api/", *UNCACHED_PATH_PREFIXES)
_GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"  # RFC 1952, with no optional field.


class LivePageMiddleware:
    """Serves `/live/PATH?QUERY`. A page is rendered only while it has a client."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        # With a limiter of their own, live pages do not queue behind requests. Two concurrent
        # renderings take longer than two consecutive ones, because they contend for the GIL.
        self._limiter = ReaderLimiter(max_fast_count=1, slow_seconds=SLOW_RENDER_SECONDS)
        self._app = app
        self._service = service
        self._root_path = service.settings.root_path
        self._pages: dict[tuple[str, bytes], LivePage] = {}
        service.broadcaster.topic_versions.listeners.add(self._check_pages)

    def _check_pages(self) -> None:
        """Queue the outdated pages for rendering, in descending order of client count."""
        for page in sorted(self._pages.values(), key=lambda page: -len(page.clients)):
            page.check_topics()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        prefix = f"{self._root_path}/live"
        if scope.get("method") != "GET" or not scope["path"].startswith(f"{prefix}/"):
            return await self._app(scope, receive, send)
        path = scope["path"].removeprefix(prefix)
        if path.startswith(_NON_PAGE_PREFIXES):
            return await self._app(scope, receive, send)
        key = (path, scope["query_string"])
        limit_error = find_stream_limit_error(self._service)
        if key not in self._pages and len(self._pages) >= MAX_LIVE_PAGES:
            limit_error = f"too many different live pages are open: the limit is {MAX_LIVE_PAGES}"
        if limit_error:
            response = build_error_response(429, limit_error, headers={"Retry-After": "10"})
            return await response(scope, receive, send)

        accept_encoding = dict(scope["headers"]).get(b"accept-encoding", b"").decode("latin-1")
        is_compressed = is_gzip_accepted(accept_encoding)
        await _start_response(send, is_compressed)
        page = self._pages.get(key)
        if page is None or page.task.done():
            # Clients share the rendering, so it must not depend on this client's headers.
            page_scope = {**scope, "path": self._root_path + path, "headers": []}
            page = self._pages[key] = LivePage(self._app, page_scope, self._service, self._limiter)
        page.add_client(scope["transport"], is_compressed)
        try:
            return await serve_stream(self._service, receive, _end_response(page, send))
        finally:
            del page.clients[scope["transport"]]
            if not page.clients:
                page.stop()
                if self._pages.get(key) is page:
                    del self._pages[key]


async def _start_response(send: Send, is_compressed: bool) -> None:
    headers = [*STREAM_HEADERS, (b"transfer-encoding", b"chunked"), (b"connection", b"close")]
    if is_compressed:
        headers.append((b"content-encoding", b"gzip"))
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    if is_compressed:
        await send({"type": "http.response.body", "body": _GZIP_HEADER, "more_body": True})


async def _end_response(page: LivePage, send: Send) -> None:
    await asyncio.wait([page.task])
    await send({"type": "http.response.body"})
