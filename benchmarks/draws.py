"""Time the forecast of a 128-player draw, its effect on match prices, and its storage."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack, ExitStack
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from functools import partial
from itertools import batched
from random import Random
from statistics import median
from typing import Any

import numpy as np

from app.ratings.rating_set import RatingSet, load_bundled_rating_set
from app.storage.database import Lock
from app.storage.schema import open_database
from app.tournaments.forecast import TournamentForecast, compute_forecast
from app.tournaments.history import TitleChange, TitleHistory, append_title_change
from app.tournaments.progress import BoardMatch, compute_progress
from app.tournaments.store import save_tournament
from app.tournaments.tournament import Tournament
from benchmarks.archive import measure_database_bytes
from benchmarks.client import build_request, open_connection
from benchmarks.installation import MEGABYTE, create_empty_database, wait_until_idle
from benchmarks.report import Report, build_max_target, build_min_target, compute_percentile
from models.domain.observation import MatchConditions
from models.solver.numerics import Floats
from models.solver.probabilities import compute_win_probabilities, solve_serve_probabilities
from models.tennis.formats import get_default_format
from models.tennis.notation import format_score
from models.tennis.scoring import simulate_match
from models.tennis.types import Level, ModelName, Status, Surface, Tour
from models.tournament.draw import MAX_DRAW_SIZE, DrawEntry, list_match_slots
from tests.support.server import run_server_process

SIMULATION_COUNT = 100_000
SAMPLE_COUNT = 7
LIVE_DRAW_COUNT = 10
POINTS_PER_SECOND = 20
"""Twelve times the rate of 50 real matches."""
POINT_COUNT = 160
BEST_OF_5 = get_default_format(5)


def time_forecasts(report: Report, rng: Random) -> None:
    report.print_heading("Draws of 128 players")
    ratings = load_bundled_rating_set()
    tournament = _create_slam(ratings, rng)
    forecast = _forecast_board(ratings, tournament, [])
    assert forecast.bracket
    probabilities = forecast.bracket.model.probabilities
    # The most work: half of the first round is finished, and the other half is live.
    board = [
        _build_board_match(tournament, index, index + 1, rng.random() if index % 4 else 1)
        for index in range(0, MAX_DRAW_SIZE, 2)
    ]
    new, live, simulated = (
        1e3 * _measure_median_seconds(function)
        for function in (
            partial(_forecast_board, ratings, tournament, []),
            partial(_forecast_board, ratings, tournament, board, forecast),
            partial(
                simulate_tournaments, probabilities, np.random.default_rng(rng.randrange(2**32))
            ),
        )
    )
    report.add_result("a new forecast, from the ratings", new, "ms", build_max_target(100))
    report.add_result("a live update", live, "ms", build_max_target(5))
    report.add_result(f"NumPy simulation of {SIMULATION_COUNT:,} tournaments", simulated, "ms")
    report.add_result("a live update", simulated / live, "× as fast", build_min_target(20))


def simulate_tournaments(probabilities: Floats, rng: np.random.Generator) -> list[Floats]:
    """Return each round's shares, with independent rounds and given match probabilities."""
    size, flat = len(probabilities), probabilities.astype(np.float32).ravel()
    players = np.tile(np.arange(size, dtype=np.int16), (SIMULATION_COUNT, 1))
    shares: list[Floats] = []
    while players.shape[1] > 1:
        top, bottom = players[:, ::2], players[:, 1::2]
        top_wins = rng.random(top.shape, np.float32) < flat.take(top * size + bottom)
        players = np.where(top_wins, top, bottom)
        shares.append(np.bincount(players.ravel(), minlength=size) / SIMULATION_COUNT)
    return shares


def measure_slam_storage(report: Report, dialect: str, rng: Random) -> None:
    """Play a men's Slam, and offer every point to the history: live, several can share a row."""
    ratings, now = load_bundled_rating_set(), datetime.now(UTC)
    tournament = _create_slam(ratings, rng)
    history, point_count = TitleHistory(), 0
    with create_empty_database(dialect) as url:
        open_database(url).close()
        initial_bytes = measure_database_bytes(url)
        with open_database(url) as database, database.write(Lock.LIVE) as connection:
            save_tournament(connection, tournament)
            for point_count, forecast in enumerate(_play_tournament(ratings, tournament, rng)):
                if changes := history.find_changes(forecast):
                    change = TitleChange(history.last_id + 1, now, changes)
                    append_title_change(connection, forecast, change, is_opening=not point_count)
                    history = TitleHistory(change.id, now, {**history.latest, **changes})
        megabytes = (measure_database_bytes(url) - initial_bytes) / MEGABYTE
    note = f"{history.last_id:,} rows for {point_count:,} points"
    report.add_result("a Slam's draw and forecasts", megabytes, "MB", build_max_target(5), note)


