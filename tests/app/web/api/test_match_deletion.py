from datetime import UTC, datetime

from models.domain.observation import Competitor, Observation, TournamentInfo
from models.tennis.types import Status, Tour
from tests.support.server import create_test_client, push_score


def test_deleted_pushed_match_returns_404_and_its_id_accepts_other_players(database_url):
    with create_test_client(database_url) as client:
        url = f"/api/v1/matches/{push_score(client)['id']}"
        assert client.delete(url, headers={"Authorization": ""}).status_code == 401
        assert client.delete(url).status_code == 204
        assert [client.get(url).status_code, client.delete(url).status_code] == [404, 404]
        assert client.get("/api/v1/matches").json()["matches"] == []
        assert push_score(client, players=["Jannik Sinner", "Casper Ruud"])["history_id"] == 1


def test_deleting_scoreboard_match_returns_422(sqlite_url):
    players = (Competitor("Jannik Sinner"), Competitor("Taylor Fritz"))
    observation = Observation(
        "espn", "1", Tour.ATP, players, TournamentInfo("Basel"), Status.SCHEDULED, datetime.now(UTC)
    )
    with create_test_client(sqlite_url) as client:
        client.portal.call(client.app.state.service.pipeline.submit, [observation])
        (match,) = client.get("/api/v1/matches").json()["matches"]
        response = client.delete(f"/api/v1/matches/{match['id']}")
        assert response.status_code == 422 and "only a pushed match" in response.text
