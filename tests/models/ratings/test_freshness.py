from datetime import date

import pytest

from models.ratings.freshness import count_tour_days
from models.tennis.types import Tour


@pytest.mark.parametrize(
    ("tour", "after", "until", "expected"),
    [
        (Tour.ATP, "2026-08-01", "2026-08-15", 14),
        (Tour.ATP, "2026-08-01", "2026-07-01", 0),
        (Tour.ATP, "2025-11-24", "2026-01-02", 2),
        (Tour.ATP, "2025-11-09", "2025-12-31", 7),
        (Tour.WTA, "2025-11-01", "2026-01-05", 8 + 5),
        (Tour.ATP, "2024-12-31", "2026-12-31", 2 * 320),
    ],
)
def test_tour_day_count_excludes_off_season(tour, after, until, expected):
    assert count_tour_days(tour, date.fromisoformat(after), date.fromisoformat(until)) == expected
