"""Request pages repeatedly from a separate process, which the other clients cannot delay."""

import asyncio
import multiprocessing
from collections.abc import Awaitable, Sequence
from itertools import cycle
from multiprocessing.connection import Connection
from typing import NamedTuple

from benchmarks.client import build_uncached_request, open_connection

PAUSE_SECONDS = 0.02


class PageTiming(NamedTuple):
    milliseconds: float
    path: str


async def time_page_requests_during(
    port: int, paths: Sequence[str], work: Awaitable[object], connection_count: int = 1
) -> list[PageTiming]:
    """Return the page timings measured while `work`, which must not have started, runs."""
    context = multiprocessing.get_context("spawn")
    parent_pipe, child_pipe = context.Pipe()
    reader = context.Process(
        target=_request_pages, args=(port, paths, child_pipe, connection_count), daemon=True
    )
    reader.start()
    child_pipe.close()
    await asyncio.to_thread(parent_pipe.recv)
    await work
    parent_pipe.send("stop")
    timings: list[PageTiming] = await asyncio.to_thread(parent_pipe.recv)
    reader.join()
    return timings


def _request_pages(
    port: int, paths: Sequence[str], pipe: Connection, connection_count: int
) -> None:
    timings, next_paths = [], cycle(paths)

    async def request_until_stopped() -> None:
        async with open_connection(port) as connection:
            while not pipe.poll():
                path = next(next_paths)
                seconds = await connection.time_request(build_uncached_request(path))
                timings.append(PageTiming(1e3 * seconds, path))
                await asyncio.sleep(PAUSE_SECONDS)

    async def run_connections() -> None:
        pipe.send("ready")
        await asyncio.gather(*(request_until_stopped() for _ in range(connection_count)))

    asyncio.run(run_connections())
    pipe.send(timings)
