"""The comparison of any two players: their meetings, statistics, ratings and price."""

from datetime import UTC, datetime

from pydantic import BaseModel, Field

from app.queries.fields import PlayerReference, PlayerTour
from app.queries.match_search import MAX_PAGE_SIZE
from app.queries.player_statistics import PlayerStatistics, WinLossRecord, load_player_statistics
from app.queries.players import PlayerView, RatingHistory, build_player_view, build_rating_history
from app.queries.prediction import PredictionRequest, resolve_request
from app.queries.reader import Reader
from app.queries.results import ResultFilter, ResultView, list_results
from models.domain.formatting import RATINGS_OUTDATED_DESCRIPTION
from models.domain.results import Outcome
from models.inplay.forecast import compute_opening_probability
from models.tennis.types import Surface


class HeadToHeadRequest(BaseModel):
    player1: PlayerReference = Field(examples=["Sinner"])
    player2: PlayerReference = Field(examples=["Alcaraz"])
    tour: PlayerTour = None


class PlayerComparison(BaseModel):
    """Walkovers are excluded."""

    players: list[PlayerView]
    wins: WinLossRecord = Field(description="Each player's wins.", examples=[[6, 10]])
    wins_by_surface: dict[Surface, WinLossRecord]
    meetings: list[ResultView] = Field(description="Newest first.")
    statistics: list[PlayerStatistics] = Field(description="Each player's, in their meetings.")
    histories: list[RatingHistory]
    probabilities: dict[Surface, float] = Field(
        description="Player 1's today, in an outdoor best of three."
    )
    ratings_outdated: bool = Field(description=RATINGS_OUTDATED_DESCRIPTION)


def compare_players(reader: Reader, request: HeadToHeadRequest) -> PlayerComparison:
    ratings, settings, today = reader.ratings, reader.settings, datetime.now(UTC).date()
    resolved_by_surface = {
        surface: resolve_request(
            ratings, PredictionRequest(**request.model_dump(), surface=surface), settings, today
        )
        for surface in Surface
    }
    players = first, second = resolved_by_surface[Surface.HARD].players
    filters = [
        ResultFilter(player_id=player.id, opponent_id=opponent.id)
        for player, opponent in ((first, second), (second, first))
    ]
    statistics = [load_player_statistics(reader, result_filter) for result_filter in filters]
    meetings = list_results(reader, filters[0], MAX_PAGE_SIZE).results
    return PlayerComparison(
        players=[
            build_player_view(ratings, ratings.get_player(player.id) or player)
            for player in players
        ],
        wins=(statistics[0].wins, statistics[0].losses),
        wins_by_surface=statistics[0].by_surface,
        meetings=[meeting for meeting in meetings if meeting.outcome is not Outcome.WALKOVER],
        statistics=statistics,
        histories=[build_rating_history(ratings, player) for player in players],
        probabilities={
            surface: compute_opening_probability(resolved.prior)
            for surface, resolved in resolved_by_surface.items()
        },
        ratings_outdated=ratings.is_outdated(first.tour, today, settings.max_ratings_days),
    )
