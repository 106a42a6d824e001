from datetime import timedelta
from random import Random

import pytest

from app.markets.delays import load_scoreboard_delays
from models.markets.delay import DelayEstimate
from models.tennis.types import Origin
from tests.support.api import get_json
from tests.support.delayed_matches import Scenario, simulate_records
from tests.support.pipeline import run_pipeline_harness
from tests.support.server import create_test_client, wait_until

SOURCE_PAIR = ("scoreboard", "scoreboard")


def play_delayed_match(harness, delay_seconds, duration_seconds, **fields):
    match, started_at = harness.create_match(**fields), harness.now
    harness.submit_poll(match.build_observation(), after_seconds=0)
    model = harness.load_match(match).get_model(harness.settings.parameter_store)
    for seconds, record in simulate_records(match, model, Scenario(delay_seconds), Random(1)):
        if seconds < duration_seconds:
            harness.now = started_at + timedelta(seconds=seconds)
            harness.submit_poll(record, after_seconds=0)


def test_status_reports_delay_of_stored_match(database):
    with run_pipeline_harness(database) as harness:
        play_delayed_match(harness, 45, duration_seconds=3600)
    with create_test_client(database.url.render_as_string(hide_password=False)) as client:
        wait_until(lambda: get_json(client, "sources")["delays"], "a delay estimate")
        [delay] = get_json(client, "sources")["delays"]
        assert delay["seconds"] == pytest.approx(45, abs=10)
        assert f"{delay['seconds']} s late" in client.get("/status").text


def test_few_scores_give_no_estimate(harness):
    play_delayed_match(harness, 45, duration_seconds=240)
    assert load_scoreboard_delays(harness.database) == {}


@pytest.mark.parametrize(("delay_seconds", "expected"), [(0, "unconfirmed"), (90, "next_points")])
def test_estimated_scoreboard_delay_extends_lookahead(harness, delay_seconds, expected):
    harness.pipeline.cache.scoreboard_delays = {SOURCE_PAIR: DelayEstimate(delay_seconds, 100)}
    match = harness.create_match()
    harness.submit_scores_with_edge(match, "0-0 0-0", edge=0.12)
    assert harness.load_market(match)["reason"] == expected


@pytest.mark.parametrize(
    ("delay_seconds", "expected"), [(0, "unconfirmed"), (-60, "recent_points")]
)
def test_estimated_market_delay_includes_earlier_scores(harness, delay_seconds, expected):
    harness.pipeline.cache.scoreboard_delays = {SOURCE_PAIR: DelayEstimate(delay_seconds, 100)}
    match = harness.create_match(origin=Origin.PUSHED)
    harness.submit_scores_with_edge(match, "4-4 0-40", edge=0)
    quote = match.build_quote(harness.load_probability(match))
    harness.submit_poll(match.build_observation("5-4 0-0", server=2))
    harness.submit_poll(quote)
    assert harness.load_market(match)["reason"] == expected


def test_edge_within_five_points_is_flagged_only_after_two_minutes_of_scores(harness):
    match, flags = harness.create_match(), []
    for score in ("0-0 0-0", "0-0 15-0", "0-0 15-15", "0-0 30-15", "0-0 30-30", "0-0 40-30"):
        harness.submit_poll(match.build_observation(score), after_seconds=30)
        harness.submit_poll(match.build_quote(0.38), after_seconds=0)
        flags.append(harness.load_market(match)["flagged"])
    assert not flags[1]
    assert flags[-1]


@pytest.mark.parametrize("origin", [Origin.SCOREBOARD, Origin.PUSHED])
def test_new_edge_shortly_before_start_is_flagged_only_after_two_minutes(harness, origin):
    match = harness.create_match(origin=origin)
    match.starts_at = harness.now + timedelta(minutes=10)
    harness.submit_poll(match.build_observation(), match.build_quote(0.5))
    reasons = []
    for _ in range(3):
        harness.submit_poll(match.build_observation(), match.build_quote(0.43), after_seconds=60)
        reasons.append(harness.load_market(match)["reason"])
    assert reasons == ["may_have_started", "may_have_started", None]


def test_first_quote_is_compared_with_scores_that_preceded_it(harness):
    harness.pipeline.cache.scoreboard_delays = {SOURCE_PAIR: DelayEstimate(-90, 100)}
    match = harness.create_match()
    harness.submit_poll(match.build_observation("0-0 0-0", server=2))
    opening_quote = match.build_quote(harness.load_probability(match))
    harness.submit_poll(match.build_observation("1-0 30-0"), after_seconds=80)
    harness.submit_poll(opening_quote)
    assert harness.load_market(match)["reason"] == "recent_points"
    assert len(harness.load_match(match).market.recent_prices) == 2


def test_match_first_observed_in_play_is_not_flagged_for_two_minutes(harness):
    match = harness.create_match()
    harness.submit_scores_with_edge(match, "6-4 0-0 0-0", "6-4 0-0 15-0", edge=0.4)
    assert harness.load_market(match)["reason"] == "recent_points"
    for score in ("6-4 0-0 30-0", "6-4 0-0 30-15", "6-4 0-0 40-15"):
        harness.submit_poll(
            match.build_observation(score), match.build_quote(0.4), after_seconds=45
        )
    assert harness.load_market(match)["flagged"]
