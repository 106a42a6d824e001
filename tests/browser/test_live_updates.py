"""Updates of open pages through the event stream."""

import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from models.tennis.notation import format_score
from models.tennis.types import get_opponent
from scrapers.files.points import read_points_file
from tests.support.browser import BrowserPage
from tests.support.feeds.matches import FeedMatch, play_points
from tests.support.feeds.polling import build_source_environment
from tests.support.feeds.server import FeedServer
from tests.support.seed_data import post_quote, push_scores, simulate_score_updates
from tests.support.server import API_TOKEN, create_test_client, run_server_process, wait_until

OTHER_PLAYERS = [
    ["Casper Ruud", "Holger Rune"],
    ["Andrey Rublev", "Tommy Paul"],
    ["Daniil Medvedev", "Taylor Fritz"],
    ["Ben Shelton", "Jack Draper"],
    ["Novak Djokovic", "Alexander Zverev"],
]
# Omits the order of attributes, Plotly's SVG, and the text of a time relative to now.
DESCRIBE_PAGE_SCRIPT = """() => {
    const describeNode = (node) => {
        if (node.nodeType !== Node.ELEMENT_NODE) return node.data;
        const { figure } = node.dataset;
        if (figure) return [figure, node.ariaLabel, JSON.stringify(node.data)];
        const attributes = [...node.attributes].map(({ name, value }) => `${name}=${value}`).sort();
        const children = node.matches("[data-style=relative]") ? [] : [...node.childNodes];
        return [node.tagName, attributes, ...children.map(describeNode)];
    };
    const roots = document.querySelectorAll("#title, #main, #footer");
    return [...roots].map(describeNode).flat(Infinity);
}"""
# Records the delay of each timer that the page starts after an error, and skips that delay.
RECORD_RETRY_DELAYS_SCRIPT = """{
    window.retryDelays = [];
    const startTimer = setTimeout;
    window.setTimeout = (callback, delayMs) => {
        if (window.event?.type !== "error") return startTimer(callback, delayMs);
        return startTimer(callback, retryDelays.push(delayMs) < 7 ? 0 : delayMs);
    };
}"""


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    """Shared between tests, each of which uses its own match."""
    database_url = f"sqlite:///{tmp_path_factory.mktemp('live') / 'netcord.db'}"
    with run_server_process(database_url, NETCORD_STALE_SECONDS=3600) as server:
        yield server


@pytest.mark.slow
def test_recorded_match_polled_from_kalshi_updates_chart_until_final_score(
    browser, reference_directory, sqlite_url, is_full_run
):
    points_path = reference_directory / "data/points/pbp_matches_atp_main_archive.csv"
    candidates = read_points_file(points_path).matches[: 1 if is_full_run else 20]
    recorded = min(candidates, key=lambda match: len(match.server_won))
    match = FeedMatch("real", recorded.names, format=recorded.format)
    winners = []
    for server_won in recorded.server_won:
        current_server = play_points(match, winners)[-1].server
        winners.append(current_server if server_won else get_opponent(current_server))
    states = play_points(match, winners)
    scores = [format_score(state.score, match.format) for state in states]

    with (
        FeedServer("kalshi", states[0]) as kalshi,
        run_server_process(
            sqlite_url, **build_source_environment(kalshi, poll_seconds=0.02)
        ) as server,
        BrowserPage(browser, server.url) as browser_page,
    ):
        page = browser_page.visit("/")
        page.locator("li.row", has_text=recorded.names[0]).get_by_role("link").click()
        browser_page.wait_for_trace()
        for point_count, state in enumerate(states[1:], 1):
            kalshi.put_matches(state)
            kalshi.wait_for_polls()
            if point_count in (1, 2, 50):
                trace = browser_page.wait_for_trace(
                    lambda trace, expected=point_count + 1: len(trace["y"]) == expected
                )
                assert scores[point_count] in trace["hover"][-1]
        surname = recorded.names[recorded.winner - 1].split()[-1]
        expect(page.locator(".match-result")).to_contain_text(f"{surname} won")
        final_trace = browser_page.wait_for_trace(lambda trace: len(trace["y"]) == len(states))
        assert final_trace["y"][-1] == (1 if recorded.winner == 1 else 0)
        assert (browser_page.navigation_count, browser_page.errors) == (2, [])

        server.stop()
        server.start()
        history = server.client.get(f"/api/v1{page.url.removeprefix(server.url)}/history").json()
        assert [row["score"] for row in history["history"]] == scores
        page.reload()
        assert browser_page.wait_for_trace() == final_trace


