"""The forecast of a draw that a user gives, for the API, the pages and `netcord draw`."""

import datetime
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from app.identity.overrides import Overrides
from app.queries.fields import OptionalModel, PlayerTour, RequestBody, VisibleText
from app.ratings.rating_set import RatingSet
from app.settings import Settings
from app.storage.tables.tournaments import USER_SOURCE
from app.tournaments.forecast import TournamentForecast, compute_forecast
from app.tournaments.progress import compute_progress
from app.tournaments.resolving import infer_tour, resolve_typed_entries
from app.tournaments.tournament import Tournament
from models.domain.formatting import RATINGS_OUTDATED_DESCRIPTION, format_probability
from models.domain.observation import MatchConditions, TournamentInfo
from models.errors import InputError
from models.names.spelling import MAX_NAME_LENGTH
from models.ratings.freshness import are_ratings_outdated
from models.tennis.formats import get_default_format
from models.tennis.types import Level, ModelName, Surface, Tour
from models.tournament.draw import DrawEntry, DrawSheet, get_round_names
from scrapers.files.draws import parse_draw_names, parse_draw_text

UNPLACED_NAME = "Qualifier"
MAX_DAYS_AHEAD = 366
MIN_DATE = datetime.date(1968, 1, 1)


class DrawOptions(RequestBody):
    """What the draw's own text may also state. A field that is given takes precedence."""

    tour: PlayerTour = None
    name: Annotated[str, Field(max_length=MAX_NAME_LENGTH), VisibleText] | None = Field(
        None,
        description="The event. A known one gives the level, surface, format and host country.",
        examples=["Wimbledon"],
    )
    surface: Surface | None = Field(None, description="Defaults to the event's, or else hard.")
    indoor: bool | None = None
    best_of: Literal[3, 5] | None = Field(None, description="Defaults to the event's, or else 3.")
    date: datetime.date | None = Field(
        None, description="The first day of the main draw; today by default."
    )


class DrawRequest(DrawOptions):
    draw: str | list[str] = Field(
        description="The names in bracket order, with `Bye` and `Qualifier` where they apply: as a "
        "list, as one name per line, or as CSV with a `player` column.",
        examples=[["Sinner", "Bye", "Qualifier", "Alcaraz"]],
    )

    def parse_sheet(self) -> DrawSheet:
        if isinstance(self.draw, str):
            return parse_draw_text(self.draw)
        return parse_draw_names(self.draw)


class DrawForecastRequest(DrawRequest):
    model: OptionalModel = None


class DrawPlayer(BaseModel):
    position: int = Field(description="From 1, in bracket order. A bye is not listed.")
    id: str | None = Field(
        description="Null for an unrated player or an unplaced qualifier.",
        examples=["atp-jannik-sinner"],
    )
    name: str = Field(examples=["Jannik Sinner"])
    country: str | None = Field(examples=["ITA"])
    seed: int | None
    entry: str | None = Field(description="Such as Q, WC or LL.")
    unplaced: bool = Field(description="A qualifier whose name is not known yet.")
    probabilities: list[float] = Field(
        description="Of reaching each of `rounds`.", examples=[[1, 0.91, 0.55]]
    )


class DrawForecast(BaseModel):
    tour: Tour
    surface: Surface
    indoor: bool
    format: str = Field(description="An ITF TODS code.", examples=["SET3-S:6/TB7"])
    format_name: str = Field(examples=["Best of 3"])
    assumed: list[str] = Field(
        description="Which of level, surface, indoor and format are estimates.", examples=[[]]
    )
    model: ModelName
    ratings_as_of: datetime.date
    ratings_outdated: bool = Field(description=RATINGS_OUTDATED_DESCRIPTION)
    rounds: list[str] = Field(description="`W` is the title.", examples=[["SF", "F", "W"]])
    players: list[DrawPlayer]


