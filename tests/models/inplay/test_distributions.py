from collections import Counter, defaultdict
from random import Random

import numpy as np
import pytest

from models.domain.prior import Evidence
from models.inplay.distributions import compute_distributions, compute_over_probability
from models.inplay.forecast import get_inplay_model
from models.inplay.model import build_evidence_array
from models.inplay.outlook import compute_fixed_serve_outlook
from models.inplay.state import OPENING_STATE, PlayState, apply_point
from models.parameters.store import ParameterStore
from models.solver.plan import Position
from models.tennis.formats import FORMAT_NAMES, parse_format
from models.tennis.notation import parse_score
from models.tennis.scoring import LOVE_ALL, get_match_winner
from models.tennis.types import SIDES, ModelName
from tests.support.priors import build_prior
from tests.support.scores import BEST_OF_THREE, compute_final_score_probabilities

BUNDLED_STORE = ParameterStore()
FORMAT_CODES = [*FORMAT_NAMES, "SET1-S:8/TB7", "SET3-S:TB10", "SET3-S:4"]


def list_markets(distributions):
    return {
        "set_winners": distributions.set_winners,
        "set_scores": distributions.set_scores,
        "set_margin": distributions.set_margin,
        "total_sets": distributions.total_sets,
        "current_set": distributions.current_set_scores,
        "total_games": distributions.total_games,
        "game_margin": distributions.game_margin,
        "games1": distributions.player_games[0],
        "games2": distributions.player_games[1],
        "tiebreak": {
            True: distributions.tiebreak_probability,
            False: 1 - distributions.tiebreak_probability,
        },
    }


def settle_markets(weight_by_sets, match_format, current_set_index):
    """Return the distributions of `list_markets`, given the weight of each final score."""
    markets = defaultdict(Counter)
    for sets, weight in weight_by_sets.items():
        rules = [match_format.get_set_rule(index) for index in range(len(sets))]
        sets = [
            (int(a > b), int(b > a)) if rule.is_match_tiebreak else (a, b)
            for (a, b), rule in zip(sets, rules, strict=True)
        ]
        winners = tuple(1 if a > b else 2 for a, b in sets)
        games1, games2 = map(sum, zip(*sets, strict=True))
        values = {
            "set_winners": winners,
            "set_scores": (winners.count(1), winners.count(2)),
            "set_margin": winners.count(1) - winners.count(2),
            "total_sets": len(sets),
            "current_set": sets[current_set_index],
            "total_games": games1 + games2,
            "game_margin": games1 - games2,
            "games1": games1,
            "games2": games2,
            "tiebreak": any(
                abs(a - b) == 1 and not rule.is_match_tiebreak
                for (a, b), rule in zip(sets, rules, strict=True)
            ),
        }
        for name, value in values.items():
            markets[name][value] += weight
    return markets


def assert_markets_agree(distributions, expected, get_tolerance):
    for name, actual in list_markets(distributions).items():
        assert sum(actual.values()) == pytest.approx(1, abs=1e-9), name
        for value in {*actual, *expected[name]}:
            probability = actual.get(value, 0)
            error = abs(probability - expected[name][value])
            assert error <= get_tolerance(probability), (name, value)


def simulate_final_scores(model, state, sample_count, rng):
    """Play `sample_count` matches point by point from `state`, without the product's scoring.

    Each match draws a node, and each set a node that drifts from it. Their distributions and
    serve probabilities are all that it takes from `model`.
    """
    match_format, score = model.match_format, state.score
    weights = model.compute_weights(build_evidence_array([state.evidence]))[0]
    nodes = rng.choice(len(weights), sample_count, p=weights)
    server = np.full(sample_count, state.server - 1)
    sets = np.tile(score.sets_won, (sample_count, 1))
    set_scores = np.zeros((sample_count, match_format.best_of, 2), dtype=int)
    set_scores[:, : len(score.sets) + 1] = [*score.sets, score.games]
    point_cells = [model.plan.get_point_cell(side) for side in SIDES]
    for set_index in range(len(score.sets), match_format.best_of):
        rule, games = match_format.get_set_rule(set_index), set_scores[:, set_index]
        active = np.flatnonzero(sets.max(axis=1) < match_format.sets_to_win)
        by_server = np.zeros((sample_count, 2))
        for won in np.unique(sets[active, 0]).tolist():
            rows = active[sets[active, 0] == won]
            position = Position((won, set_index - won), (0, 0), (0, 0), 1)
            drift = model.average_over_drift(np.eye(len(weights)), [position])
            cumulative = drift.cumsum(axis=0)[:-1, nodes[rows]]
            set_nodes = (cumulative < rng.random(len(rows))).sum(axis=0)
            by_server[rows] = model.table[point_cells][:, set_nodes].T
        first_points = score.points if set_index == len(score.sets) else (0, 0)
        while len(active):
            is_tiebreak = (games[active] == rule.tiebreak_at).all(axis=1)
            if is_tiebreak[0] and sum(first_points) % 4 in (1, 2):
                server = 1 - server  # The player who served the tiebreak's first point.
            winners = simulate_games(
                by_server[active], server[active], first_points, rule, is_tiebreak[0], rng
            )
            games[active, winners] += 1
            server[active] = 1 - server[active]
            lead = np.abs(games[active, 0] - games[active, 1])
            is_over = is_tiebreak | (games[active].max(axis=1) >= rule.games) & (lead >= 2)
            sets[active[is_over], winners[is_over]] += 1
            active, first_points = active[~is_over], (0, 0)
    return Counter(
        tuple(tuple(games) for games in row if any(games)) for row in set_scores.tolist()
    )


