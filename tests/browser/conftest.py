"""Chromium, and a server on loopback for the pages that tests write."""

import os
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

MARKS = "[class*=role-mark] :is(path, line, rect, text)"
_SETTLED = """() => [...document.querySelectorAll('.explainer-chart')]
    .every((chart) => !chart.clientWidth || ['drawn', 'failed'].includes(chart.dataset.state))"""


@pytest.fixture(scope="session")
def chromium():
    names = (os.environ.get("CHROMIUM", ""), "chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on the PATH.")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])
        yield browser
        browser.close()


class Visit:
    """An open page, with the errors that it logged and what it asked the network for."""

    def __init__(self, page):
        self.page, self.errors, self.requests = page, [], []
        page.on("console", lambda m: m.type == "error" and self.errors.append(m.text))
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("request", lambda request: self.requests.append(request.url))

    def settle(self):
        # Polled from outside, since Playwright's own waiting needs eval.
        for _ in range(2400):
            if self.page.evaluate(_SETTLED):
                return self
            self.page.wait_for_timeout(50)
        raise TimeoutError("The charts were not drawn.")

    def unfold(self):
        """Show all that is folded or behind a picker."""
        self.page.evaluate(
            """() => document.querySelectorAll('.explainer-fold, .explainer-choice')
                .forEach((part) => Object.assign(part, {open: true, hidden: false}))"""
        )
        return self.settle()

    def marks(self):
        """How many marks with a size each visible chart has drawn."""
        return self.page.evaluate(
            """(marks) => [...document.querySelectorAll('.explainer-chart')]
                .filter((chart) => chart.clientWidth)
                .map((chart) => [...chart.querySelectorAll(marks)].map((mark) => mark.getBBox())
                    .filter((box) => box.width || box.height).length)""",
            MARKS,
        )

    def overflows(self):
        return self.page.evaluate("document.documentElement.scrollWidth > innerWidth")


@pytest.fixture
def visit(chromium):
    """Serve a page, and any further files by path, on loopback, and open it."""
    served = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path in served["files"] else 204)
            kind = "javascript" if self.path.endswith(".js") else "html"
            self.send_header("Content-Type", f"text/{kind}; charset=utf-8")
            if served["policy"]:
                self.send_header("Content-Security-Policy", served["policy"])
            self.end_headers()
            self.wfile.write(served["files"].get(self.path, "").encode())

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    origin, pages = f"http://127.0.0.1:{server.server_port}", []

    def open_page(html, files=None, policy=None, width=1200, outside=None, **page_options):
        served.update(files={"/": str(html), **(files or {})}, policy=policy)
        page = chromium.new_page(viewport={"width": width, "height": 900}, **page_options)
        pages.append(page)
        # Nothing leaves the machine: other addresses get the test's own answer, or none.
        page.route(lambda url: not url.startswith(origin), outside or (lambda route: route.abort()))
        opened = Visit(page)
        page.goto(origin + "/")
        return opened.settle()

    yield open_page
    for page in pages:
        page.close()
    server.shutdown()
    server.server_close()
