"""The single thread that writes matches. Jobs that are queued together share one commit."""

import asyncio
import logging
import math
import secrets
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from itertools import groupby
from queue import SimpleQueue
from typing import Any

from sqlalchemy import Connection

from app.alerts.outbox import AlertOutbox
from app.alerts.rules import AlertRule
from app.alerts.store import load_alert_rules
from app.identity.overrides import Overrides, load_overrides, load_overrides_fingerprint
from app.markets.ledger import PaperLedger
from app.matches.events import StreamEvent, load_latest_event_id
from app.pipeline.match_cache import MatchCache
from app.pipeline.match_update import MatchUpdate, TrackingContext
from app.pipeline.write_set import WriteSet
from app.ratings.provider import RatingsProvider
from app.ratings.rating_set import RatingSet
from app.settings import Settings
from app.storage.database import Database, Lock, StorageError

logger = logging.getLogger(__name__)

MAX_JOBS_PER_BATCH = 200
MAX_QUEUED_JOBS = 5_000
BLOCKED_TIMEOUT_SECONDS = 5
PROBE_SIZE_BYTES = 256 * 1024
MIN_HEALTH_PROBE_INTERVAL_SECONDS = 0.01

_QUEUE_FULL_MESSAGE = f"the database is unavailable: {MAX_QUEUED_JOBS} writes are queued"


@dataclass
class Transaction:
    """The inputs and the pending output of one commit. Stages use `connection` only to read."""

    connection: Connection
    now: datetime
    settings: Settings
    ratings: RatingSet
    cache: MatchCache
    outbox: AlertOutbox
    write_set: WriteSet
    load_overrides: Callable[[], Overrides]

    @cached_property
    def overrides(self) -> Overrides:
        """Loaded lazily: it requires a query, and most transactions resolve no new player."""
        return self.load_overrides()

    @cached_property
    def alert_rules(self) -> list[AlertRule]:
        if not self.outbox.destinations:
            return []
        return [*self.outbox.setting_rules, *load_alert_rules(self.connection).values()]

    @cached_property
    def ledger(self) -> PaperLedger:
        return PaperLedger(self.connection, self.write_set.bets, self.now)

    @cached_property
    def tracking_context(self) -> TrackingContext:
        stale_timeout = timedelta(seconds=self.settings.stale_seconds)
        return TrackingContext(self.ratings, self.settings.parameter_store, stale_timeout, self.now)

    def apply_updates(self, updates: Iterable[MatchUpdate]) -> None:
        """Copy validated updates to the match cache and the write set."""
        cache, write_set = self.cache, self.write_set
        for update in updates:
            match = update.match
            if update.needs_event or match is not update.original_match:
                cache.put_match(match)
                write_set.matches[match.id] = match
            if update.needs_reindex:
                write_set.reindexed_match_ids.add(match.id)
            if update.affects_result:
                write_set.result_match_ids.add(match.id)
            if update.original_match.tracker_state.status.is_over:
                write_set.previously_ended_ids.add(match.id)
            if update.last_seen_at:
                cache.last_seen_at[match.id] = update.last_seen_at
            for link in update.links:
                cache.put_link(link)
                write_set.links[link.source, link.source_id] = link


@dataclass(slots=True, eq=False)
class _WriteJob:
    function: Callable[[Transaction], Any]
    future: asyncio.Future[Any]
    is_isolated: bool
    result: Any = None
    error: Exception | None = None


