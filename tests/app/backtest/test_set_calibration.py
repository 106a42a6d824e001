import numpy as np

from app.backtest.set_calibration import SetForecasts, build_set_calibration_tables


def build_forecasts(rows):
    """Each row is one match: price, outcome, opening price, sets won, sets lost and best-of."""
    price, outcome, *columns = np.array(rows).T
    return SetForecasts(price, outcome.astype(bool), np.arange(len(rows)), *columns)


def test_third_set_is_deciding_only_in_best_of_three():
    outcomes = (1, 1, 1, 0)
    rows = [(0.9, won, 0.5, 1, 1, 3) for won in outcomes]
    rows += [(0.75, won, 0.5, 1, 1, 5) for won in outcomes]
    slopes, _ = build_set_calibration_tables("netcord", build_forecasts(rows))
    assert slopes.rows == [("set 3", "4", "1.00"), ("deciding set", "4", "0.50")]


def test_favourite_rows_take_the_side_of_either_player():
    rows = [
        (0.4, 1, 0.7, 0, 1, 3),
        (0.8, 1, 0.4, 1, 0, 3),
        (0.02, 0, 0.4, 0, 1, 3),
    ]
    _, favourites = build_set_calibration_tables("netcord", build_forecasts(rows))
    assert [row[:4] for row in favourites.rows] == [
        ("favourite, a set down", "2", "30.0%", "50.0%"),
        ("favourite of 65% or more, a set down", "1", "40.0%", "100.0%"),
        ("price over 95%", "1", "98.0%", "100.0%"),
    ]
