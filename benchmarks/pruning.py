"""Measure the growth of the database under retention, and the delay that pruning adds to prices."""

import asyncio
from datetime import UTC, datetime, timedelta
from itertools import islice
from random import Random
from statistics import median
from unittest.mock import patch

from sqlalchemy import func, select

from app.backtest import track_record
from app.jobs.prune import prune_matches
from app.matches import events
from app.queries.status import measure_size_bytes
from app.storage.schema import open_database
from app.storage.tables.matches import matches
from benchmarks.archive import ORIGINAL_MATCH_COUNT, copy_matches, play_matches
from benchmarks.client import open_connection
from benchmarks.installation import Installation, create_empty_database
from benchmarks.matches import generate_matches
from benchmarks.report import Report, build_max_target
from benchmarks.routes import LIVE_MATCH_COUNT, LoadedServer

MONTH_MATCH_COUNT = 16
MONTH_COUNT = 12
SEASON_MATCH_COUNT = MONTH_COUNT * MONTH_MATCH_COUNT
MONTH = timedelta(days=30)
PUSH_INTERVAL_SECONDS = 0.04
BASELINE_PUSH_COUNT = 25
PRUNED_DAY_COUNT = 10


async def measure_retention(report: Report, installation: Installation, rng: Random) -> None:
    """Store three seasons, pruning each month what is more than one season old."""
    timelines = generate_matches(installation.history, rng, "season")
    end_time = datetime.now(UTC)
    now = end_time - 3 * MONTH_COUNT * MONTH
    with (
        create_empty_database(installation.dialect) as url,
        open_database(url) as database,
        # These two tables have a fixed size, which would distort so small a season.
        patch.multiple(events, MAX_RETAINED_EVENTS=20, PRUNE_INTERVAL_EVENTS=20),
        patch.object(track_record, "BOOTSTRAP_GROUPS_PER_TOUR", 1),
    ):
        await play_matches(database, list(islice(timelines, MONTH_MATCH_COUNT)), end_time)
        sizes = [measure_size_bytes(database)]
        for _ in range(3):
            for _ in range(MONTH_COUNT):
                await prune_matches(database, now - (MONTH_COUNT - 0.5) * MONTH)
                if not database.is_sqlite:  # Autovacuum has no time to run in a simulated month.
                    with database.engine.connect() as connection:
                        connection.execution_options(isolation_level="AUTOCOMMIT")
                        connection.exec_driver_sql("VACUUM")
                copy_matches(database, 1, now)
                now += MONTH
            sizes.append(measure_size_bytes(database))
    first, third = ((sizes[i + 1] - sizes[i]) / SEASON_MATCH_COUNT / 1e3 for i in (0, 2))
    note = f"{third:.1f} kB per match against {first:.1f} kB"
    report.add_result(
        "growth in the third season", third / first, "of the first", build_max_target(0.1), note
    )


async def time_pruning(report: Report, installation: Installation, rng: Random) -> None:
    """Push scores while `netcord prune` deletes the archive's oldest days. Run this part last."""
    with open_database(installation.url) as database, database.read() as connection:
        oldest_time = connection.execute(select(func.min(matches.c.starts_at))).scalar_one()
    before = oldest_time + timedelta(days=PRUNED_DAY_COUNT)
    with installation.run_server() as server:
        loaded_server = LoadedServer(installation, server, rng)
        await loaded_server.add_matches(LIVE_MATCH_COUNT)
        requests = loaded_server.generate_point_requests()
        async with open_connection(server.port) as client:

            async def time_push() -> float:
                await asyncio.sleep(PUSH_INTERVAL_SECONDS)
                return 1e3 * await client.time_request(next(requests))

            baseline_ms = median([await time_push() for _ in range(BASELINE_PUSH_COUNT)])
            arguments = ("prune", "--before", before.date())
            command = asyncio.create_task(asyncio.to_thread(installation.run_command, *arguments))
            durations_ms = []
            while not command.done():
                durations_ms.append(await time_push())
    report.add_result(
        f"prune of {PRUNED_DAY_COUNT * ORIGINAL_MATCH_COUNT:,} matches",
        command.result().seconds,
        "s",
    )
    note = f"of {len(durations_ms):,} pushes; median {median(durations_ms):.1f} ms"
    delay_ms = max(durations_ms) - baseline_ms
    report.add_result("the longest delay of a push", delay_ms, "ms", build_max_target(100), note)
