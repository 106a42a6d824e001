"""One open URL of a live page, shared by all of its clients in this process."""

import asyncio
import logging
import time
import zlib
from contextlib import suppress
from functools import cached_property

import orjson
from starlette.concurrency import run_in_threadpool
from starlette.types import ASGIApp, Message, Scope

from app.runtime.service import HEARTBEAT_INTERVAL_SECONDS, Service
from app.web.concurrency import ReaderLimiter
from app.web.live.patches import Regions, compute_patch, split_regions
from app.web.topics import TopicDeclaration, get_topic_declaration
from models.errors import NetcordError

logger = logging.getLogger(__name__)

SLOW_RENDER_SECONDS = 0.05
# With more clients, writing a preview would delay the whole page by more than a few milliseconds.
MAX_PREVIEW_CLIENTS = 200

type Clients = dict[asyncio.WriteTransport, bool]
"""Each client's connection, and whether its stream is compressed."""


class Frame:
    """A server-sent event, encoded once for all clients as an HTTP chunk."""

    def __init__(self, name: str, data: object) -> None:
        self._body = b"event: %s\ndata: %s\n\n" % (name.encode(), orjson.dumps(data))

    @cached_property
    def plain_chunk(self) -> bytes:
        return _encode_chunk(self._body)

    @cached_property
    def deflate_chunk(self) -> bytes:
        """Deflate blocks that refer to no earlier data, so they can extend any gzip stream."""
        compressor = zlib.compressobj(1, wbits=-zlib.MAX_WBITS)
        return _encode_chunk(compressor.compress(self._body) + compressor.flush(zlib.Z_SYNC_FLUSH))

    def write_to(self, clients: Clients) -> None:
        # An ASGI `send` needs a task per client, which costs more than the write itself.
        # `LimitedHttpProtocol` disconnects a client that falls behind.
        for transport, is_compressed in clients.items():
            if not transport.is_closing():
                transport.write(self.deflate_chunk if is_compressed else self.plain_chunk)


def _encode_chunk(body: bytes) -> bytes:
    return b"%x\r\n%s\r\n" % (len(body), body)


_PING_FRAME = Frame("ping", {})
_RELOAD_FRAME = Frame("reload", {})


class LivePage:
    """Renders the page whenever one of its topics changes, and publishes the difference."""

    def __init__(
        self, app: ASGIApp, scope: Scope, service: Service, limiter: ReaderLimiter
    ) -> None:
        self.clients: Clients = {}
        self._app, self._scope, self._service, self._limiter = app, scope, service, limiter
        self._versions = service.broadcaster.topic_versions
        self._declaration: TopicDeclaration | None = None
        self._version = 0
        self._refresh_time = 0.0
        self._service_state: object = None
        self._is_outdated = asyncio.Event()
        self._regions: Regions = {}
        self._snapshot: Frame | None = None
        self._published_at = 0.0
        self._is_stopping = False
        self.task = asyncio.create_task(self._run_render_loop())

    def stop(self) -> None:
        # Cancelling the task would release its limiter while its thread is still rendering.
        self._is_stopping = True
        self._is_outdated.set()

    def add_client(self, transport: asyncio.WriteTransport, is_compressed: bool) -> None:
        self.clients[transport] = is_compressed
        if self._regions:
            self._get_snapshot().write_to({transport: is_compressed})

    async def _run_render_loop(self) -> None:
        try:
            while not (self._is_stopping or self._service.broadcaster.is_closed):
                async with self._limiter.acquire_slot():
                    started_at = time.monotonic()
                    if not await self._render_page():
                        return
                # A page that is slow to render skips events instead of saturating the process.
                await asyncio.sleep(time.monotonic() - started_at - SLOW_RENDER_SECONDS)
                await self._wait_until_outdated()
        except Exception:
            logger.exception("Failed to render the live page %r", self._scope["path"])

    async def _render_page(self) -> bool:
        """Render and publish the page. Return False if it is not live or cannot be rendered."""
        needs_route = self._needs_route()
        self._version = self._versions.version
        self._is_outdated.clear()
        html = None if needs_route else await self._render_update()
        if (html := html or await self._call_route()) is None:
            return False
        self._publish_regions(split_regions(html, self._regions))
        self.check_topics()
        return True

    async def _render_update(self) -> str | None:
        declaration, loop = self._declaration, asyncio.get_running_loop()
        if not (declaration and (render_update := declaration.render_update)):
            return None
        is_previewed = len(self.clients) <= MAX_PREVIEW_CLIENTS
        render_preview = declaration.render_preview if is_previewed else None

        def render_in_thread() -> str | None:
            if render_preview and (html := render_preview()):
                loop.call_soon_threadsafe(
                    self._publish_regions, self._regions | split_regions(html)
                )
            return render_update()

        with suppress(NetcordError):  # The route's error handlers determine the response.
            return await run_in_threadpool(render_in_thread)
        return None

    async def _call_route(self) -> str | None:
        started_at, self._service_state = time.monotonic(), self._get_service_state()
        scope = {**self._scope}
        messages: list[Message] = []

        async def buffer_message(message: Message) -> None:
            messages.append(message)

        await self._app(scope, asyncio.Queue[Message]().get, buffer_message)
        self._declaration = get_topic_declaration(scope)
        if self._declaration is None:
            # The client follows a redirect or shows an error page. After a 5xx it reconnects.
            if messages[0]["status"] < 500:
                self._publish_frame(_RELOAD_FRAME)
            return None
        self._refresh_time = started_at + self._declaration.refresh_seconds
        return str(messages[1]["body"], "utf-8")

    async def _wait_until_outdated(self) -> None:
        """Send heartbeats until a topic changes or the route must be called."""
        while not self._needs_route():
            heartbeat_time = self._published_at + HEARTBEAT_INTERVAL_SECONDS
            timeout_seconds = min(self._refresh_time, heartbeat_time) - time.monotonic()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._is_outdated.wait(), timeout_seconds)
            if time.monotonic() - self._published_at >= HEARTBEAT_INTERVAL_SECONDS - 1:
                self._publish_frame(_PING_FRAME)
            if self._is_outdated.is_set():
                return

    def _needs_route(self) -> bool:
        """Return whether more than the page's own topics may have changed."""
        return (
            time.monotonic() >= self._refresh_time
            or self._service_state != self._get_service_state()
            or self._versions.has_changed((), self._version)
        )

    def _get_service_state(self) -> object:
        """Return the state that affects every page and changes without an event."""
        service = self._service
        return service.is_storage_stalled, service.playback_mode, id(service.ratings.current)

    def check_topics(self) -> None:
        if self._declaration and self._versions.has_changed(
            self._declaration.topics, self._version
        ):
            self._is_outdated.set()

    def _get_snapshot(self) -> Frame:
        self._snapshot = self._snapshot or Frame("snapshot", list(self._regions.items()))
        return self._snapshot

    def _publish_regions(self, regions: Regions) -> None:
        if regions != self._regions:
            old_regions, self._regions, self._snapshot = self._regions, regions, None
            self._publish_frame(
                Frame("patch", compute_patch(old_regions, regions))
                if old_regions
                else self._get_snapshot()
            )

    def _publish_frame(self, frame: Frame) -> None:
        self._published_at = time.monotonic()
        frame.write_to(self.clients)
