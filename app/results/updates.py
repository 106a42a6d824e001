"""Persistent state of the results update: its schedules and the version of each download."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from datetime import datetime, timedelta

from sqlalchemy import Connection, select

from app.storage.database import Database, Lock, upsert_rows
from app.storage.tables.results import result_downloads, result_updates

UPDATE_INTERVAL = timedelta(days=1)
INITIAL_RETRY_DELAY = timedelta(minutes=15)


@dataclass(frozen=True, slots=True)
class UpdateStatus:
    tried_at: datetime
    succeeded_at: datetime | None
    """The time of the last attempt without any error."""
    changed_at: datetime | None
    next_at: datetime
    error: str | None
    """The error of the last attempt."""


def load_update_statuses(connection: Connection) -> dict[str, UpdateStatus]:
    """Return the status of each source that has had an attempt, by name."""
    source = result_updates.c.source
    query = select(source, *(result_updates.c[field.name] for field in fields(UpdateStatus)))
    return {name: UpdateStatus(*row) for name, *row in connection.execute(query.order_by(source))}


def load_update_status(connection: Connection) -> UpdateStatus | None:
    """Return the status of a failing source, or else the latest; None before the first attempt."""
    if not (statuses := load_update_statuses(connection).values()):
        return None
    latest_attempt = max(status.tried_at for status in statuses)
    selected = max(
        # A source that missed its next attempt has been disabled.
        (status for status in statuses if status.next_at >= latest_attempt),
        key=lambda status: (bool(status.error), status.tried_at),
    )
    changed_at = max(filter(None, (status.changed_at for status in statuses)), default=None)
    return replace(selected, changed_at=changed_at)


def record_update_attempt(
    database: Database,
    source_name: str,
    now: datetime,
    error: str | None,
    *,
    has_changes: bool = False,
    retry_after_seconds: float | None = None,
) -> None:
    """Schedule the next attempt. Consecutive failures double the delay, up to UPDATE_INTERVAL."""
    with database.write(Lock.RESULTS) as connection:
        previous = load_update_statuses(connection).get(source_name)
        previous = previous or UpdateStatus(now, None, None, now, None)
        delay = UPDATE_INTERVAL
        if error:
            previous_delay = previous.next_at - previous.tried_at
            backoff = 2 * previous_delay if previous.error else INITIAL_RETRY_DELAY
            delay = min(max(backoff, timedelta(seconds=retry_after_seconds or 0)), UPDATE_INTERVAL)
        status = UpdateStatus(
            tried_at=now,
            succeeded_at=previous.succeeded_at if error else now,
            changed_at=now if has_changes else previous.changed_at,
            next_at=now + delay,
            error=error,
        )
        upsert_rows(connection, result_updates, [{"source": source_name, **asdict(status)}])


def load_download_versions(database: Database) -> dict[str, str]:
    """Return the version of each file at its last download, by file name."""
    with database.read() as connection:
        return {row.name: row.version for row in connection.execute(select(result_downloads))}


def save_download_versions(database: Database, version_by_name: Mapping[str, str]) -> None:
    rows = [{"name": name, "version": version} for name, version in version_by_name.items()]
    with database.write(Lock.RESULTS) as connection:
        upsert_rows(connection, result_downloads, rows)


def delete_download_version(database: Database, name: str) -> None:
    with database.write(Lock.RESULTS) as connection:
        connection.execute(result_downloads.delete().filter_by(name=name))
