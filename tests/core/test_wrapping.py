"""`ex.wrap` as a user meets it: forms of data, classes, gaps and mistakes."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from scipy import sparse
from sklearn import config_context, ensemble, linear_model, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import explainer_core as ex
from explainer_core.models.gaps import predictable
from explainer_core.plugin import ADDITIVE, OUT_OF_BAG, REFIT, TREES
from tests import model_zoo as zoo
from tests.support import mixed_table


def complete(task):
    return zoo.numeric(task, gaps=False)


def test_a_function_gets_the_users_own_frame():
    frame = mixed_table().assign(day=pd.date_range("2020-01-01", periods=300))
    frame = frame.rename(columns={"x": 7}).set_axis([0] * 300)
    before, seen = frame.copy(), []

    def predict(rows):
        seen.append(rows)
        return rows[7] + (rows["colour"] == "red") + rows["day"].dt.month

    model = ex.wrap(predict, frame, target="y")
    np.testing.assert_allclose(model.predict(frame), predict(frame.drop(columns="y")))
    assert all(rows.dtypes.equals(frame.drop(columns="y").dtypes) for rows in seen)
    pd.testing.assert_frame_equal(frame, before)
    assert not frame.attrs


def test_a_function_gets_an_array_or_a_polars_frame_if_x_was_one():
    X = np.arange(12.0).reshape(6, 2)
    assert ex.wrap(lambda rows: rows[:, 1], X).predict(X).tolist() == X[:, 1].tolist()
    table = pl.DataFrame({"a": [1, 2, None, 4], "b": ["u", None, "v", "u"], "y": [1, 2, 3, 4]})

    def predict(rows):
        return rows.select(pl.col("a").fill_null(0) + pl.col("b").is_null()).to_series()

    assert ex.wrap(predict, table, "y").predict(table).tolist() == [1, 3, 0, 4]


def test_estimators_fitted_on_polars_sparse_and_unnamed_columns():
    X, y = complete("regression")
    X = X.astype(float)
    forms = [
        pl.DataFrame(X.to_dict("list")),
        sparse.csr_matrix(X.to_numpy()),
        X.set_axis([3, 1, 2, 0], axis=1),
    ]
    for given in forms:
        forest = ensemble.RandomForestRegressor(**zoo.SMALL).fit(given, y)
        model = ex.wrap(forest, given, y, holdout=(given, y))
        np.testing.assert_allclose(model.evaluate(model.holdout.X)[:, 0], forest.predict(given))
        assert model.get(OUT_OF_BAG) is not None


def test_an_array_takes_the_estimators_names():
    forest, X, y = zoo.ESTIMATORS["random_forest"]("regression")
    model = ex.wrap(forest, X.to_numpy(float), y, holdout=(X.to_numpy(float), y))
    assert list(model.features) == list(X.columns)
    np.testing.assert_allclose(model.predict(X), forest.predict(X))


def test_columns_are_found_by_name_and_extra_ones_are_noted():
    forest, X, _ = zoo.ESTIMATORS["random_forest"]("binary")
    frame = mixed_table("binary").iloc[:, ::-1]
    model = ex.wrap(forest, frame, "y", holdout=frame, seed=3)
    np.testing.assert_allclose(model.predict(frame), forest.predict_proba(X)[:, 1])
    assert model.notes == ("Left out colour, which the estimator was not fitted on.",)
    assert (model.provenance["backend"], model.provenance["seed"]) == ("forest", 3)
    assert model.provenance["options"]["n_estimators"] == 12


@pytest.mark.parametrize("shape", ["one column", "two columns", "named columns", "classes"])
def test_what_a_binary_function_may_return(shape):
    X, y = complete("binary")
    logistic = linear_model.LogisticRegression().fit(X, y)
    predict = {
        "one column": lambda rows: logistic.predict_proba(rows)[:, 0],
        "two columns": lambda rows: logistic.predict_proba(rows),
        "named columns": lambda rows: pd.DataFrame(
            logistic.predict_proba(rows)[:, ::-1], columns=["yes", "no"]
        ),
        "classes": logistic.predict,
    }[shape]
    model = ex.wrap(predict, X, y, positive="no")
    expected = (
        logistic.predict(X) == "no" if shape == "classes" else logistic.predict_proba(X)[:, 0]
    )
    np.testing.assert_allclose(model.predict(X), expected)
    assert any("no chances" in note for note in model.notes) == (shape == "classes")


def test_the_estimator_settles_the_task_and_the_classes():
    X, y = complete("multiclass")
    codes = zoo.numbered(y)
    classifier = linear_model.LogisticRegression().fit(X, codes)
    for given in (codes, None):
        assert ex.wrap(classifier, X, given).classes == (0, 1, 2)
        assert ex.wrap(classifier.predict_proba, X, given).classes == (0, 1, 2)
    assert ex.wrap(classifier, X[codes == 0], codes[codes == 0]).task == "multiclass"
    assert ex.wrap(linear_model.Ridge().fit(X, codes > 0), X, codes > 0).task == "regression"


def test_numbered_classes_are_named_only_if_the_data_agree():
    X, y = complete("binary")
    right = ex.wrap(xgboost.XGBClassifier(**zoo.SMALL).fit(X, y == "yes"), X, y)
    assert "read as no and yes" in right.notes[0]
    with pytest.raises(ex.ExplainerError, match="do not suit the order no and yes"):
        ex.wrap(xgboost.XGBClassifier(**zoo.SMALL).fit(X, y == "no"), X, y)


@pytest.mark.parametrize(
    ("estimator", "task", "link", "additive"),
    [
        (linear_model.LinearRegression(), "regression", "identity", True),
        (linear_model.GammaRegressor(), "regression", "log", True),
        (linear_model.TweedieRegressor(power=0), "regression", "identity", True),
        (linear_model.LogisticRegression(), "multiclass", "softmax", True),
        (LinearDiscriminantAnalysis(), "binary", "logit", True),
        (linear_model.SGDClassifier("log_loss", random_state=0), "multiclass", "identity", False),
        (linear_model.RidgeClassifier(), "binary", "identity", False),
        (svm.SVR(), "regression", "identity", False),
    ],
)
def test_links_and_additivity_are_claimed_only_where_true(estimator, task, link, additive):
    X, y = complete(task)
    model = ex.wrap(estimator.fit(X, y), X, y)
    assert (model.link.name, model.get(ADDITIVE) is not None) == (link, additive)


def test_an_exposure_multiplies_a_rate():
    X, y = complete("regression")
    rate = linear_model.PoissonRegressor().fit(X, y)
    given = X.assign(years=np.linspace(1, 2, len(X)))
    model = ex.wrap(rate, given, y, exposure="years")
    np.testing.assert_allclose(model.predict(given), rate.predict(X) * given["years"])
    with pytest.raises(ex.ExplainerError, match="needs a log link"):
        ex.wrap(linear_model.Ridge().fit(X, y), given, y, exposure="years")


def test_rows_with_gaps_are_kept_from_an_estimator_that_cannot_take_them():
    X, y = zoo.numeric("regression")
    whole = X.notna().all(axis=1)
    model = ex.wrap(linear_model.Ridge().fit(X[whole], y[whole]), X, y, holdout=(X, y))
    assert len(model.rows) == len(model.holdout) == whole.sum()
    assert f"Left out {(~whole).sum()} rows of X with a gap" in model.notes[0]
    assert np.array_equal(np.isnan(model.predict(X)), ~whole)
    assert ex.explain(model, "partial_dependence").table["estimate"].notna().all()


def test_a_pipeline_takes_gaps_that_its_rows_lack():
    pipeline, X, y = zoo.ESTIMATORS["linear_pipeline"]("regression")
    model = ex.wrap(pipeline, X.dropna(), y[X.dropna().index])
    np.testing.assert_allclose(model.predict(X), pipeline.predict(X))


def test_only_the_gaps_that_a_pipeline_cannot_fill_cost_rows():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=list("abc"))
    y = X.sum(axis=1)
    X.loc[:9, "a"] = np.nan
    fill = make_column_transformer((SimpleImputer(), ["a"]), remainder="passthrough")
    pipeline = make_pipeline(fill, linear_model.Ridge(alpha=2.0)).fit(X, y)
    gappy = X.assign(c=X["c"].mask(X.index >= 35))
    model = ex.wrap(pipeline, gappy, y)
    assert model.notes == ("Left out 5 rows of X with a gap that the estimator cannot take.",)
    assert model.predict(X) == pytest.approx(pipeline.predict(X))
    assert model.provenance["options"] == {
        "columntransformer__remainder": "passthrough",
        "ridge__alpha": 2.0,
    }
    assert len(predictable(model, ex.Rows.encode(model.schema, gappy))) == 35


def test_scikit_learns_settings_reach_every_thread():
    X, y = complete("regression")
    by_name = make_column_transformer(("passthrough", ["x", "count"]))
    with config_context(transform_output="pandas"):
        pipeline = make_pipeline(StandardScaler(), by_name, svm.SVR()).fit(X, y)
        model = ex.wrap(pipeline, X, y)
        curves = ex.explain(model, "partial_dependence", grid={"x": [1], "count": [2]}, threads=2)
        expected = [pipeline.predict(X.assign(**at)).mean() for at in ({"x": 1}, {"count": 2})]
    assert list(curves.table["estimate"]) == pytest.approx(expected)


def test_a_refit_is_weighted_seeded_and_may_lack_a_class():
    X, y = complete("multiclass")
    weights = np.linspace(0.1, 5, len(X))
    pipeline = make_pipeline(StandardScaler(), linear_model.LogisticRegression())
    model = ex.wrap(
        pipeline.fit(X, y, logisticregression__sample_weight=weights), X, y, weights=weights
    )
    kept = (y != "mid").to_numpy()
    ours = model.require(REFIT)(model.rows.take(kept)).predict(X)
    pipeline.fit(X[kept], y[kept], logisticregression__sample_weight=weights[kept])
    np.testing.assert_allclose(ours, np.insert(pipeline.predict_proba(X), 1, 0, axis=1), atol=1e-9)

    model = ex.wrap(ensemble.RandomForestClassifier(3).fit(X, y), X, y)
    np.testing.assert_array_equal(*(model.require(REFIT)(model.rows).predict(X) for _ in "ab"))


def test_a_frozen_part_rules_out_a_refit():
    X, y = complete("binary")
    frozen = FrozenEstimator(linear_model.LogisticRegression().fit(X, y))
    assert ex.wrap(CalibratedClassifierCV(frozen).fit(X, y), X, y).get(REFIT) is None


def test_a_wrapped_model_can_be_pickled():
    model = ex.wrap(*zoo.ESTIMATORS["xgboost_estimator"]("binary"))
    model.require(TREES)
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.predict(model.data), model.predict(model.data))


def _mistakes():
    X, y = complete("regression")
    two = np.column_stack([y, y])
    ridge = linear_model.Ridge().fit(X, y)
    classes = complete("binary")[1]
    classifier = linear_model.LogisticRegression().fit(X, classes)
    unfitted = [
        linear_model.Ridge(),
        ensemble.RandomForestRegressor(),
        xgboost.XGBRegressor(),
        zoo.lightgbm.LGBMRegressor(),
        make_pipeline(StandardScaler(), linear_model.Ridge()),
    ]
    several = [
        linear_model.Ridge(),
        ensemble.ExtraTreesRegressor(2),
        xgboost.XGBRegressor(**zoo.SMALL),
    ]
    return [
        *(((estimator, X, y), {}, "not fitted") for estimator in unfitted),
        *(((estimator.fit(X, two), X, y), {}, "several targets") for estimator in several),
        ((GridSearchCV(ridge, {}), X, y), {}, "no best estimator"),
        ((linear_model.Ridge, X, y), {}, "is a class"),
        (("forest", X, y), {}, "cannot take a str"),
        ((ridge, X, y[:5]), {}, "one value for each of the 300 rows"),
        ((ridge, X["x"], y), {}, "must be a table"),
        ((ridge, X[:0], y[:0]), {}, "empty"),
        ((ridge, X.drop(columns="x"), y), {}, "lacks the column 'x'"),
        ((ridge, X.to_numpy()[:, :2], y), {}, "4 columns"),
        ((ridge, X.assign(x="text"), y), {}, "could not predict"),
        ((ridge, X, y), {"task": "binary"}, "is a regressor"),
        ((ridge, X, y), {"holdout": X}, "true values"),
        ((classifier, X, classes.str.upper()), {}, "classes are no and yes"),
        ((lambda rows: rows["x"][1:], X, y), {}, "predictions for"),
        ((lambda rows: rows["x"] * np.nan, X, y), {}, "missing or infinite"),
        ((lambda rows: 1.0, X, y), {}, "one prediction for each row"),
        ((lambda rows: rows["absent"], X, y), {}, "KeyError"),
        ((lambda rows: rows["x"], X, classes), {}, "outside 0 to 1"),
        ((lambda rows: rows[["x", "noise"]], X, y), {}, "several targets"),
        ((lambda rows: rows.index * 1.0, X, y), {}, "read the index"),
    ]


def test_each_mistake_gets_a_clear_message():
    for arguments, keywords, message in _mistakes():
        with pytest.raises(ex.ExplainerError, match=message):
            ex.wrap(*arguments, **keywords)


def test_wrapping_a_function_imports_no_model_library():
    script = (
        "import sys, numpy, explainer_core as ex; ex.wrap(lambda X: X[:, 0], numpy.eye(3)); "
        "sys.exit(any(name in sys.modules for name in ('sklearn', 'xgboost', 'lightgbm')))"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
