"""The first screen, cards, pickers, folds and print."""

import os
import shutil

import pytest

import explainer_core as ex
from tests.browser.firefox import Firefox, until
from tests.browser.pages import (
    STATES,
    WIDTHS,
    assert_printed_whole,
    cards,
    hosted,
    layered_report,
)

TOPS = """[...document.querySelectorAll('main > .explainer-result svg')]
    .map((svg) => svg.getBoundingClientRect().top)"""


def program(*names):
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not on the PATH.")
    return path


@pytest.fixture(scope="module")
def report():
    return layered_report()


def test_the_first_screen_and_aligned_cards(visit, report):
    page = visit(report.to_html(), width=1280).page
    caution, findings, lead = (
        page.locator(part).bounding_box() for part in (".cautions", ".findings", ".lead svg")
    )
    assert caution["y"] < findings["y"] and lead["x"] > findings["x"] + findings["width"]
    assert all(box["y"] + box["height"] < 900 for box in (findings, lead))
    size = "(item) => parseFloat(getComputedStyle(item).fontSize)"
    items = page.locator(".findings li")
    assert "small print" in items.last.inner_text()
    assert items.last.evaluate(size) < items.first.evaluate(size)
    assert len(tops := page.evaluate(TOPS)) == 3 and len(set(tops)) == 1


def test_pickers_and_folds_by_keyboard_under_a_strict_policy(visit, report):
    policy = "default-src 'none'; script-src 'nonce-n'; style-src 'nonce-n'; img-src data:"
    seen = visit(report.to_html(nonce="n"), policy=policy)
    page = seen.page
    assert page.evaluate(STATES) == "dddddww" and page.get_by_text("The end.").is_visible()
    page.get_by_label("Feature").focus()
    page.keyboard.press("ArrowDown")
    assert seen.settle().page.evaluate(STATES) == "ddddddw"
    assert page.locator(".explainer-choice:visible").get_attribute("aria-label") == "unpicked"
    page.get_by_role("link", name="Depth").press("Enter")
    assert seen.settle().page.evaluate(STATES) == "ddddddd"
    assert 0 <= page.locator("#depth").bounding_box()["y"] < 900
    page.locator(".explainer-fold > summary").first.press("Enter")
    assert not page.locator("#depth").is_visible() and not seen.errors


def test_an_a4_print_is_whole_even_before_drawing_ends(chromium, report, tmp_path):
    program("pdftotext")
    page = chromium.new_page()
    # With its timers stopped, the page draws nothing until it is printed.
    page.add_init_script("window.setTimeout = () => {}")
    page.goto(report.save(tmp_path / "report.html").as_uri())
    assert page.evaluate(STATES) == "w" * 7
    assert_printed_whole(page.pdf(format="A4"))
    assert page.locator(".explainer-fold[open]").count() == 0
    page.close()


@pytest.mark.slow
def test_firefox_draws_picks_and_prints(report, tmp_path):
    program("pdftotext")
    (tmp_path / "profile").mkdir()
    firefox = Firefox(program("firefox-esr", "firefox"), tmp_path / "profile")
    try:
        firefox.connect()
        (tmp_path / "hosts.html").write_text(hosted(cards("a")), "utf-8")
        firefox.open(tmp_path / "hosts.html")
        until(lambda: set(firefox.evaluate(STATES)) == {"d"})
        assert min(firefox.evaluate(WIDTHS)) > 300
        firefox.open(report.save(tmp_path / "report.html"))
        until(lambda: firefox.evaluate(STATES) == "dddddww")
        assert len(set(firefox.evaluate(TOPS))) == 1
        assert_printed_whole(firefox.a4())
        firefox.open(ex.Report().add(report).save(tmp_path / "again.html"))
        firefox.evaluate(
            """Object.assign(document.querySelector('select'), {selectedIndex: 1})
                .dispatchEvent(new Event('change', {bubbles: true}))"""
        )
        until(lambda: firefox.evaluate(STATES)[-2:] == "dw")
    finally:
        firefox.close()
