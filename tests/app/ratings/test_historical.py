from datetime import date

from app.ratings import walk_forward
from app.storage.schema import open_database
from tests.support.api import get_json
from tests.support.server import create_test_client
from tests.support.synthetic_tour import (
    PLAYER_NAMES,
    import_results_csv,
    simulate_results,
    swap_winner,
    write_results_csv,
)

PLAYERS = {"player1": PLAYER_NAMES[0], "player2": PLAYER_NAMES[-1]}


def test_forecast_on_past_date_uses_only_events_that_had_ended(sqlite_url, tmp_path, monkeypatch):
    monkeypatch.setattr(walk_forward, "can_replace_snapshot", lambda *_: True)
    # From the event that is in progress on 2022-03-02, the weaker players win.
    results = [
        swap_winner(result) if result.event_start >= date(2022, 2, 28) else result
        for result in simulate_results(date(2021, 1, 4), week_count=110)
    ]
    with open_database(sqlite_url) as database:
        import_results_csv(database, write_results_csv(tmp_path / "results.csv", results))
    with create_test_client(sqlite_url) as client:
        forecast = get_json(client, "predict", **PLAYERS, on="2022-03-02")
        assert get_json(client, "predict", **PLAYERS)["probability"] < 0.5
        assert get_json(client, "predict", 422, **PLAYERS, on="2021-06-01")["field"] == "on"
    assert forecast["probability"] > 0.7
    assert forecast["ratings_as_of"] == forecast["players"][0]["last_played"] == "2022-02-14"
    assert forecast["model_version"].endswith("/2013")
