import csv
import tracemalloc

import pytest

from models.tennis.types import ModelName
from tests.support.api import get_json
from tests.support.scores import LARGEST_FORMATS
from tests.support.server import push_score

SERVE_QUERY = {"serve1": 0.66, "serve2": 0.62}
PLAYER_QUERY = {"player1": "Sinner", "player2": "Alcaraz"}


def test_price_matches_480_values_of_independent_solver(shared_client, reference_directory):
    with (reference_directory / "data/exact_prices.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 480
    for row in rows:
        expected = float(row.pop("match"))
        actual = get_json(shared_client, "price", **row)["match"]
        assert actual == pytest.approx(expected, abs=1e-9), row


def test_price_outlook_is_consistent_with_price(shared_client):
    query = {"serve1": 0.65, "serve2": 0.6, "score": "6-4 3-2 30-15", "server": 1}
    price = get_json(shared_client, "price", **query)
    body = get_json(shared_client, "price/outlook", **query)
    outlook, heat_map = body["outlook"], body["heat_map"]
    assert [outlook["probability"], outlook["set"], outlook["game"]] == pytest.approx(
        [price["match"], price["set"], price["game"]]
    )
    assert outlook["next_point"]["chance"] == pytest.approx(0.65)
    assert outlook["next_point"]["score_if_won"] == "6-4 3-2 40-15"
    row, column = heat_map["returns"].index(0.4), heat_map["serves"].index(0.65)
    assert heat_map["match"][row][column] == pytest.approx(price["match"])


@pytest.mark.parametrize("model", ModelName)
def test_live_match_explanation_sums_to_probability(shared_client, model):
    for score in "0-0 0-0", "0-0 15-0", "0-0 30-0":
        match = push_score(shared_client, id=model, score=score, tournament=model)
    body = get_json(shared_client, f"matches/{match['id']}/outlook", model=model)
    outlook = body["outlook"]
    assert (body["model"], body["score"]) == (model, "0-0 30-0")
    total_change = sum(contribution["change"] for contribution in outlook["explanation"])
    assert 0.5 + total_change == pytest.approx(outlook["probability"])
    assert outlook["serving"][0]["points_won"] == 2
    assert (outlook["probability"] == match["probability"]) == (model == match["model"])


def test_retired_match_has_null_outlook(shared_client):
    push_score(shared_client, id="retired", score="3-2 0-0")
    match = push_score(shared_client, id="retired", score="3-2 0-0", status="retired", winner=2)
    assert get_json(shared_client, f"matches/{match['id']}/outlook")["outlook"] is None


@pytest.mark.parametrize("path", ["price", "price/outlook"])
@pytest.mark.parametrize(
    ("query", "expected_field"),
    [
        ({"serve1": "nan"}, "serve1"),
        ({"serve1": 1, "serve2": 1}, "serve1"),
        ({"score": "6-4 7-1"}, "score"),
        ({"score": "6-6 999-998"}, "score"),
        ({"format": "SET9-S:6/TB7"}, "format"),
        ({"format": "SET3-S:99/TB99"}, "format"),
        ({"server": 3}, "server"),
    ],
)
def test_invalid_price_request_returns_422_with_field(shared_client, path, query, expected_field):
    assert get_json(shared_client, path, 422, **SERVE_QUERY | query)["field"] == expected_field


@pytest.mark.parametrize("format_code", LARGEST_FORMATS)
@pytest.mark.parametrize(
    ("path", "query"), [("price/outlook", SERVE_QUERY), ("predict", PLAYER_QUERY)]
)
def test_largest_formats_allocate_under_20_mb(shared_client, format_code, path, query):
    get_json(shared_client, path, **query)
    tracemalloc.start()
    try:
        get_json(shared_client, path, format=format_code, **query)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 20_000_000


@pytest.mark.parametrize("model", ModelName)
def test_prediction_is_symmetric_and_contributions_sum_to_probability(shared_client, model):
    query = {"surface": "clay", "model": model.value}
    prediction = get_json(
        shared_client, "predict", **PLAYER_QUERY, **query, score="6-4 3-2 30-15", server=1
    )
    swapped_players = {"player1": "atp-carlos-alcaraz", "player2": "jannik sinner"}
    swapped_prediction = get_json(
        shared_client, "predict", **swapped_players, **query, score="4-6 2-3 15-30", server=2
    )
    names = [player["name"] for player in prediction["players"]]
    assert names == ["Jannik Sinner", "Carlos Alcaraz"]
    assert prediction["pre_match"] < prediction["probability"] < 1
    assert prediction["low"] <= prediction["probability"] <= prediction["high"]
    assert 0.5 + sum(prediction["parts"].values()) == pytest.approx(prediction["probability"])
    assert prediction["probability"] + swapped_prediction["probability"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("query", "expected_field", "expected_message"),
    [
        ({"player2": "Alcarax"}, "player2", "did you mean Carlos Alcaraz"),
        ({"player1": "\0"}, "player1", "unknown"),
        ({"player1": "Cerundolo"}, "player1", "could be"),
        ({"player2": "Swiatek"}, "player2", "different tours"),
        ({"player2": "Jannik Sinner"}, "player2", "both players"),
        ({"tour": "wta"}, "player1", "unknown WTA player"),
        ({"score": "8-3"}, "score", "8-3"),
        ({"best_of": 4}, "best_of", "got 4"),
        ({"best_of": 3, "format": "best of 5"}, "best_of", "best of 5"),
        ({"format": "quick"}, "format", "unknown format"),
    ],
)
def test_invalid_prediction_request_returns_422_with_field_and_cause(
    shared_client, query, expected_field, expected_message
):
    error = get_json(shared_client, "predict", 422, **PLAYER_QUERY | query)
    assert error["field"] == expected_field
    assert expected_message in error["detail"]


@pytest.mark.parametrize(
    ("player1", "player2", "expected_tour"),
    [("Ruud", "Paul Tommy", "atp"), ("Navarro", "Swiatek", "wta")],
)
def test_surname_in_both_tours_resolves_in_opponents_tour(
    shared_client, player1, player2, expected_tour
):
    prediction = get_json(shared_client, "predict", player1=player1, player2=player2)
    assert prediction["tour"] == expected_tour
