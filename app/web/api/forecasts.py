"""Routes that compute prices on request."""

from collections.abc import Callable
from datetime import UTC, date, datetime
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from app.queries.calculator import (
    Calculation,
    CalculatorOutlook,
    CalculatorRequest,
    ExactPrice,
    PriceRequest,
    build_calculator_outlook,
    compute_exact_price,
    run_calculator,
)
from app.queries.card import CARD_CSV_HEADER, Card, CardRequest, list_card_csv_rows, load_card
from app.queries.dated_prediction import DatedPredictionRequest, load_prediction_inputs
from app.queries.outlook import MatchOutlook, MatchOutlookRequest, build_match_outlook
from app.queries.prediction import Prediction, PredictionRequest, predict_match
from app.queries.prediction_outlook import PredictionOutlook, predict_outlook
from app.queries.reader import Reader
from app.ratings.rating_set import RatingSet
from app.settings import Settings
from app.web.dependencies import ReaderDep
from app.web.responses import CSV_ROUTE_OPTIONS, build_csv_response

router = APIRouter()


@router.get("/price", tags=["forecasts"], summary="Compute exact prices from serve probabilities")
async def get_price(request: Annotated[PriceRequest, Query()]) -> ExactPrice:
    return compute_exact_price(request)


@router.get(
    "/price/outlook",
    tags=["outlook"],
    summary="Compute an outlook and a heat map from serve probabilities",
)
def get_calculator_outlook(request: Annotated[PriceRequest, Query()]) -> CalculatorOutlook:
    return build_calculator_outlook(request)


@router.get("/predict", tags=["ratings"], summary="Predict a match of two players at any score")
async def get_prediction(
    reader: ReaderDep, request: Request, query: Annotated[DatedPredictionRequest, Query()]
) -> Prediction:
    return await _run_prediction(predict_match, reader, request, query)


@router.get("/predict/outlook", tags=["outlook"], summary="Predict a match, with every market")
async def get_prediction_outlook(
    reader: ReaderDep, request: Request, query: Annotated[DatedPredictionRequest, Query()]
) -> PredictionOutlook:
    return await _run_prediction(predict_outlook, reader, request, query)


@router.get("/calculator", tags=["outlook"], summary="Price any match after a sequence of points")
def get_calculation(
    reader: ReaderDep, request: Annotated[CalculatorRequest, Query()]
) -> Calculation:
    return run_calculator(reader, request)


@router.get(
    "/matches/{match_id}/outlook",
    tags=["outlook"],
    summary="Get a match's derived prices and the explanation of its price",
)
def get_match_outlook(
    reader: ReaderDep, match_id: str, request: Annotated[MatchOutlookRequest, Query()]
) -> MatchOutlook:
    match = reader.load_match(match_id)
    return build_match_outlook(match, request, reader.settings.parameter_store)


@router.get(
    "/card", tags=["outlook"], summary="Price the main markets of today's and tomorrow's matches"
)
def get_card(reader: ReaderDep, request: Annotated[CardRequest, Query()]) -> Card:
    """Lists the matches in play, and those scheduled up to the end of tomorrow in UTC."""
    return load_card(reader, request)


@router.get("/card.csv", tags=["outlook"], summary="Export the card as CSV", **CSV_ROUTE_OPTIONS)
def get_card_csv(reader: ReaderDep, request: Annotated[CardRequest, Query()]) -> Response:
    rows = list_card_csv_rows(load_card(reader, request))
    return build_csv_response("netcord-card.csv", CARD_CSV_HEADER, rows)


async def _run_prediction[T](
    predict: Callable[[RatingSet, PredictionRequest, Settings, date], T],
    reader: Reader,
    request: Request,
    query: DatedPredictionRequest,
) -> T:
    ratings, prediction_request, match_date = await load_prediction_inputs(
        reader, request.app.state.historical_ratings, query, datetime.now(UTC).date()
    )
    return await run_in_threadpool(
        predict, ratings, prediction_request, reader.settings, match_date
    )
