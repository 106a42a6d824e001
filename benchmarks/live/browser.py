"""Measure what one point costs in Chromium: requests, decoded bytes, and the time to the screen."""

import time
from statistics import median
from typing import Any

from benchmarks.live.board import LiveBoard
from benchmarks.report import Report, build_max_target
from tests.support.browser import BrowserPage, launch_chromium

BOARD_POINT_COUNT = 50
MATCH_POINT_COUNT = 21
PAUSE_MILLISECONDS = 150

# A task that is queued in an animation frame runs after that frame has been painted.
_OBSERVE_SCRIPT = """(selector) => {
    const getTime = () => performance.timeOrigin + performance.now();
    const getPaintTime = (element) => element && new Promise((resolve) => {
        const observer = new MutationObserver(() => {
            observer.disconnect();
            requestAnimationFrame(() =>
                scheduler.postTask(() => resolve(getTime()), { priority: "user-blocking" }));
        });
        const options = { subtree: true, childList: true, attributes: true, characterData: true };
        observer.observe(element, options);
    });
    window.paintTime = getPaintTime(document.querySelector(selector));
    window.panelTime = getPaintTime(document.getElementById("next-prices")) ?? 0;
    window.chartTime = new Promise((resolve) => {
        const chart = document.getElementById("chart");
        if (chart) chart.once("plotly_afterplot", () => resolve(getTime()));
        else resolve(0);
    });
}"""


def time_browser(report: Report, board: LiveBoard) -> None:
    with launch_chromium() as browser:
        for name, match_id, max_kilobytes in (
            ("board", None, 2),
            ("match page", board.matches[0]["id"], 8),
        ):
            with BrowserPage(browser, board.server.url) as browser_page:
                _time_page(report, board, browser_page, name, match_id, max_kilobytes)


def _time_page(
    report: Report,
    board: LiveBoard,
    browser_page: Any,
    name: str,
    match_id: str | None,
    max_kilobytes: int,
) -> None:
    page, received_sizes = browser_page.page, list[int]()
    session = browser_page.context.new_cdp_session(page)
    session.on("Network.dataReceived", lambda event: received_sizes.append(event["dataLength"]))
    session.send("Network.enable")
    with page.expect_response("**/live/**"):
        browser_page.visit(f"/matches/{match_id}" if match_id else "/")
    if match_id:
        browser_page.wait_for_trace()
    page.wait_for_timeout(1_000)
    browser_page.requests.clear()

    kilobytes, delays_ms = [], []
    for _ in range(MATCH_POINT_COUNT if match_id else BOARD_POINT_COUNT):
        point = board.get_next_point(match_id)
        page.evaluate(_OBSERVE_SCRIPT, "#hero" if match_id else f"#match-{point.match_id}")
        received_sizes.clear()
        pushed_at_ms = 1e3 * time.time()
        board.server.push_score(**point.payload)
        page.wait_for_timeout(PAUSE_MILLISECONDS)
        times_ms = page.evaluate("Promise.all([paintTime, panelTime, chartTime])")
        delays_ms.append([time_ms - pushed_at_ms for time_ms in times_ms])
        kilobytes.append(sum(received_sizes) / 1e3)

    paint_ms, panel_ms, chart_ms = map(median, zip(*delays_ms, strict=True))
    report.add_result(f"{name}: requests", len(browser_page.requests), "", build_max_target(0))
    report.add_result(
        f"{name}: largest point, decoded",
        max(kilobytes),
        "kB",
        build_max_target(max_kilobytes),
        f"median {median(kilobytes):.2f} kB",
    )
    report.add_result(
        f"{name}: from the push to the screen",
        paint_ms,
        "ms",
        build_max_target(30),
        f"the next prices follow at {panel_ms:.0f} ms, the chart at {chart_ms:.0f}"
        if match_id
        else "",
    )
