import csv
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from models.tennis.types import Status
from tests.support.api import get_json
from tests.support.feeds.matches import FeedMatch
from tests.support.feeds.polling import build_source_environment
from tests.support.feeds.server import FeedServer
from tests.support.server import create_test_client, push_score, run_server_process, wait_until

# Disables the age limit, which the bundled ratings exceed as the current date advances.
MAX_RATINGS_DAYS = 100_000


@pytest.fixture
def client(sqlite_url):
    with create_test_client(sqlite_url, max_ratings_days=MAX_RATINGS_DAYS) as client:
        yield client


def push_scheduled_match(client, **fields):
    return push_score(client, status="scheduled", score=None, server=None, **fields)


def post_quote(client, match, *prices, **fields):
    """Each of `prices` is a (player, odds) pair."""
    body = {"prices": [{"player": player, "odds": odds} for player, odds in prices]} | fields
    return client.post(f"/api/v1/matches/{match['id']}/quotes", json=body)


def test_valuation_rejects_impossible_pair_and_accepts_decimal_commas(shared_client):
    response = shared_client.get("/api/v1/value?probability=0.6&odds1=62&odds2=40")
    assert (response.status_code, "cannot be a pair of odds" in response.text) == (422, True)
    valuation = get_json(shared_client, "value?probability=0.6&odds1=1,952&odds2=1,943")
    assert valuation["expected_value"] == pytest.approx(0.6 * 1.952 - 1)


@pytest.mark.parametrize(("odds1", "odds2"), [("2.5", "1.5"), ("6/4", "1/2"), ("+150", "-200")])
def test_valuation_is_equal_for_every_odds_style(shared_client, odds1, odds2):
    # The URL is built by hand so that the plus sign is not escaped.
    valuation = get_json(shared_client, f"value?probability=0.44&odds1={odds1}&odds2={odds2}")
    assert valuation.pop("odds") == {"decimal": "2.50", "fractional": "3/2", "american": "+150"}
    assert valuation == pytest.approx(
        {
            "market": 0.375,  # 0.4 / (0.4 + 2 / 3)
            "edge": 0.065,
            "expected_value": 0.1,
            "kelly": 0.1 / 1.5,
            "stake": 0.1 / 1.5 / 4,
            "margin": 1 / 15,
            "lay": None,
        }
    )


def test_valuation_of_back_and_lay_odds_deducts_commission(shared_client):
    valuation = get_json(shared_client, "value?probability=0.4&odds1=2&lay1=2.1&commission=0.05")
    assert valuation["expected_value"] == pytest.approx(0.4 * 0.95 - 0.6)
    # The liability is 1.1 for each unit that can be won.
    assert valuation["lay"]["expected_value"] == pytest.approx(0.6 * 0.95 / 1.1 - 0.4)


@pytest.mark.parametrize(
    ("fields", "expected_message"),
    [
        ({"commission": 5}, "commission"),
        ({"opening": "soon"}, "opening"),
        ({"venue": "starting price"}, '"field":"venue"'),
        ({"prices": [{"player": 1, "odds": 2, "lay": 1.9}]}, "lay odds must be at least"),
        ({"prices": [{"player": 1, "odds": 2}]}, "odds on both players"),
    ],
)
def test_invalid_quote_field_returns_422(shared_client, fields, expected_message):
    match = push_scheduled_match(shared_client)
    response = post_quote(shared_client, match, (1, 2), (2, 2), **fields)
    assert (response.status_code, expected_message in response.text) == (422, True)


def test_user_prices_in_reverse_order_are_assigned_by_name(client):
    match = push_scheduled_match(client)
    market = post_quote(client, match, ("C. Alcaraz", "1/5"), ("Sinner", "+400")).json()["market"]
    assert (market["odds"], market["side"], market["flagged"]) == ([5, 1.2], 1, True)
    assert market["probability"] == pytest.approx(6 / 31)


