"""The base class of polled sources, and the result of a poll."""

import asyncio
import logging
import time
import traceback
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import Any, ClassVar, NamedTuple, NoReturn, Protocol

from models.domain.observation import Observation, TournamentInfo
from models.domain.quote import Quote
from models.tennis.types import Level, Tour
from models.tournament.draw import DrawEntry
from scrapers.errors import ParseError, SourceError
from scrapers.http.client import HttpClient, HttpResponse, QueryParams
from scrapers.parsing.records import ParseResult, SkipReason

logger = logging.getLogger(__name__)

MAX_PAGES = 20
# Matches that start within this time of the present are tracked.
START_TIME_WINDOW = timedelta(hours=48)

type ResponseParsers = Mapping[str, Callable[[bytes], ParseResult[Any]]]
type PublishCallback = Callable[[PollResult], None]
type StreamReader = Callable[[PublishCallback], Awaitable[NoReturn]]


@dataclass(frozen=True, slots=True)
class FeedConfig:
    """The settings of one source."""

    url: str
    interval_seconds: float
    """The poll interval during play. Less frequent requests are scheduled in multiples of it."""
    includes_itf: bool = False
    key: str = field(default="", repr=False)
    options: Mapping[str, str] = field(default_factory=dict)
    """The values of `SourceSpec.options`, as text. An unset option is omitted."""


@dataclass(slots=True)
class PollResult:
    """The data of one poll. It remains valid if a later request of that poll fails."""

    observations: list[Observation] = field(default_factory=list)
    quotes: list[Quote] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    """One message for each failed record or request that did not end the poll."""
    skipped_counts: Counter[SkipReason] = field(default_factory=Counter)
    has_valid_response: bool = False
    quota_delay_seconds: float = 0.0
    """The delay before the next poll that keeps the requests within the user's quota."""
    failure: SourceError | None = None
    """Set if the poll as a whole failed. The result may contain data even so."""
    is_partial: bool = False
    """Whether more requests follow. The next result then repeats these observations."""
    needs_retry: bool = False
    """Whether a failed request is due again after one poll interval, even if no match is live."""

    def add_parse_result[T](self, parsed: ParseResult[T]) -> list[T]:
        """Add the errors and skipped counts of `parsed`, and return its items."""
        self.errors += parsed.errors
        self.skipped_counts += parsed.skipped_counts
        self.has_valid_response |= bool(parsed.items or parsed.skipped_counts or not parsed.errors)
        return parsed.items

    @contextmanager
    def capture_errors(self, label: str) -> Iterator[None]:
        """Record and suppress the error of an optional request.

        Re-raise it if the source is unreachable or requires backoff.
        """
        try:
            yield
        except SourceError as error:
            if error.requires_backoff or not (error.status or isinstance(error, ParseError)):
                raise
            self.errors.append(f"{label}: {error}")


class EventListing(NamedTuple):
    """An event that is on the board or about to start."""

    tour: Tour
    info: TournamentInfo
    starts_on: date
    board_titles: tuple[str, ...] = ()
    """What the scoreboards call it."""
    draw_url: str | None = None
    """Where its draw was last read."""


class DrawReport(NamedTuple):
    source: str
    event: EventListing
    entries: tuple[DrawEntry, ...]
    url: str | None = None
    is_official: bool = False
    """The event's organiser publishes it, so its players need no check."""


class DrawReceiver(Protocol):
    async def list_events(self) -> list[EventListing]:
        """Return the events whose draw has no official source."""

    async def submit_draw(self, report: DrawReport) -> None:
        """Store a draw. Raise InputError if it does not appear to be the event's."""


class RefreshSchedule:
    """The due times of resources that are requested less often than every poll."""

    def __init__(self, interval_seconds: float) -> None:
        self._interval = timedelta(seconds=interval_seconds)
        self._periods: dict[str, tuple[datetime, datetime]] = {}
        """By resource: when its refresh was scheduled, and when it is due."""

    def is_due(self, resource: str, now: datetime) -> bool:
        scheduled_at, due_at = self._periods.get(resource, (now, now))
        # A `scheduled_at` in the future means that the clock has stepped back.
        return not scheduled_at <= now < due_at

    def schedule_refresh(self, resource: str, now: datetime, interval_count: int) -> None:
        self._periods[resource] = (now, now + interval_count * self._interval)


