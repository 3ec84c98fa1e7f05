"""Pipelines keep their trees where each step works column by column, and only there."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn import ensemble, linear_model, preprocessing
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer as columns
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import explainer_core as ex
from explainer_core.plugin import ADDITIVE, OUT_OF_BAG, TREES
from tests import model_zoo as zoo
from tests.support import opaque
from tests.versions import needs

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")


def forest():
    return ensemble.RandomForestRegressor(**zoo.SMALL)


class Typing(TransformerMixin, BaseEstimator):
    """A user's own step, which learns nothing and names nothing."""

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X.astype({"colour": "category"}).assign(x=X["x"] ** 3)


PER_COLUMN = {
    "nested": lambda: make_pipeline(
        columns(
            (zoo.encoding(), ["colour", "noise", "x", "flag"]),
            (preprocessing.KBinsDiscretizer(3, strategy="uniform"), ["count"]),
        ),
        make_pipeline(preprocessing.MaxAbsScaler(), forest()),
    ),
    "selection": lambda: make_pipeline(zoo.encoding(), SelectKBest(f_regression, k=3), forest()),
    "pandas output": lambda: make_pipeline(
        columns(
            (OneHotEncoder(sparse_output=False, drop="first"), ["colour"]), remainder="passthrough"
        ).set_output(transform="pandas"),
        "passthrough",
        ensemble.HistGradientBoostingRegressor(max_iter=8),
    ),
    "sparse lightgbm": lambda: make_pipeline(
        zoo.encoding(sparse_threshold=1), lightgbm.LGBMRegressor(**zoo.SMALL, **zoo.QUIET)
    ),
    "own step": lambda: make_pipeline(
        Typing(), xgboost.XGBRegressor(enable_categorical=True, n_jobs=1, **zoo.SMALL)
    ),
    "search inside": lambda: make_pipeline(
        zoo.encoding(), GridSearchCV(forest(), {"max_depth": [2, 3]}, cv=2)
    ),
}


@pytest.mark.parametrize("name", PER_COLUMN)
def test_the_fast_path_equals_the_pipelines_own_predictions(name):
    if name == "own step":
        needs("xgboost", "3.1", "a level's code depends on the other rows")
    X, y = zoo.raw("regression")
    pipeline = PER_COLUMN[name]().fit(X, y)
    model = ex.wrap(pipeline, X, y)
    assert model.require(TREES).source.max() < 5
    fast, plain = (
        ex.explain(m, "partial_dependence", grid=4).table for m in (model, opaque(model))
    )
    np.testing.assert_allclose(fast["estimate"], plain["estimate"], 1e-6)
    red = fast.loc[fast["level"] == "red", "estimate"].item()
    assert red == pytest.approx(pipeline.predict(X.assign(colour="red")).mean())


def test_dummies_and_indicators_count_towards_their_own_column():
    pipeline, X, y = zoo.ESTIMATORS["forest_pipeline"]("regression")
    expected = ["colour"] * 4 + ["noise", "x", "noise", "count", "flag"]
    # The second lacks gaps and a level, so those inputs can be traced by name alone.
    for given in (X, X.dropna().query("colour != 'red'")):
        model = ex.wrap(pipeline, given, y[given.index])
        assert [model.schema.names[at] for at in model.require(TREES).source] == expected


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        (preprocessing.PolynomialFeatures(), "mixes"),
        (preprocessing.Normalizer(), "mixes"),
        (FunctionTransformer(lambda Z: Z - Z.mean(axis=0)), "other rows"),
    ],
)
def test_steps_that_mix_go_through_predict(step, reason):
    X, y = zoo.raw("regression")
    pipeline = make_pipeline(zoo.encoding(), step, forest()).fit(X, y)
    model = ex.wrap(pipeline, X, y)
    np.testing.assert_allclose(model.predict(X), pipeline.predict(X))
    for capability in (TREES, OUT_OF_BAG):
        with pytest.raises(ex.NotApplicable, match=reason):
            model.require(capability)


def test_mixing_is_found_behind_gaps_and_constants():
    X, y = zoo.numeric("regression")
    imputing = make_pipeline(KNNImputer(), forest()).fit(X, y)
    for given in (X, X.dropna()):
        assert ex.wrap(imputing, given).get(TREES) is None
    product = FunctionTransformer(lambda frame: frame.assign(x=frame["x"] * frame["count"]))
    assert (
        ex.wrap(make_pipeline(product, forest()).fit(X, y), X.assign(count=2), y).get(TREES) is None
    )


