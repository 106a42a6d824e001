from dataclasses import replace
from datetime import UTC, datetime, timedelta

import orjson
import pytest

from app.settings import Settings
from app.sources.config import create_feed
from models.domain.quote import Settlement
from models.markets.book import build_book_from_quote
from models.tennis.types import Level, Tour
from scrapers.providers.polymarket import POLYMARKET
from scrapers.providers.polymarket.books import PolymarketBook, build_quote, parse_books
from scrapers.providers.polymarket.catalogue import parse_catalogue
from tests.support.feeds.polling import open_source
from tests.support.feeds.polymarket import render_market
from tests.support.feeds.server import FakeResponse, respond_with
from tests.support.feeds.states import SCHEDULED_MATCH, STATES, build_other_matches, index_prices


@pytest.fixture
def load_capture(read_capture):
    return lambda name: orjson.loads(read_capture(f"polymarket/{name}"))


def parse_page(*records):
    """Parse events or markets as the only page of the catalogue."""
    return parse_catalogue(orjson.dumps({"events": records})).markets


def test_captured_book_is_assigned_to_its_player_in_either_outcome_order(load_capture):
    event = load_capture("gamma_event_2026")
    (market,) = parse_page(event).items
    record = event["markets"][0]
    for key in ("outcomes", "clobTokenIds"):
        record[key] = orjson.dumps(orjson.loads(record[key])[::-1]).decode()
    (reversed_market,) = parse_page(event).items
    (book,) = parse_books(orjson.dumps([load_capture("clob_book")])).items
    quote = build_quote(market, {book.token_id: book})
    reversed_quote = build_quote(reversed_market, {book.token_id: book})
    expected = {"Tommy Paul": (0.37, 0.38, 311.9), "Taylor Fritz": (None, None, None)}
    assert index_prices(quote.player_quotes) == expected
    assert index_prices(reversed_quote.player_quotes) == expected
    assert build_book_from_quote(quote).probability == pytest.approx(0.375)
    assert (quote.tour, quote.fee_rate) == (Tour.ATP, 0.05)
    assert quote.tournament_info.tournament == "Lyon Open"
    assert quote.starts_at == datetime(2026, 10, 24, 12, tzinfo=UTC)
    assert quote.settlement is Settlement.ADVANCER_OR_HALF


def test_v2_market_uses_position_ids_as_token_ids(load_capture):
    event = load_capture("gamma_event_2026")
    event["markets"][0]["version"] = "v2"
    (market,) = parse_page(event).items
    assert list(market.token_ids) == event["markets"][0]["positionIds"]


def test_2025_capture_always_pays_advancer_and_has_no_fee(load_capture):
    (market,) = parse_page(load_capture("gamma_event_resolved")["match_info"]).items
    assert (market.players, market.is_open, market.fee_rate) == (("Djokovic", "Fritz"), False, 0)
    assert market.settlement is Settlement.ADVANCER_ALWAYS


def test_live_events_capture_yields_only_singles_winner_markets(load_capture):
    parsed = parse_page(*load_capture("gamma_events_live"))
    assert [
        (market.players[0], market.tour, bool(market.report.phase)) for market in parsed.items
    ] == [
        ("Jiri Lehecka", Tour.ATP, True),
        ("Alexandra Eala", Tour.WTA, True),
        ("Elmer Moeller", Tour.ATP, False),
        ("Dimitar Kuzmanov", Tour.ATP, False),
    ]
    assert (parsed.skipped_counts, parsed.errors) == ({"doubles": 1, "other contests": 1}, [])


def test_market_capture_equals_same_market_inside_its_event(load_capture):
    expected = parse_page(*load_capture("gamma_events_live")).items[0]
    (market,) = parse_page(*load_capture("gamma_market_by_slug")).items
    assert (market.id, market.players) == (expected.id, expected.players)
    assert market.starts_at == expected.starts_at


def test_untyped_set_winner_market_is_skipped():
    untyped = render_market(STATES[0]) | {"sportsMarketType": None}
    side_bet = untyped | {"question": "Set 1 Winner: Quillfeather vs Marsh-Grove"}
    assert [len(parse_page(record).items) for record in (untyped, side_bet)] == [1, 0]


def test_walkover_rule_written_with_slash_is_half_settlement():
    record = render_market(STATES[0]) | {"description": "A walkover resolves 50/50."}
    assert parse_page(record).items[0].settlement is Settlement.ADVANCER_OR_HALF


