"""The calibration of one model's match prices in each set, and for favourites."""

from typing import NamedTuple

import numpy as np

from app.backtest.comparison import GroupMasks, Mask
from app.backtest.report import ReportTable, format_estimate, format_interval_check
from models.evaluation.calibration import estimate_calibration_slope, estimate_mean
from models.solver.numerics import Floats, Ints

SLOPES_TITLE = "Calibration by set"
FAVOURITES_TITLE = "Calibration for favourites"


class SetForecasts(NamedTuple):
    """Arrays with one element per price, from player 1's point of view."""

    probabilities: Floats
    outcomes: Mask
    match_labels: Floats | Ints
    opening_probabilities: Floats
    sets_won: Floats | Ints
    sets_lost: Floats | Ints
    best_of: Floats | Ints


def build_set_masks(forecasts: SetForecasts) -> GroupMasks:
    set_numbers = forecasts.sets_won + forecasts.sets_lost + 1
    is_deciding = set_numbers == forecasts.best_of
    masks = {f"set {number}": (set_numbers == number) & ~is_deciding for number in range(1, 5)}
    return masks | {"deciding set": is_deciding}


def build_set_calibration_tables(subject: str, forecasts: SetForecasts) -> list[ReportTable]:
    return [_build_slope_table(subject, forecasts), _build_favourite_table(subject, forecasts)]


def _build_slope_table(subject: str, forecasts: SetForecasts) -> ReportTable:
    rows = []
    for label, mask in build_set_masks(forecasts).items():
        if mask.any():
            probabilities, outcomes, labels = (column[mask] for column in forecasts[:3])
            slope = estimate_calibration_slope(probabilities, outcomes, labels)
            cell = format_estimate(slope, ".2f") if slope else "too few"
            rows.append((label, f"{len(np.unique(labels)):,}", cell))
    note = "The slope is the best multiplier of the log-odds: below 1, prices are overconfident."
    return ReportTable(f"{SLOPES_TITLE} of {subject}", ("Set", "Matches", "Slope"), rows, note)


def _build_favourite_table(subject: str, forecasts: SetForecasts) -> ReportTable:
    price, opening = forecasts.probabilities, forecasts.opening_probabilities
    set_lead = forecasts.sets_won - forecasts.sets_lost
    is_behind, is_ahead = set_lead == -1, set_lead == 1
    # Each situation has the mask of the prices at which player 1 is in it, then player 2.
    situations = {
        "favourite, a set down": (is_behind & (opening > 0.5), is_ahead & (opening < 0.5)),
        "favourite of 65% or more, a set down": (
            is_behind & (opening >= 0.65),
            is_ahead & (opening <= 0.35),
        ),
        "price over 95%": (price > 0.95, price < 0.05),
    }
    rows = []
    for label, (is_player1, is_player2) in situations.items():
        mask = is_player1 | is_player2
        if mask.any():
            labels = forecasts.match_labels[mask]
            predicted = float(np.where(is_player1, price, 1 - price)[mask].mean())
            observed = estimate_mean((forecasts.outcomes == is_player1)[mask], labels)
            cells = format_estimate(observed, ".1%"), format_interval_check(predicted, observed)
            rows.append((label, f"{len(np.unique(labels)):,}", f"{predicted:.1%}", *cells))
    header = ("Situation", "Matches", "Predicted", "Won", "Within")
    note = "The favourite is the player with the higher price before the match."
    return ReportTable(f"{FAVOURITES_TITLE} of {subject}", header, rows, note)
