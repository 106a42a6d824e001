"""The embed page in another origin's frame, saved images, and the chart's fill."""

import json
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from xml.etree import ElementTree

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.browser import BrowserPage
from tests.support.server import run_server_process, wait_until

_DENY_STORAGE_SCRIPT = """if (window !== top) Object.defineProperty(window, "localStorage", {
    get() { throw new DOMException("Access is denied", "SecurityError"); },
});"""


@contextmanager
def serve_directory(directory):
    handler = partial(SimpleHTTPRequestHandler, directory=directory)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{site.server_port}"
        site.shutdown()


@pytest.mark.slow
def test_copied_embed_is_live_in_allowed_origin_and_image_has_labels(browser, sqlite_url, tmp_path):
    with (
        serve_directory(tmp_path) as allowed_origin,
        serve_directory(tmp_path) as other_origin,
        run_server_process(sqlite_url, NETCORD_FRAME_ANCESTORS=allowed_origin) as server,
        BrowserPage(
            browser, server.url, permissions=["clipboard-read", "clipboard-write"]
        ) as browser_page,
    ):
        for score in ("0-0 0-0", "0-1 0-0", "1-5 0-0"):
            match = server.push_score(score=score, starts_at="2026-05-17T15:00Z")
        page = browser_page.visit(f"/matches/{match['id']}")
        line = browser_page.wait_for_trace()["y"]
        fill1, fill2 = (browser_page.get_trace(trace_name=name) for name in ("fill1", "fill2"))
        # Each color stays on its player's side, and they meet where the line crosses 50%.
        assert (min(fill1["y"]), max(fill1["y"])) == (0.5, max(line))
        assert (min(fill2["y"]), max(fill2["y"])) == (min(line), 0.5)
        [crossing] = [x for x in fill1["x"] if x % 1]
        assert np.interp(crossing, range(len(line)), line) == pytest.approx(0.5)
        svg = browser_page.download_file(page.get_by_role("button", name="SVG"))
        image_text = " ".join(ElementTree.fromstring(svg).itertext())
        for expected in (
            "17 May 2026",
            "at 1-5",
            "Interquartile range",
            "netcord model",
            "CC BY 4.0",
        ):
            assert expected in image_text

        page.get_by_role("button", name="Embed").click()
        page.get_by_role("button", name="Copy the HTML").click()
        snippet = wait_until(lambda: page.evaluate("navigator.clipboard.readText()"))
        browser_page.assert_page_valid()
        (tmp_path / "index.html").write_text(
            f'<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,">{snippet}'
        )

        page.add_init_script(_DENY_STORAGE_SCRIPT)
        page.goto(allowed_origin)
        frame = page.frame_locator("iframe")
        expect(frame.locator("#chart .main-svg").first).to_be_visible()
        server.push_score(score="1-5 15-0")
        expect(frame.locator("#score .points")).to_have_text(["15", "0"])
        assert all(error.startswith("external request") for error in browser_page.errors)

        page.goto(other_origin)
        wait_until(lambda: "frame-ancestors" in json.dumps(browser_page.errors))
        expect(frame.locator("#chart")).to_have_count(0)
