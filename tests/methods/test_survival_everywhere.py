"""A survival model in reports and comparisons, through methods that know no survival."""

import numpy as np
import pandas as pd
import pytest

import explainer_core as ex
from explainer_core.cli import main
from tests.support import DATA, table

AXIS = "chance of status = 1 by time 1,825"
PBC = table("pbc")


@pytest.fixture(scope="module")
def model():
    sizes = {"n_trees": 40, "min_samples_leaf": 8, "max_features": 5}
    return ex.fit("forest", PBC, "time", event="status", horizon=1825, **sizes)


def test_the_command_writes_a_full_report(tmp_path, monkeypatch):
    out = tmp_path / "pbc.json"
    words = ["report", DATA / "pbc.csv", "--target", "time", "--event", "status", "--out", out]
    monkeypatch.setattr("sys.argv", ["explainer", *map(str, words)])
    with pytest.raises(SystemExit) as ended:
        main()
    assert not ended.value.code
    report = ex.load(out)
    assert report.title == "What drives the risk of status = 1" and not report.failures
    claims = report.claims
    assert (
        claims["kind"][0] == "skill"
        and claims["feature"][claims["kind"] == "driver"].iloc[0] == "bili"
    )
    ran = {result.provenance.get("method") for result in report.results}
    assert ran >= {"performance", "predictions", "shap", "minimal_depth", "vimp_pairs", "overview"}


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("partial_dependence", {"features": ["bili"]}),
        ("ale", {"features": ["bili"]}),
        ("coplot", {}),
        ("shap", {"rows": 3}),
        ("what_if", {"rows": [0]}),
        ("counterfactuals", {"rows": [0], "to": 0.5}),
        ("relative_risk", {"features": ["bili"]}),
        ("predictions", {}),
    ],
)
def test_every_axis_names_the_horizon(model, method, options):
    assert AXIS.removeprefix("chance") in ex.explain(model, method, **options).axis


def test_partial_dependence_is_the_mean_of_the_curves(model):
    found = ex.explain(model, "partial_dependence", grid={"bili": [1.0, 8.0]}).table["estimate"]
    curves = [model.survival(PBC.assign(bili=value), [1825]).mean() for value in (1.0, 8.0)]
    assert list(1 - found) == pytest.approx(curves)


def test_a_row_lost_before_the_horizon_is_never_shown_as_a_miss(model):
    rows = PBC.iloc[ex.explain(model, "cases").table["row"].unique()]
    assert ((rows["status"] == 1) | (rows["time"] >= 1825)).all()


def test_the_page_about_a_row_tells_how_its_time_ended(model):
    page = ex.report(model, row={"id": 2})
    assert not page.failures and "The actual time is 4500, censored." in page.findings[0]
    assert AXIS in page.findings[0]


def test_partitions_give_the_scores_of_the_whole_table(model):
    frames = pytest.importorskip("dask.dataframe")
    new = PBC.assign(age=PBC["age"] + 1).sort_values("time")
    whole, parts = (
        ex.explain(model, "performance", data=data).table
        for data in (new, frames.from_pandas(new, npartitions=3, sort=False))
    )
    pd.testing.assert_frame_equal(whole, parts)


def test_models_are_ranked_by_concordance(model):
    blind = ex.fit(
        "forest",
        PBC,
        "time",
        event="status",
        horizon=1825,
        features=["trt", "sex"],
        n_trees=20,
        label="blind",
    )
    board = ex.leaderboard([blind, model], folds=3)
    assert board.details["leading_metric"] == "concordance" and board.table["model"][0] == "forest"


def test_a_segments_observed_chance_is_its_own_kaplan_meier(model):
    found = ex.explain(model, "segments", by=["sex"]).table.set_index(["segment", "metric"])
    men = PBC[PBC["sex"] == "m"].sort_values("time")
    left = np.prod(1 - (men["status"] * (men["time"] <= 1825)) / np.arange(len(men), 0, -1))
    assert found["estimate"]["m", "actual"] == pytest.approx(1 - left)
