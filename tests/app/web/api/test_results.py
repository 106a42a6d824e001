import asyncio
import csv
from datetime import date, timedelta
from itertools import product
from random import Random

import pytest
from fastapi import HTTPException

from app.web import responses
from tests.support.api import get_json
from tests.support.databases import create_postgres_database
from tests.support.results_files import ARVO, ATP_PLAYERS, BRUNO, CYRIL, build_row
from tests.support.results_files import write_results_file as write_file
from tests.support.server import create_test_client
from tests.support.synthetic_tour import import_results_csv

ARVO_ID, BRUNO_ID = "atp-arvo-quillow", "atp-bruno-zarnet"
# The sets and the games by which the winner trailed.
DEFICITS_BY_SCORE = {
    "6-4 6-4": (0, 0),
    "7-6(3) 0-6 6-4": (0, 5),
    "6-7(5) 6-4 6-4": (1, 1),
    "0-6 6-4 6-4": (1, 6),
    "4-6 4-6 6-4 6-4 6-4": (2, 4),
    "0-6 1-0 RET": (None, None),
}


def build_history():
    """Return 2 events of 3 matches in each of 30 weeks from October 2013."""
    rng, rows = Random(1), []
    for week, name in product(range(30), ("Northport", "=100% Open")):
        start, players = date(2013, 10, 7) + timedelta(weeks=week), rng.sample(ATP_PLAYERS, 6)
        event = {
            "tourney_id": f"{start.year}-{week + 1}{len(name)}",
            "tourney_name": name,
            "round": "R32" if name == "Northport" else "R16",
            "surface": rng.choice(["Hard", "Clay"]),
            "tourney_level": rng.choice(["250", "500"]),
        }
        rows += [
            build_row(*pair, start + timedelta(days=name == "Northport"), **event)
            | {"score": rng.choice(list(DEFICITS_BY_SCORE))}
            for pair in zip(players[::2], players[1::2], strict=True)
        ]
    return rows


@pytest.fixture(scope="module", params=["sqlite", pytest.param("pg", marks=pytest.mark.postgres)])
def history_url(request, tmp_path_factory):
    if request.param == "sqlite":
        yield f"sqlite:///{tmp_path_factory.mktemp('results')}/netcord.db"
    else:
        with create_postgres_database() as url:
            yield url


@pytest.fixture(scope="module")
def history_client(history_url, tmp_path_factory):
    with create_test_client(history_url) as client:
        path = write_file(tmp_path_factory.mktemp("files") / "2013.csv", build_history())
        import_results_csv(client.app.state.service.database, path)
        yield client


def load_all_pages(client, **query):
    results, offset = [], 0
    while offset is not None:
        page = get_json(client, "results", **query, limit=13, offset=offset)
        results, offset = results + page["results"], page["next_offset"]
    assert page["total"] == len(results)
    return results


def get_sort_key(result, sort):
    """Return None if the order excludes `result`."""
    if sort == "upset":
        probability = result["winner_probability"]
        is_upset = result["outcome"] == "completed" and probability and probability < 0.5
        return probability if is_upset else None
    if sort == "comeback":
        sets, games = DEFICITS_BY_SCORE[result["score"]]
        return (-sets, -games) if sets else None
    return -date.fromisoformat(result["date"]).toordinal()


@pytest.mark.parametrize("sort", ["date", "upset", "comeback"])
@pytest.mark.parametrize(
    ("query", "predicate"),
    [
        ({"tour": "atp"}, lambda row: True),
        (
            {"surface": "clay", "level": "500"},
            lambda row: row["surface"] + row["level"] == "clay500",
        ),
        ({"tournament": "0% oP"}, lambda row: row["tournament"] != "Northport"),
        (
            {"since": "2014-01-07", "until": "2014-03-03"},
            lambda row: "2014-01-07" <= row["date"] <= "2014-03-03",
        ),
        ({"player_id": ARVO_ID}, lambda row: ARVO.name in (row["winner"], row["loser"])),
        (
            {"player_id": ARVO_ID, "opponent_id": BRUNO_ID},
            lambda row: {row["winner_id"], row["loser_id"]} == {ARVO_ID, BRUNO_ID},
        ),
    ],
)
def test_pages_and_csv_have_every_matching_result_in_order(history_client, query, predicate, sort):
    everything = get_json(history_client, "results", limit=500)["results"]
    matching = [row for row in everything if predicate(row) and get_sort_key(row, sort) is not None]
    expected = sorted(matching, key=lambda row: get_sort_key(row, sort))
    assert expected
    assert load_all_pages(history_client, **query, sort=sort) == expected
    text = history_client.get("/api/v1/results.csv", params=query | {"sort": sort}).text
    assert [(row["event_id"], row["winner"]) for row in csv.DictReader(text.splitlines())] == [
        (row["event_id"], row["winner"]) for row in expected
    ]


