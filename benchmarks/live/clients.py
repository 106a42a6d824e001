"""Time updates to thousands of page clients, and replay the same bytes through a bare server.

Half of the clients show the board, and the others are spread over the match pages.
"""

import asyncio
import time
import zlib
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from itertools import accumulate
from statistics import median
from typing import Any, NamedTuple

import psutil

from app.runtime.service import HEARTBEAT_INTERVAL_SECONDS
from benchmarks.client import TIMEOUT_SECONDS, build_request, open_connection
from benchmarks.live.board import LiveBoard, Point
from benchmarks.report import Report, build_max_target

CLIENT_COUNT_BY_RATE = {5: 5_000, 25: 1_000}
"""The number of clients at each number of points per second."""
POINT_COUNT_BY_RATE = {5: 11, 25: 50}
IDLE_CLIENT_COUNT = 5_000
QUIET_SECONDS = 0.5


class _Chunk(NamedTuple):
    body: bytes
    received_at: float
    """When the last client of the page had it."""


class _PageClient(asyncio.Protocol):
    """Records the data of one stream. Decoding it later keeps the client out of the measurement."""

    def __init__(self) -> None:
        self.segments: list[bytes] = []
        self.times: list[float] = []

    @property
    def has_complete_frame(self) -> bool:
        """True if the data ends with a chunk of flushed deflate blocks or of a plain event."""
        return b"".join(self.segments).endswith((b"\xff\xff\r\n", b"\n\n\r\n"))

    def data_received(self, data: bytes) -> None:
        self.segments.append(data)
        self.times.append(time.perf_counter())


type _ClientsByPath = dict[str, list[_PageClient]]


async def time_page_clients(report: Report, board: LiveBoard, bare_server: Any) -> None:
    for rate, client_count in CLIENT_COUNT_BY_RATE.items():
        points = [board.get_next_point() for _ in range(POINT_COUNT_BY_RATE[rate])]
        requests = [build_request("/api/v1/scores", point.payload) for point in points]
        async with _open_page_clients(board, board.server.port, client_count) as clients:
            start_times = await _send_requests(board.server.port, requests, rate, clients)
        updates = _find_updates(points, start_times, clients)
        latency_ms = 1e3 * median(
            max(chunk.received_at for chunk in chunks.values()) - start_time
            for chunks, start_time in zip(updates, start_times, strict=True)
        )

        requests = [
            build_request("/frames", {path: chunk.body.hex() for path, chunk in chunks.items()})
            for chunks in updates
        ]
        async with _open_page_clients(board, bare_server.port, client_count) as clients:
            start_times = await _send_requests(bare_server.port, requests, rate, clients)
        chunks_by_path = {path: iter(_parse_chunks(group)) for path, group in clients.items()}
        bare_latency_ms = 1e3 * median(
            max([next(chunks_by_path[path]).received_at for path in chunks]) - start_time
            for chunks, start_time in zip(updates, start_times, strict=True)
        )
        report.add_result(
            f"{client_count:,} page clients, {rate} points a second",
            latency_ms / bare_latency_ms,
            "× as long",
            build_max_target(1.25),
            f"{latency_ms:.1f} ms against {bare_latency_ms:.1f} ms",
        )


async def measure_idle_cpu(report: Report, board: LiveBoard) -> None:
    process = psutil.Process(board.server.process.pid)
    async with _open_page_clients(board, board.server.port, IDLE_CLIENT_COUNT) as clients:
        cursor = _get_cursor(board)
        process.cpu_percent()
        await asyncio.sleep(HEARTBEAT_INTERVAL_SECONDS + 1)
        percent = process.cpu_percent()
    if _get_cursor(board) != cursor:
        raise SystemExit("the server was not idle: it published an event")
    if not all(client.segments for group in clients.values() for client in group):
        raise SystemExit("an idle page client received no heartbeat")
    name = f"idle with {IDLE_CLIENT_COUNT:,} page clients"
    report.add_result(name, percent, "% of a core", build_max_target(3))


