"""Time Polymarket's prices and scores from its sockets to a client, and measure their storage."""

import asyncio
import sqlite3
import time
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from itertools import count, cycle, pairwise
from random import Random
from statistics import median
from typing import Any

import orjson

from app.storage.schema import open_database
from benchmarks.client import TIMEOUT_SECONDS, build_request
from benchmarks.installation import create_empty_database, wait_until_idle
from benchmarks.matches import compute_market_price
from benchmarks.report import Report, build_max_target, compute_percentile
from models.tennis.types import SIDES, Status
from tests.support.feeds.matches import FeedMatch, play_points
from tests.support.feeds.polling import build_source_environment
from tests.support.feeds.polymarket import render_price_change
from tests.support.feeds.polymarket_sockets import MARKET_PATH
from tests.support.feeds.server import FeedServer
from tests.support.pipeline import list_rated_names, run_pipeline_harness
from tests.support.server import run_server_process, wait_until

LIVE_MATCH_COUNT = 50
SAMPLE_COUNT = 30
SAMPLE_INTERVAL_SECONDS = 0.1
FRAMES_PER_SECOND = 500
POLL_SECONDS = 5
SECONDS_PER_POINT = 35
STORED_POINT_COUNT = 80


async def time_sockets(report: Report, rng: Random) -> None:
    report.print_heading(f"Polymarket's sockets, {LIVE_MATCH_COUNT} live matches: sqlite")
    names = iter(list_rated_names())
    matches = [
        play_points(FeedMatch(f"m{index}", (next(names), next(names)), price=0.5), [])[0]
        for index in range(LIVE_MATCH_COUNT)
    ]
    with (
        create_empty_database("sqlite") as url,
        FeedServer("polymarket", *matches) as feed,
        run_server_process(
            url, **build_source_environment(feed, poll_seconds=POLL_SECONDS)
        ) as server,
    ):
        wait_until(lambda: feed.sockets.is_connected)
        wait_until_idle(server)
        reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
        with closing(writer):
            writer.write(build_request("/api/v1/stream"))
            await reader.readline()
            await _time_frames(report, feed, reader, matches)
    seed = rng.random()
    polled = await asyncio.to_thread(_measure_match_bytes, seed, is_streamed=False)
    streamed = await asyncio.to_thread(_measure_match_bytes, seed, is_streamed=True)
    report.add_result(
        "storage of a match, streamed against polled",
        streamed / polled,
        "× as much",
        build_max_target(1.5),
        f"{streamed / 1e3:.0f} and {polled / 1e3:.0f} kB for {STORED_POINT_COUNT} points",
    )


async def _time_frames(
    report: Report, feed: Any, reader: asyncio.StreamReader, matches: list[Any]
) -> None:
    price_match, *other_matches = matches
    prices = [replace(price_match, price=(20 + index) / 100) for index in range(SAMPLE_COUNT)]
    delays = [
        await _time_change(feed, reader, state, f'"probability":{state.price},"odds"')
        for state in prices
    ]
    note = f"p90 {compute_percentile(delays, 0.9):.0f} ms"
    report.add_result("a price to a client", median(delays), "ms", build_max_target(50), note)
    idle_delay = await _time_scores(feed, reader, other_matches.pop())
    score_match, start_time = other_matches.pop(), time.perf_counter()
    frame_numbers = count()
    load = asyncio.create_task(_send_price_frames(feed, other_matches, frame_numbers))
    await asyncio.sleep(1)
    loaded_delay = await _time_scores(feed, reader, score_match)
    load.cancel()
    frame_rate = next(frame_numbers) / (time.perf_counter() - start_time)
    report.add_result("a score to a client", idle_delay, "ms")
    report.add_result(
        f"its added delay at {FRAMES_PER_SECOND} frames a second",
        loaded_delay - idle_delay,
        "ms",
        build_max_target(100),
        f"{frame_rate:.0f} frames a second, each moving a best price",
    )


async def _time_scores(feed: Any, reader: asyncio.StreamReader, match: Any) -> float:
    """Return the median delay of 26 games: two sets of 12 holds and a tiebreak."""
    holds = [side for side in SIDES * 6 for _ in range(4)]
    states = play_points(match, [*holds, *[1] * 7, *holds, *[2] * 7])
    delays = []
    for state in states[1:]:
        if not any(state.score.points):
            score = " ".join(f"{games1}-{games2}" for games1, games2 in state.sets)
            delays.append(await _time_change(feed, reader, state, f'"score":"{score}"'))
    return median(delays)


async def _time_change(feed: Any, reader: asyncio.StreamReader, state: Any, marker: str) -> float:
    """Return the milliseconds from sending `state` to the match's event that has `marker`."""
    await asyncio.sleep(SAMPLE_INTERVAL_SECONDS)
    markers = (marker.encode(), state.names[0].encode())
    start_time = time.perf_counter()
    feed.put_matches(state)
    async with asyncio.timeout(TIMEOUT_SECONDS):
        while not all(map((await reader.readline()).__contains__, markers)):
            continue
    return 1e3 * (time.perf_counter() - start_time)


async def _send_price_frames(feed: Any, matches: list[Any], frame_numbers: count[int]) -> None:
    # A cycle through several prices, so that coalesced frames still change the price.
    prices = [0.5, 0.51, 0.52, 0.53, 0.54, 0.5]
    frames = [
        orjson.dumps(
            render_price_change(replace(match, price=old), replace(match, price=new))
            | {"timestamp": None}
        ).decode()
        for old, new in pairwise(prices)
        for match in matches
    ]
    start_time = time.perf_counter()
    for number, frame in zip(frame_numbers, cycle(frames), strict=False):
        await asyncio.sleep(start_time + number / FRAMES_PER_SECOND - time.perf_counter())
        feed.sockets.send_frame(MARKET_PATH, frame)


def _measure_match_bytes(seed: float, *, is_streamed: bool) -> int:
    """Return the stored bytes of one match, whose price varies by up to 2 cents every second.

    The event table is excluded, because it has a fixed number of rows.
    """
    rng = Random(seed)
    states = play_points(FeedMatch("m"), [rng.choice(SIDES) for _ in range(STORED_POINT_COUNT)])
    with (
        create_empty_database("sqlite") as url,
        open_database(url) as database,
        run_pipeline_harness(database) as harness,
    ):
        match, initial_bytes = harness.create_match(), _measure_payload_bytes(url)
        for state in (state for state in states if state.status is Status.LIVE):
            observation = match.build_observation(state.score, server=None, has_points=False)
            price = compute_market_price(state)
            for second in range(SECONDS_PER_POINT):
                quote = match.build_quote(round(price + rng.uniform(-0.02, 0.02), 2))
                if second % POLL_SECONDS == 0:
                    harness.submit_poll(observation, quote, after_seconds=1)
                elif is_streamed:
                    harness.submit_poll(replace(quote, is_streamed=True), after_seconds=1)
                else:
                    harness.now += timedelta(seconds=1)
        return _measure_payload_bytes(url) - initial_bytes


def _measure_payload_bytes(url: str) -> int:
    with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
        query = "SELECT sum(payload) FROM dbstat WHERE name NOT LIKE '%events%'"
        return int(connection.execute(query).fetchone()[0])
