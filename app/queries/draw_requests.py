"""A draw in a request: forecast it, or resolve it to the tournament to store."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from app.identity.overrides import load_overrides
from app.queries.draws import (
    DrawForecast,
    DrawForecastRequest,
    DrawRequest,
    forecast_draw,
    resolve_draw,
)
from app.queries.reader import Reader
from app.ratings.historical import HistoricalRatings
from app.tournaments.resolving import infer_start_date
from app.tournaments.store import find_tournament
from app.tournaments.tournament import Tournament
from models.errors import InputError

# Anyone can request a forecast, so at most one thread of them competes with the writer.
_FORECAST_EXECUTOR = ThreadPoolExecutor(1, "draw-forecast")


async def forecast_request(
    reader: Reader, historical: HistoricalRatings, request: DrawForecastRequest
) -> DrawForecast:
    """Forecast a draw without storing it. A past date uses the ratings of that time."""
    ratings, today = reader.ratings, datetime.now(UTC).date()
    run_in_worker = partial(asyncio.get_running_loop().run_in_executor, _FORECAST_EXECUTOR)
    tournament = await run_in_worker(_resolve_request, reader, request)
    if tournament.starts_on < today:
        try:
            ratings = await historical.load_rating_set(
                ratings, tournament.tour, tournament.starts_on
            )
        except InputError as error:
            raise InputError(str(error), "date") from None
    return await run_in_worker(forecast_draw, ratings, reader.settings, tournament, request.model)


def resolve_user_tournament(reader: Reader, tournament_id: str, request: DrawRequest) -> Tournament:
    """Return the tournament with the user's draw. Omitted fields retain their stored values."""
    with reader.database.read() as connection:
        stored = find_tournament(connection, tournament_id)
    if stored is None:
        tournament = _resolve_request(reader, request)
        conditions = replace(tournament.conditions, tournament=tournament.name or tournament_id)
        is_simulated = reader.runtime.is_playback
        tournament = replace(
            tournament, id=tournament_id, conditions=conditions, is_simulated=is_simulated
        )
        if request.date:
            return tournament
        with reader.database.read() as connection:
            return replace(
                tournament, starts_on=infer_start_date(connection, reader.ratings, tournament)
            )
    if request.tour not in (None, stored.tour):
        raise InputError(f"{tournament_id} is on the {stored.tour.upper()} tour", "tour")
    given = request.model_dump(exclude_none=True)
    if surface := request.surface or request.parse_sheet().surface:
        given["surface"] = surface
    defaults: dict[str, object] = {"tour": stored.tour, "date": stored.starts_on}
    if request.name in (None, stored.name):
        given.pop("name", None)
        conditions = stored.conditions
        defaults |= {
            "name": stored.name,
            "surface": conditions.surface,
            "indoor": conditions.indoor,
        }
        defaults["best_of"] = conditions.format.best_of
    tournament = _resolve_request(reader, request.model_copy(update=defaults | given))
    if given.keys().isdisjoint(("name", "surface", "indoor", "best_of")):
        tournament = replace(tournament, conditions=stored.conditions)
    return replace(tournament, id=tournament_id, is_simulated=stored.is_simulated)


def _resolve_request(reader: Reader, request: DrawRequest) -> Tournament:
    with reader.database.read() as connection:
        overrides = load_overrides(connection)
    today = datetime.now(UTC).date()
    return resolve_draw(reader.ratings, overrides, request.parse_sheet(), request, today)
