import json
import re

import altair as alt
import numpy as np
import pandas as pd
import pytest

import explainer_core as ex
from explainer_core.charts.bars import ranking
from explainer_core.charts.curves import curve_panels
from explainer_core.charts.specs import spec_of, to_svg
from tests.support import table


def subtitle(spec):
    return " ".join(spec["title"].get("subtitle", []))


@pytest.mark.parametrize("average", ["full", "conditional"])
@pytest.mark.parametrize("method", ["partial_dependence", "vimp", "shap", "coefficients"])
def test_a_chart_says_which_average_it_shows(method, average):
    model = ex.fit("averaged_glm", table("cement"), "y", average=average)
    first = ex.explain(model, method).drawings()[0].spec
    assert subtitle(first).count(f"predicts with the {average} average") == 1


def test_many_features_and_levels_are_cut_and_it_is_said():
    names = [f"f{at}" for at in range(80)]
    bars = spec_of(ranking(pd.DataFrame({"feature": names, "estimate": 1.0}), title="T", axis="a"))
    assert len(bars["data"]["values"]) == 25 and "25 of 80" in subtitle(bars)
    levels = pd.DataFrame({"feature": np.repeat(names, 40), "level": names[:40] * 80})
    levels = levels.assign(value=np.nan, estimate=np.arange(3200.0), share=1 / 40)
    specs = [spec_of(panel.chart) for panel in curve_panels(levels, axis="a")]
    assert len(specs) == 12 and len(json.dumps(specs)) < 60_000
    assert "of 80 features" in subtitle(specs[0]) and "of 40 levels" in subtitle(specs[0])


@pytest.fixture(scope="module")
def forest():
    return ex.fit("forest", table("credit")[:600], "Status", n_trees=8)


def names_drawn(result, **looks):
    return set(re.findall(r">([^<>]+)</text>", result.to_svg(**looks)))


@pytest.mark.parametrize("method", ["vimp", "shap", "ale", "depth_interactions"])
def test_top_reaches_every_panel(forest, method):
    result = ex.explain(forest, method)
    assert len(names_drawn(result, top=2) & set(forest.features)) == 2


def test_an_outside_chart_is_dressed_fresh_or_loaded(tmp_path):
    scores = pd.DataFrame({"feature": ["low", "best", "next"], "estimate": [1, 3, 2]})
    bars = alt.Chart(scores).mark_bar().encode(x="estimate", y=alt.Y("feature", sort="-x"))
    fresh = ex.Result(scores, title="T", draw=lambda _: bars)
    for result in (fresh, ex.load(fresh.save(tmp_path / "r.json"))):
        drawn = names_drawn(result, top=2, title="Mine")
        assert {"best", "next", "Mine", "Only the first 2 are shown."} <= drawn
        assert "low" not in drawn and "low" in names_drawn(result)
        chart = result.chart(width=333, height=111)
        assert (chart.width, chart.height) == (333, 111)
        page = result.to_html(runtime=None, text=False, title="<Mine>", width=333)
        assert "&lt;Mine&gt;" in page and '"width":333' in page
    for wrong in ({"top": 0}, {"width": "wide"}, {"height": True}):
        with pytest.raises(ex.ExplainerError, match="whole number"):
            fresh.chart(**wrong)


def test_top_may_exceed_the_default_and_axis_titles_can_be_replaced():
    scores = pd.DataFrame({"feature": [f"f{at}" for at in range(40)], "estimate": 1.0})
    result = ex.Result(scores, title="T", draw=lambda r: ranking(r.table, title="T", axis="old"))
    assert "f29" in (drawn := names_drawn(result, top=30)) and "f30" not in drawn
    svg = to_svg(result.chart().encode(x=alt.X(title="new")).to_dict())
    assert ">new<" in svg and ">old<" not in svg and "old" in names_drawn(result)


def curve(values, **columns):
    points = pd.DataFrame({"feature": "x", "value": values, "level": None, "estimate": 0.2})
    return points.assign(**{"share": 1 / len(values), **columns})


def only_spec(points, **options):
    (panel,) = curve_panels(points, **{"axis": "a", **options})
    return spec_of(panel.chart)


def test_a_thin_tail_is_left_off_and_it_is_said():
    values = np.r_[np.arange(97.0), 500, 900, 3000]
    spec = only_spec(curve(values, estimate=np.r_[np.linspace(0, 1, 99), 7]))
    assert 95 <= max(row["value"] for row in spec["data"]["values"]) <= 96
    assert re.search(r"9[67]% of the rows.* 0 to 3,?000\. At 3,?000 it reaches 7\.", subtitle(spec))
    mostly_zero = curve(np.r_[0, np.arange(50.0, 70)], share=[0.98] + [0.001] * 20)
    for whole in (curve(np.arange(100.0)), mostly_zero):
        assert len(only_spec(whole)["data"]["values"]) == len(whole)


def test_observed_outcomes_captions_and_percentages():
    points = curve([1.0, 2, 3], estimate=[0.2, 0.3, 0.4], observed=[0.1, 0.5, 0.9])
    (panel,) = curve_panels(points, axis="chance of y = bad", captions={"x": "It rises."})
    spec = spec_of(panel.chart)
    (dots,) = [
        layer for layer in spec["layer"] if layer["encoding"]["y"].get("field") == "observed"
    ]
    low, high = dots["encoding"]["y"]["scale"]["domain"]
    assert low < 0.1 and 0.5 < high < 0.9 and "1 off the scale" in subtitle(spec)
    assert panel.caption == "It rises." and "20% to 40%" in panel.description
    assert ">30%<" in to_svg(spec) and "%<" not in to_svg(only_spec(points, axis="predicted y"))


def test_one_models_caption_is_not_on_a_shared_chart():
    models = [ex.fit(name, table("cement"), "y") for name in ("averaged_glm", "forest")]
    shared = ex.compare(models, "partial_dependence", features=["X1"])
    assert "average" not in subtitle(shared.drawings()[0].spec)
    assert "averaged_glm: The model predicts with" in shared.to_html(runtime=None)
