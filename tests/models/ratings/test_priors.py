from dataclasses import replace
from datetime import date, timedelta
from functools import cache

import numpy as np
import pytest

from app.backtest.walk_forward import PriorRequest, WalkForwardForecaster
from app.queries.ratings import build_rating_table
from app.ratings.rating_set import load_bundled_rating_set
from models.domain.results import Outcome
from models.inplay.distributions import compute_distributions
from models.inplay.forecast import get_inplay_model
from models.inplay.state import OPENING_STATE
from models.parameters.store import ParameterStore
from models.ratings.arrays import IndependentBatches
from models.ratings.residuals import THIRD_SET_LAG_WEEKS
from models.tennis.formats import FORMAT_NAMES, get_default_format, parse_format
from models.tennis.types import Level, ModelName, Surface, Tour
from tests.support.scores import BEST_OF_THREE
from tests.support.synthetic_tour import (
    HARD_COURT_CONDITIONS,
    MATCHES_PER_WEEK,
    PLAYERS,
    PLAYERS_BY_ID,
    TRUE_STRENGTHS,
    build_rating_set,
    build_result,
    rate_results,
    simulate_results,
    swap_winner,
)

FIRST_MONDAY = date(2024, 1, 1)
RESULTS = simulate_results(FIRST_MONDAY, 40)
MIDDLE_INDEX = 20 * MATCHES_PER_WEEK
NEXT_MONDAY = FIRST_MONDAY + timedelta(weeks=40)
BEST, SECOND, WORST = PLAYERS[0].id, PLAYERS[1].id, PLAYERS[-1].id


def compute_prior(ratings, model, first_id, second_id, match_date=NEXT_MONDAY, **overrides):
    conditions = replace(HARD_COURT_CONDITIONS, **overrides)
    rating_set = build_rating_set(ratings)
    return rating_set.compute_prior(model, Tour.ATP, first_id, second_id, conditions, match_date)


def compute_backtest_priors(results, model):
    """Return each match's prior for the player whose id sorts first."""
    requests = [
        PriorRequest(index, result.winner_id > result.loser_id, BEST_OF_THREE)
        for index, result in enumerate(results)
    ]
    forecaster = WalkForwardForecaster(Tour.ATP, results, PLAYERS, ParameterStore())
    return forecaster.compute_priors(model, requests)


@cache
def get_baseline_priors(model):
    return compute_backtest_priors(RESULTS, model)


def add_third_sets(results, stride):
    return [
        result if index % stride else result._replace(score=f"4-6 {result.score}")
        for index, result in enumerate(results)
    ]


@pytest.fixture(scope="module")
def ratings():
    return rate_results(RESULTS)


@pytest.mark.parametrize(
    ("overrides", "weight"),
    [
        ({"level": Level.SLAM}, 1.1),
        ({"level": Level.MASTERS}, 1.0),
        ({"level": Level.FIVE_HUNDRED}, 0.95),
        ({"level": Level.TWO_FIFTY}, 0.9),
        ({"level": Level.CHALLENGER}, 0.8),
        ({"level": Level.TEAM}, 1.0),
        ({"level": Level.MASTERS, "outcome": Outcome.RETIRED}, 0.5),
    ],
)
def test_elo_moves_equal_players_by_half_of_weighted_k(overrides, weight):
    ratings = rate_results([build_result(BEST, WORST, FIRST_MONDAY, **overrides)])
    overall_lead, hard_lead = 24 * weight, 32 * weight  # Each player moves by K / 2.
    leads = {Surface.HARD: (hard_lead + 50 * overall_lead) / 51, Surface.CLAY: overall_lead}
    for surface, lead in leads.items():
        prior = compute_prior(ratings, ModelName.ELO, BEST, WORST, surface=surface)
        assert prior.probability == pytest.approx(1 / (1 + 10 ** (-lead / 400)))


@pytest.mark.parametrize("model", ModelName)
def test_walkover_leaves_prior_unchanged(model, ratings):
    walkover = build_result(WORST, BEST, RESULTS[-1].date, outcome=Outcome.WALKOVER)
    actual = compute_prior(rate_results([*RESULTS, walkover]), model, BEST, WORST)
    assert actual == compute_prior(ratings, model, BEST, WORST)


def test_netcord_ratings_correlate_with_true_strength_and_deviation_decreases(ratings):
    indexes = map(ratings.state.player_indexes.get, TRUE_STRENGTHS)
    histories = list(map(ratings.get_player_history, indexes))
    final_ratings = [history["rating"][-1, 0] for history in histories]
    assert np.corrcoef(final_ratings, list(TRUE_STRENGTHS.values()))[0, 1] > 0.9
    assert all(history["deviation"][-1, 0] < history["deviation"][0, 0] for history in histories)