def test_a_very_wide_pipeline_still_predicts():
    X = pd.DataFrame({"text": [f"w{n}a w{n}b w{n}c" for n in range(700)], "x": np.arange(700.0)})
    steps = columns((CountVectorizer(), "text"), remainder="passthrough")
    pipeline = make_pipeline(steps, forest()).fit(X, X["x"])
    model = ex.wrap(pipeline, X)
    np.testing.assert_allclose(model.predict(X), pipeline.predict(X))
    with pytest.raises(ex.NotApplicable, match="2,101 columns"):
        model.require(TREES)


def test_a_subclass_with_its_own_predict_is_followed():
    class Rounded(Pipeline):
        def predict(self, X):
            return super().predict(X).round()

    X, y = zoo.raw("regression")
    pipeline = Rounded([("encode", zoo.encoding()), ("forest", forest())]).fit(X, y)
    np.testing.assert_allclose(ex.wrap(pipeline, X, y).predict(X), pipeline.predict(X))


def test_a_linear_pipeline_is_additive_unless_it_makes_products():
    X, y = zoo.raw("binary")
    model = zoo.build("linear_pipeline", "binary")
    assert (model.link.name, model.get(ADDITIVE)) == ("logit", frozenset(range(5)))
    products = preprocessing.PolynomialFeatures()
    pipeline = make_pipeline(
        zoo.encoding(), products, linear_model.LogisticRegression(max_iter=999)
    )
    assert ex.wrap(pipeline.fit(X, y), X, y).get(ADDITIVE) is None


def test_unseen_levels_are_served_or_refused_as_the_pipeline_does():
    pipeline, X, y = zoo.ESTIMATORS["forest_pipeline"]("regression")
    new = X.assign(colour="violet")
    model = ex.wrap(pipeline, X, y)
    np.testing.assert_allclose(model.predict(new), pipeline.predict(new))
    table = ex.explain(model, "partial_dependence", features="colour", data=new).table
    violet = table.loc[table["level"] == "violet", "estimate"].item()
    assert violet == pytest.approx(pipeline.predict(new).mean())
    assert "violet" in ex.wrap(pipeline, X, y, holdout=(new, y)).features["colour"].levels

    strict = make_pipeline(
        columns((OneHotEncoder(), ["colour"]), remainder="passthrough"), forest()
    )
    with pytest.raises(ex.ExplainerError, match="'colour' holds 'violet'"):
        ex.wrap(strict.fit(X, y), X, y).predict(new)
    some = X.assign(colour=X["colour"].astype(object).mask(np.arange(len(X)) < 3, "violet"))
    model = ex.wrap(strict, X, y, holdout=(some, y))
    assert len(model.holdout) == len(X) - 3 and "a level of colour" in " ".join(model.notes)


@pytest.mark.parametrize("gap", [None, np.nan])
def test_gaps_reach_the_pipeline_as_the_user_spells_them(gap):
    X = pd.DataFrame({"kind": pd.Series(["a", "b", gap, "a"] * 10, dtype=object)})
    y = [1.0, 2.0, 9.0, 1.0] * 10
    steps = SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore")
    pipeline = make_pipeline(*steps[gap is None :], forest()).fit(X, y)
    np.testing.assert_allclose(ex.wrap(pipeline, X, y).predict(X), pipeline.predict(X))


def test_numbers_that_are_encoded_count_as_levels():
    X = pd.DataFrame({"x": np.arange(60.0), "grade": np.tile([0.5, 2.0, 9.0], 20)})
    encode = make_pipeline(SimpleImputer(), OneHotEncoder())
    pipeline = make_pipeline(columns((encode, ["grade"]), remainder="passthrough"), forest())
    model = ex.wrap(pipeline.fit(X, X["grade"] * 100), X)
    assert [feature.is_category for feature in model.features.values()] == [False, True]
    assert model.get(TREES) is not None
    table = ex.explain(model, "partial_dependence", features="grade").table
    assert dict(zip(table["level"], table["estimate"], strict=True)) == {
        "0.5": 50,
        "2": 200,
        "9": 900,
    }
