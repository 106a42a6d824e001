"""How much tour play a set of ratings has missed."""

from datetime import date
from functools import lru_cache

from models.tennis.types import Tour

# The (month, day) after each tour's finals. The off-season lasts until the end of the year.
OFF_SEASON_START_BY_TOUR = {Tour.ATP: (11, 17), Tour.WTA: (11, 10)}


@lru_cache(maxsize=64)  # Called for every update of every match.
def count_tour_days(tour: Tour, after: date, until: date) -> int:
    """Return the number of days later than `after`, up to `until`, outside the off-season."""
    day_count = 0
    for year in range(after.year, until.year + 1):
        first_day = max(after.toordinal() + 1, date(year, 1, 1).toordinal())
        off_season_start = date(year, *OFF_SEASON_START_BY_TOUR[tour]).toordinal()
        day_count += max(min(until.toordinal() + 1, off_season_start) - first_day, 0)
    return day_count


def are_ratings_outdated(tour: Tour, as_of: date, today: date, max_missed_days: int) -> bool:
    return count_tour_days(tour, as_of, today) > max_missed_days
