"""Invariants of every in-play model: monotonicity, symmetry, and no certainty before the end."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.domain.prior import Evidence
from models.inplay.forecast import compute_opening_price, get_inplay_model
from models.inplay.model import StateBatch, compute_prices
from models.inplay.state import PlayState, apply_game, apply_point, infer_evidence
from models.parameters.store import ParameterStore
from models.solver.plan import get_evaluation_plan
from models.tennis.formats import parse_format
from models.tennis.notation import parse_score
from models.tennis.scoring import get_match_winner
from models.tennis.types import SIDES, ModelName, Tour
from tests.support.priors import build_prior, prior_strategy, swap_prior_players
from tests.support.scores import BEST_OF_THREE, enumerate_states, mirror_state, unfinished_states

TOLERANCE = 1e-12
transitions = st.sampled_from([apply_point, apply_game])


def compute_price(prior, match_format, state):
    return get_inplay_model(prior, match_format, ParameterStore()).compute_price(state)


class StateTable:
    """A list of states, converted to arrays once so that many priors can be priced quickly."""

    def __init__(self, match_format, states):
        self.match_format = match_format
        self.batch = StateBatch.from_states(get_evaluation_plan(match_format), states)
        self.winners = np.array(
            [get_match_winner(state.score, match_format) or 0 for state in states]
        )

    def compute_probabilities(self, prior):
        model = get_inplay_model(prior, self.match_format, ParameterStore())
        probabilities = model.compute_batch_probabilities(self.batch)
        return np.where(self.winners, self.winners == 1, probabilities)


@pytest.fixture(scope="module", params=["SET3-S:6/TB7", "SET5-S:6/TB7-F:6/TB10"])
def state_tables(request):
    """Return all reachable states: mirrored, unchanged, and after each point or game outcome."""
    match_format = parse_format(request.param)
    states = enumerate_states(match_format)
    next_states = [
        [transition(winner, state, match_format) for state in states]
        for transition in (apply_point, apply_game)
        for winner in SIDES
    ]
    state_lists = [list(map(mirror_state, states)), states, *next_states]
    return [StateTable(match_format, state_list) for state_list in state_lists]


@pytest.mark.parametrize("model_name", ModelName)
@pytest.mark.parametrize(
    ("tour", "season", "probability"),
    [(Tour.ATP, 2023, 0.5), (Tour.ATP, 2013, 0.97), (Tour.WTA, 2023, 0.2), (Tour.WTA, 2013, 0.6)],
)
def test_price_is_monotone_symmetric_and_uncertain_at_every_reachable_score(
    state_tables, model_name, tour, season, probability
):
    mirrored_table, *tables = state_tables
    prior = build_prior(model_name, probability, tour=tour, fitted_until=season)
    current, point_won, point_lost, game_won, game_lost = (
        table.compute_probabilities(prior) for table in tables
    )
    mirrored = mirrored_table.compute_probabilities(swap_prior_players(prior))
    assert len(current) > 5000
    assert (np.minimum(point_won, game_won) >= current - TOLERANCE).all()
    assert (np.maximum(point_lost, game_lost) <= current + TOLERANCE).all()
    assert ((current > 0) & (current < 1)).all()
    assert np.abs(mirrored + current - 1).max() < 1e-9


@given(prior_strategy, unfinished_states(), transitions, st.booleans())
def test_winning_never_lowers_price_in_any_format(
    prior, format_and_state, transition, is_server_known
):
    match_format, state = format_and_state
    state = state if is_server_known else state._replace(server=None)
    if_won, if_lost = (
        compute_price(prior, match_format, transition(winner, state, match_format)).probability
        for winner in SIDES
    )
    current = compute_price(prior, match_format, state).probability
    assert if_lost - TOLERANCE <= current <= if_won + TOLERANCE


@given(prior_strategy, unfinished_states(), transitions)
def test_winning_never_lowers_price_with_inferred_evidence(prior, format_and_state, transition):
    match_format, state = format_and_state

    def price_score_only(state):
        evidence = infer_evidence(state.score, state.server, match_format)
        return compute_price(prior, match_format, state._replace(evidence=evidence)).probability

    if_won, if_lost = (
        price_score_only(transition(winner, state, match_format)) for winner in SIDES
    )
    assert if_lost - TOLERANCE <= price_score_only(state) <= if_won + TOLERANCE


@given(prior_strategy, unfinished_states())
def test_swapping_players_complements_price_and_interval(prior, format_and_state):
    match_format, state = format_and_state
    price = compute_price(prior, match_format, state)
    swapped = compute_price(swap_prior_players(prior), match_format, mirror_state(state))
    expected = (1 - swapped.probability, 1 - swapped.high, 1 - swapped.low)
    assert price == pytest.approx(expected, abs=1e-9)
    assert 0 < price.low <= price.probability <= price.high < 1


@given(st.lists(st.tuples(prior_strategy, unfinished_states()), min_size=1, max_size=2))
def test_batch_of_matches_has_same_prices_as_each_match_alone(matches):
    model_states = [
        (get_inplay_model(variant, match_format, ParameterStore()), next_state)
        for prior, (match_format, state) in matches
        for variant in (prior, swap_prior_players(prior))
        for next_state in (state._replace(server=None), apply_game(1, state, match_format))
    ]
    expected = [model.compute_price(state) for model, state in model_states]
    assert np.array(compute_prices(model_states)) == pytest.approx(np.array(expected), abs=1e-12)


@given(prior_strategy, unfinished_states())
def test_opening_price_equals_prematch_probability(prior, format_and_state):
    match_format, _ = format_and_state
    prior = replace(prior, rates={})
    # The `beta` model's score rate shifts the opening price slightly toward 0.5.
    tolerance = 0.025 if prior.model is ModelName.BETA else 1e-9
    price = compute_opening_price(prior, match_format, ParameterStore())
    assert price.probability == pytest.approx(prior.probability, abs=tolerance)


@pytest.mark.parametrize("model_name", ModelName)
@pytest.mark.parametrize("probability", [0, 1e-9, 0.5, 1])
@pytest.mark.parametrize("point_count", [0, 10**6])
def test_only_finished_match_has_price_zero_or_one(model_name, probability, point_count):
    evidence = Evidence(serve_won=(point_count, 0), serve_lost=(0, point_count))

    def price_score(score_text):
        state = PlayState(parse_score(score_text, BEST_OF_THREE), 1, evidence)
        return compute_price(build_prior(model_name, probability), BEST_OF_THREE, state)

    for score_text in "", "6-0 5-0 40-0", "0-6 0-5 0-40":
        assert all(0 < value < 1 for value in price_score(score_text))
    assert price_score("6-0 6-0") == (1, 1, 1)
    assert price_score("0-6 0-6") == (0, 0, 0)
