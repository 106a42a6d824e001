import csv
import io
from functools import partial

import pytest

from tests.support.api import get_json
from tests.support.server import build_score_payload, create_test_client, push_score


@pytest.fixture
def push(shared_client, request):
    """`push_score` on the shared service, with a match id that is unique to the test."""
    return partial(push_score, shared_client, id=request.node.name[-100:])


def get_history(client, match, **query):
    return get_json(client, f"matches/{match['id']}/history", **query)["history"]


def test_pushed_match_is_priced_listed_and_persisted_across_restart(database_url):
    with create_test_client(database_url) as client:
        initial = push_score(client)
        updated = push_score(client, score="0-0 15-0")
        assert 0 < updated["low"] < updated["probability"] < updated["high"] < 1
        assert updated["probability"] > initial["probability"]
        assert [player["rated"] for player in updated["players"]] == [True, True]
        assert (updated["tournament"], updated["surface"]) == ("Rome", "clay")
        history_before_restart = get_history(client, updated)
    with create_test_client(database_url) as client:
        assert get_json(client, "matches")["matches"] == [updated]
        assert get_json(client, f"matches/{updated['id']}") == updated
        assert get_history(client, updated) == history_before_restart
        finished = push_score(client, score="6-4 6-4", status="finished")
        assert (finished["winner"], finished["probability"]) == (1, 1)
        scores = [row["score"] for row in get_history(client, finished)]
        assert scores == ["0-0 0-0", "0-0 15-0", "6-4 6-4"]
        assert [row["id"] for row in get_history(client, finished, after=2)] == [3]


def test_repeated_or_lower_sequence_changes_nothing(shared_client, push):
    push(sequence=1)
    latest = push(score="0-0 15-0", sequence=2)
    assert push(score="0-0 15-0", sequence=2) == latest
    assert push(sequence=1, surface="grass") == latest
    assert len(get_history(shared_client, latest)) == 2


def test_correction_appends_row_that_supersedes_incorrect_row(shared_client, push):
    push()
    incorrect_row = get_history(shared_client, push(score="0-0 15-0"))[-1]
    *_, withdrawn_row, correction = get_history(shared_client, push(score="0-0 0-15"))
    assert withdrawn_row == incorrect_row | {"withdrawn": True}
    assert (correction["kind"], correction["supersedes"]) == ("correction", incorrect_row["id"])


def test_push_with_reversed_players_preserves_original_order(push):
    push()
    match = push(players=["Carlos Alcaraz", "Jannik Sinner"], score="0-0 0-15", server=2)
    assert (match["score"], match["server"]) == ("0-0 15-0", 1)


def test_omitted_fields_retain_previous_values(push):
    push(format="best of 5")
    match = push(score="6-0 6-0 0-0", format=None, surface=None, tournament=None)
    assert (match["status"], match["surface"], match["tournament"]) == ("live", "clay", "Rome")


def test_format_change_reprices_match(push):
    best_of_3 = push(score="6-0 0-0 0-0")
    best_of_5 = push(score="6-0 0-0 0-0", format="best of 5")
    assert best_of_5["probability"] < best_of_3["probability"]


def test_retirement_is_decided_by_winner_regardless_of_score(push):
    push(score="6-0 5-0")
    match = push(score="6-0 5-0", status="retired", winner=2)
    assert (match["status"], match["winner"], match["probability"]) == ("retired", 2, 0)


def test_unknown_player_is_marked_and_priced_as_newcomer(push):
    match = push(players=["Jannik Sinner", "Quillon Vextrabay"])
    assert [player["identity"] for player in match["players"]] == ["rated", "newcomer"]
    assert 0.8 < match["probability"] < 1


@pytest.mark.parametrize(
    ("fields", "expected_field"),
    [
        ({"score": "9-2"}, "score"),
        ({"format": "SET9"}, "format"),
        ({"tour": "mixed"}, "tour"),
        ({"tour": "wta"}, "tour"),
        ({"players": ["Alone"]}, "players"),
        ({"players": ["Jannik Sinner", "Novak Djokovic"]}, "players"),
        ({"players": ["Same", "same"]}, "players"),
        ({"tournament": "nul\x00"}, "tournament"),
        ({"server": 3}, "server"),
        ({"status": "retired"}, "winner"),
        ({"status": "finished", "score": "6-4"}, "score"),
        ({"status": "finished", "score": "6-4 6-4", "winner": 2}, "winner"),
        ({"status": "scheduled", "score": "3-0"}, "status"),
        ({"starts_at": "0001-01-01T00:00:00+10:00"}, "starts_at"),
    ],
)
def test_invalid_push_returns_422_with_field_and_changes_nothing(
    shared_client, fields, expected_field
):
    match = push_score(shared_client)
    matches_before = get_json(shared_client, "matches")["matches"]
    assert match in matches_before
    response = shared_client.post("/api/v1/scores", json=build_score_payload(**fields))
    assert (response.status_code, response.json()["field"]) == (422, expected_field)
    # A different query string bypasses the cached response of the first request.
    assert get_json(shared_client, "matches", offset=0)["matches"] == matches_before


def test_history_with_model_parameter_is_repriced(shared_client, push):
    match = push(score="3-0 0-0")
    [published_row] = get_history(shared_client, match)
    [repriced_row] = get_history(shared_client, match, model="elo")
    assert repriced_row["model_version"].startswith("elo")
    assert repriced_row["probability"] != published_row["probability"]


def test_history_csv_has_every_row_and_escapes_formulas(shared_client, push):
    match = push(players=["=1+1", "Carlos Alcaraz"])
    text = shared_client.get(f"/api/v1/matches/{match['id']}/history.csv").text
    [row] = csv.DictReader(io.StringIO(text))
    assert (row["player1"], float(row["probability"])) == ("'=1+1", match["probability"])


def test_match_list_is_filtered_and_paged_with_live_matches_first(database_url):
    with create_test_client(database_url) as client:
        push = partial(push_score, client)
        push(id="a", score="6-0 6-0", status="finished", starts_at="2025-05-01T10:00:00Z")
        push(id="b", score="0-6 0-6", status="finished", starts_at="2025-05-02T10:00:00Z")
        push(id="c", score=None, status="scheduled", tournament="Madrid")
        push(id="d", tour="wta", players=["Iga Swiatek", "Coco Gauff"], score="1-0")

        def get_page(**query):
            page = get_json(client, "matches", **query)
            return [match["score"] for match in page["matches"]], page["next_offset"]

        assert get_page(limit=3) == (["1-0", "0-0", "0-6 0-6"], 3)
        assert get_page(limit=3, offset=3) == (["6-0 6-0"], None)
        assert get_page(status="live,scheduled", tour="wta") == (["1-0"], None)
        assert get_page(player="SINNER", event="rome", until="2025-05-01") == (["6-0 6-0"], None)
        assert get_page(simulated=True) == ([], None)
