import asyncio
from datetime import UTC, datetime

import pytest
from sqlalchemy import update

from app.jobs.prune import prune_matches
from app.matches import sort_keys
from app.matches.sort_keys import backfill_sort_keys
from app.storage.database import Lock
from app.storage.tables.matches import match_sort_keys
from tests.support.api import get_json
from tests.support.seed_data import push_scores
from tests.support.server import create_test_client, push_score

FINAL_SCORE = {"score": "6-4 6-4", "status": "finished"}
UPDATES_BY_KEY = {
    "routine": [{"score": "3-0"}, {"score": "6-4 3-0"}, FINAL_SCORE],
    "comeback": [{"score": "0-6 0-3"}, {"score": "0-6 7-5 6-0", "status": "finished"}],
    "swings": [
        *({"score": score} for score in ("6-0 5-0", "6-0 5-7 0-2", "6-0 5-7 5-2", "6-0 5-7 5-6")),
        {"score": "6-0 5-7 7-6", "status": "finished"},
    ],
    "retired": [{"score": "1-0"}, {"score": "1-0", "status": "retired", "winner": 1}],
}


@pytest.fixture
def client(database_url):
    """Has an ended match for each of UPDATES_BY_KEY, at the event of that name, and a live one."""
    with create_test_client(database_url) as client:
        client.ids = {
            key: push_scores(
                client, [{}, *updates], id=key, tournament=key, starts_at=f"202{year}-05-01T12:00Z"
            )["id"]
            for year, (key, updates) in enumerate(UPDATES_BY_KEY.items())
        }
        push_score(client, id="live")
        client.database = client.app.state.service.database
        client.headers["Cache-Control"] = "no-cache"
        yield client


def list_events(client, **query):
    return [match["tournament"] for match in get_json(client, "matches", **query)["matches"]]


def assert_order_matches_summaries(client):
    summaries = {key: get_json(client, f"matches/{id_}/story") for key, id_ in client.ids.items()}
    excitements = [summaries[key]["excitement"] for key in list_events(client, sort="excitement")]
    assert excitements == sorted((item["excitement"] for item in summaries.values()), reverse=True)
    minimums = {
        key: (item["comeback"] or {}).get("probability", 1) for key, item in summaries.items()
    }
    assert [minimums[key] for key in list_events(client, sort="comeback")] == sorted(
        minimums.values()
    )


def test_sorts_order_filter_and_page_ended_matches(client):
    assert_order_matches_summaries(client)
    order = list_events(client, sort="Excitement")
    assert (set(order[:2]), order[2:]) == ({"swings", "comeback"}, ["routine", "retired"])
    assert list_events(client, sort="excitement", limit=2, offset=1) == order[1:3]
    assert get_json(client, "matches", sort="comeback", limit=3)["next_offset"] == 3
    assert get_json(client, "matches", sort="comeback", limit=4)["next_offset"] is None
    for query, expected in (
        ({"status": "retired"}, ["retired"]),
        ({"player": "jannik sinner", "event": "routine"}, ["routine"]),
        ({"since": "2021-05-01", "until": "2021-05-01"}, ["comeback"]),
        ({"player": "x"}, []),
        ({"tour": "wta"}, []),
        ({"simulated": True}, []),
    ):
        assert list_events(client, sort="comeback", **query) == expected
    for query in ({"sort": "comeback", "status": "live"}, {"sort": "upset"}):
        assert get_json(client, "matches", 422, **query)["field"] == "sort"

    html = client.get("/archive?sort=excitement").text
    assert sorted(order, key=lambda key: html.index(client.ids[key])) == order
    summary = get_json(client, f"matches/{client.ids['swings']}/story")
    assert f"Excitement {summary['excitement']:.2f}" in html
    assert html.count("(partly observed)") == 3
    comeback = get_json(client, f"matches/{client.ids['comeback']}/story")["comeback"]
    assert (
        f"Comeback from {comeback['probability']:.0%}" in client.get("/archive?sort=comeback").text
    )


def test_common_terms_select_the_same_matches_as_rare_terms(client, monkeypatch):
    queries = {"player": "sinner"}, {"player": "jannik sinner", "event": "swings"}
    expected = [list_events(client, sort="excitement", **query) for query in queries]
    assert list(map(len, expected)) == [4, 1]
    monkeypatch.setattr("app.queries.match_search.COMMON_TERM_MATCH_COUNT", 1)
    assert [list_events(client, sort="excitement", **query) for query in queries] == expected


def test_reopened_corrected_and_deleted_matches_update_the_order(client):
    fields = {"id": "comeback", "tournament": "comeback"}
    assert list_events(client, sort="comeback")[0] == "comeback"
    assert push_score(client, score="0-0 15-0", **fields)["status"] == "live"
    assert "comeback" not in list_events(client, sort="comeback")
    push_score(client, score="0-0 15-0", status="retired", winner=1, **fields)
    assert list_events(client, sort="comeback")[0] == "swings"
    assert_order_matches_summaries(client)
    client.delete(f"/api/v1/matches/{client.ids.pop('swings')}").raise_for_status()
    assert_order_matches_summaries(client)


def test_backfill_computes_keys_of_pruned_and_whole_matches(client, monkeypatch):
    counts = asyncio.run(prune_matches(client.database, datetime(2022, 1, 1, tzinfo=UTC)))
    assert counts.matches == 2
    assert_order_matches_summaries(client)
    with client.database.write(Lock.LIVE) as connection:
        connection.execute(update(match_sort_keys).values(excitement=None, comeback=None))
    assert get_json(client, "matches", sort="comeback")["unsorted_count"] == 4
    assert "4 to go" in client.get("/archive?sort=comeback").text

    monkeypatch.setattr(sort_keys, "BACKFILL_BATCH_SIZE", 3)
    asyncio.run(backfill_sort_keys(client.database))
    assert "unsorted_count" not in get_json(client, "matches", sort="comeback")
    assert_order_matches_summaries(client)


def test_empty_archive_links_to_results(sqlite_url):
    with create_test_client(sqlite_url) as client:
        for query in ("", "?sort=comeback"):
            empty_state = client.get(f"/archive{query}").text.partition("Nothing has finished")[2]
            assert 'href="/results"' in empty_state
