"""One process's tournament components, and the leader's task that keeps their records."""

import asyncio
from collections.abc import Callable
from datetime import date, datetime
from functools import partial

from app.matches.broadcaster import EventBroadcaster
from app.process import run_periodically
from app.ratings.provider import RatingsProvider
from app.storage.database import Database
from app.tournaments import store
from app.tournaments.catalogue import TournamentCatalogue
from app.tournaments.forecaster import TournamentForecaster, TournamentState
from app.tournaments.recorder import ForecastRecorder
from app.tournaments.tournament import Tournament
from models.tennis.types import ModelName, Tour

RECORD_INTERVAL_SECONDS = 0.25
"""The changes of all draws within this time share one write."""
REGISTER_INTERVAL_SECONDS = 2.0


class TournamentService:
    def __init__(
        self,
        database: Database,
        ratings: RatingsProvider,
        broadcaster: EventBroadcaster,
        model: ModelName,
        clock: Callable[[], datetime],
    ) -> None:
        self._database, self._ratings, self._broadcaster = database, ratings, broadcaster
        self.forecaster = TournamentForecaster(database, ratings, model)
        self.recorder = ForecastRecorder(database, self.forecaster, clock)
        self.catalogue = TournamentCatalogue(
            database, ratings, self.forecaster, self.recorder, clock
        )
        self._recorded_version: object = None
        self._empty_version_by_query: dict[tuple[date, bool, Tour], int] = {}

    def load_draws_around(self, day: date, is_simulated: bool, tour: Tour) -> list[TournamentState]:
        """Return the tournaments with a draw that can have a match on `day`.

        A match page calls this for every point. An empty result is cached until a draw changes.
        """
        versions, query = self._broadcaster.topic_versions, (day, is_simulated, tour)
        version, empty_version = versions.version, self._empty_version_by_query.get(query)
        if empty_version is not None and not versions.has_changed(
            [store.TOURNAMENTS_TOPIC], empty_version
        ):
            return []
        states = [
            state
            for state in self.forecaster.load_states_around(*query)
            if state.tournament.entries
        ]
        if not states:
            self._empty_version_by_query[query] = version
        return states

    async def save_tournament(self, tournament: Tournament) -> None:
        await asyncio.to_thread(self.recorder.save_tournament, tournament)
        await self._broadcaster.publish_stored_events()

    async def delete_tournament(self, tournament_id: str) -> None:
        await asyncio.to_thread(store.delete_tournament, self._database, tournament_id)
        await self._broadcaster.publish_stored_events()

    async def delete_demo(self) -> None:
        await asyncio.to_thread(store.delete_demo_tournaments, self._database)

    async def run_record_loop(self) -> None:
        await run_periodically(self._record_changes, RECORD_INTERVAL_SECONDS)

    async def run_register_loop(self) -> None:
        register = partial(asyncio.to_thread, self.catalogue.register_board_events)
        await run_periodically(register, REGISTER_INTERVAL_SECONDS)

    async def _record_changes(self) -> None:
        version = self._broadcaster.cursor, self._ratings.current.version
        if version != self._recorded_version:
            if await asyncio.to_thread(self.recorder.record_changes):
                # Until this event is published, the next match event would have to wait for it.
                await self._broadcaster.publish_stored_events()
            self._recorded_version = version
