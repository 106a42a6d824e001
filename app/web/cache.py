"""The response cache, with ETags and gzip."""

import asyncio
import gzip
import hashlib
import re
import time
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.matches.events import MATCHES_TOPIC, get_match_topic
from app.matches.topics import TopicVersions
from app.web.concurrency import ReaderLimiter
from app.web.responses import is_gzip_accepted
from app.web.topics import get_topic_declaration

# Bounds the delay of changes that publish no event, such as an import or a source's health.
CACHE_TTL_SECONDS = 1.0
MAX_CACHED_BYTES = 16 * 1024 * 1024
CACHE_ENTRY_OVERHEAD_BYTES = 1024
MIN_GZIP_BYTES = 2048

UNCACHED_PATH_PREFIXES = ("/api/v1/stream", "/live/", "/static/", "/healthz", "/metrics")
# Pages and API routes that show no live match, by the first segment of their path.
_NO_TOPIC_PATTERN = re.compile(
    r"(/api/v1)?/(accuracy|calculator|calibration|docs|openapi|predict|price|ratings)\b"
)
# These writes publish an event for everything that they change.
_EVENT_WRITE_SUFFIXES = ("/scores", "/quotes")
_FORECAST_SUFFIXES = ("/draws/forecast", "/draw")
"""These store nothing, or publish their own event."""
_REVALIDATION_HEADERS = [(b"cache-control", b"no-cache"), (b"vary", b"Accept-Encoding")]


@dataclass
class CachedResponse:
    status_code: int
    headers: list[tuple[bytes, bytes]]
    body: bytes
    etag: bytes

    @cached_property
    def gzip_body(self) -> bytes:
        # Compressed once per entry. GZipMiddleware would compress on every cache hit, which takes
        # 40 to 100 times as long as the hit itself.
        return gzip.compress(self.body, compresslevel=1, mtime=0)


@dataclass(slots=True)
class _CacheEntry:
    response: asyncio.Future[CachedResponse | None]
    """None if the first request's response cannot be shared, and each waiter calls the app."""
    version: int
    topics: Collection[str] | None = None
    """None until the response is complete."""


class ResponseCacheMiddleware:
    """Caches a GET response until one of its topics changes or `CACHE_TTL_SECONDS` pass.

    No GET response depends on the client, so the key is the URL alone. Concurrent requests for one
    URL wait for the first request's response. `Cache-Control: no-cache` bypasses the cache. A
    response without a Content-Length header is streamed, and is not cached.
    """

    def __init__(
        self, app: ASGIApp, versions: TopicVersions, is_writer_idle: asyncio.Event, root_path: str
    ) -> None:
        self._app, self._limiter = app, ReaderLimiter(is_writer_idle)
        self._versions = versions
        self._uncached_prefixes = tuple(root_path + prefix for prefix in UNCACHED_PATH_PREFIXES)
        self._entries: dict[tuple[str, bytes], _CacheEntry] = {}
        self._expires_at = 0.0
        self._size_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"].startswith(self._uncached_prefixes):
            await self._app(scope, receive, send)
        elif scope["method"] == "GET":
            request_headers = dict(scope["headers"])
            if request_headers.get(b"cache-control") == b"no-cache":
                response = await self._call_app(scope, receive, send)
            else:
                response = await self._get_response(scope, receive, send)
            if response:
                await _send_response(response, request_headers, send)
        elif scope["path"].endswith(_EVENT_WRITE_SUFFIXES + _FORECAST_SUFFIXES):
            await self._app(scope, receive, send)
        else:
            await self._forward_write(scope, receive, send)

    async def _forward_write(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def invalidate_and_send(message: Message) -> None:
            if message["type"] == "http.response.start" and message["status"] < 300:
                self._versions.invalidate_all()
            await send(message)

        await self._app(scope, receive, invalidate_and_send)

    async def _get_response(
        self, scope: Scope, receive: Receive, send: Send
    ) -> CachedResponse | None:
        now = time.monotonic()
        if now > self._expires_at or self._size_bytes > MAX_CACHED_BYTES:
            self._entries = {}
            self._expires_at, self._size_bytes = now + CACHE_TTL_SECONDS, 0
        key, entries = (scope["path"], scope["query_string"]), self._entries
        if (entry := entries.get(key)) and self._is_valid(entry):
            future = entry.response
            cached_response = future.result() if future.done() else await asyncio.shield(future)
            return cached_response or await self._call_app(scope, receive, send)
        future = asyncio.get_running_loop().create_future()
        entries[key] = entry = _CacheEntry(future, self._versions.version)

        async def release_waiters_and_send(message: Message) -> None:
            if not future.done():  # A download lasts as long as its client takes to read it.
                future.set_result(None)
            await send(message)

        try:
            response = await self._call_app(scope, receive, release_waiters_and_send)
            if response and response.status_code == 200:
                entry.topics = _get_topics(scope)
                self._size_bytes += len(response.body)
                future.set_result(response)
        finally:
            self._size_bytes += CACHE_ENTRY_OVERHEAD_BYTES
            if not future.done():
                future.set_result(None)
        return response

    def _is_valid(self, entry: _CacheEntry) -> bool:
        if entry.topics is None:
            return entry.version == self._versions.version and not entry.response.done()
        return not self._versions.has_changed(entry.topics, entry.version)

    async def _call_app(self, scope: Scope, receive: Receive, send: Send) -> CachedResponse | None:
        """Return the application's response, or None if it was streamed to `send`."""
        messages: list[Message] = []

        async def buffer_message(message: Message) -> None:
            is_length_known = message["type"] == "http.response.start" and any(
                name == b"content-length" for name, _ in message["headers"]
            )
            if messages or is_length_known:
                messages.append(message)
            else:
                await send(message)

        await self._limiter.run_app(self._app, scope, receive, buffer_message)
        if not messages:
            return None
        start_message, *body_messages = messages
        body = b"".join(message.get("body", b"") for message in body_messages)
        headers = [header for header in start_message["headers"] if header[0] != b"content-length"]
        etag = b'"%s"' % hashlib.sha256(body).hexdigest()[:24].encode()
        return CachedResponse(start_message["status"], headers, body, etag)


def _get_topics(scope: Scope) -> Collection[str]:
    """Return the declared topics. The default is the match in the path, or else all matches."""
    if declaration := get_topic_declaration(scope):
        return declaration.topics
    if _NO_TOPIC_PATTERN.match(scope["path"].removeprefix(scope.get("root_path", ""))):
        return []
    match_id = scope.get("path_params", {}).get("match_id")
    return [get_match_topic(match_id) if match_id else MATCHES_TOPIC]


async def _send_response(
    response: CachedResponse, request_headers: dict[bytes, bytes], send: Send
) -> None:
    status_code, body, headers = response.status_code, response.body, list(response.headers)
    if status_code == 200:
        headers += [(b"etag", b"W/" + response.etag), *_REVALIDATION_HEADERS]
        if response.etag in request_headers.get(b"if-none-match", b""):
            status_code, body = 304, b""
        elif len(body) >= MIN_GZIP_BYTES and is_gzip_accepted(
            request_headers.get(b"accept-encoding", b"").decode("latin-1")
        ):
            body = response.gzip_body
            headers.append((b"content-encoding", b"gzip"))
    if status_code != 304:
        headers.append((b"content-length", b"%d" % len(body)))
    await send({"type": "http.response.start", "status": status_code, "headers": headers})
    await send({"type": "http.response.body", "body": body})
