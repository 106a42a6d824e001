"""Time the routes of results and players, full exports beside live scores, and a day's update."""

import threading
import time
from heapq import nlargest
from operator import itemgetter
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.installation import Installation, measure_rss_megabytes
from benchmarks.report import Report, build_max_target

SAMPLE_COUNT = 7
EDITED_ROW_COUNT = 30
MAX_EXPORT_SECONDS, MAX_EXPORT_MEGABYTES = 20, 300
PUSH_INTERVAL_SECONDS = 0.1

_QUERIES = (
    "",
    "sort=upset",
    "sort=comeback&tour=wta&surface=clay",
    "tournament=ra&since={year}-01-01",
    "level=olympics&surface=grass",
    "offset=5000",
)
_PLAYER_PATHS = (
    "/api/v1/results?player_id={first}",
    "/api/v1/players/{first}/statistics",
    "/players/{first}",
    "/api/v1/head-to-head?player1={first}&player2={second}",
    "/head-to-head?player1={first}&player2={second}",
)


def time_results(report: Report, installation: Installation) -> None:
    with TemporaryDirectory(dir=installation.directory) as directory:
        usage = installation.run_command("export", "results", "--out", Path(directory, "all.csv"))
        report.add_result(
            "export results", usage.seconds, "s", build_max_target(MAX_EXPORT_SECONDS)
        )
        report.add_result(
            "its memory", usage.megabytes, "MB", build_max_target(MAX_EXPORT_MEGABYTES)
        )
        with installation.run_server() as server:
            for query in _QUERIES:
                for prefix in "/api/v1", "":
                    path = f"{prefix}/results?{query.format(year=installation.history.last_year)}"
                    report.add_result(path, time_route(server, path), "ms", build_max_target(50))
            _time_player_routes(report, server)
            _time_download(report, server)
        _time_update(report, installation, Path(directory))


def _time_player_routes(report: Report, server: Any) -> None:
    """Time the two players who have the most matches."""
    players = server.client.get("/api/v1/ratings?limit=500").json()["ratings"]
    first, second = (row["id"] for row in nlargest(2, players, key=itemgetter("matches")))
    for template in _PLAYER_PATHS:
        milliseconds = time_route(server, template.format(first=first, second=second))
        report.add_result(template, milliseconds, "ms", build_max_target(50))


def time_route(server: Any, path: str) -> float:
    responses = (
        server.client.get(path, headers={"Cache-Control": "no-cache"}).raise_for_status()
        for _ in range(SAMPLE_COUNT)
    )
    return float(median(1000 * response.elapsed.total_seconds() for response in responses))


def _time_download(report: Report, server: Any) -> None:
    def download_results() -> None:
        with server.client.stream("GET", "/api/v1/results.csv") as response:
            for _ in response.raise_for_status().iter_raw():
                pass

    def time_push(index: int) -> float:
        time.sleep(PUSH_INTERVAL_SECONDS)
        start_time = time.perf_counter()
        server.push_score(id=f"export-{index}")
        return 1000 * (time.perf_counter() - start_time)

    idle_delays = [time_push(-index) for index in range(1, SAMPLE_COUNT + 1)]
    idle_megabytes, peak_megabytes = measure_rss_megabytes(server), 0.0
    delays: list[float] = []
    start_time = time.perf_counter()
    (thread := threading.Thread(target=download_results)).start()
    while thread.is_alive() or not delays:
        delays.append(time_push(len(delays)))
        peak_megabytes = max(peak_megabytes, measure_rss_megabytes(server))
    for name, value, unit, limit in (
        ("/api/v1/results.csv", time.perf_counter() - start_time, "s", MAX_EXPORT_SECONDS),
        ("added server memory", peak_megabytes - idle_megabytes, "MB", MAX_EXPORT_MEGABYTES),
        ("added delay of a pushed score", median(delays) - median(idle_delays), "ms", 50),
    ):
        report.add_result(name, value, unit, build_max_target(limit))


def _time_update(report: Report, installation: Installation, directory: Path) -> None:
    """Import a version of the last season's file in which the latest scores differ."""
    history = installation.history
    name = f"{history.last_year}.csv"
    lines = (history.results / name).read_text().splitlines(keepends=True)
    lines[-EDITED_ROW_COUNT:] = (line.replace("6-4", "6-3") for line in lines[-EDITED_ROW_COUNT:])
    (directory / name).write_text("".join(lines))
    usage = installation.run_command("import", directory / name)
    note = f"{usage.megabytes:.0f} MB"
    report.add_result("a day's update", usage.seconds, "s", build_max_target(5), note)
