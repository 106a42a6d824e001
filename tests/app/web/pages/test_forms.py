"""A form shows every input of its result, and stays on the page after an error."""

import pytest
from bs4 import BeautifulSoup

from app.web.pages import board
from tests.support.server import push_score


def get_page(client, url):
    return BeautifulSoup(client.get(url).raise_for_status().text, "html.parser")


@pytest.mark.parametrize(
    ("url", "expected_field", "expected_message"),
    [
        ("/calculator?player1=&player2=Alcaraz", "player1", "are required"),
        ("/calculator?player1=Sinner&player2=", "player2", "are required"),
        ("/calculator?by=serves&percent1=70&percent2=", "percent2", "a percentage"),
        ("/calculator?serve1=0.7", "percent2", "a percentage"),
        ("/archive?last_day=20266-01-01", "last_day", "20266-01-01"),
        ("/archive?first_day=2026-02-01&last_day=2026-01-01", "first_day", "is after end date"),
        ("/ratings?on=20266-01-01", "on", "20266-01-01"),
    ],
)
def test_invalid_field_is_marked_in_form(shared_client, url, expected_field, expected_message):
    page = get_page(shared_client, url)
    assert page.select_one("form [aria-invalid]")["name"] == expected_field
    assert expected_message in page.select_one("#form-error").text


@pytest.mark.parametrize(
    "query", ["player1=Swiatek", "player2=Swiatek", "player1=Sabalenka", "player1=wta-iga-swiatek"]
)
def test_single_player_gets_visible_opponent_of_same_tour(shared_client, query):
    page = get_page(shared_client, f"/calculator?{query}")
    links = page.select("#hero .name a")
    assert [link["href"][:13] for link in links] == ["/players/wta-"] * 2
    opponent_index = 1 if query.startswith("player1") else 0
    assert page.select("#by-players input[list]")[opponent_index]["value"] == (
        links[opponent_index].text
    )


def test_api_parameters_of_calculator_fill_form(shared_client):
    page = get_page(
        shared_client, "/calculator?serve1=0.64&serve2=0.64&best_of=5&score=6-4+6-4+0-6"
    )
    assert page.select_one("[name=format] [selected]").text.startswith("Best of 5")
    assert page.select_one("[name=percent1]")["value"] == "64"
    assert "75%" in page.select_one(".probability-summary").text


def test_board_reports_omitted_matches_even_if_search_finds_none(shared_client, monkeypatch):
    limits = [(statuses, 2) for statuses, _ in board._STATUSES_AND_LIMITS]
    monkeypatch.setattr(board, "_STATUSES_AND_LIMITS", limits)
    for match_id in ("a", "b"):
        push_score(shared_client, id=match_id)
    assert get_page(shared_client, "/").select("#truncated") == []
    push_score(shared_client, id="c")
    assert get_page(shared_client, "/").select_one("#live h2").text == "Live 2+"
    assert "live matches" in get_page(shared_client, "/?q=zzzz").select_one("#truncated").text
