"""One serving process: its components and its background tasks."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple

from app.backtest.pinnacle import run_comparison_loop
from app.backtest.track_record import TrackRecordUpdater
from app.demo.timeline import SubmitCallback
from app.jobs.apply_aliases import complete_pending_import
from app.jobs.prune import run_retention_loop
from app.markets.delays import ScoreboardDelays, load_scoreboard_delays
from app.matches.sort_keys import backfill_sort_keys
from app.pipeline.pipeline import create_pipeline
from app.process import run_periodically, run_with_restart
from app.ratings.provider import RatingsProvider
from app.settings import Settings
from app.sources.runner import Poller
from app.storage.database import Database
from app.storage.leader_election import create_leader_election
from app.storage.schema import open_database
from app.tournaments.service import TournamentService
from scrapers.registry import SOURCE_REGISTRY

logger = logging.getLogger(__name__)

MAINTENANCE_INTERVAL_SECONDS = 1.0
# A longer gap between maintenance runs means that the machine slept or its clock stepped forward.
MAX_MAINTENANCE_GAP = timedelta(seconds=30)
HEARTBEAT_INTERVAL_SECONDS = 15.0
EVENT_POLL_INTERVAL_SECONDS = 1.0
STORAGE_PROBE_INTERVAL_SECONDS = 1.0
ALERT_POLL_INTERVAL_SECONDS = 1.0
FALLBACK_POLL_INTERVAL_SECONDS = 0.2
DELAY_REFRESH_INTERVAL_SECONDS = 60.0
WRITER_STOP_TIMEOUT_SECONDS = 1.5

type BackgroundTask = Callable[[], Awaitable[object]]


class Playback(NamedTuple):
    """Simulated or replayed input that replaces the sources, in a temporary database."""

    name: Literal["demo", "replay"]
    play: Callable[[SubmitCallback, RatingsProvider], Awaitable[None]]


class Service:
    def __init__(
        self,
        settings: Settings,
        database: Database,
        ratings: RatingsProvider | None = None,
        playback: Playback | None = None,
    ) -> None:
        self.settings, self.database, self._playback = settings, database, playback
        self.ratings = ratings or RatingsProvider(database, settings.parameter_store)
        self.pipeline = create_pipeline(
            settings, database, self.ratings, partial(datetime.now, UTC)
        )
        self.writer, self.broadcaster = self.pipeline.writer, self.pipeline.broadcaster
        self.tournaments = TournamentService(
            database, self.ratings, self.broadcaster, settings.model, self.writer.clock
        )
        self._election = create_leader_election(database)
        self._update_lock = asyncio.Lock()
        download_tasks = {
            name: self._update_results
            for name, spec in SOURCE_REGISTRY.items()
            if "results" in spec.data_types
        }
        self.poller = Poller(
            settings, database, self.pipeline.submit, download_tasks, self.tournaments.catalogue
        )
        self.is_leader = False
        self._leadership_changed = asyncio.Event()

    @property
    def playback_mode(self) -> Literal["demo", "replay", "fallback"] | None:
        """What replaces real matches. `fallback` is the demo of a first run without any scores."""
        if self._playback:
            return self._playback.name
        return "fallback" if self.broadcaster.is_demo_active else None

    @property
    def is_playback(self) -> bool:
        """True for `serve --demo` and `replay`, but not for the demo fallback."""
        return self._playback is not None

    @property
    def is_storage_stalled(self) -> bool:
        """Writes have failed for longer than `stale_seconds`, so every open match is stale."""
        failing_since = self.writer.failing_since
        return (
            failing_since is not None
            and time.monotonic() - failing_since > self.settings.stale_seconds
        )

    @property
    def scoreboard_delays(self) -> ScoreboardDelays:
        return self.pipeline.cache.scoreboard_delays

    @asynccontextmanager
    async def run(self) -> AsyncIterator[None]:
        """Run the writer, the leader election and the background tasks until the context exits."""
        self.writer.start()
        self._election.start(
            _bind_to_event_loop(self._set_leadership),
            _bind_to_event_loop(self._handle_commit),
        )
        try:
            async with _run_background_tasks(self._create_process_tasks()):
                yield
        finally:
            self.broadcaster.close()
            await asyncio.to_thread(self.writer.stop, WRITER_STOP_TIMEOUT_SECONDS)
            self._election.stop()

    def _create_process_tasks(self) -> list[BackgroundTask]:
        """Return the tasks that every process runs."""
        tasks: list[BackgroundTask] = [
            partial(run_periodically, self._forward_stored_events, 0),
            partial(run_periodically, self._send_heartbeat, HEARTBEAT_INTERVAL_SECONDS),
            partial(run_periodically, self.writer.probe_storage, STORAGE_PROBE_INTERVAL_SECONDS),
            self._supervise_leader_tasks,
        ]
        if not self._playback:
            tasks.append(partial(self.ratings.run_refresh_loop, lambda: self.is_leader))
            tasks.append(
                partial(run_periodically, self._refresh_delays, DELAY_REFRESH_INTERVAL_SECONDS)
            )
        return tasks

    def _create_leader_tasks(self) -> list[BackgroundTask]:
        if self._playback:
            return [
                self._run_maintenance_loop,
                self.tournaments.run_record_loop,
                partial(self._playback.play, self.pipeline.submit, self.ratings),
                *([self._play_demo_tournaments] if self._playback.name == "demo" else []),
            ]
        tasks: list[BackgroundTask] = [
            self._run_maintenance_loop,
            self.poller.run,
            self._run_demo_fallback,
            self.tournaments.run_record_loop,
            self.tournaments.run_register_loop,
            partial(complete_pending_import, self.database),
            partial(backfill_sort_keys, self.database),
            TrackRecordUpdater(self.database).run_update_loop,
            partial(run_comparison_loop, self.database, self.settings.min_edge),
        ]
        if self.settings.retention_days:
            tasks.append(partial(run_retention_loop, self.database, self.settings.retention_days))
        if self.pipeline.outbox.destinations:
            deliver = partial(
                self.pipeline.outbox.deliver_due_alerts, self.database, self.writer.clock
            )
            tasks.append(partial(run_periodically, deliver, ALERT_POLL_INTERVAL_SECONDS))
        return tasks

    async def _update_results(self) -> None:
        from app.jobs.update_results import run_update_loop

        await run_update_loop(self.settings, self.database, self._update_lock)

    def _set_leadership(self, is_leader: bool) -> None:
        if is_leader != self.is_leader:
            self.is_leader = is_leader
            self._leadership_changed.set()

    def _handle_commit(self, event_id: int) -> None:
        # The notification of this process's own commit can arrive before the writer publishes it.
        if event_id != self.writer.committing_event_id:
            self.broadcaster.notify_commit(event_id)

    async def _supervise_leader_tasks(self) -> None:
        while True:
            self._leadership_changed.clear()
            if self.is_leader and not self.database.is_sqlite:
                logger.info("This process is now the leader and polls the sources")
            async with _run_background_tasks(self._create_leader_tasks() if self.is_leader else []):
                await self._leadership_changed.wait()

    async def _forward_stored_events(self) -> None:
        # A notification can be lost with its connection, so the table is also read on a timeout.
        has_unread_events = self.broadcaster.has_unread_events
        with suppress(TimeoutError):
            await asyncio.wait_for(has_unread_events.wait(), EVENT_POLL_INTERVAL_SECONDS)
        has_unread_events.clear()
        await self.broadcaster.publish_stored_events()

    async def _refresh_delays(self) -> None:
        delays = await asyncio.to_thread(load_scoreboard_delays, self.database)
        self.pipeline.cache.scoreboard_delays = delays

    async def _send_heartbeat(self) -> None:
        self.broadcaster.send_heartbeat()

    async def _run_maintenance_loop(self) -> None:
        # Not `run_periodically`: after an error, a restart must reset `polling_since`, so that
        # the duration of a database outage does not count towards the timeouts of the sources.
        polling_since = deadline = self.writer.clock()
        # The previous leader may have stored changes that have no event.
        self.pipeline.cache.invalidate_all()
        while True:
            now = self.writer.clock()
            if now > deadline or now < polling_since:
                polling_since = now
            deadline = now + MAX_MAINTENANCE_GAP
            await self.pipeline.run_maintenance(polling_since, deadline)
            await asyncio.sleep(min(MAINTENANCE_INTERVAL_SECONDS, self.settings.stale_seconds / 4))

    async def _run_demo_fallback(self) -> None:
        """Play the demo while no scoreboard has responded and no real match is stored."""
        from app.demo.simulation import play_demo

        def needs_demo() -> bool:
            has_data = self.poller.has_scoreboard_response or self.pipeline.cache.has_real_matches
            return self.settings.demo_fallback and not has_data

        await self.pipeline.end_demo_fallback()
        await self.tournaments.delete_demo()
        while needs_demo() and not self.poller.is_first_round_complete:
            await asyncio.sleep(FALLBACK_POLL_INTERVAL_SECONDS)
        if needs_demo():
            await self.pipeline.start_demo_fallback()
            logger.info(
                "No scoreboard responds, so the board shows simulated matches until one does"
            )
            async with _run_background_tasks(
                [
                    partial(play_demo, self.pipeline.submit, self.ratings),
                    self._play_demo_tournaments,
                ]
            ):
                while needs_demo():
                    await asyncio.sleep(FALLBACK_POLL_INTERVAL_SECONDS)
            await self.tournaments.delete_demo()
            await self.pipeline.end_demo_fallback(was_started=True)

    async def _play_demo_tournaments(self) -> None:
        from app.demo.tournament import play_demo_tournaments

        await play_demo_tournaments(self.pipeline.submit, self.ratings, self.tournaments)


@contextmanager
def open_service(settings: Settings, playback: Playback | None = None) -> Iterator[Service]:
    """Open the databases and build a Service.

    With `playback`, the configured database only provides ratings and results. Matches are
    written to a temporary database, and sources and alerts are disabled.
    """
    with open_database(settings.resolved_database_url) as database:
        if playback is None:
            yield Service(settings, database)
            return
        ratings = RatingsProvider(database, settings.parameter_store)
        settings = settings.model_copy(update={"sources": (), "alert_urls": None})
        with (
            TemporaryDirectory(prefix="netcord-") as directory,
            open_database(f"sqlite:///{directory}/playback.db") as playback_database,
        ):
            yield Service(settings, playback_database, ratings, playback)


@asynccontextmanager
async def _run_background_tasks(functions: Iterable[BackgroundTask]) -> AsyncIterator[None]:
    """Run each function, restarting it after an exception, and cancel all of them on exit."""
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(run_with_restart(function)) for function in functions]
        yield
        for task in tasks:
            task.cancel()


def _bind_to_event_loop[T](callback: Callable[[T], None]) -> Callable[[T], None]:
    """Return a thread-safe function that schedules `callback` on the running event loop."""
    loop = asyncio.get_running_loop()

    def schedule_callback(value: T) -> None:
        with suppress(RuntimeError):  # The event loop is closed.
            loop.call_soon_threadsafe(callback, value)

    return schedule_callback
