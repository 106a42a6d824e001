import csv
import re
from datetime import UTC, datetime, timedelta

import pytest

from app.storage.backup import create_backup, restore_backup
from tests.support.api import get_json
from tests.support.draws import ATP_NAMES
from tests.support.server import create_test_client, push_score, wait_until

SINNER, PAUL = ATP_NAMES[:2]


def put_draw(client, tournament_id="rome", **fields):
    body = {"draw": ATP_NAMES, "name": "Rome", "surface": "clay"} | fields
    response = client.put(f"/api/v1/tournaments/{tournament_id}/draw", json=body)
    assert response.status_code == 200, response.text
    return response.json()


def get_probabilities(tournament, round_index=-1):
    return [player["probabilities"][round_index] for player in tournament["players"]]


def push_first_match(client, **fields):
    return push_score(client, id="first", players=[PAUL, SINNER], **fields)


def test_match_page_shows_title_odds_once_draw_is_entered(sqlite_url):
    with create_test_client(sqlite_url) as client:
        path = f"/matches/{push_first_match(client)['id']}"
        assert "For the title" not in client.get(path).text
        put_draw(client)
        assert "For the title" in client.get(path, headers={"Cache-Control": "no-cache"}).text


def test_title_odds_follow_each_point_and_opening_survives_backup(sqlite_url, tmp_path):
    with create_test_client(sqlite_url) as client:
        before = put_draw(client)
        titles = [get_probabilities(before)[0]]
        for score in ("0-0 0-15", "0-0 0-30", "0-6 0-5 0-40"):
            match = push_first_match(client, score=score)
            tournament = get_json(client, "tournaments/rome")
            assert get_probabilities(tournament, 1)[1] == pytest.approx(
                match["advance_probability"]
            )
            titles.append(get_probabilities(tournament)[0])
        assert titles == sorted(set(titles))
        assert tournament["matches"][0]["sets"] == [[6, 0], [5, 0]]
        title_if_won = tournament["matches"][0]["title_if_won"][0]
        assert "For the title" in client.get(f"/matches/{match['id']}").text

        push_first_match(client, score="0-6 0-6", status="finished", server=None)
        tournament = get_json(client, "tournaments/rome")
        assert get_probabilities(tournament)[:2] == [pytest.approx(title_if_won), 0]
        assert sum(get_probabilities(tournament)) == pytest.approx(1)

        def get_paul_history():
            rows = get_json(client, "tournaments/rome/history")["history"]
            return [row["probability"] for row in rows if row["name"] == PAUL]

        wait_until(lambda: get_paul_history()[-1] == 0)
        assert get_paul_history()[0] == pytest.approx(get_probabilities(before)[1], abs=1e-6)
        # A draw that is entered again after the first ball does not rewrite the opening forecast.
        assert put_draw(client, draw=ATP_NAMES[::-1])["opening"] == before["opening"]
        expected = get_json(client, "tournaments/rome")
    create_backup(sqlite_url, tmp_path / "backup.db")
    restore_backup(tmp_path / "backup.db", restored_url := f"sqlite:///{tmp_path}/restored.db")
    with create_test_client(restored_url) as client:
        assert get_json(client, "tournaments/rome") == expected
        assert client.delete("/api/v1/tournaments/rome").status_code == 204
        get_json(client, "tournaments/rome", 404)


def test_draw_entered_during_event_includes_earlier_results_and_has_no_opening(client):
    starts_at = datetime.now(UTC) - timedelta(days=4)
    push_first_match(client, score="6-0 6-0", status="finished", starts_at=starts_at.isoformat())
    tournament = put_draw(client)
    assert tournament["starts_on"] == starts_at.date().isoformat()
    assert (get_probabilities(tournament)[0], tournament["opening"]) == (0, None)


@pytest.mark.parametrize(("round_name", "expected"), [(None, 2), ("Q1", None)])
def test_slam_match_before_usual_dates_counts_unless_it_is_qualifying(
    client, time_machine, round_name, expected
):
    time_machine.move_to(datetime(2027, 3, 1, tzinfo=UTC))
    put_draw(client, name="US Open")
    push_first_match(
        client, tournament="US Open", round=round_name, score="6-0 6-0", status="finished"
    )
    assert get_json(client, "tournaments/rome")["matches"][0]["winner"] == expected


def test_second_process_follows_draw_and_scores_of_first(postgres_url):
    with create_test_client(postgres_url) as first, create_test_client(postgres_url) as second:
        put_draw(second)
        push_first_match(first, score="6-0 6-0", status="finished", server=None)
        wait_until(lambda: get_probabilities(get_json(second, "tournaments/rome"))[0] == 0)
        assert get_probabilities(get_json(first, "tournaments/rome"))[0] == 0