@pytest.mark.parametrize("order", [1, -1])
def test_any_walkover_rule_with_equal_split_is_half_settlement(order):
    lines = ["A walkover is a withdrawal before the start.", "A walk-over resolves to 50-50."]
    record = render_market(STATES[0]) | {"description": "\n".join(lines[::order])}
    assert parse_page(record).items[0].settlement is Settlement.ADVANCER_OR_HALF


def test_fee_exponent_of_2_squares_the_price_term():
    record = render_market(STATES[0]) | {"feeSchedule": {"rate": 0.25, "exponent": 2}}
    (market,) = parse_page(record).items
    token_id = market.token_ids[0]
    quote = build_quote(market, {token_id: PolymarketBook(token_id, {}, {0.5: 10})})
    assert build_book_from_quote(quote).get_cost(1) == 0.5 + 0.25 / 16


def test_400_to_every_book_request_sends_16_requests_for_200_markets():
    with open_source("polymarket", *build_other_matches(200)) as (server, poll):
        server.override = lambda request: request.path == "/books" and respond_with(400)(request)
        result = poll()
    assert sum(request.path == "/books" for request in server.requests) == 4 + 12
    assert result.errors == ["order books: requests for 200 markets were refused"]
    assert (len(result.observations), result.failure) == (200, None)


def test_empty_book_list_is_reported_and_does_not_fail_the_poll():
    with open_source("polymarket", STATES[0]) as (server, poll):
        server.override = lambda request: request.path == "/books" and FakeResponse(b"[]")
        result = poll()
    assert (result.errors, result.failure) == (["order books: 1 of 1 markets are missing"], None)


def test_paginated_catalogue_is_read_without_doubles_or_itf():
    skipped = [
        replace(STATES[0], id="d", doubles=True),
        replace(STATES[0], id="i", level=Level.ITF),
    ]
    with open_source("polymarket", *build_other_matches(120), *skipped) as (server, poll):
        server.page_size = 50
        result = poll()
    assert (len(result.quotes), result.skipped_counts) == (120, {"doubles": 1, "ITF": 1})


def test_market_list_422_falls_back_to_event_list():
    events = orjson.dumps({"events": [{"title": "Test", "markets": [render_market(STATES[0])]}]})
    responses = {
        "/markets/keyset": FakeResponse(status=422),
        "/events/keyset": FakeResponse(events),
    }
    with open_source("polymarket", STATES[0]) as (server, poll):
        server.override = lambda request: responses.get(request.path)
        assert len(poll().quotes) == 1


def test_books_of_tomorrows_match_are_not_requested_at_every_poll():
    now = datetime.now(UTC)
    tomorrow = replace(SCHEDULED_MATCH, id="m2", starts_at=now + timedelta(days=1))
    with open_source("polymarket", STATES[0], tomorrow, poll_seconds=0.5) as (_, poll):
        assert [len(poll(now).quotes) for _ in range(2)] == [2, 1]


def test_market_that_fails_book_request_is_excluded_and_others_are_quoted():
    now = datetime.now(UTC)
    with open_source("polymarket", *build_other_matches(9), poll_seconds=0.5) as (server, poll):
        server.override = lambda request: b'"n4-' in request.body and FakeResponse(status=404)
        assert len(poll(now).quotes) == 8
        server.requests.clear()
        assert (len(poll(now).quotes), len(server.requests)) == (8, 1)


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({}, "https://clob.polymarket.com"),
        ({"polymarket_url": "http://127.0.0.1:1/"}, "http://127.0.0.1:1"),
        ({"polymarket_clob_url": "http://127.0.0.1:2"}, "http://127.0.0.1:2"),
    ],
)
def test_clob_url_defaults_to_custom_source_url(overrides, expected):
    assert create_feed(POLYMARKET, Settings(**overrides)).clob_url == expected


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({}, ["sports socket", "market socket"]),
        ({"polymarket_url": "http://127.0.0.1:1"}, []),
        ({"polymarket_clob_url": "http://127.0.0.1:2"}, ["sports socket"]),
        (
            {"polymarket_url": "http://127.0.0.1:1", "polymarket_stream_url": "ws://127.0.0.1:3"},
            ["market socket"],
        ),
    ],
)
def test_custom_url_disables_the_public_sockets(overrides, expected):
    streams = create_feed(POLYMARKET, Settings(**overrides)).streams
    assert list(streams) == [*expected, "side markets"]
