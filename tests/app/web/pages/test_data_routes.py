"""The API routes that supply the match summary, head-to-head, calculator and ratings status."""

from datetime import UTC, date, datetime
from random import Random
from statistics import mean

import pytest

from models.evaluation.match_summary import PricedScore, summarize_match
from models.solver.probabilities import compute_win_probabilities
from models.tennis.notation import parse_score
from models.tennis.scoring import simulate_match
from tests.support.seed_data import BEST_OF_3, push_scores
from tests.support.server import push_score


def get_json(client, path, **query):
    return client.get(f"/api/v1{path}", params=query).raise_for_status().json()


def summarize_scores(*rows):
    priced_scores = [PricedScore(parse_score(score, BEST_OF_3), *rest) for score, *rest in rows]
    return summarize_match(priced_scores, BEST_OF_3)


def test_break_requires_one_game_with_known_server():
    assert summarize_scores(("2-2", 1, 0.5), ("2-3", 2, 0.3)).breaks == [(1, 2)]
    assert summarize_scores(("2-2", 1, 0.5), ("3-2", 2, 0.6)).breaks == []
    assert summarize_scores(("2-2", None, 0.5), ("2-3", None, 0.3)).breaks == []
    assert summarize_scores(("2-2", 1, 0.5), ("2-4", 1, 0.2)).breaks == []
    assert summarize_scores(("6-6 5-6", 1, 0.4), ("6-7 0-0", 2, 0.25)).breaks == []


def test_price_change_at_same_score_is_not_turning_point():
    summary = summarize_scores(("2-2", 1, 0.5), ("2-2", 1, 0.9))
    assert (summary.turning_points, summary.excitement) == ([], 0)


def test_mean_excitement_between_equal_players_is_one():
    rng, serve_probabilities = Random(1), (0.62, 0.62)
    matches = [
        [
            PricedScore(
                *state, compute_win_probabilities(*serve_probabilities, BEST_OF_3, *state).match
            )
            for state in states
        ]
        for states in (simulate_match(serve_probabilities, BEST_OF_3, rng) for _ in range(200))
    ]
    excitement = mean(summarize_match(states, BEST_OF_3).excitement for states in matches)
    assert excitement == pytest.approx(1, abs=0.15)


def test_summary_matches_price_history(seeded_client):
    path = f"/matches/{seeded_client.matches['finished']['id']}"
    summary = get_json(seeded_client, f"{path}/story")
    probability_by_id = {
        row["id"]: row["probability"]
        for row in get_json(seeded_client, f"{path}/history")["history"]
    }
    change_by_id = {
        row: abs(probability_by_id[row] - probability_by_id[row - 1])
        for row in list(probability_by_id)[1:]
    }
    assert [set_end["games"] for set_end in summary["sets"]] == [[6, 7], [6, 4], [2, 6]]
    largest_ids = sorted(change_by_id, key=change_by_id.get)[-3:]
    assert [move["history_id"] for move in summary["turning_points"]] == sorted(largest_ids)
    assert summary["comeback"]["probability"] == pytest.approx(1 - max(probability_by_id.values()))
    assert (
        get_json(seeded_client, f"{path}/story", model="elo")["excitement"] != summary["excitement"]
    )


def test_withdrawn_break_is_removed_from_summary(seeded_client):
    scores = [{"score": "2-2 30-40"}, {"score": "2-3 0-0", "server": 2}]
    fields = {"id": "corrected", "players": ["Ann Quill", "Bea Marsh"]}
    path = f"/matches/{push_scores(seeded_client, scores, **fields)['id']}/story"
    assert len(get_json(seeded_client, path)["breaks"]) == 1
    push_score(seeded_client, score="2-2 40-40", **fields)
    assert get_json(seeded_client, path)["breaks"] == []


def test_watch_ranks_deciding_tiebreak_first_and_one_sided_match_last(seeded_client):
    order = [match["id"] for match in get_json(seeded_client, "/watch")["matches"]]
    assert (order[0], order[-1]) == (
        seeded_client.matches["tiebreak"]["id"],
        seeded_client.matches["one_sided"]["id"],
    )


def test_head_to_head_includes_only_earlier_results(seeded_client):
    current = get_json(seeded_client, f"/matches/{seeded_client.matches['live']['id']}/rivalry")
    assert current["wins"] == [2, 1]
    assert [result["won"] for result in current["form"][1]] == [False, True, False]
    earlier_match = push_score(
        seeded_client, id="2019", starts_at="2019-03-06T12:00Z", score="4-6 4-6", status="finished"
    )
    assert get_json(seeded_client, f"/matches/{earlier_match['id']}/rivalry")["wins"] == [1, 0]
    unrated = get_json(
        seeded_client, f"/matches/{seeded_client.matches['one_sided']['id']}/rivalry"
    )
    assert (unrated["wins"], unrated["form"][1]) == ([0, 0], [])


def test_calculator_matches_price_and_predict_routes(seeded_client):
    serve_probabilities = {"serve1": 0.66, "serve2": 0.6}
    calculation = get_json(
        seeded_client, "/calculator", **serve_probabilities, score="6-4 3-2", points="11112"
    )
    assert (calculation["score"], calculation["server"]) == ("6-4 4-2 0-15", 2)
    exact = get_json(
        seeded_client, "/price", **serve_probabilities, score=calculation["score"], server=2
    )
    assert calculation["outlook"]["probability"] == pytest.approx(exact["match"])

    query = {"player1": "Sinner", "player2": "Alcaraz", "surface": "clay", "score": "3-2 30-15"}
    predicted = get_json(seeded_client, "/predict", **query, server=1)["probability"]
    assert get_json(seeded_client, "/calculator", **query)["outlook"][
        "probability"
    ] == pytest.approx(predicted)


def test_calculator_ignores_points_after_match_end(seeded_client):
    calculation = get_json(
        seeded_client, "/calculator", serve1=0.6, serve2=0.6, points="1" * 48 + "22"
    )
    assert (calculation["score"], calculation["winner"], len(calculation["points"])) == (
        "6-0 6-0",
        1,
        48,
    )


@pytest.mark.parametrize(
    ("query", "field"),
    [
        ("", "player1"),
        ("serve1=0.6&serve2=0.6&score=7-2", "score"),
        ("serve1=0.6&serve2=0.6&score=6-6&points=" + "12" * 499, "points"),
    ],
    ids=["no_players", "invalid_score", "too_many_points"],
)
def test_calculator_error_names_invalid_field(seeded_client, query, field):
    response = seeded_client.get(f"/api/v1/calculator?{query}")
    assert (response.status_code, response.json()["field"]) == (422, field)


def test_ratings_status_reports_age_in_days(seeded_client):
    status = get_json(seeded_client, "/ratings/status")
    assert [age["tour"] for age in status["ratings"]] == ["atp", "wta"]
    for age in status["ratings"]:
        assert age["from_snapshot"]
        assert age["days_old"] == (datetime.now(UTC).date() - date.fromisoformat(age["as_of"])).days
    assert status["update"] is None
