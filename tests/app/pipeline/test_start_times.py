"""Observations that give only the day of a match, or whose source reports a delay."""

from dataclasses import replace
from datetime import timedelta

import pytest

from app.storage.schema import open_database
from tests.support.pipeline import run_pipeline_harness


@pytest.fixture
def harness(sqlite_url):
    with open_database(sqlite_url) as database, run_pipeline_harness(database) as harness:
        yield harness


@pytest.mark.parametrize("is_day_first", [True, False])
def test_start_time_of_any_source_replaces_day(harness, is_day_first):
    fake_match = harness.create_match()
    day = fake_match.starts_at.replace(hour=0)
    fake_match.starts_at = day + timedelta(hours=25)  # An evening in New York.
    with_time = fake_match.build_observation()
    day_only = replace(with_time, source="espn", starts_at=day, has_start_time=False)
    for observation in (day_only, with_time, day_only)[not is_day_first :]:
        harness.submit_poll(observation)
    match = harness.load_match(fake_match)
    assert (match.starts_at, match.has_start_time) == (fake_match.starts_at, True)
    assert set(match.sources) == {"espn", "scoreboard"}


def test_only_source_can_withdraw_its_start_time(harness):
    fake_match = harness.create_match()
    with_time = fake_match.build_observation()
    next_day = fake_match.starts_at.replace(hour=0) + timedelta(days=1)
    harness.submit_poll(with_time)
    harness.submit_poll(replace(with_time, starts_at=next_day, has_start_time=False))
    match = harness.load_match(fake_match)
    assert (match.starts_at, match.has_start_time) == (next_day, False)


def test_score_is_stale_only_while_its_source_reports_delay(harness):
    fake_match = harness.create_match()
    observation = fake_match.build_observation("2-1 15-0")
    for is_delayed in (False, True, False):
        harness.submit_poll(replace(observation, is_delayed=is_delayed))
        harness.run_maintenance()
        assert harness.load_match(fake_match).is_stale == is_delayed
