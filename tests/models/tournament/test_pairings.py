from datetime import timedelta

import numpy as np
import pytest

from app.ratings.rating_set import load_bundled_rating_set
from models.domain.observation import MatchConditions
from models.inplay.forecast import compute_opening_probability
from models.solver.advance import apply_retirements
from models.tennis.formats import get_default_format
from models.tennis.types import Level, ModelName, Surface, Tour
from models.tournament import pairings
from models.tournament.draw import DrawEntry
from tests.support.draws import ATP_NAMES


@pytest.mark.parametrize("model", ModelName)
def test_first_round_equals_advance_probability_of_each_match(model):
    rating_set = load_bundled_rating_set()
    ratings = rating_set.get_tour_ratings(Tour.ATP)
    conditions = MatchConditions("US Open", Level.SLAM, Surface.HARD, False, get_default_format(5))
    starts_on = ratings.state.as_of + timedelta(days=30)
    entries = [DrawEntry(name, player_id=rating_set.find_player(name).id) for name in ATP_NAMES]
    entries[2] = DrawEntry("Unrated Player")
    by_position = pairings.build_position_matchups(ratings, entries, conditions, starts_on)
    assert by_position.fixtures["at_home"][:, 0].sum() == 3
    probabilities = pairings.compute_pair_probabilities(
        model, Tour.ATP, by_position, conditions.format, ratings.parameters
    )
    sds = pairings.compute_strength_sds(model, by_position, 5, ratings.parameters)
    assert sds.all() if model is ModelName.NETCORD else not sds.any()
    assert sds.max() == sds[2] <= pairings.MAX_STRENGTH_SD
    reach = pairings.build_bracket_model(entries, probabilities, sds).compute_reach_probabilities(
        {}
    )
    for position, entry in enumerate(entries):
        opponent_id = entries[position ^ 1].player_id
        prior = rating_set.compute_prior(
            model, Tour.ATP, entry.player_id, opponent_id, conditions, starts_on
        )
        win_probability = compute_opening_probability(prior)
        expected = apply_retirements(win_probability, *prior.retirement_probabilities)
        assert reach[position, 1] == pytest.approx(expected, abs=1e-6)


def test_unplaced_qualifiers_play_like_weakest_named_players(monkeypatch):
    monkeypatch.setattr(pairings, "QUALIFIER_POOL_SHARE", 0.5)
    monkeypatch.setattr(pairings, "MIN_NAMED_COUNT", 4)
    monkeypatch.setattr(pairings, "MIN_NAMED_PER_QUALIFIER", 1)
    entries = [DrawEntry(name) for name in ("A", "", "", "", "B", "C", "D", "")]
    strengths = np.array([4, 9, 9, 9, 3, 2, 1, 9])
    probabilities = strengths[:, None] / (strengths[:, None] + strengths)
    model = pairings.build_bracket_model(entries, probabilities, np.zeros(8))
    reach = model.compute_reach_probabilities({})
    assert reach[[0, 2], 1] == pytest.approx([(4 / 6 + 4 / 5) / 2, 0.5])
