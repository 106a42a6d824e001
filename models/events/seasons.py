"""The season of a date."""

from datetime import date, timedelta

SEASON_OFFSET = timedelta(days=6)
"""A season's first events can start this long before 1 January."""


def get_season(day: date) -> int:
    return (day + SEASON_OFFSET).year
