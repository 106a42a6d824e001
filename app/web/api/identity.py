"""Routes for player aliases and event overrides."""

from typing import Annotated

from fastapi import APIRouter, BackgroundTasks, Query

from app.identity.overrides import (
    remove_alias,
    remove_event_override,
    set_alias,
    set_event_override,
)
from app.jobs.apply_aliases import apply_alias_in_worker
from app.queries.identity import (
    AliasList,
    AliasView,
    EventOverrideList,
    EventOverrideView,
    build_alias_view,
    build_event_override_view,
    load_alias_list,
    load_event_override_list,
    parse_event_override,
)
from app.web.dependencies import Limit, Offset, ReaderDep, RequireToken, ServiceDep, TourFilter
from models.names.spelling import MAX_NAME_LENGTH

router = APIRouter(tags=["identity"])

_RequiredName = Annotated[str, Query(min_length=1, max_length=MAX_NAME_LENGTH)]


@router.get("/aliases", summary="List aliases")
def list_aliases(reader: ReaderDep, limit: Limit = 100, offset: Offset = 0) -> AliasList:
    return load_alias_list(reader.database, limit, offset)


@router.put("/aliases", summary="Map a name to a player", dependencies=[RequireToken])
def put_alias(service: ServiceDep, body: AliasView, tasks: BackgroundTasks) -> AliasView:
    player_index = service.ratings.current.player_index
    alias = set_alias(service.database, player_index, body.name, body.player, body.tour)
    _apply_alias_change(service, alias.name, tasks)
    return build_alias_view(alias)


@router.delete("/aliases", summary="Remove an alias", status_code=204, dependencies=[RequireToken])
def delete_alias(
    service: ServiceDep, name: _RequiredName, tasks: BackgroundTasks, tour: TourFilter = None
) -> None:
    remove_alias(service.database, name, tour)
    _apply_alias_change(service, name, tasks)


def _apply_alias_change(service: ServiceDep, name: str, tasks: BackgroundTasks) -> None:
    """Update typed names before the response, and the stored results after it."""
    service.ratings.refresh_ratings()
    tasks.add_task(apply_alias_in_worker, service.database, name)


@router.get("/event-overrides", summary="List event overrides")
def list_event_overrides(
    reader: ReaderDep, limit: Limit = 100, offset: Offset = 0
) -> EventOverrideList:
    return load_event_override_list(reader.database, limit, offset)


@router.put(
    "/event-overrides",
    summary="Override an event's surface, indoor flag, level or format",
    dependencies=[RequireToken],
)
def put_event_override(service: ServiceDep, body: EventOverrideView) -> EventOverrideView:
    override = parse_event_override(body)
    set_event_override(service.database, override)
    return build_event_override_view(override)


@router.delete(
    "/event-overrides",
    summary="Remove an event override",
    status_code=204,
    dependencies=[RequireToken],
)
def delete_event_override(
    service: ServiceDep, event: _RequiredName, tour: TourFilter = None
) -> None:
    remove_event_override(service.database, event, tour)
