"""Time every command, each in its own process."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from app.ratings.store import rebuild_ratings
from app.storage.database import Database, Lock
from app.storage.tables.ratings import rating_checkpoints, ratings
from benchmarks.installation import Installation, create_empty_database
from benchmarks.matches import generate_long_matches
from benchmarks.report import Report, build_max_target, build_min_target
from benchmarks.synthetic_history import SEASON_COUNT
from models.parameters.store import ParameterStore
from models.tennis.types import Tour
from scrapers.providers.tennismylife.client import FILE_LIST_PATH
from tests.support.feeds.polling import build_source_environment
from tests.support.feeds.server import FeedServer
from tests.support.server import run_server_process

REPEAT_COUNT = 3
FITTED_SEASON_COUNT = 8


@dataclass(frozen=True)
class _CommandTimer:
    report: Report
    installation: Installation

    def add_time(self, name: str, seconds: float, max_seconds: float = 0, note: str = "") -> None:
        has_target = max_seconds and self.installation.size == 1
        self.report.add_result(
            name, seconds, "s", build_max_target(max_seconds) if has_target else None, note
        )

    def time_command(
        self,
        name: str,
        *arguments: object,
        max_seconds: float = 0,
        repeat_count: int = 1,
        env: dict[str, str] | None = None,
    ) -> float:
        seconds, megabytes = sorted(
            self.installation.run_command(*arguments, **env or {}) for _ in range(repeat_count)
        )[repeat_count // 2]
        self.add_time(name, seconds, max_seconds, f"{megabytes:.0f} MB")
        return seconds

    def time_first_response(self, name: str, *arguments: object, max_seconds: float = 0) -> None:
        start_time = time.perf_counter()
        with run_server_process(self.installation.url, arguments) as server:
            server.client.get("/").raise_for_status()
            seconds = time.perf_counter() - start_time
        self.add_time(f"{name}, to its first response", seconds, max_seconds)


def time_database_commands(report: Report, installation: Installation) -> None:
    """Time the commands whose time depends on the kind of database."""
    timer, history = _CommandTimer(report, installation), installation.history
    first, second = history.players[Tour.ATP][:2]
    prediction = ("predict", first, second, "--score", "6-4 3-2")
    timer.time_command("predict", *prediction, max_seconds=0.5, repeat_count=REPEAT_COUNT)
    timer.time_first_response("serve", "serve", max_seconds=3)
    timer.time_command("alias", "alias", "Some Name", first)
    timer.time_command("alias --remove", "alias", "Some Name", "--remove")
    timer.time_command("event", "event", "Somewhere", "--surface", "clay")
    timer.time_command("import, nothing new", "import", history.results)
    timer.add_time("rebuilding all ratings", _time_ratings_rebuild(installation), max_seconds=5)
    with (
        TemporaryDirectory(dir=installation.directory) as directory,
        create_empty_database(installation.dialect) as url,
    ):
        backup_path = Path(directory, "backup.db")
        timer.time_command("backup", "backup", backup_path, max_seconds=8)
        timer.time_command(
            "restore", "restore", backup_path, max_seconds=8, env={"NETCORD_DATABASE_URL": url}
        )


def time_other_commands(report: Report, installation: Installation, rng: Random) -> None:
    """Time the commands that spend little or none of their time in the database."""
    timer, history = _CommandTimer(report, installation), installation.history
    is_base_size = installation.size == 1
    timer.time_command("--help", "--help", max_seconds=0.3, repeat_count=REPEAT_COUNT)
    timer.time_first_response("serve --demo", "serve", "--demo")
    timer.time_first_response("replay", "replay", history.points)
    season = ("--from", f"{history.last_year}-01-01", "--to", f"{history.last_year}-12-31")
    timer.time_command("backtest of a season", "backtest", "--tour", "atp", *season)
    seconds = timer.time_command(
        "backtest --points", "backtest", "--points", history.points, "--model", "netcord"
    )
    report.add_result(
        "backtest --points, start-up included",
        history.point_count / seconds,
        "points/s",
        build_min_target(1e5) if is_base_size else None,
    )
    with FeedServer("kalshi") as feed:
        feed.put_matches(*(item[20] for item in generate_long_matches(history, rng, "listed", 50)))
        timer.time_command("sources", "sources", env=build_source_environment(feed))
    with (
        TemporaryDirectory(dir=installation.directory) as directory,
        _run_file_server(Path(directory)) as site_url,
    ):
        alert_url = site_url.replace("http", "json")
        timer.time_command("test-alert", "test-alert", env={"NETCORD_ALERT_URLS": alert_url})
        _publish_results(history.results, Path(directory))
        source = {"NETCORD_SOURCES": "tennismylife", "NETCORD_TENNISMYLIFE_URL": site_url}
        installation.run_command("update", **source)
        timer.time_command("update, nothing new", "update", env=source)
        timer.time_command("snapshot", "snapshot", "--out", directory)
        if is_base_size:
            until = f"{history.last_year - SEASON_COUNT + FITTED_SEASON_COUNT}-12-31"
            name = f"fit on {FITTED_SEASON_COUNT} seasons"
            timer.time_command(name, "fit", "--until", until, "--out", directory)


def _time_ratings_rebuild(installation: Installation) -> float:
    with Database(installation.url) as database:
        with database.write(Lock.RATINGS) as connection:
            connection.execute(ratings.delete())
            connection.execute(rating_checkpoints.delete())
        start_time = time.perf_counter()
        rebuild_ratings(database, ParameterStore())
        return time.perf_counter() - start_time


def _publish_results(results_directory: Path, site_directory: Path) -> None:
    """Lay out the files and their list as TennisMyLife does."""
    (site_directory / "data").symlink_to(results_directory)
    entries = [
        {"name": path.name, "size": path.stat().st_size, "mtime": str(path.stat().st_mtime)}
        for path in results_directory.glob("*.csv")
    ]
    list_path = site_directory / FILE_LIST_PATH.lstrip("/")
    list_path.parent.mkdir(parents=True, exist_ok=True)
    list_path.write_text(json.dumps({"files": entries}))


class _FileHandler(SimpleHTTPRequestHandler):
    """Serve results files, and accept alerts."""

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def _run_file_server(directory: Path) -> Iterator[str]:
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(_FileHandler, directory=str(directory))
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
