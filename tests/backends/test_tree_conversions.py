"""Each library's quirks in storing trees, against that library's own predictions."""

import json

import lightgbm
import numpy as np
import pandas as pd
import pytest
import shap
import xgboost
from sklearn import ensemble, linear_model

import explainer_core as ex
from explainer_backends.xgboost import ubjson
from explainer_core.plugin import REFIT, TREES
from tests import model_zoo as zoo
from tests.model_zoo import QUIET, SMALL, learner, numbered
from tests.versions import has, needs

XGB = {**SMALL, "n_jobs": 1}
HAS_CATEGORY_FORESTS = "categorical_features" in ensemble.RandomForestRegressor().get_params()


def assert_trees_give(model, X, expected, tolerance=1e-5):
    """Both the flat trees and `predict` give these values on the response scale."""
    encoded = model.schema.encode(X)
    link = model.require(TREES).predict(encoded) + model.schema.offset(encoded)[:, None]
    for ours in (model.link.inverse(link), model.predict(X)):
        np.testing.assert_allclose(np.ravel(ours), np.ravel(expected), tolerance, tolerance / 10)


def assert_only_predicts(model, X, expected, reason):
    np.testing.assert_allclose(model.predict(X), expected, 1e-5, 1e-6)
    with pytest.raises(ex.NotApplicable, match=reason):
        model.require(TREES)


def on_thresholds(model, X):
    """Rows at each threshold, and a hair to either side of it in float64 and in float32."""
    nodes = model.require(TREES).nodes
    nodes = nodes[(nodes["column"] >= 0) & np.isfinite(nodes["threshold"])]
    parts = []
    for kind in (np.float64, np.float32):
        at = nodes["threshold"].astype(kind)
        for values in (np.nextafter(at, kind(-np.inf)), at, np.nextafter(at, kind(np.inf))):
            part = X[np.arange(len(nodes)) % len(X)]
            part[np.arange(len(nodes)), nodes["column"]] = values
            parts.append(part)
    return np.concatenate(parts)


@pytest.mark.parametrize(
    "estimator",
    [
        ensemble.RandomForestRegressor(**SMALL),
        ensemble.ExtraTreesRegressor(**SMALL),
        ensemble.GradientBoostingRegressor(learning_rate=0.37, **SMALL),
        ensemble.HistGradientBoostingRegressor(max_iter=12),
        xgboost.XGBRegressor(**XGB),
        lightgbm.LGBMRegressor(**SMALL, **QUIET),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_rounded_values_gaps_and_values_on_thresholds(estimator):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3)).round(1)
    y = X @ [3, 2, 1] + rng.normal(size=400)
    takes_gaps = not isinstance(estimator, ensemble.GradientBoostingRegressor)
    if takes_gaps:
        X[::7, 0], y[::7] = np.nan, 30
    model = ex.wrap(estimator.fit(X, y), X, y)
    assert model.accepts_gaps == takes_gaps
    trial = on_thresholds(model, X)
    if takes_gaps:
        trial[::5, 1] = np.nan  # A column that had no gap in training.
    assert_trees_give(model, trial, estimator.predict(trial))


def test_an_infinite_threshold_stays_out_of_results():
    X = pd.DataFrame({"a": np.tile([1.0, 2.0, np.nan], 30)})
    y = X["a"].isna() * 5.0
    model = ex.wrap(ensemble.RandomForestRegressor(**SMALL).fit(X, y), X, y, task="regression")
    assert np.isinf(model.require(TREES).nodes["threshold"]).any()
    table = ex.explain(model, "partial_dependence").table
    assert not np.isinf(table["value"]).any()
    assert table["estimate"].tolist() == [0, 0, 5]


def test_partial_dependence_is_the_brute_force_mean_on_correlated_data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 1)) + 0.3 * rng.normal(size=(300, 2)), columns=[*"ab"])
    y = X["a"] * X["b"] > 0.4
    estimator = ensemble.GradientBoostingClassifier(**SMALL).fit(X, y)
    grid = {"a": [-1.0, 0.0, 1.0]}
    table = ex.explain(
        ex.wrap(estimator, X, y), "partial_dependence", features="a", grid=grid
    ).table
    brute = [estimator.predict_proba(X.assign(a=value))[:, 1].mean() for value in grid["a"]]
    np.testing.assert_allclose(table["estimate"], brute)


def test_a_conversion_that_disagrees_is_refused():
    class Doubled(ensemble.RandomForestRegressor):
        def predict(self, X):
            return 2 * super().predict(X)

    X, y = zoo.numeric("regression")
    forest = Doubled(**SMALL).fit(X, y)
    assert_only_predicts(ex.wrap(forest, X, y), X, forest.predict(X), "could not be read")


