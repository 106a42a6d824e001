"""A forecast for two named players.

`netcord predict` imports this module, so its imports affect that command's start-up time.
"""

from contextlib import suppress
from datetime import date
from typing import NamedTuple

from pydantic import BaseModel, Field

from app.queries.fields import (
    BestOf,
    FormatText,
    OfficialRank,
    OptionalModel,
    OptionalServer,
    PlayerReference,
    PlayerTour,
    ScoreText,
    resolve_format,
)
from app.queries.starting_price import StartingPrice
from app.ratings.rating_set import RatingSet
from app.settings import Settings
from models.domain.formatting import ADVANCE_PROBABILITY_DESCRIPTION, RATINGS_OUTDATED_DESCRIPTION
from models.domain.observation import MatchConditions
from models.domain.prior import Prior
from models.domain.results import Player
from models.errors import InputError
from models.inplay.forecast import build_average_prior, compute_opening_price, get_inplay_model
from models.inplay.outlook import Outlook, compute_outlook
from models.inplay.state import PlayState, infer_evidence
from models.ratings.history import RATING_CATEGORIES
from models.ratings.ranking import compute_current_ratings
from models.tennis.formats import MatchFormat, get_default_format
from models.tennis.notation import format_score, parse_score, parse_side
from models.tennis.types import Level, ModelName, Side, Surface, Tour


class PredictionRequest(StartingPrice):
    player1: PlayerReference = Field(examples=["Sinner"])
    player2: PlayerReference = Field(examples=["Alcaraz"])
    tour: PlayerTour = None
    surface: Surface = Surface.HARD
    indoor: bool = False
    best_of: BestOf = None
    format: FormatText | None = None
    score: ScoreText = ""
    server: OptionalServer = None
    model: OptionalModel = None


class ResolvedRequest(NamedTuple):
    players: tuple[Player, ...]
    """Empty for unnamed players."""
    prior: Prior
    match_format: MatchFormat
    state: PlayState


class PredictedPlayer(BaseModel):
    id: str = Field(examples=["atp-jannik-sinner"])
    name: str = Field(examples=["Jannik Sinner"])
    country: str | None = Field(examples=["ITA"])
    rank: OfficialRank
    rating: int = Field(
        description="The player's strength on this surface in the `netcord` model, or the Elo "
        "rating if the model is `elo`.",
        examples=[2290],
    )
    last_played: date | None


class Prediction(BaseModel):
    tour: Tour
    players: tuple[PredictedPlayer, PredictedPlayer]
    surface: Surface
    indoor: bool
    format: str = Field(description="An ITF TODS code.", examples=["SET3-S:6/TB7"])
    format_name: str = Field(examples=["Best of 3"])
    score: str = Field(examples=["6-4 3-2 30-15"])
    server: Side | None
    model: ModelName
    model_version: str = Field(examples=["netcord-2/2023"])
    ratings_as_of: date
    ratings_outdated: bool = Field(description=RATINGS_OUTDATED_DESCRIPTION)
    probability: float = Field(description="Player 1's match win probability.", examples=[0.88])
    low: float = Field(description="The lower quartile of `probability`.", examples=[0.78])
    high: float = Field(description="The upper quartile of `probability`.", examples=[0.95])
    advance_probability: float = Field(description=ADVANCE_PROBABILITY_DESCRIPTION, examples=[0.87])
    retirement_probabilities: tuple[float, float] = Field(
        description="Each player's probability of retiring, before the first point.",
        examples=[[0.012, 0.018]],
    )
    pre_match: float = Field(description="The probability before the first point.", examples=[0.55])
    set: float = Field(description="Player 1's probability for the current set.", examples=[0.74])
    game: float = Field(description="Player 1's probability for the current game.", examples=[0.89])
    parts: dict[str, float] = Field(
        description="Contributions that sum to `probability` minus 0.5.",
        examples=[{"ratings": 0.08, "surface": -0.03, "score": 0.32, "serving": 0.01}],
    )


