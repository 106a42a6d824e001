"""No query parameter or body field is ignored."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.api import get_json
from tests.support.server import build_score_payload, push_score

PLAYERS = {"player1": "Jannik Sinner", "player2": "Carlos Alcaraz"}
SERVES = {"serve1": 0.64, "serve2": 0.64}


def test_every_api_route_rejects_unknown_parameter_and_names_nearest(shared_client):
    paths = shared_client.get("/openapi.json").json()["paths"]
    operations = [
        (method, path, operation)
        for path in paths
        for method, operation in paths[path].items()
        if path.startswith("/api/")
    ]
    assert len(operations) > 30
    for method, path, operation in operations:
        names = [item["name"] for item in operation.get("parameters", ()) if item["in"] == "query"]
        for name in names or [""]:
            url = re.sub(r"{.*?}", "any", path)
            response = shared_client.request(method, url, params={f"{name}x": 1})
            assert (response.status_code, response.json()["field"]) == (422, f"{name}x"), path
            expected = f"the nearest known one is {name!r}" if name else "none is accepted here"
            assert response.json()["detail"].endswith(expected), path


@pytest.mark.parametrize(
    ("method", "path", "body", "unknown_name", "nearest_name"),
    [
        ("POST", "scores", build_score_payload(bestOf=5), "bestOf", "best_of"),
        ("PUT", "aliases", {"nmae": "Nole", "player": None}, "nmae", "name"),
        ("PUT", "event-overrides", {"event": "Lyon", "surfce": "clay"}, "surfce", "surface"),
        ("POST", "matches/any/quotes", {"prices": [{"odd": 2}, {}]}, "odd", "odds"),
    ],
)
def test_unknown_body_field_returns_422_naming_nearest(
    shared_client, method, path, body, unknown_name, nearest_name
):
    response = shared_client.request(method, f"/api/v1/{path}", json=body)
    assert (response.status_code, response.json()["field"]) == (422, unknown_name)
    assert f"the nearest known one is {nearest_name!r}" in response.json()["detail"]


@pytest.mark.parametrize(
    ("url", "expected_field"),
    [
        ("matches?status=live&status=finished", "status"),
        ("matches?since=2026-02-01&until=2026-01-01", "since"),
        ("price?serve1=0.6&serve2=0.6&best_of=5&format=SET3-S:6/TB7", "best_of"),
        ("price?serve1=0.6&serve2=0.6&best_of=4", "best_of"),
        ("calculator?player1=Sinner&player2=Alcaraz&serve1=0.7", "serve2"),
        ("predict?player1=Sinner&player2=Alcaraz&on=2022-06-01", "on"),
        ("predict?player1=Sinner&player2=Alcaraz&on=9999-12-31", "on"),
    ],
)
def test_parameter_that_cannot_be_honored_returns_422(shared_client, url, expected_field):
    assert get_json(shared_client, url, 422)["field"] == expected_field


@pytest.mark.parametrize("path", ["/", "/calculator", "/archive", "/ratings", "/value", "/status"])
def test_pages_ignore_tracking_parameters(shared_client, path):
    assert shared_client.get(path, params={"utm_source": "x", "fbclid": "y"}).status_code == 200


def test_best_of_5_prices_two_sets_to_love_at_seven_eighths(shared_client):
    query = SERVES | {"score": "6-4 6-4", "best_of": 5}
    assert get_json(shared_client, "price", **query)["match"] == pytest.approx(7 / 8)
    for path in ("price/outlook", "calculator"):
        outlook = get_json(shared_client, path, **query)["outlook"]
        assert outlook["probability"] == pytest.approx(7 / 8)


@pytest.mark.parametrize(
    ("fields", "expected_format"),
    [
        ({"best_of": 5}, "SET5-S:6/TB7-F:6/TB10"),
        ({"best_of": 5, "tour": "wta", "players": ["A One", "B Two"]}, "SET5-S:6/TB7-F:6/TB10"),
        ({"best_of": 3, "tournament": "Wimbledon", "round": "F"}, "SET3-S:6/TB7-F:6/TB10"),
        ({"round": "Q1", "tournament": "Wimbledon"}, "SET3-S:6/TB7-F:6/TB10"),
        ({"round": "R64", "tournament": "Wimbledon"}, "SET5-S:6/TB7-F:6/TB10"),
    ],
)
def test_pushed_best_of_and_round_determine_format(shared_client, fields, expected_format):
    match = push_score(shared_client, id=str(fields), format=None, score="6-4 6-4", **fields)
    expected_status = "live" if expected_format.startswith("SET5") else "finished"
    assert (match["format"], match["status"]) == (expected_format, expected_status)


def test_later_best_of_or_format_replaces_earlier_one(shared_client):
    for fields, expected_prefix in [
        ({"format": "SET3-S:6/TB7"}, "SET3"),
        ({"format": None, "best_of": 5}, "SET5"),
        ({"format": None}, "SET5"),
        ({"format": "SET3-S:6/TB7"}, "SET3"),
    ]:
        assert push_score(shared_client, id="changed", **fields)["format"][:4] == expected_prefix


@pytest.mark.parametrize(("text", "expected"), [("qf", "QF"), ("Semifinal", "SF"), ("r2", "R2")])
def test_pushed_round_is_stored_as_code(shared_client, text, expected):
    assert push_score(shared_client, id=text, round=text)["round"] == expected


@pytest.mark.parametrize(
    "fields",
    [
        {"round": "Tuesday"},
        {"best_of": 5},
        {"players": ["\u200b", "Carlos Alcaraz"]},
        {"players": ["Jannik\x9bSinner", "Carlos Alcaraz"]},
        {"tournament": "\ufeff \u2060"},
        {"id": " "},
    ],
)
def test_invalid_pushed_field_returns_422(shared_client, fields):
    response = shared_client.post("/api/v1/scores", json=build_score_payload(**fields))
    assert (response.status_code, [response.json()["field"]]) == (422, list(fields))


def test_line_separators_in_pushed_text_become_spaces(shared_client):
    players = ["Club\x85One", "Club\u2028Two"]
    match = push_score(shared_client, id="separators", players=players, tournament="A\u2029B")
    assert [player["name"] for player in match["players"]] == ["Club One", "Club Two"]
    assert match["tournament"] == "A B"


def test_enumerations_ignore_letter_case(shared_client):
    prediction = get_json(
        shared_client, "predict", **PLAYERS, surface="Clay", tour="ATP", model="Elo"
    )
    assert [prediction[name] for name in ("surface", "tour", "model")] == ["clay", "atp", "elo"]
    get_json(shared_client, "value/matches", sort="START")
    get_json(shared_client, "ledger", origin="Pushed")
    get_json(shared_client, "matches", level="SLAM")
    get_json(shared_client, "value", probability=0.5, odds1=2, odds2=1.9, style="Decimal")


def test_future_date_changes_forecast(shared_client):
    match_date = datetime.now(UTC).date() + timedelta(days=300)
    forecast = get_json(shared_client, "predict", **PLAYERS, on=match_date)
    assert forecast["probability"] != get_json(shared_client, "predict", **PLAYERS)["probability"]
