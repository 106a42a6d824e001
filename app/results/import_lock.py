"""The lock that serializes changes to the published results and to their probabilities."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sqlalchemy import func, select

from app.storage.database import Database, Lock, StorageError

_LOCK_POLL_INTERVAL_SECONDS = 0.2


@contextmanager
def acquire_import_lock(
    database: Database, on_wait: Callable[[], None] = lambda: None
) -> Iterator[None]:
    """Serialize imports and updates across processes, without blocking other writers.

    The lock is released automatically if the process dies.
    """
    if not database.is_sqlite:
        with database.read() as connection:
            while not connection.scalar(select(func.pg_try_advisory_xact_lock(int(Lock.IMPORT)))):
                on_wait()
                time.sleep(_LOCK_POLL_INTERVAL_SECONDS)
            yield
        return
    from filelock import FileLock  # Deferred: it adds to the start-up time of `predict`.

    lock = FileLock(f"{database.url.database}.import-lock")
    try:
        lock.acquire(blocking=False)
    except TimeoutError:
        on_wait()
        lock.acquire()
    except OSError as error:
        raise StorageError(f"cannot create {lock.lock_file}: {error.strerror}") from None
    try:
        yield
    finally:
        lock.release()