@pytest.mark.parametrize("tour", Tour)
def test_netcord_rating_difference_matches_elo_scale(tour):
    rating_set = load_bundled_rating_set()
    match_date = rating_set.get_effective_date(tour)
    rows = build_rating_table(rating_set, tour, Surface.HARD).ratings
    differences, log10_odds = [], []
    for first, second in zip(rows[:20], rows[-20:], strict=True):
        prior = rating_set.compute_prior(
            ModelName.NETCORD, tour, first.id, second.id, HARD_COURT_CONDITIONS, match_date
        )
        differences.append(first.rating - second.rating)
        log10_odds.append(np.log10(prior.probability / (1 - prior.probability)))
    assert 400 * sum(log10_odds) == pytest.approx(sum(differences), rel=0.15)


def test_larger_winning_margin_raises_probability_more():
    def compute_probability_after(**overrides):
        ratings = rate_results([*RESULTS, build_result(SECOND, WORST, NEXT_MONDAY, **overrides)])
        return compute_prior(ratings, ModelName.NETCORD, SECOND, BEST).probability

    large_margin = compute_probability_after(score="6-0 6-0", loser_games=0)
    small_margin = compute_probability_after(score="6-4 4-6 6-4", winner_games=16, loser_games=14)
    assert large_margin > small_margin + 0.01


def test_longer_format_raises_stronger_player_probability(ratings):
    one_set, three_sets, five_sets = (
        compute_prior(ratings, ModelName.NETCORD, BEST, WORST, format=match_format).probability
        for match_format in map(get_default_format, (1, 3, 5))
    )
    assert 0.5 < one_set < three_sets < five_sets < 1


@pytest.mark.parametrize("model", ModelName)
@pytest.mark.parametrize("format_code", FORMAT_NAMES)
def test_contributions_sum_to_probability_and_negate_on_swap(model, format_code, ratings):
    conditions = {"format": parse_format(format_code), "surface": Surface.CLAY}
    for opponent_id in (SECOND, WORST, None):
        prior = compute_prior(ratings, model, BEST, opponent_id, **conditions)
        swapped = compute_prior(ratings, model, opponent_id, BEST, **conditions)
        contribution_sum = sum(prior.contributions.values())
        assert 0.5 + contribution_sum == pytest.approx(prior.probability, abs=1e-12)
        assert prior.probability + swapped.probability == pytest.approx(1, abs=1e-9)
        negated = {name: -value for name, value in swapped.contributions.items()}
        assert prior.contributions == pytest.approx(negated, abs=1e-9)
        for kind, (rate, count) in prior.rates.items():
            assert swapped.rates[kind] == pytest.approx((1 - rate, count))


def test_newcomer_has_low_probability_and_high_deviation(ratings):
    newcomer = compute_prior(ratings, ModelName.NETCORD, None, BEST)
    rated_player = compute_prior(ratings, ModelName.NETCORD, SECOND, BEST)
    assert newcomer.probability < 0.25
    assert newcomer.log_odds_sd > rated_player.log_odds_sd
    assert compute_prior(ratings, ModelName.NETCORD, None, None).probability == pytest.approx(0.5)


def test_beta_smooths_single_result_and_caps_pseudo_counts(ratings):
    single_result_ratings = rate_results([build_result(BEST, WORST, FIRST_MONDAY)])
    rates = compute_prior(single_result_ratings, ModelName.BETA, BEST, WORST).rates
    assert rates["head_to_head"] == pytest.approx((3 / 5, 1))  # (1 + 4 * 0.5) / (1 + 4)
    rates = compute_prior(ratings, ModelName.BETA, BEST, SECOND).rates
    assert [rates[kind][1] for kind in ("ranking", "surface", "form")] == [10, 5, 5]


@pytest.mark.parametrize("model", ModelName)
def test_changing_later_results_leaves_earlier_priors_unchanged(model):
    later_results = simulate_results(RESULTS[MIDDLE_INDEX].date, 25, seed=2)
    baseline = get_baseline_priors(model)
    changed = compute_backtest_priors(RESULTS[:MIDDLE_INDEX] + later_results, model)
    for expected, actual in zip(baseline[:MIDDLE_INDEX], changed, strict=False):
        assert actual.probability == pytest.approx(expected.probability, abs=1e-9)
        assert actual.log_odds_sd == pytest.approx(expected.log_odds_sd, abs=1e-9)
        assert actual.rates == expected.rates
    assert baseline[MIDDLE_INDEX + 40].probability != changed[MIDDLE_INDEX + 40].probability


@pytest.mark.parametrize("model", ModelName)
@pytest.mark.parametrize("index", [0, 700, 720, len(RESULTS) - 1])
def test_changing_match_outcome_leaves_its_prior_unchanged(model, index):
    results = list(RESULTS)
    results[index] = swap_winner(RESULTS[index])._replace(
        winner_rank=900, loser_entry="WC", outcome=Outcome.RETIRED, loser_games=11
    )
    expected = get_baseline_priors(model)[index]
    actual = compute_backtest_priors(results, model)[index]
    assert (actual.probability, actual.log_odds_sd, actual.serve_level) == pytest.approx(
        (expected.probability, expected.log_odds_sd, expected.serve_level), abs=1e-9
    )
    assert actual.rates == expected.rates


