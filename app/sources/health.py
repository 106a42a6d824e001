"""The health of each source. The polling process writes it, and any process can read it."""

from datetime import UTC, datetime, timedelta
from enum import StrEnum

from pydantic import BaseModel, Field
from sqlalchemy import Connection, select

from app.results.updates import UpdateStatus, load_update_statuses
from app.settings import Settings
from app.sources.choices import load_enabled_sources
from app.sources.config import get_missing_key_message
from app.sources.coverage import describe_data
from app.storage.database import Database, Lock, upsert_rows
from app.storage.tables.sources import source_health
from scrapers.providers import SourceSpec
from scrapers.registry import SOURCE_REGISTRY

# Longer than the slowest poll or download.
OVERDUE_TIMEOUT = timedelta(minutes=10)


class SourceHealth(BaseModel):
    """The fields that are both stored and served by the API."""

    last_success: datetime | None = None
    last_error: str | None = Field(default=None, description="Retained after the source recovers.")
    last_error_at: datetime | None = None
    failures: int = Field(default=0, description="Number of consecutive failed polls.")
    faults: int = Field(
        default=0, description="Number of invalid records and failed requests in the last poll."
    )
    matches: int = Field(default=0, description="Number of matches in the last poll.")
    live: int = Field(default=0, description="Number of live matches in the last poll.")
    quotes: int = Field(default=0, description="Number of market quotes in the last poll.")
    next_poll_at: datetime | None = None


class StoredSourceHealth(SourceHealth):
    """A row of `source_health`, with what another process needs to resume polling."""

    name: str
    config_digest: str = ""
    not_before: datetime | None = None
    """The end of a delay that a quota or a Retry-After header requires."""
    feed_state: str = ""


class HealthState(StrEnum):
    OFF = "off"
    WAITING = "waiting"
    OK = "ok"
    PARTIAL = "partial"
    FAILING = "failing"
    OVERDUE = "overdue"


class _SourceSummary(BaseModel):
    name: str
    title: str
    gives: tuple[str, ...] = Field(description="Any of `scores`, `prices`, `results` and `draws`.")
    description: str = Field(description="What it gives: games or points, and how late.")
    terms: str
    enabled: bool
    state: HealthState = Field(
        description="`waiting`: not polled yet. `partial`: part of the last poll could not be "
        "fetched or parsed. `overdue`: no process is polling the source."
    )


# Pydantic lists the fields of the last base class first.
class SourceStatus(SourceHealth, _SourceSummary):
    """A source and its health."""


def load_health(connection: Connection) -> dict[str, StoredSourceHealth]:
    rows = connection.execute(select(source_health))
    return {row.name: StoredSourceHealth(**row._mapping) for row in rows}


def save_health(database: Database, health: StoredSourceHealth) -> None:
    with database.write(Lock.SOURCES) as connection:
        upsert_rows(connection, source_health, [health.model_dump()])


def load_source_statuses(connection: Connection, settings: Settings) -> list[SourceStatus]:
    """Return the status of every source, the enabled ones first."""
    health_by_name = {
        **load_health(connection),
        **{
            name: _convert_update_status(update)
            for name, update in load_update_statuses(connection).items()
        },
    }
    now = datetime.now(UTC)
    enabled_specs = load_enabled_sources(connection, settings)
    statuses = [
        _build_status(
            spec,
            health_by_name.get(name) or SourceHealth(),
            settings,
            now,
            is_enabled=spec in enabled_specs,
        )
        for name, spec in SOURCE_REGISTRY.items()
    ]
    return sorted(statuses, key=lambda status: not status.enabled)


def _convert_update_status(update: UpdateStatus) -> SourceHealth:
    """Convert the status of the daily results download, which has its own table."""
    return SourceHealth(
        last_success=update.succeeded_at,
        last_error=update.error,
        last_error_at=update.tried_at if update.error else None,
        failures=int(update.error is not None),
        next_poll_at=update.next_at,
    )


def _build_status(
    spec: SourceSpec, health: SourceHealth, settings: Settings, now: datetime, *, is_enabled: bool
) -> SourceStatus:
    if not is_enabled:
        state, health = HealthState.OFF, SourceHealth()
    elif message := get_missing_key_message(spec, settings):
        state, health = HealthState.FAILING, SourceHealth(last_error=message)
    else:
        state = _compute_state(health, now)
    return SourceStatus(
        name=spec.name,
        title=spec.title,
        gives=spec.data_types,
        description=describe_data(spec),
        terms=spec.terms,
        enabled=is_enabled,
        state=state,
        **{field_name: getattr(health, field_name) for field_name in SourceHealth.model_fields},
    )


def _compute_state(health: SourceHealth, now: datetime) -> HealthState:
    if health.next_poll_at and now > health.next_poll_at + OVERDUE_TIMEOUT:
        return HealthState.OVERDUE
    if health.failures:
        return HealthState.FAILING
    if health.last_success is None:
        return HealthState.WAITING
    return HealthState.PARTIAL if health.faults else HealthState.OK
