"""Provides the running service with ratings, and synchronises them with the database."""

import asyncio
import logging
import threading
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from app.process import run_in_process, run_periodically
from app.ratings.loading import load_or_rebuild_rating_set
from app.ratings.rating_set import TourRatingEntry
from app.ratings.store import compute_input_fingerprint, rebuild_ratings
from app.storage.database import Database, StorageError
from models.domain.age import compute_age
from models.errors import NetcordError
from models.parameters.store import ParameterStore
from models.tennis.types import Tour

logger = logging.getLogger(__name__)

REFRESH_INTERVAL_SECONDS = 2.0
RETRY_DELAY_SECONDS = 60.0
FULL_REBUILD_INTERVAL = timedelta(hours=6)
"""Observed results apply immediately. At this interval, a rebuild applies them in playing order."""


class RatingsProvider:
    def __init__(self, database: Database, parameter_store: ParameterStore) -> None:
        self.database = database
        """The database of results. A demo or replay stores its matches in a different one."""
        self.parameter_store = parameter_store
        self.current = load_or_rebuild_rating_set(database, parameter_store)
        # A route also refreshes, and an earlier read must not replace a later one.
        self._refresh_lock = threading.Lock()

    async def run_refresh_loop(self, can_rebuild: Callable[[], bool]) -> None:
        """Run until cancelled. After any failure, `current` retains the last valid ratings."""
        rebuild_task: asyncio.Task[None] | None = None

        async def refresh_once() -> float | None:
            nonlocal rebuild_task
            is_idle = rebuild_task is None or rebuild_task.done()
            try:
                outdated_tours = await asyncio.to_thread(self.refresh_ratings)
            except StorageError:
                raise  # `run_periodically` retries it without a warning.
            except NetcordError as error:
                logger.warning("Cannot refresh the ratings: %s", error)
                return RETRY_DELAY_SECONDS
            if outdated_tours and is_idle and can_rebuild():
                rebuild_task = task_group.create_task(self._run_rebuild(outdated_tours))
            return None

        async with asyncio.TaskGroup() as task_group:
            await run_periodically(refresh_once, REFRESH_INTERVAL_SECONDS)

    def refresh_ratings(self) -> list[Tour]:
        """Load any changes from the database, and return the tours that need a rebuild."""
        with self._refresh_lock:
            rating_set = load_or_rebuild_rating_set(
                self.database, self.parameter_store, self.current
            )
            rating_set.build_name_indexes()
            self.current = rating_set
        with self.database.read() as connection:
            return [
                tour
                for tour, entry in rating_set.entries.items()
                if _needs_rebuild(
                    entry, compute_input_fingerprint(connection, tour, self.parameter_store)
                )
            ]

    async def _run_rebuild(self, tours: list[Tour]) -> None:
        try:
            await run_in_process(rebuild_ratings, self.database, self.parameter_store, tours)
        except NetcordError as error:
            logger.warning("Cannot rebuild the ratings; the previous ones remain in use: %s", error)
            await asyncio.sleep(RETRY_DELAY_SECONDS)


def _needs_rebuild(entry: TourRatingEntry, input_fingerprint: str) -> bool:
    build = entry.build
    if build is None:
        return bool(entry.results_fingerprint)
    if build.input_fingerprint != input_fingerprint or not entry.is_exact:
        return True
    has_new_results = build.results_fingerprint != entry.results_fingerprint
    return (
        has_new_results and compute_age(build.built_at, datetime.now(UTC)) > FULL_REBUILD_INTERVAL
    )
