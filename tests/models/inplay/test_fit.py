"""The fits recover the parameters of synthetic data, and the score rates are monotone."""

from dataclasses import replace
from itertools import product
from random import Random

import numpy as np
import pytest

from models.domain.prior import Evidence
from models.inplay.distributions import compute_distributions
from models.inplay.fit import (
    MIN_LENGTH_EXAMPLES,
    LengthExample,
    TrainingExample,
    fit_match_lengths,
    fit_weights,
)
from models.inplay.model import StateBatch
from models.inplay.netcord import NetcordModel
from models.inplay.parameters import load_inplay_parameters
from models.inplay.score_rates import TABLE_FORMATS, fit_score_rates, get_table_position
from models.inplay.state import OPENING_STATE, PlayState
from models.inplay.state_graph import get_initial_node
from models.parameters.store import ParameterStore
from models.solver.plan import Position, get_evaluation_plan
from models.tennis.formats import get_default_format
from models.tennis.notation import parse_score
from models.tennis.scoring import Score
from models.tennis.types import ModelName, Tour
from tests.support.priors import build_prior
from tests.support.scores import BEST_OF_THREE

BUNDLED_PARAMETERS = load_inplay_parameters(Tour.ATP, 2013, ParameterStore())


def simulate_nodes(match_format, rng):
    edge, nodes = rng.gauss(0, 0.06), [get_initial_node(match_format)]
    while not nodes[-1].winner:
        serve_probability = 0.63 + (edge if nodes[-1].position.server == 1 else -edge)
        nodes.append(nodes[-1].get_successor(rng.random() < serve_probability))
    return nodes


@pytest.mark.parametrize(("best_of", "equal_player_rate"), [(3, 0.75), (5, 0.6875)])
def test_score_rates_from_noisy_matches_are_symmetric_and_monotone(best_of, equal_player_rate):
    match_format, rng = TABLE_FORMATS[best_of], Random(best_of)
    matches = [(match_format, simulate_nodes(match_format, rng)) for _ in range(300)]
    rates = fit_score_rates(matches, best_of, 0.63)

    def get_rate(node):
        if node.winner:
            return float(node.winner == 1)
        return rates[get_table_position(node.position, match_format)]

    for position, rate in rates.items():
        assert 0 < rate < 1
        assert abs(rate + rates[position.swap_players()] - 1) < 1e-9
    for node in {node for _, nodes in matches for node in nodes[:-1]}:
        is_player1_serving = node.position.server == 1
        if_won = get_rate(node.get_successor(is_player1_serving))
        if_lost = get_rate(node.get_successor(not is_player1_serving))
        assert if_lost <= get_rate(node) <= if_won
    # Players differ in strength, so a one-set lead wins more often than between equal players.
    assert rates[Position((1, 0), (0, 0), (0, 0), 1)] > equal_player_rate + 0.03


def build_length_examples(parameters, match_format, scores_by_length):
    """Return final scores whose mean sets and games are those that `parameters` forecast.

    `scores_by_length` has a short and a long score for the fewest sets, and one for more sets.
    """
    prior = build_prior(ModelName.NETCORD, 0.7, log_odds_sd=1)
    model = NetcordModel(prior, match_format, parameters)
    distributions = compute_distributions(model, OPENING_STATE)
    means = [
        sum(value * probability for value, probability in distribution.items())
        for distribution in (distributions.total_sets, distributions.total_games)
    ]
    scores = [parse_score(text, match_format) for text in scores_by_length]
    statistics = [(1, len(score.sets), sum(map(sum, score.sets))) for score in scores]
    shares = np.linalg.solve(np.transpose(statistics), [1, *means])
    return [
        LengthExample(prior, match_format, score)
        for score, share in zip(scores, shares, strict=True)
        for _ in range(round(5000 * share))
    ]


def test_fit_match_lengths_recovers_values_from_final_scores(monkeypatch):
    monkeypatch.setattr("models.inplay.fit._LENGTH_SAMPLE_SIZE", 3)
    expected = replace(
        BUNDLED_PARAMETERS,
        edge_sd=0.12,
        drift_sd=0.08,
        set_lead_edge=0.05,
        best_of_five_sd_factor=0.9,
    )
    best_of_three = build_length_examples(
        expected, BEST_OF_THREE, ("6-0 6-0", "7-6 7-6", "6-4 4-6 6-4")
    )
    best_of_five = build_length_examples(
        expected, get_default_format(5), ("6-0 6-0 6-0", "7-6 7-6 7-6", "6-4 4-6 6-4 4-6 6-4")
    )
    actual = fit_match_lengths(BUNDLED_PARAMETERS, best_of_three + best_of_five)
    assert (actual.edge_sd, actual.drift_sd, actual.set_lead_edge) == pytest.approx(
        (0.12, 0.08, 0.05), abs=0.002
    )
    assert actual.best_of_five_sd_factor == pytest.approx(0.9, abs=0.03)
    too_few = best_of_five[: MIN_LENGTH_EXAMPLES - 1]
    assert fit_match_lengths(BUNDLED_PARAMETERS, too_few) == BUNDLED_PARAMETERS


def test_fit_weights_recovers_values_from_calibrated_outcomes():
    expected = replace(
        BUNDLED_PARAMETERS, log_odds_scale=1.3, game_weight=0.8, best_of_five_scale_factor=0.8
    )
    prior, examples = build_prior(ModelName.NETCORD, 0.5, log_odds_sd=1), []
    formats = BEST_OF_THREE, get_default_format(5)
    for match_format, evidence in product(
        formats, (Evidence(), Evidence(holds=(5, 2), breaks=(0, 3)))
    ):
        state = PlayState(Score(games=(4, 2), points=(0, 0)), 1, evidence)
        probability = NetcordModel(prior, match_format, expected).compute_probability(state)
        win_count = round(1000 * probability)
        for player1_won, count in (True, win_count), (False, 1000 - win_count):
            batch = StateBatch.from_states(get_evaluation_plan(match_format), [state] * count)
            examples.append(TrainingExample(prior, match_format, player1_won, batch))
    initial = replace(expected, log_odds_scale=1.0, game_weight=0.3, best_of_five_scale_factor=1.0)
    actual = fit_weights(initial, examples)
    assert (
        actual.log_odds_scale,
        actual.game_weight,
        actual.best_of_five_scale_factor,
    ) == pytest.approx((1.3, 0.8, 0.8), abs=0.03)
