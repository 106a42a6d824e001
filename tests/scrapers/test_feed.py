from datetime import UTC, datetime, timedelta

import pytest

from scrapers.feed import RefreshSchedule


@pytest.mark.parametrize(
    ("offset_seconds", "expected"), [(0, False), (59, False), (60, True), (-3600, True)]
)
def test_resource_is_due_after_its_interval_or_if_clock_steps_back(offset_seconds, expected):
    schedule, now = RefreshSchedule(5), datetime(2026, 7, 1, tzinfo=UTC)
    schedule.schedule_refresh("list", now, 12)
    assert schedule.is_due("list", now + timedelta(seconds=offset_seconds)) == expected