@pytest.mark.parametrize(
    "settings",
    [{"loss": "exponential"}, {"init": "zero"}, {"n_iter_no_change": 2, "n_estimators": 200}],
)
def test_gradient_boosting_variants(settings):
    X, y = zoo.numeric("binary", gaps=False)
    estimator = ensemble.GradientBoostingClassifier(**SMALL | settings).fit(X, y)
    model = ex.wrap(estimator, X, y, positive="no")
    assert model.link.name == "logit"
    assert_trees_give(model, X, estimator.predict_proba(X)[:, 0])


def test_gradient_boosting_on_top_of_another_model():
    X, y = zoo.numeric("regression", gaps=False)
    estimator = ensemble.GradientBoostingRegressor(init=linear_model.Ridge(), **SMALL).fit(X, y)
    assert_only_predicts(ex.wrap(estimator, X, y), X, estimator.predict(X), "init")


@pytest.mark.parametrize("family", ["HistGradientBoosting", "RandomForest", "ExtraTrees"])
def test_scikit_learn_categories_reordered_and_unseen(family):
    if family != "HistGradientBoosting" and not HAS_CATEGORY_FORESTS:
        pytest.skip("Forests take categories from scikit-learn 1.10.")
    X, y = zoo.typed("regression")
    settings = {"max_iter": 12, "loss": "poisson"} if family.startswith("Hist") else SMALL
    estimator = learner(
        ensemble, family, "regression", categorical_features=["count", "colour"], **settings
    ).fit(X, y)
    model = ex.wrap(estimator, X, y)
    new = X.assign(
        colour=X["colour"].cat.rename_categories({"blue": "violet"}), count=X["count"] + 2
    )
    if family == "ExtraTrees":
        assert_only_predicts(model, new, estimator.predict(new), "splits categories")
    else:
        assert model.link.name == ("log" if family.startswith("Hist") else "identity")
        assert_trees_give(model.covering(new), new, estimator.predict(new))


@pytest.mark.parametrize(
    ("objective", "link"),
    [
        ("reg:absoluteerror", "identity"),
        ("reg:squaredlogerror", "identity"),
        ("reg:logistic", "logit"),
        ("binary:logistic", "logit"),
        ("count:poisson", "log"),
        ("reg:gamma", "log"),
        ("reg:tweedie", "log"),
        ("survival:cox", "log"),
        ("binary:logitraw", "identity"),
    ],
)
def test_xgboost_base_score_under_each_objective(objective, link):
    X, y = zoo.numeric("regression")
    estimator = xgboost.XGBRegressor(objective=objective, **XGB).fit(X, y / 70)
    model = ex.wrap(estimator, X, y / 70)
    assert (model.task, model.link.name) == ("regression", link)
    assert_trees_give(model, X, estimator.predict(X))


def test_xgboost_objective_with_no_link():
    X, y = zoo.numeric("binary")
    estimator = xgboost.XGBClassifier(objective="binary:hinge", **XGB).fit(X, numbered(y))
    assert_only_predicts(ex.wrap(estimator, X, y), X, estimator.predict(X), "binary:hinge")


def test_xgboost_linear_booster():
    X, y = zoo.numeric("regression")
    estimator = xgboost.XGBRegressor(booster="gblinear", n_estimators=5, n_jobs=1).fit(X, y)
    assert_only_predicts(ex.wrap(estimator, X, y), X, estimator.predict(X), "linear")


def test_xgboost_early_stopping_follows_the_object_given():
    X, y = zoo.typed("regression")
    estimator = xgboost.XGBRegressor(early_stopping_rounds=5, enable_categorical=True, n_jobs=1)
    estimator.fit(X[:200], y[:200], eval_set=[(X[200:], y[200:])], verbose=False)
    booster = estimator.get_booster()
    new = X.assign(colour=X["colour"].cat.reorder_categories(["red", "blue", "green"]))
    new = new if has("xgboost", "3.1") else X  # Until then it kept no names of levels.
    stopped, whole = ex.wrap(estimator, new, y), ex.wrap(booster, new, y)
    assert len(stopped.require(TREES)) + 5 == len(whole.require(TREES))
    assert_trees_give(stopped, new, estimator.predict(X))
    assert_trees_give(whole, new, booster.inplace_predict(X))
    stopped = ex.wrap(estimator, new[:200], y[:200])
    again = stopped.require(REFIT)(stopped.rows)
    assert len(again.require(TREES)) == len(stopped.require(TREES))


