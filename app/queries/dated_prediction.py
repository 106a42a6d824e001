"""A forecast for a given date, which uses no result from that date or later."""

import asyncio
from datetime import date, timedelta

from pydantic import Field

from app.queries.prediction import PredictionRequest, resolve_request
from app.queries.reader import Reader
from app.ratings.historical import HistoricalRatings
from app.ratings.rating_set import RatingSet
from models.errors import InputError

MAX_DAYS_AHEAD = 366


class DatedPredictionRequest(PredictionRequest):
    on: date | None = Field(
        None,
        description="The date of the match; today by default. A past date needs imported results, "
        "uses the events that started more than 14 days before it, and can take several seconds.",
    )


async def load_prediction_inputs(
    reader: Reader, historical: HistoricalRatings, request: DatedPredictionRequest, today: date
) -> tuple[RatingSet, PredictionRequest, date]:
    """Return the ratings, the request and the match date for `predict_match`."""
    ratings, settings, match_date = reader.ratings, reader.settings, request.on or today
    if match_date > today + timedelta(days=MAX_DAYS_AHEAD):
        raise InputError(f"on must be at most {MAX_DAYS_AHEAD} days ahead, got {match_date}", "on")
    if match_date < today:
        # Validate the request before the rebuild.
        resolved = await asyncio.to_thread(resolve_request, ratings, request, settings, today)
        player1, player2 = resolved.players
        ratings = await historical.load_rating_set(ratings, player1.tour, match_date)
        for player in resolved.players:
            if ratings.get_player(player.id) is None:
                raise InputError(f"{player.name} had no rating on {match_date}", "on")
        request = request.model_copy(update={"player1": player1.id, "player2": player2.id})
    return ratings, request, match_date
