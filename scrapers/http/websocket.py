"""The WebSocket client for all sources, with the limits and proxy settings of their HttpClient."""

import asyncio
import logging
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import cast
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.frames import CloseCode
from websockets.protocol import Event

from scrapers.errors import SourceError
from scrapers.http.client import HttpClient, HttpResponse, HttpStatusError, get_tls_context

MAX_FRAGMENTS = 10_000
MAX_QUEUED_FRAMES = 4
MAX_UNSENT_BYTES = 1_000_000

_URL = re.compile(r"\S+://\S+")


class _MonitoredConnection(ClientConnection):
    last_frame_time = 0.0
    """The `time.monotonic` time of the last frame, including protocol pings."""

    def process_event(self, event: Event) -> None:
        self.last_frame_time = time.monotonic()
        # The library answers every ping, even if the server never reads the answers.
        if self.transport.get_write_buffer_size() > MAX_UNSENT_BYTES:
            self.transport.abort()
        super().process_event(event)


class WebSocket:
    """One connection, from `open_websocket`. Every failure raises SourceError."""

    def __init__(
        self, connection: _MonitoredConnection, client: HttpClient, idle_timeout_seconds: float
    ) -> None:
        self._connection, self._client = connection, client
        self._idle_timeout_seconds = idle_timeout_seconds

    async def send_text(self, text: str) -> None:
        with _convert_errors(self._client):
            async with asyncio.timeout(self._client.timeout_seconds):
                await self._connection.send(text)

    async def receive_message(self) -> bytes:
        # Receiving a buffered message does not yield to the event loop.
        await asyncio.sleep(0)
        with _convert_errors(self._client):
            while True:
                fragments = self._connection.recv_streaming(decode=False)
                idle_seconds = time.monotonic() - self._connection.last_frame_time
                try:
                    async with asyncio.timeout(self._idle_timeout_seconds - idle_seconds):
                        first_fragment = await anext(fragments)
                except TimeoutError:
                    idle_seconds = time.monotonic() - self._connection.last_frame_time
                    if idle_seconds >= self._idle_timeout_seconds:
                        message = f"nothing received for {self._idle_timeout_seconds:g} s"
                        raise SourceError(message) from None
                else:
                    return await self._join_fragments(first_fragment, fragments)

    async def _join_fragments(self, first_fragment: bytes, others: AsyncIterator[bytes]) -> bytes:
        fragments = [first_fragment]
        async with asyncio.timeout(self._client.timeout_seconds):
            async for fragment in others:
                if len(fragments) == MAX_FRAGMENTS:
                    raise SourceError(f"message has more than {MAX_FRAGMENTS} fragments")
                fragments.append(fragment)
        return b"".join(fragments)

    @contextmanager
    def send_periodically(
        self, send: Callable[[], Awaitable[None]], interval_seconds: float
    ) -> Iterator[None]:
        """Within the block, await `send()` every `interval_seconds`. A failure disconnects."""

        async def run_loop() -> None:
            with suppress(SourceError):
                while True:
                    await asyncio.sleep(interval_seconds)
                    await send()
            self._connection.transport.abort()

        task = asyncio.create_task(run_loop())
        try:
            yield
        finally:
            task.cancel()


@asynccontextmanager
async def open_websocket(
    client: HttpClient, url: str, idle_timeout_seconds: float
) -> AsyncIterator[WebSocket]:
    """Connect to `url`. Receiving fails after `idle_timeout_seconds` without any frame."""
    logging.getLogger("websockets").setLevel(logging.WARNING)  # It logs every frame.
    is_secure = url.startswith("wss:")
    with _convert_errors(client):
        connection = await connect(
            url,
            ssl=get_tls_context() if is_secure else None,
            proxy=_get_proxy(url, "https" if is_secure else "http"),
            user_agent_header=client.user_agent,
            open_timeout=client.timeout_seconds,
            ping_interval=None,
            max_size=client.max_bytes,
            max_queue=MAX_QUEUED_FRAMES,
            # One read from the network could decompress to many messages of `max_size` each.
            compression=None,
            create_connection=_MonitoredConnection,
        )
    try:
        yield WebSocket(cast(_MonitoredConnection, connection), client, idle_timeout_seconds)
    finally:
        # A closing handshake would wait for a server that may be the cause of the failure.
        connection.transport.abort()


def _get_proxy(url: str, http_scheme: str) -> str | None:
    """Select the proxy as httpx does; the library's own selection ignores ALL_PROXY."""
    proxies = getproxies()
    proxy = proxies.get(http_scheme) or proxies.get("all")
    if not proxy or proxy_bypass(urlsplit(url).netloc):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


@contextmanager
def _convert_errors(client: HttpClient) -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        raise SourceError(f"timed out after {client.timeout_seconds:g} s") from None
    except InvalidStatus as error:
        headers = {name.lower(): value for name, value in error.response.headers.raw_items()}
        raise HttpStatusError(HttpResponse(error.response.status_code, b"", headers)) from None
    except ConnectionClosed as error:
        if error.sent and error.sent.code == CloseCode.MESSAGE_TOO_BIG:
            raise SourceError(f"message is larger than {client.max_bytes / 1e6:g} MB") from None
        close_frame = error.rcvd or error.sent
        code = close_frame.code if close_frame else CloseCode.ABNORMAL_CLOSURE
        raise SourceError(f"connection closed with code {code:d}") from None
    except (WebSocketException, OSError, ValueError, ImportError) as error:
        # A proxy's URL may contain a password.
        cause = _URL.sub("[url]", str(error))[:200] or type(error).__name__
        raise SourceError(f"connection failed: {cause!r}") from None
