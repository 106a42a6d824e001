from dataclasses import replace

import pytest

from models.domain.prior import Evidence
from models.inplay.distributions import compute_distributions
from models.inplay.netcord import NetcordModel
from models.inplay.outlook import compute_outlook
from models.inplay.parameters import load_inplay_parameters
from models.inplay.state import OPENING_STATE, PlayState, apply_point
from models.parameters.store import ParameterStore
from models.tennis.formats import get_default_format, parse_format
from models.tennis.notation import parse_score
from models.tennis.types import SIDES, ModelName, Tour
from tests.support.priors import build_prior
from tests.support.reference import PROJECT_ROOT
from tests.support.scores import BEST_OF_THREE

BUNDLED_PARAMETERS = load_inplay_parameters(Tour.ATP, 2023, ParameterStore())
BEST_OF_FIVE = get_default_format(5)


def build_model(match_format, probability=0.7, **changes):
    prior = build_prior(ModelName.NETCORD, probability, log_odds_sd=1)
    return NetcordModel(prior, match_format, replace(BUNDLED_PARAMETERS, **changes))


@pytest.mark.parametrize("probability", [0.001, 0.3, 0.999])
@pytest.mark.parametrize("format_code", ["bo3", "bo5", "SET1-S:TB10", "SET3-S:6/TB7-F:TB10"])
def test_opening_price_reproduces_extreme_prematch_probability(format_code, probability):
    model = build_model(parse_format(format_code), probability)
    for server in SIDES:
        price = model.compute_probability(OPENING_STATE._replace(server=server))
        assert price == pytest.approx(probability, abs=1e-9)


@pytest.mark.parametrize("sets", ["", "6-4", "4-6", "6-4 4-6", "4-6 4-6", "6-4 4-6 4-6"])
def test_price_at_set_point_is_between_its_outcomes_and_consistent_with_markets(sets):
    model = build_model(BEST_OF_FIVE, drift_sd=0.3, set_lead_edge=0.2)
    state = PlayState(parse_score(f"{sets} 5-0 40-0", BEST_OF_FIVE), 1, Evidence())
    won, lost = (apply_point(side, state, BEST_OF_FIVE) for side in SIDES)
    if_lost, price, if_won = model.compute_probabilities([lost, state, won])
    assert if_lost < price < if_won < price + 0.01
    outlook = compute_outlook(model, state)
    set_scores = outlook.distributions.current_set_scores
    assert outlook.set == pytest.approx(sum(p for (a, b), p in set_scores.items() if a > b))
    assert outlook.game == pytest.approx(set_scores[6, 0])


def test_drift_makes_sets_more_uneven_and_third_sets_more_likely():
    constant, drifting = (
        compute_distributions(
            build_model(BEST_OF_THREE, 0.5, drift_sd=drift_sd, set_lead_edge=0), OPENING_STATE
        )
        for drift_sd in (0, 0.15)
    )
    assert drifting.current_set_scores[6, 0] > 1.3 * constant.current_set_scores[6, 0]
    assert drifting.total_sets[3] > constant.total_sets[3] + 0.01


def test_set_lead_edge_changes_price_only_while_a_player_leads():
    states = [
        PlayState(parse_score(text, BEST_OF_THREE), 1, Evidence())
        for text in ("6-4", "6-4 4-6 3-1")
    ]
    (leading, level), (leading_with_edge, level_with_edge) = (
        build_model(BEST_OF_THREE, 0.5, set_lead_edge=edge).compute_probabilities(states)
        for edge in (0, 0.05)
    )
    assert leading_with_edge > leading + 0.01
    assert level_with_edge == pytest.approx(level)


def test_parameters_of_release_0_1_0_give_that_release_prices():
    store = ParameterStore(PROJECT_ROOT / "tests/released/0001/parameters")
    prior = build_prior(ModelName.NETCORD, 0.7, log_odds_sd=1)
    model = NetcordModel(prior, BEST_OF_FIVE, load_inplay_parameters(Tour.ATP, 2024, store))
    state = PlayState(parse_score("4-6 3-2 30-15", BEST_OF_FIVE), 1, Evidence((30, 32), (18, 14)))
    assert model.compute_probability(state) == pytest.approx(0.48872247289598525, abs=1e-12)
