"""Dynamic programming against enumeration of every strength and every match outcome."""

from itertools import product

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import expit

from models.tournament import bracket_model
from models.tournament.bracket_model import (
    STRENGTH_NODES,
    STRENGTH_WEIGHTS,
    BracketModel,
    MatchPrice,
)
from models.tournament.draw import DRAW_SIZES, MatchSlot, count_rounds, list_match_slots


def create_probabilities(size):
    rng = np.random.default_rng(size)
    strengths, noise = rng.normal(size=size), rng.normal(0, 0.3, (size, size))
    return expit(strengths[:, None] - strengths + noise - noise.T)


def create_model(size, sds=0.0, byes=()):
    is_bye = np.isin(np.arange(size), byes)
    return BracketModel(create_probabilities(size), sds * np.ones(size), is_bye)


def enumerate_tournaments(size, sds, byes=()):
    """Yield the winner by match slot, and the probability, of every possible tournament."""
    probabilities, sds = create_probabilities(size), sds * np.ones(size)
    node_indexes = np.array(list(product(*(range(7 if sd else 1) for sd in sds))))
    strengths = sds * STRENGTH_NODES[node_indexes]
    weights = np.where(sds > 0, STRENGTH_WEIGHTS[node_indexes], 1).prod(axis=1)
    win_probabilities = {}
    for top, bottom in zip(*np.triu_indices(size, 1), strict=True):
        lead, expected = strengths[:, top] - strengths[:, bottom], probabilities[top, bottom]
        offset = brentq(
            lambda offset, lead=lead, expected=expected: weights @ expit(offset + lead) - expected,
            -30,
            30,
            xtol=1e-15,
        )
        win_probabilities[top, bottom] = (
            0 if top in byes else 1 if bottom in byes else expit(offset + lead)
        )
    slots = list_match_slots(size)
    for top_wins in product((True, False), repeat=len(slots)):
        queue, winners, joint = list(range(size)), {}, weights
        for slot, has_top_won in zip(slots, top_wins, strict=True):
            top, bottom = queue.pop(0), queue.pop(0)
            probability = win_probabilities[top, bottom]
            joint = joint * (probability if has_top_won else 1 - probability)
            winners[slot] = top if has_top_won else bottom
            queue.append(winners[slot])
        yield winners, joint.sum()


def sum_tournaments(size, tournaments):
    reach = np.zeros((size, count_rounds(size)))
    for winners, probability in tournaments:
        for slot, winner in winners.items():
            reach[winner, slot.round_index] += probability
    return reach / reach[:, -1].sum()


SOME_SDS = np.array([0.5, 0, 0.9, 0, 0, 0.4, 1.3, 0])


@pytest.mark.parametrize(
    ("size", "sds", "byes"),
    [
        (2, 0, ()),
        (4, 0, ()),
        (8, 0, ()),
        (8, 0, (1, 6)),
        (4, np.array([0.3, 0.6, 0.9, 1.4]), ()),
        (4, 0.7, (2,)),
        (8, SOME_SDS, (1,)),
    ],
)
def test_reach_probabilities_equal_enumeration(size, sds, byes):
    expected = sum_tournaments(size, enumerate_tournaments(size, sds, byes))
    reach = create_model(size, sds, byes).compute_reach_probabilities({})
    assert reach[:, 1:] == pytest.approx(expected, abs=1e-12)


def test_result_and_live_price_equal_reweighted_enumeration():
    finished, live = MatchSlot(0, 1), MatchSlot(0, 3)
    live_factors = {6: 0.9 / create_probabilities(8)[6, 7], 7: 0.1 / create_probabilities(8)[7, 6]}
    tournaments = (
        (winners, probability * (winners[finished] == 2) * live_factors[winners[live]])
        for winners, probability in enumerate_tournaments(8, SOME_SDS)
    )
    prices = {finished: MatchPrice(1), live: MatchPrice(0.9)}
    reach = create_model(8, SOME_SDS).compute_reach_probabilities(prices)
    assert reach[:, 1:] == pytest.approx(sum_tournaments(8, tournaments), abs=1e-12)


def test_pick_of_two_rounds_gives_conditional_title_probabilities():
    picked = MatchSlot(1, 0)
    tournaments = (item for item in enumerate_tournaments(8, SOME_SDS) if item[0][picked] == 2)
    prices = {MatchSlot(0, 1): MatchPrice(1), picked: MatchPrice(0)}
    reach = create_model(8, SOME_SDS).compute_reach_probabilities(prices)
    assert reach[:, -1] == pytest.approx(sum_tournaments(8, tournaments)[:, -1], abs=1e-12)


@pytest.mark.parametrize("size", DRAW_SIZES)
def test_rounds_sum_to_their_places_and_first_round_is_match_probability(size):
    reach = create_model(size, 0.8).compute_reach_probabilities({})
    assert reach.sum(axis=0) == pytest.approx(size >> np.arange(reach.shape[1]), abs=1e-12)
    positions = np.arange(size)
    expected = create_probabilities(size)[positions, positions ^ 1]
    assert reach[:, 1] == pytest.approx(expected, abs=1e-12)


def test_results_without_evidence_leave_final_at_match_probability():
    prices = {MatchSlot(0, 0): MatchPrice(0, False), MatchSlot(0, 1): MatchPrice(1, False)}
    reach = create_model(4, 0.8).compute_reach_probabilities(prices)
    assert reach[:, 1].tolist() == [0, 1, 1, 0]
    assert reach[1, 2] == pytest.approx(create_probabilities(4)[1, 2], abs=1e-12)


def test_seven_nodes_are_within_documented_error_of_normal_strength(monkeypatch):
    reach = create_model(32, 0.7).compute_reach_probabilities({})
    nodes, weights = np.polynomial.hermite_e.hermegauss(31)
    weights /= weights.sum()
    monkeypatch.setattr(bracket_model, "STRENGTH_NODES", nodes)
    monkeypatch.setattr(bracket_model, "STRENGTH_WEIGHTS", weights)
    monkeypatch.setattr(bracket_model, "_PAIR_WEIGHTS", np.outer(weights, weights).ravel())
    assert create_model(32, 0.7).compute_reach_probabilities({}) == pytest.approx(reach, abs=1e-4)