async def time_prices_beside_draws(report: Report, dialect: str, rng: Random) -> None:
    """Push the same points to two servers in turn, one of which follows ten live draws."""
    ratings = load_bundled_rating_set()
    draws = [
        (tour, player_ids)
        for tour in Tour
        for player_ids in batched(
            _list_player_ids(ratings, tour, LIVE_DRAW_COUNT // 2), MAX_DRAW_SIZE, strict=True
        )
    ]
    with ExitStack() as stack:
        urls = [stack.enter_context(create_empty_database(dialect)) for _ in range(2)]
        servers = [stack.enter_context(run_server_process(url)) for url in urls]
        timelines = []
        for index, (tour, player_ids) in enumerate(draws):
            event = {"tour": tour, "surface": "hard"}
            body = event | {"draw": player_ids, "name": f"Event{index}"}
            servers[1].client.put(
                f"/api/v1/tournaments/t{index}/draw", json=body
            ).raise_for_status()
            names = [ratings.find_player(player_id).name for player_id in player_ids[:2]]
            match = event | {"id": str(index), "players": names, "tournament": f"Event{index}"}
            timelines.append(_iterate_point_requests(match, rng))
        for server in servers:
            wait_until_idle(server)
        without_draws, with_draws = await _time_pushes(servers, timelines)
        if servers[1].client.get("/api/v1/tournaments/t0").json()["status"] != "in_progress":
            raise SystemExit("the pushed points did not reach the draw")
    report.add_result("a pushed point, with no draw", 1e3 * median(without_draws), "ms")
    tail_ratio = compute_percentile(with_draws, 0.95) / compute_percentile(without_draws, 0.95)
    note = f"{tail_ratio:.2f} at the 95th percentile"
    ratio = median(with_draws) / median(without_draws)
    report.add_result("with ten live draws", ratio, "× as long", build_max_target(1.1), note)


async def _time_pushes(
    servers: Sequence[Any], timelines: list[Iterator[bytes]]
) -> list[list[float]]:
    seconds: list[list[float]] = [[] for _ in servers]
    async with AsyncExitStack() as stack:
        connections = [
            await stack.enter_async_context(open_connection(item.port)) for item in servers
        ]
        for index in range(POINT_COUNT):
            request = next(timelines[index % len(timelines)])
            for connection, samples in zip(connections, seconds, strict=True):
                samples.append(await connection.time_request(request))
                await asyncio.sleep(1 / POINTS_PER_SECOND / len(servers))
    return seconds


def _iterate_point_requests(match: dict[str, Any], rng: Random) -> Iterator[bytes]:
    match_format = get_default_format(3)
    for score, server in simulate_match((0.62, 0.62), match_format, rng):
        point = {"score": format_score(score, match_format), "server": server, "status": "live"}
        yield build_request("/api/v1/scores", match | point)


def _list_player_ids(ratings: RatingSet, tour: Tour, draw_count: int) -> list[str]:
    """Return the highest-ranked active players, and then others."""
    active_since = ratings.get_effective_date(tour) - timedelta(days=180)
    players = sorted(
        ratings.get_tour_ratings(tour).players.values(),
        key=lambda player: ((player.last_played or date.min) < active_since, player.rank or 10_000),
    )
    return [player.id for player in players[: draw_count * MAX_DRAW_SIZE]]


def _create_slam(ratings: RatingSet, rng: Random) -> Tournament:
    player_ids = rng.sample(_list_player_ids(ratings, Tour.ATP, 1), MAX_DRAW_SIZE)
    entries = tuple(DrawEntry(player_id, player_id=player_id) for player_id in player_ids)
    conditions = MatchConditions("US Open", Level.SLAM, Surface.HARD, False, BEST_OF_5)
    return Tournament("atp-us-open-2026", Tour.ATP, conditions, datetime.now(UTC).date(), entries)


def _build_board_match(tournament: Tournament, top: int, bottom: int, price: float) -> BoardMatch:
    """A price of 0 or 1 gives a finished match."""
    is_over = price in (0, 1)
    return BoardMatch(
        id=f"{top}-{bottom}",
        players=(tournament.entries[top], tournament.entries[bottom]),
        event_key=tournament.event_key,
        round=None,
        starts_on=tournament.starts_on,
        status=Status.FINISHED if is_over else Status.LIVE,
        winner=(1 if price else 2) if is_over else None,
        advance_probability=price,
        sets=(),
        is_stale=False,
    )


def _forecast_board(
    ratings: RatingSet,
    tournament: Tournament,
    board: Sequence[BoardMatch],
    previous: TournamentForecast | None = None,
) -> TournamentForecast:
    progress = compute_progress(tournament, board)
    return compute_forecast(ratings, ModelName.NETCORD, tournament, progress, previous)


def _play_tournament(
    ratings: RatingSet, tournament: Tournament, rng: Random
) -> Iterator[TournamentForecast]:
    """Yield the opening forecast, and then the forecast after each point."""
    board: list[BoardMatch] = []
    yield (forecast := _forecast_board(ratings, tournament, board))
    for slot in list_match_slots(MAX_DRAW_SIZE):
        top, bottom = forecast.progress.matches[slot][:2]
        assert top is not None and bottom is not None
        results = [_build_board_match(tournament, top, bottom, price) for price in (0, 1)]
        lost, won = (
            _forecast_board(ratings, tournament, [*board, item], forecast) for item in results
        )
        serves = solve_serve_probabilities(
            forecast.reach[top, slot.round_index + 1], 0.64, BEST_OF_5
        )
        for state in simulate_match(serves, BEST_OF_5, rng)[1:]:
            price = compute_win_probabilities(*serves, BEST_OF_5, *state).match
            # A forecast is linear in the price of one match.
            yield replace(forecast, reach=lost.reach + price * (won.reach - lost.reach))
        board.append(results[round(price)])
        forecast = won if price else lost


def _measure_median_seconds(function: Callable[[], object]) -> float:
    seconds = []
    for _ in range(SAMPLE_COUNT):
        started_at = time.process_time()
        function()
        seconds.append(time.process_time() - started_at)
    return median(seconds)
