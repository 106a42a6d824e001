import pytest

from tests.support.api import get_json
from tests.support.server import push_score

PATH = "/api/v1/alert-rules"


def test_posted_rule_is_listed_once_until_deleted(client):
    match = push_score(client)
    body = {"kind": "Price_Below", "threshold": 0.35, "player": "sinner", "match": match["id"]}
    first, repeat = (client.post(PATH, json=body) for _ in range(2))
    assert first.status_code == 201
    rule = first.json()
    assert rule == repeat.json()
    assert (rule["kind"], rule["player"]) == ("price_below", "atp-jannik-sinner")
    assert rule["match_name"] == " v ".join(player["name"] for player in match["players"])
    assert get_json(client, "alert-rules") == {"rules": [rule], "enabled": False}
    statuses = [client.delete(PATH, params={"id": rule["id"]}).status_code for _ in range(2)]
    assert statuses == [204, 404]
    assert get_json(client, "alert-rules")["rules"] == []


def test_deleting_match_deletes_its_rule(client):
    match_id = push_score(client)["id"]
    client.post(PATH, json={"kind": "set_end", "match": match_id}).raise_for_status()
    client.delete(f"/api/v1/matches/{match_id}").raise_for_status()
    assert get_json(client, "alert-rules")["rules"] == []


@pytest.mark.parametrize("method", ["POST", "DELETE"])
def test_write_without_token_returns_401(shared_client, method):
    response = shared_client.request(method, PATH, json={}, headers={"Authorization": ""})
    assert response.status_code == 401


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({}, "kind"),
        ({"kind": "ace"}, "kind"),
        ({"kind": "price_above"}, "threshold"),
        ({"kind": "price_above", "threshold": 35}, "threshold"),
        ({"kind": "set_end", "threshold": 0.5}, "threshold"),
        ({"kind": "set_end", "player": "Nobody Known"}, "player"),
        ({"kind": "set_end", "player": ""}, "player"),
        ({"kind": "set_end", "player": "Jannik Sinner", "tour": "wta"}, "player"),
        ({"kind": "set_end", "match": "0000"}, "match"),
        ({"kind": "set_end", "match": ""}, "match"),
        ({"kind": "set_end", "level": "gold"}, "level"),
        ({"kind": "set_end", "players": "Sinner"}, "players"),
    ],
)
def test_invalid_rule_returns_422_naming_field(shared_client, body, field):
    response = shared_client.post(PATH, json=body)
    assert (response.status_code, response.json()["field"]) == (422, field)


@pytest.mark.parametrize(
    ("score", "player", "message"),
    [("6-0 6-0", None, "is over"), ("1-0", "Casper Ruud", "has another player")],
)
def test_rule_that_cannot_apply_to_match_returns_422(shared_client, score, player, message):
    match_id = push_score(shared_client, id=score, score=score)["id"]
    response = shared_client.post(PATH, json={"kind": "start", "match": match_id, "player": player})
    assert response.status_code == 422
    assert message in response.json()["detail"]
