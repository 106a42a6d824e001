"""Routes for players and rating tables."""

from datetime import date
from typing import Annotated

from fastapi import APIRouter, Path, Query, Response
from fastapi.responses import RedirectResponse

from app.queries.exports import RATINGS_HEADER, build_rating_rows
from app.queries.players import PlayerList, PlayerProfile, load_player_profile, search_players
from app.queries.ratings import RatingTable, build_rating_table
from app.web.dependencies import Limit, Offset, ReaderDep
from app.web.responses import CSV_ROUTE_OPTIONS, build_csv_response
from models.names.spelling import MAX_NAME_LENGTH
from models.tennis.types import ModelName, Surface, Tour

router = APIRouter(tags=["ratings"])

_RatingSurface = Annotated[Surface | None, Query(description="Defaults to the overall rating.")]
_AsOfDate = Annotated[
    date | None, Query(alias="on", description="The date of the ratings. Defaults to the latest.")
]
_RatingModel = Annotated[ModelName, Query(description="`netcord` or `elo`.")]


@router.get("/players", summary="Search for players by name prefix")
def get_players(
    reader: ReaderDep,
    text: Annotated[
        str,
        Query(
            alias="q",
            max_length=MAX_NAME_LENGTH,
            description="If omitted, the top-rated players are listed.",
            examples=["sin"],
        ),
    ] = "",
    tour: Tour | None = None,
    limit: Limit = 10,
) -> PlayerList:
    return search_players(reader.ratings, text, tour, limit)


@router.get(
    "/players/{player_id}",
    summary="Get a player's ratings, rating history, recent results and upcoming matches",
    response_model=PlayerProfile,
    responses={308: {"description": "The id was merged into another."}},
)
def get_player(
    reader: ReaderDep, player_id: Annotated[str, Path(examples=["atp-jannik-sinner"])]
) -> PlayerProfile | RedirectResponse:
    profile = load_player_profile(reader, player_id)
    if profile.player.id != player_id:
        # A relative URL is valid behind any reverse proxy.
        return RedirectResponse(profile.player.id, 308)
    return profile


@router.get("/ratings", summary="List a tour's active players in descending order of rating")
def get_ratings(
    reader: ReaderDep,
    tour: Tour = Tour.ATP,
    surface: _RatingSurface = None,
    as_of_date: _AsOfDate = None,
    model: _RatingModel = ModelName.NETCORD,
    limit: Limit = 100,
    offset: Offset = 0,
) -> RatingTable:
    return build_rating_table(reader.ratings, tour, surface, as_of_date, model, limit, offset)


@router.get("/ratings.csv", summary="Export a whole rating table as CSV", **CSV_ROUTE_OPTIONS)
def get_ratings_csv(
    reader: ReaderDep,
    tour: Tour = Tour.ATP,
    surface: _RatingSurface = None,
    as_of_date: _AsOfDate = None,
    model: _RatingModel = ModelName.NETCORD,
) -> Response:
    table = build_rating_table(reader.ratings, tour, surface, as_of_date, model, limit=None)
    return build_csv_response(
        f"{model}-{tour}-{surface or 'overall'}-{table.as_of}.csv",
        RATINGS_HEADER,
        build_rating_rows([table]),
    )
