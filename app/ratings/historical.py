"""The ratings as they were on a past date, rebuilt on request from the stored results."""

import asyncio
from dataclasses import replace
from datetime import date, timedelta

from cachetools import LRUCache

from app.process import pause_garbage_collection, run_in_process
from app.ratings.provider import RatingsProvider
from app.ratings.rating_set import RatingSet
from app.ratings.serialization import deserialize_ratings, serialize_ratings
from app.ratings.snapshot import load_bundled_ratings
from app.results.reader import load_players, load_results
from app.storage.database import Database
from models.errors import InputError
from models.ratings.parameters import PrematchParameters, load_all_prematch_parameters
from models.ratings.tour_ratings import TourRatings, compute_ratings
from models.tennis.types import Tour

MAX_EVENT_DURATION = timedelta(days=14)
"""Results are dated by the start of their event, so a more recent one may not have been played."""
MIN_HISTORY = timedelta(days=365)
MAX_CACHED_RATINGS = 2


class HistoricalRatings:
    def __init__(self, provider: RatingsProvider) -> None:
        self._provider = provider
        self._cache = LRUCache[tuple[str, Tour, date], TourRatings](MAX_CACHED_RATINGS)
        self._rebuild_lock = asyncio.Lock()

    async def load_rating_set(self, ratings: RatingSet, tour: Tour, match_date: date) -> RatingSet:
        """Return `ratings` without the results of `tour` that may postdate `match_date`.

        A cache miss takes seconds, in a worker process. Raise InputError if the stored results or
        the parameters do not predate `match_date`.
        """
        entry = ratings.entries[tour]
        first_valid_date = entry.current.state.as_of + MAX_EVENT_DURATION + timedelta(days=1)
        if match_date >= first_valid_date:
            return ratings
        if entry.current.is_from_snapshot:
            raise InputError(
                f"the bundled {tour.upper()} ratings apply from {first_valid_date}, got "
                f"{match_date}: load earlier results with `netcord update` or `netcord import`",
                "on",
            )
        parameters = self._select_parameters(entry.current, match_date)
        key = ratings.version, tour, match_date
        async with self._rebuild_lock:
            if key not in self._cache:
                database = self._provider.database
                archive = await run_in_process(
                    _build_archive, database, tour, parameters, match_date
                )
                self._cache[key] = await asyncio.to_thread(deserialize_ratings, tour, archive)
            past_entry = replace(entry, current=self._cache[key])
        return RatingSet({**ratings.entries, tour: past_entry}, previous=ratings)

    def _select_parameters(self, ratings: TourRatings, match_date: date) -> PrematchParameters:
        """Return the newest parameters that were fitted to results before `match_date`."""
        candidates = load_all_prematch_parameters(ratings.tour, self._provider.parameter_store)
        first_result_date = date.fromordinal(int(ratings.history["day"].min()))
        start_date = max(candidates[0].until, first_result_date + MIN_HISTORY)
        if match_date <= start_date:
            raise InputError(
                f"the stored results and parameters allow forecasts after {start_date}, "
                f"got {match_date}",
                "on",
            )
        return [parameters for parameters in candidates if parameters.until < match_date][-1]


@pause_garbage_collection()
def _build_archive(
    database: Database, tour: Tour, parameters: PrematchParameters, match_date: date
) -> bytes:
    with database.read() as connection:
        players = load_bundled_ratings(tour).players | load_players(connection, tour)
        results = [
            result
            for result in load_results(connection, tour)
            if result.event_start + MAX_EVENT_DURATION < match_date and result.date < match_date
        ]
    ratings = compute_ratings(tour, results, players, parameters)
    # A stored player's `last_played` is today's. The history is in playing order.
    last_days = dict(ratings.history[["player", "day"]].tolist())
    past_players = {
        player.id: replace(player, last_played=date.fromordinal(last_days[index]))
        for index, player in enumerate(ratings.player_list, 1)
    }
    return serialize_ratings(replace(ratings, players=past_players))
