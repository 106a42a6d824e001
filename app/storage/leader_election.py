"""Election of the one server process that polls, and notification of commits to the others."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

from filelock import FileLock, Timeout
from sqlalchemy import func, select
from sqlalchemy.exc import SQLAlchemyError

from app.storage.database import APPLICATION_NAME_PREFIX, Database, Lock, StorageError

logger = logging.getLogger(__name__)

NOTIFY_CHANNEL = "netcord_events"
ELECTION_INTERVAL_SECONDS = 1.0
# PostgreSQL closes the session of an unresponsive leader, which releases its lock.
IDLE_SESSION_TIMEOUT_SECONDS = 10
STALLED_WRITE_TIMEOUT_SECONDS = 5

# Ends the session of another Netcord process that blocks this one and has stopped communicating.
# `idle_in_transaction_session_timeout` does not apply to a client that stops within a statement.
# COPY is exempt: a restore sends a whole table in one statement.
_TERMINATE_STALLED_WRITERS = """
SELECT pg_terminate_backend(holder.pid)
FROM pg_stat_activity AS waiter, pg_stat_activity AS holder
WHERE waiter.application_name = current_setting('application_name')
    AND waiter.wait_event_type = 'Lock'
    AND holder.pid = ANY(pg_blocking_pids(waiter.pid))
    AND holder.usename = current_user
    AND starts_with(holder.application_name, %s)
    AND holder.application_name <> waiter.application_name
    AND holder.wait_event_type = 'Client'
    AND NOT starts_with(holder.query, 'COPY')
    AND holder.state_change < now() - make_interval(secs => %s)
"""

type LeadershipCallback = Callable[[bool], None]
type EventIdCallback = Callable[[int], None]


class LeaderElection(Protocol):
    def start(self, on_leadership: LeadershipCallback, on_event: EventIdCallback) -> None:
        """Join the election. The callbacks may be called from another thread.

        `on_leadership` receives whether this process is the leader, possibly with repeats.
        `on_event` receives the id of the latest event after a commit by any process.
        """

    def stop(self) -> None: ...


def create_leader_election(database: Database) -> LeaderElection:
    return FileLockElection(database) if database.is_sqlite else AdvisoryLockElection(database)


@contextmanager
def acquire_exclusive_access(database: Database) -> Iterator[None]:
    """Hold the leader's lock. Raise StorageError if a server is using `database`."""
    if database.is_sqlite:
        election = FileLockElection(database)
        try:
            yield
        finally:
            election.stop()
        return
    with database.read() as connection:
        if not connection.scalar(select(func.pg_try_advisory_xact_lock(int(Lock.POLLER)))):
            raise StorageError(f"`netcord serve` is using {database.label}: stop it first")
        yield


class FileLockElection:
    """For SQLite, which allows one server. The OS releases the lock when the process exits."""

    def __init__(self, database: Database) -> None:
        self._lock = FileLock(f"{database.url.database}.lock", thread_local=False)
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            raise StorageError(
                f"another `netcord serve` is already using {database.label}. Stop it, or use "
                "PostgreSQL, which supports several server processes"
            ) from None
        except OSError as error:
            raise StorageError(f"cannot lock {self._lock.lock_file}: {error.strerror}") from error

    def start(self, on_leadership: LeadershipCallback, on_event: EventIdCallback) -> None:
        on_leadership(True)

    def stop(self) -> None:
        self._lock.release()


class AdvisoryLockElection:
    """For PostgreSQL. One session competes for the lock, listens, and ends stalled writes."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._stop_requested = threading.Event()

    def start(self, on_leadership: LeadershipCallback, on_event: EventIdCallback) -> None:
        self._on_leadership, self._on_event = on_leadership, on_event
        threading.Thread(target=self._run_with_reconnect, name="election", daemon=True).start()

    def stop(self) -> None:
        self._stop_requested.set()

    def _run_with_reconnect(self) -> None:
        import psycopg

        while not self._stop_requested.is_set():
            try:
                pooled_connection = self._database.engine.raw_connection()
                session: Any = pooled_connection.driver_connection
                pooled_connection.detach()
                try:
                    self._run_session(session)
                finally:
                    # `close` would attempt a rollback, and log a traceback if the session is lost.
                    pooled_connection.invalidate()
                    session.close()
            except (psycopg.Error, SQLAlchemyError) as error:
                logger.debug("Leader election session failed: %s", type(error).__name__)
                self._on_leadership(False)
                self._stop_requested.wait(ELECTION_INTERVAL_SECONDS)

    def _run_session(self, session: Any) -> None:
        session.autocommit = True
        session.execute(f"SET idle_session_timeout = '{IDLE_SESSION_TIMEOUT_SECONDS}s'")
        session.execute(f"LISTEN {NOTIFY_CHANNEL}")
        is_leader = False
        while not self._stop_requested.is_set():
            # Any statement also resets the idle timeout.
            if session.execute(
                _TERMINATE_STALLED_WRITERS, (APPLICATION_NAME_PREFIX, STALLED_WRITE_TIMEOUT_SECONDS)
            ).fetchall():
                logger.warning("Rolled back a write of an unresponsive Netcord process")
            if (
                not is_leader
                and session.execute(f"SELECT pg_try_advisory_lock({Lock.POLLER:d})").fetchone()[0]
            ):
                is_leader = True
                self._on_leadership(True)
            for notification in session.notifies(timeout=ELECTION_INTERVAL_SECONDS):
                if notification.payload.isdecimal():
                    self._on_event(int(notification.payload))
