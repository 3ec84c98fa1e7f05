"""Fragments in pages that lay them out, swap them and strip them in their own ways."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import explainer_core as ex
from explainer_core.charts.bars import ranking
from tests.browser.firefox import until
from tests.browser.pages import HOSTS, WIDTHS, hosted, page_of

CHART = "document.querySelector('.explainer-chart')"
LONG = [f"average_monthly_balance_over_the_last_twelve_months_in_{end}" for end in ("eur", "usd")]


@pytest.fixture(scope="module")
def curve():
    X = pd.DataFrame({"dose": np.repeat([0.0, 10, 20, 30], 10)})
    return ex.explain(ex.wrap(lambda rows: 2 * rows.dose, X), "partial_dependence").drawn()


def test_hosts_that_size_to_their_content(visit, curve):
    seen = visit(hosted(curve))
    for width, least in ((1200, 300), (380, 250)):
        seen.page.set_viewport_size({"width": width, "height": 900})
        until(lambda most=width: max(seen.page.evaluate(WIDTHS)) <= most)
        assert len(seen.settle().marks()) == len(HOSTS) and all(seen.marks())
        assert min(seen.page.evaluate(WIDTHS)) > least and not seen.overflows()


def test_swaps_back_and_shadow_roots(visit, curve):
    fragment = str(curve.to_html(runtime=None))
    seen = visit(page_of(f"<main>{fragment}</main>", ex.runtime_html()))
    page, tip = seen.page, seen.page.locator(".explainer-tip")
    swaps = [
        # Back, as htmx does it: the HTML of the drawn page returns, with no script's state.
        "(html) => { const main = document.querySelector('main'); main.innerHTML += '' }",
        # A morph keeps the elements, and makes their attributes and children as they were sent.
        f"""(html) => {{ delete {CHART}.dataset.state;
            {CHART}.querySelector('.explainer-canvas').replaceChildren() }}""",
        """(html) => { const main = document.querySelector('main');
            main.replaceChildren(); main.attachShadow({mode: 'open'}).innerHTML = html }""",
    ]
    for swap in swaps:
        page.evaluate(swap, fragment)
        page.locator("[data-state=drawn] svg").hover()
        assert "dose" in tip.inner_text()
        page.mouse.move(0, 0)
    page.locator("svg").hover()
    assert page.locator("svg").bounding_box()["width"] < 700
    page.evaluate("document.querySelector('main').shadowRoot.replaceChildren()")
    assert tip.count() == 0 and not seen.errors


def test_a_stripped_chart_stops_no_other_and_the_hosts_vega_is_kept(visit, curve):
    fragment = str(curve.to_html(runtime=None))
    stripped = re.sub(r"<script.*?</script>", "", fragment)
    own = "<script>window.vegaEmbed = 'own'</script>"
    seen = visit(page_of(own, stripped, fragment, ex.runtime_html()))
    assert [bool(count) for count in seen.marks()] == [False, True]
    assert "could not be drawn" in seen.page.locator(".explainer-chart").first.inner_text()
    assert seen.page.evaluate("[window.vegaEmbed, 'vega' in window]") == ["own", False]


def test_a_curve_answers_between_its_points_and_to_a_tap(visit, curve):
    page = visit(page_of(curve.to_html()), has_touch=True).page
    box, tip = page.locator(".mark-line path").bounding_box(), page.locator(".explainer-tip")
    page.mouse.move(box["x"] + 0.42 * box["width"], box["y"] + 5)
    assert re.fullmatch(r"dose: 10\n.*predict.*: 20", tip.inner_text())
    page.touchscreen.tap(box["x"] + 0.6 * box["width"], box["y"] + box["height"] / 2)
    assert tip.inner_text().startswith("dose: 20")
    page.touchscreen.tap(900, 800)
    assert tip.count() == 0


def test_long_names_are_whole_on_a_phone_and_whiskers_lie_on_their_bars(visit):
    table = pd.DataFrame({"feature": LONG * 2, "model": list("aabb"), "estimate": [4, 3, 2, 1]})
    bars = ranking(table.assign(lower=0.5, upper=5), title="T", axis="a")
    seen = visit(page_of(ex.Result(table, title="T", draw=lambda _: bars).to_html()), width=390)
    labels = seen.page.locator(".role-axis-label text").all_text_contents()
    assert set(LONG) <= set(labels) and not seen.overflows()
    middles = """(marks) => [...document.querySelectorAll('.role-mark' + marks)]
        .map((mark) => mark.getBoundingClientRect()).map((box) => box.y + box.height / 2)"""
    whiskers = seen.page.evaluate(middles, ".mark-rule line")
    assert len(whiskers) == 4
    assert seen.page.evaluate(middles, ".mark-rect path") == pytest.approx(whiskers, abs=1)
    assert json.dumps(labels).count("\\u2026") == 0
