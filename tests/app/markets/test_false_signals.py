"""Whole simulated matches, with a scoreboard or a market that is 15 to 90 seconds late."""

from collections import deque
from datetime import timedelta
from itertools import product
from random import Random
from types import SimpleNamespace

import pytest

from app.markets.delays import SAMPLE_MATCH_COUNT
from app.markets.evaluation import MarketEvaluator
from app.pipeline.match_update import MatchUpdate, TrackingContext
from models.domain.prior import Evidence
from models.domain.quote import Quote
from models.inplay.forecast import get_inplay_model
from models.inplay.state import PlayState, apply_point
from models.markets.delay import estimate_delay
from models.markets.lookahead import Lookahead, compute_worst_case_probabilities
from models.parameters.store import ParameterStore
from models.tennis.notation import parse_score
from models.tennis.types import SIDES, ModelName
from models.tracker.state import ScoreReport
from models.tracker.tracking import apply_report
from tests.support.delayed_matches import Scenario, simulate_records
from tests.support.pipeline import get_bundled_ratings, list_rated_names
from tests.support.priors import build_prior
from tests.support.scores import BEST_OF_THREE

SEED_BY_DIRECTION = {1: 2027, -1: 2028}
DELAYS_SECONDS = (15, 30, 50, 70, 90)
PLAYER_POOL_SIZE = 100
NULL_LEDGER = SimpleNamespace(
    **dict.fromkeys(("add_pending_bet", "fill_pending_bets", "settle_bets"), lambda *_: False)
)


def replay_match(harness, fake_match, scenario, delays, rng):
    """Run the track, price and markets stages in memory, until the last point or the first flag.

    Return whether the match was flagged, and the model's and the market's stored prices.
    """
    settings, match = harness.settings, harness.load_match(fake_match)
    model, model_series, quote_rows = match.get_model(settings.parameter_store), [], []
    for seconds, record in simulate_records(fake_match, model, scenario, rng):
        now = harness.now + timedelta(seconds=seconds)
        evaluator = MarketEvaluator(settings, NULL_LEDGER, quote_rows, delays, now)
        if isinstance(record, Quote):
            if not evaluator.apply_quote(match, record):
                continue
        else:
            report = ScoreReport(record.source, now, record.status, record.scoreline, record.server)
            context = TrackingContext(get_bundled_ratings(), None, None, now)
            update = MatchUpdate(match, context)
            update.apply_transitions(*apply_report(match.tracker_state, report, BEST_OF_THREE))
            match = update.match
            match.price = model.compute_price(match.play_state)
            model_series.append((now.timestamp(), match.price.probability))
        evaluator.evaluate_matches([match])
        if match.market.flagged_venue:
            break
    market_series = [(row["at"].timestamp(), row["probability"]) for row in quote_rows]
    return match.market.flagged_venue is not None, (model_series, market_series)


def count_flagged_matches(harness, match_count, direction=1, **scenario_fields):
    """Divide the matches among DELAYS_SECONDS. Each delay starts without an estimate."""
    rng, flagged_count, estimates = Random(SEED_BY_DIRECTION[direction]), 0, []
    for delay_seconds in DELAYS_SECONDS:
        scenario = Scenario(direction * delay_seconds, **scenario_fields)
        recent_series, estimate = deque(maxlen=SAMPLE_MATCH_COUNT), None
        for _ in range(match_count // len(DELAYS_SECONDS)):
            names = tuple(rng.sample(list_rated_names()[:PLAYER_POOL_SIZE], 2))
            fake_match = harness.create_match(names, probability=None)
            # In the past, so that no quote counts as a pre-match quote.
            fake_match.starts_at = harness.now - timedelta(seconds=1)
            harness.submit_poll(fake_match.build_observation(), after_seconds=0)
            delays = {(fake_match.source, fake_match.source): estimate} if estimate else {}
            is_flagged, series_pair = replay_match(harness, fake_match, scenario, delays, rng)
            flagged_count += is_flagged
            recent_series.append(series_pair)
            estimate = estimate_delay(recent_series)
        estimates.append(estimate and estimate.seconds)
    print(f"{flagged_count} of {match_count} matches flagged; estimated delays: {estimates}")
    return flagged_count


@pytest.mark.parametrize("has_points", [True, False], ids=["points", "games"])
@pytest.mark.parametrize("direction", [1, -1], ids=["late_scoreboard", "late_market"])
def test_fair_market_is_flagged_in_at_most_one_of_500_matches(
    harness, is_full_run, direction, has_points
):
    match_count = 500 if is_full_run else 5
    flagged_count = count_flagged_matches(harness, match_count, direction, has_points=has_points)
    assert flagged_count <= match_count // 500


@pytest.mark.parametrize("direction", [1, -1], ids=["late_scoreboard", "late_market"])
def test_constant_error_of_ten_percentage_points_is_flagged_in_most_matches(
    harness, is_full_run, direction
):
    match_count, min_share = (500, 0.9) if is_full_run else (10, 0.7)
    flagged_count = count_flagged_matches(harness, match_count, direction, market_error=0.10)
    assert flagged_count >= min_share * match_count


def test_fair_market_is_flagged_without_latency_guard(harness, monkeypatch):
    monkeypatch.setattr(
        "app.markets.signals.find_rejection_reasons", lambda guards, _: dict.fromkeys(guards)
    )
    assert count_flagged_matches(harness, 5) >= 4


@pytest.mark.parametrize("model_name", ModelName)
@pytest.mark.parametrize("score", ["0-0 0-0", "6-3 5-3 15-40", "6-3 5-3 0-40", "4-6 6-6 6-5"])
@pytest.mark.parametrize("server", SIDES)
def test_lookahead_bounds_equal_extremes_over_next_two_points(model_name, score, server):
    model = get_inplay_model(build_prior(model_name, 0.1), BEST_OF_THREE, ParameterStore())
    state = PlayState(parse_score(score, BEST_OF_THREE), server, Evidence())
    probabilities = [
        model.compute_price(
            apply_point(second, apply_point(first, state, BEST_OF_THREE), BEST_OF_THREE)
        ).probability
        for first, second in product(SIDES, SIDES)
    ]
    bounds = compute_worst_case_probabilities(
        [Lookahead(model, state, side, 2, has_games_only=False) for side in SIDES]
    )
    assert bounds == pytest.approx([min(probabilities), max(probabilities)])
