"""Prices for hypothetical matches: from fixed serve probabilities, or stepped point by point."""

from datetime import UTC, date, datetime

import numpy as np
from pydantic import BaseModel, Field

from app.matches.views import ScoreboardView, build_scoreboard_fields
from app.queries.fields import (
    BestOf,
    FormatText,
    OptionalModel,
    OptionalServer,
    PlayerReference,
    PlayerTour,
    ScoreText,
    ServeProbability,
    ServerNumber,
    resolve_format,
)
from app.queries.outlook import OutlookView, build_outlook_view
from app.queries.players import PlayerView, build_player_view
from app.queries.prediction import PredictionRequest, ResolvedRequest, resolve_request
from app.queries.reader import Reader
from app.queries.starting_price import StartingPrice
from app.ratings.rating_set import RatingSet
from app.settings import Settings
from models.domain.formatting import RATINGS_OUTDATED_DESCRIPTION
from models.domain.prior import Evidence
from models.errors import InputError
from models.inplay.forecast import get_inplay_model
from models.inplay.outlook import Outlook, compute_fixed_serve_outlook, compute_outlook
from models.inplay.state import PlayState, apply_point
from models.solver.numerics import Floats
from models.solver.probabilities import compute_match_probabilities, compute_win_probabilities
from models.tennis.formats import MatchFormat
from models.tennis.notation import MAX_COUNT, format_score, parse_score, parse_side
from models.tennis.scoring import Score, get_match_winner
from models.tennis.types import Side, Surface

MAX_POINT_COUNT = 1000
HEAT_MAP_STEP, HEAT_MAP_STEP_COUNT = 0.025, 18
HEAT_MAP_FIRST_SERVE, HEAT_MAP_FIRST_RETURN = 0.40, 0.15


class PriceRequest(BaseModel):
    """A score with two fixed serve probabilities."""

    serve1: ServeProbability = Field(examples=[0.66])
    serve2: ServeProbability = Field(examples=[0.62])
    best_of: BestOf = None
    format: FormatText | None = None
    score: ScoreText = ""
    server: OptionalServer = None


class CalculatorRequest(StartingPrice):
    """Two players, a starting price, both, or two serve probabilities; and the points to play."""

    player1: PlayerReference = ""
    player2: PlayerReference = ""
    tour: PlayerTour = None
    surface: Surface = Surface.HARD
    indoor: bool = False
    model: OptionalModel = None
    serve1: ServeProbability | None = Field(None, description="With `serve2`, replaces players.")
    serve2: ServeProbability | None = None
    best_of: BestOf = None
    format: FormatText | None = None
    score: ScoreText = ""
    server: ServerNumber = 1
    points: str = Field(
        "",
        max_length=MAX_POINT_COUNT,
        pattern="^[12]*$",
        description="The winner of each point after `score`, as in `1121`. The model uses these "
        "points as evidence.",
    )


class ExactPrice(BaseModel):
    """Player 1's win probabilities, unrounded."""

    match: float = Field(examples=[0.9311])
    set: float = Field(examples=[0.8172])
    game: float = Field(description="For the current game or tiebreak.", examples=[0.9043])


class HeatMap(BaseModel):
    """Player 1's match probability at this score, over a grid of their point probabilities."""

    serves: list[float] = Field(description="Columns: probabilities of winning a point on serve.")
    returns: list[float] = Field(description="Rows: probabilities of winning a point on return.")
    match: list[list[float]]


class CalculatorOutlook(BaseModel):
    format: str = Field(examples=["SET3-S:6/TB7"])
    score: str = Field(examples=["6-4 3-2 30-15"])
    server: Side | None
    outlook: OutlookView
    heat_map: HeatMap


class Calculation(BaseModel):
    players: list[PlayerView] = Field(description="Empty unless players were named.")
    ratings_outdated: bool = Field(description=RATINGS_OUTDATED_DESCRIPTION)
    format: str = Field(examples=["SET3-S:6/TB7"])
    points: str = Field(description="The points up to the end of the match.", examples=["1121"])
    score: str = Field(description="The score after `points`.", examples=["6-4 3-2 40-15"])
    scoreboard: ScoreboardView
    server: Side | None
    winner: Side | None
    outlook: OutlookView
    heat_map: HeatMap


def compute_exact_price(request: PriceRequest) -> ExactPrice:
    probabilities = compute_win_probabilities(
        request.serve1, request.serve2, *_parse_position(request)
    )
    return ExactPrice(match=probabilities.match, set=probabilities.set, game=probabilities.game)


def build_calculator_outlook(request: PriceRequest) -> CalculatorOutlook:
    match_format, score, server = _parse_position(request)
    outlook = compute_fixed_serve_outlook(
        request.serve1, request.serve2, match_format, score, server
    )
    return CalculatorOutlook(
        format=match_format.code,
        score=format_score(score, match_format),
        server=server,
        outlook=build_outlook_view(outlook, match_format),
        heat_map=_compute_heat_map(outlook, match_format, score, server),
    )