@pytest.mark.parametrize(
    ("prices", "expected_message"),
    [
        ((("Nadal", 2), (2, 2)), "'Nadal' is neither"),
        ((("Sinner", 2), (1, 2)), "one price for each"),
        (((1, "soon"), (2, 2)), "'soon' is not odds"),
        (((1, 1.2), (2, 1.2)), "margin of 67%"),
    ],
)
def test_invalid_user_quote_returns_422_and_is_not_stored(shared_client, prices, expected_message):
    match = push_scheduled_match(shared_client)
    response = post_quote(shared_client, match, *prices)
    assert response.status_code == 422
    assert expected_message in response.json()["detail"]
    assert get_json(shared_client, f"matches/{match['id']}/quotes")["lines"] == []


def test_user_quote_without_token_returns_401(client):
    match = push_scheduled_match(client)
    del client.headers["Authorization"]
    assert post_quote(client, match, (1, 2), (2, 2)).status_code == 401


def test_venue_name_formula_is_escaped_in_csv(client):
    match = push_scheduled_match(client)
    post_quote(client, match, (1, 5), (2, 1.2), venue="=1+1")
    for path in (f"matches/{match['id']}/quotes.csv", "ledger.csv?origin=pushed"):
        [row] = csv.DictReader(client.get(f"/api/v1/{path}").text.splitlines())
        assert row["venue"].endswith("=1+1")
        assert not row["venue"].startswith("=")


def test_value_list_applies_sort_stakes_and_flagged_parameters(client):
    now = datetime.now(UTC)
    pairs = (["Jannik Sinner", "Carlos Alcaraz"], ["Taylor Fritz", "Ben Shelton"])
    for hours, players, edge in zip((1, 2), pairs, (0.01, 0.2), strict=True):
        starts_at = (now + timedelta(hours=hours)).isoformat()
        match = push_scheduled_match(client, id=str(hours), players=players, starts_at=starts_at)
        market_probability = match["probability"] - edge
        post_quote(client, match, (1, 1 / market_probability), (2, 1 / (1 - market_probability)))

    def get_edges_and_stakes(**query):
        matches = get_json(client, "value/matches", **query)["matches"]
        return [(round(match["market"]["edge"], 2), match["stake"]) for match in matches]

    assert get_edges_and_stakes() == [(0.01, None), (0.2, None)]
    assert get_edges_and_stakes(sort="edge", stakes=True) == [(0.2, 0.02), (0.01, None)]
    assert get_edges_and_stakes(flagged=True) == [(0.2, None)]


@pytest.mark.slow
def test_three_polled_venues_produce_flag_above_longshot_limit_and_walkover_settles_it(sqlite_url):
    starts_at = datetime.now(UTC).replace(microsecond=0) + timedelta(hours=1)
    match = FeedMatch("m1", ("Jannik Sinner", "Carlos Alcaraz"), starts_at=starts_at, price=0.19)
    with (
        FeedServer("kalshi", match) as kalshi,
        FeedServer("polymarket", replace(match, price=0.07).swap_players()) as polymarket,
        FeedServer("oddsapi", replace(match, price=0.04)) as bookmaker,
        run_server_process(
            sqlite_url,
            **build_source_environment(
                kalshi, polymarket, bookmaker, max_ratings_days=MAX_RATINGS_DAYS
            ),
        ) as server,
    ):

        def get_filled_entries():
            entries = get_json(server.client, "ledger")["entries"]
            return [entry for entry in entries if entry["cost"]]

        def get_odds_by_venue():
            history = get_json(server.client, f"matches/{entry['match_id']}/quotes")
            # Either source can create the match, so Sinner, the outsider, can be either player.
            return {line["venue"]: max(line["quotes"][0]["odds"]) for line in history["lines"]}

        def get_returns():
            return get_json(server.client, "ledger")["record"]["returns"]

        [entry] = wait_until(get_filled_entries, "a filled bet")
        wait_until(lambda: len(get_odds_by_venue()) == 3, "a quote from every venue")
        expected_odds = {"Kalshi": 5, "Polymarket": 12.5, "Testbook": 20}
        assert get_odds_by_venue() == pytest.approx(expected_odds, 1e-3)
        assert (entry["venue"], entry["cost"]) == ("Kalshi", pytest.approx(0.2112))
        kalshi.put_matches(replace(match, status=Status.WALKOVER, winner=2))
        wait_until(lambda: get_returns()["bets"], "settlement")
        assert get_returns()["total"] == pytest.approx(0.19 / 0.2112 - 1)
