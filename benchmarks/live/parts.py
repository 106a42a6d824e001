"""Run the benchmarks of live pages on an empty database: they do not depend on the history."""

import asyncio
from collections.abc import Collection
from dataclasses import replace
from random import Random

from benchmarks.installation import create_empty_database, run_bare_server, wait_until_idle
from benchmarks.live import readers
from benchmarks.live.board import MATCH_COUNT, LiveBoard
from benchmarks.live.browser import time_browser
from benchmarks.live.clients import measure_idle_cpu, time_page_clients
from benchmarks.report import Report
from tests.support.feeds.polling import build_source_environment
from tests.support.feeds.server import FeedServer
from tests.support.server import run_server_process

LIVE_PARTS = ("browser", "clients", "idle", "readers")


async def time_live_pages(
    report: Report, dialect: str, parts: Collection[str], rng: Random
) -> None:
    report.print_heading(f"Live pages, {MATCH_COUNT} matches: {dialect}")
    with create_empty_database(dialect) as url:
        with run_server_process(url, NETCORD_STALE_SECONDS=3600) as server:
            board = LiveBoard(server, rng)
            timelines = board.generate_timelines("live", MATCH_COUNT + readers.POLLED_MATCH_COUNT)
            await board.add_matches(timelines[:MATCH_COUNT])
            wait_until_idle(server)
            if "idle" in parts:  # First, because the quotes expire after a minute, with events.
                await measure_idle_cpu(report, board)
            if "browser" in parts:
                await asyncio.to_thread(time_browser, report, board)
            if "clients" in parts:
                with run_bare_server(dialect) as bare_server:
                    await time_page_clients(report, board, bare_server)
        if "readers" in parts:
            # With a constant price, each event of a polled match is a score.
            polled_timelines = [
                [replace(state, price=0.5) for state in states]
                for states in timelines[MATCH_COUNT:]
            ]
            with FeedServer("kalshi") as feed:
                env = build_source_environment(feed, poll_seconds=readers.POLL_SECONDS)
                with run_server_process(url, **env | {"NETCORD_STALE_SECONDS": 3600}) as server:
                    board.server = server
                    await readers.time_scores_beside_readers(report, board, feed, polled_timelines)
