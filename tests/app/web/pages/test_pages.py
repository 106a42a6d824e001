"""The HTML of the pages, requested without a browser."""

import subprocess
import sys
from urllib.parse import urlsplit

import pytest
from bs4 import BeautifulSoup

from models.domain.formatting import format_probability
from tests.support.reference import PROJECT_ROOT
from tests.support.seed_data import SINNER_ID, seed_matches
from tests.support.server import create_test_client, push_score

PAGE_PATHS = ("/", "/value", "/ratings", "/calculator", "/archive", "/accuracy", "/status", "/docs")


def get_page(client, path, expected_status=200, **query):
    response = client.get(path, params=query or None)
    assert response.status_code == expected_status, response.text
    assert response.headers["content-type"].startswith("text/html")
    return BeautifulSoup(response.text, "html.parser")


def get_player1_surnames(client, path, **query):
    return [row.select_one(".name").text.split()[-1] for row in get_rows(client, path, **query)]


def get_rows(client, path, **query):
    return get_page(client, path, **query).select("li.row")


def test_pages_without_data_show_empty_states(sqlite_url):
    with create_test_client(sqlite_url) as client:
        text_by_path = {path: get_page(client, path).main.text for path in PAGE_PATHS}
    assert "No scoreboard is enabled" in text_by_path["/"]
    assert "Nothing has finished yet" in text_by_path["/archive"]
    assert "No match has a market price" in text_by_path["/value"]
    assert "No record yet" in text_by_path["/accuracy"]


def test_links_under_root_path_keep_prefix_and_resolve(sqlite_url):
    with create_test_client(sqlite_url, root_path="/tennis") as client:
        match_paths = [f"/matches/{match['id']}" for match in seed_matches(client).values()]
        urls = {
            tag[attribute].partition("#")[0]
            for path in (*PAGE_PATHS, *match_paths, f"/players/{SINNER_ID}")
            for page in [get_page(client, f"/tennis{path}")]
            for attribute in (
                "href",
                "src",
                "action",
                "data-stream-path",
                "data-suggest-url",
                "data-plotly-url",
                "data-schema-url",
            )
            for tag in page.select(f"[{attribute}]")
        }
        local_urls = {url for url in urls if url and not urlsplit(url).netloc}
        assert [url for url in local_urls if not url.startswith("/tennis/")] == []
        skipped_patterns = ("/live/", "{", "/players/atp", "/players/wta")
        links = [
            url for url in local_urls if not any(pattern in url for pattern in skipped_patterns)
        ]
        assert len(links) > 30
        assert [link for link in links if client.get(link).status_code not in (200, 422)] == []
        # A proxy may also strip the root path.
        assert client.get("/ratings").text == client.get("/tennis/ratings").text


def test_board_filters_by_tour_level_and_query(seeded_client):
    assert get_player1_surnames(seeded_client, "/", tour="wta") == ["Swiatek", "Sabalenka"]
    assert get_player1_surnames(seeded_client, "/", level="250", q="ŚWIĄT") == ["Swiatek"]
    assert get_player1_surnames(seeded_client, "/", q="rome fritz", tour="", level="") == [
        "Medvedev"
    ]
    assert "No match fits" in get_page(seeded_client, "/", q="zzz").main.text


def test_board_matches_api_order_probabilities_and_points(seeded_client):
    expected_ids = [match["id"] for match in seeded_client.get("/api/v1/watch").json()["matches"]]
    rows = get_page(seeded_client, "/", order="watch").select("#live li.row")
    assert [row["id"].removeprefix("match-") for row in rows] == expected_ids
    for row, match_id in zip(rows, expected_ids, strict=True):
        match = seeded_client.get(f"/api/v1/matches/{match_id}").json()
        assert row.select_one(".probabilities b").text == format_probability(match["probability"])
        assert [cell.text for cell in row.select(".points")] == match["scoreboard"]["points"]


def test_archive_filters_by_player_event_and_date(seeded_client):
    start_date = seeded_client.matches["finished"]["starts_at"][:10]
    assert get_player1_surnames(
        seeded_client, "/archive", player="fritz", event="rome", first_day=start_date
    ) == ["Medvedev"]
    assert get_player1_surnames(seeded_client, "/archive", last_day="2020-01-01") == []
    assert get_player1_surnames(seeded_client, "/archive", event="eastbourne") == []


@pytest.mark.parametrize(
    ("fields", "expected_text"),
    [
        ({"status": "retired", "winner": 2, "score": "3-2"}, "Sinner retired"),
        ({"status": "walkover", "winner": 1, "score": None}, "By walkover"),
        ({"status": "cancelled", "score": None}, "No result"),
        ({"status": "suspended", "score": "3-2 30-0"}, "Suspended"),
        ({"status": "finished", "score": "6-1 6-1"}, "No play was observed"),
        ({"status": "live", "score": "6-6", "server": None}, "after this tiebreak"),
    ],
)
@pytest.mark.parametrize("model", ["netcord", "elo", "beta"])
def test_match_page_renders_every_status_with_every_model(
    seeded_client, fields, expected_text, model
):
    match = push_score(
        seeded_client,
        id=expected_text,
        tournament=expected_text[:4],
        starts_at="2024-05-01T10:00Z",
        **fields,
    )
    assert (
        expected_text in get_page(seeded_client, f"/matches/{match['id']}", model=model).main.text
    )


@pytest.mark.parametrize(
    ("path", "status", "expected_text"),
    [
        ("/nowhere", 404, "no page at this URL"),
        ("/players/atp-nobody", 404, "atp-nobody"),
        ("/static/1/../../pyproject.toml", 404, "no page at this URL"),
        ("/?tour=padel", 422, "Tour"),
        ("/archive?first_day=yesterday", 200, "yesterday"),
        ("/calculator?points=13", 422, "Points"),
        ("/calculator?player1=Sinner&player2=Qqqq+Zzzz", 200, "Qqqq Zzzz"),
        ("/calculator?by=serves&percent1=0.65", 200, "65 rather than 0.65"),
        ("/value?percent=60&odds1=0.5&odds2=2", 200, "0.5"),
    ],
)
def test_invalid_input_returns_page_naming_the_error(seeded_client, path, status, expected_text):
    page = get_page(seeded_client, path, status)
    assert expected_text in page.select_one(".error-page, #form-error").text


def test_assets_are_compressed_and_cacheable_only_at_current_version(seeded_client):
    url = get_page(seeded_client, "/").body["data-plotly-url"]
    response = seeded_client.get(url)
    assert response.headers["content-encoding"] == "gzip"
    assert "immutable" in response.headers["cache-control"]
    assert seeded_client.get("/static/older/site.css").headers["cache-control"] == "no-store"


def test_server_does_not_import_plotly():
    script = "import sys, app.web.server; sys.exit('plotly' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], cwd=PROJECT_ROOT).returncode == 0


def test_game_tree_labels_game_scores_and_set_ends(seeded_client):
    page = get_page(seeded_client, "/calculator", score="6-4 4-5")
    first_games = page.select("#tree > .tree > li > .node > span:first-child")
    assert [node.text for node in first_games] == ["5-5 hold", "Set 4-6 break"]