@pytest.mark.parametrize("model", ModelName)
@pytest.mark.parametrize(("match_offset", "weekday"), [(0, 0), (15, 1), (16, 3), (28, 5), (30, 6)])
def test_live_prior_equals_backtest_prior_on_any_event_day(model, match_offset, weekday):
    index = 30 * MATCHES_PER_WEEK + match_offset
    result, ratings = RESULTS[index], rate_results(RESULTS[:index])
    player_ids = sorted((result.winner_id, result.loser_id))
    match_date = result.date + timedelta(days=weekday)
    actual = compute_prior(ratings, model, *player_ids, match_date, surface=result.surface)
    expected = get_baseline_priors(model)[index]
    assert actual.probability == pytest.approx(expected.probability, abs=1e-5)
    assert actual.log_odds_sd == pytest.approx(expected.log_odds_sd, abs=1e-5)
    assert actual.rates == expected.rates


def test_period_without_any_results_is_not_a_layoff(ratings):
    immediate, delayed = (
        compute_prior(ratings, ModelName.NETCORD, BEST, WORST, NEXT_MONDAY + timedelta(days=days))
        for days in (0, 300)
    )
    # Only the decay of form changes the probability.
    assert delayed.probability == pytest.approx(immediate.probability, abs=0.08)
    assert delayed.log_odds_sd > immediate.log_odds_sd


def test_layoff_lowers_form_more_for_top_ranked_player():
    layoff_results = [
        result
        for result in simulate_results(NEXT_MONDAY + timedelta(weeks=1), 12)
        if BEST not in (result.winner_id, result.loser_id)
    ]

    def compute_form_after_layoff(rank):
        earlier_results = [result._replace(winner_rank=None, loser_rank=None) for result in RESULTS]
        last_result = build_result(BEST, SECOND, NEXT_MONDAY, winner_rank=rank)
        ratings = rate_results([*earlier_results, last_result, *layoff_results])
        return_date = NEXT_MONDAY + timedelta(weeks=13)
        prior = compute_prior(ratings, ModelName.NETCORD, BEST, SECOND, return_date)
        return prior.contributions["form"]

    assert compute_form_after_layoff(rank=1) < compute_form_after_layoff(rank=300)


def test_more_past_third_sets_raise_deciding_set_probability():
    priors = [
        compute_prior(rate_results(results), ModelName.NETCORD, BEST, SECOND)
        for results in (add_third_sets(RESULTS, 4), add_third_sets(RESULTS, 2))
    ]
    assert priors[0].probability == priors[1].probability
    models = (get_inplay_model(prior, BEST_OF_THREE, ParameterStore()) for prior in priors)
    with_few, with_many = (
        compute_distributions(model, OPENING_STATE).total_sets[3] for model in models
    )
    assert with_few + 0.02 < with_many


def test_third_sets_affect_deviation_only_after_lag():
    baseline_results = add_third_sets(RESULTS, 3)
    changed_results = baseline_results[:MIDDLE_INDEX] + add_third_sets(RESULTS[MIDDLE_INDEX:], 1)
    baseline, changed = (
        [prior.log_odds_sd for prior in compute_backtest_priors(results, ModelName.NETCORD)]
        for results in (baseline_results, changed_results)
    )
    first_affected = MIDDLE_INDEX + THIRD_SET_LAG_WEEKS * MATCHES_PER_WEEK
    assert changed[:first_affected] == pytest.approx(baseline[:first_affected], abs=1e-9)
    assert changed[first_affected] < baseline[first_affected]


def test_backtest_uses_latest_parameters_that_predate_each_match():
    results = [build_result(BEST, WORST, date(year, 6, 1)) for year in (2013, 2014, 2023, 2024)]
    priors = compute_backtest_priors(results, ModelName.NETCORD)
    assert [prior and prior.fitted_until for prior in priors] == [None, 2013, 2013, 2023]


def test_incremental_update_equals_single_pass_and_preserves_original(ratings):
    original = rate_results(RESULTS[:500])
    original_mean = original.state.filter.mean.copy()
    actual, expected = original.apply_results(RESULTS[500:], PLAYERS_BY_ID).state, ratings.state
    assert actual.filter.mean == pytest.approx(expected.filter.mean, abs=1e-5)
    assert actual.residual_features == pytest.approx(expected.residual_features, abs=1e-4)
    assert actual.third_sets.rows == pytest.approx(expected.third_sets.rows, abs=1e-3)
    assert actual.player_stats.tolist() == expected.player_stats.tolist()
    assert (original.state.filter.mean == original_mean).all()


def test_batches_have_distinct_players_and_preserve_each_players_order():
    players = np.random.default_rng(1).permuted(np.tile(np.arange(12), (300, 1)), axis=1)[:, :2]
    blocks = IndependentBatches(players).iterate_blocks(50)
    batches = [rows[batch] for rows, batch_slices in blocks for batch in batch_slices]
    assert all(len(set(players[batch].ravel())) == 2 * len(batch) for batch in batches)
    order = np.concatenate(batches)
    for player in range(12):
        actual_rows = order[(players[order] == player).any(axis=1)]
        assert actual_rows.tolist() == np.flatnonzero((players == player).any(axis=1)).tolist()
