"""Run the benchmarks of `make bench`. Exit with status 1 if a target is missed."""

import argparse
import os
import platform
import secrets
import signal
import sys
from contextlib import ExitStack
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import uvloop

from app.web.server import tune_process
from benchmarks import polls, routes
from benchmarks.archive import fill_archive, measure_database_bytes
from benchmarks.card import time_card
from benchmarks.commands import time_database_commands, time_other_commands
from benchmarks.draws import measure_slam_storage, time_forecasts, time_prices_beside_draws
from benchmarks.fanout import time_fanout
from benchmarks.feeds import time_feeds
from benchmarks.installation import (
    MEGABYTE,
    Installation,
    ResourceUsage,
    create_empty_database,
    run_bare_server,
)
from benchmarks.live.parts import LIVE_PARTS, time_live_pages
from benchmarks.match_sorts import time_match_sorts
from benchmarks.names import time_names
from benchmarks.peers import time_peers
from benchmarks.pricing import time_prices
from benchmarks.pruning import measure_retention, time_pruning
from benchmarks.report import Report, build_max_target
from benchmarks.results import time_results
from benchmarks.soak import run_soak_test
from benchmarks.sockets import time_sockets
from benchmarks.synthetic_history import write_history
from tests.support.cluster import find_postgres_bin_directory, run_postgres_cluster

PARTS = (
    "prices",
    "names",
    "feeds",
    "sockets",
    "routes",
    "rates",
    "stream",
    "polls",
    "commands",
    "compute",
    "results",
    "soak",
    "prune",
    "peers",
    "draws",
    "card",
    "sorts",
    *LIVE_PARTS,
)
# They spend little time in the database, so they run only on the first.
FIRST_DATABASE_PARTS = {"draws", "rates", "stream", "soak", "peers", "compute"}
DATABASES = ("sqlite", "postgresql")
FINISHED_MATCH_COUNT = 5_000
TIMEOUT_MINUTES_PER_SIZE = 45


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--sizes", nargs="+", type=int, choices=range(1, 11), default=[1])
    parser.add_argument("--databases", nargs="+", choices=DATABASES, default=DATABASES)
    options = parser.parse_args()
    if "postgresql" in options.databases and not find_postgres_bin_directory():
        parser.error("PostgreSQL's initdb was not found: install it, or add --databases sqlite")
    return options


async def run_benchmarks(options: argparse.Namespace, report: Report, directory: Path) -> None:
    rng, parts = Random(options.seed), set(options.only)
    if "prices" in parts:
        time_prices(report, rng)
    if "names" in parts:
        time_names(report, rng)
    if "feeds" in parts:
        await time_feeds(report)
    if "sockets" in parts:
        await time_sockets(report, rng)
    if "draws" in parts:
        time_forecasts(report, rng)
    if parts <= {"prices", "names", "feeds", "sockets"}:
        return
    needs_history = not parts <= {*LIVE_PARTS, "draws", "card", "sorts"}
    sizes = sorted(options.sizes) if needs_history else []
    history = {size: write_history(directory / str(size), size, rng) for size in sizes}
    for dialect in options.databases:
        if not parts:
            break
        with ExitStack() as stack:
            if dialect == "postgresql":
                os.environ["TEST_POSTGRES_URL"] = stack.enter_context(run_postgres_cluster()).url
            if parts & set(LIVE_PARTS):
                await time_live_pages(report, dialect, parts, rng)
            if "draws" in parts:
                report.print_heading(f"Live draws: {dialect}")
                measure_slam_storage(report, dialect, rng)
                await time_prices_beside_draws(report, dialect, rng)
            if "card" in parts:
                time_card(report, rng, dialect)
            if "sorts" in parts:
                time_match_sorts(report, rng, dialect)
            installations = [
                Installation(
                    dialect,
                    size,
                    stack.enter_context(create_empty_database(dialect)),
                    directory,
                    sized_history,
                )
                for size, sized_history in history.items()
            ]
            await fill_databases(report, installations, rng)
            if "peers" in parts:
                time_peers(report, installations[0], rng)
            if parts & {"routes", "rates", "stream"}:
                await time_serving(report, installations, parts, rng)
            for installation in installations:
                await time_polls_and_commands(report, installation, parts, rng)
        parts -= FIRST_DATABASE_PARTS