def describe_loaded_page(browser_page, path):
    """Load `path` in a new tab, without its stream."""
    page = browser_page.context.new_page()
    page.route("**/live/**", lambda route: route.abort())
    page.goto(browser_page.base_url + path)
    expect(page.locator(".chart:not(:has(.main-svg))")).to_have_count(0)
    return page.evaluate(DESCRIBE_PAGE_SCRIPT)


def generate_points_with_corrections(point_count):
    """Yield the pushes of one long match and, after every few points, of five other matches."""
    updates = simulate_score_updates()
    for index in range(point_count):
        if index % 3 == 0:
            number = index // 3 % len(OTHER_PLAYERS)
            fields = {"id": f"other-{number}", "players": OTHER_PLAYERS[number]}
            yield fields | {"tournament": f"Town 🎾 {number % 2}"} | updates[index // 15]
        # The advantage set never ends, because the players win alternate games.
        games, point_index = divmod(index, 4)
        points = ["0", "15", "30", "40"][point_index]
        score = f"{(games + 1) // 2}-{games // 2} " + (
            f"0-{points}" if games % 2 else f"{points}-0"
        )
        fields = {"format": "SET1-S:6", "server": 1 + games % 2}
        if index % 16 == 7:
            yield fields | {"score": score.replace("0-40", "15-30")}
        yield fields | {"score": score}


@pytest.mark.slow
def test_live_pages_equal_loaded_pages_after_points_corrections_and_restart(
    browser, sqlite_url, is_full_run
):
    updates = list(generate_points_with_corrections(500 if is_full_run else 12))
    third = len(updates) // 3
    with (
        run_server_process(sqlite_url, NETCORD_STALE_SECONDS=3600) as server,
        BrowserPage(browser, server.url) as board,
        BrowserPage(browser, server.url) as match_page,
    ):
        match = push_scores(server.client, updates[:2])
        live_pages = {"/": board, f"/matches/{match['id']}": match_page}
        for path, browser_page in live_pages.items():
            browser_page.visit(path)
        board.page.get_by_label("Follow Jannik Sinner").click()
        push_scores(server.client, updates[2:third])

        server.kill()
        expect(match_page.page.get_by_role("status")).to_contain_text("Connection lost")
        expect(match_page.page.locator(".probability-summary")).to_have_css(
            "filter", "grayscale(1)"
        )
        with create_test_client(sqlite_url) as client:
            push_scores(client, updates[third : third + 4])
        server.start()
        for browser_page in live_pages.values():
            expect(browser_page.page.locator("#connection")).to_be_empty()
            assert not [item for item in browser_page.requests if item.resource_type == "fetch"]
        match_page.wait_for_trace()
        for browser_page in live_pages.values():
            browser_page.requests.clear()
            browser_page.errors.clear()

        post_quote(server.client, match, 1.9, 1.95)
        for update in updates[third + 4 :]:
            server.push_score(**update)
            # Without a wait, the server would coalesce most points into a few patches.
            if "id" not in update:
                match_page.page.wait_for_function(
                    "score => document.title.includes(score)", arg=update["score"]
                )
        server.push_score(id="other-0", players=OTHER_PLAYERS[0], status="cancelled", score=None)
        expect(board.page.locator("#finished li.row")).to_have_count(1)
        trace = match_page.wait_for_trace(lambda trace: updates[-1]["score"] in trace["hover"][-1])
        assert "Corrected score" in "".join(trace["hover"])

        for path, browser_page in live_pages.items():
            assert (browser_page.requests, browser_page.errors) == ([], [])
            expected = describe_loaded_page(browser_page, path)
            if browser_page.page.evaluate(DESCRIBE_PAGE_SCRIPT) != expected:
                # The quote may have expired between the two descriptions.
                expected = describe_loaded_page(browser_page, path)
            assert browser_page.page.evaluate(DESCRIBE_PAGE_SCRIPT) == expected


def test_rejected_stream_is_retried_with_backoff_and_no_page_request(browser, server):
    with BrowserPage(browser, server.url) as browser_page:
        page = browser_page.page
        page.route("**/live/**", lambda route: route.fulfill(status=429))
        page.add_init_script(RECORD_RETRY_DELAYS_SCRIPT)
        browser_page.visit("/")
        page.wait_for_function("() => retryDelays.length >= 7")
        delays_ms = page.evaluate("retryDelays")[:7]
        limits_ms = [1_000, 2_000, 4_000, 8_000, 16_000, 30_000, 30_000]
        fractions = {delay / limit for delay, limit in zip(delays_ms, limits_ms, strict=True)}
        assert len(fractions) == 7
        assert 0.5 <= min(fractions) <= max(fractions) <= 1
        assert not [item for item in browser_page.requests if item.resource_type == "fetch"]


def test_page_of_deleted_match_becomes_error_page(browser, server):
    match = server.push_score(id="deleted", players=["Ben Shelton", "Jack Draper"])
    with BrowserPage(browser, server.url) as browser_page:
        page = browser_page.visit(f"/matches/{match['id']}")
        server.client.delete(f"/api/v1/matches/{match['id']}")
        expect(page.locator("main")).to_contain_text("There is no page at this URL")


def test_board_adds_updates_and_ends_match_without_reload(browser, sqlite_url):
    with (
        run_server_process(sqlite_url, NETCORD_STALE_SECONDS=3600) as server,
        BrowserPage(browser, server.url) as browser_page,
    ):
        page = browser_page.visit("/")
        expect(page.locator("#no-matches")).to_contain_text("No scoreboard is enabled")
        browser_page.assert_page_valid()
        server.push_score(status="scheduled", score=None, server=None)
        expect(page.locator("#upcoming")).to_contain_text("Sinner")
        server.push_score(score="6-0 5-0 40-0")
        expect(page.locator("#live .points").first).to_have_text("40")
        server.push_score(score="6-0 6-0", status="finished")
        expect(page.locator("#finished .winner")).to_contain_text("Sinner")
        expect(page.locator("li.row")).to_have_count(1)
        assert (browser_page.navigation_count, browser_page.errors) == (1, [])


@pytest.mark.slow
def test_prices_are_marked_stale_when_source_stops_responding(browser, sqlite_url):
    live_match = play_points(FeedMatch("stale"), [1])[-1]
    with (
        FeedServer("kalshi", live_match) as kalshi,
        run_server_process(
            sqlite_url, **build_source_environment(kalshi, stale_seconds=3)
        ) as server,
        BrowserPage(browser, server.url) as browser_page,
    ):
        row = browser_page.visit("/").locator("li.row")
        expect(row.locator(".live")).to_be_visible()
        kalshi.stop()
        expect(row).to_contain_text("Stale")
        expect(row.locator(".probabilities")).to_have_css("filter", "grayscale(1)")
        row.get_by_role("link").click()
        expect(browser_page.page.locator("#warnings")).to_contain_text("may be out of date")
        browser_page.assert_page_valid()


def test_pages_show_scores_without_plotly_or_javascript(browser, server):
    fields = {"id": "no-plotly", "players": ["Casper Ruud", "Holger Rune"]}
    match = server.push_score(score="3-2 30-15", **fields)
    with BrowserPage(browser, server.url) as browser_page:
        browser_page.context.route(re.compile("plotly"), lambda route: route.abort())
        page = browser_page.visit(f"/matches/{match['id']}")
        expect(page.locator("#chart")).to_have_class(re.compile("failed"))
        server.push_score(score="3-2 40-15", **fields)
        expect(page.locator("#hero .points").first).to_have_text("40")
    with BrowserPage(browser, server.url, java_script_enabled=False) as browser_page:
        expect(browser_page.visit("/").locator(f"#match-{match['id']} .points").first).to_have_text(
            "40"
        )


def test_refresh_preserves_focus_and_unsubmitted_input(browser, server):
    fields = {"id": "input", "players": ["Daniil Medvedev", "Taylor Fritz"]}
    match = server.push_score(score="1-0 0-0", **fields)
    with BrowserPage(browser, server.url) as browser_page:
        page = browser_page.visit(f"/value?match={match['id']}&odds1=2&odds2=1.9")
        token_input, odds_input = (
            page.get_by_label("API token"),
            page.get_by_label("Odds on Medvedev"),
        )
        token_input.fill(API_TOKEN)
        odds_input.focus()
        page.keyboard.press("End")
        page.keyboard.type(".5")
        previous_text = page.locator("#valuations").inner_text()

        server.push_score(score="1-0 0-15", **fields)
        expect(page.locator("#valuations")).not_to_have_text(previous_text, use_inner_text=True)
        expect(odds_input).to_be_focused()
        expect(odds_input).to_have_value("2.5")
        expect(token_input).to_have_value(API_TOKEN)

        page.keyboard.press("Enter")
        page.get_by_role("button", name="Record them").click()
        expect(page.locator("#value-matches tbody")).to_contain_text("2.50")
        expect(page.locator("#record-odds output")).to_have_text("Recorded.")
        assert (browser_page.navigation_count, browser_page.errors) == (1, [])


def test_refresh_preserves_chart_zoom(browser, server):
    fields = {"id": "zoom", "players": ["Andrey Rublev", "Tommy Paul"]}
    updates = simulate_score_updates()
    match = push_scores(server.client, updates[:10], **fields)
    get_range_script = "document.getElementById('chart').layout.xaxis.range"
    with BrowserPage(browser, server.url) as browser_page:
        page = browser_page.visit(f"/matches/{match['id']}")
        browser_page.wait_for_trace()
        initial_range = page.evaluate(get_range_script)
        plot_area = page.locator("#chart .nsewdrag")
        plot_area.hover(force=True, position={"x": 100, "y": 100})
        page.mouse.down()
        plot_area.hover(force=True, position={"x": 300, "y": 100})
        page.mouse.up()
        wait_until(lambda: page.evaluate(get_range_script) != initial_range, "the zoom")
        zoomed_range = page.evaluate(get_range_script)

        push_scores(server.client, updates[10:11], **fields)
        browser_page.wait_for_trace(lambda trace: len(trace["y"]) == 11)
        assert page.evaluate(get_range_script) == zoomed_range


@pytest.fixture
def large_board(sqlite_url):
    """A server polling 200 live matches, and each match's states over its first two points."""
    timelines = [
        play_points(
            FeedMatch(
                f"m{index}", (f"Ann Aa{suffix}", f"Bo Bb{suffix}"), tournament=f"Town {index % 8}"
            ),
            [1, 1],
        )
        for index in range(200)
        for suffix in ["".join(chr(97 + int(digit)) * 2 for digit in f"{index:03}")]
    ]
    with (
        FeedServer("kalshi", *(replace(states[0], price=0.5) for states in timelines)) as kalshi,
        run_server_process(
            sqlite_url, **build_source_environment(kalshi, poll_seconds=0.5)
        ) as server,
    ):
        yield server, kalshi, timelines


@pytest.mark.slow
def test_board_of_200_matches_mutates_only_changed_rows_and_skips_plotly(browser, large_board):
    server, kalshi, timelines = large_board
    observe_rows_script = """() => {
        window.mutatedRowIds = new Set();
        const options = { subtree: true, childList: true, attributes: true, characterData: true };
        for (const row of document.querySelectorAll("li.row")) {
            row.isOriginalNode = true;
            new MutationObserver(() => mutatedRowIds.add(row.id)).observe(row, options);
        }
    }"""
    with BrowserPage(browser, server.url) as browser_page:
        page = browser_page.visit("/")
        rows = page.locator("li.row")
        expect(rows).to_have_count(200)
        expect(page.locator("li.row .market .decimal")).to_have_count(400)
        kalshi.wait_for_polls()
        page.reload()
        page.evaluate(observe_rows_script)
        kalshi.put_matches(replace(timelines[7][1], price=0.5))
        expect(rows.filter(has=page.locator(".points", has_text="15"))).to_have_count(1)
        assert page.evaluate("mutatedRowIds.size") == 1

        kalshi.put_matches(*(states[2] for states in timelines))
        wait_until(lambda: page.locator("li.row .points", has_text="30").count() == 200)
        assert rows.evaluate_all("rows => rows.every((row) => row.isOriginalNode)")
        assert not [request for request in browser_page.requests if "plotly" in request.url]
        assert browser_page.errors == []
