import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression

import explainer_core as ex
from explainer_core.engine.fitting import plan_fit
from explainer_core.plugin import REFIT
from tests.support import mixed_table


@pytest.fixture(scope="module")
def models():
    frame = mixed_table("binary")
    return [ex.fit("forest", frame, "y", n_trees=20), ex.fit("gam", frame, "y", exclude="flag")]


def test_curves_share_one_grid_and_scale(models):
    result = ex.compare(models, "partial_dependence", features=["x", "flag"])
    x = result.table[result.table["feature"] == "x"]
    forest, gam = (part for _, part in x.groupby("model", sort=False))
    assert list(forest["value"]) == list(gam["value"])
    alone = ex.explain(models[1], "partial_dependence", grid={"x": gam["value"]}).table
    assert_allclose(gam["estimate"], alone["estimate"])
    assert set(result.table[result.table["feature"] == "flag"]["model"]) == {"forest"}
    assert len(result.panels()) == 2


def test_different_links_are_never_overlaid(models):
    assert ex.compare(models, "h_statistic").provenance["options"]["scale"] == "response"
    with pytest.raises(ex.ExplainerError, match="different links"):
        ex.compare(models, "partial_dependence", scale="link")


def test_labels_are_made_distinct_and_classes_must_agree(models):
    twice = ex.compare([models[0], models[0]], "minimal_depth")
    assert list(twice.table["model"].unique()) == ["forest", "forest 2"]
    flipped = ex.fit("forest", mixed_table("binary"), "y", n_trees=2, positive="no")
    with pytest.raises(ex.ExplainerError, match="same positive class"):
        ex.compare([models[0], flipped], "vimp")


def spy_backend(seen, accepts_gaps):
    def fit(rows, _options, _seed):
        seen.append(rows.positions)
        return ex.FittedModel(rows=rows, predictor=lambda X: np.full(len(X), rows.y.mean()))

    registry = ex.Registry()
    registry.register(ex.Backend(name="spy", summary="", fit=fit, accepts_gaps=accepts_gaps))
    return plan_fit(registry, "spy", mixed_table(), {"target": "y"}).run()


def test_the_leaderboard_uses_the_same_folds_and_rows_for_all():
    with_gaps, without = [], []
    spies = [spy_backend(with_gaps, True), spy_backend(without, False)]
    board = ex.leaderboard(spies, threads=1)
    assert [list(rows) for rows in with_gaps[1:]] == [list(rows) for rows in without[1:]]
    y, complete = mixed_table()["y"].to_numpy(), without[0]
    errors = [np.mean((y[np.setdiff1d(complete, t)] - y[t].mean()) ** 2) for t in without[1:]]
    assert_allclose(board.tables["scores"]["mse"], np.mean(errors))


def test_a_model_that_memorises_gains_nothing_on_the_leaderboard():
    frame = mixed_table("binary").assign(y=np.random.default_rng(1).choice(["a", "b"], 300))
    board = ex.leaderboard([ex.fit("forest", frame, "y", n_trees=20)])
    assert board.tables["scores"]["auc"][0] == pytest.approx(0.5, abs=0.12)


def test_refits_never_hold_a_row_twice():
    seen = []
    model = spy_backend(seen, True)
    ex.explain(model, "partial_dependence", features="x", refits=6)
    assert model.get(REFIT) and len(seen) == 7
    assert all(len(set(rows)) == len(rows) == 200 for rows in seen[1:])


@pytest.mark.slow
def test_refit_errors_match_the_textbook_standard_error():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=400)})
    y = 2 * X["x"] + rng.normal(size=400)
    model = ex.wrap(LinearRegression().fit(X, y), X, y)
    result = ex.explain(model, "partial_dependence", grid={"x": [0, 2]}, refits=200)
    assert_allclose(result.table["refit_se"], np.sqrt([1 / 400, 5 / 400]), rtol=0.2)
    assert "sampling interval" in result.details["interval"]


@pytest.mark.parametrize(
    ("method", "column"),
    [("vimp", "lower"), ("depth_vs_vimp", "depth_rank_lower"), ("shap", "lower")],
)
def test_any_table_gets_intervals(method, column):
    model = ex.fit("forest", mixed_table(n_rows=90), "y", n_trees=15)
    one, two = (ex.explain(model, method, refits=5, threads=n).table for n in (1, 2))
    assert np.isfinite(one[column]).all() and one.equals(two)


def test_typed_options_leave_the_scale_to_the_comparison(models):
    typed = ex.Registry().methods["h_statistic"].options(max_rows=20, features=["x", "count"])
    assert ex.compare(models, typed).provenance["options"]["scale"] == "response"


def test_the_leaderboard_scores_all_with_the_same_weights():
    frame = mixed_table()[["x", "y"]].assign(w=lambda rows: 1 + 9 * (rows["x"] > 0))
    line = DummyRegressor(strategy="constant", constant=0).fit(frame[["x"]], frame["y"])
    plain = ex.wrap(line, frame[["x"]], frame["y"], label="plain")
    weighted = ex.wrap(line, frame[["x"]], frame["y"], weights=frame["w"], label="weighted")
    board = ex.leaderboard([plain, weighted])
    scores = board.table.pivot(index="metric", columns="model", values="estimate")
    assert_allclose(scores["plain"], scores["weighted"])
    assert "case weights of weighted" in board.notes[0]


def test_models_that_cannot_be_refitted_are_reported_with_their_own_scores():
    frame = mixed_table()[["x", "y"]]
    line, curve = (ex.wrap(f, frame, "y") for f in (lambda X: X["x"], lambda X: np.sin(X["x"])))
    report = ex.report({"line": line, "curve": curve})
    assert not report.failures
    assert "can be refitted" in report.results[0].summary()
    assert [r.provenance.get("method") for r in report.results].count("performance") == 2


def test_a_report_measures_all_models_alike_and_says_things_once(models):
    report = ex.report(*models)
    made = {result.provenance["method"]: result.provenance for result in report.results}
    assert made["vimp"]["options"]["loss"] == "brier"
    assert len(set(report.findings)) == len(report.findings)
    assert report.claims.query("kind == 'driver'")["text"].nunique() == 1


def test_refits_keep_the_features_that_the_method_chose():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 5)), columns=list("abcdy"))
    forest = ex.fit("forest", frame, "y", n_trees=10)
    for method, options in (("coplot", {"partial": True}), ("h_statistic", {"top": 2})):
        table = ex.explain(forest, method, refits=5, **options).table
        assert table["lower"].notna().mean() > 0.8, method


def test_a_curve_with_positions_of_its_own_is_read_between_them():
    def line(context, _options):
        x = np.sort(context.rows.X[:, 0])
        x = (x[1:] + x[:-1]) / 2
        return pd.DataFrame({"value": x, "estimate": 3 * x})

    registry = ex.Registry()
    registry.register(ex.Method(name="line", summary="", compute=line))
    forest = ex.fit("forest", mixed_table(), "y", features="x", n_trees=2)
    table = ex.explain(forest, "line", refits=5, registry=registry).table
    assert_allclose(table["refit_se"][5:-5], 0, atol=1e-12)
