"""The calculator page. Its entire state is in the query string, so a link restores it."""

from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from app.queries.calculator import CalculatorRequest, run_calculator
from app.queries.fields import resolve_format
from app.queries.market_tables import MarketGroup, build_market_tables
from app.queries.players import search_players
from app.queries.starting_price import StartingPrice
from app.ratings.rating_set import RatingSet
from app.web.dependencies import DashboardReaderDep
from app.web.pages.charts import build_heat_map_figure, build_total_games_figure
from app.web.pages.formatting import get_short_names
from app.web.pages.forms import QueryForm, parse_percent, replace_id_with_name
from app.web.pages.rendering import render_page
from models.errors import InputError
from models.tennis.formats import FORMAT_NAMES
from models.tennis.types import CaseInsensitiveEnum, Tour

router = APIRouter()

PLACEHOLDER_NAMES = ("Player 1", "Player 2")


class CalculatorInput(CaseInsensitiveEnum):
    PLAYERS = "players"
    PRICE = "price"
    SERVES = "serves"


class CalculatorForm(QueryForm, CalculatorRequest):
    REQUIRED_FIELDS = ("player1", "player2", "percent1", "percent2")

    by: CalculatorInput = CalculatorInput.PLAYERS
    percent1: str = "65"
    percent2: str = "62"
    price_tour: Tour = Tour.ATP
    """The tour of unnamed players. It is separate, so that it never restricts the names."""
    markets: MarketGroup = MarketGroup.HANDICAPS

    def fill_omitted_fields(self, ratings: RatingSet) -> None:
        """Set the fields that a link omits, so that the form shows every input of the price."""
        if self.serve1 is not None or self.serve2 is not None:
            self.by = CalculatorInput.SERVES
            self.percent1, self.percent2 = (
                "" if serve is None else f"{100 * serve:g}" for serve in (self.serve1, self.serve2)
            )
            self.serve1 = self.serve2 = None
        elif self.has_starting_price and not {"by", "player1", "player2"} & self.model_fields_set:
            self.by, self.price_tour, self.tour = CalculatorInput.PRICE, self.tour or Tour.ATP, None
        if "player1" not in self.model_fields_set:
            self.player1 = _select_opponent(ratings, self.player2, self.tour)
        if "player2" not in self.model_fields_set:
            self.player2 = _select_opponent(ratings, self.player1, self.tour)
        self.player1 = replace_id_with_name(ratings, self.player1)
        self.player2 = replace_id_with_name(ratings, self.player2)
        self.format, self.best_of = resolve_format(self.format, self.best_of).code, None

    def build_request(self) -> CalculatorRequest:
        """Return the request without the fields that `by` hides."""
        update: dict[str, object] = {}
        if self.by is CalculatorInput.SERVES:
            update = dict.fromkeys(StartingPrice.model_fields, "")
            update["serve1"] = parse_percent(self.percent1, "percent1")
            update["serve2"] = parse_percent(self.percent2, "percent2")
        elif self.by is CalculatorInput.PRICE:
            update = {"player1": "", "player2": "", "tour": self.price_tour}
        return self.model_copy(update=update)


@router.get("/calculator")
def get_calculator_page(
    request: Request, reader: DashboardReaderDep, form: Annotated[CalculatorForm, Query()]
) -> Response:
    calculation = input_error = None
    try:
        form.fill_omitted_fields(reader.ratings)
        if form.by is not CalculatorInput.PRICE or form.has_starting_price:
            calculation = run_calculator(reader, form.build_request())
    except InputError as error:
        input_error = error
    format_names = dict(FORMAT_NAMES)
    if form.format:
        format_names.setdefault(form.format, form.format)
    context: dict[str, Any] = {
        "form": form,
        "format_choices": format_names.items(),
        "model": form.model or reader.settings.model,
        "error": input_error,
        "calculation": calculation,
    }
    if calculation is None:
        return render_page(request, "calculator.html", **context)
    full_names = [player.name for player in calculation.players] or PLACEHOLDER_NAMES
    names = get_short_names(*full_names)
    return render_page(
        request,
        "calculator.html",
        full_names=full_names,
        names=names,
        market_tables=build_market_tables(calculation.outlook, form.markets, names),
        heat_map_figure=build_heat_map_figure(calculation.heat_map, calculation.outlook, names[0]),
        total_games_figure=build_total_games_figure(calculation.outlook.total_games),
        **context,
    )


def _select_opponent(ratings: RatingSet, player_reference: str, tour: Tour | None) -> str:
    """Return the name of the top-rated other player of the referenced player's tour."""
    player_id = None
    with suppress(InputError):  # The calculation reports an empty or unknown name.
        player = ratings.find_player(player_reference, tour)
        player_id, tour = player.id, player.tour
    top_players = search_players(ratings, "", tour or Tour.ATP, 2).players
    return next(top_player.name for top_player in top_players if top_player.id != player_id)
