"""Time polls in which every match changes, with stream clients and page requests running."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from random import Random
from statistics import median
from typing import Any

from benchmarks.client import StreamClientGroup, open_stream_clients
from benchmarks.installation import Installation, measure_rss_megabytes
from benchmarks.matches import generate_long_matches
from benchmarks.page_reader import time_page_requests_during
from benchmarks.report import Report, build_max_target, compute_percentile
from benchmarks.routes import PAGES, load_path_parameters, put_slam_draw
from models.tennis.types import Status
from tests.support.feeds.polling import build_source_environment
from tests.support.feeds.server import FeedServer
from tests.support.server import wait_until

LIVE_MATCH_COUNT = 200
STREAM_CLIENT_COUNT = 100
POLL_COUNT = 11
POLL_SECONDS = 1.0


class AdvancingScoreboard:
    """Advance every match by one point when a poll begins, and time its first response."""

    def __init__(self, feed: Any, timelines: list[list[Any]]) -> None:
        self._feed, self._rounds = feed, zip(*(states[2:-1] for states in timelines), strict=False)
        self._ids = [f"ms-{states[1].id}" for states in timelines]
        self._unrequested_ids: set[str] = set()
        self._on_advance: Callable[[], object] | None = None
        self.responded_at = 0.0
        feed.put_matches(*(states[1] for states in timelines))
        feed.override = self._handle_request

    async def time_next_point(self, client_group: StreamClientGroup) -> float:
        loop, poll_started = asyncio.get_running_loop(), asyncio.Event()
        self._on_advance = lambda: loop.call_soon_threadsafe(poll_started.set)
        # Counting starts with the poll, because the previous poll's quotes also produce events.
        await poll_started.wait()
        return await client_group.expect_events(len(self._ids)) - self.responded_at

    def cancel_matches(self) -> None:
        matches = self._feed.matches.values()
        self._feed.put_matches(*(replace(match, status=Status.CANCELLED) for match in matches))

    def _handle_request(self, request: Any) -> Any:
        if not (requested_ids := request.query.get("milestone_ids")):
            return None
        if is_first_batch := not self._unrequested_ids:
            self._unrequested_ids = set(self._ids)
            if self._on_advance:
                self._feed.put_matches(*next(self._rounds))
                self._on_advance()
                self._on_advance = None
        self._unrequested_ids -= set(requested_ids)
        response = self._feed.render_response(request)
        if is_first_batch:
            self.responded_at = time.perf_counter()
        return response


async def time_polls(
    report: Report, installation: Installation, live_count: int, rng: Random
) -> None:
    has_targets = live_count == LIVE_MATCH_COUNT
    timelines = generate_long_matches(installation.history, rng, f"polled{live_count}x", live_count)
    with FeedServer("kalshi") as feed:
        scoreboard = AdvancingScoreboard(feed, timelines)
        with installation.run_server(
            **build_source_environment(feed, poll_seconds=POLL_SECONDS)
        ) as server:

            def count_live_matches() -> int:
                return len(
                    server.client.get("/api/v1/matches?status=live&limit=500").json()["matches"]
                )

            wait_until(lambda: count_live_matches() == live_count)
            put_slam_draw(installation, server)
            values = load_path_parameters(installation, server)
            paths = [template.format(**values) for template in PAGES]
            for path in paths:
                server.client.get(path)

            async def time_pages_during(name: str, work: Awaitable[object]) -> None:
                timings = await time_page_requests_during(server.port, paths, work)
                slowest, durations_ms = (
                    max(timings).path,
                    [timing.milliseconds for timing in timings],
                )
                note = f"median {median(durations_ms):.0f} ms, {len(timings)} pages"
                note += f", slowest {slowest}"
                target = build_max_target(100) if has_targets else None
                report.add_result(
                    f"pages at p99, {name}",
                    compute_percentile(durations_ms, 0.99),
                    "ms",
                    target,
                    note,
                )

            async with open_stream_clients(server.port, STREAM_CLIENT_COUNT) as client_group:
                delays: list[float] = []

                async def advance_matches() -> None:
                    for _ in range(POLL_COUNT):
                        delays.append(1e3 * await scoreboard.time_next_point(client_group))

                await time_pages_during(f"{live_count} matches changing", advance_matches())
            report.add_result(
                f"from the first response to the last of {live_count} updates",
                median(delays),
                "ms",
                build_max_target(120) if has_targets else None,
                f"slowest of {POLL_COUNT}: {max(delays):.0f} ms",
            )
            is_base_size = has_targets and installation.size == 1
            report.add_result(
                "memory of serve",
                measure_rss_megabytes(server),
                "MB",
                build_max_target(300) if is_base_size else None,
            )
            if has_targets and installation.dialect == "sqlite":  # It has one write lock.
                await time_pages_during(
                    "an import and rebuild", asyncio.to_thread(_reimport_last_season, installation)
                )
            scoreboard.cancel_matches()
            wait_until(lambda: not count_live_matches())


def _reimport_last_season(installation: Installation) -> None:
    """Remove the last season and import it again; each step rebuilds the ratings."""
    last = installation.history.results / f"{installation.history.last_year}.csv"
    installation.run_command("import", "--forget", last.name)
    installation.run_command("import", last)
