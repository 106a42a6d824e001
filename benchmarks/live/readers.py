"""Measure how much 64 connections that request uncached pages delay a polled or pushed score."""

import time
from statistics import median
from typing import Any

from benchmarks.client import build_request, open_connection, open_stream_clients
from benchmarks.live.board import LiveBoard
from benchmarks.page_reader import time_page_requests_during
from benchmarks.polls import AdvancingScoreboard
from benchmarks.report import Report, build_max_target
from tests.support.server import wait_until

CONNECTION_COUNT = 64
POLLED_MATCH_COUNT = 10
POLL_SECONDS = 0.25
SAMPLE_COUNT = 11


async def time_scores_beside_readers(
    report: Report, board: LiveBoard, feed: Any, timelines: list[list[Any]]
) -> None:
    """`timelines` are the matches for `feed`, which the board's server polls."""
    server, match = board.server, board.matches[0]
    scoreboard = AdvancingScoreboard(feed, timelines)
    live_count = len(board.matches) + len(timelines)
    wait_until(
        lambda: (
            len(server.client.get("/api/v1/matches?status=live&limit=500").json()["matches"])
            == live_count
        )
    )
    paths = [
        *("/", "/value", "/archive", "/ratings", "/calculator", "/status"),
        f"/matches/{match['id']}",
        f"/players/{match['players'][0]['id']}",
    ]
    for path in paths:
        server.client.get(path).raise_for_status()
    delays_by_source: dict[str, list[float]] = {"polled": [], "pushed": []}

    async def time_scores() -> None:
        async with open_stream_clients(server.port, 1) as clients:
            delays = [await scoreboard.time_next_point(clients) for _ in range(SAMPLE_COUNT)]
            delays_by_source["polled"].append(1e3 * median(delays))
        async with (
            open_stream_clients(server.port, 1) as clients,
            open_connection(server.port) as connection,
        ):
            delays = []
            for _ in range(SAMPLE_COUNT):
                request = build_request("/api/v1/scores", board.get_next_point().payload)
                received_at, start_time = clients.expect_events(1), time.perf_counter()
                await connection.time_request(request)
                delays.append(await received_at - start_time)
            delays_by_source["pushed"].append(1e3 * median(delays))

    await time_scores()
    timings = await time_page_requests_during(server.port, paths, time_scores(), CONNECTION_COUNT)
    for source, (idle_ms, loaded_ms) in delays_by_source.items():
        report.add_result(
            f"delay that {CONNECTION_COUNT} readers add to a {source} score",
            loaded_ms - idle_ms,
            "ms",
            build_max_target(50),
            f"{loaded_ms:.1f} ms against {idle_ms:.1f} ms, during {len(timings):,} pages",
        )
