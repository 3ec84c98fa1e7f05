import attrs
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import explainer_core as ex
from explainer_core.engine.study import Study
from explainer_core.plugin.registry import default_registry
from tests.reference_forest import reference_forest
from tests.support import mixed_table, opaque, table
from tests.versions import has


def weighted_table(task, seed=0):
    frame = mixed_table(task, seed=seed)
    return frame.assign(w=np.random.default_rng(seed).uniform(0.2, 3, len(frame)))


@pytest.fixture(scope="module", params=["regression", "binary", "multiclass"])
def forest(request):
    return ex.fit("forest", weighted_table(request.param), "y", weights="w", n_trees=15)


def figures(result, column="estimate"):
    return dict(zip(result.table["metric"], result.table[column], strict=True))


def by_sklearn(model, y, predicted, weights):
    given = {"sample_weight": weights}
    if model.task == "regression":
        r2 = metrics.r2_score(y, predicted, **given)
        return {
            "mse": metrics.mean_squared_error(y, predicted, **given),
            "rmse": metrics.root_mean_squared_error(y, predicted, **given),
            "mae": metrics.mean_absolute_error(y, predicted, **given),
            "r2": r2,
            "variance_explained": 100 * (1 - (1 - r2) * (len(y) - 1) / len(y)),
        }
    y = np.searchsorted(model.classes, y)
    last_best = 2 - predicted[:, ::-1].argmax(axis=1) if predicted.ndim == 2 else predicted >= 0.5
    accuracy = metrics.accuracy_score(y, last_best, **given)
    return {
        "error_rate": 1 - accuracy,
        "accuracy": accuracy,
        "balanced_accuracy": metrics.balanced_accuracy_score(y, last_best, **given),
        "auc": metrics.roc_auc_score(y, predicted, multi_class="ovr", **given),
        "log_loss": metrics.log_loss(y, predicted, **given),
        "brier": metrics.brier_score_loss(y, predicted, **given)
        if predicted.ndim == 1 or has("sklearn", "1.7")
        else 3 * metrics.mean_squared_error(np.eye(3)[y], predicted, **given),
    }


@pytest.mark.parametrize("name", ["boston", "iris", "stumps"])
def test_out_of_bag_error_equals_r(name):
    model, expected = reference_forest(name)
    result = ex.explain(model, "performance")
    error, *by_class = np.ravel(expected["oob_error_curve"][-1])
    assert result.table["estimate"][0] == pytest.approx(error, abs=1e-9)
    if by_class:
        assert list(result.tables["classes"]["error_rate"]) == pytest.approx(by_class, abs=1e-9)
    else:
        explained = 100 * (1 - error / model.rows.y.var(ddof=1))
        assert figures(result)["variance_explained"] == pytest.approx(explained, abs=1e-9)
    assert set(result.table["source"]) == {"out-of-bag"} == {result.details["source"]}
    assert "out-of-bag" in result.summary()


def test_weighted_metrics_and_baselines_equal_scikit_learn(forest):
    new = weighted_table(forest.task, seed=1)
    result = ex.explain(forest, "performance", data=new)
    expected = by_sklearn(forest, new["y"], forest.predict(new), new["w"])
    assert {name: figures(result)[name] for name in expected} == pytest.approx(expected, abs=1e-9)
    if forest.task == "regression":
        guess = np.full(len(new), np.average(new["y"], weights=new["w"]))
    else:
        shares = (new.groupby("y")["w"].sum() / new["w"].sum()).to_numpy()
        guess = np.tile(shares[1] if forest.task == "binary" else shares, (len(new), 1)).squeeze()
    baseline = by_sklearn(forest, new["y"], guess, new["w"])
    assert {k: figures(result, "baseline")[k] for k in baseline} == pytest.approx(
        baseline, abs=1e-9
    )
    assert result.details["leading_metric"] in expected
    assert result.panels()[0].chart.to_dict()["layer"]


def test_says_which_rows_were_scored(forest):
    holdout = ex.Rows.encode(forest.schema, weighted_table(forest.task, seed=1))
    both = attrs.evolve(forest, holdout=holdout)
    assert ex.explain(both, "performance").details["source"] == "out-of-bag"
    assert "on held-out rows" in ex.explain(both, "performance", out_of_bag=False).summary()
    flattering = ex.explain(opaque(forest), "performance", max_rows=50, cross_validate=False)
    assert "on the rows given" in flattering.summary()
    assert flattering.provenance["rows_used"] == 50
    assert ex.explain(opaque(forest), "performance").details["source"] == "cross-validated"


@attrs.frozen
class Pieces:
    parts: list
    n_rows: int

    def each(self, job, weighted):
        return (job(part, number) for number, part in enumerate(self.parts))


def test_partitions_add_up_to_the_whole(forest):
    new = weighted_table(forest.task, seed=1).sort_values("y", ignore_index=True)
    new.loc[:19, "y"] = None
    rows = ex.Rows.encode(forest.schema, new)
    parts = [rows.take(slice(*ends)) for ends in [(0, 10), (10, 10), (10, 60), (60, 300)]]
    study = Study(forest, default_registry(), parts[2], partitions=Pieces(parts, 300))
    pieced, whole = study.explain("performance", {}), ex.explain(forest, "performance", data=new)
    # The intervals come from the pool, which here is one sorted piece.
    sums = ["metric", "estimate", "baseline", "source"]
    pd.testing.assert_frame_equal(pieced.table[sums], whole.table[sums], atol=1e-12, rtol=0)
    assert pieced.provenance["rows_used"] == 280
    assert "Left out 20 rows with no y." in pieced.notes