async def fill_databases(report: Report, installations: list[Installation], rng: Random) -> None:
    base_usage: ResourceUsage | None = None
    for installation in installations:
        size = installation.size
        report.print_heading(f"Filling the database: {installation.label}")
        usage = installation.run_command("import", installation.history.results)
        name, note = (
            f"import of {installation.history.row_count:,} results",
            f"{usage.megabytes:.0f} MB",
        )
        report.add_result(
            name, usage.seconds, "s", build_max_target(30) if size == 1 else None, note
        )
        if size == 1:
            base_usage = usage
        elif base_usage:
            report.add_result(
                "import time",
                usage.seconds / base_usage.seconds,
                "× as long",
                build_max_target(size),
            )
            report.add_result(
                "import memory",
                usage.megabytes / base_usage.megabytes,
                "× as much",
                build_max_target(size),
            )
        initial_bytes, finished_count = (
            measure_database_bytes(installation.url),
            FINISHED_MATCH_COUNT * size,
        )
        await fill_archive(installation, finished_count, rng)
        added_bytes = measure_database_bytes(installation.url) - initial_bytes
        note = f"the results take {initial_bytes / MEGABYTE:.0f} MB"
        report.add_result(
            "a finished match, with one market",
            added_bytes / finished_count / 1e3,
            "kB",
            None,
            note,
        )


async def time_serving(
    report: Report, installations: list[Installation], parts: set[str], rng: Random
) -> None:
    dialect = installations[0].dialect
    with ExitStack() as stack:
        baseline_server = stack.enter_context(run_bare_server(dialect))
        loaded_servers = [
            routes.LoadedServer(item, stack.enter_context(item.run_server()), rng)
            for item in installations
        ]
        for loaded_server in loaded_servers:
            await loaded_server.add_matches(routes.LIVE_MATCH_COUNT)
            loaded_server.check_route_coverage()
        if "routes" in parts:
            sizes = " and ".join(str(item.size) for item in installations)
            report.print_heading(f"Uncached responses: {dialect}, history of size {sizes}")
            await routes.time_uncached_responses(
                report, loaded_servers, routes.PAGES + routes.ROUTES
            )
        for loaded_server in loaded_servers:
            label, size = loaded_server.installation.label, loaded_server.installation.size
            live_templates = ["/", "/value", *routes.BOARD_ROUTES]
            if size > 1:
                await loaded_server.add_matches(routes.LIVE_MATCH_COUNT * (size - 1))
            if "routes" in parts:
                report.print_heading(
                    f"Writes and boards, {routes.LIVE_MATCH_COUNT * size} live: {label}"
                )
                await routes.time_writes(report, loaded_server)
                await routes.time_uncached_responses(report, [loaded_server], live_templates)
            if "rates" in parts:
                report.print_heading(f"Rates while scores change: {label}")
                templates = routes.BOARD_ROUTES + routes.PAGES if size == 1 else live_templates
                await routes.time_rates(
                    report, loaded_server, baseline_server, templates, has_targets=size == 1
                )
            if "stream" in parts:
                report.print_heading(f"From a push to the last stream client: {label}")
                await time_fanout(report, loaded_server, baseline_server)
            loaded_server.cancel_matches()


async def time_polls_and_commands(
    report: Report, installation: Installation, parts: set[str], rng: Random
) -> None:
    if "polls" in parts:
        report.print_heading(f"Polls: {installation.label}")
        live = max(polls.LIVE_MATCH_COUNT, routes.LIVE_MATCH_COUNT * installation.size)
        await polls.time_polls(report, installation, live, rng)
    if "compute" in parts:
        report.print_heading(f"Commands that compute: {installation.label}")
        time_other_commands(report, installation, rng)
    if "commands" in parts:
        report.print_heading(f"Commands: {installation.label}")
        time_database_commands(report, installation)
    if "results" in parts:
        report.print_heading(f"Results and exports: {installation.label}")
        time_results(report, installation)
    if "soak" in parts:
        report.print_heading(f"Soak test: {installation.label}")
        run_soak_test(report, installation, rng)
    if "prune" in parts and installation.size == 1:
        report.print_heading(f"Pruning: {installation.label}")
        await measure_retention(report, installation, rng)
        await time_pruning(report, installation, rng)


def main() -> None:
    options, report = parse_options(), Report()
    print(f"Seed {options.seed}; Python {platform.python_version()}; {os.cpu_count()} cores")
    timeout_minutes = TIMEOUT_MINUTES_PER_SIZE * sum(options.sizes)
    signal.signal(signal.SIGALRM, lambda *_: sys.exit(f"Stopped after {timeout_minutes} minutes"))
    signal.alarm(60 * timeout_minutes)
    tune_process()
    with TemporaryDirectory(prefix="netcord-bench-") as directory:
        # Isolate the run from the user's settings and data, and from the real sources.
        for name in [name for name in os.environ if name.startswith("NETCORD_")]:
            del os.environ[name]
        os.environ["NETCORD_DATA_DIR"] = directory
        uvloop.run(run_benchmarks(options, report, Path(directory)))
    report.print_heading("Finished")
    print(
        "Missed:" if report.missed_targets else "Every target was met.",
        *report.missed_targets,
        sep="\n",
    )
    sys.exit(bool(report.missed_targets))


if __name__ == "__main__":
    main()
