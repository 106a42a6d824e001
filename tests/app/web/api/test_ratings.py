import csv
import io
from datetime import date

import pytest

from app.storage.database import Lock
from app.storage.tables.results import players
from tests.support.api import get_json
from tests.support.server import create_test_client, push_score
from tests.support.synthetic_tour import (
    PLAYERS,
    PLAYERS_BY_ID,
    import_results_csv,
    simulate_results,
    write_results_csv,
)


def test_player_search_matches_prefix_within_tour(shared_client):
    def search_players(**query):
        return get_json(shared_client, "players", **query)["players"]

    assert search_players(q="jannik sin")[0]["id"] == "atp-jannik-sinner"
    assert [player["tour"] for player in search_players(q="s", tour="wta", limit=3)] == ["wta"] * 3
    assert search_players(q="\0") == []
    top_row = get_json(shared_client, "ratings")["ratings"][0]
    assert search_players(tour="atp")[0]["id"] == top_row["id"]


def test_profile_matches_rating_table_and_lists_upcoming_matches(shared_client):
    match = push_score(shared_client)
    profile = get_json(shared_client, "players/atp-jannik-sinner")
    [row] = get_json(shared_client, "ratings", limit=1, offset=profile["position"] - 1)["ratings"]
    assert row["id"] == "atp-jannik-sinner"
    assert row["rating"] == profile["ratings"]["overall"]["rating"]
    assert profile["history"]["clay"]["deviation"][-1] == profile["ratings"]["clay"]["deviation"]
    assert len(profile["history"]["dates"]) > 10
    assert [upcoming["id"] for upcoming in profile["upcoming"]] == [match["id"]]


def test_merged_player_id_redirects_to_profile_with_results(database_url, tmp_path):
    results, player = simulate_results(date(2024, 1, 1), 8), PLAYERS[0]
    merged_row = {
        "id": "atp-old",
        "tour": "atp",
        "name": "Old",
        "other_names": "[]",
        "matches": 0,
        "has_results": False,
        "merged_into": player.id,
    }
    with create_test_client(database_url) as client:
        service = client.app.state.service
        import_results_csv(service.database, write_results_csv(tmp_path / "club.csv", results))
        service.ratings.refresh_ratings()
        with service.database.write(Lock.RESULTS) as connection:
            connection.execute(players.insert(), merged_row)
        profile = get_json(client, "players/atp-old")
        redirect = client.get("/api/v1/players/atp-old", follow_redirects=False)
        for unknown_id in ("atp-unknown", "%00"):
            assert client.get(f"/api/v1/players/{unknown_id}").status_code == 404
    assert (redirect.status_code, profile["player"]["id"]) == (308, player.id)
    assert len(profile["history"]["dates"]) == 8
    *_, expected = (
        result for result in results if player.id in (result.winner_id, result.loser_id)
    )
    latest = profile["results"][0]
    assert (latest["round"], latest["won"]) == (expected.round, expected.winner_id == player.id)
    assert latest["opponent"] == PLAYERS_BY_ID[latest["opponent_id"]].name


@pytest.mark.parametrize("model", ["netcord", "elo"])
def test_rating_table_is_sorted_across_pages_and_csv_has_all_rows(shared_client, model):
    query = {"tour": "wta", "surface": "clay", "model": model}
    page1 = get_json(shared_client, "ratings", **query, limit=50)
    page2 = get_json(shared_client, "ratings", **query, limit=50, offset=page1["next_offset"])
    rows = page1["ratings"] + page2["ratings"]
    assert [row["position"] for row in rows] == list(range(1, 101))
    assert [row["rating"] for row in rows] == sorted((row["rating"] for row in rows), reverse=True)
    text = shared_client.get("/api/v1/ratings.csv", params=query).text.lstrip("\ufeff")
    csv_rows = list(csv.DictReader(io.StringIO(text)))
    assert len(csv_rows) == page1["total"]
    assert [row["id"] for row in csv_rows[:100]] == [row["id"] for row in rows]


def test_date_before_snapshot_or_beta_model_returns_422(shared_client):
    assert "netcord update" in get_json(shared_client, "ratings", 422, on="2020-01-01")["detail"]
    assert get_json(shared_client, "ratings", 422, model="beta")["field"] == "model"


def test_future_date_returns_latest_table(shared_client):
    assert get_json(shared_client, "ratings", on="9999-12-31") == get_json(shared_client, "ratings")
