"""`netcord alias` and `netcord event`: correct player and event resolution."""

from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.database import open_configured_database
from models.errors import InputError
from models.tennis.types import Level, Surface, Tour

if TYPE_CHECKING:
    from app.identity.overrides import Alias, EventOverride


def manage_aliases(
    name: Annotated[str | None, typer.Argument(help="The name as a source spells it.")] = None,
    player: Annotated[str | None, typer.Argument(help="The player's id or name.")] = None,
    tour: Annotated[
        Tour | None, typer.Option(case_sensitive=False, help="Required with --unrated.")
    ] = None,
    unrated: Annotated[bool, typer.Option("--unrated", help="Map the name to no player.")] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Delete the name's alias.")] = False,
) -> None:
    """Map a name to a player. Without a name, list the aliases."""
    from app.identity.overrides import load_overrides, remove_alias, set_alias
    from app.jobs.apply_aliases import apply_alias
    from app.ratings.loading import load_or_rebuild_rating_set
    from app.ratings.store import rebuild_ratings
    from app.settings import load_settings

    action_count = (player is not None) + unrated + remove
    if action_count != (0 if name is None else 1):
        raise InputError("expected NAME with exactly one of: PLAYER, --unrated, --remove")
    with open_configured_database() as database:
        if name is None:
            with database.read() as connection:
                aliases = load_overrides(connection).aliases.values()
            lines = [_format_alias(alias) for alias in aliases if tour in (None, alias.tour)]
            typer.echo("\n".join(lines) or "No aliases are set.")
        elif remove:
            remove_alias(database, name, tour)
            typer.echo("Removed the alias.")
        else:
            ratings = load_or_rebuild_rating_set(database, load_settings().parameter_store)
            typer.echo(_format_alias(set_alias(database, ratings.player_index, name, player, tour)))
        if name is not None and apply_alias(database, name):
            rebuild_ratings(database, load_settings().parameter_store)
            typer.echo("Rebuilt the stored results, which contain this name.")


def manage_event_overrides(
    name: Annotated[str | None, typer.Argument(help="Words in the event's title.")] = None,
    tour: Annotated[Tour | None, typer.Option(case_sensitive=False, help="Default: both.")] = None,
    surface: Annotated[
        Surface | None, typer.Option(case_sensitive=False, help="The court surface.")
    ] = None,
    indoor: Annotated[
        bool | None, typer.Option("--indoor/--outdoor", help="Whether the courts are indoors.")
    ] = None,
    level: Annotated[
        Level | None, typer.Option(case_sensitive=False, help="The event's category.")
    ] = None,
    format_text: Annotated[
        str | None, typer.Option("--format", help="A match format code or name.")
    ] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Delete the override.")] = False,
) -> None:
    """Override an event's conditions. Without a name, list the overrides."""
    from app.identity.overrides import (
        EventOverride,
        load_overrides,
        remove_event_override,
        set_event_override,
    )
    from models.tennis.formats import parse_format

    has_conditions = any(value is not None for value in (surface, indoor, level, format_text))
    if has_conditions + remove != (0 if name is None else 1):
        raise InputError(
            "expected NAME with either --remove or at least one of: "
            "--surface, --indoor, --outdoor, --level, --format"
        )
    match_format = None if format_text is None else parse_format(format_text)
    with open_configured_database() as database:
        if name is None:
            with database.read() as connection:
                overrides = load_overrides(connection).events
            lines = [
                _format_override(override)
                for override in overrides
                if tour is None or override.tour in (None, tour)
            ]
            typer.echo("\n".join(lines) or "No overrides are set.")
        elif remove:
            remove_event_override(database, name, tour)
            typer.echo("Removed the override.")
        else:
            override = EventOverride(name, tour, surface, indoor, level, match_format)
            set_event_override(database, override)
            typer.echo(_format_override(override))


def _format_alias(alias: Alias) -> str:
    return f"{alias.name} ({alias.tour.upper()}): {alias.player_id or 'unrated'}"


def _format_override(override: EventOverride) -> str:
    conditions = (
        override.surface,
        {True: "indoor", False: "outdoor", None: None}[override.indoor],
        override.level and f"level {override.level}",
        override.format.name if override.format else None,
    )
    tour_label = override.tour.upper() if override.tour else "both tours"
    return f"{override.event} ({tour_label}): {'; '.join(filter(None, conditions))}"
