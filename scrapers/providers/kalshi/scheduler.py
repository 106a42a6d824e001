"""Gives each kind of request its own backoff, because Kalshi answers some with 429 at any rate."""

from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from datetime import datetime

from scrapers.errors import ParseError, SourceError
from scrapers.feed import PollResult, RefreshSchedule

MAX_BACKOFF_INTERVALS = 24
# This many consecutive failures are retried in the next poll. After that, the delay doubles.
MAX_PROMPT_RETRIES = 3


class RequestScheduler:
    _now: datetime

    def __init__(self, schedule: RefreshSchedule) -> None:
        self._schedule = schedule
        self._failure_counts = Counter[str]()
        self._errors: dict[str, SourceError] = {}
        """The errors of the current poll, by resource."""

    @contextmanager
    def open_poll(self, result: PollResult, now: datetime) -> Iterator[None]:
        """Add the block's errors to `result`. Raise one of them if no request succeeded."""
        self._now, self._errors = now, {}
        try:
            yield
        finally:
            if not result.has_valid_response:  # The source runner's backoff applies instead.
                for resource in self._errors:
                    self._schedule.schedule_refresh(resource, now, 0)
        if self._errors and not result.has_valid_response:
            raise next(iter(self._errors.values()))
        result.errors += [f"{resource}: {error}" for resource, error in self._errors.items()]
        result.needs_retry = any(
            self._failure_counts[resource] <= MAX_PROMPT_RETRIES for resource in self._errors
        )

    async def run_if_due(
        self, resource: str, request: Callable[[], Awaitable[None]], interval_count: int = 0
    ) -> None:
        """Await `request` at most every `interval_count` poll intervals, within `open_poll`.

        Raise SourceError only if the source is unreachable, denies access or sends Retry-After.
        """
        if not self._schedule.is_due(resource, self._now):
            return
        try:
            await request()
        except SourceError as error:
            self._errors[resource] = error
            self._failure_counts[resource] += 1
            backoff_count = _compute_backoff_intervals(self._failure_counts[resource])
            self._schedule.schedule_refresh(resource, self._now, backoff_count)
            is_unreachable = not (error.status or isinstance(error, ParseError))
            if is_unreachable or error.status in (401, 403) or error.retry_seconds is not None:
                raise
        else:
            del self._failure_counts[resource]
            self._schedule.schedule_refresh(resource, self._now, interval_count)


def _compute_backoff_intervals(failure_count: int) -> int:
    if failure_count <= MAX_PROMPT_RETRIES:
        return 0
    return min(1 << min(failure_count - MAX_PROMPT_RETRIES, 16), MAX_BACKOFF_INTERVALS)
