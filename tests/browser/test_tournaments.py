"""A tournament from loopback sources, followed on one open page from the draw to the title."""

import re
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from models.events.seasons import get_season
from models.tennis.scoring import Score
from models.tennis.types import Status
from tests.support.browser import PHONE_WIDTH, BrowserPage
from tests.support.draws import ATP_NAMES, render_wikitext
from tests.support.feeds.matches import FeedMatch
from tests.support.feeds.polling import build_source_environment
from tests.support.feeds.server import FeedServer
from tests.support.feeds.wikipedia import WikipediaServer
from tests.support.server import API_TOKEN, run_server_process

SINNER, PAUL, RUUD, FRITZ, ZVEREV, SHELTON, RUNE, ALCARAZ = ATP_NAMES
LUCKY_LOSER = "Frances Tiafoe"
SEASON = get_season(datetime.now(UTC).date())
TITLE = f"{SEASON} Testville Open – Singles"


def build_match(*names):
    return FeedMatch("-".join(names).replace(" ", ""), names)


def finish_match(*names, winner=1):
    games = (6, 3) if winner == 1 else (3, 6)
    score = Score(sets=(games, games))
    return replace(build_match(*names), status=Status.FINISHED, score=score, winner=winner)


@pytest.mark.slow
def test_open_page_follows_withdrawal_correction_and_restart_to_champion(browser, sqlite_url):
    with (
        WikipediaServer({TITLE: render_wikitext(ATP_NAMES, year=SEASON)}) as wikipedia,
        FeedServer("espn", build_match(SINNER, PAUL), build_match(RUUD, FRITZ)) as espn,
        run_server_process(
            sqlite_url, **build_source_environment(espn, wikipedia, poll_seconds=0.2)
        ) as server,
        BrowserPage(browser, server.url, PHONE_WIDTH) as tab,
    ):
        page = tab.visit("/tournaments")
        page.locator("article", has_text="Testville").get_by_role("link").click()
        api_path = page.url.replace(server.url, "/api/v1")

        def get_title_cell(name):
            return page.locator("#rounds tbody tr", has_text=name).locator("td").nth(-3)

        expect(page.locator("#rounds tbody tr")).to_have_count(8)
        names = [name.replace(FRITZ, LUCKY_LOSER) for name in ATP_NAMES]
        espn.put_matches(replace(build_match(RUUD, FRITZ), status=Status.CANCELLED))
        wikipedia.pages = {TITLE: render_wikitext(names, year=SEASON)}
        expect(page.locator("#match-QF-2")).to_contain_text(LUCKY_LOSER)
        expect(page.locator("#rounds")).not_to_contain_text(FRITZ)

        score = Score(sets=((3, 6),), games=(3, 5))
        espn.put_matches(replace(build_match(SINNER, PAUL), status=Status.LIVE, score=score))
        expect(page.locator("#match-QF-1 .games").first).to_have_text("3 3")
        tab.wait_for_trace(lambda trace: trace["y"][-1] < trace["y"][0] / 2, trace_name=SINNER)
        opening = server.client.get(api_path).json()["opening"]
        assert LUCKY_LOSER in [player["name"] for player in opening["players"]]

        page.locator("#match-QF-4").get_by_role("link", name=RUNE).click()
        expect(page).to_have_url(re.compile(r"picks=7-SF$"))
        expect(get_title_cell(ALCARAZ)).to_have_text("-")
        tab.assert_page_valid()
        page.get_by_role("link", name="Clear the picks").click()

        espn.put_matches(finish_match(SINNER, PAUL, winner=2))
        expect(get_title_cell(SINNER)).to_have_text("-")
        espn.put_matches(finish_match(SINNER, PAUL))
        expect(get_title_cell(PAUL)).to_have_text("-")
        expect(get_title_cell(SINNER)).to_contain_text("%")
        assert not tab.errors

        server.kill()
        wins = [(RUUD, LUCKY_LOSER), (ZVEREV, SHELTON), (ALCARAZ, RUNE), (SINNER, RUUD)]
        wins += [(ALCARAZ, ZVEREV), (ALCARAZ, SINNER)]
        espn.put_matches(*(finish_match(*pair) for pair in wins))
        server.start()
        expect(page.locator("#champion")).to_contain_text(ALCARAZ)
        tab.wait_for_trace(lambda trace: trace["y"][-1] == 1, trace_name=ALCARAZ)
        assert server.client.get(api_path).json()["opening"] == opening
        assert tab.navigation_count == 2

        tab.visit("/draw")
        tab.errors.clear()  # The stream's connection was refused during the restart.
        page.get_by_label("One name per line").fill("Sinner\nBye\nQualifier\nAlcaraz")
        page.get_by_role("button", name="Forecast").click()
        expect(page.locator("#rounds tbody tr")).to_have_count(3)
        tab.assert_page_valid()
        page.get_by_label("API token").fill(API_TOKEN)
        page.get_by_role("button", name="Save and follow").click()
        expect(page.locator("#credit")).to_contain_text("entered on this server")
