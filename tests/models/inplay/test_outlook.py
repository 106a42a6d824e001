import pytest
from hypothesis import given, settings

from models.domain.prior import Evidence
from models.inplay.forecast import get_inplay_model
from models.inplay.outlook import compute_importances, compute_outlook
from models.inplay.parameters import load_inplay_parameters
from models.inplay.score_rates import load_score_rates
from models.inplay.state import PlayState, apply_game, apply_point
from models.parameters.store import ParameterStore
from models.ratings.beta import MAX_PSEUDO_COUNTS
from models.solver.plan import Position
from models.solver.probabilities import compute_win_probabilities, solve_serve_probabilities
from models.tennis.formats import parse_format
from models.tennis.notation import format_score, parse_score
from models.tennis.types import ModelName, Surface, Tour
from tests.support.priors import build_prior, prior_strategy
from tests.support.scores import (
    BEST_OF_THREE,
    LARGEST_FORMATS,
    unfinished_states,
)

BUNDLED_STORE = ParameterStore()


def build_model_and_state(
    score_text,
    server=1,
    model_name=ModelName.NETCORD,
    evidence=None,
    format_code="best of 3",
    **prior_fields,
):
    match_format = parse_format(format_code)
    prior = build_prior(model_name, 0.6, **prior_fields)
    state = PlayState(parse_score(score_text, match_format), server, evidence or Evidence())
    return get_inplay_model(prior, match_format, BUNDLED_STORE), state


def build_outlook(score_text, **options):
    return compute_outlook(*build_model_and_state(score_text, **options))


@settings(max_examples=60)
@given(prior_strategy, unfinished_states())
def test_every_outlook_field_is_consistent_with_price(prior, format_and_state):
    match_format, state = format_and_state
    model = get_inplay_model(prior, match_format, BUNDLED_STORE)
    outlook = compute_outlook(model, state)
    probability, set_scores = outlook.price.probability, outlook.distributions.set_scores
    assert outlook.price == model.compute_price(state)
    assert 0.5 + sum(outlook.explanation.values()) == pytest.approx(probability)
    assert sum(set_scores.values()) == pytest.approx(1)
    winning_scores = [sets for sets in set_scores if sets[0] > sets[1]]
    assert sum(map(set_scores.get, winning_scores)) == pytest.approx(probability)
    assert sum(outlook.distributions.total_games.values()) == pytest.approx(1)
    if_point_won = model.compute_price(apply_point(1, state, match_format))
    if_game_lost = model.compute_price(apply_game(2, state, match_format))
    assert outlook.next_point.if_won == pytest.approx(if_point_won.probability)
    assert outlook.next_game.if_lost == pytest.approx(if_game_lost.probability)
    assert outlook.importance == pytest.approx(compute_importances([(model, state)])[0])
    assert [branch.match_probability for branch in outlook.tree] == pytest.approx(
        [outlook.next_game.if_won, outlook.next_game.if_lost]
    )
    assert [branch.game_probability for branch in outlook.tree] == pytest.approx(
        [outlook.game, 1 - outlook.game]
    )


@pytest.mark.parametrize("model_name", ModelName)
def test_final_tiebreak_gives_equal_game_set_and_match_probabilities(model_name):
    outlook = build_outlook("6-4 4-6 6-6 6-5", model_name=model_name)
    assert outlook.game == outlook.set == pytest.approx(outlook.price.probability)
    assert outlook.next_point.if_won == 1
    assert outlook.distributions.total_games == pytest.approx({33: 1})


def test_game_tree_has_no_branches_after_match_end():
    hold, lost_serve = build_outlook("6-4 5-4 0-0").tree
    assert (format_score(hold.score, BEST_OF_THREE), hold.match_probability) == ("6-4 6-4", 1)
    assert hold.branches == ()
    assert (format_score(lost_serve.score, BEST_OF_THREE), lost_serve.server) == ("6-4 5-5 0-0", 2)
    assert len(lost_serve.branches[0].branches) == 2
    assert lost_serve.branches[0].branches[1].branches == ()