def resolve_draw(
    ratings: RatingSet,
    overrides: Overrides,
    sheet: DrawSheet,
    options: DrawOptions,
    today: datetime.date,
) -> Tournament:
    """Return a user's draw as a tournament without an id. Raise InputError if it is invalid."""
    starts_on = options.date or today
    last_date = today + datetime.timedelta(days=MAX_DAYS_AHEAD)
    if not MIN_DATE <= starts_on <= last_date:
        raise InputError(f"date must be from {MIN_DATE} to {last_date}, got {starts_on}", "date")
    tour = options.tour or sheet.tour or infer_tour(ratings, sheet.entries)
    surface, match_format = options.surface or sheet.surface, None
    if options.best_of:
        match_format = get_default_format(options.best_of)
    if name := options.name or sheet.event:
        first_round = get_round_names(len(sheet.entries))[0]
        info = TournamentInfo(name, round=first_round, surface=surface, indoor=options.indoor)
        conditions = overrides.resolve_conditions(ratings.calendar, info, tour, starts_on)
        if "level" in conditions.assumed:
            # A user's name denotes the event even if it is played in another month.
            event_date = ratings.calendar.find_latest_start(name, tour, starts_on) or starts_on
            conditions = overrides.resolve_conditions(ratings.calendar, info, tour, event_date)
        if match_format and match_format.best_of != conditions.format.best_of:
            conditions = replace(conditions, format=match_format)
        if conditions.format.regular != get_default_format(3).regular:
            raise InputError(f"a draw cannot be forecast in {conditions.format.name}", "name")
    else:
        # As in a forecast of one match, five sets imply a Grand Slam.
        level = Level.SLAM if options.best_of == 5 else Level.TOUR
        match_format = match_format or get_default_format(3)
        indoor = bool(options.indoor)
        conditions = MatchConditions("", level, surface or Surface.HARD, indoor, match_format)
    entries = resolve_typed_entries(ratings, sheet.entries, tour)
    return Tournament("", tour, replace(conditions, round=None), starts_on, entries, USER_SOURCE)


def forecast_draw(
    ratings: RatingSet, settings: Settings, tournament: Tournament, model: ModelName | None
) -> DrawForecast:
    """Forecast a draw from its own results, ignoring the board."""
    progress = compute_progress(tournament, ())
    forecast = compute_forecast(ratings, model or settings.model, tournament, progress)
    return _build_draw_forecast(
        forecast, settings, min(tournament.starts_on, datetime.datetime.now(datetime.UTC).date())
    )


def _build_draw_forecast(
    forecast: TournamentForecast, settings: Settings, as_of_date: datetime.date
) -> DrawForecast:
    tour, conditions = forecast.tournament.tour, forecast.tournament.conditions
    entries = forecast.progress.entries
    return DrawForecast(
        tour=tour,
        surface=conditions.surface,
        indoor=conditions.indoor,
        format=conditions.format.code,
        format_name=conditions.format.name,
        assumed=list(conditions.assumed),
        model=forecast.model,
        ratings_as_of=forecast.ratings_as_of,
        ratings_outdated=are_ratings_outdated(
            tour, forecast.ratings_as_of, as_of_date, settings.max_ratings_days
        ),
        rounds=list(get_round_names(len(entries))),
        players=build_draw_players(entries, forecast.reach.tolist()),
    )


def build_draw_players(
    entries: Sequence[DrawEntry], reach: Sequence[list[float]]
) -> list[DrawPlayer]:
    return [
        build_draw_player(index, entry, reach[index])
        for index, entry in enumerate(entries)
        if not entry.is_bye
    ]


def build_draw_player(index: int, entry: DrawEntry, probabilities: list[float]) -> DrawPlayer:
    return DrawPlayer(
        position=index + 1,
        id=entry.player_id,
        name=entry.name or UNPLACED_NAME,
        country=entry.country,
        seed=entry.seed,
        entry=entry.entry_code,
        unplaced=entry.is_unplaced,
        probabilities=probabilities,
    )


def format_round_probability(probability: float) -> str:
    """Format the probability of reaching a round: `yes` or `-` if it is decided."""
    return {0.0: "-", 1.0: "yes"}.get(probability) or format_probability(probability, 1)