def _get_cursor(board: LiveBoard) -> str:
    cursor: str = board.server.client.get("/api/v1/matches?limit=1").json()["cursor"]
    return cursor


@asynccontextmanager
async def _open_page_clients(
    board: LiveBoard, port: int, client_count: int
) -> AsyncIterator[_ClientsByPath]:
    """Yield connected clients, with their headers and snapshots discarded."""
    match_paths = [f"/matches/{match['id']}" for match in board.matches]
    clients: _ClientsByPath = defaultdict(list)
    transports, loop = [], asyncio.get_running_loop()
    try:
        for index in range(client_count):
            path = match_paths[index // 2 % len(match_paths)] if index % 2 else "/"
            transport, client = await loop.create_connection(_PageClient, "127.0.0.1", port)
            transport.write(build_request(f"/live{path}"))
            transports.append(transport)
            clients[path].append(client)
        await _wait_until_quiet(clients, needs_frame=True)
        for group in clients.values():
            for client in group:
                client.segments.clear()
                client.times.clear()
        yield clients
    finally:
        for transport in transports:
            transport.abort()


async def _wait_until_quiet(clients: _ClientsByPath, *, needs_frame: bool = False) -> None:
    """Wait until no client has received data for `QUIET_SECONDS`."""
    all_clients = [client for group in clients.values() for client in group]
    previous_count = -1
    async with asyncio.timeout(TIMEOUT_SECONDS):
        while True:
            count = sum(len(client.times) for client in all_clients)
            if count == previous_count and (
                not needs_frame or all(client.has_complete_frame for client in all_clients)
            ):
                return
            previous_count = count
            await asyncio.sleep(QUIET_SECONDS)


async def _send_requests(
    port: int, requests: Sequence[bytes], rate: int, clients: _ClientsByPath
) -> list[float]:
    """Send `rate` requests a second, and return the time at which each was sent."""
    start_times: list[float] = []
    async with open_connection(port) as connection:
        first_time = time.perf_counter()
        for index, request in enumerate(requests):
            await asyncio.sleep(first_time + index / rate - time.perf_counter())
            start_times.append(time.perf_counter())
            await connection.time_request(request)
    await asyncio.sleep(QUIET_SECONDS)
    await _wait_until_quiet(clients)
    return start_times


def _find_updates(
    points: Sequence[Point], start_times: Sequence[float], clients: _ClientsByPath
) -> list[dict[str, _Chunk]]:
    """Return, for each point, the first patch of its row on the board and of its match's page.

    The latter is the patch with all panels, not the preview of the score that precedes it.
    """
    chunks_by_path = {path: _parse_chunks(group) for path, group in clients.items()}
    return [
        {
            path: next(
                chunk
                for chunk in chunks_by_path[path]
                if chunk.received_at > start_time
                and marker.encode() in zlib.decompressobj(-zlib.MAX_WBITS).decompress(chunk.body)
            )
            for path, marker in (
                ("/", f'"match-{point.match_id}"'),
                (f"/matches/{point.match_id}", '"hero"'),
            )
        }
        for point, start_time in zip(points, start_times, strict=True)
    ]


def _parse_chunks(clients: Sequence[_PageClient]) -> list[_Chunk]:
    """Return the HTTP chunks that all `clients` of one page received."""
    stream = b"".join(clients[0].segments)
    if any(b"".join(client.segments) != stream for client in clients):
        raise SystemExit("the clients of one page received different bytes")
    receipts = {
        receipt
        for client in clients
        for receipt in zip(
            accumulate(map(len, client.segments), initial=0), client.times, strict=False
        )
    }
    chunks, offset = [], 0
    while offset < len(stream):
        body_offset = stream.index(b"\r\n", offset) + 2
        offset = body_offset + int(stream[offset:body_offset], 16) + 2
        # The latest segment that starts before the chunk's end is the one that completed it.
        received_at = max(at for start, at in receipts if start < offset)
        chunks.append(_Chunk(stream[body_offset : offset - 2], received_at))
    return chunks