def test_one_row_gets_what_is_defined_and_no_target_is_refused(forest):
    one = ex.explain(forest, "performance", data=forest.data.iloc[:1])
    assert np.isfinite(one.table["estimate"][0])
    assert np.isnan(figures(one)["r2" if forest.task == "regression" else "auc"])
    assert one.chart().to_dict()["layer"]
    with pytest.raises(ex.NotApplicable, match="true values"):
        ex.explain(forest, "performance", data=forest.data.drop(columns="y"))
    with pytest.raises(ex.NotApplicable, match="weight above zero"):
        ex.explain(forest, "performance", data=forest.data.assign(w=0))


@pytest.mark.parametrize(("shift", "scale"), [(1e12, 1), (0, 1e-12)])
def test_r2_ignores_the_size_of_the_target(shift, scale):
    frame = mixed_table()
    model = ex.fit("forest", frame.assign(y=frame["y"] * scale + shift), "y", n_trees=30)
    assert 0.6 < figures(ex.explain(model, "performance"))["r2"] < 0.9


def test_cross_validated_intervals_cover_a_linear_fits_true_error():
    """Forty useless slopes make the fit vary, and its true error is known in closed form."""
    covered, reaches = [], []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame(rng.normal(size=(200, 41))).add_prefix("x")
        model = ex.fit("glm", frame, "x40")
        corners = pd.DataFrame(np.vstack([np.zeros(41), np.eye(41)]), columns=frame.columns)
        level, *moved = model.predict(corners)
        truth = 1 + level**2 + ((np.array(moved) - level) ** 2).sum()
        mse = ex.explain(model, "performance").table.set_index("metric").loc["mse"]
        covered.append(mse["lower"] <= truth <= mse["upper"])
        reaches.append(mse["upper"] / mse["lower"])
    assert np.mean(covered) >= 0.925 and np.mean(reaches) < 2


def test_a_short_table_with_a_plain_effect_has_skill_and_noise_has_none():
    def share_skilled(effect):
        found = []
        for seed in range(40):
            frame = pd.DataFrame({"wool": list("AB") * 27, "tension": list("LMH") * 18})
            noise = np.random.default_rng(seed).normal(size=54)
            frame["y"] = effect * (frame["tension"] == "L") + noise
            found.append(ex.explain(ex.fit("glm", frame, "y"), "performance").details["has_skill"])
        return np.mean(found)

    assert share_skilled(0) <= 0.05 and share_skilled(1.2) >= 0.6


def test_a_holdout_of_a_few_rows_gives_way_to_cross_validation():
    model = ex.fit("xgboost", table("iris"), "Species", n_trees=10)
    result = ex.explain(model, "performance")
    assert result.details["source"] == "cross-validated" and "30 rows" in result.notes[0]
    plain = ex.explain(model, "performance", cross_validate=False)
    assert plain.details["source"] == "on held-out rows"


def test_a_share_of_a_few_rows_that_all_agree_has_wilsons_interval():
    frame = pd.DataFrame({"x": np.arange(200.0), "y": np.arange(200) >= 180})
    model = ex.wrap(lambda rows: np.where(rows["x"] >= 197, 0.9, 0.1), frame, "y")
    found = ex.explain(model, "performance").table.set_index("metric")[["lower", "upper"]]
    # R: prop.test(3, 3, correct = FALSE)
    assert list(found.loc["precision"]) == pytest.approx([0.4385, 1], abs=1e-4)
    assert found.loc["lift", "lower"] == pytest.approx(4.385, abs=1e-3)


def test_a_rare_flag_shows_though_all_the_other_rows_are_alike():
    rng = np.random.default_rng(0)
    flag = rng.random(3000) < 0.03
    frame = pd.DataFrame({"flag": flag, "y": rng.random(3000) < 0.1 + 0.3 * flag})
    result = ex.explain(ex.fit("forest", frame, "y", n_trees=50), "performance")
    by_flag = (1 + flag[frame["y"]].mean() - flag[~frame["y"]].mean()) / 2
    assert result.details["has_skill"]
    assert result.table.set_index("metric")["estimate"]["auc"] == pytest.approx(by_flag, abs=0.002)


def test_a_table_of_a_few_cells_is_scored_as_new_rows_would_be():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(2, size=(8000, 2)), columns=["a", "b"])
    chance = 0.65 + 0.15 * frame.a + 0.04 * frame.b
    frame["y"] = rng.random(8000) < chance
    table = ex.explain(ex.fit("forest", frame, "y", n_trees=300), "performance").table
    found = table.set_index("metric")["estimate"]["auc"]
    assert found == pytest.approx(metrics.roc_auc_score(frame.y, chance), abs=0.015)


def test_cells_of_noise_give_no_skill():
    found = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame(rng.integers(2, size=(1500, 5)), columns=list("abcdy"))
        model = ex.fit("forest", frame, "y", n_trees=60, max_features=4, min_samples_leaf=1)
        found.append(ex.explain(model, "performance").details["has_skill"])
    assert sum(found) <= 1
