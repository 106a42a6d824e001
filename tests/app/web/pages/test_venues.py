import json
from datetime import UTC, datetime, timedelta

import pytest
from bs4 import BeautifulSoup

from app.queries.markets import QuoteSeries
from app.web.pages.venue_lines import build_venue_lines
from tests.support.pipeline import list_rated_names
from tests.support.seed_data import post_quote
from tests.support.server import create_test_client, push_score


@pytest.fixture
def client(sqlite_url):
    with create_test_client(sqlite_url, max_ratings_days=100_000) as client:
        yield client


def get_page(client, path):
    return BeautifulSoup(client.get(path).raise_for_status().text, "html.parser")


def get_texts(page, selector):
    return [element.get_text(" ", strip=True) for element in page.select(selector)]


def test_two_venues_are_named_on_the_board_match_page_chart_and_value_page(client):
    match = push_score(client, score="1-0 0-0")
    post_quote(client, match, 1.5, 2.5, venue="BookA")
    post_quote(client, match, 1.4, 3, venue="BookB")
    board = get_page(client, "/")
    assert get_texts(board, "li.row .market small") == ["BookA", "BookB"]
    assert get_texts(board, "li.row .market .decimal") == ["1.50", "3.00"]
    assert get_texts(board, ".venues .fractional") == ["1/2", "3/2", "2/5", "2/1"]
    page = get_page(client, f"/matches/{match['id']}")
    assert get_texts(page, "#market tbody th b") == ["BookA", "BookB"]
    assert get_texts(page, ".venue-line") == ["BookA", "BookB"]
    traces = json.loads(page.select_one("#chart")["data-figure"])["data"]
    last_prices = {trace["name"]: trace["y"][-1] for trace in traces if trace.get("showlegend")}
    assert last_prices == {"BookA": 0.625, "BookB": 0.6818}
    assert get_texts(get_page(client, "/value"), "#value-matches .venue") == ["BookA", "BookB"]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("kalshi", [None, 0.6, 0.6, None, None, 0.7]),
        ("user", [None, 0.6, None, None, None, 0.7]),
    ],
)
def test_line_has_a_gap_after_a_row_without_a_price_and_between_entered_odds(source, expected):
    quotes = [
        {"at": datetime.now(UTC), "history_id": index, "probability": price, "odds": (None, None)}
        for index, price in ((1, 0.6), (3, None), (5, 0.7))
    ]
    [line] = build_venue_lines([QuoteSeries(venue="A", source=source, quotes=quotes)], 6, int)
    trace = line.build_trace()
    assert trace["y"] == expected
    assert trace["marker"]["size"][-1] > 0  # Otherwise the isolated price is invisible.


def test_18_flags_on_own_odds_are_listed_apart_on_two_pages(client):
    starts_at, names = (datetime.now(UTC) + timedelta(hours=1)).isoformat(), list_rated_names()
    scheduled = {"status": "scheduled", "score": None, "server": None, "starts_at": starts_at}
    for index in range(18):
        match = push_score(client, id=str(index), players=names[2 * index + 20 :][:2], **scheduled)
        post_quote(client, match, *((8, 1.12) if match["probability"] > 0.5 else (1.12, 8)))
    page = get_page(client, "/value")
    assert "No flag has been raised yet" not in page.text
    assert get_texts(page, "#ledger-pushed .decimal") == ["8.00"] * 15
    page = get_page(client, page.select_one("#ledger-pushed [rel=next]")["href"])
    assert get_texts(page, "#ledger-pushed td .note") == ["Open"] * 3
    assert get_texts(page, "#ledger-pushed .pager a") == ["Previous"]


def test_valuation_shows_stakes_for_back_and_lay_without_the_stakes_filter(shared_client):
    page = get_page(shared_client, "/value?percent=54&odds1=2&lay1=2.1&commission=5")
    assert get_texts(page, "#valuations tbody tr")[3:] == [
        "Expected value +5.3% −14.3%",  # 0.54 * 1.95 - 1; 0.46 * (1 + 0.95 / 1.1) - 1
        "Stake 1.4% 0.0%",
        "Lay: return on liability −14.3% –",
        "Lay: liability 0.0% –",
    ]


@pytest.mark.parametrize(
    ("query", "expected_field"),
    [
        ("calculate=true", "percent"),
        ("odds1=2&odds2=2", "percent"),
        ("percent=60&calculate=true", "odds1"),
        ("percent=60&odds1=2&odds2=", "odds2"),
        ("percent=60&odds1=2&odds2=2&commission=60", "commission"),
    ],
)
def test_blank_or_invalid_odds_field_gets_a_message(shared_client, query, expected_field):
    page = get_page(shared_client, f"/value?{query}")
    assert page.select_one("[aria-invalid]")["name"] == expected_field
    assert page.select_one("#form-error").text
