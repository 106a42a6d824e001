"""Measure the latency from POST /scores until every stream client has the event."""

import asyncio
import time
from statistics import median
from typing import Any

from benchmarks.client import open_connection, open_stream_clients
from benchmarks.report import Report, build_max_target
from benchmarks.routes import LoadedServer

CLIENT_COUNTS = (1_000, 5_000)
EVENT_COUNT = 11
PAUSE_SECONDS = 0.03


async def time_fanout(report: Report, loaded_server: LoadedServer, baseline_server: Any) -> None:
    point_requests = loaded_server.generate_point_requests()
    for client_count in CLIENT_COUNTS:
        latencies_ms: list[list[float]] = [[], []]
        async with (
            open_stream_clients(loaded_server.server.port, client_count) as netcord_clients,
            open_stream_clients(baseline_server.port, client_count) as baseline_clients,
        ):
            for _ in range(EVENT_COUNT):
                request = next(point_requests)
                targets = zip(
                    (loaded_server.server, baseline_server),
                    (netcord_clients, baseline_clients),
                    latencies_ms,
                    strict=True,
                )
                for server, client_group, samples in targets:
                    await asyncio.sleep(PAUSE_SECONDS)
                    async with open_connection(server.port) as connection:
                        completion_future = client_group.expect_events(1)
                        start_time = time.perf_counter()
                        await connection.time_request(request)
                        samples.append(1e3 * (await completion_future - start_time))
        received_count = min(client.event_count for client in netcord_clients.clients)
        if received_count < EVENT_COUNT:
            raise SystemExit(f"a stream client received {received_count} of {EVENT_COUNT} events")
        netcord_ms, baseline_ms = map(median, latencies_ms)
        note = f"{netcord_ms:.1f} ms against {baseline_ms:.1f} ms"
        report.add_result(
            f"{client_count:,} stream clients",
            netcord_ms / baseline_ms,
            "× as long",
            build_max_target(2),
            note,
        )
