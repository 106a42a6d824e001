from dataclasses import replace
from datetime import UTC, datetime, timedelta

import orjson
import pytest

from scrapers.feed import PollResult
from scrapers.providers.polymarket.catalogue import parse_catalogue
from scrapers.providers.polymarket.side_markets import (
    MAX_BOOK_REQUESTS,
    MAX_LISTINGS,
    parse_side_markets,
)
from tests.support.api import get_json
from tests.support.feeds.matches import FeedMatch, FeedSideMarket
from tests.support.feeds.polling import build_source_settings, open_source
from tests.support.feeds.polymarket import render_market
from tests.support.feeds.server import FakeResponse, FeedServer, never_respond
from tests.support.server import create_test_client, wait_until

MATCH = FeedMatch(
    "m1",
    ("Jannik Sinner", "Carlos Alcaraz"),
    starts_at=datetime.now(UTC) + timedelta(hours=6),
    price=0.5,
    side_markets=(
        FeedSideMarket("tennis_match_totals", 22.5, ("Under", "Over"), 0.4),
        FeedSideMarket("tennis_game_handicap", -2.5, ("Alcaraz", "Sinner"), 0.3),
    ),
)
[WINNER_MARKET] = parse_catalogue(orjson.dumps({"markets": [render_market(MATCH)]})).markets.items


def parse_markets(records, players=MATCH.names):
    markets = [record | {"clobTokenIds": ["first", "second"]} for record in records]
    body = orjson.dumps([{"gameId": WINNER_MARKET.game_id, "markets": markets}])
    return parse_side_markets(body, replace(WINNER_MARKET, players=players))


def test_captured_side_markets_are_read_from_the_first_players_side(reference_directory):
    path = reference_directory / "protocols/polymarket/gamma_side-markets_rules_2026-10-26.json"
    records = orjson.loads(path.read_bytes())["markets"]
    parsed = parse_markets(records, ("Mitsuki Wei Kang Leong", "Qian Sun"))
    assert [(market.kind, market.line, market.token_id) for market in parsed.items] == [
        ("set_winner", 1, "first"),
        ("total_sets", 2.5, "first"),
        ("total_games", 21.5, "first"),
        ("set_handicap", -1.5, "first"),
        ("set_handicap", 1.5, "second"),
    ]


@pytest.mark.parametrize(
    ("market_type", "line", "outcomes", "expected_message"),
    [
        ("tennis_match_totals", 22, ["Over", "Under"], "half-integer"),
        ("tennis_match_totals", "nan", ["Over", "Under"], "line must be"),
        ("tennis_match_totals", 22.5, ["Yes", "No"], "outcomes must be"),
        ("tennis_set_handicap", None, ["Sinner", "Alcaraz"], "half-integer"),
        ("tennis_set_handicap", -1.5, ["Sinner", "Zverev"], "outcomes must be"),
        ("tennis_set_winner", 0, ["Sinner", "Alcaraz"], "set number"),
    ],
)
def test_invalid_side_market_is_reported(market_type, line, outcomes, expected_message):
    parsed = parse_markets([{"sportsMarketType": market_type, "line": line, "outcomes": outcomes}])
    assert parsed.items == []
    assert expected_message in parsed.errors[0]


def test_side_market_requests_are_capped_and_a_rejected_book_affects_one_match():
    matches = [replace(MATCH, id=f"m{index}") for index in range(2 * MAX_BOOK_REQUESTS)]
    with open_source("polymarket", *matches) as (server, poll):
        server.override = lambda request: b"m0-side" in request.body and FakeResponse(status=400)
        poll()
        server.requests.clear()
        result = PollResult()
        poll.runner.run(poll.feed.side_markets.refresh_matches(result))
        paths = [request.path for request in server.requests]
        assert paths == ["/events"] * MAX_LISTINGS + ["/books"] * MAX_LISTINGS
        assert result.errors == ["order books: HTTP 400 Bad Request"]
        assert sum(bool(quote.side_quotes) for quote in poll().quotes) == MAX_LISTINGS - 1
        assert not any(quote.side_quotes for quote in poll().quotes)


def test_side_markets_reach_the_api_and_an_unanswered_request_delays_no_price(sqlite_url):
    def get_side_markets():
        return get_json(client, f"matches/{match['id']}/side-markets")["markets"]

    def has_new_price():
        return get_json(client, f"matches/{match['id']}")["market"]["probability"] == 0.6

    with (
        FeedServer("polymarket", MATCH) as server,
        create_test_client(sqlite_url, **build_source_settings(server)) as client,
    ):
        [match] = wait_until(lambda: get_json(client, "matches")["matches"])
        assert [
            (market["kind"], market["line"], market["probability"], market["edge"] is None)
            for market in wait_until(get_side_markets)
        ] == [("game_handicap", 2.5, 0.7, False), ("total_games", 22.5, 0.6, False)]
        page_text = client.get(f"/matches/{match['id']}").text
        assert all(label in page_text for label in ("Sinner +2.5", "Alcaraz −2.5", "Under 22.5"))
        server.override = lambda request: b"-side" in request.body and never_respond(request)
        server.requests.clear()
        wait_until(lambda: any(b"-side" in request.body for request in server.requests))
        server.put_matches(replace(MATCH, price=0.6))
        wait_until(has_new_price)
