"""Polls each enabled source in its own task, so that a slow source delays no other."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import aclosing, suppress
from datetime import UTC, datetime, timedelta
from functools import partial

from app.process import RETRY_DELAY_SECONDS, run_periodically, run_with_restart
from app.settings import Settings
from app.sources.choices import is_chosen_by_environment, load_enabled_sources
from app.sources.config import (
    compute_config_digest,
    create_feed,
    format_terms,
    get_missing_key_message,
)
from app.sources.health import StoredSourceHealth, load_health, save_health
from app.sources.streams import StreamRunner
from app.storage.database import Database, StorageError
from models.domain.observation import Observation
from models.domain.quote import Quote
from models.errors import InputError
from models.tennis.types import Status
from scrapers.errors import ParseError, SourceError
from scrapers.feed import DrawReceiver, Feed, PollResult
from scrapers.providers import SourceSpec

logger = logging.getLogger(__name__)

type SubmitCallback = Callable[
    [Sequence[Observation], Sequence[Quote]], Awaitable[list[InputError]]
]
"""Stores observations and quotes, and returns an error for each one that it rejects."""

# Delays are multiples of a source's poll interval. A backoff is (first delay, longest delay).
IDLE_INTERVALS = 12
SUSPENDED_INTERVALS = 3
DEFAULT_BACKOFF_INTERVALS = (1, 24)
RATE_LIMITED_BACKOFF_INTERVALS = (4, 120)
FORBIDDEN_BACKOFF_INTERVALS = (12, 360)
MAX_IDLE_DELAY_SECONDS = 120.0
MAX_BACKOFF_SECONDS = 3600.0

# Within these times of a scheduled start, a source is polled as during play. A scheduled start
# means "not before", and a market does not distinguish a delayed match from a long one.
DUE_BEFORE_START = timedelta(minutes=2)
DUE_AFTER_START = timedelta(hours=8)

CHOICE_REFRESH_SECONDS = 1.0
HEALTH_SAVE_INTERVAL = timedelta(seconds=10)
MAX_ERROR_LENGTH = 300
_TIMESTAMP_FIELDS = {"last_success", "last_error_at", "next_poll_at"}


def compute_poll_delay(
    result: PollResult, interval_seconds: float, stale_seconds: float, now: datetime
) -> float:
    """Return the seconds between successful polls: longer unless a match is live or due."""
    statuses = {match.status for match in result.observations}
    if Status.LIVE in statuses or result.needs_retry:
        return interval_seconds
    interval_count = SUSPENDED_INTERVALS if Status.SUSPENDED in statuses else IDLE_INTERVALS
    # A match that is not live becomes stale after 10 * `stale_seconds`.
    delay = min(interval_count * interval_seconds, MAX_IDLE_DELAY_SECONDS, 3 * stale_seconds)
    starts = [match.starts_at for match in result.observations if match.status is Status.SCHEDULED]
    observed_ids = {match.source_id for match in result.observations}
    starts += [quote.starts_at for quote in result.quotes if quote.source_id not in observed_ids]
    for start in starts:
        if start is not None and now < start + DUE_AFTER_START:
            delay = min(delay, (start - DUE_BEFORE_START - now).total_seconds())
    return max(delay, interval_seconds)


def compute_backoff_delay(error: SourceError, failure_count: int, interval_seconds: float) -> float:
    """Return the seconds to wait after consecutive failures, at least `error.retry_seconds`."""
    first_count, max_count = DEFAULT_BACKOFF_INTERVALS
    if error.status == 429 and error.retry_seconds is None:
        first_count, max_count = RATE_LIMITED_BACKOFF_INTERVALS
    elif error.status in (401, 403):
        first_count, max_count = FORBIDDEN_BACKOFF_INTERVALS
    delay = interval_seconds * min(first_count << min(failure_count - 1, 16), max_count)
    return max(min(delay, MAX_BACKOFF_SECONDS), interval_seconds, error.retry_seconds or 0.0)


def compute_remaining_delay(
    health: StoredSourceHealth, reservation_seconds: float, now: datetime
) -> float:
    """Return the seconds until `health.not_before`, at most the delay that was first required.

    Without that limit, a clock that steps back would lengthen the delay by as much.
    """
    if health.not_before is None:
        return 0.0
    polled_at = health.last_error_at if health.failures else health.last_success
    required_seconds = (health.not_before - polled_at).total_seconds() if polled_at else 0.0
    return min(
        (health.not_before - now).total_seconds(), max(required_seconds, reservation_seconds)
    )


class Poller:
    """Runs a task for each enabled source, and starts and stops them as the stored choices change.

    `download_tasks` has the task of each source that has no feed, by source name.
    """

    def __init__(
        self,
        settings: Settings,
        database: Database,
        submit: SubmitCallback,
        download_tasks: Mapping[str, Callable[[], Awaitable[None]]] | None = None,
        draw_receiver: DrawReceiver | None = None,
    ) -> None:
        self._draw_receiver = draw_receiver
        self._settings, self._database, self._submit = settings, database, submit
        self._download_tasks = download_tasks or {}
        self._runners: dict[str, SourceRunner] = {}
        self._has_loaded_choices = False

    @property
    def has_scoreboard_response(self) -> bool:
        return any(runner.has_responded for runner in self._get_scoreboards())

    @property
    def is_first_round_complete(self) -> bool:
        """Whether the first poll of every scoreboard has succeeded, failed or been postponed."""
        return self._has_loaded_choices and all(
            runner.first_poll_done.is_set() for runner in self._get_scoreboards()
        )

    async def run(self) -> None:
        """Poll until cancelled. It may be called again after cancellation."""
        self._runners.clear()
        tasks: dict[str, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as group:
            while True:
                specs = await run_with_restart(partial(asyncio.to_thread, self._load_sources))
                for name in tasks.keys() - specs.keys():
                    logger.info("Source %s is disabled", name)
                    tasks.pop(name).cancel()
                    if runner := self._runners.pop(name, None):
                        runner.first_poll_done.set()
                for name, spec in specs.items():
                    if name not in tasks:
                        tasks[name] = group.create_task(run_with_restart(self._prepare_task(spec)))
                self._has_loaded_choices = True
                if is_chosen_by_environment(self._settings):
                    await asyncio.Event().wait()
                await asyncio.sleep(CHOICE_REFRESH_SECONDS)

    def _load_sources(self) -> dict[str, SourceSpec]:
        with self._database.read() as connection:
            return {spec.name: spec for spec in load_enabled_sources(connection, self._settings)}

    def _prepare_task(self, spec: SourceSpec) -> Callable[[], Awaitable[None]]:
        logger.info("%s", format_terms(spec, self._settings))
        if spec.feed_path and not get_missing_key_message(spec, self._settings):
            runner = SourceRunner(spec, self._settings, self._database, self._submit)
            self._runners[spec.name] = runner
            return partial(self._run_source, runner)
        return self._download_tasks.get(spec.name, partial(asyncio.sleep, 0))

    def _get_scoreboards(self) -> list[SourceRunner]:
        return [runner for runner in self._runners.values() if "scores" in runner.spec.data_types]

    async def _run_source(self, runner: SourceRunner) -> None:
        # These quotes cost credits, and are dropped unless a scoreboard has listed their match.
        if runner.spec.requires_key and "scores" not in runner.spec.data_types:
            for scoreboard in self._get_scoreboards():
                await scoreboard.first_poll_done.wait()
        await runner.run(self._draw_receiver)


class SourceRunner:
    """Polls one source, submits its results and records its health."""

    def __init__(
        self, spec: SourceSpec, settings: Settings, database: Database, submit: SubmitCallback
    ) -> None:
        self.spec = spec
        self.has_responded = False
        self.first_poll_done = asyncio.Event()
        self._settings, self._database, self._submit = settings, database, submit
        self._health = self._saved_health = StoredSourceHealth(name=spec.name)
        self._streams: StreamRunner | None = None

    async def run(self, draw_receiver: DrawReceiver | None) -> None:
        feed = await run_with_restart(self._create_feed)
        feed.draw_receiver = draw_receiver
        async with feed.client, asyncio.TaskGroup() as tasks:
            await self._restore_state(feed)
            if feed.streams:
                self._streams = StreamRunner(
                    feed,
                    partial(self._submit_result, feed, stored_part=PollResult()),
                    partial(compute_backoff_delay, interval_seconds=feed.config.interval_seconds),
                )
                tasks.create_task(self._streams.run())
            await run_periodically(partial(self._poll_feed, feed), feed.config.interval_seconds)

    async def _create_feed(self) -> Feed:
        """Create the feed. On any exception, record this source as failing and re-raise."""
        try:
            # In a thread, because the first call imports the provider's modules.
            return await asyncio.to_thread(create_feed, self.spec, self._settings)
        except Exception as error:
            self.first_poll_done.set()
            with suppress(StorageError):
                health, now = await asyncio.to_thread(self._load_health), datetime.now(UTC)
                health.failures += 1
                health.last_error = f"cannot create the feed ({type(error).__name__}); see the log"
                health.last_error_at, health.next_poll_at = now, max(now, health.not_before or now)
                await self._save_health(health)
            raise

    async def _restore_state(self, feed: Feed) -> None:
        """Load the state that the last polling process saved, and sleep until `not_before`."""
        saved = await run_with_restart(partial(asyncio.to_thread, self._load_health))
        try:
            feed.load_state(saved.feed_state)
        except ParseError as error:
            logger.error("%s: discarding invalid saved state: %s", self.spec.name, error)
        digest, now = compute_config_digest(feed.config), datetime.now(UTC)
        self._saved_health = saved
        self._health = saved.model_copy(update={"config_digest": digest, "not_before": None})
        delay = compute_remaining_delay(saved, feed.quota_reservation_seconds, now)
        if saved.config_digest == digest and delay > 0:
            until = now + timedelta(seconds=delay)
            if saved.not_before and saved.not_before - until > HEALTH_SAVE_INTERVAL:
                with suppress(StorageError):
                    update = {"not_before": until, "next_poll_at": until}
                    await self._save_health(saved.model_copy(update=update))
            self.has_responded = bool(saved.last_success and not saved.failures)
            self.first_poll_done.set()
            await asyncio.sleep(delay)

    async def _poll_feed(self, feed: Feed) -> float:
        """Process every result of `feed.poll`, and return the seconds until the next call."""
        try:
            if reservation_seconds := feed.quota_reservation_seconds:
                # Store the delay before any paid request. A StorageError postpones the poll.
                until = datetime.now(UTC) + timedelta(seconds=reservation_seconds)
                update = {"not_before": until, "next_poll_at": until}
                await self._save_health(self._health.model_copy(update=update))
            delay = await self._process_results(feed) - time.monotonic()
        except StorageError as error:
            logger.debug("%s: poll postponed: %s", self.spec.name, error)
            delay = max(feed.config.interval_seconds, RETRY_DELAY_SECONDS)
        except Exception as error:
            # The retry delay of `run_periodically` could exceed the source's rate limit.
            failure = feed.log_internal_error(error)
            delay = compute_backoff_delay(failure, 4, feed.config.interval_seconds)
        self.first_poll_done.set()
        return delay

    async def _process_results(self, feed: Feed) -> float:
        """Submit and record each result. Return the `time.monotonic` time of the next poll."""
        started_at = time.monotonic()
        next_poll_time = started_at + feed.config.interval_seconds
        stored_part = PollResult()
        async with aclosing(feed.poll(datetime.now(UTC))) as results:
            async for result in results:
                if result.is_partial:
                    if await self._submit_result(feed, result, stored_part) is None:
                        stored_part = result
                    continue
                self.has_responded |= result.failure is None
                storage_error = await self._submit_result(feed, result, stored_part)
                stored_part = PollResult()
                next_poll_time = await self._record_result(feed, result, storage_error, started_at)
        return next_poll_time

    async def _submit_result(
        self, feed: Feed, result: PollResult, stored_part: PollResult
    ) -> SourceError | None:
        """Submit what `result` adds to `stored_part`. Return an error if it could not be stored."""
        stored_ids = set(map(id, stored_part.observations))
        observations = [match for match in result.observations if id(match) not in stored_ids]
        result.errors += stored_part.errors
        if observations or result.quotes:
            try:
                result.errors += map(str, await self._submit(observations, result.quotes))
            except StorageError as error:
                return SourceError(f"the poll could not be stored: {error}")
            except Exception as error:
                return feed.log_internal_error(error)
        return None

    async def _record_result(
        self, feed: Feed, result: PollResult, storage_error: SourceError | None, started_at: float
    ) -> float:
        """Update and save the health. Return the `time.monotonic` time of the next poll."""
        health, now, interval = self._health, datetime.now(UTC), feed.config.interval_seconds
        if result.failure:
            delay = compute_backoff_delay(result.failure, health.failures + 1, interval)
        else:
            period = compute_poll_delay(result, interval, self._settings.stale_seconds, now)
            delay = (interval if storage_error else period) - (time.monotonic() - started_at)
        retry_seconds = result.failure.retry_seconds if result.failure else None
        required_delay = max(result.quota_delay_seconds, retry_seconds or 0.0)
        delay = max(delay, required_delay)
        next_poll_time = time.monotonic() + delay
        health.next_poll_at = now + timedelta(seconds=delay)
        health.not_before = now + timedelta(seconds=required_delay) if required_delay else None
        failure = result.failure or storage_error
        if failure or result.has_valid_response:  # Otherwise no request was due.
            result.errors += self._streams.pop_errors() if self._streams else []
            self._update_health(feed, result, failure, now)
        if self._is_save_due():
            with suppress(StorageError):
                await self._save_health(health.model_copy())
        return next_poll_time

    def _update_health(
        self, feed: Feed, result: PollResult, failure: SourceError | None, now: datetime
    ) -> None:
        health = self._health
        health.faults = len(result.errors)
        health.matches = len(result.observations)
        health.live = sum(match.status is Status.LIVE for match in result.observations)
        health.quotes = len(result.quotes)
        if failure:
            # `feed_state` is not updated: it must list the matches whose results are not stored.
            health.failures += 1
        else:
            if health.failures:
                logger.info("%s has recovered", health.name)
            health.failures, health.last_success, health.feed_state = 0, now, feed.dump_state()
        if failure or result.errors:
            message = feed.client.redact_key(str(failure or result.errors[0]))[:MAX_ERROR_LENGTH]
            if message != health.last_error or health.failures == 1:
                logger.warning("%s: %s", health.name, message)
            health.last_error, health.last_error_at = message, now

    def _is_save_due(self) -> bool:
        """Throttle changes to timestamps alone, because live prices use the same write lock."""
        current, saved = self._health, self._saved_health
        return (
            not (current.next_poll_at and saved.next_poll_at)
            or abs(current.next_poll_at - saved.next_poll_at) >= HEALTH_SAVE_INTERVAL
            or current.model_dump(exclude=_TIMESTAMP_FIELDS)
            != saved.model_dump(exclude=_TIMESTAMP_FIELDS)
        )

    def _load_health(self) -> StoredSourceHealth:
        with self._database.read() as connection:
            saved = load_health(connection).get(self.spec.name)
        return saved or StoredSourceHealth(name=self.spec.name)

    async def _save_health(self, health: StoredSourceHealth) -> None:
        await asyncio.to_thread(save_health, self._database, health)
        self._saved_health = health