class DatabaseWriter:
    def __init__(
        self,
        settings: Settings,
        database: Database,
        ratings: RatingsProvider,
        clock: Callable[[], datetime],
        cache: MatchCache,
        outbox: AlertOutbox,
        on_commit: Callable[[list[StreamEvent]], None],
    ) -> None:
        self.clock = clock
        self.failing_since: float | None = None
        """The monotonic time of the first of the current consecutive storage errors."""
        self.commit_count, self.commit_seconds, self.failure_count = 0, 0.0, 0
        self.committing_event_id: int | None = None
        """The last event of the latest transaction with events; None if a job failed since."""
        self.is_idle = asyncio.Event()
        """Set while no job is queued or running."""
        self.is_idle.set()
        self._pending_count = 0
        self._settings, self._database, self._ratings = settings, database, ratings
        self._cache, self._outbox, self._on_commit = cache, outbox, on_commit
        self._queue: SimpleQueue[_WriteJob | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._consume_queue, name="writer", daemon=True)
        self._overrides = Overrides()
        self._overrides_fingerprint: str | None = None
        self._blocked_since: float | None = None
        self._last_error: StorageError | None = None
        self._next_health_probe: asyncio.Task[None] | None = None
        self._health_probe_started_at = -math.inf

    @property
    def storage_error(self) -> str | None:
        """The reason why prices cannot currently be stored, if any."""
        blocked_since = self._blocked_since
        if blocked_since is not None and time.monotonic() - blocked_since > BLOCKED_TIMEOUT_SECONDS:
            return "the database is unavailable: it is locked or not responding"
        if self._queue.qsize() >= MAX_QUEUED_JOBS:
            return _QUEUE_FULL_MESSAGE
        last_error = self._last_error
        return str(last_error) if last_error else None

    def start(self) -> None:
        self._thread.start()

    def stop(self, timeout_seconds: float) -> None:
        self._queue.put(None)
        self._thread.join(timeout_seconds)

    async def run_job[T](
        self, function: Callable[[Transaction], T], *, is_isolated: bool = False
    ) -> T:
        """Call `function` in a transaction, and return its result after the commit.

        An exception rolls the transaction back, and the jobs that shared it run again. A job that
        merges or deletes matches needs `is_isolated`, a transaction of its own: other jobs would
        read the old rows until the write set is saved.
        """
        if self._queue.qsize() >= MAX_QUEUED_JOBS:
            raise StorageError(_QUEUE_FULL_MESSAGE)
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._queue.put(_WriteJob(function, future, is_isolated))
        self._pending_count += 1
        self.is_idle.clear()
        try:
            return await future
        finally:
            self._pending_count -= 1
            if not self._pending_count:
                self.is_idle.set()

    async def check_storage(self) -> str | None:
        """Return `storage_error` after a small write that starts after this call.

        Concurrent calls share one write, and the writes are rate-limited.
        """
        if self.storage_error is None:
            if self._next_health_probe is None:
                self._next_health_probe = asyncio.create_task(self._run_health_probe())
            await asyncio.shield(self._next_health_probe)
        return self.storage_error

    async def _run_health_probe(self) -> None:
        elapsed_seconds = time.monotonic() - self._health_probe_started_at
        await asyncio.sleep(max(0, MIN_HEALTH_PROBE_INTERVAL_SECONDS - elapsed_seconds))
        self._next_health_probe, self._health_probe_started_at = None, time.monotonic()
        with suppress(StorageError):
            await self._write_probe("0")

    async def probe_storage(self) -> None:
        """After a storage error, test with a large write: an empty commit works on a full disk."""
        if self._last_error is not None:
            with suppress(StorageError):
                await self._write_probe(secrets.token_hex(PROBE_SIZE_BYTES // 2))
                await self._write_probe("")

    async def _write_probe(self, padding: str) -> None:
        def set_padding(transaction: Transaction) -> None:
            transaction.write_set.probe_padding = padding

        await self.run_job(set_padding, is_isolated=True)

    def _consume_queue(self) -> None:
        while True:
            items = [self._queue.get()]
            while len(items) < MAX_JOBS_PER_BATCH and not self._queue.empty():
                items.append(self._queue.get())
            jobs = [job for job in items if job is not None]
            for _, group in groupby(jobs, key=lambda job: job if job.is_isolated else None):
                self._execute_jobs(list(group))
            if len(jobs) < len(items):  # `stop` queued None.
                return

    def _execute_jobs(self, jobs: list[_WriteJob]) -> None:
        events: list[StreamEvent] = []
        try:
            events = self._commit_jobs(jobs)
        except Exception as error:
            self._cache.invalidate_all()
            self.committing_event_id = None
            if isinstance(error, StorageError):
                self._record_storage_error(error)
            elif len(jobs) > 1:
                # Retry each job alone, so that only the job that raised fails.
                for job in jobs:
                    self._execute_jobs([job])
                return
            for job in jobs:
                job.error = error
        finally:
            self._blocked_since = None
        with suppress(RuntimeError):  # The event loop is closed.
            jobs[0].future.get_loop().call_soon_threadsafe(self._complete_jobs, jobs, events)

    def _commit_jobs(self, jobs: list[_WriteJob]) -> list[StreamEvent]:
        started_at = self._blocked_since = time.monotonic()
        with self._database.write(Lock.LIVE) as connection:
            self._blocked_since = None
            now, latest_event_id = self.clock(), load_latest_event_id(connection)
            self._cache.load_changes(connection, latest_event_id, now)
            write_set = WriteSet(first_event_id=latest_event_id + 1)
            transaction = Transaction(
                connection=connection,
                now=now,
                settings=self._settings,
                ratings=self._ratings.current,
                cache=self._cache,
                outbox=self._outbox,
                write_set=write_set,
                load_overrides=lambda: self._load_overrides(connection),
            )
            for job in jobs:
                job.result = job.function(transaction)
            write_set.save(connection, now)
            if write_set.events:
                self.committing_event_id = write_set.events[-1].id
            self._blocked_since = time.monotonic()
        self._cache.mark_committed(write_set.next_event_id - 1)
        self.commit_count += 1
        self.commit_seconds += time.monotonic() - started_at
        is_large_probe = len(write_set.probe_padding or "") == PROBE_SIZE_BYTES
        if self._last_error and (write_set.events or is_large_probe):
            logger.warning("The database accepts writes again")
            self._last_error = self.failing_since = None
        return write_set.events

    def _load_overrides(self, connection: Connection) -> Overrides:
        fingerprint = load_overrides_fingerprint(connection)
        if fingerprint != self._overrides_fingerprint:
            self._overrides, self._overrides_fingerprint = load_overrides(connection), fingerprint
        return self._overrides

    def _record_storage_error(self, error: StorageError) -> None:
        if self._last_error is None:
            logger.error("Prices cannot be stored, so none are published: %s", error)
            self.failing_since = time.monotonic()
        self._last_error = error
        self.failure_count += 1

    def _complete_jobs(self, jobs: list[_WriteJob], events: list[StreamEvent]) -> None:
        self._on_commit(events)
        for job in jobs:
            if job.future.done():
                continue
            if job.error is None:
                job.future.set_result(job.result)
            else:
                job.future.set_exception(job.error)
