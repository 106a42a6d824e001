from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pytest

from models.domain.results import Outcome
from models.ratings.retirement import compute_retirement_probabilities, fit_retirement_weights
from models.tennis.formats import get_default_format
from models.tennis.types import ModelName, Tour
from tests.support.synthetic_tour import (
    HARD_COURT_CONDITIONS,
    PLAYERS,
    PLAYERS_BY_ID,
    build_rating_set,
    build_result,
    rate_results,
    simulate_results,
)

MONDAY = date(2025, 1, 6)
FIRST, SECOND = PLAYERS[10].id, PLAYERS[11].id
RESULTS = simulate_results(MONDAY, 20)


def compute_retirements(results, model=ModelName.NETCORD, best_of=3):
    conditions = replace(HARD_COURT_CONDITIONS, format=get_default_format(best_of))
    prior = build_rating_set(rate_results(results)).compute_prior(
        model, Tour.ATP, FIRST, SECOND, conditions, MONDAY + timedelta(weeks=22)
    )
    return prior.retirement_probabilities


def test_recent_retirement_raises_that_players_probability_in_every_model():
    last = build_result(PLAYERS[0].id, FIRST, MONDAY + timedelta(weeks=20))
    baseline = compute_retirements([*RESULTS, last])
    results = [*RESULTS, last._replace(outcome=Outcome.RETIRED)]
    [(first, second)] = {compute_retirements(results, model) for model in ModelName}
    assert 0.003 < baseline[0] < first / 1.5 < 0.05
    assert second == pytest.approx(baseline[1], rel=0.1)


def test_probability_increases_with_the_number_of_sets():
    one, three, five = (compute_retirements(RESULTS, best_of=count)[0] for count in (1, 3, 5))
    assert one < three < five


def test_fit_reproduces_the_observed_rate():
    matchups = rate_results([]).rate_results(RESULTS, PLAYERS_BY_ID)[1].matchups
    is_retirement = np.arange(len(RESULTS)) % 10 == 0
    weights = fit_retirement_weights(matchups, is_retirement, np.full(len(RESULTS), 10))
    probabilities = compute_retirement_probabilities(matchups, weights)
    assert probabilities.sum(axis=1).mean() == pytest.approx(0.1, abs=0.01)
