"""The main workflow of each page, at phone width (dark theme) and desktop width (light theme)."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import DESKTOP_WIDTH, PHONE_WIDTH, BrowserPage
from tests.support.feeds.polling import build_source_environment
from tests.support.feeds.server import FeedServer, respond_with
from tests.support.seed_data import SINNER_ID, import_head_to_head_results, seed_matches
from tests.support.server import run_server_process, wait_until


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    """Served under a root path, so a link without that prefix counts as an external request."""
    directory = tmp_path_factory.mktemp("seeded")
    database_url = f"sqlite:///{directory / 'netcord.db'}"
    import_head_to_head_results(database_url, directory)
    with FeedServer("espn") as espn:
        espn.override = respond_with(503)
        env = build_source_environment(
            espn, poll_seconds=5, stale_seconds=3600, root_path="/tennis"
        )
        with run_server_process(database_url, **env) as server:
            server.matches = seed_matches(server.client)
            yield server


@pytest.fixture(
    scope="module",
    params=[(PHONE_WIDTH, "dark"), (DESKTOP_WIDTH, "light")],
    ids=["phone", "desktop"],
)
def shared_page(request, browser, server):
    """Shared between tests, so that Plotly is downloaded and compiled once per width."""
    width, theme = request.param
    with BrowserPage(browser, f"{server.url}/tennis", width, color_scheme=theme) as page:
        yield page


@pytest.fixture
def browser_page(shared_page):
    shared_page.reset()
    return shared_page


def test_board_filters_sorts_and_follows_players(browser_page):
    page = browser_page.visit("/")
    rows = page.locator("li.row:visible")
    expect(rows).to_have_count(6)
    expect(rows.filter(has_text="Ruud")).to_contain_text("Break point")
    expect(rows.filter(has_text="Swiatek")).to_contain_text("Match point")
    expect(rows.filter(has_text="Nobody")).to_contain_text("Unrated")
    browser_page.assert_page_valid()

    page.get_by_label("Watch now").check()
    expect(rows.first).to_contain_text("Swiatek")
    expect(page.locator("#live li.row").last).to_contain_text("Djokovic")
    page.get_by_role("radio", name="WTA").check()
    expect(rows).to_have_count(2)
    page.keyboard.press("/")
    page.keyboard.type("sabal")
    expect(rows).to_have_count(1)
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.get_by_label("Follow Aryna Sabalenka").click()
    assert browser_page.navigation_count == 1

    browser_page.visit("/")
    page.get_by_role("button", name="Following").click()
    expect(rows).to_have_count(1)
    rows.get_by_role("link").click()
    expect(page.locator("#chart-panel")).to_contain_text("starts with the first point")
    browser_page.assert_page_valid()


def test_following_updates_counts_messages_and_other_tabs(browser_page):
    page = browser_page.visit("/")
    rows, empty_state = page.locator("li.row:visible"), page.locator(".empty:visible")
    following = page.get_by_role("button", name="Following")
    following.click()
    expect(empty_state).to_contain_text("You follow no player yet")
    following.click()
    for name in ("Jannik Sinner", "Casper Ruud"):
        page.get_by_label(f"Follow {name}").click()
    following.click()
    expect(rows).to_have_count(2)
    expect(page.locator("#live > h2")).to_have_text("Live 2", use_inner_text=True)

    page.get_by_role("radio", name="WTA").check()
    expect(empty_state).to_contain_text("None of your players fits these filters")
    page.go_back()
    expect(rows).to_have_count(2)
    expect(page.get_by_role("radio", name="All")).to_be_checked()

    with browser_page.context.new_page() as other_tab:
        other_tab.goto(page.url)
        expect(other_tab.locator("#live > h2")).to_have_text("Live 2", use_inner_text=True)
        other_tab.get_by_role("button", name="Following").click()
        expect(page.locator("#live > h2")).to_have_text("Live 4", use_inner_text=True)
    assert not browser_page.errors


def test_live_match_page_shows_prices_and_switches_model(browser_page, server):
    match = server.matches["live"]
    page = browser_page.visit(f"/matches/{match['id']}")
    expect(page.locator(".probability-summary strong").first).to_have_text(
        f"{match['probability']:.0%}"
    )
    published_trace = browser_page.wait_for_trace()
    assert published_trace["y"][-1] == pytest.approx(match["probability"], abs=1e-4)
    market_trace = browser_page.get_trace(trace_name="own odds")
    assert list(filter(None, market_trace["y"])) == pytest.approx([1.95 / 3.85], abs=1e-4)
    expect(page.locator("#head-to-head")).to_contain_text("2 – 1")
    page.locator("#chart .nsewdrag").hover(force=True)
    expect(page.locator("#chart .hovertext")).to_contain_text(re.compile(r"\d-\d"))
    browser_page.assert_page_valid()

    page.get_by_role("radio", name="Elo").check()
    expect(page.locator("#warnings")).to_contain_text("never published")
    browser_page.wait_for_trace(
        lambda trace: trace["x"] == published_trace["x"] and trace != published_trace
    )

    fair_odds = page.locator(".probability-summary .secondary-value").first
    expect(fair_odds).to_have_text(re.compile(r"^\d+\.\d+$"), use_inner_text=True)
    page.get_by_label("Odds format").select_option("american")
    page.reload()
    expect(fair_odds).to_have_text(re.compile(r"^[+-]\d+$"), use_inner_text=True)
    expect(page.get_by_role("radio", name="Elo")).to_be_checked()


def test_archive_search_links_to_finished_match_with_downloads(browser_page):
    page = browser_page.visit("/archive")
    page.get_by_label("Player", exact=True).fill("Sinner")
    page.keyboard.press("Enter")
    expect(page.locator(".empty")).to_contain_text("No finished match found")
    page.get_by_label("Player", exact=True).fill("Fritz")
    page.keyboard.press("Enter")
    expect(page.locator("li.row")).to_have_count(1)
    browser_page.assert_page_valid()

    page.locator("li.row").get_by_role("link").click()
    expect(page.locator(".match-result")).to_contain_text("Fritz won")
    expect(page.locator("#summary")).to_contain_text("Excitement")
    point_count = len(browser_page.wait_for_trace()["y"])
    csv_bytes = browser_page.download_file(page.get_by_role("link", name="CSV"))
    png_bytes = browser_page.download_file(page.get_by_role("button", name="PNG"))
    svg_bytes = browser_page.download_file(page.get_by_role("button", name="SVG"))
    assert len(csv_bytes.splitlines()) == 1 + point_count
    assert png_bytes.startswith(b"\x89PNG")
    assert b"Daniil Medvedev v Taylor" in svg_bytes
    assert b"Fritz won" in svg_bytes
    browser_page.assert_page_valid()


def test_results_page_filters_by_typed_name_and_downloads_csv(browser_page):
    page = browser_page.visit("/results")
    page.get_by_label("Player", exact=True).fill("Sinner")
    page.get_by_role("button", name="Search").click()
    expect(page.locator("#table .result.won")).to_have_count(2)
    text = browser_page.download_file(page.get_by_role("link", name="CSV")).decode()
    assert text.count(SINNER_ID) == 3
    browser_page.assert_page_valid()


def test_ratings_page_filters_and_links_to_player_page(browser_page):
    page = browser_page.visit("/ratings")
    page.get_by_role("radio", name="WTA").check()
    page.get_by_role("radio", name="Clay").check()
    expect(page.locator("#table h2")).to_contain_text("WTA, clay")
    first_name = page.locator("#table tbody a").first.inner_text()
    assert (
        first_name
        in browser_page.download_file(page.get_by_role("link", name="CSV")).decode().splitlines()[1]
    )
    browser_page.assert_page_valid()

    page.get_by_label("Find a player").fill("sinner")
    page.locator("#search-results").get_by_role("link", name="Jannik Sinner").click()
    expect(page).to_have_url(re.compile(SINNER_ID))
    expect(page.locator("#upcoming")).to_contain_text("Carlos Alcaraz")
    expect(page.locator("#results tbody tr")).to_have_count(3)
    overall_trace = browser_page.wait_for_trace(chart_id="rating-chart", trace_name="rating")
    page.get_by_role("radio", name="Grass").check()
    browser_page.wait_for_trace(lambda trace: trace != overall_trace, "rating-chart", "rating")
    browser_page.assert_page_valid()


def test_calculator_accepts_keyboard_points_and_link_restores_state(browser_page):
    page = browser_page.visit("/calculator")
    page.get_by_role("combobox", name="Player 2").fill("ruu")
    expect(page.locator("#player2-names [value='Casper Ruud']")).to_have_count(1)
    page.get_by_role("combobox", name="Player 2").fill("Casper Ruud")
    page.get_by_label("Starting score").fill("7-2")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("7-2")
    page.get_by_label("Starting score").fill("6-4 3-2")
    page.get_by_role("button", name="Calculate").click()
    expect(page.locator("#hero")).to_contain_text("Casper Ruud")
    for key in ("1", "1", "2", "ArrowLeft", "2", "u"):
        page.keyboard.press(key)
    expect(page.locator("#score")).to_have_text("6-4 3-2 40-15")
    browser_page.assert_page_valid()

    expected_text = page.locator(".probability-summary").inner_text()
    page.goto(page.get_by_role("link", name="Copy a link").evaluate("link => link.href"))
    expect(page.locator(".probability-summary")).to_have_text(expected_text, use_inner_text=True)
    expect(page.locator("#heat-map-chart .hm image")).to_have_count(1)


def test_calculator_applies_edits_before_copying_and_shortcuts_after_clicks(browser_page):
    browser_page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page = browser_page.visit("/calculator")
    page.get_by_label("Starting score").fill("3-2")
    page.get_by_role("link", name="Copy a link").click()
    assert "score=3-2" in wait_until(lambda: page.evaluate("navigator.clipboard.readText()"))

    page.locator("label", has_text="Clay").click()
    page.keyboard.press("ArrowRight")
    expect(page.locator("#score")).to_have_text("3-2 0-15")
    expect(page.get_by_label("Clay")).to_be_checked()
    page.keyboard.press("U")
    expect(page.locator("#score")).to_have_text("3-2")

    page.get_by_role("combobox", name="Player 1").fill("")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("required")


def test_value_page_computes_expected_value_of_user_odds(browser_page):
    page = browser_page.visit("/value")
    expect(page.locator("#value-matches tbody")).to_contain_text("Sinner v Alcaraz")
    page.get_by_label("Player 1’s probability").fill("60")
    page.get_by_label("Odds on Player 1").fill("1/1")
    page.get_by_label("Odds on Player 2").fill("+100")
    page.get_by_role("button", name="Calculate").click()
    expect(page.locator("#valuations tr", has_text="Expected value")).to_contain_text("+20.0%")
    browser_page.assert_page_valid()


def test_accuracy_page_plots_backtest_of_selected_tour(browser_page):
    page = browser_page.visit("/accuracy")
    atp_trace = browser_page.wait_for_trace(chart_id="backtest-1", trace_name="buckets")
    expect(page.locator("#track-record")).to_contain_text("No record yet")
    browser_page.assert_page_valid()
    page.get_by_role("radio", name="WTA").check()
    browser_page.wait_for_trace(lambda trace: trace != atp_trace, "backtest-1", "buckets")


def test_status_page_shows_failing_source(browser_page):
    page = browser_page.visit("/status")
    expect(page.locator("#source-espn")).to_contain_text(re.compile("Failing.*503", re.DOTALL))
    expect(page.locator("#ratings")).to_contain_text(re.compile("days? old"))
    browser_page.assert_page_valid()


def test_api_reference_executes_request_under_root_path(browser_page):
    page = browser_page.visit("/docs")
    operation = page.locator(".opblock", has=page.locator("[data-path='/api/v1/price']"))
    operation.locator(".opblock-summary-control").click()
    operation.get_by_role("button", name="Try it out").click()
    operation.get_by_placeholder("serve1").fill("0.6")
    operation.get_by_placeholder("serve2").fill("0.6")
    with page.expect_response(re.compile("/tennis/api/v1/price")) as response:
        operation.get_by_role("button", name="Execute").click()
    assert response.value.json()["match"] == pytest.approx(0.5)
    expect(operation.locator(".live-responses-table")).to_contain_text('"match"')
    browser_page.assert_page_valid()


def test_unknown_match_page_links_to_board(browser_page):
    page = browser_page.visit("/matches/unknown")
    expect(page.locator("main")).to_contain_text("unknown")
    browser_page.errors = [error for error in browser_page.errors if "404" not in error]
    browser_page.assert_page_valid()
    page.get_by_role("link", name="Back to the board").click()
    expect(page.locator("#live")).to_be_visible()


def test_timestamps_use_browser_time_zone(browser, server):
    match = server.matches["scheduled"]
    hour, minute = map(int, match["starts_at"][11:16].split(":"))
    with BrowserPage(browser, f"{server.url}/tennis", timezone_id="Asia/Tokyo") as browser_page:
        start_time = browser_page.visit("/").locator("#upcoming time")
        expect(start_time).to_have_text(re.compile(rf"\b0?{(hour + 9) % 24}:{minute:02}$"))
