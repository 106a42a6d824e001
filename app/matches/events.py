"""The event log. Ids follow commit order without gaps, so a stream can resume from any id."""

from collections.abc import Sequence
from typing import NamedTuple

import orjson
from sqlalchemy import Connection, delete, func, select

from app.storage.database import append_rows
from app.storage.leader_election import NOTIFY_CHANNEL
from app.storage.tables.matches import events

MAX_RETAINED_EVENTS = 20_000
PRUNE_INTERVAL_EVENTS = 500
MATCHES_TOPIC = "matches"
"""Changes with every `match` event."""

_SELECT_LATEST_ID = select(func.max(events.c.id))
_COLUMN_NAMES = events.c.keys()


class StreamEvent(NamedTuple):
    """A row of the `events` table, with its fields in column order."""

    id: int
    name: str
    """`match`; `reset`, which tells a client to discard its state and fetch it again; or `topic`,
    whose payload is a changed topic, and which API clients do not receive."""
    match_id: str | None
    is_simulated: bool
    payload: str

    @property
    def frame(self) -> bytes:
        return f"id: {self.id}\nevent: {self.name}\ndata: {self.payload}\n\n".encode()

    @property
    def topics(self) -> tuple[str, ...]:
        """The topics that a `match` or `topic` event changes."""
        return (MATCHES_TOPIC, get_match_topic(self.match_id)) if self.match_id else (self.payload,)

    @property
    def is_demo_end(self) -> bool:
        return self.name == "reset" and self == build_reset_event(self.id, is_demo_active=False)


def get_match_topic(match_id: str) -> str:
    return f"match:{match_id}"


def build_reset_event(event_id: int, is_demo_active: bool | None = None) -> StreamEvent:
    """With `is_demo_active`, the event marks the start or end of the demo fallback.

    Such an event is sent only to clients that subscribe to simulated matches.
    """
    is_demo_event = is_demo_active is not None
    payload = {"cursor": str(event_id)} | ({"demo": is_demo_active} if is_demo_event else {})
    return StreamEvent(event_id, "reset", None, is_demo_event, orjson.dumps(payload).decode())


def load_latest_event_id(connection: Connection) -> int:
    return connection.scalar(_SELECT_LATEST_ID) or 0


def append_events(connection: Connection, new_events: Sequence[StreamEvent]) -> None:
    """Insert events, prune old ones periodically, and notify other PostgreSQL sessions."""
    if not new_events:
        return
    rows = [dict(zip(_COLUMN_NAMES, event, strict=True)) for event in new_events]
    append_rows(connection, events, rows)
    first_id, last_id = new_events[0].id, new_events[-1].id
    if last_id // PRUNE_INTERVAL_EVENTS != (first_id - 1) // PRUNE_INTERVAL_EVENTS:
        connection.execute(delete(events).where(events.c.id <= last_id - MAX_RETAINED_EVENTS))
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql(f"NOTIFY {NOTIFY_CHANNEL}, '{last_id:d}'")


def append_topic_event(connection: Connection, topic: str) -> None:
    """Announce a change of `topic` to every process. The transaction must hold `Lock.LIVE`."""
    event_id = load_latest_event_id(connection) + 1
    append_events(connection, [StreamEvent(event_id, "topic", None, False, topic)])


def load_events_after(connection: Connection, cursor: int, limit: int) -> list[StreamEvent] | None:
    """Return the events after `cursor`, or None if it is in the future or has been pruned."""
    query = select(events).where(events.c.id > cursor).order_by(events.c.id).limit(limit)
    next_events = [StreamEvent(*row) for row in connection.execute(query)]
    if next_events:
        return next_events if next_events[0].id == cursor + 1 else None
    return [] if cursor == load_latest_event_id(connection) else None


def has_reset_after(connection: Connection, cursor: int) -> bool:
    query = select(events.c.id).where(events.c.id > cursor, events.c.name == "reset").limit(1)
    return connection.scalar(query) is not None
