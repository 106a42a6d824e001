"""Poll a season's matches over HTTP at high speed, and measure the growth of memory."""

from collections.abc import Iterator
from itertools import islice
from random import Random
from typing import Any

from benchmarks.installation import Installation, measure_rss_megabytes
from benchmarks.matches import generate_matches
from benchmarks.report import Report, build_max_target, build_min_target
from benchmarks.routes import PAGES, load_path_parameters
from tests.support.feeds.polling import build_source_environment
from tests.support.feeds.server import FeedServer
from tests.support.server import wait_until

MATCH_COUNT = 1_000
"""At size 1."""
BASELINE_MATCH_COUNT = 500
CONCURRENT_MATCH_COUNT = 250
POINTS_PER_POLL = 24


def run_soak_test(report: Report, installation: Installation, rng: Random) -> None:
    timelines = generate_matches(installation.history, rng, "soak")
    match_count = MATCH_COUNT * installation.size
    with (
        FeedServer("flashscore") as feed,
        installation.run_server(**build_source_environment(feed, poll_seconds=0.01)) as server,
    ):
        baseline_mb = 0.0
        for played_count in range(CONCURRENT_MATCH_COUNT, match_count + 1, CONCURRENT_MATCH_COUNT):
            for states in _generate_poll_states(list(islice(timelines, CONCURRENT_MATCH_COUNT))):
                feed.matches = {state.id: state for state in states}
                feed.wait_for_polls()
                feed.requests.clear()
                _request_pages(installation, server)
            wait_until(lambda: not _fetch_matches(server, "live&event=soak"))
            if played_count == BASELINE_MATCH_COUNT:
                baseline_mb = measure_rss_megabytes(server)
        final_mb = measure_rss_megabytes(server)
        stored_count = sum(
            len(_fetch_matches(server, f"finished&event=soak&offset={offset}", limit=500))
            for offset in range(0, 2 * match_count, 500)
        )
    report.add_result("matches stored", stored_count, "", build_min_target(match_count))
    note = f"{baseline_mb:.0f} MB after {BASELINE_MATCH_COUNT}, {final_mb:.0f} MB at the end"
    report.add_result(
        "memory at the end",
        final_mb / baseline_mb,
        "× as much",
        build_max_target(1.2),
        note,
    )


def _generate_poll_states(timelines: list[list[Any]]) -> Iterator[list[Any]]:
    for point in range(0, max(map(len, timelines)) + POINTS_PER_POLL, POINTS_PER_POLL):
        yield [states[min(point, len(states) - 1)] for states in timelines]


def _fetch_matches(server: Any, query: str, limit: int = 1) -> list[Any]:
    response = server.client.get(f"/api/v1/matches?limit={limit}&status={query}")
    return list(response.json()["matches"])


def _request_pages(installation: Installation, server: Any) -> None:
    if _fetch_matches(server, "live&tour=atp"):
        values = load_path_parameters(installation, server)
        for template in PAGES[:4]:
            server.client.get(template.format(**values)).raise_for_status()
