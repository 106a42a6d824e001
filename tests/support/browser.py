"""Chromium, and a page wrapper that records errors and requests."""

import shutil
from contextlib import contextmanager

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.support.reference import skip_or_fail_in_ci
from tests.support.server import TIMEOUT_SECONDS, wait_until

PHONE_WIDTH, DESKTOP_WIDTH = 390, 1440

_EXECUTABLE_NAMES = ("chromium", "chromium-browser", "google-chrome")
_DISABLED_FEATURES = (
    # Chromium renders these parts of its own UI for each context, at about 1 s of CPU time.
    "InitialWebUI,PreloadTopChromeWebUI,WebUIOmniboxAimPopup,WebUIOmniboxPopup,WebUIReloadButton,"
    # `--disable-features` replaces Playwright's list, so repeat the entries that affect navigation.
    "AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose,HttpsUpgrades,PaintHolding"
)
_LAUNCH_ARGUMENTS = [
    # External requests fail at name resolution. Playwright's request interception would disable the
    # HTTP cache, and stall every request while the test is outside a Playwright call.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    f"--disable-features={_DISABLED_FEATURES}",
    "--disable-gpu",
]
_GET_TRACE_SCRIPT = """([chartId, traceName]) => {
    const trace = document.getElementById(chartId)?.data?.find(({ name }) => name === traceName);
    return trace && { x: trace.x, y: trace.y, hover: trace.hovertext };
}"""
_GET_OVERFLOW_SCRIPT = """() => {
    const { scrollWidth, clientWidth } = document.documentElement;
    if (scrollWidth === clientWidth) return null;
    const elements = [...document.querySelectorAll("main *")]
        .filter((element) => element.getBoundingClientRect().right > clientWidth);
    return { scrollWidth, html: elements.slice(0, 3).map((node) => node.outerHTML.slice(0, 200)) };
}"""
_GET_SERIOUS_VIOLATIONS_SCRIPT = """async () => {
    const { violations } = await axe.run({ resultTypes: ["violations"], preload: false });
    return violations
        .filter(({ impact }) => impact === "serious" || impact === "critical")
        .map(({ id, nodes }) => [id, nodes.slice(0, 3).map(({ html }) => html.slice(0, 200))]);
}"""


@contextmanager
def launch_chromium():
    executable = next(filter(None, map(shutil.which, _EXECUTABLE_NAMES)), None)
    if executable is None:
        skip_or_fail_in_ci("requires Chromium on the PATH")
    expect.set_options(timeout=1000 * TIMEOUT_SECONDS / 3)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=executable, args=_LAUNCH_ARGUMENTS) as browser,
    ):
        yield browser


class BrowserPage:
    """A page in its own browser context.

    `errors` collects exceptions, console errors, dialogs and requests outside `base_url`.
    """

    def __init__(self, browser, base_url, width=DESKTOP_WIDTH, **context_options):
        self.base_url, self.errors, self.requests = base_url, [], []
        defaults = {"locale": "en-GB", "timezone_id": "UTC", "reduced_motion": "reduce"}
        self.context = browser.new_context(
            viewport={"width": width, "height": 900}, **defaults | context_options
        )
        self.page = self.context.new_page()
        self.context.on("request", self._record_request)
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("dialog", self._record_dialog)
        self.page.on("console", self._record_console_error)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.context.close()

    @property
    def navigation_count(self):
        return sum(request.is_navigation_request() for request in self.requests)

    def visit(self, path):
        self.page.goto(self.base_url + path)
        return self.page

    def reset(self):
        """Clear browser storage and the recorded events, but not the HTTP cache."""
        if self.page.url.startswith(self.base_url):
            self.page.evaluate("localStorage.clear(), sessionStorage.clear()")
        self.errors.clear()
        self.requests.clear()

    def get_trace(self, chart_id="chart", trace_name="model"):
        """Return a trace's `x`, `y` and `hover` lists, or None if Plotly has not rendered it."""
        return self.page.evaluate(_GET_TRACE_SCRIPT, [chart_id, trace_name])

    def wait_for_trace(self, predicate=bool, chart_id="chart", trace_name="model"):
        return wait_until(
            lambda: (trace := self.get_trace(chart_id, trace_name)) and predicate(trace) and trace,
            f"trace {trace_name!r} of #{chart_id}",
        )

    def download_file(self, control):
        """Click `control` and return the downloaded bytes."""
        with self.page.expect_download() as download:
            control.click()
        return download.value.path().read_bytes()

    def assert_page_valid(self):
        """Assert that there is no error, horizontal overflow or serious accessibility violation."""
        expect(self.page.locator("main[aria-busy], .chart:not(:has(.main-svg))")).to_have_count(0)
        assert (overflow := self.page.evaluate(_GET_OVERFLOW_SCRIPT)) is None, overflow
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(Axe().axe_script)
        violations = self.page.evaluate(_GET_SERIOUS_VIOLATIONS_SCRIPT)
        assert not violations, violations
        assert not self.errors, self.errors

    def _record_request(self, request):
        self.requests.append(request)
        if not request.url.startswith((self.base_url, "blob:", "data:")):
            self.errors.append(f"external request to {request.url}")

    def _record_dialog(self, dialog):
        self.errors.append(f"unexpected dialog: {dialog.message}")
        dialog.dismiss()

    def _record_console_error(self, message):
        if message.type == "error":
            self.errors.append(f"{message.text} ({message.location['url']})")
