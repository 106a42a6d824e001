"""Aliases, search and links on a running service with the bundled players."""

import pytest

from tests.support.server import create_test_client, push_score


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    url = f"sqlite:///{tmp_path_factory.mktemp('names')}/netcord.db"
    with create_test_client(url) as client:
        push_score(client)
        push_score(client, id="other", players=["Novak Djokovic", "Casper Ruud"])
        yield client


def get_board_names(client, query):
    text = client.get("/", params={"q": query}).text
    return [name for name in ("Jannik Sinner", "Novak Djokovic") if f'aria-label="{name} v' in text]


@pytest.mark.parametrize(
    ("query", "expected_names"),
    [
        ("sinner v alcaraz", ["Jannik Sinner"]),
        ("Alcaraz vs. Sinner", ["Jannik Sinner"]),
        ("Alcarez", ["Jannik Sinner"]),
        ("sinner v ruud", []),
    ],
)
def test_board_search_finds_match_by_one_or_two_names(client, query, expected_names):
    assert get_board_names(client, query) == expected_names


def test_alias_applies_immediately_to_forecast_search_board_and_quote(client):
    def request_forecast():
        return client.get("/api/v1/predict", params={"player1": "Nole", "player2": "Sinner"})

    assert request_forecast().status_code == 422
    client.put("/api/v1/aliases", json={"name": "Nole", "player": "Novak Djokovic"})
    assert request_forecast().json()["players"][0]["id"] == "atp-novak-djokovic"
    assert client.get("/api/v1/players?q=nole").json()["players"][0]["id"] == "atp-novak-djokovic"
    assert get_board_names(client, "nole") == ["Novak Djokovic"]
    (match,) = client.get("/api/v1/matches?player=Nole").json()["matches"]
    prices = [{"player": "Ruud", "odds": 3}, {"player": "Nole", "odds": 1.4}]
    response = client.post(f"/api/v1/matches/{match['id']}/quotes", json={"prices": prices})
    assert response.status_code == 200, response.text
    client.delete("/api/v1/aliases?name=Nole")
    assert request_forecast().status_code == 422


def test_player_page_links_carry_id_of_player_with_namesake(client):
    text = client.get("/players/atp-martin-damm-2003").text
    assert "/calculator?player1=atp-martin-damm-2003" in text
    assert "/archive?player_id=atp-martin-damm-2003" in text
    assert "Martin Damm</option>" in client.get("/archive?player_id=atp-martin-damm-2003").text
