"""Time every market of one match, and the card of a Grand Slam's first round."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial
from random import Random
from statistics import median
from threading import Event
from typing import Any

from app.queries.card import row_cache
from app.ratings.rating_set import load_bundled_rating_set
from app.web.pages.rendering import render_cached
from app.web.pages.rows import get_cache_entry
from benchmarks.installation import create_empty_database, measure_rss_megabytes, wait_until_idle
from benchmarks.report import Report, build_max_target
from models.tennis.formats import get_default_format
from models.tennis.notation import format_score
from models.tennis.scoring import simulate_match
from models.tennis.types import Tour
from tests.support.seed_data import post_quote
from tests.support.server import (
    create_http_client,
    create_test_client,
    push_score,
    run_server_process,
)

MATCH_COUNT, LIVE_MATCH_COUNT = 128, 32
SAMPLE_COUNT = 7
_UNCACHED = {"Cache-Control": "no-cache"}

type _Timeline = list[dict[str, Any]]
"""The fields of each of a match's remaining pushes."""


def time_card(report: Report, rng: Random, dialect: str) -> None:
    report.print_heading(f"Markets and the card: {dialect}")
    with create_empty_database(dialect) as url:
        with create_test_client(url, stale_seconds=3600) as client:
            timelines, best_of_five_ids = _add_matches(client, rng)
            for path in "/api/v1/card", "/api/v1/card.csv", "/card":
                samples = [_time_uncached_card(client, path) for _ in range(SAMPLE_COUNT)]
                name = f"{path}: {MATCH_COUNT} matches, each repriced"
                report.add_result(name, median(samples), "ms", build_max_target(150))
        with run_server_process(url, NETCORD_STALE_SECONDS=3600) as server:
            wait_until_idle(server)
            first = _time_call(lambda: _get_uncached(server.client, "/api/v1/card"))
            report.add_result("the first card after a start", first, "ms")
            paths = [f"/api/v1/matches/{match_id}/outlook" for match_id in best_of_five_ids]
            samples = [_time_call(partial(_get_uncached, server.client, path)) for path in paths]
            name = "all markets of a best-of-five match"
            report.add_result(name, median(samples), "ms", build_max_target(10))
            _time_pushes(report, server, timelines)
            megabytes = measure_rss_megabytes(server)
            report.add_result("memory of serve", megabytes, "MB", build_max_target(300))


def _add_matches(client: Any, rng: Random) -> tuple[list[_Timeline], list[str]]:
    """Return the timelines of the live matches, and the ids of the best-of-five matches."""
    timelines, best_of_five_ids, ratings = [], [], load_bundled_rating_set()
    starts_at = (datetime.now(UTC) + timedelta(hours=3)).isoformat()
    for tour, best_of in (Tour.ATP, 5), (Tour.WTA, 3):
        match_format = get_default_format(best_of)
        ranked = [p for p in ratings.get_tour_ratings(tour).players.values() if p.rank]
        ranked.sort(
            key=lambda player: (-player.last_played.year if player.last_played else 0, player.rank)
        )
        names = [player.name for player in rng.sample(ranked[:MATCH_COUNT], MATCH_COUNT)]
        for index in range(MATCH_COUNT // 2):
            fields = {"id": f"{tour}{index}", "tour": tour, "players": names[2 * index :][:2]}
            fields |= {"tournament": "US Open", "surface": "hard", "format": match_format.code}
            updates: _Timeline = [{"status": "scheduled", "score": None, "starts_at": starts_at}]
            updates[0]["server"] = None
            if index < LIVE_MATCH_COUNT // 2:
                states = simulate_match((0.62, 0.62), match_format, rng)
                updates = [
                    {"score": format_score(score, match_format), "server": server}
                    for score, server in states[rng.randrange(len(states) - 12) : -1]
                ]
                timelines.append([fields | update for update in updates[1:]])
            match = push_score(client, **fields | updates[0])
            post_quote(client, match, 1.9, 1.95)
            best_of_five_ids += [match["id"]] if best_of == 5 else []
    return timelines, best_of_five_ids


def _time_pushes(report: Report, server: Any, timelines: list[_Timeline]) -> None:
    def measure_median(update_indexes: range) -> float:
        updates = [timeline[index] for index in update_indexes for timeline in timelines]
        return median(_time_call(partial(server.push_score, **update)) for update in updates)

    def request_cards() -> None:
        with create_http_client(server.url) as client:
            while not is_done.wait(0.1):
                _get_uncached(client, "/card")

    is_done, baseline = Event(), measure_median(range(4))
    with ThreadPoolExecutor(1) as executor:
        reader = executor.submit(request_cards)
        try:
            loaded = measure_median(range(4, 10))
        finally:
            is_done.set()
        reader.result()
    name = "a pushed score, while the card is reloaded"
    report.add_result(name, loaded, "ms", None, f"{baseline:.1f} ms without")


def _time_uncached_card(client: Any, path: str) -> float:
    row_cache.clear()
    render_cached.cache_clear()
    get_cache_entry.cache_clear()
    return _time_call(lambda: _get_uncached(client, path))


def _get_uncached(client: Any, path: str) -> None:
    client.get(path, headers=_UNCACHED).raise_for_status()


def _time_call(function: Callable[[], object]) -> float:
    """Return the elapsed milliseconds."""
    start_time = time.perf_counter()
    function()
    return 1e3 * (time.perf_counter() - start_time)
