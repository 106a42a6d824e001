"""Submit precomputed matches to the live pipeline, each score at its scheduled time."""

import asyncio
import logging
from bisect import bisect_right
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from app.process import RETRY_DELAY_SECONDS
from app.storage.database import StorageError
from models.domain.observation import Observation, PointRecord
from models.domain.quote import Quote
from models.errors import InputError
from models.tennis.formats import MatchFormat
from models.tennis.notation import build_scoreline
from models.tennis.scoring import ScoreState
from models.tennis.types import Status

logger = logging.getLogger(__name__)

TICK_INTERVAL_SECONDS = 0.25
MAX_QUOTE_INTERVAL = timedelta(seconds=30)

type SubmitCallback = Callable[
    [Sequence[Observation], Sequence[Quote]], Awaitable[list[InputError]]
]


@dataclass(slots=True)
class MatchTimeline:
    """Every state of one match with its time, and the progress of its playback."""

    scheduled_observation: Observation
    match_format: MatchFormat
    states: list[ScoreState]
    times: list[datetime]
    """The time of each element of `states`."""
    build_quote: Callable[[ScoreState], Quote] | None = None
    should_backfill: bool = False
    """Emit the states that are due at the first tick as one observation with a point history."""
    is_listed: bool = False
    emitted_count: int = 0
    quoted_at: datetime | None = None

    @property
    def has_started(self) -> bool:
        return self.emitted_count > 0

    @property
    def is_over(self) -> bool:
        return self.emitted_count == len(self.states)

    def pop_due_observations(self, now: datetime) -> list[Observation]:
        """Return the observations that are due by `now` and have not been returned before."""
        due_count = bisect_right(self.times, now)
        observations = [] if self.is_listed else [self._pop_first_observation(due_count)]
        observations += map(self._build_observation, range(self.emitted_count, due_count))
        self.is_listed, self.emitted_count = True, max(self.emitted_count, due_count)
        return observations

    def pop_due_quotes(self, now: datetime, has_new_score: bool) -> list[Quote]:
        """Return a quote after each new score, and at least every MAX_QUOTE_INTERVAL."""
        is_due = has_new_score or now - (self.quoted_at or now) > MAX_QUOTE_INTERVAL
        if self.build_quote is None or self.is_over or not is_due:
            return []
        self.quoted_at = now
        return [self.build_quote(self.states[max(0, self.emitted_count - 1)])]

    def _pop_first_observation(self, due_count: int) -> Observation:
        if not (self.should_backfill and due_count):
            return self.scheduled_observation
        # The final state is emitted separately: a match that is already over when first observed
        # has no opening price.
        self.emitted_count = min(due_count, len(self.states) - 1)
        point_history = tuple(
            PointRecord(build_scoreline(state.score, self.match_format), state.server, played_at)
            for state, played_at in zip(self.states[: self.emitted_count], self.times, strict=False)
        )
        return replace(self._build_observation(self.emitted_count - 1), point_history=point_history)

    def _build_observation(self, index: int) -> Observation:
        state = self.states[index]
        return replace(
            self.scheduled_observation,
            status=Status.FINISHED if index == len(self.states) - 1 else Status.LIVE,
            scoreline=build_scoreline(state.score, self.match_format),
            server=state.server,
            sequence=index + 1,
        )


async def play_timelines(
    submit: SubmitCallback,
    initial_timelines: Sequence[MatchTimeline],
    create_successor: Callable[[MatchTimeline], MatchTimeline | None],
) -> None:
    """Play until every match is over. When a match starts, its successor is listed as scheduled."""
    timelines = list(initial_timelines)
    while timelines:
        now = datetime.now(UTC)
        observations: list[Observation] = []
        quotes: list[Quote] = []
        for timeline in list(timelines):
            had_started = timeline.has_started
            due_observations = timeline.pop_due_observations(now)
            observations += due_observations
            quotes += timeline.pop_due_quotes(now, has_new_score=bool(due_observations))
            is_starting = timeline.has_started and not had_started
            if is_starting and (successor := create_successor(timeline)):
                timelines.append(successor)
        if observations or quotes:
            await _submit_with_retry(submit, observations, quotes)
        timelines = [timeline for timeline in timelines if not timeline.is_over]
        await asyncio.sleep(TICK_INTERVAL_SECONDS)


async def _submit_with_retry(
    submit: SubmitCallback, observations: list[Observation], quotes: list[Quote]
) -> None:
    while True:
        try:
            errors = await submit(observations, quotes)
        except StorageError:
            await asyncio.sleep(RETRY_DELAY_SECONDS)
        else:
            for error in errors:
                logger.warning("Observation rejected: %s", error)
            return
