"""Linking the records of several sources to one match, through the whole pipeline."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from app.pipeline import match_cache
from app.queries.match_search import MatchFilter, list_matches
from models.domain.observation import Competitor, Observation, TournamentInfo
from models.domain.quote import PlayerQuote, Quote, Settlement
from models.tennis.notation import Scoreline
from models.tennis.types import Level, Status, Surface, Tour
from tests.support.server import create_test_client, wait_until

NOW = datetime.now(UTC)
STRAIGHT_SETS_WIN = {"sets": ((6, 0), (6, 0)), "status": Status.FINISHED, "winner": 1}


def build_observation(source, names=("Jannik Sinner", "Carlos Alcaraz"), sets=((1, 0),), **fields):
    observation = Observation(
        source=source,
        source_id="1",
        tour=Tour.ATP,
        players=tuple(map(Competitor, names)),
        tournament_info=TournamentInfo("Rome"),
        status=Status.LIVE if sets else Status.SCHEDULED,
        starts_at=NOW,
        scoreline=Scoreline(sets) if sets else None,
    )
    return replace(observation, **fields)


def load_matches(harness):
    with harness.database.read() as connection:
        return [json.loads(payload) for payload in list_matches(connection, MatchFilter()).payloads]


@pytest.fixture
def harness(harness_on_each_database):
    harness_on_each_database.now = NOW
    return harness_on_each_database


def test_sources_with_different_spelling_and_order_link_to_one_match(harness):
    harness.submit_poll(build_observation("espn"))
    harness.submit_poll(build_observation("flashscore", ("Alcaraz C.", "Sinner J."), ((0, 2),)))
    [match] = load_matches(harness)
    assert (match["score"], match["sources"]) == ("2-0", ["espn", "flashscore"])


def test_unrated_players_are_linked_by_name(harness):
    harness.submit_poll(build_observation("flashscore", ("Vextrabay Q.", "Ombrelune Z.")))
    full_names = ("Zorvan Ombrelune", "Quillon Vextrabay")
    harness.submit_poll(build_observation("espn", full_names, ((0, 1),)))
    [match] = load_matches(harness)
    assert tuple(player["name"] for player in match["players"]) == full_names[::-1]


def test_result_of_evicted_match_creates_no_duplicate(harness, monkeypatch):
    monkeypatch.setattr(match_cache, "MAX_CACHED_ENDED_MATCHES", 0)
    for source in ("espn", "espn", "kalshi"):
        harness.submit_poll(build_observation(source, **STRAIGHT_SETS_WIN))
    assert [match["sources"] for match in load_matches(harness)] == [["espn", "kalshi"]]


def test_same_players_two_days_after_result_create_new_match(harness):
    harness.submit_poll(build_observation("espn", **STRAIGHT_SETS_WIN))
    harness.submit_poll(build_observation("kalshi", sets=None, starts_at=NOW + timedelta(days=2)))
    assert [match["status"] for match in load_matches(harness)] == ["scheduled", "finished"]


def test_replaced_player_creates_new_match_and_cancels_previous(harness):
    harness.submit_poll(build_observation("espn", sets=None))
    harness.submit_poll(build_observation("espn", ("Jannik Sinner", "Casper Ruud"), sets=None))
    actual = [(match["players"][1]["name"], match["status"]) for match in load_matches(harness)]
    assert actual == [("Casper Ruud", "scheduled"), ("Carlos Alcaraz", "cancelled")]


def test_reported_surface_replaces_assumed_surface(harness):
    harness.submit_poll(build_observation("espn", tournament_info=TournamentInfo("Nowhere Open")))
    assert "surface" in load_matches(harness)[0]["assumed"]
    tournament_info = TournamentInfo("Nowhere", surface=Surface.GRASS)
    harness.submit_poll(build_observation("kalshi", tournament_info=tournament_info))
    [match] = load_matches(harness)
    assert (match["surface"], "surface" in match["assumed"]) == ("grass", False)


def test_first_score_in_third_set_after_two_wins_implies_best_of_five(harness):
    sets, tournament_info = ((6, 0), (6, 0), (1, 0)), TournamentInfo("Nowhere Open")
    harness.submit_poll(build_observation("espn", sets=sets, tournament_info=tournament_info))
    [match] = load_matches(harness)
    assert (match["status"], match["format"][:4]) == ("live", "SET5")


def test_atp_match_continuing_after_two_set_wins_becomes_best_of_five(harness):
    tournament_info = TournamentInfo("Rome", level=Level.TOUR)
    for sets in [((6, 4), (5, 4)), ((6, 4), (6, 4)), *[((6, 4), (6, 4), (0, 1))] * 3]:
        observation = build_observation("espn", sets=sets, tournament_info=tournament_info)
        harness.submit_poll(observation, after_seconds=0)
    [match] = load_matches(harness)
    assert (match["status"], match["score"], match["winner"]) == ("live", "6-4 6-4 0-1", None)
    assert match["format"].startswith("SET5")


def test_invalid_records_are_rejected_and_rest_of_poll_is_stored(harness):
    observations = [
        build_observation("espn", ("Casper Ruud", "Taylor Fritz"), ((9, 2), (1, 0)), source_id="2"),
        build_observation("espn", ("Holger Rune", "Tommy \ud800"), source_id="3"),
        build_observation("espn"),
    ]
    errors = harness.run_coroutine(harness.pipeline.submit(observations))
    assert len(errors) == 2
    assert "Casper Ruud" in str(errors[0])
    assert [match["players"][0]["name"] for match in load_matches(harness)] == ["Jannik Sinner"]


def test_quote_links_to_existing_match_by_name_but_creates_none(harness):
    player_quotes = (
        PlayerQuote(Competitor("Alcaraz"), 0.31, 0.29),
        PlayerQuote(Competitor("Sinner"), 0.71, 0.69),
    )
    quote = Quote("polymarket", "polymarket", "p", None, player_quotes, Settlement.ADVANCER_OR_HALF)
    harness.submit_poll(quote)
    assert load_matches(harness) == []
    harness.submit_poll(build_observation("espn"), quote)
    assert load_matches(harness)[0]["market"]["probability"] == pytest.approx(0.7, abs=0.01)


def test_source_timeout_marks_match_stale_until_next_observation(harness):
    harness.submit_poll(build_observation("espn"))
    harness.run_maintenance(after_seconds=720)
    assert load_matches(harness)[0]["stale"]
    harness.submit_poll(build_observation("espn", sets=((2, 0),)))
    assert not load_matches(harness)[0]["stale"]


def test_new_alias_merges_duplicate_matches_and_merged_id_redirects(database_url):
    with create_test_client(database_url) as client:

        def submit_poll(*observations):
            assert client.portal.call(client.app.state.service.pipeline.submit, observations) == []

        def fetch_matches():
            return client.get("/api/v1/matches").json()["matches"]

        aliased_names = ("Carlos Alcaraz", "The Fox")
        submit_poll(
            build_observation("espn"), build_observation("kalshi", aliased_names, ((0, 1),))
        )
        match_ids = {match["id"] for match in fetch_matches()}
        assert len(match_ids) == 2
        client.put("/api/v1/aliases", json={"name": "The Fox", "player": "Jannik Sinner"})
        [target] = wait_until(lambda: len(matches := fetch_matches()) == 1 and matches)
        [merged_id] = match_ids - {target["id"]}
        assert client.get(f"/api/v1/matches/{merged_id}").json()["id"] == target["id"]
        for path in ("/api/v1/stream", "/value"):
            redirect = client.get(path, params={"match": merged_id}, follow_redirects=False)
            assert redirect.headers["location"] == f"{path}?match={target['id']}"
        submit_poll(build_observation("kalshi", aliased_names, ((0, 2),)))
        submit_poll(build_observation("espn", sets=((3, 0),)))
        [match] = fetch_matches()
    assert match["score"] == ("3-0" if match["players"][0]["name"] == "Jannik Sinner" else "0-3")
