from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import pytest
from bs4 import BeautifulSoup

from app.storage.schema import open_database
from models.tennis.types import Origin
from tests.support.api import get_json
from tests.support.pipeline import TOURNAMENT_INFO, FakeMatch
from tests.support.seed_data import ALCARAZ_ID, SINNER_ID
from tests.support.server import create_test_client, push_score
from tests.support.synthetic_tour import build_result, import_results_csv, write_results_csv

NAMES = {SINNER_ID: "Jannik Sinner", ALCARAZ_ID: "Carlos Alcaraz", "atp-arlo-quill": "Arlo Quill"}
LATER_RESULT_COUNT = 45


@pytest.fixture(scope="module")
def replay_client(tmp_path_factory):
    """The pair met in February 2019, twice at one event in November, and again in 2020."""
    directory, event_date = tmp_path_factory.mktemp("replay"), date(2019, 11, 11)
    results = [
        build_result(ALCARAZ_ID, SINNER_ID, date(2019, 2, 4)),
        build_result(SINNER_ID, ALCARAZ_ID, event_date, round="RR", score="6-1 6-1"),
        build_result(SINNER_ID, "atp-arlo-quill", event_date, round="SF"),
        build_result(SINNER_ID, ALCARAZ_ID, event_date, round="F"),
        *(
            build_result(ALCARAZ_ID, SINNER_ID, date(2020, 1, 6) + timedelta(weeks=4 * index))
            for index in range(LATER_RESULT_COUNT)
        ),
    ]
    database_url = f"sqlite:///{directory / 'netcord.db'}"
    with open_database(database_url) as database:
        import_results_csv(database, write_results_csv(directory / "results.csv", results, NAMES))
    with create_test_client(database_url) as client:
        yield client


def start_replay(client, round_code, day):
    fake_match = FakeMatch(
        f"replay-{day}",
        (NAMES[SINNER_ID], NAMES[ALCARAZ_ID]),
        datetime(2019, 11, day, 12, tzinfo=UTC),
        Origin.REPLAYED,
        tournament_info=replace(TOURNAMENT_INFO, round=round_code),
    )
    observations = [fake_match.build_observation("1-0")]
    assert client.portal.call(client.app.state.service.pipeline.submit, observations, []) == []
    [match] = get_json(
        client, "matches", simulated=True, since=f"2019-11-{day}", until=f"2019-11-{day}"
    )["matches"]
    return match


@pytest.mark.parametrize(
    ("round_code", "day", "expected_wins", "expected_form"),
    [
        ("RR", 11, [0, 1], ["R32"]),
        (None, 14, [0, 1], ["R32"]),
        ("F", 17, [1, 1], ["SF", "RR", "R32"]),
    ],
)
def test_replay_has_only_earlier_results(
    replay_client, round_code, day, expected_wins, expected_form
):
    match = start_replay(replay_client, round_code, day)
    head_to_head = get_json(replay_client, f"matches/{match['id']}/rivalry")
    assert head_to_head["wins"] == expected_wins
    assert [result["round"] for result in head_to_head["form"][0]] == expected_form


def test_replay_is_labelled_and_has_no_current_rank(shared_client):
    match = start_replay(shared_client, "F", 20)
    assert [player["rank"] for player in match["players"]] == [None, None]
    assert any(player["rank"] for player in push_score(shared_client)["players"])
    for suffix in ("", "/embed"):
        page = BeautifulSoup(
            shared_client.get(f"/matches/{match['id']}{suffix}").text, "html.parser"
        )
        assert "#" not in page.select_one(".scoreboard").text
        assert page.select_one(".simulated").text == "Replayed"
        assert "(replayed)" in page.title.text
