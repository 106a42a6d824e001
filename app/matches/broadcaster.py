"""Fan-out of committed events to this process's stream clients."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from typing import NamedTuple

from app.matches.events import (
    StreamEvent,
    build_reset_event,
    load_events_after,
    load_latest_event_id,
)
from app.matches.topics import TopicVersions
from app.storage.database import Database

MAX_CACHED_EVENTS = 2_000
MAX_EVENTS_PER_WRITE = 250

# Resolves to the frames to send and the subscriber's new cursor.
type _Waiter = asyncio.Future[tuple[bytes, int]]


class Subscription(NamedTuple):
    """An event filter. Frames are encoded once for all clients with an equal subscription."""

    match_id: str | None = None
    includes_simulated: bool = False

    def encode_frames(self, events: Iterable[StreamEvent]) -> bytes:
        return b"".join(
            event.frame
            for event in events
            if event.name != "topic"
            and (self.includes_simulated or not event.is_simulated)
            and (self.match_id is None or event.match_id in (None, self.match_id))
        )


class EventBroadcaster:
    """Used only on the event loop. A subscriber has a cursor, so a slow one needs no buffer."""

    def __init__(self, database: Database) -> None:
        self._database = database
        with database.read() as connection:
            self.cursor = load_latest_event_id(connection)
        self.subscriber_count = 0
        self.is_demo_active = False
        self.has_unread_events = asyncio.Event()
        """Set when the `events` table is known to contain events after `cursor`."""
        self.topic_versions = TopicVersions()
        self.is_closed = False
        self._cached_events: dict[int, StreamEvent] = {}
        self.latest_event_by_match: dict[str, StreamEvent] = {}
        """The latest cached event of each match. Any thread may look up a key."""
        self._waiters: defaultdict[Subscription, list[_Waiter]] = defaultdict(list)

    def publish_events(self, events: list[StreamEvent]) -> None:
        events = [event for event in events if event.id > self.cursor]
        if not events:
            return
        if events[0].id != self.cursor + 1:
            self.has_unread_events.set()
            return
        for event in events:
            self._cache_event(event)
            if event.is_simulated:
                self.is_demo_active = not event.is_demo_end
        self.cursor = events[-1].id
        match_ids = {event.match_id for event in events}
        has_reset = any(event.name == "reset" for event in events)
        if has_reset:
            self.topic_versions.invalidate_all()
        else:
            self.topic_versions.invalidate_topics(
                topic for event in events for topic in event.topics
            )
        for subscription in list(self._waiters):
            is_affected = subscription.match_id is None or subscription.match_id in match_ids
            if (is_affected or has_reset) and (frames := subscription.encode_frames(events)):
                self._send_frames(subscription, frames)

    async def publish_stored_events(self) -> None:
        """Publish the events that other processes have committed."""
        while True:
            cursor = self.cursor
            events, latest_id = await asyncio.to_thread(self._load_events, cursor)
            if events is None and cursor == self.cursor:
                self._cached_events.clear()
                self.latest_event_by_match.clear()
                self.cursor = latest_id
                self.topic_versions.invalidate_all()
                self._send_to_all(build_reset_event(latest_id).frame)
            self.publish_events(events or [])
            if self.cursor >= latest_id:
                return

    def get_cached_events(
        self, cursor: int, limit: int = MAX_CACHED_EVENTS
    ) -> list[StreamEvent] | None:
        """Return the published events after `cursor`, or None if one is not cached. Thread-safe."""
        event_ids = range(cursor + 1, self.cursor + 1)[:limit]
        try:
            return [self._cached_events[event_id] for event_id in event_ids]
        except KeyError:
            return None

    def notify_commit(self, event_id: int) -> None:
        """Record that some process has committed the events up to `event_id`."""
        if event_id > self.cursor:
            self.has_unread_events.set()

    def send_heartbeat(self) -> None:
        self._send_to_all(b"")

    def close(self) -> None:
        self.is_closed = True
        self.topic_versions.invalidate_all()
        self._send_to_all(b"")

    async def subscribe_to_events(
        self, subscription: Subscription, cursor: int
    ) -> AsyncIterator[bytes]:
        """Yield the frames after `cursor` until `close` is called. Empty bytes are a heartbeat."""
        loop = asyncio.get_running_loop()
        if cursor > self.cursor:
            await self.publish_stored_events()
        while not self.is_closed:
            if cursor == self.cursor:
                waiter: _Waiter = loop.create_future()
                self._waiters[subscription].append(waiter)
                frames, cursor = await waiter
                yield frames
            elif (events := await self._get_missed_events(cursor)) is None:
                cursor = self.cursor
                yield build_reset_event(cursor).frame
            else:
                cursor = events[-1].id
                if frames := subscription.encode_frames(events):
                    yield frames

    def _cache_event(self, event: StreamEvent) -> None:
        self._cached_events[event.id] = event
        if event.match_id:
            self.latest_event_by_match[event.match_id] = event
        evicted = self._cached_events.pop(event.id - MAX_CACHED_EVENTS, None)
        if evicted and evicted.match_id and self.latest_event_by_match[evicted.match_id] is evicted:
            del self.latest_event_by_match[evicted.match_id]

    async def _get_missed_events(self, cursor: int) -> list[StreamEvent] | None:
        """Return the next published events, or None if the stream cannot resume from `cursor`."""
        if not 0 <= cursor <= self.cursor:
            return None
        if events := self.get_cached_events(cursor, MAX_EVENTS_PER_WRITE):
            return events
        events, _ = await asyncio.to_thread(self._load_events, cursor)
        return [event for event in events or () if event.id <= self.cursor] or None

    def _load_events(self, cursor: int) -> tuple[list[StreamEvent] | None, int]:
        """Return the result of `load_events_after` and the latest event id."""
        with self._database.read() as connection:
            latest_id = load_latest_event_id(connection)
            if latest_id == cursor:
                return [], latest_id
            return load_events_after(connection, cursor, MAX_EVENTS_PER_WRITE), latest_id

    def _send_frames(self, subscription: Subscription, frames: bytes) -> None:
        result = (frames, self.cursor)
        for waiter in self._waiters.pop(subscription):
            if not waiter.done():
                waiter.set_result(result)

    def _send_to_all(self, frames: bytes) -> None:
        for subscription in list(self._waiters):
            self._send_frames(subscription, frames)