def simulate_games(by_server, first_server, first_points, rule, is_tiebreak, rng):
    """Return the index of the winner of one game or tiebreak in each match."""
    target = rule.tiebreak_to if is_tiebreak else 4
    min_lead = 1 if rule.no_ad and not is_tiebreak else 2
    lead = np.full(len(by_server), first_points[0] - first_points[1])
    active, played_count = np.arange(len(by_server)), sum(first_points)
    while len(active):
        server = first_server[active] ^ (is_tiebreak and played_count % 4 in (1, 2))
        lead[active] += np.where(rng.random(len(active)) < by_server[active, server], 1, -1)
        played_count += 1
        margin = np.abs(lead[active])
        active = active[(margin < min_lead) | (played_count + margin < 2 * target)]
    return (lead < 0).astype(int)


def draw_state(match_format, rng):
    states = [PlayState(LOVE_ALL, rng.choice(SIDES), Evidence())]
    while not get_match_winner(states[-1].score, match_format):
        server = states[-1].server
        winner = server if rng.random() < 0.7 else 3 - server
        states.append(apply_point(winner, states[-1], match_format))
    return rng.choice(states[:-1])


@pytest.mark.parametrize("format_code", FORMAT_CODES)
def test_distributions_at_random_scores_agree_with_simulation_and_price(format_code, is_full_run):
    match_format, rng = parse_format(format_code), Random(format_code)
    sample_count = 30_000 if is_full_run else 3000
    for model_name in [*ModelName] * (2 if is_full_run else 1):
        prior = build_prior(model_name, rng.uniform(0.2, 0.8))
        model = get_inplay_model(prior, match_format, BUNDLED_STORE)
        state = draw_state(match_format, rng)
        price = model.compute_probability(state)
        counts = simulate_final_scores(model, state, sample_count, np.random.default_rng(1))
        # The price is an input of the distributions: each winner's matches are scaled to it.
        is_won = {sets: sets[-1][0] > sets[-1][1] for sets in counts}
        won_count = sum(count for sets, count in counts.items() if is_won[sets])
        assert won_count / sample_count == pytest.approx(price, abs=0.06)
        weights = {
            sets: count
            * (price / won_count if is_won[sets] else (1 - price) / (sample_count - won_count))
            for sets, count in counts.items()
        }
        distributions = compute_distributions(model, state)
        assert_markets_agree(
            distributions,
            settle_markets(weights, match_format, len(state.score.sets)),
            lambda p: 5 * (abs(p * (1 - p)) / sample_count) ** 0.5 + 8 / sample_count,
        )
        assert compute_over_probability(distributions.set_margin, 0) == pytest.approx(price)


@pytest.mark.parametrize(
    ("format_code", "score_text", "server"),
    [
        ("SET3-S:2NOAD/TB3", "1-0 0-15", 2),
        ("SET5-S:2NOAD/TB2@1", "2-0 1-1 1-0", 1),
        ("SET3-S:6NOAD/TB7-F:TB10", "6-4 6-6 3-2", 2),
        ("SET3-S:2NOAD/TB3-F:2NOAD", "2-0 2-2 2-1", 1),
    ],
)
def test_distributions_equal_exhaustive_enumeration(format_code, score_text, server):
    match_format = parse_format(format_code)
    score = parse_score(score_text, match_format)
    arguments = 0.62, 0.45, match_format, score, server
    final_scores = compute_final_score_probabilities(*arguments)
    weights = {final.sets: probability for final, probability in final_scores.items()}
    assert_markets_agree(
        compute_fixed_serve_outlook(*arguments).distributions,
        settle_markets(weights, match_format, len(score.sets)),
        lambda _: 1e-9,
    )


def test_unknown_server_gives_mean_of_both_servers():
    model = get_inplay_model(build_prior(ModelName.NETCORD, 0.7), BEST_OF_THREE, BUNDLED_STORE)
    expected = defaultdict(Counter)
    for server in SIDES:
        distributions = compute_distributions(model, OPENING_STATE._replace(server=server))
        for name, market in list_markets(distributions).items():
            expected[name].update({value: p / 2 for value, p in market.items()})
    assert_markets_agree(compute_distributions(model, OPENING_STATE), expected, lambda _: 1e-9)


def test_equal_players_give_set_probabilities_and_prices_of_coin_tosses():
    score = parse_score("6-4", BEST_OF_THREE)
    distributions = compute_fixed_serve_outlook(0.6, 0.6, BEST_OF_THREE, score, 1).distributions
    by_set = [distributions.compute_set_probability(index) for index in range(4)]
    assert by_set == pytest.approx([1, 0.5, 0.5, None])
    after_second_set = [distributions.compute_price_after_set(1, side) for side in SIDES]
    assert after_second_set == pytest.approx([1, 0.5])
    assert distributions.compute_price_after_set(0, 2) is None


def test_advantage_set_past_truncation_keeps_total_probability_and_price():
    match_format = parse_format("SET3-S:6")
    score = parse_score("1-0", match_format)
    outlook = compute_fixed_serve_outlook(0.95, 0.95, match_format, score, 2)
    for market in list_markets(outlook.distributions).values():
        assert sum(market.values()) == pytest.approx(1)
    won = compute_over_probability(outlook.distributions.set_margin, 0)
    assert won == pytest.approx(outlook.price.probability)
