import importlib.util

import altair as alt
import jinja2
import numpy as np
import pandas as pd
import pytest

import explainer_core as ex
from tests.support import ROOT, mixed_table

ATTACK = "</script><script>window.attacked=1</script><img src=x onerror='window.attacked=1'>"
ODD_NAMES = ["a.b", "x:Q", "constructor", ATTACK, "<!--<script>", 'a[0] "q"\\', "new\nline\x0b"]


def page_of(*parts):
    return "<!doctype html><meta charset=utf-8><body>" + "".join(parts)


@pytest.fixture(scope="module")
def forest():
    return ex.fit("forest", mixed_table(), "y", n_trees=15)


@pytest.fixture(scope="module")
def curves(forest):
    return ex.explain(forest, "partial_dependence", features=["x", "colour"]).drawn()


def test_many_fragments_share_a_page_and_leave_its_styles_alone(visit, curves):
    own = "<p id=own>text</p><table><tr><td id=cell>1</table>"
    styles = (
        "['own', 'cell'].map((id) => [...document.getElementById(id).computedStyleMap()].join())"
    )
    before = visit(page_of(own)).page.evaluate(styles)
    seen = visit(page_of(own, curves.to_html(), curves.to_html()))
    assert len(seen.marks()) == 4 and all(seen.marks())
    assert not seen.errors and len(seen.requests) == 1
    ids = seen.page.evaluate("[...document.querySelectorAll('[id]')].map((e) => e.id)")
    assert len(ids) == len(set(ids))
    assert seen.page.evaluate(styles) == before


def test_static_runtime_under_a_strict_policy(visit, curves, tmp_path):
    script = ex.save_runtime(tmp_path / "explainer.js").read_text("utf-8")
    seen = visit(
        page_of(curves.to_html(runtime="/static/explainer.js")),
        files={"/static/explainer.js": script},
        policy="default-src 'none'; script-src 'self'",
    )
    assert len(seen.marks()) == 2 and all(seen.marks()) and not seen.errors
    seen.page.locator(".explainer-chart").nth(1).locator(".role-mark path").first.hover()
    assert "predicted y" in seen.page.locator(".explainer-tip").inner_text()


def test_runtime_once_per_page_with_a_nonce_through_jinja(visit, curves):
    template = jinja2.Environment(autoescape=True).from_string(page_of("{{ r }}{{ a }}{{ a }}"))
    html = template.render(r=ex.runtime_html(nonce="abc"), a=curves.to_html(runtime=None))
    assert len(curves.to_html(runtime=None)) < 20_000
    seen = visit(html, policy="default-src 'none'; script-src 'nonce-abc'")
    assert len(seen.marks()) == 4 and all(seen.marks()) and not seen.errors


def test_runtime_from_a_cdn(visit, curves):
    import vl_convert

    bundle = vl_convert.javascript_bundle()

    def stand_in(route):
        body = bundle if "vega-embed@" in route.request.url else ""
        route.fulfill(body=body, content_type="text/javascript; charset=utf-8")

    seen = visit(page_of(curves.to_html(runtime="cdn")), outside=stand_in)
    assert all(seen.marks()) and not seen.errors
    assert sum(url.startswith("https://") for url in seen.requests) == 3


def test_fits_its_container_and_draws_when_a_hidden_tab_opens(visit, curves):
    seen = visit(page_of("<div id=tab hidden style='width:320px'>", curves.to_html(), "</div>"))
    assert seen.marks() == []
    seen.page.evaluate("document.getElementById('tab').hidden = false")
    widths = "[...document.querySelectorAll('svg')].map((svg) => svg.width.baseVal.value)"
    assert all(seen.settle().marks())
    assert all(300 <= width <= 321 for width in seen.page.evaluate(widths))
    seen.page.evaluate("document.getElementById('tab').style.width = '500px'")
    for _ in range(200):
        if min(seen.page.evaluate(widths), default=0) > 480:
            break
        seen.page.wait_for_timeout(50)
    assert all(480 <= width <= 501 for width in seen.page.evaluate(widths))


