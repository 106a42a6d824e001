"""User-defined player aliases and event overrides."""

from pydantic import BaseModel, Field

from app.identity.overrides import Alias, EventOverride, load_overrides
from app.queries.fields import FormatText, RequestBody
from app.storage.database import Database
from models.names.spelling import MAX_NAME_LENGTH
from models.tennis.formats import parse_format
from models.tennis.types import Level, Surface, Tour


class AliasView(RequestBody):
    name: str = Field(
        max_length=MAX_NAME_LENGTH, description="A source's spelling.", examples=["Martin A."]
    )
    player: str | None = Field(
        max_length=MAX_NAME_LENGTH,
        description="A player's id; a request may use a name instead. Null leaves `name` unrated.",
        examples=["atp-andrej-martin"],
    )
    tour: Tour | None = Field(None, description="Required in a request only if `player` is null.")


class AliasList(BaseModel):
    aliases: list[AliasView]
    total: int


class EventOverrideView(RequestBody):
    event: str = Field(
        max_length=MAX_NAME_LENGTH, description="Words in the event's title.", examples=["Lyon"]
    )
    tour: Tour | None = Field(None, description="Null for both tours.")
    surface: Surface | None = None
    indoor: bool | None = None
    level: Level | None = None
    format: FormatText | None = Field(None, examples=["SET3-S:6/TB7"])


class EventOverrideList(BaseModel):
    overrides: list[EventOverrideView]
    total: int


def load_alias_list(database: Database, limit: int, offset: int) -> AliasList:
    with database.read() as connection:
        aliases = list(load_overrides(connection).aliases.values())
    page = aliases[offset : offset + limit]
    return AliasList(aliases=list(map(build_alias_view, page)), total=len(aliases))


def load_event_override_list(database: Database, limit: int, offset: int) -> EventOverrideList:
    with database.read() as connection:
        overrides = load_overrides(connection).events
    page = overrides[offset : offset + limit]
    return EventOverrideList(
        overrides=list(map(build_event_override_view, page)), total=len(overrides)
    )


def build_alias_view(alias: Alias) -> AliasView:
    return AliasView(name=alias.name, player=alias.player_id, tour=alias.tour)


def build_event_override_view(override: EventOverride) -> EventOverrideView:
    return EventOverrideView(
        event=override.event,
        tour=override.tour,
        surface=override.surface,
        indoor=override.indoor,
        level=override.level,
        format=override.format and override.format.code,
    )


def parse_event_override(view: EventOverrideView) -> EventOverride:
    match_format = None if view.format is None else parse_format(view.format)
    return EventOverride(view.event, view.tour, view.surface, view.indoor, view.level, match_format)
