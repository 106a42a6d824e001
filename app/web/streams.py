"""What the API's event stream and the streams of live pages share."""

import asyncio
from collections.abc import Coroutine

from starlette.types import Receive

from app.runtime.service import Service

STREAM_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache, no-transform"),
    (b"x-accel-buffering", b"no"),
]


def find_stream_limit_error(service: Service) -> str | None:
    max_streams = service.settings.max_streams
    if service.broadcaster.subscriber_count < max_streams:
        return None
    return f"too many open streams: NETCORD_MAX_STREAMS is {max_streams}"


async def serve_stream(
    service: Service, receive: Receive, sender: Coroutine[None, None, None]
) -> None:
    """Run `sender` until it completes the response or the client disconnects."""
    service.broadcaster.subscriber_count += 1
    send_task = asyncio.create_task(sender)
    try:
        # Uvicorn also reports a disconnect when the response is complete.
        while (await receive())["type"] != "http.disconnect":
            pass
    finally:
        service.broadcaster.subscriber_count -= 1
        send_task.cancel()
