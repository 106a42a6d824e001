"""Process-level helpers: worker processes, background task supervision, garbage collection."""

import asyncio
import gc
import logging
import os
import signal
import threading
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import partial
from typing import NoReturn

from models.errors import NetcordError

logger = logging.getLogger(__name__)

WORKER_NICENESS = 10
RETRY_DELAY_SECONDS = 1.0
MAX_RETRY_DELAY_SECONDS = 60.0


class UnavailableError(NetcordError):
    """A resource is unavailable. Background tasks retry it without backoff or a traceback."""


async def run_in_process[**P, R](
    function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs
) -> R:
    """Call `function` in a new low-priority process and return its result.

    The call neither competes for the GIL nor increases this process's memory. `function`, its
    arguments and its result must be picklable. They are sent through a pipe, so a password does
    not appear in the process list. Any failure raises NetcordError. The worker is killed on
    cancellation, and exits if this process dies.
    """
    with open_worker() as executor:
        future = executor.submit(_call_in_worker, partial(function, *args, **kwargs))
        return await asyncio.wrap_future(future)


@contextmanager
def open_worker() -> Iterator[Executor]:
    """Yield an executor with one low-priority process, which is killed on exit."""
    # Deferred: most commands never start a worker.
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
    from multiprocessing import get_context, parent_process

    try:
        executor = ProcessPoolExecutor(1, get_context("spawn"), _initialize_worker)
        try:
            yield executor
            if parent_process():
                # This process is killed next, which would leak the semaphores of an open executor.
                executor.shutdown()
        finally:
            executor.kill_workers()
    except BrokenProcessPool:
        raise NetcordError("the worker process terminated unexpectedly") from None
    except OSError as error:
        raise NetcordError(f"cannot start a worker process: {error.strerror}") from None


def _initialize_worker() -> None:
    if hasattr(os, "nice"):
        os.nice(WORKER_NICENESS)
    # Ctrl+C reaches the whole process group. The parent handles it and kills the worker.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(1)


def _call_in_worker[R](function: Callable[[], R]) -> R:
    # Only the message is returned: an exception with a custom constructor cannot be unpickled.
    try:
        return function()
    except NetcordError as error:
        raise NetcordError(str(error)) from None
    except MemoryError:
        raise NetcordError("out of memory") from None
    except Exception as error:
        raise NetcordError(f"{type(error).__name__}: {error}") from None


async def run_with_restart[R](task: Callable[[], Awaitable[R]]) -> R:
    """Await `task()` until it returns, restarting it after any exception.

    UnavailableError is retried at a fixed interval. Any other exception is logged with its
    traceback and retried with exponential backoff.
    """
    backoff_seconds = RETRY_DELAY_SECONDS
    while True:
        try:
            return await task()
        except UnavailableError as error:
            logger.debug("Background task will retry: %s", error)
            await asyncio.sleep(RETRY_DELAY_SECONDS)
        except Exception:
            logger.exception("Background task failed; restarting in %g s", backoff_seconds)
            await asyncio.sleep(backoff_seconds)
            backoff_seconds = min(2 * backoff_seconds, MAX_RETRY_DELAY_SECONDS)


async def run_periodically(
    task: Callable[[], Awaitable[float | None]], interval_seconds: float
) -> NoReturn:
    """Await `task()` now, and again `interval_seconds` after each run, until cancelled.

    A run may return a delay in seconds, which replaces `interval_seconds` once. A failed run is
    retried as in `run_with_restart`.
    """
    while True:
        delay_seconds = await run_with_restart(task)
        await asyncio.sleep(interval_seconds if delay_seconds is None else delay_seconds)


@contextmanager
def pause_garbage_collection() -> Iterator[None]:
    """Disable the cyclic collector, which would repeatedly scan a growing list of live objects."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
