from playwright.sync_api import expect

from tests.support.api import get_json
from tests.support.browser import PHONE_WIDTH, BrowserPage
from tests.support.server import API_TOKEN, run_server_process


def test_record_button_stores_the_typed_odds_and_its_message_clears(browser, sqlite_url):
    def record_odds(**text_by_name):
        for name, text in text_by_name.items():
            page.locator(f"#own-odds [name={name}]").fill(text)
        expect(message).to_be_empty()
        page.get_by_role("button", name="Record them").click()
        expect(message).to_have_text("Recorded.")
        return get_json(server.client, f"matches/{match['id']}")["market"]

    with (
        run_server_process(sqlite_url) as server,
        BrowserPage(browser, server.url, PHONE_WIDTH) as browser_page,
    ):
        match = server.push_score(score="1-0 0-0")
        page = browser_page.visit(f"/value?match={match['id']}&odds1=2&odds2=1.9")
        message = page.locator("#record-odds output")
        assert record_odds(token=API_TOKEN, odds1="1.6", odds2="2.5")["odds"] == [1.6, 2.5]
        market = record_odds(odds1="2", odds2="", lay1="2.25", commission="5")
        assert market["net_odds"] == [1.95, 1.76]
        page.get_by_role("radio", name="Starting price").check()
        assert record_odds(odds1="4", odds2="1/3", lay1="")["opening"] == 0.25
        browser_page.assert_page_valid()
