"""A server whose board has 50 live matches between players of the bundled ratings."""

import asyncio
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from benchmarks.client import build_request, open_connection
from benchmarks.matches import INITIAL_POINT_COUNT, build_push_payload, generate_long_matches
from benchmarks.synthetic_history import SyntheticHistory
from models.tennis.types import Tour
from tests.support.seed_data import post_quote

MATCH_COUNT = 50


class Point(NamedTuple):
    match_id: str
    payload: dict[str, object]


class LiveBoard:
    def __init__(self, server: Any, rng: Random) -> None:
        self.server, self._rng = server, rng
        self.matches: list[dict[str, Any]] = []
        self._states_by_id: dict[str, Iterator[Any]] = {}
        self._match_ids: Iterator[str] = iter(())

    def generate_timelines(self, id_prefix: str, match_count: int) -> list[list[Any]]:
        players = {
            tour: [
                player["name"]
                for player in self.server.client.get(
                    f"/api/v1/ratings?tour={tour}&limit=200"
                ).json()["ratings"]
            ]
            for tour in Tour
        }
        history = SyntheticHistory(Path(), Path(), 0, players=players)
        return generate_long_matches(history, self._rng, id_prefix, match_count)

    async def add_matches(self, timelines: list[list[Any]]) -> None:
        """Play the first `INITIAL_POINT_COUNT` points of each match, and quote it."""

        async def push_initial_points(states: list[Any]) -> None:
            async with open_connection(self.server.port) as connection:
                for state in states[1:INITIAL_POINT_COUNT]:
                    request = build_request("/api/v1/scores", build_push_payload(state))
                    await connection.time_request(request)

        await asyncio.gather(*map(push_initial_points, timelines))
        for states in timelines:
            match = self.server.push_score(**build_push_payload(states[INITIAL_POINT_COUNT]))
            self.matches.append(post_quote(self.server.client, match, 1.9, 2.0))
            self._states_by_id[match["id"]] = iter(states[INITIAL_POINT_COUNT + 1 : -1])
        self._match_ids = cycle(self._states_by_id)

    def get_next_point(self, match_id: str | None = None) -> Point:
        """Return the next point of `match_id`, or by default of each match in turn."""
        match_id = match_id or next(self._match_ids)
        return Point(match_id, build_push_payload(next(self._states_by_id[match_id])))
