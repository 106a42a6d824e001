"""Minimal HTTP clients, whose overhead is small compared with the server under test."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import orjson
from httptools import HttpResponseParser

from tests.support.server import API_TOKEN

CONNECTION_COUNT = 16
TIMEOUT_SECONDS = 60
_EVENT_MARKER = b"event: match\n"


def build_request(path: str, body: object = None, method: str = "") -> bytes:
    content = b"" if body is None else orjson.dumps(body)
    head = f"{method or ('POST' if content else 'GET')} {path} HTTP/1.1\r\nHost: localhost\r\n"
    head += f"Accept-Encoding: gzip\r\nAuthorization: Bearer {API_TOKEN}\r\n"
    if content:
        head += f"Content-Type: application/json\r\nContent-Length: {len(content)}\r\n"
    return f"{head}\r\n".encode() + content


def build_uncached_request(path: str) -> bytes:
    """Return a GET request that bypasses the response cache."""
    return build_request(path).removesuffix(b"\r\n") + b"Cache-Control: no-cache\r\n\r\n"


class HttpConnection(asyncio.Protocol):
    """A keep-alive connection with one request in flight. It accepts gzip, as browsers do."""

    transport: Any

    def __init__(self) -> None:
        self._parser = HttpResponseParser(self)
        self._response_status: asyncio.Future[int]

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = transport

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_message_complete(self) -> None:
        self._response_status.set_result(self._parser.get_status_code())

    async def time_request(self, request: bytes) -> float:
        """Send `request` and return the seconds until the response is complete."""
        self._response_status = asyncio.get_running_loop().create_future()
        start_time = time.perf_counter()
        self.transport.write(request)
        if (status := await self._response_status) >= 300:
            raise RuntimeError(f"{request.splitlines()[0].decode()} returned status {status}")
        return time.perf_counter() - start_time


@asynccontextmanager
async def open_connection(port: int) -> AsyncIterator[HttpConnection]:
    loop = asyncio.get_running_loop()
    transport, connection = await loop.create_connection(HttpConnection, "127.0.0.1", port)
    try:
        yield connection
    finally:
        transport.close()


async def measure_request_rate(port: int, path: str, seconds: float) -> float:
    request, start_time = build_request(path), time.perf_counter()

    async def send_requests() -> int:
        response_count = 0
        async with open_connection(port) as connection:
            while time.perf_counter() - start_time < seconds:
                await connection.time_request(request)
                response_count += 1
        return response_count

    async with asyncio.timeout(TIMEOUT_SECONDS):
        response_count = await asyncio.gather(*(send_requests() for _ in range(CONNECTION_COUNT)))
    return sum(response_count) / (time.perf_counter() - start_time)


class EventCountingProtocol(asyncio.Protocol):
    """Count the match events of one stream connection."""

    def __init__(self, client_group: StreamClientGroup) -> None:
        self._group, self._tail = client_group, b""
        self.has_response = asyncio.Event()
        self.event_count = 0

    def data_received(self, data: bytes) -> None:
        self.has_response.set()
        data = self._tail + data
        self._tail = data[1 - len(_EVENT_MARKER) :]
        previous_count, self.event_count = (
            self.event_count,
            self.event_count + data.count(_EVENT_MARKER),
        )
        if previous_count < self._group.expected_count <= self.event_count:
            self._group.mark_client_complete()


class StreamClientGroup:
    def __init__(self) -> None:
        self.clients: list[EventCountingProtocol] = []
        self.expected_count = self._pending_count = 0
        self._completion_time: asyncio.Future[float]

    def expect_events(self, event_count: int) -> asyncio.Future[float]:
        """Return a future for the time at which every client has `event_count` more events."""
        self.expected_count = max(client.event_count for client in self.clients) + event_count
        self._pending_count = len(self.clients)
        self._completion_time = asyncio.get_running_loop().create_future()
        return asyncio.ensure_future(asyncio.wait_for(self._completion_time, TIMEOUT_SECONDS))

    def mark_client_complete(self) -> None:
        self._pending_count -= 1
        if not self._pending_count:
            self._completion_time.set_result(time.perf_counter())


@asynccontextmanager
async def open_stream_clients(port: int, client_count: int) -> AsyncIterator[StreamClientGroup]:
    client_group, transports, loop = StreamClientGroup(), [], asyncio.get_running_loop()
    try:
        for _ in range(client_count):
            transport, client = await loop.create_connection(
                lambda: EventCountingProtocol(client_group), "127.0.0.1", port
            )
            transport.write(build_request("/api/v1/stream"))
            transports.append(transport)
            client_group.clients.append(client)
            await client.has_response.wait()
        yield client_group
    finally:
        for transport in transports:
            transport.abort()
