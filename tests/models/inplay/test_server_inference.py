"""Prices of a match whose scoreboard reports games but never the server."""

from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.inplay.forecast import get_inplay_model
from models.inplay.outlook import compute_outlook
from models.inplay.state import OPENING_STATE, apply_game, apply_point
from models.parameters.store import ParameterStore
from models.tennis.scoring import get_match_winner
from models.tennis.types import SIDES, ModelName
from tests.models.tracker.harness import TrackerHarness
from tests.support.priors import build_prior, prior_strategy
from tests.support.scores import BEST_OF_THREE

# A player who wins 64% of serve points, as in the `elo` model, holds with this probability.
HOLD_PROBABILITY = 0.8126146627


def get_model(model_name=ModelName.ELO):
    return get_inplay_model(build_prior(model_name, 0.5), BEST_OF_THREE, ParameterStore())


def play_games(winners):
    state = OPENING_STATE
    for winner in winners:
        state = apply_game(int(winner), state, BEST_OF_THREE)
    return state


@pytest.mark.parametrize("winners", ["1", "2", "11", "121", "112", "12121212111", "121212121212"])
def test_price_equals_posterior_mean_over_first_server(winners):
    model, weighted_sum, total_weight = get_model(), 0, 0
    for first_server in SIDES:
        state, likelihood = OPENING_STATE._replace(server=first_server), 1
        for winner in map(int, winners):
            likelihood *= HOLD_PROBABILITY if winner == state.server else 1 - HOLD_PROBABILITY
            state = apply_game(winner, state, BEST_OF_THREE)
        weighted_sum += likelihood * model.compute_probability(state)
        total_weight += likelihood
    price = model.compute_price(play_games(winners))
    assert price.probability == pytest.approx(weighted_sum / total_weight)


@pytest.mark.parametrize("model_name", ModelName)
def test_alternating_games_give_outlook_of_match_on_serve(model_name):
    model, state = get_model(model_name), play_games("121212121")
    inferred, known = (compute_outlook(model, state._replace(server=item)) for item in (None, 2))
    assert inferred.price == pytest.approx(known.price, abs=1e-4)
    assert inferred.game == pytest.approx(known.game, abs=1e-4)
    assert inferred.explanation == pytest.approx(known.explanation, abs=1e-4)
    expected_totals = known.distributions.total_games
    assert inferred.distributions.total_games == pytest.approx(expected_totals, abs=1e-4)


@given(prior_strategy, st.integers(0, 2**32))
def test_winning_never_lowers_price_while_server_is_inferred(prior, seed):
    model = get_inplay_model(prior, BEST_OF_THREE, ParameterStore())
    state, rng = OPENING_STATE, Random(seed)
    for _ in range(40):
        if get_match_winner(state.score, BEST_OF_THREE):
            break
        transition = rng.choice([apply_game, apply_game, apply_point])
        won, lost = (transition(side, state, BEST_OF_THREE) for side in SIDES)
        if_lost, current, if_won = model.compute_probabilities([lost, state, won])
        assert if_lost - 1e-12 <= current <= if_won + 1e-12
        state = rng.choice([won, lost])


def test_tracker_counts_only_games_of_known_order():
    tracker = TrackerHarness()
    tracker.send_reports("0-0", "1-0", "1-1", "2-1")
    assert tracker.state.evidence == play_games("121").evidence
    tracker.send_reports("3-2", "3-2")
    assert (tracker.score, tracker.state.evidence.holds_by_first_server) == ("3-2", (3, 0))
