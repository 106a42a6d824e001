"""Keeps a feed's streams connected between its polls, and submits their records in batches."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable
from functools import partial

from app.process import run_periodically
from models.domain.observation import Observation
from models.domain.quote import Quote
from scrapers.errors import SourceError
from scrapers.feed import Feed, PollResult, StreamReader

# Each commit is an fsync, so a batch waits this long after the previous one.
BATCH_INTERVAL_SECONDS = 0.01
# A score waits for the commit in progress, so this limits its delay.
MAX_QUOTES_PER_BATCH = 12
# While the database is blocked, older records are discarded: every poll repeats the latest ones.
MAX_PENDING_OBSERVATIONS = 5000
MAX_PENDING_ERRORS = 100
# A connection that lasted this many poll intervals resets the backoff.
STABLE_CONNECTION_INTERVALS = 6


class StreamRunner:
    """Submits every streamed observation, but only the latest quote of each market.

    `submit` stores a result, and returns an error if it cannot. `compute_retry_delay` maps a
    failure and the number of consecutive failures to the seconds before reconnecting.
    """

    def __init__(
        self,
        feed: Feed,
        submit: Callable[[PollResult], Awaitable[SourceError | None]],
        compute_retry_delay: Callable[[SourceError, int], float],
    ) -> None:
        self._feed, self._submit, self._compute_retry_delay = feed, submit, compute_retry_delay
        self._observations = deque[Observation](maxlen=MAX_PENDING_OBSERVATIONS)
        self._quotes: dict[tuple[str, str], Quote] = {}
        self._has_records = asyncio.Event()
        self._errors = deque[str](maxlen=MAX_PENDING_ERRORS)
        self._failure_by_stream: dict[str, str] = {}

    def pop_errors(self) -> list[str]:
        """Return the failure of each disconnected stream, and the errors since the last call."""
        errors = dict.fromkeys((*self._failure_by_stream.values(), *self._errors))
        self._errors.clear()
        return list(errors)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for name, read_stream in self._feed.streams.items():
                tasks.create_task(self._run_stream(name, read_stream))
            await run_periodically(self._submit_batch, BATCH_INTERVAL_SECONDS)

    async def _run_stream(self, name: str, read_stream: StreamReader) -> None:
        failure_count = 0
        stable_seconds = STABLE_CONNECTION_INTERVALS * self._feed.config.interval_seconds
        while True:
            started_at = time.monotonic()
            try:
                await read_stream(partial(self._add_result, name))
            except SourceError as error:
                failure = error
            except Exception as error:
                failure = self._feed.log_internal_error(error)
            was_connected = name not in self._failure_by_stream
            was_stable = was_connected and time.monotonic() - started_at >= stable_seconds
            failure_count = 1 if was_stable else failure_count + 1
            self._failure_by_stream[name] = f"{name}: {failure}; polling instead"
            self._errors.append(self._failure_by_stream[name])
            await asyncio.sleep(self._compute_retry_delay(failure, failure_count))

    def _add_result(self, name: str, result: PollResult) -> None:
        self._failure_by_stream.pop(name, None)
        self._errors += (f"{name}: {error}" for error in result.errors)
        self._observations += result.observations
        self._quotes |= {(quote.venue, quote.source_id): quote for quote in result.quotes}
        if result.observations or result.quotes:
            self._has_records.set()

    async def _submit_batch(self) -> None:
        """Submit the observations, then in a second commit the quotes that have waited longest."""
        await self._has_records.wait()
        if observations := list(self._observations):
            self._observations.clear()
            await self._submit_records(PollResult(observations=observations))
        if keys := list(self._quotes)[:MAX_QUOTES_PER_BATCH]:
            await self._submit_records(PollResult(quotes=[self._quotes.pop(key) for key in keys]))
        if not (self._observations or self._quotes):
            self._has_records.clear()

    async def _submit_records(self, records: PollResult) -> None:
        if storage_error := await self._submit(records):
            records.errors.append(str(storage_error))
        self._errors += records.errors
