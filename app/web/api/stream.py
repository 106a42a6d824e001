"""The server-sent event stream. Frames are already encoded, so they bypass FastAPI's encoder."""

import asyncio
from contextlib import suppress
from typing import Annotated

import orjson
from fastapi import APIRouter, Header, HTTPException, Query, Response
from starlette.types import Receive, Scope, Send

from app.matches.broadcaster import Subscription
from app.runtime.service import Service
from app.storage.database import StorageError
from app.web.dependencies import MAX_MATCH_ID_LENGTH, ReaderDep, ServiceDep
from app.web.streams import STREAM_HEADERS, find_stream_limit_error, serve_stream

router = APIRouter(tags=["matches"])

MAX_CURSOR_DIGITS = 18
INVALID_CURSOR = -1
"""The broadcaster responds to this cursor with a `reset` event."""


class EventStreamResponse(Response):
    media_type = "text/event-stream"

    def __init__(
        self, service: Service, subscription: Subscription, cursor: int, has_ping_events: bool
    ) -> None:
        super().__init__()
        self._service = service
        self._subscription = subscription
        self._cursor = cursor
        self._has_ping_events = has_ping_events

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await serve_stream(self._service, receive, self._send_events(send))

    async def _send_events(self, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": STREAM_HEADERS})
        await send({"type": "http.response.body", "body": b": connected\n\n", "more_body": True})
        broadcaster = self._service.broadcaster
        with suppress(StorageError):  # The client reconnects and resumes from its cursor.
            async for frames in broadcaster.subscribe_to_events(self._subscription, self._cursor):
                body = frames or self._build_heartbeat()
                await send({"type": "http.response.body", "body": body, "more_body": True})
        await send({"type": "http.response.body"})

    def _build_heartbeat(self) -> bytes:
        if not self._has_ping_events:
            return b": heartbeat\n\n"
        health = {"healthy": self._service.writer.storage_error is None}
        return b"event: ping\ndata: %s\n\n" % orjson.dumps(health)


@router.get(
    "/stream",
    summary="Stream every committed change of a match",
    response_class=Response,
    responses={200: {"content": {EventStreamResponse.media_type: {}}}},
)
async def get_stream(
    service: ServiceDep,
    reader: ReaderDep,
    match: Annotated[
        str, Query(max_length=MAX_MATCH_ID_LENGTH, description="Send only this match's events.")
    ] = "",
    cursor: Annotated[str, Query(description="Resume from a list's or history's cursor.")] = "",
    simulated: Annotated[bool, Query(description="Include simulated matches.")] = False,
    pings: Annotated[
        bool, Query(description="Send the 15 s heartbeat as a `ping` event instead of a comment.")
    ] = False,
    last_event_id: Annotated[str, Header(description="Overrides `cursor`.")] = "",
) -> Response:
    """Each `match` event contains a whole match. After a `reset` event, fetch all data again."""
    if detail := find_stream_limit_error(service):
        raise HTTPException(429, detail, {"Retry-After": "10"})
    cursor_text = last_event_id or cursor
    start_cursor = _parse_cursor(cursor_text) if cursor_text else service.broadcaster.cursor
    if match:
        simulated = (await asyncio.to_thread(reader.load_match, match)).is_simulated
    subscription = Subscription(match or None, simulated or reader.resolve_simulated())
    return EventStreamResponse(service, subscription, start_cursor, pings)


def _parse_cursor(text: str) -> int:
    is_valid = text.isascii() and text.isdigit() and len(text) <= MAX_CURSOR_DIGITS
    return int(text) if is_valid else INVALID_CURSOR