class Feed(ABC):
    """The requests to one source, and its state between polls."""

    json_parsers: ClassVar[ResponseParsers] = {}
    """Parsers for saved JSON responses, by a key that identifies the kind of response.

    `a` is a top-level key, `a.b` a key of the first entry of the list `a`, and `.b` a key of the
    first entry of a top-level list. The first match is used.
    """
    text_parsers: ClassVar[ResponseParsers] = {}
    """Parsers for other saved responses, by a substring. The longest match is used."""

    def __init__(self, client: HttpClient, config: FeedConfig) -> None:
        self.client, self.config = client, config
        self.schedule = RefreshSchedule(config.interval_seconds)
        self.started_match_ids: set[str] = set()
        """The matches observed in play, which are tracked until they end."""
        self.draw_receiver: DrawReceiver | None = None
        """Set by the service. Without it, no event's draw is requested."""

    @abstractmethod
    def poll(self, now: datetime) -> AsyncGenerator[PollResult]:
        """Yield every match and quote that the source lists. The last result is never partial.

        The caller stores each result before it resumes the generator, and calls `poll` again after
        the generator ends. Build results with `collect_result`, so that nothing is raised.
        """

    @property
    def streams(self) -> Mapping[str, StreamReader]:
        """The WebSockets that deliver changes between polls, by their name in error messages.

        A reader connects, publishes a result for each message, and raises SourceError when the
        connection fails; it is then called again. `poll` must repeat the latest streamed state.
        """
        return {}

    @contextmanager
    def collect_result(self) -> Iterator[PollResult]:
        """Provide an empty result, and record in it any exception that the block raises."""
        result = PollResult()
        try:
            yield result
        except SourceError as error:
            if error.requires_backoff or not (result.observations or result.quotes):
                result.failure = error
            else:
                result.errors.append(str(error))
        except Exception as error:
            result.failure = self.log_internal_error(error)
        if result.errors and not (result.failure or result.has_valid_response):
            result.failure = ParseError(result.errors[0])

    def log_internal_error(self, error: Exception) -> SourceError:
        """Log a bug's traceback without the API key, and return the failure to report."""
        logger.error("%s", self.client.redact_key("".join(traceback.format_exception(error))))
        return SourceError(f"internal error ({type(error).__name__}); see the log for details")

    @property
    def quota_reservation_seconds(self) -> float:
        """For a source with a quota, the delay that applies if the process dies during a poll."""
        return 0.0

    def dump_state(self) -> str:
        """Serialize the state that must survive a restart."""
        return "\n".join(sorted(self.started_match_ids))

    def load_state(self, state: str) -> None:
        """Restore the output of `dump_state`. Raise ParseError if `state` is invalid."""
        self.started_match_ids = set(state.splitlines())

    @property
    def headers(self) -> Mapping[str, str]:
        """The headers that the source requires in every request."""
        return {}

    async def fetch_response(self, path: str, params: QueryParams | None = None) -> HttpResponse:
        return await self.client.get_cached(f"{self.config.url}{path}", params, self.headers)

    async def fetch_and_parse[T](
        self, parse: Callable[[bytes], T], path: str, params: QueryParams | None = None
    ) -> T:
        """Request `path`, and parse the body in a thread so that the event loop is not blocked."""
        return await asyncio.to_thread(parse, (await self.fetch_response(path, params)).body)

    def filter_by_level(
        self, observations: Iterable[Observation], result: PollResult
    ) -> list[Observation]:
        """Return the last observation of each match, skipping ITF matches unless enabled."""
        matches = {match.source_id: match for match in observations}.values()
        selected = [
            match
            for match in matches
            if self.config.includes_itf or match.tournament_info.level is not Level.ITF
        ]
        result.skipped_counts += Counter({SkipReason.ITF: len(matches) - len(selected)})
        return selected

    def filter_by_date(
        self, observations: Iterable[Observation], result: PollResult, now: datetime
    ) -> list[Observation]:
        """Select from whole draws the matches within START_TIME_WINDOW or observed in play.

        Also applies `filter_by_level`, and updates `started_match_ids`.
        """
        matches = self.filter_by_level(observations, result)
        if not matches:
            return []
        self.started_match_ids = {
            match.source_id
            for match in matches
            if match.status.is_in_play or match.source_id in self.started_match_ids
        }
        selected = [
            match
            for match in matches
            if match.source_id in self.started_match_ids
            or (match.starts_at is not None and abs(match.starts_at - now) <= START_TIME_WINDOW)
        ]
        result.skipped_counts += Counter({SkipReason.OTHER_DAYS: len(matches) - len(selected)})
        return selected


def iterate_until_deadline[T](items: Iterable[T], budget_seconds: float) -> Iterator[T]:
    """Yield the first item, then further items until `budget_seconds` have elapsed."""
    deadline = time.monotonic() + budget_seconds
    for item in items:
        yield item
        if time.monotonic() >= deadline:
            return


def iterate_page_indexes() -> Iterator[int]:
    """Yield 0, 1, ... for a loop that breaks at the last page. Raise ParseError after MAX_PAGES."""
    yield from range(MAX_PAGES)
    raise ParseError(f"list has more than {MAX_PAGES} pages")
