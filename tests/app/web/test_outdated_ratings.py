"""Every price that is built on outdated ratings says so, with each player's last match."""

from datetime import UTC, datetime, time, timedelta

import pytest
import time_machine
from typer.testing import CliRunner

from app.cli.main import cli
from models.tennis.types import Tour
from tests.support.api import get_json
from tests.support.pipeline import get_bundled_ratings
from tests.support.server import create_test_client, push_score

PLAYER_IDS = ("atp-carlos-alcaraz", "atp-alex-michelsen")
PLAYER_QUERY = "player1=Alcaraz&player2=Michelsen"


@pytest.mark.parametrize(("age_days", "is_outdated"), [(14, False), (158, True)])
def test_prices_report_outdated_ratings(sqlite_url, tmp_path, age_days, is_outdated):
    ratings = get_bundled_ratings()
    today = ratings.get_effective_date(Tour.ATP) + timedelta(days=age_days)
    players = [ratings.get_player(player_id) for player_id in PLAYER_IDS]
    expected_dates = [str(player.last_played) for player in players]
    expected_text = ", ".join(f"{player.name} {player.last_played}" for player in players)
    with (
        time_machine.travel(datetime.combine(today, time(10), UTC)),
        create_test_client(sqlite_url) as client,
    ):
        names = [player.name for player in players]
        match = push_score(client, players=names, status="scheduled", score=None, server=None)
        path = f"matches/{match['id']}"
        prices = [{"player": 1, "odds": 5}, {"player": 2, "odds": 1.2}]
        match = client.post(f"/api/v1/{path}/quotes", json={"prices": prices}).json()
        assert match["market"]["reason"] == ("old_ratings" if is_outdated else None)
        for response in (
            match,
            get_json(client, f"predict?{PLAYER_QUERY}"),
            get_json(client, f"calculator?{PLAYER_QUERY}"),
            get_json(client, "value/matches")["matches"][0],
        ):
            assert response["ratings_outdated"] is is_outdated
            assert [player["last_played"] for player in response["players"]] == expected_dates
        outlook = get_json(client, f"{path}/outlook")
        assert outlook["ratings_outdated"] is is_outdated
        assert outlook["last_played"] == expected_dates
        assert get_json(client, "ratings/status")["ratings"][0]["outdated"] is is_outdated
        for page in ("/", f"/{path}", "/value", f"/calculator?{PLAYER_QUERY}"):
            assert (expected_text in client.get(page).text) is is_outdated, page
        environment = {"NETCORD_DATA_DIR": str(tmp_path / "empty")}
        output = CliRunner().invoke(cli, ["predict", *names], env=environment).output
        assert "fair odds" in output
        assert (expected_text in output) is is_outdated
