import csv
from datetime import UTC, datetime, time, timedelta

import pytest

from tests.support.api import get_json
from tests.support.seed_data import post_quote
from tests.support.server import push_score

PLAYERS = {
    "live": ["Jannik Sinner", "Carlos Alcaraz"],
    "tiebreak": ["Casper Ruud", "Holger Rune"],
    "tomorrow": ["=Quill Nobody", "Novak Djokovic"],
    "later": ["Daniil Medvedev", "Taylor Fritz"],
    "finished": ["Tommy Paul", "Ben Shelton"],
}


@pytest.fixture(scope="module")
def match_ids(shared_client):
    end_of_tomorrow = datetime.combine(datetime.now(UTC) + timedelta(days=1), time(23, 59), UTC)
    scheduled = {"status": "scheduled", "score": None, "server": None}
    fields_by_key = {
        "tomorrow": scheduled | {"starts_at": end_of_tomorrow.isoformat(), "format": "best of 5"},
        "later": scheduled | {"starts_at": (end_of_tomorrow + timedelta(days=1)).isoformat()},
        "live": {"score": "6-4 1-1 15-0"},
        "tiebreak": {"score": "6-4 4-6 6-6 3-3", "tournament": "Bastad"},
        "finished": {"score": "6-4 6-4", "status": "finished"},
    }
    matches = {
        key: push_score(shared_client, id=key, players=PLAYERS[key], **fields)
        for key, fields in fields_by_key.items()
    }
    post_quote(shared_client, matches["tomorrow"], 15, 1.02, venue="first")
    post_quote(shared_client, matches["tomorrow"], 12, 1.05, venue="second")
    post_quote(shared_client, matches["live"], 1.01, 21, venue="first")
    return {key: match["id"] for key, match in matches.items()}


def get_row(client, match_id):
    return next(row for row in get_json(client, "card")["matches"] if row["id"] == match_id)


@pytest.mark.parametrize(
    ("query", "expected_keys"),
    [
        ({}, ["live", "tiebreak", "tomorrow"]),
        ({"sort": "favourite"}, ["tomorrow", "live", "tiebreak"]),
        ({"sort": "tournament"}, ["tiebreak", "live", "tomorrow"]),
        ({"sort": "value"}, ["live", "tiebreak", "tomorrow"]),
        ({"sort": "value", "reverse": True}, ["live", "tiebreak", "tomorrow"]),
        ({"sort": "total", "reverse": True}, ["live", "tomorrow", "tiebreak"]),
        ({"tour": "wta"}, []),
        ({"simulated": True}, []),
    ],
)
def test_card_lists_open_matches_until_tomorrow_in_requested_order(
    shared_client, match_ids, query, expected_keys
):
    rows = get_json(shared_client, "card", **query)["matches"]
    assert [row["id"] for row in rows] == [match_ids[key] for key in expected_keys]


@pytest.mark.parametrize("key", ["live", "tomorrow"])
def test_card_row_agrees_with_outlook(shared_client, match_ids, key):
    row = get_row(shared_client, match_ids[key])
    outlook = get_json(shared_client, f"matches/{row['id']}/outlook")["outlook"]
    probability = outlook["probability"]
    assert row["fair_odds"] == pytest.approx([1 / probability, 1 / (1 - probability)])
    assert row["set_scores"] == outlook["set_scores"]
    even_handicap = min(outlook["game_handicap"], key=lambda line: abs(line["probability"] - 0.5))
    assert row["game_handicap"] == pytest.approx(even_handicap)
    even_total = min(outlook["total_games"]["distribution"], key=lambda t: abs(t["over"] - 0.5))
    expected_total = {"line": even_total["games"] + 0.5, "probability": even_total["over"]}
    assert row["total_games"] == pytest.approx(expected_total)
    expected = {name: outlook["next_set"][name] for name in ("if_won", "if_lost")}
    assert row["after_set"] == expected | {"number": 2 if key == "live" else 1}


def test_card_has_best_venue_of_each_player_and_follows_changes(client):
    match = push_score(client, score="2-2 0-0")
    assert get_row(client, match["id"])["best_offers"] == [None, None]
    post_quote(client, match, 2.0, 1.8, venue="first")
    post_quote(client, match, 1.9, 1.9, venue="second")
    row = get_row(client, match["id"])
    offers = [(offer["venue"], offer["net_odds"]) for offer in row["best_offers"]]
    assert offers == [("first", 2.0), ("second", 1.9)]
    push_score(client, score="2-2 15-0")
    expected = get_json(client, f"matches/{match['id']}/outlook")["outlook"]["set_scores"]
    assert row["set_scores"] != get_row(client, match["id"])["set_scores"] == expected


def test_offer_on_match_with_unrated_player_has_no_expected_value(shared_client, match_ids):
    offers = get_row(shared_client, match_ids["tomorrow"])["best_offers"]
    assert [(offer["net_odds"], offer["expected_value"]) for offer in offers] == [
        (15, None),
        (1.05, None),
    ]
    row = get_row(shared_client, match_ids["live"])
    expected_value = 1.01 * row["advance_probability"] - 1
    assert row["best_offers"][0]["expected_value"] == pytest.approx(expected_value)


def test_card_csv_has_json_values_and_escapes_formulas(shared_client, match_ids):
    rows = list(csv.DictReader(shared_client.get("/api/v1/card.csv").text.splitlines()))
    expected = get_row(shared_client, match_ids["tomorrow"])
    _, tiebreak, tomorrow = rows
    assert (tomorrow["player1"], tomorrow["rated"]) == ("'=Quill Nobody", "False")
    assert (tomorrow["venue1"], tomorrow["venue2"]) == ("first", "second")
    assert float(tomorrow["handicap_line"]) == expected["game_handicap"]["line"] > 0
    assert float(tomorrow["sets_3_0"]) == expected["set_scores"][0]["probability"]
    assert tomorrow["sets_2_0"] == tiebreak["total_line"] == tiebreak["venue1"] == ""
    assert [name for name in tomorrow if not any(row[name] for row in rows)] == [
        "round",
        "sets_0_2",
    ]


@pytest.mark.parametrize("query", [{"sort": "odds"}, {"level": "x"}, {"order": "start"}])
def test_invalid_card_request_returns_422_with_field(shared_client, query):
    assert [get_json(shared_client, "card", 422, **query)["field"]] == list(query)
