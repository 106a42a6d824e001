"""Limits how many readers compete with the writer thread for the GIL."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_FAST_REQUESTS = 2
MAX_REQUESTS = 5
SLOW_REQUEST_SECONDS = 0.5
WRITER_WAIT_TIMEOUT_SECONDS = 0.1


class ReaderLimiter:
    """Runs a few readers at a time, in order of arrival.

    A reader that runs for over `slow_seconds` counts only towards `MAX_REQUESTS`, so that a
    few slow readers do not block all others. A reader that was queued also waits for
    `is_writer_idle`, if that is given.
    """

    def __init__(
        self,
        is_writer_idle: asyncio.Event | None = None,
        max_fast_count: int = MAX_FAST_REQUESTS,
        slow_seconds: float = SLOW_REQUEST_SECONDS,
    ) -> None:
        self._is_writer_idle = is_writer_idle
        self._semaphore = asyncio.Semaphore(max_fast_count)
        self._max_slow_count, self._slow_seconds = MAX_REQUESTS - max_fast_count, slow_seconds
        self._slow_count = 0

    @asynccontextmanager
    async def acquire_slot(self) -> AsyncIterator[None]:
        is_slow = False

        def mark_slow() -> None:
            nonlocal is_slow
            if self._slow_count < self._max_slow_count:
                is_slow = True
                self._slow_count += 1
                self._semaphore.release()

        is_queued = self._semaphore.locked()
        await self._semaphore.acquire()
        timer = asyncio.get_running_loop().call_later(self._slow_seconds, mark_slow)
        try:
            if is_queued and self._is_writer_idle:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._is_writer_idle.wait(), WRITER_WAIT_TIMEOUT_SECONDS)
            yield
        finally:
            timer.cancel()
            if is_slow:
                self._slow_count -= 1
            else:
                self._semaphore.release()

    async def run_app(self, app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
        """Call `app` in a slot, which is released while a part of a streamed body is sent."""

        async def send_without_slot(message: Message) -> None:
            if not message.get("more_body"):
                return await send(message)
            await stack.aclose()
            await send(message)
            return await stack.enter_async_context(self.acquire_slot())

        async with AsyncExitStack() as stack:
            await stack.enter_async_context(self.acquire_slot())
            await app(scope, receive, send_without_slot)
