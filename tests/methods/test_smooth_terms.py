"""What smooth_terms adds to the backend's numbers: curves, residuals, words and charts."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import explainer_core as ex
from tests.support import table


@pytest.fixture(scope="module")
def model():
    return ex.fit("gam", table("pisa"), formula="Overall ~ s(Income) + s(Edu) + s(Health)")


def test_partial_residuals_are_the_target_less_the_other_terms(model):
    residuals = ex.explain(model, "smooth_terms").tables["residuals"]
    wide = residuals.pivot(index="row", columns="feature", values="estimate")
    rows = table("pisa").iloc[wide.index]
    errors, y = rows["Overall"] - model.predict(rows), rows["Overall"]
    assert_allclose(wide.sum(axis=1) - 2 * errors + y.mean(), y)
    assert_allclose(wide.mean(), 0, atol=1e-8)


def test_residuals_are_on_the_link_scale():
    rows = table("seatbelts")
    counts = ex.fit("gam", rows, formula="VanKilled ~ s(Month)", family="poisson")
    result = ex.explain(counts, "smooth_terms", grid={"Month": rows["Month"]})
    working = result.tables["residuals"]["estimate"] - result.tables["curves"]["estimate"]
    assert_allclose(working, rows["VanKilled"] / counts.predict(rows) - 1)
    assert "chi-square" in result.summary()


def test_the_summary_is_printed_and_put_into_words(model):
    result = ex.explain(model, "smooth_terms")
    assert "90.3%" in result.sentences[0] and "Income and Edu" in result.sentences[0]
    assert "straight line in Health" in result.summary() and "GCV 573.83" in result.summary()
    assert result.printed == ("table", "fit") and result.details["interval"].startswith("95%")


def test_single_rows_can_be_sampled_or_left_out(model):
    sampled = ex.explain(model, "smooth_terms", max_rows=10)
    assert len(sampled.tables["residuals"]) == 30 and "10 of the 52" in sampled.notes[0]
    assert all(panel.row_level for panel in sampled.panels())
    bare = ex.explain(model, "smooth_terms", residuals=False)
    assert len(bare.public().panels()) == 3
    no_target = ex.explain(model, "smooth_terms", data=table("pisa").drop(columns="Overall"))
    assert "residuals" not in no_target.tables
    pd.testing.assert_frame_equal(no_target.table, bare.table)


def test_many_smooths_make_a_small_chart():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.random((900, 14))).add_prefix("x")
    rows["day"] = pd.date_range("2020-01-01", periods=900)
    rows["y"] = np.sin(rows.index / 30) + rng.normal(size=900) / 5
    result = ex.explain(ex.fit("gam", rows, target="y"), "smooth_terms")
    drawings = result.drawings()
    assert len(drawings) == 12 and "of day" in drawings[0].description
    assert "larger k" in result.summary()
    assert len(json.dumps([drawing.spec for drawing in drawings])) < 150_000


def test_a_curve_that_stops_short_of_far_values_says_so(model):
    credit = ex.fit("gam", table("credit"), formula="Status ~ s(Assets) + s(Age)")
    assert "outlying values of Assets." in ex.explain(credit, "smooth_terms").notes[0]
    assert "outlying" not in str(ex.explain(model, "smooth_terms").notes)


def test_a_model_with_no_smooths_is_refused():
    forest = ex.fit("forest", table("cement"), target="y", n_trees=5)
    with pytest.raises(ex.NotApplicable, match="gam"):
        ex.explain(forest, "smooth_terms")
