"""A forecast with every derived price. Plain `netcord predict` does not import this module."""

from datetime import date

from app.queries.outlook import OutlookView, build_outlook_view
from app.queries.prediction import Prediction, PredictionRequest, predict_with_outlook
from app.ratings.rating_set import RatingSet
from app.settings import Settings
from models.tennis.formats import parse_format


class PredictionOutlook(Prediction):
    outlook: OutlookView


def predict_outlook(
    ratings: RatingSet, request: PredictionRequest, settings: Settings, match_date: date
) -> PredictionOutlook:
    prediction, outlook = predict_with_outlook(ratings, request, settings, match_date)
    view = build_outlook_view(outlook, parse_format(prediction.format))
    return PredictionOutlook(**dict(prediction), outlook=view)
