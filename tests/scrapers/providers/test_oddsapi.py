from datetime import UTC, datetime, timedelta

import orjson
import pytest

from models.domain.quote import Settlement
from models.markets.book import build_book_from_quote
from models.tennis.types import Tour
from scrapers.providers.oddsapi.feed import parse_events
from tests.support.feeds.polling import open_source
from tests.support.feeds.server import FakeResponse
from tests.support.feeds.states import STATES


def limit_credits(server, remaining_credits):
    """Make `server` charge a credit for each non-empty odds response, and report the balance."""

    def respond(request):
        nonlocal remaining_credits
        body = server.render_response(request).body
        cost = int("/odds" in request.path and body != b"[]")
        remaining_credits -= cost
        headers = {"x-requests-remaining": str(remaining_credits), "x-requests-last": str(cost)}
        return FakeResponse(body, 200 if remaining_credits >= 0 else 401, headers)

    server.override = respond


def test_captured_odds_are_assigned_to_players_by_name(read_capture):
    events = orjson.loads(read_capture("the-odds-api/odds"))
    quotes = parse_events(orjson.dumps(events)).items
    first, last = quotes[0], quotes[-1]
    assert (len(quotes), first.venue, first.tour, last.tour) == (8, "Bovada", Tour.WTA, Tour.ATP)
    assert [side.ask for side in first.player_quotes] == pytest.approx([100 / 650, 850 / 950])
    assert first.quoted_at == datetime(2026, 5, 22, 10, 53, 56, tzinfo=UTC)
    assert last.player_quotes[1].player.name == "Hugo Dellien"
    assert last.player_quotes[1].ask == pytest.approx(370 / 470)
    for event in events:
        for bookmaker in event["bookmakers"]:
            bookmaker["markets"][0]["outcomes"].reverse()
    assert parse_events(orjson.dumps(events)).items == quotes


def test_bookmaker_with_lay_market_has_exchange_commission(read_capture):
    events = orjson.loads(read_capture("the-odds-api/odds"))
    markets = events[0]["bookmakers"][0]["markets"]
    markets.append(markets[0] | {"key": "h2h_lay"})
    exchange, bookmaker, *_ = parse_events(orjson.dumps(events)).items
    expected_odds = 1 + 5.5 * 0.95  # Decimal odds of 6.5, less 5% of the winnings.
    assert 1 / build_book_from_quote(exchange).get_cost(1) == pytest.approx(
        expected_odds, abs=0.005
    )
    assert bookmaker.fee_rate == 0


def test_30_credits_give_one_poll_per_day_of_month():
    now, poll_count = datetime(2026, 6, 1, tzinfo=UTC), 0
    with open_source("oddsapi", STATES[0]) as (server, poll):
        limit_credits(server, 30)
        while now < datetime(2026, 6, 29, tzinfo=UTC):
            result = poll(now)
            assert result.failure is None
            now += timedelta(seconds=result.quota_delay_seconds)
            poll_count += 1
    assert poll_count == 28


def test_no_credits_fails_without_requesting_odds():
    with open_source("oddsapi", STATES[0]) as (server, poll):
        limit_credits(server, 0)
        failure = poll().failure
    assert "no credits" in str(failure)
    assert failure.retry_seconds == 6 * 3600
    assert [request.path for request in server.requests] == ["/sports"]


@pytest.mark.parametrize(
    ("key", "settlement", "fee_rate"),
    [
        ("kalshi", Settlement.ADVANCER_OR_FAIR, 0.07),
        ("polymarket", Settlement.ADVANCER_OR_HALF, 0.05),
        ("polymarket_us", Settlement.ADVANCER_OR_FAIR, 0.07),
        ("pinnacle", Settlement.VOID_BEFORE_A_SET, 0),
    ],
)
def test_prediction_market_has_its_own_settlement_and_fee(read_capture, key, settlement, fee_rate):
    events = orjson.loads(read_capture("the-odds-api/odds"))
    events[0]["bookmakers"][0]["key"] = key
    quote = parse_events(orjson.dumps(events)).items[0]
    assert (quote.settlement, quote.fee_rate) == (settlement, fee_rate)
