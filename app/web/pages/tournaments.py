"""The pages of the tournaments, and of a pasted draw."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Annotated, Literal
from urllib.parse import parse_qsl

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field, ValidationError

from app.matches.events import get_match_topic
from app.queries import tournaments as queries
from app.queries.draw_requests import forecast_request
from app.queries.draws import DrawForecastRequest
from app.queries.tournament_picks import Picks, parse_picks
from app.queries.tournament_views import OpponentView, TournamentStatus
from app.tournaments.store import TOURNAMENTS_TOPIC
from app.web.dependencies import DashboardReaderDep
from app.web.pages import tournament_layout as layout
from app.web.pages.formatting import LEVEL_NAMES
from app.web.pages.forms import QueryForm
from app.web.pages.rendering import render_page
from models.errors import InputError
from models.tournament.draw import MAX_DRAW_SIZE

router = APIRouter()

LIST_REFRESH_SECONDS = 15
"""An event that has no draw yet is stored without an announcement."""
MAX_SHOWN_OPPONENTS = 3
MAX_SHOWN_ROUNDS_SIZE = 32
"""By default, the bracket omits the decided rounds only of a draw larger than this."""
_DRAW_FIELDS = ("draw", "name", "tour", "surface", "best_of", "date")
_SECTION_BY_STATUS = {
    TournamentStatus.IN_PROGRESS: "Under way",
    TournamentStatus.SCHEDULED: "About to start",
    TournamentStatus.FINISHED: "Finished",
}


class TournamentForm(QueryForm):
    picks: Picks = ""
    player: int | None = Field(None, ge=1, le=MAX_DRAW_SIZE)
    show: Literal["probabilities", "odds"] = "probabilities"
    round: str = Field("", max_length=4)


@router.get("/tournaments")
def get_tournaments_page(request: Request, reader: DashboardReaderDep) -> Response:
    summaries = queries.list_tournaments(reader).tournaments
    summaries.sort(key=lambda summary: list(LEVEL_NAMES).index(summary.level))
    return render_page(
        request,
        "tournaments.html",
        topics=[TOURNAMENTS_TOPIC],
        refresh_seconds=LIST_REFRESH_SECONDS,
        sections={
            title: [summary for summary in summaries if summary.status is status]
            for status, title in _SECTION_BY_STATUS.items()
        },
        others=[summary for summary in summaries if summary.status not in _SECTION_BY_STATUS],
        has_tournaments=bool(summaries),
    )


@router.api_route("/draw", methods=["GET", "POST"])
async def get_draw_page(request: Request, reader: DashboardReaderDep) -> Response:
    """Forecast a pasted draw, which is too long for a URL. `?id=` names a stored tournament."""
    submitted = dict(parse_qsl((await request.body()).decode(errors="replace")))
    fields = {name: submitted.get(name, "") for name in _DRAW_FIELDS}
    tournament_id, forecast, error = request.query_params.get("id", ""), None, None
    if request.method == "POST":
        try:
            historical = request.app.state.historical_ratings
            forecast = await forecast_request(reader, historical, _parse_draw_form(fields))
        except InputError as input_error:
            error = input_error
    elif tournament_id:
        tournament = (await run_in_threadpool(queries.load_state, reader, tournament_id)).tournament
        fields |= {"name": tournament.name, "tour": tournament.tour}
    first_column = layout.get_first_open_round(forecast.players) + 1 if forecast else 0
    return render_page(
        request,
        "draw.html",
        status_code=422 if error else 200,
        fields=fields,
        tournament_id=tournament_id,
        error=error,
        forecast=forecast,
        rounds=forecast.rounds[first_column:] if forecast else (),
        rows=layout.build_table_rows(forecast.players, first_column) if forecast else (),
        is_write_enabled=reader.settings.api_token is not None,
    )


@router.get("/tournaments/{tournament_id}")
def get_tournament_page(
    request: Request,
    reader: DashboardReaderDep,
    tournament_id: str,
    form: Annotated[TournamentForm, Query()],
) -> Response:
    state = queries.load_state(reader, tournament_id, form.picks)
    view = queries.build_tournament_view(reader, state)
    open_match_ids = (key for key, match in state.board.items() if match.winner is None)
    topics = [TOURNAMENTS_TOPIC, *map(get_match_topic, open_match_ids)]
    if not view.players:
        return render_page(request, "tournament.html", topics=topics, tournament=view, form=form)
    draw_size = len(state.tournament.entries)
    open_round = next(
        (view.rounds.index(match.round) for match in view.matches if not match.winner), 0
    )
    first_round = open_round if draw_size > MAX_SHOWN_ROUNDS_SIZE else 0
    if form.round in view.rounds[:-1]:
        first_round = view.rounds.index(form.round)
    opening_players = view.opening.players if view.opening else []
    is_scheduled = view.status is TournamentStatus.SCHEDULED
    players = {player.position: player for player in view.players}
    selected = players.get(form.player or 0) or view.favourites[0]
    names = {player.id: player.name for player in (*opening_players, *view.players) if player.id}
    return render_page(
        request,
        "tournament.html",
        topics=topics,
        tournament=view,
        form=form,
        rounds=view.rounds[open_round + 1 :],
        rows=layout.build_table_rows(
            view.players,
            open_round + 1,
            form.show == "odds",
            () if is_scheduled else opening_players,
        ),
        bracket=layout.build_bracket(view, parse_picks(form.picks, draw_size), first_round),
        figure=layout.build_title_figure(state.history, names),
        selected=selected,
        opponents=_group_opponents(queries.list_opponents(state, selected.position).opponents),
    )


def _parse_draw_form(fields: dict[str, str]) -> DrawForecastRequest:
    values: dict[str, object] = {name: value for name, value in fields.items() if value}
    values["best_of"] = {"3": 3, "5": 5}.get(fields["best_of"])
    try:
        return DrawForecastRequest.model_validate(values | {"draw": fields["draw"]})
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{first['loc'][0]}: {first['msg']}", str(first["loc"][0])) from None


def _group_opponents(opponents: Iterable[OpponentView]) -> dict[str, list[OpponentView]]:
    by_round = defaultdict(list)
    for opponent in opponents:
        by_round[opponent.round].append(opponent)
    return {name: group[:MAX_SHOWN_OPPONENTS] for name, group in by_round.items()}