@pytest.mark.parametrize(
    "settings",
    [
        {"num_parallel_tree": 2, "subsample": 0.7},
        {"booster": "dart", "rate_drop": 0.5},
        {"multi_strategy": "multi_output_tree"},
        {"tree_method": "exact", "gamma": 3},
        {"grow_policy": "lossguide", "max_leaves": 6},
        {"objective": "multi:softmax"},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_xgboost_layouts(settings):
    if "multi_strategy" in settings:
        needs("xgboost", "3.2", "vector leaves have no cover")
    X, y = zoo.numeric("multiclass")
    estimator = xgboost.XGBClassifier(**XGB, **settings).fit(X, numbered(y))
    order = pd.CategoricalDtype(["top", "low", "mid"])
    model = ex.wrap(estimator, X, y.astype(order))
    assert model.classes == ("top", "low", "mid")
    assert_trees_give(model, X, estimator.predict_proba(X)[:, [2, 0, 1]])


def test_xgboost_two_classes_under_softmax():
    X, y = zoo.numeric("binary")
    settings = {"objective": "multi:softprob", "num_class": 2, "nthread": 1}
    booster = xgboost.train(settings, xgboost.DMatrix(X, numbered(y)), 5)
    assert_trees_give(ex.wrap(booster, X, y), X, booster.inplace_predict(X)[:, 1])


@pytest.mark.parametrize("levels", [["Köln", "Rom", "Zürich"], ["z", "a", "m"], [30, 10, 20]])
def test_xgboost_levels_are_matched_by_name(levels):
    codes = np.arange(90) % 3
    X = pd.DataFrame({"city": pd.Categorical.from_codes(codes, levels), "x": np.arange(90.0)})
    y = np.array([0.0, 9.0, 4.0])[codes]
    estimator = xgboost.XGBRegressor(enable_categorical=True, **XGB).fit(X, y)
    plain = X.assign(city=X["city"].tolist())
    for given in (X, plain) if has("xgboost", "3.1") else (X,):
        model = ex.wrap(estimator, given, y)
        assert_trees_give(model, plain[["x", "city"]], estimator.predict(X))
        with pytest.raises(ex.ExplainerError, match=r"'city' holds '?7'?, which"):
            model.predict(plain.assign(city=7))
    # A level that the estimator knows, though the rows given lack it.
    partial = ex.wrap(estimator, X[codes > 0], y[codes > 0])
    np.testing.assert_allclose(partial.predict(X), estimator.predict(X), 1e-6)


@pytest.mark.parametrize("missing", [-999.0, 0])
def test_xgboost_missing_marker(missing):
    X, y = zoo.numeric("regression")
    y = y + 10 * X["noise"].isna()
    X = X.fillna(missing)
    estimator = xgboost.XGBRegressor(missing=missing, **XGB).fit(X, y)
    assert_trees_give(ex.wrap(estimator, X, y), X, estimator.predict(X))


def test_xgboost_exposure_is_its_base_margin():
    X, y = zoo.numeric("regression")
    years = np.linspace(0.5, 3, len(X))
    estimator = xgboost.XGBRegressor(objective="count:poisson", **XGB)
    estimator.fit(X, y * years, base_margin=np.log(years))
    given = X.assign(years=years)
    model = ex.wrap(estimator, given, y * years, exposure="years")
    assert_trees_give(model, given, estimator.predict(X, base_margin=np.log(years)))


def test_xgboost_gain_cover_and_frequency_are_its_totals():
    model = zoo.build("xgboost_estimator", "multiclass")
    trees, booster = model.require(TREES), model.estimator.get_booster()
    splits = trees.nodes["column"] >= 0
    for name, values in {
        "total_gain": trees.gain,
        "total_cover": trees.cover,
        "weight": splits,
    }.items():
        ours = np.bincount(trees.nodes["feature"][splits], values[splits], 5)
        theirs = booster.get_score(importance_type=name)
        np.testing.assert_allclose(ours, [theirs.get(f, 0) for f in model.features], 1e-5)


def test_binary_json_reads_as_the_text_form_does():
    booster = zoo.build("xgboost_booster", "binary").estimator

    def assert_same(ours, theirs):
        if isinstance(theirs, dict):
            assert ours.keys() == theirs.keys()
            for key in theirs:
                assert_same(ours[key], theirs[key])
        elif isinstance(ours, list):
            for pair in zip(ours, theirs, strict=True):
                assert_same(*pair)
        else:
            np.testing.assert_array_equal(ours, np.asarray(theirs, getattr(ours, "dtype", None)))

    assert_same(ubjson.loads(bytes(booster.save_raw("ubj"))), json.loads(booster.save_raw("json")))


@pytest.mark.parametrize(
    "settings",
    [
        {"zero_as_missing": True},
        {"use_missing": False},
        {"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1},
        {"boosting_type": "dart"},
        {"sigmoid": 0.6},
        {"min_child_samples": 1000},
    ],
    ids=lambda settings: str(next(iter(settings.items()))),
)
@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_lightgbm_variants(settings, task):
    X, y = zoo.typed(task)
    estimator = lightgbm.LGBMClassifier(**SMALL, **QUIET, **settings).fit(X, y)
    new = pd.concat([X, X.assign(x=np.nan), X.assign(x=1e-36, noise=0.0), X.assign(count=-1e-36)])
    expected = estimator.predict_proba(new)
    assert_trees_give(
        ex.wrap(estimator, X, y), new, expected[:, 1:] if task == "binary" else expected
    )


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"linear_tree": True}, "linear"),
        ({"reg_sqrt": True}, "do not add up"),
        ({"objective": "poisson"}, None),
    ],
)
def test_lightgbm_regressions(settings, reason):
    X, y = zoo.numeric("regression")
    estimator = lightgbm.LGBMRegressor(**SMALL, **QUIET, **settings).fit(X, y)
    model = ex.wrap(estimator, X, y)
    if reason:
        assert_only_predicts(model, X, estimator.predict(X), reason)
    else:
        assert model.link.name == "log"
        assert_trees_give(model, X, estimator.predict(X))


