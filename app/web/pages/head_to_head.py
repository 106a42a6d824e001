"""The page that compares two players."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

from app.queries.fields import PlayerReference
from app.queries.head_to_head import HeadToHeadRequest, compare_players
from app.queries.player_statistics import build_period_filter, load_player_statistics
from app.web.dependencies import DashboardReaderDep
from app.web.pages.charts import build_rating_comparison_figure
from app.web.pages.forms import QueryForm, replace_id_with_name
from app.web.pages.rendering import render_page
from models.errors import InputError
from models.tennis.types import Tour

router = APIRouter()


class HeadToHeadForm(QueryForm):
    player1: PlayerReference = ""
    player2: PlayerReference = ""
    tour: Tour | None = None
    period: Literal["career", "meetings"] | None = None
    """The period of the statistics; None is the last 52 weeks."""


@router.get("/head-to-head")
def get_head_to_head_page(
    request: Request, reader: DashboardReaderDep, form: Annotated[HeadToHeadForm, Query()]
) -> Response:
    comparison = input_error = statistics = rating_figure = None
    try:
        if form.player1 and form.player2:
            comparison = compare_players(reader, HeadToHeadRequest(**form.model_dump()))
    except InputError as error:
        input_error = error
    if comparison:
        statistics = comparison.statistics
        if form.period != "meetings":
            statistics = [
                load_player_statistics(reader, build_period_filter(reader, player, form.period))
                for player in comparison.players
            ]
        names = [player.name for player in comparison.players]
        rating_figure = build_rating_comparison_figure(comparison.histories, names)
    return render_page(
        request,
        "head_to_head.html",
        form=form,
        typed_names=[
            replace_id_with_name(reader.ratings, text) for text in (form.player1, form.player2)
        ],
        comparison=comparison,
        statistics=statistics,
        rating_figure=rating_figure,
        error=input_error,
    )
