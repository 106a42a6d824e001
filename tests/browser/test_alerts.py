import pytest
from playwright.sync_api import expect

from tests.support.browser import DESKTOP_WIDTH, PHONE_WIDTH, BrowserPage
from tests.support.receiver import AlertReceiver
from tests.support.server import API_TOKEN, run_server_process, wait_until


@pytest.mark.parametrize("width", [PHONE_WIDTH, DESKTOP_WIDTH])
def test_rule_added_on_page_sends_alert_and_can_be_removed(browser, sqlite_url, width):
    with (
        AlertReceiver() as receiver,
        run_server_process(sqlite_url, NETCORD_ALERT_URLS=receiver.url) as server,
        BrowserPage(browser, server.url, width) as browser_page,
    ):
        match = server.push_score()
        page = browser_page.visit(f"/alerts?match={match['id']}")
        page.get_by_label("Win probability").fill("35")
        page.get_by_label("Player").select_option(label="Jannik Sinner")
        page.get_by_label("API token").fill(API_TOKEN)
        page.get_by_role("button", name="Add the rule").click()
        expect(page.locator("#rules tbody")).to_contain_text("The price falls below 35%")
        page.get_by_label("When").select_option("set_end")
        expect(page.get_by_label("Win probability")).to_be_hidden()
        page.get_by_role("button", name="Add the rule").click()
        expect(page.locator("#rules tbody tr")).to_have_count(2)
        page.get_by_role("button", name="Remove").last.click()
        expect(page.locator("#rules tbody tr")).to_have_count(1)
        browser_page.assert_page_valid()

        server.push_score(score="0-6 0-5 0-0")
        wait_until(lambda: "Jannik Sinner falls below 35%" in receiver.titles)
        assert "Set 1 to" not in " ".join(receiver.titles)