def test_lightgbm_one_against_all():
    X, y = zoo.numeric("multiclass")
    estimator = lightgbm.LGBMClassifier(objective="multiclassova", **SMALL, **QUIET).fit(X, y)
    chances = estimator.predict_proba(X)
    assert_only_predicts(ex.wrap(estimator, X, y), X, chances, "do not add up")


def test_lightgbm_columns_and_levels_are_aligned_by_name():
    X, y = zoo.typed("regression")
    X = X.rename(columns={"x": "a b"}).astype({"count": "category"})
    estimator = lightgbm.LGBMRegressor(min_data_per_group=5, **SMALL, **QUIET).fit(X, y)
    shuffled = X[X.columns[::-1]].astype({"colour": object, "count": int})
    model = ex.wrap(estimator, shuffled, y)
    assert list(model.features) == list(X.columns)
    assert (model.require(TREES).nodes["levels_at"] >= 0).any()
    assert_trees_give(model, shuffled, estimator.predict(X))
    new = X.assign(colour=X["colour"].cat.rename_categories({"red": "pink"}))
    assert_trees_give(model.covering(new), new, estimator.predict(new))


def test_lightgbm_early_stopping():
    X, y = zoo.numeric("regression")
    settings = {"learning_rate": 0.5, "early_stopping_round": 3, **QUIET}
    watched = [lightgbm.Dataset(X[200:], y[200:])]
    data = lightgbm.Dataset(X[:200], y[:200])
    booster = lightgbm.train(settings, data, valid_sets=watched, keep_training_booster=True)
    model = ex.wrap(booster, X, y)
    assert len(model.require(TREES)) == booster.best_iteration < booster.num_trees()
    assert_trees_give(model, X, booster.predict(X))


@pytest.mark.parametrize(
    "estimator",
    [
        ensemble.RandomForestRegressor(**SMALL),
        ensemble.GradientBoostingRegressor(subsample=0.7, **SMALL),
        ensemble.HistGradientBoostingRegressor(max_iter=12),
        xgboost.XGBRegressor(**XGB),
        lightgbm.LGBMRegressor(**SMALL, **QUIET),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_covers_are_those_that_shap_uses(estimator):
    X, y = zoo.numeric("regression", gaps=False)
    estimator.fit(X, y, sample_weight=np.linspace(1, 3, len(X)))
    trees = ex.wrap(estimator, X, y).require(TREES)
    theirs = shap.TreeExplainer(estimator).model.node_sample_weight
    np.testing.assert_allclose(np.sort(trees.cover), np.sort(theirs[theirs > 0]), 1e-5)


def test_integer_codes_declared_as_categories():
    X, y = zoo.numeric("regression")
    X = X.to_numpy(dtype=float)
    fitted = [
        xgboost.XGBRegressor(feature_types=[*"qcqq"], enable_categorical=True, **XGB).fit(X, y),
        lightgbm.train(QUIET, lightgbm.Dataset(X, y, categorical_feature=[1]), 12),
        ensemble.HistGradientBoostingRegressor(max_iter=12, categorical_features=[1]).fit(X, y),
    ]
    for estimator in fitted:
        model = ex.wrap(estimator, X, y)
        assert model.features["1"].labels == tuple("01234567")
        assert_trees_give(model, X, estimator.predict(X))
