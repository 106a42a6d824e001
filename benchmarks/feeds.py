"""Measure the CPU time of polling each source, and of rejecting an oversize response."""

import time
from collections.abc import Awaitable
from dataclasses import replace
from datetime import UTC, datetime
from statistics import median
from typing import Any

from app.settings import Settings
from app.sources.check import poll_once
from app.sources.config import create_feed
from benchmarks.report import Report, build_max_target
from models.tennis.types import Tour
from scrapers.feed import PollResult
from scrapers.registry import SOURCE_REGISTRY
from tests.support.feeds.matches import FeedMatch, play_points
from tests.support.feeds.oversize import build_oversize_responses
from tests.support.feeds.polling import build_source_settings
from tests.support.feeds.server import SOURCE_FORMATS, FeedServer

LIVE_MATCH_COUNT = 200
POLL_COUNT = 15


async def time_feeds(report: Report) -> None:
    report.print_heading(
        f"Polling {LIVE_MATCH_COUNT} live matches, and rejecting oversize responses"
    )
    live = play_points(FeedMatch("m", tour=Tour.WTA, price=0.6), [])[0]
    matches = [
        replace(live, id=f"m{n}", names=(f"Al One{n}", f"Bo Two{n}"))
        for n in range(LIVE_MATCH_COUNT)
    ]
    for source in SOURCE_FORMATS:
        with FeedServer(source, *matches) as server:
            await _time_source(report, server)


async def _time_source(report: Report, server: Any) -> None:
    settings = Settings(**build_source_settings(server, poll_seconds=1e-6))
    feed = create_feed(SOURCE_REGISTRY[server.source], settings)
    async with feed.client:
        _cache_responses(server)
        costs = [await _measure_cpu(poll_once(feed, datetime.now(UTC))) for _ in range(POLL_COUNT)]
        for result, _, _ in costs:
            records = result.observations or result.quotes
            assert len(records) == LIVE_MATCH_COUNT, result.failure
        on_loop = f"{median(item[2] for item in costs):.0f} ms of it on the event loop"
        total = median(item[1] for item in costs)
        report.add_result(f"{server.source}: a poll", total, "ms of CPU", None, on_loop)
        rejection_ms = {}
        for name, (override, expected_error) in build_oversize_responses(server.source).items():
            server.override, previous_request_count = override, len(server.requests)
            result, cpu_ms, _ = await _measure_cpu(poll_once(feed, datetime.now(UTC)))
            assert expected_error in f"{result.failure} {result.errors}", name
            rejection_ms[name] = cpu_ms / (len(server.requests) - previous_request_count)
    name, cpu_ms = max(rejection_ms.items(), key=lambda item: item[1])
    report.add_result(
        f"{server.source}: the slowest rejection", cpu_ms, "ms of CPU", build_max_target(1000), name
    )


def _cache_responses(server: Any) -> None:
    """Render each response once, because the server runs in the measured process."""
    responses: dict[str, object] = {}
    render = server.handle_request

    def handle_request(request: Any) -> object:
        key = f"{request.path} {request.query} {request.body}"
        if server.override or key not in responses:
            responses[key] = render(request)
        return responses[key]

    server.handle_request = handle_request


async def _measure_cpu(poll: Awaitable[PollResult]) -> tuple[PollResult, float, float]:
    """Return the poll's result, its CPU milliseconds, and those on the event loop's thread."""
    total, on_loop = time.process_time(), time.thread_time()
    result = await poll
    return result, 1e3 * (time.process_time() - total), 1e3 * (time.thread_time() - on_loop)
