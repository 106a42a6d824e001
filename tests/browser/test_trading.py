"""A trader's workflow, at phone width, and in a full run also at desktop width."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import DESKTOP_WIDTH, PHONE_WIDTH, BrowserPage
from tests.support.server import run_server_process

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    with run_server_process(f"sqlite:///{tmp_path_factory.mktemp('trading')}/netcord.db") as server:
        yield server


def test_trader_goes_from_card_to_market_price_to_calculator(browser, server, is_full_run):
    run_trader_workflow(browser, server, PHONE_WIDTH, ["Casper Ruud", "Holger Rune"])
    if is_full_run:
        run_trader_workflow(browser, server, DESKTOP_WIDTH, ["Casper Ruud", "Taylor Fritz"])


def run_trader_workflow(browser, server, width, players):
    fields = {"id": str(width), "players": players}
    match = server.push_score(**fields, status="scheduled", score=None, server=None)
    with BrowserPage(browser, server.url, width) as browser_page:
        page = browser_page.visit("/card")
        page.get_by_label("Sort by").select_option("favourite")
        expect(page.locator("[aria-sort]")).to_have_text("Fair odds")
        browser_page.assert_page_valid()
        page.locator(f"#card-{match['id']} a").click()

        page.get_by_label("Market", exact=True).check()
        page.get_by_label("Odds of Ruud").fill("4.0")
        page.locator("[name=odds2]:visible").fill("1/3")
        page.keyboard.press("Enter")
        expect(page.locator("#hero .probability-summary .side1")).to_contain_text("25%")
        page.locator("#server").get_by_label("Ruud").check()
        expect(page.locator("#next-prices")).to_contain_text("If Ruud holds")
        page.get_by_label("Totals").check()
        expect(page.locator("#markets")).to_contain_text("A tiebreak in the match")

        server.push_score(**fields, score="0-0 15-0", server=2)
        expect(page.locator("#next-prices")).to_contain_text("If Ruud breaks")
        assert browser_page.wait_for_trace()["y"][0] == 0.25
        browser_page.assert_page_valid()

        page.get_by_role("link", name="Open in the calculator").click()
        expect(page.locator("#score")).to_have_text("0-0 15-0")
        expect(page.get_by_label("Or probability of player 1")).to_have_value("0.25")

        row = browser_page.visit("/card").locator(f"#card-{match['id']}")
        server.push_score(**fields, score="0-0 30-0", server=2)
        expect(row).to_contain_text("0-0 30-0")