def run_calculator(reader: Reader, request: CalculatorRequest) -> Calculation:
    ratings, today = reader.ratings, datetime.now(UTC).date()
    match_format = resolve_format(request.format, request.best_of)
    if (request.serve1 is None) != (request.serve2 is None):
        missing_field = "serve1" if request.serve1 is None else "serve2"
        raise InputError("serve1 and serve2 must be given together", missing_field)
    if request.serve1 is not None and request.serve2 is not None:
        if request.has_starting_price:
            raise InputError("give either serve probabilities or a starting price", "serve1")
        players: list[PlayerView] = []
        _, score, server = _parse_position(request)
        initial_state = PlayState(score, server, Evidence())
        state, points = _apply_points(initial_state, request.points, match_format)
        outlook = compute_fixed_serve_outlook(
            request.serve1, request.serve2, match_format, state.score, state.server
        )
    else:
        resolved = _resolve_calculator_request(ratings, request, reader.settings, today)
        players = [
            build_player_view(ratings, ratings.get_player(player.id) or player)
            for player in resolved.players
        ]
        state, points = _apply_points(resolved.state, request.points, match_format)
        model = get_inplay_model(resolved.prior, match_format, reader.settings.parameter_store)
        outlook = compute_outlook(model, state)
    winner = get_match_winner(state.score, match_format)
    return Calculation(
        players=players,
        ratings_outdated=any(
            ratings.is_outdated(player.tour, today, reader.settings.max_ratings_days)
            for player in players
        ),
        format=match_format.code,
        points=points,
        score=format_score(state.score, match_format),
        scoreboard=ScoreboardView(
            **build_scoreboard_fields(state.score, state.server, match_format, winner is None)
        ),
        server=None if winner else state.server,
        winner=winner,
        outlook=build_outlook_view(outlook, match_format),
        heat_map=_compute_heat_map(outlook, match_format, state.score, state.server),
    )


def _parse_position(
    request: PriceRequest | CalculatorRequest,
) -> tuple[MatchFormat, Score, Side | None]:
    match_format = resolve_format(request.format, request.best_of)
    score = parse_score(request.score, match_format)
    return match_format, score, parse_side(request.server, "server")


def _resolve_calculator_request(
    ratings: RatingSet, request: CalculatorRequest, settings: Settings, today: date
) -> ResolvedRequest:
    has_players = bool((request.player1 + request.player2).strip())
    if has_players or not request.has_starting_price:
        for field, name in ("player1", request.player1), ("player2", request.player2):
            if not name.strip():
                raise InputError(
                    "two players, a starting price or two serve probabilities are required", field
                )
    fields = request.model_dump(include=set(PredictionRequest.model_fields))
    return resolve_request(ratings, PredictionRequest(**fields), settings, today, has_players)


def _apply_points(
    state: PlayState, points: str, match_format: MatchFormat
) -> tuple[PlayState, str]:
    """Return the final state, and `points` truncated at the end of the match."""
    for index, winner in enumerate(points):
        if get_match_winner(state.score, match_format):
            return state, points[:index]
        state = apply_point(1 if winner == "1" else 2, state, match_format)
        if max(*state.score.games, *(state.score.points or (0, 0))) > MAX_COUNT:
            raise InputError(f"a set or tiebreak score must not exceed {MAX_COUNT}", "points")
    return state, points


def _compute_heat_map(
    outlook: Outlook, match_format: MatchFormat, score: Score, server: Side | None
) -> HeatMap:
    serve_axis = _build_heat_map_axis(HEAT_MAP_FIRST_SERVE, outlook.serving[0].now)
    return_axis = _build_heat_map_axis(HEAT_MAP_FIRST_RETURN, 1 - outlook.serving[1].now)
    serves, returns = np.meshgrid(serve_axis, return_axis)
    probabilities = compute_match_probabilities(serves, 1 - returns, match_format, score, server)
    return HeatMap(
        serves=serve_axis.tolist(), returns=return_axis.tolist(), match=probabilities.tolist()
    )


def _build_heat_map_axis(first: float, included: float) -> Floats:
    """Return the usual axis from `first`, shifted if necessary so that it covers `included`."""
    nearest_index = round(included / HEAT_MAP_STEP)
    start = round(first / HEAT_MAP_STEP)
    start = min(max(start, nearest_index - HEAT_MAP_STEP_COUNT), nearest_index)
    axis = np.arange(start, start + HEAT_MAP_STEP_COUNT + 1) * HEAT_MAP_STEP
    # If neither player can lose a point on serve, a set has no end.
    return axis.round(3).clip(0.001, 0.999)