def test_result_has_deficits_and_probability_only_after_parameter_cutoff(history_client):
    results = get_json(history_client, "results", limit=500)["results"]
    assert len(results) == len(build_history())
    for result in results:
        assert (result["sets_behind"], result["games_behind"]) == DEFICITS_BY_SCORE[result["score"]]
        assert (result["winner_probability"] is None) == (result["event_start"] <= "2013-12-31")


def test_csv_has_fields_of_json_and_escapes_formula(history_client):
    (expected,) = get_json(history_client, "results", tournament="open", limit=1)["results"]
    text = history_client.get("/api/v1/results.csv?tournament=open").text
    row = next(csv.DictReader(text.splitlines()))
    cells = {name: "" if value is None else str(value) for name, value in expected.items()}
    assert row == cells | {"tournament": "'=100% Open"}


@pytest.mark.parametrize("path", ["results", "results.csv"])
@pytest.mark.parametrize(
    ("query", "field"),
    [
        ("player_id=atp-nobody", "player_id"),
        (f"player_id={ARVO_ID}&opponent_id={ARVO_ID}", "opponent_id"),
        ("since=2020-01-02&until=2020-01-01", "since"),
        ("tournament=a%00", "tournament"),
        ("sort=best", "sort"),
        ("player=Arvo", "player"),
    ],
)
def test_invalid_filter_is_422_with_its_field(history_client, path, query, field):
    response = history_client.get(f"/api/v1/{path}?{query}")
    assert (response.status_code, response.json()["field"]) == (422, field)


def test_page_resolves_typed_names_and_reports_unknown_name(history_client):
    history_client.app.state.service.ratings.refresh_ratings()
    total = get_json(history_client, "results", player_id=ARVO_ID, opponent_id=BRUNO_ID)["total"]
    page = history_client.get(f"/results?player=Quillow&opponent_id={BRUNO_ID}&since=").text
    assert page.count('<th scope="row">') == total
    assert CYRIL.name not in page
    assert f"results.csv?player_id={ARVO_ID}&amp;opponent_id={BRUNO_ID}" in page
    assert BRUNO.name in page
    assert 'id="form-error"' in history_client.get("/results?player=Xqzzy").text


def test_page_on_empty_database_says_how_to_load_results(shared_client):
    assert "netcord update" in shared_client.get("/results").text


def test_long_csv_is_streamed_whole(history_client, monkeypatch):
    expected = history_client.get("/api/v1/results.csv")
    monkeypatch.setattr("app.csv_export.CHUNK_ROW_COUNT", 7)
    response = history_client.get("/api/v1/results.csv?sort=date")
    assert "content-length" not in response.headers
    assert response.text == expected.text


def test_stalled_downloads_are_limited_and_closed_after_timeout(monkeypatch):
    monkeypatch.setattr(responses, "DOWNLOAD_STALL_TIMEOUT_SECONDS", 0.05)
    closed_indexes = []

    def generate_rows(index):
        try:
            while True:
                yield [index]
        finally:
            closed_indexes.append(index)

    async def stall(*_):
        await asyncio.Event().wait()

    async def download_all(count):
        downloads = [
            responses.build_csv_response("a.csv", ["a"], generate_rows(index))
            for index in range(count)
        ]
        calls = (download({"type": "http"}, stall, stall) for download in downloads)
        return await asyncio.gather(*calls, return_exceptions=True)

    *accepted, rejected = asyncio.run(download_all(responses.MAX_CONCURRENT_DOWNLOADS + 1))
    assert accepted == [None] * responses.MAX_CONCURRENT_DOWNLOADS
    assert isinstance(rejected, HTTPException)
    assert rejected.status_code == 503
    assert len(closed_indexes) == responses.MAX_CONCURRENT_DOWNLOADS + 1
    assert asyncio.run(download_all(1)) == [None]
