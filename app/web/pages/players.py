"""The ratings table and the page of one player."""

from typing import Annotated, Literal
from urllib.parse import quote

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import Field

from app.matches.events import get_match_topic
from app.queries.player_statistics import build_period_filter, load_player_statistics
from app.queries.players import load_player_profile, search_players
from app.queries.ratings import build_rating_table
from app.queries.results import ResultFilter, list_results
from app.web.dependencies import MAX_OFFSET, DashboardReaderDep
from app.web.pages.charts import build_rating_figure
from app.web.pages.forms import QueryForm, parse_date
from app.web.pages.rendering import render_page
from app.web.pages.rows import MatchRow
from models.errors import InputError
from models.names.spelling import MAX_NAME_LENGTH
from models.ratings.ranking import MIN_RANKING_MATCHES
from models.tennis.types import ModelName, Surface, Tour

router = APIRouter()

PAGE_SIZE = 100
RESULT_PAGE_SIZE = 20
MAX_SEARCH_RESULTS = 8


class PlayerForm(QueryForm):
    surface: Surface | None = None
    period: Annotated[int, Field(ge=1000, le=3000)] | Literal["career"] | None = None
    """The period of the statistics: a season, or None for the last 52 weeks."""
    offset: int = Field(0, ge=0, le=MAX_OFFSET)


class RatingsForm(QueryForm):
    surface: Surface | None = None
    tour: Tour = Tour.ATP
    on: str = ""
    model: ModelName = ModelName.NETCORD
    q: str = Field("", max_length=MAX_NAME_LENGTH)
    offset: int = Field(0, ge=0, le=MAX_OFFSET)


@router.get("/ratings")
def get_ratings_page(
    request: Request, reader: DashboardReaderDep, form: Annotated[RatingsForm, Query()]
) -> Response:
    ratings = reader.ratings
    table = input_error = search_results = None
    try:
        as_of_date = parse_date(form.on, "on")
        table = build_rating_table(
            ratings, form.tour, form.surface, as_of_date, form.model, PAGE_SIZE, form.offset
        )
    except InputError as error:
        input_error = error
    if form.q.strip():
        search_results = search_players(ratings, form.q, limit=MAX_SEARCH_RESULTS).players
    return render_page(
        request,
        "ratings.html",
        form=form,
        table=table,
        error=input_error,
        search_results=search_results,
        page_size=PAGE_SIZE,
        min_matches=MIN_RANKING_MATCHES,
    )


@router.get("/players/{player_id}")
def get_player_page(
    request: Request,
    reader: DashboardReaderDep,
    player_id: str,
    form: Annotated[PlayerForm, Query()],
) -> Response:
    profile = load_player_profile(reader, player_id, result_limit=0)  # `result_page` has them.
    if profile.player.id != player_id:
        return RedirectResponse(quote(profile.player.id), 308)
    history, all_results = profile.history, ResultFilter(player_id=player_id)
    career = load_player_statistics(reader, all_results)
    on_surface = {"surface": form.surface}
    active_row = reader.ratings.get_tour_ratings(profile.player.tour).get_active_row(player_id)
    if form.period is None and active_row is None:
        form.period = "career"
    period_filter = build_period_filter(reader, profile.player, form.period)
    period_filter = period_filter.model_copy(update=on_surface)
    is_career = period_filter == all_results
    return render_page(
        request,
        "player.html",
        topics=[get_match_topic(match.id) for match in profile.upcoming] or None,
        form=form,
        profile=profile,
        career=career,
        season_choices=[(record.season, record.season) for record in career.seasons],
        statistics=career if is_career else load_player_statistics(reader, period_filter),
        result_page=list_results(
            reader, all_results.model_copy(update=on_surface), RESULT_PAGE_SIZE, form.offset
        ),
        page_size=RESULT_PAGE_SIZE,
        rating_figure=build_rating_figure(history, form.surface) if history.dates else None,
        upcoming_rows=[MatchRow(match, reader.settings.root_path) for match in profile.upcoming],
    )
