"""Routes for past results, and for the statistics that are summed over them."""

from datetime import date
from typing import Annotated

from fastapi import APIRouter, Path, Query, Response
from pydantic import Field

from app.queries.exports import RESULTS_HEADER, iterate_result_rows
from app.queries.head_to_head import HeadToHeadRequest, PlayerComparison, compare_players
from app.queries.match_search import MAX_PAGE_SIZE
from app.queries.player_statistics import PlayerStatistics, load_player_statistics
from app.queries.results import (
    FilterText,
    ResultFilter,
    ResultPage,
    list_results,
    resolve_player_ids,
    validate_period,
)
from app.web.dependencies import MAX_OFFSET, ReaderDep
from app.web.responses import CSV_ROUTE_OPTIONS, build_csv_response
from models.tennis.types import Level, Surface

router = APIRouter(tags=["results"])


class ResultPageRequest(ResultFilter):
    limit: int = Field(100, ge=1, le=MAX_PAGE_SIZE, description="The maximum number of items.")
    offset: int = Field(0, ge=0, le=MAX_OFFSET, description="The number of items to skip.")


@router.get("/results", summary="List past results by date, upset or comeback")
def get_results(reader: ReaderDep, request: Annotated[ResultPageRequest, Query()]) -> ResultPage:
    return list_results(reader, request, request.limit, request.offset)


@router.get("/results.csv", summary="Export all matching results as CSV", **CSV_ROUTE_OPTIONS)
def get_results_csv(reader: ReaderDep, result_filter: Annotated[ResultFilter, Query()]) -> Response:
    database = reader.ratings_provider.database
    with database.read() as connection:
        result_filter = resolve_player_ids(connection, reader.ratings, result_filter)
    rows = iterate_result_rows(database, result_filter)
    return build_csv_response("netcord-results.csv", RESULTS_HEADER, rows)


@router.get("/head-to-head", summary="Compare two players")
def get_head_to_head(
    reader: ReaderDep, request: Annotated[HeadToHeadRequest, Query()]
) -> PlayerComparison:
    return compare_players(reader, request)


@router.get("/players/{player_id}/statistics", summary="Get a player's record and serve statistics")
def get_player_statistics(
    reader: ReaderDep,
    player_id: Annotated[FilterText, Path(examples=["atp-jannik-sinner"])],
    surface: Surface | None = None,
    level: Level | None = None,
    since: date | None = None,
    until: date | None = None,
) -> PlayerStatistics:
    validate_period(since, until)
    result_filter = ResultFilter(
        player_id=player_id, surface=surface, level=level, since=since, until=until
    )
    return load_player_statistics(reader, result_filter)