def test_picks_obey_total_probability_and_opponents_sum_to_one(shared_client):
    tournament = put_draw(shared_client)
    first_round = tournament["matches"][0]["probability"]
    won, lost = (
        get_probabilities(get_json(shared_client, "tournaments/rome", picks=picks))
        for picks in ("1-SF", "2-SF")
    )
    expected = [first_round * a + (1 - first_round) * b for a, b in zip(won, lost, strict=True)]
    assert get_probabilities(tournament) == pytest.approx(expected, abs=1e-12)
    picked = get_json(shared_client, "tournaments/rome", picks="3-W,8-F")
    assert get_probabilities(picked, -2) == [0, 0, 1, 0, 0, 0, 0, 1]
    opponents = get_json(shared_client, "tournaments/rome/opponents", position=1)["opponents"]
    assert [row["round"] for row in opponents] == ["QF", *["SF"] * 2, *["F"] * 4]
    assert sum(row["probability"] for row in opponents) == pytest.approx(3)


@pytest.mark.parametrize(
    ("path", "row_count"),
    [
        (".csv", 1),
        ("/rome.csv", 8),
        ("/rome.csv?opening=true", 8),
        ("/rome/matches.csv", 7),
        ("/rome/opponents.csv?position=2", 7),
        ("/rome/history.csv", 8),
    ],
)
def test_csv_has_one_row_per_item(shared_client, path, row_count):
    put_draw(shared_client)
    text = shared_client.get(f"/api/v1/tournaments{path}").text
    rows = list(csv.DictReader(text.splitlines()))
    assert len(rows) == row_count
    assert all(None not in row and None not in row.values() for row in rows)


@pytest.mark.parametrize(
    ("path", "field"),
    [
        ("rome?picks=9-W", "picks"),
        ("rome?picks=1-QF", "picks"),
        ("rome?picks=1-W,2-SF", "picks"),
        ("rome?pick=1-W", "pick"),
        ("rome/opponents?position=9", "position"),
    ],
)
def test_invalid_parameter_is_rejected_by_name(shared_client, path, field):
    put_draw(shared_client)
    assert get_json(shared_client, f"tournaments/{path}", 422)["field"] == field


def test_forecast_needs_no_token_and_storing_needs_one(shared_client):
    body, headers = {"draw": "Sinner\nBye\nQualifier\nAlcaraz"}, {"Authorization": ""}
    forecast = shared_client.post("/api/v1/draws/forecast", json=body, headers=headers).json()
    assert [player["name"] for player in forecast["players"]] == [SINNER, "Qualifier", ATP_NAMES[7]]
    response = shared_client.put("/api/v1/tournaments/other/draw", json=body, headers=headers)
    assert response.status_code == 401
    error = shared_client.post("/api/v1/draws/forecast", json={"draw": [SINNER, "Zzyzx"]}).json()
    assert (error["field"], error["detail"][:26]) == ("draw", "line 2: unknown ATP player")


def test_qualifier_among_few_named_players_is_priced_as_unrated_player(shared_client):
    def forecast_titles(name):
        body = {"draw": [SINNER, "Bye", name, PAUL]}
        return get_probabilities(shared_client.post("/api/v1/draws/forecast", json=body).json())

    assert forecast_titles("Qualifier") == pytest.approx(forecast_titles("Jo Bloggs (unrated)"))


@pytest.mark.parametrize(("name", "expected"), [("Rome", "clay"), ("Halle", "grass")])
def test_known_event_has_its_surface_in_any_month(shared_client, name, expected):
    today = datetime.now(UTC).date()
    body = {"draw": [SINNER, PAUL], "name": name, "date": f"{today.year + 1}-01-01"}
    forecast = shared_client.post("/api/v1/draws/forecast", json=body).json()
    assert forecast["surface"] == expected


def test_surface_column_of_replacement_draw_overrides_stored_surface(shared_client):
    put_draw(shared_client, "replaced")
    table = f"player,surface\n{SINNER},grass\n{PAUL},grass"
    assert put_draw(shared_client, "replaced", draw=table, surface=None)["surface"] == "grass"
    shared_client.delete("/api/v1/tournaments/replaced").raise_for_status()


def test_sentences_of_credit_are_separated(shared_client):
    put_draw(shared_client)
    assert re.search(r"on this server\.\s+<a", shared_client.get("/tournaments/rome").text)


def test_markup_in_names_stays_text_on_pages(shared_client):
    markup = "<img src=x onerror=alert(1)>"
    put_draw(shared_client, name=markup, draw=[SINNER, f"{markup} (unrated)"])
    pages = [
        shared_client.get("/tournaments"),
        shared_client.get("/tournaments/rome"),
        shared_client.post("/draw", data={"draw": f"{SINNER}\n{markup} (unrated)"}),
        shared_client.post("/draw", data={"draw": f"{SINNER}\n</textarea>{markup}"}),
    ]
    assert [page.status_code for page in pages] == [200, 200, 200, 422]
    assert all("&lt;img src=x" in page.text and markup not in page.text for page in pages)
