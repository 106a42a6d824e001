"""Which sources are enabled: NETCORD_SOURCES if it is set, else the defaults and stored choices."""

from collections.abc import Mapping

from sqlalchemy import Connection, select

from app.settings import Settings
from app.storage.database import Database, Lock, upsert_rows
from app.storage.tables.sources import source_choices
from scrapers.providers import SourceSpec
from scrapers.registry import SOURCE_REGISTRY


def is_chosen_by_environment(settings: Settings) -> bool:
    return "sources" in settings.model_fields_set


def load_enabled_sources(connection: Connection, settings: Settings) -> list[SourceSpec]:
    if is_chosen_by_environment(settings):
        return [SOURCE_REGISTRY[name] for name in settings.sources]
    choices = {row.name: row.is_enabled for row in connection.execute(select(source_choices))}
    return [
        spec
        for name, spec in SOURCE_REGISTRY.items()
        if choices.get(name, name in settings.sources)
    ]


def save_choices(database: Database, is_enabled_by_name: Mapping[str, bool]) -> None:
    rows = [{"name": name, "is_enabled": value} for name, value in is_enabled_by_name.items()]
    with database.write(Lock.SOURCES) as connection:
        upsert_rows(connection, source_choices, rows)


def format_enable_command(name: str, settings: Settings) -> str:
    """Return the command, or the new value of NETCORD_SOURCES, that enables the source `name`."""
    if is_chosen_by_environment(settings):
        return f"NETCORD_SOURCES={','.join((*settings.sources, name))}"
    return f"netcord sources --enable {name}"
