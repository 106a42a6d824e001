"""Player and event names are displayed literally, whatever their characters or length."""

import csv
import io
from datetime import date
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from app.storage.schema import open_database
from tests.support.browser import PHONE_WIDTH, BrowserPage
from tests.support.seed_data import SINNER_ID, post_quote, push_scores, simulate_score_updates
from tests.support.server import run_server_process
from tests.support.synthetic_tour import build_result, import_results_csv, write_results_csv

MARKUP, FORMULA = "<img src=x onerror=alert`1`>", "=1+1"
# Plotly interprets a subset of HTML tags, and %{...} templates.
LINK = "<a href='//x'>%{y}</a> &amp;"


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    directory = tmp_path_factory.mktemp("escaping")
    database_url = f"sqlite:///{directory / 'netcord.db'}"
    result = build_result(SINNER_ID, "other", date(2019, 2, 4), tournament=LINK)
    names = {SINNER_ID: "Jannik Sinner", "other": MARKUP}
    with open_database(database_url) as database:
        import_results_csv(database, write_results_csv(directory / "2019.csv", [result], names))
    with run_server_process(database_url, NETCORD_STALE_SECONDS=3600) as server:
        yield server


@pytest.fixture(scope="module")
def shared_page(browser, server):
    with BrowserPage(browser, server.url, PHONE_WIDTH) as page:
        yield page


@pytest.fixture
def browser_page(shared_page):
    shared_page.reset()
    return shared_page


@pytest.mark.slow
@pytest.mark.parametrize("names", [(MARKUP, FORMULA), (f"A {LINK}", "B " + "<b>long" * 16)])
def test_pushed_names_are_escaped_in_pages_charts_and_downloads(browser_page, server, names):
    updates = simulate_score_updates()
    fields = {"id": names[0], "players": list(names), "tournament": names[0]}

    def assert_names_are_escaped():
        expect(page.locator("main")).to_contain_text(names[0])
        expect(page.locator("main img, main a[href*='//x'], .chart a")).to_have_count(0)
        browser_page.assert_page_valid()

    page = browser_page.visit("/")
    match = push_scores(server.client, updates[:30], **fields)
    post_quote(server.client, match, 1.9, 1.9, venue=MARKUP)
    expect(page.locator(f"#match-{match['id']} .name")).to_have_text(list(names))
    assert_names_are_escaped()
    browser_page.visit(f"/value?match={match['id']}")
    assert_names_are_escaped()

    browser_page.visit(f"/matches/{match['id']}")
    browser_page.wait_for_trace()
    player_labels = page.locator("#chart .annotation-text").all_text_contents()
    assert all(text[:12] in name for text, name in zip(player_labels, names, strict=True))
    page.locator("#chart .nsewdrag").hover(force=True, position={"x": 150, "y": 100})
    expect(page.locator("#chart .hovertext")).to_contain_text("to serve")
    hover_text = page.locator("#chart .hovertext").text_content()
    assert any(text[:12] in hover_text for text in player_labels)
    assert_names_are_escaped()

    svg = ElementTree.fromstring(browser_page.download_file(page.get_by_role("button", name="SVG")))
    assert names[0] in "".join(svg.itertext())
    csv_text = browser_page.download_file(page.get_by_role("link", name="CSV")).decode()
    row = next(csv.DictReader(io.StringIO(csv_text)))
    assert (row["player1"], row["player2"]) == (names[0], names[1].replace("=", "'="))

    server.push_score(**fields, status="retired", winner=1, score=updates[29]["score"])
    browser_page.visit("/archive")
    assert_names_are_escaped()


def test_imported_names_are_escaped_in_pages(browser_page):
    for path, texts in {
        f"/players/{SINNER_ID}": (MARKUP, LINK),
        f"/calculator?player1=Sinner&player2={MARKUP}": ("onerror",),
    }.items():
        main = browser_page.visit(path).locator("main")
        for text in texts:
            expect(main).to_contain_text(text)
        expect(main.locator("img, a[href*='//x']")).to_have_count(0)
        browser_page.assert_page_valid()


def test_long_names_are_abbreviated_without_truncation_on_phone(browser_page, server):
    names = ["Liudmila Samsonova", "Anastasia Potapova"]
    match = server.push_score(tour="wta", players=names, score="7-5 1-6 3-1 15-15")
    is_truncated_script = "names => names.map((name) => name.scrollWidth > name.clientWidth)"
    for path in ("/?tour=wta", f"/matches/{match['id']}"):
        name_elements = browser_page.visit(path).locator(".player-line .name")
        expect(name_elements).to_have_text(names)
        assert name_elements.evaluate_all(is_truncated_script) == [False, False]