def test_break_point_has_higher_importance_than_forty_love():
    break_point, forty_love = compute_importances(
        [build_model_and_state("4-4 30-40"), build_model_and_state("4-4 40-0")]
    )
    assert break_point > 5 * forty_love > 0


def test_finished_match_outlook_equals_its_result():
    outlook = build_outlook("4-6 6-4 [8-10]", format_code="SET3-S:6/TB7-F:TB10")
    assert (outlook.price.probability, outlook.set, outlook.game) == (0, 0, 0)
    assert outlook.importance == 0
    assert (outlook.distributions.set_scores, outlook.distributions.total_games, outlook.tree) == (
        {(1, 2): 1},
        {21: 1},
        (),
    )
    assert 0.5 + sum(outlook.explanation.values()) == pytest.approx(0)


def test_serve_evidence_updates_only_netcord_model():
    evidence = Evidence(serve_won=(18, 14), serve_lost=(1, 12))
    outlook = build_outlook("4-4 0-0", evidence=evidence)
    player1, player2 = outlook.serving
    assert (player1.points_won, player1.points_played) == (18, 19)
    assert player1.expected < player1.now < 18 / 19
    assert 14 / 26 < player2.now < player2.expected
    assert outlook.explanation["serving"] > 0.01
    for model_name in ModelName.ELO, ModelName.BETA:
        outlook = build_outlook("4-4 0-0", model_name=model_name, evidence=evidence)
        assert outlook.explanation["serving"] == 0
        assert outlook.serving[0].now == pytest.approx(outlook.serving[0].expected)


def test_explanation_starts_with_prematch_contributions():
    expected = {"ratings": 0.15, "surface": -0.03, "form": -0.01, "other": -0.01}
    explanation = build_outlook("6-0 0-0", contributions=expected).explanation
    assert list(explanation) == [*expected, "score", "serving"]
    assert {name: explanation[name] for name in expected} == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("format_code", LARGEST_FORMATS)
def test_largest_formats_give_bounded_total_games_distribution(format_code):
    totals = build_outlook(
        "", server=None, format_code=format_code, serve_level=0.2
    ).distributions.total_games
    assert len(totals) <= 500
    assert sum(totals.values()) == pytest.approx(1)


@pytest.mark.parametrize(("kind", "count"), MAX_PSEUDO_COUNTS.items())
def test_beta_price_weights_each_prematch_rate_by_its_pseudo_count(kind, count):
    def price_score(score_text, rates):
        model, state = build_model_and_state(score_text, None, ModelName.BETA, rates=rates)
        return model.compute_price(state).probability

    rates = {kind: (0.9, count)}
    expected = (100 * 0.6 + count * 0.9 + 5 * 0.5) / (105 + count)
    assert price_score("", rates) == pytest.approx(expected)
    assert price_score("0-6 0-5 0-40", {}) < price_score("0-6 0-5 0-40", rates) < 0.002


def test_beta_price_includes_score_rate_with_pseudo_count_five():
    model, state = build_model_and_state("6-4 0-0", model_name=ModelName.BETA, rates={})
    serve_mean = load_inplay_parameters(Tour.ATP, 2023, BUNDLED_STORE).serve_average[Surface.HARD]
    serve1, serve2 = solve_serve_probabilities(0.6, serve_mean, BEST_OF_THREE)
    base = compute_win_probabilities(serve1, serve2, BEST_OF_THREE, state.score, 1).match
    score_rates = load_score_rates(Tour.ATP, 2023, BEST_OF_THREE, BUNDLED_STORE)
    (rate,) = score_rates.get_rates([Position.from_score(state.score, 1)])
    assert 0.79 < rate < 0.85  # Between equal players, a one-set lead gives 0.75.
    assert model.compute_price(state).probability == pytest.approx((100 * base + 5 * rate) / 105)