def test_a_fragment_added_later_is_drawn(visit, curves):
    seen = visit(page_of("<main></main>", ex.runtime_html()))
    fragment = str(curves.to_html(runtime=None))
    seen.page.evaluate("(html) => { document.querySelector('main').innerHTML = html }", fragment)
    assert len(seen.settle().marks()) == 2 and all(seen.marks())


def test_odd_names_and_levels_draw_and_run_nothing(visit):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.normal(size=150) for name in ODD_NAMES[:4]})
    frame["toString"] = rng.choice(ODD_NAMES, 150)
    signal = frame.iloc[:, :4].sum(axis=1)
    frame["<b>y</b>"] = np.select([signal < -1, signal < 1], ["constructor", ATTACK], "__proto__")
    report = ex.report(ex.fit("forest", frame, "<b>y</b>", n_trees=15, label=ATTACK), title=ATTACK)
    report.heading(ATTACK).text(ATTACK + " [a](javascript:window.attacked=1)").add(frame[:3])
    assert not report.failures
    seen = visit(report.to_html()).unfold()
    assert not seen.errors and all(seen.marks()) and len(seen.requests) == 1
    assert seen.page.evaluate("window.attacked") is None
    assert seen.page.locator("a[href^=javascript], main img").count() == 0
    drawn = " ".join(seen.page.locator("svg text").all_text_contents())
    assert all(name in drawn for name in ("a.b", "x:Q", "constructor", "</script>"))
    assert report.results[1].to_png().startswith(b"\x89PNG")


def test_own_charts_of_any_size_fit_a_phone(visit):
    frame = mixed_table(n_rows=6000)
    points = alt.Chart(frame).mark_point().encode(x="x", y="y")
    facets = alt.Chart(frame[:99]).mark_point().encode(x="x", y="y", column="colour")
    seen = visit(ex.Report("Own").add(points, facets).to_html(), width=380)
    assert seen.marks() == [6000, 99] and not seen.errors and not seen.overflows()


def test_the_flask_example(visit):
    spec = importlib.util.spec_from_file_location("app", ROOT / "examples" / "web" / "app.py")
    module = importlib.util.module_from_spec(spec)
    module.__file__ = spec.origin
    spec.loader.exec_module(module)
    client = module.create_app().test_client()
    response = client.get("/?feature=Income")
    seen = visit(
        response.text,
        files={"/explainer.js": client.get("/explainer.js").text},
        policy=response.headers["Content-Security-Policy"],
        width=390,
    )
    effect = seen.page.locator(".explainer-chart").first
    assert "Income" in effect.get_attribute("aria-label") and effect.bounding_box()["y"] < 400
    assert len(seen.marks()) >= 2 and all(seen.marks()) and not seen.errors
    assert client.get("/?feature=nothing").status_code == 400


def test_tooltips_and_axes_show_values_as_the_data_have_them(chromium, tmp_path):
    X = pd.DataFrame(
        {
            "day": pd.date_range("2024-03-01", periods=10),
            "month": range(202401, 202411),
            "year": range(1991, 2001),
        }
    )
    result = ex.explain(
        ex.wrap(lambda rows: rows.month + rows.year + rows.day.dt.day, X), "partial_dependence"
    )
    page = chromium.new_page(timezone_id="America/New_York")
    page.goto(result.save(tmp_path / "page.html").as_uri())
    page.wait_for_function("document.querySelectorAll('[data-state=drawn]').length == 3")
    for at, first in enumerate(["2024-03-01", "202401", "1991"]):
        page.locator(".explainer-chart").nth(at).locator(".mark-symbol path").first.hover(
            force=True
        )
        assert first in page.locator(".explainer-tip").inner_text()
    labels = (
        page.locator(".explainer-chart").nth(2).locator(".role-axis-label text").all_text_contents()
    )
    assert "1994" in labels and "1,994" not in labels
    page.close()