def resolve_request(
    ratings: RatingSet,
    request: PredictionRequest,
    settings: Settings,
    match_date: date,
    has_players: bool = True,
) -> ResolvedRequest:
    """If `has_players` is False, the request's starting price applies to an average match."""
    match_format = resolve_format(request.format, request.best_of)
    score = parse_score(request.score, match_format)
    server = parse_side(request.server, "server")
    # Five full sets imply a Grand Slam. Any other format is treated as a regular tour match.
    is_slam = match_format.best_of == 5 and match_format.regular == get_default_format(5).regular
    level = Level.SLAM if is_slam else Level.TOUR
    conditions = MatchConditions("", level, request.surface, request.indoor, match_format)
    model = request.model or settings.model
    players: tuple[Player, ...] = ()
    if has_players:
        players = first, second = _resolve_players(ratings, request)
        prior = ratings.compute_prior(
            model, first.tour, first.id, second.id, conditions, match_date
        )
    else:
        tour = request.tour or Tour.ATP
        prior = ratings.compute_prior(model, tour, None, None, conditions, match_date)
        prior = build_average_prior(prior, settings.parameter_store)
    prior = request.apply_starting_price(prior, match_format, settings.parameter_store)
    state = PlayState(score, server, infer_evidence(score, server, match_format))
    return ResolvedRequest(players, prior, match_format, state)


def predict_match(
    ratings: RatingSet, request: PredictionRequest, settings: Settings, match_date: date
) -> Prediction:
    return predict_with_outlook(ratings, request, settings, match_date)[0]


def predict_with_outlook(
    ratings: RatingSet, request: PredictionRequest, settings: Settings, match_date: date
) -> tuple[Prediction, Outlook]:
    (player1, player2), prior, match_format, state = resolve_request(
        ratings, request, settings, match_date
    )
    outlook = compute_outlook(
        get_inplay_model(prior, match_format, settings.parameter_store), state
    )
    prediction = Prediction(
        tour=player1.tour,
        players=(
            _build_predicted_player(ratings, player1, request.surface, prior.model, match_date),
            _build_predicted_player(ratings, player2, request.surface, prior.model, match_date),
        ),
        surface=request.surface,
        indoor=request.indoor,
        format=match_format.code,
        format_name=match_format.name,
        score=format_score(state.score, match_format),
        server=state.server,
        model=prior.model,
        model_version=prior.version,
        ratings_as_of=ratings.get_effective_date(player1.tour),
        ratings_outdated=ratings.is_outdated(player1.tour, match_date, settings.max_ratings_days),
        probability=outlook.price.probability,
        low=outlook.price.low,
        high=outlook.price.high,
        advance_probability=outlook.advance_probability,
        retirement_probabilities=prior.retirement_probabilities,
        pre_match=compute_opening_price(prior, match_format, settings.parameter_store).probability,
        set=outlook.set,
        game=outlook.game,
        parts=outlook.explanation,
    )
    return prediction, outlook


def _resolve_players(ratings: RatingSet, request: PredictionRequest) -> tuple[Player, Player]:
    """Resolve both names. A name that exists in both tours is looked up in the opponent's tour."""
    names = {"player1": request.player1, "player2": request.player2}
    players: dict[str, Player] = {}
    for field, name in names.items():
        with suppress(InputError):
            players[field] = ratings.find_player(name, request.tour)
    tour = request.tour or next((player.tour for player in players.values()), None)
    for field, name in names.items():
        try:
            players[field] = players.get(field) or ratings.find_player(name, tour)
        except InputError as error:
            raise InputError(str(error), field) from None
    player1, player2 = players["player1"], players["player2"]
    if player1.tour is not player2.tour:
        raise InputError(
            f"{player1.name} ({player1.tour.upper()}) and {player2.name} ({player2.tour.upper()}) "
            "are on different tours, whose ratings cannot be compared",
            "player2",
        )
    if player1.id == player2.id:
        raise InputError(f"both players are {player1.name}", "player2")
    return player1, player2


def _build_predicted_player(
    ratings: RatingSet, indexed_player: Player, surface: Surface, model: ModelName, match_date: date
) -> PredictedPlayer:
    tour_ratings = ratings.get_tour_ratings(indexed_player.tour)
    player = tour_ratings.players[indexed_player.id]
    state, category_index = tour_ratings.state, RATING_CATEGORIES.index(surface)
    player_index = state.player_indexes[player.id]
    if model is ModelName.ELO:
        rating = tour_ratings.get_player_history(player_index)[-1]["elo"][category_index]
    else:
        [rating] = compute_current_ratings(
            state,
            tour_ratings.parameters,
            tour_ratings.get_active_rows(),
            [player_index],
            category_index - 1,
            match_date,
        )
    return PredictedPlayer(
        id=player.id,
        name=player.name,
        country=player.country,
        rank=tour_ratings.get_official_rank(player.id),
        rating=round(rating),
        last_played=player.last_played,
    )
