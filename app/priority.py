"""Gives a poll's transaction priority over the threads that compute responses.

Threads share the GIL equally, so one busy reader more than doubles the writer's time. The state is
global because the GIL is.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

MAX_PAUSE_SECONDS = 0.3

_condition = threading.Condition()
_active_writes: set[object] = set()


class _ReaderState(threading.local):
    balanced_at = 0.0
    """The monotonic time at which the thread will have run for as long as it has paused."""
    is_event_loop = False


_reader = _ReaderState()


@contextmanager
def prioritize_writer() -> Iterator[None]:
    """Make `pause_for_writer` block until the context exits. Call it on the event loop."""
    token, _reader.is_event_loop = object(), True
    with _condition:
        _active_writes.add(token)
    try:
        yield
    finally:
        with _condition:
            _active_writes.remove(token)
            _condition.notify_all()


def pause_for_writer() -> None:
    """Block while the writer has priority. The event loop, which ends that, never blocks.

    A thread's pauses exceed its running time by at most `MAX_PAUSE_SECONDS`, so a busy writer
    cannot starve it.
    """
    if not _active_writes or _reader.is_event_loop:
        return
    started_at = time.monotonic()
    excess_seconds = max(_reader.balanced_at - started_at, 0.0)
    with _condition:
        _condition.wait_for(lambda: not _active_writes, MAX_PAUSE_SECONDS - excess_seconds)
    _reader.balanced_at = started_at + excess_seconds + 2 * (time.monotonic() - started_at)
