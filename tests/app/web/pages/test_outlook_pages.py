import json
from datetime import date

import pytest
from bs4 import BeautifulSoup

from app.queries.players import RatingHistory, RatingSeries
from app.web.pages.charts import build_rating_figure
from models.domain.formatting import format_probability
from tests.support.api import get_json
from tests.support.seed_data import push_scores, simulate_score_updates
from tests.support.server import push_score


def get_page(client, path, **query):
    response = client.get(path, params=query or None)
    assert response.status_code == 200, response.text
    return BeautifulSoup(response.text, "html.parser")


def get_text(page, selector):
    return " ".join(page.select_one(selector).get_text(" ").split())


def get_figure(page, chart_id):
    return json.loads(page.select_one(f"#{chart_id}")["data-figure"])


@pytest.mark.parametrize(
    ("query", "expected_name"),
    [
        ({}, "netcord model"),
        ({"model": "elo"}, "elo model"),
        ({"opening": "20%"}, "netcord model, started from 20.0% for Sinner"),
    ],
)
def test_finished_match_shows_one_named_model(shared_client, query, expected_name):
    updates = simulate_score_updates()
    match = push_scores(shared_client, [updates[0], updates[40], updates[-1]], id="finished")
    path = f"matches/{match['id']}"
    opening = get_json(shared_client, f"{path}/history", **query)["history"][0]["probability"]
    page = get_page(shared_client, f"/{path}", **query)
    expected = format_probability(opening if match["winner"] == 1 else 1 - opening)
    assert f"before the first point was {expected}" in get_text(page, "#hero")
    assert expected_name in page.select_one("[data-format=png]")["data-labels"]
    assert get_text(page, ".legend li").lower() == expected_name.lower()
    csv_text = shared_client.get(page.find("a", string="CSV")["href"]).text
    assert repr(opening) in csv_text


@pytest.mark.parametrize("query", [{"model": "market"}, {"odds1": "1.5", "odds2": "x"}])
def test_match_without_valid_starting_price_says_that_prices_are_published(shared_client, query):
    match = push_score(shared_client, id="live", players=["Casper Ruud", "Holger Rune"])
    page = get_page(shared_client, f"/matches/{match['id']}", **query)
    assert "No starting price applies" in get_text(page, "#warnings")
    assert format_probability(match["probability"]) in get_text(page, "#hero")
    invalid_fields = [field["name"] for field in page.select("#starting-price [aria-invalid]")]
    assert invalid_fields == (["odds2"] if "odds2" in query else [])


@pytest.mark.parametrize("opponent", ["Taylor Fritz", "Quill Nobody"])
def test_calculator_link_restores_score_and_starting_price(shared_client, opponent):
    players = ["Daniil Medvedev", opponent]
    match = push_score(shared_client, id=opponent, players=players, score="6-4 2-3 15-0", server=2)
    page = get_page(shared_client, f"/matches/{match['id']}", odds1="3", odds2="1.5")
    page = get_page(shared_client, page.find("a", string="Open in the calculator")["href"])
    assert get_text(page, "#score") == "6-4 2-3 15-0"
    assert "Starting price −16.7" in get_text(page, "#explanation")
    assert "breaks" in get_text(page, "#next-prices .outcomes:nth-of-type(2) .side1")


def test_final_tiebreak_states_total_instead_of_charting_it(shared_client):
    page = get_page(shared_client, "/calculator", by="serves", score="6-4 4-6 6-6 3-3")
    assert "33 games No other total is possible" in get_text(page, "#total-games")
    assert not page.select("#total-games-chart")
    assert "Player 1 wins 2-1" in get_text(page, "#set-scores")


@pytest.mark.parametrize(("percent1", "percent2"), [(95, 30), (20, 92), (100, 0)])
def test_heat_map_includes_marker_of_extreme_serve_probabilities(shared_client, percent1, percent2):
    page = get_page(shared_client, "/calculator", by="serves", percent1=percent1, percent2=percent2)
    figure = get_figure(page, "heat-map-chart")
    for axis in "xy":
        low, high = figure["layout"][f"{axis}axis"]["range"]
        assert low < figure["data"][1][axis][0] < high


def test_rating_chart_of_one_date_spans_weeks():
    series = RatingSeries(rating=[1500], deviation=[200])
    history = RatingHistory.model_construct(dates=[date(2026, 3, 15)], overall=series)
    assert build_rating_figure(history, None)["layout"]["xaxis"]["range"] == [
        "2026-03-01",
        "2026-03-29",
    ]


def test_empty_card_says_where_matches_come_from(client):
    assert "No match today or tomorrow" in get_text(get_page(client, "/card"), "#card")
