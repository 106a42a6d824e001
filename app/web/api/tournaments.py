"""Routes for draws and tournaments."""

from collections.abc import Iterable
from datetime import date
from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel

from app.matches.events import MATCHES_TOPIC
from app.queries import tournaments as queries
from app.queries.draw_requests import forecast_request, resolve_user_tournament
from app.queries.draws import DrawForecast, DrawForecastRequest, DrawRequest
from app.queries.tournament_csv import build_bracket_csv, build_list_csv, build_players_csv
from app.queries.tournament_picks import Picks
from app.queries.tournament_views import (
    OpponentList,
    OpponentView,
    TitleHistoryPage,
    TitleHistoryRow,
    TournamentList,
    TournamentView,
)
from app.tournaments.forecaster import TournamentState
from app.tournaments.store import TOURNAMENTS_TOPIC
from app.web.dependencies import (
    Limit,
    Offset,
    ReaderDep,
    RequireToken,
    ServiceDep,
    SimulatedFilter,
    TourFilter,
)
from app.web.responses import CSV_ROUTE_OPTIONS, build_csv_response
from app.web.topics import declare_topics
from models.errors import InputError
from models.tournament.draw import MAX_DRAW_SIZE


async def _declare_topics(request: Request) -> None:
    declare_topics(request, (MATCHES_TOPIC, TOURNAMENTS_TOPIC))


router = APIRouter(tags=["tournaments"], dependencies=[Depends(_declare_topics)])

TournamentId = Annotated[
    str, Path(pattern="^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$", examples=["atp-wimbledon-2026"])
]
Position = Annotated[int, Query(ge=1, le=MAX_DRAW_SIZE, description="The player's position.")]


def _load_state(
    reader: ReaderDep, tournament_id: TournamentId, picks: Annotated[Picks, Query()] = ""
) -> TournamentState:
    return queries.load_state(reader, tournament_id, picks)


def _list_tournaments(
    reader: ReaderDep,
    tour: TourFilter = None,
    since: Annotated[
        date | None, Query(description="The earliest first day; by default, 17 days ago.")
    ] = None,
    simulated: SimulatedFilter = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> TournamentList:
    return queries.list_tournaments(reader, tour, since, simulated, slice(offset, offset + limit))


StateDep = Annotated[TournamentState, Depends(_load_state)]
ListDep = Annotated[TournamentList, Depends(_list_tournaments)]


@router.post("/draws/forecast", summary="Forecast a draw without storing it")
async def post_draw_forecast(
    reader: ReaderDep, request: Request, body: DrawForecastRequest
) -> DrawForecast:
    """A past `date` needs imported results, and can take several seconds."""
    return await forecast_request(reader, request.app.state.historical_ratings, body)


@router.get("/tournaments", summary="List the tournaments, the latest first")
async def list_tournaments(tournament_list: ListDep) -> TournamentList:
    return tournament_list


@router.get("/tournaments.csv", summary="List the tournaments as CSV", **CSV_ROUTE_OPTIONS)
def list_tournaments_csv(tournament_list: ListDep) -> Response:
    return build_csv_response("tournaments.csv", *build_list_csv(tournament_list))


@router.get(
    "/tournaments/{tournament_id}.csv", summary="Get a forecast as CSV", **CSV_ROUTE_OPTIONS
)
def get_tournament_csv(
    reader: ReaderDep,
    state: StateDep,
    opening: Annotated[bool, Query(description="The forecast before the first ball.")] = False,
) -> Response:
    view = queries.build_tournament_view(reader, state)
    if opening and view.opening is None:
        raise InputError(f"{view.id} has no forecast from before the first ball", "opening")
    forecast = view.opening if opening and view.opening else view
    return build_csv_response(
        f"{view.id}.csv", *build_players_csv(forecast.rounds, forecast.players)
    )


@router.get("/tournaments/{tournament_id}", summary="Get a tournament's forecast and bracket")
def get_tournament(reader: ReaderDep, state: StateDep) -> TournamentView:
    return queries.build_tournament_view(reader, state)


@router.get(
    "/tournaments/{tournament_id}/matches.csv", summary="Get a bracket as CSV", **CSV_ROUTE_OPTIONS
)
def get_bracket_csv(reader: ReaderDep, state: StateDep) -> Response:
    view = queries.build_tournament_view(reader, state)
    return build_csv_response(f"{view.id}-matches.csv", *build_bracket_csv(view))


@router.get("/tournaments/{tournament_id}/opponents", summary="List a player's likely opponents")
def list_opponents(state: StateDep, position: Position) -> OpponentList:
    return queries.list_opponents(state, position)


@router.get(
    "/tournaments/{tournament_id}/opponents.csv",
    summary="List a player's likely opponents as CSV",
    **CSV_ROUTE_OPTIONS,
)
def list_opponents_csv(state: StateDep, position: Position) -> Response:
    opponents = queries.list_opponents(state, position).opponents
    return _build_rows_response(f"{state.tournament.id}-opponents.csv", OpponentView, opponents)


@router.get("/tournaments/{tournament_id}/history", summary="Get the title race over time")
def get_title_history(
    reader: ReaderDep,
    tournament_id: TournamentId,
    after: Annotated[int, Query(ge=0, lt=2**31, description="Only updates with a higher id.")] = 0,
    limit: Annotated[int, Query(ge=1, le=5000, description="The most updates to return.")] = 2000,
) -> TitleHistoryPage:
    """The first update has every player; a later one has those who moved by 0.001 or more."""
    return queries.load_title_history(reader, tournament_id, after, limit)


@router.get(
    "/tournaments/{tournament_id}/history.csv",
    summary="Get the title race over time as CSV",
    **CSV_ROUTE_OPTIONS,
)
def get_title_history_csv(reader: ReaderDep, tournament_id: TournamentId) -> Response:
    rows = queries.load_title_history(reader, tournament_id).history
    return _build_rows_response(f"{tournament_id}-history.csv", TitleHistoryRow, rows)


@router.put(
    "/tournaments/{tournament_id}/draw",
    summary="Store a draw, and follow it on the board",
    dependencies=[RequireToken],
)
async def put_draw(
    reader: ReaderDep, service: ServiceDep, tournament_id: TournamentId, body: DrawRequest
) -> TournamentView:
    """A new id creates a tournament. No source replaces a draw that a user has stored."""
    tournament = await run_in_threadpool(resolve_user_tournament, reader, tournament_id, body)
    await service.tournaments.save_tournament(tournament)
    state = await run_in_threadpool(queries.load_state, reader, tournament_id)
    return queries.build_tournament_view(reader, state)


@router.delete(
    "/tournaments/{tournament_id}",
    summary="Delete a user's draw and its forecasts",
    status_code=204,
    dependencies=[RequireToken],
)
async def delete_tournament(service: ServiceDep, tournament_id: TournamentId) -> None:
    await service.tournaments.delete_tournament(tournament_id)


def _build_rows_response(
    filename: str, model: type[BaseModel], rows: Iterable[BaseModel]
) -> Response:
    cells = (row.model_dump(mode="json").values() for row in rows)
    return build_csv_response(filename, list(model.model_fields), cells)
