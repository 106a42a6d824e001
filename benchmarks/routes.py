"""Time every route and page uncached, and its request rate against the bare application."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from itertools import cycle
from random import Random
from statistics import median
from typing import Any
from urllib.parse import quote

from benchmarks.client import (
    build_request,
    build_uncached_request,
    measure_request_rate,
    open_connection,
)
from benchmarks.installation import Installation
from benchmarks.matches import INITIAL_POINT_COUNT, build_push_payload, generate_long_matches
from benchmarks.report import Report, build_max_target, build_min_target
from models.tennis.types import Tour

LIVE_MATCH_COUNT = 50
POINTS_PER_SECOND = 5
"""Three times the rate of 50 real matches."""
SAMPLE_COUNT = 11
RATE_ROUNDS = 3
RATE_SECONDS = 0.4
"""Each round has two pushes, which invalidate cached responses."""
MIN_JSON_RATE_RATIO, MIN_PAGE_RATE_RATIO, MAX_HISTORY_SLOWDOWN = 0.6, 0.25, 1.5

_SCORE = "score=6-4+3-2+30-15&server=1"
PAGES = [
    "/",
    "/matches/{live}",
    "/matches/{live}/embed",
    "/matches/{past}",
    "/archive",
    "/archive?player={name}",
    "/ratings",
    "/results?player_id={player}",
    "/players/{player}",
    f"/calculator?player1={{player}}&player2={{opponent}}&{_SCORE}",
    "/head-to-head?player1={player}&player2={opponent}",
    "/card",
    "/value",
    "/tournaments",
    "/tournaments/slam",
    "/draw",
    "/alerts",
    "/accuracy",
    "/status",
    "/docs",
]
BOARD_ROUTES = ["/api/v1/matches", "/api/v1/matches?status=live", "/api/v1/matches/{live}"]
_MATCH_SUBROUTES = "history history.csv quotes quotes.csv side-markets outlook story rivalry"
_TOURNAMENT_SUFFIXES = (
    "?tour=atp .csv /{slam} /{slam}.csv /{slam}/matches.csv /{slam}/history /{slam}/history.csv "
    "/{slam}/opponents?position=1 /{slam}/opponents.csv?position=1"
)
_PARAMETERLESS_ROUTES = (
    "watch ratings ratings.csv ratings/status calibration aliases event-overrides value/matches "
    "ledger ledger.csv sources alert-rules"
)
ROUTES = [
    *BOARD_ROUTES,
    *(f"/api/v1/tournaments{suffix}" for suffix in _TOURNAMENT_SUFFIXES.split()),
    *(f"/api/v1/matches/{{live}}/{part}" for part in _MATCH_SUBROUTES.split()),
    *(f"/api/v1/{name}" for name in _PARAMETERLESS_ROUTES.split()),
    "/api/v1/matches?status=finished&player={name}&limit=40",
    f"/api/v1/price?serve1=0.66&serve2=0.62&{_SCORE}",
    f"/api/v1/price/outlook?serve1=0.66&serve2=0.62&{_SCORE}",
    f"/api/v1/predict?player1={{player}}&player2={{opponent}}&{_SCORE}",
    f"/api/v1/predict/outlook?player1={{player}}&player2={{opponent}}&{_SCORE}",
    "/api/v1/card",
    "/api/v1/card.csv",
    f"/api/v1/calculator?player1={{player}}&player2={{opponent}}&{_SCORE}",
    "/api/v1/players?q={name}",
    "/api/v1/players/{player}",
    "/api/v1/results?player_id={player}",
    "/api/v1/results.csv?player_id={player}&opponent_id={opponent}",
    "/api/v1/players/{player}/statistics",
    "/api/v1/head-to-head?player1={player}&player2={opponent}",
    "/api/v1/ratings?on={year}-06-01",
    "/api/v1/value?probability=0.6&odds1=1.9&odds2=2",
    "/healthz",
    "/metrics",
]
FULL_EXPORT_ROUTES = ("/api/v1/ratings.csv",)
"""Their size is proportional to the number of players, so they have no scaling target."""
_ODDS = {"prices": [{"player": 1, "odds": "1.9"}, {"player": 2, "odds": "2.0"}]}


class LoadedServer:
    """A server with matches in play."""

    def __init__(self, installation: Installation, server: Any, rng: Random) -> None:
        self.installation, self.server, self._rng = installation, server, rng
        self._remaining_states: list[Iterator[Any]] = []
        self._path_parameters: dict[str, object] = {}

    async def add_matches(self, match_count: int) -> None:
        name = f"pushed{self._rng.randrange(10**9)}x"
        timelines = generate_long_matches(self.installation.history, self._rng, name, match_count)
        async with open_connection(self.server.port) as connection:
            for states in timelines:
                for state in states[1:INITIAL_POINT_COUNT]:
                    await connection.time_request(
                        build_request("/api/v1/scores", build_push_payload(state))
                    )
                self._remaining_states.append(iter(states[INITIAL_POINT_COUNT:-1]))
        client = self.server.client
        live = client.get("/api/v1/matches?status=live&limit=500").json()["matches"]
        for match in live:
            client.post(f"/api/v1/matches/{match['id']}/quotes", json=_ODDS).raise_for_status()
        put_slam_draw(self.installation, self.server)
        self._path_parameters = load_path_parameters(self.installation, self.server)

    def format_path(self, template: str) -> str:
        return template.format(**self._path_parameters)

    def generate_point_requests(self) -> Iterator[bytes]:
        for remaining_states in cycle(self._remaining_states):
            yield build_request("/api/v1/scores", build_push_payload(next(remaining_states)))

    def check_route_coverage(self) -> None:
        timed_paths = {re.sub(r"{\w+}|\?.*", "", path) for path in ROUTES} | {"/api/v1/stream"}
        for path, methods in self.server.client.get("/openapi.json").json()["paths"].items():
            if "get" in methods and re.sub(r"{\w+}", "", path) not in timed_paths:
                raise SystemExit(f"the benchmark does not time {path}")

    def cancel_matches(self) -> None:
        for remaining_states in self._remaining_states:
            self.server.push_score(
                **build_push_payload(next(remaining_states)) | {"status": "cancelled"}
            )


def put_slam_draw(installation: Installation, server: Any) -> None:
    draw = {"draw": installation.history.players[Tour.WTA][:128], "tour": "wta"}
    server.client.put("/api/v1/tournaments/slam/draw", json=draw).raise_for_status()


def load_path_parameters(installation: Installation, server: Any) -> dict[str, object]:
    live, past = (
        server.client.get(f"/api/v1/matches?status={status}&tour=atp").json()["matches"]
        for status in ("live", "finished")
    )
    # Select a match of about the same length for every seed.
    typical_match = min(past, key=lambda match: abs(match["history_id"] - 150))
    player, opponent = typical_match["players"]
    return {
        "live": live[0]["id"],
        "slam": "slam",
        "past": typical_match["id"],
        "player": player["id"],
        "opponent": opponent["id"],
        "name": quote(player["name"]),
        "year": installation.history.last_year - 1,
    }


async def time_uncached_responses(
    report: Report, loaded_servers: list[LoadedServer], templates: list[str]
) -> None:
    """Interleave the servers, so that machine noise affects them equally."""
    for template in templates:
        samples: list[list[float]] = [[] for _ in loaded_servers]
        for _ in range(SAMPLE_COUNT):
            for loaded_server, times in zip(loaded_servers, samples, strict=True):
                async with open_connection(loaded_server.server.port) as connection:
                    times.append(
                        1e3
                        * await connection.time_request(
                            build_uncached_request(loaded_server.format_path(template))
                        )
                    )
        base_ms, *larger = map(median, samples)
        name = re.sub(r"\?serve1.*|\?player1.*|\?probability.*", "", template)
        if larger:
            note = f"{base_ms:.1f} ms, then {larger[-1]:.1f} ms"
            target = (
                None if template in FULL_EXPORT_ROUTES else build_max_target(MAX_HISTORY_SLOWDOWN)
            )
            report.add_result(name, larger[-1] / base_ms, "× as long", target, note)
        else:
            report.add_result(name, base_ms, "ms")


async def time_writes(report: Report, loaded_server: LoadedServer) -> None:
    points, player = loaded_server.generate_point_requests(), loaded_server.format_path("{player}")
    writes: dict[str, Callable[[], bytes]] = {
        "POST /api/v1/scores": lambda: next(points),
        "POST /api/v1/matches/{live}/quotes": lambda: build_request(
            loaded_server.format_path("/api/v1/matches/{live}/quotes"), _ODDS
        ),
        "PUT /api/v1/aliases": lambda: build_request(
            "/api/v1/aliases", {"name": "Nick Name", "player": player}, "PUT"
        ),
        "PUT /api/v1/event-overrides": lambda: build_request(
            "/api/v1/event-overrides", {"event": "Nowhere", "surface": "clay"}, "PUT"
        ),
    }
    async with open_connection(loaded_server.server.port) as connection:
        for name, request in writes.items():
            times = [await connection.time_request(request()) for _ in range(SAMPLE_COUNT)]
            report.add_result(name, 1e3 * median(times), "ms")
        # A new alias would make the next import clean every file again.
        await connection.time_request(
            build_request("/api/v1/aliases?name=Nick+Name", None, "DELETE")
        )


async def time_rates(
    report: Report,
    loaded_server: LoadedServer,
    baseline_server: Any,
    templates: list[str],
    has_targets: bool = True,
) -> None:
    async with _push_points_in_background(loaded_server):
        for template in templates:
            netcord_rates, bare_rates = [], []
            for _ in range(RATE_ROUNDS):
                bare_rates.append(
                    await measure_request_rate(baseline_server.port, "/healthz", RATE_SECONDS / 4)
                )
                path = loaded_server.format_path(template)
                netcord_rates.append(
                    await measure_request_rate(loaded_server.server.port, path, RATE_SECONDS)
                )
            target = (
                build_min_target(MIN_PAGE_RATE_RATIO if template in PAGES else MIN_JSON_RATE_RATIO)
                if has_targets
                else None
            )
            note = f"{median(netcord_rates):,.0f} against {median(bare_rates):,.0f} per second"
            name = template.partition("?player1")[0]
            report.add_result(
                name, median(netcord_rates) / median(bare_rates), "of bare", target, note
            )


@asynccontextmanager
async def _push_points_in_background(loaded_server: LoadedServer) -> AsyncIterator[None]:
    async def push_points() -> None:
        async with open_connection(loaded_server.server.port) as connection:
            for request in loaded_server.generate_point_requests():
                await asyncio.sleep(1 / POINTS_PER_SECOND - await connection.time_request(request))

    async with asyncio.TaskGroup() as tasks:
        push_task = tasks.create_task(push_points())
        yield
        push_task.cancel()
