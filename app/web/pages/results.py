"""The page of past results."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from app.queries.reader import Reader
from app.queries.results import FilterText, ResultFilter, ResultOrder, list_results, validate_period
from app.web.dependencies import MAX_OFFSET, DashboardReaderDep
from app.web.pages.forms import QueryForm, parse_date
from app.web.pages.rendering import render_page
from models.errors import InputError
from models.tennis.types import Level, Surface, Tour

router = APIRouter()

PAGE_SIZE = 50


class ResultsForm(QueryForm):
    """The parameters of the API. `player` and `opponent` are typed names, which take precedence."""

    tour: Tour | None = None
    player: FilterText = ""
    opponent: FilterText = ""
    player_id: FilterText = ""
    opponent_id: FilterText = ""
    tournament: FilterText = ""
    surface: Surface | None = None
    level: Level | None = None
    since: str = ""
    until: str = ""
    sort: ResultOrder = ResultOrder.DATE
    offset: int = Field(0, ge=0, le=MAX_OFFSET)


@router.get("/results")
def get_results_page(
    request: Request, reader: DashboardReaderDep, form: Annotated[ResultsForm, Query()]
) -> Response:
    page = input_error = result_filter = None
    try:
        result_filter = _build_filter(reader, form)
        page = list_results(reader, result_filter, PAGE_SIZE, form.offset)
    except InputError as error:
        input_error = error
    return render_page(
        request,
        "results.html",
        form=form,
        result_filter=result_filter,
        page=page,
        error=input_error,
        page_size=PAGE_SIZE,
        max_offset=MAX_OFFSET,
        get_player=reader.ratings.get_player,
    )


def _build_filter(reader: Reader, form: ResultsForm) -> ResultFilter:
    since, until = parse_date(form.since, "since"), parse_date(form.until, "until")
    validate_period(since, until)
    return ResultFilter(
        tour=form.tour,
        player_id=_find_player_id(reader, form, "player"),
        opponent_id=_find_player_id(reader, form, "opponent"),
        tournament=form.tournament,
        surface=form.surface,
        level=form.level,
        since=since,
        until=until,
        sort=form.sort,
    )


def _find_player_id(reader: Reader, form: ResultsForm, field: str) -> str:
    if not (text := getattr(form, field).strip()):
        return str(getattr(form, f"{field}_id"))
    try:
        return reader.ratings.find_player(text, form.tour).id
    except InputError as error:
        raise InputError(str(error), field) from None
