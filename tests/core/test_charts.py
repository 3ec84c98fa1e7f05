import json

import numpy as np
import pandas as pd
import pytest

import explainer_core as ex
from explainer_core.charts.bars import ranking
from explainer_core.charts.curves import curve_panels
from explainer_core.charts.specs import spec_of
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
