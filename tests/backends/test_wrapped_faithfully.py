"""A wrapped model, and each refit of it, is the model that the user gave."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import sklearn
import xgboost
from numpy.testing import assert_allclose
from scipy import sparse, special
from sklearn import ensemble, linear_model, metrics, model_selection
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.datasets import load_diabetes
from sklearn.feature_selection import RFE
from sklearn.impute import SimpleImputer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import explainer_core as ex
from explainer_core.plugin import REFIT, TREES

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(400, 3)), columns=["a", "b", "c c"])
Y = (X.a + 0.5 * X.b + RNG.normal(size=400)).to_numpy()
RARE, YEARS = (Y > 1.5) * 1, RNG.uniform(0.2, 1, 400)
COUNTS = RNG.poisson(YEARS * np.exp(X.a / 2 - 1))
SMALL = {"n_estimators": 15, "n_jobs": 1}
LIGHT = {**SMALL, "verbose": -1}


@pytest.mark.parametrize("steps", [[], [StandardScaler()]])
@pytest.mark.parametrize("positive", [None, 0, 1])
def test_xgboost_takes_its_offset_in_place_of_its_base_score(steps, positive):
    if positive is None:
        last, y = xgboost.XGBRegressor(objective="count:poisson", **SMALL), COUNTS
    else:
        last, y = xgboost.XGBClassifier(**SMALL), RARE
    own = make_pipeline(*steps, last)
    own.fit(X, y, **{f"{own.steps[-1][0]}__base_margin": np.log(YEARS)})
    model = ex.wrap(own, X.assign(years=YEARS), y, exposure="years", positive=positive)
    predict = own.predict if positive is None else own.predict_proba
    right = predict(X, base_margin=np.log(YEARS))
    assert_allclose(
        model.predict(model.data), right if positive is None else right[:, positive], rtol=1e-4
    )
    link = model.require(TREES).predict(model.rows.X)[:, 0] + model.rows.offset
    assert_allclose(link, model.predict(model.data, "link"), atol=1e-4)


def test_other_offsets_are_right_or_refused():
    own = lightgbm.LGBMClassifier(**LIGHT).fit(X, RARE, init_score=YEARS)
    model = ex.wrap(own, X, RARE, offset=YEARS, positive=0)
    assert_allclose(
        model.predict(model.data), special.expit(-own.predict(X, raw_score=True) - YEARS)
    )
    hidden = TransformedTargetRegressor(xgboost.XGBRegressor(**SMALL)).fit(X, Y, base_margin=YEARS)
    with pytest.raises(ex.ExplainerError, match="offset cannot be added"):
        ex.wrap(hidden, X, Y, offset=YEARS)


def test_a_booster_that_predicts_in_its_own_way_is_caught():
    class Doubled(ensemble.GradientBoostingClassifier):
        def predict_proba(self, X):
            return super().predict_proba(X) ** 2

    own = Doubled(n_estimators=5).fit(X, RARE)
    assert_allclose(ex.wrap(own, X, RARE).predict(X), own.predict_proba(X)[:, 1])


class Scorecard(BaseEstimator):
    def fit(self, X, y):
        self.inner_ = linear_model.LogisticRegression().fit(X, y)
        return self

    def predict(self, X):
        return self.inner_.predict(X)

    def predict_proba(self, X):
        return self.inner_.predict_proba(X)


@pytest.mark.parametrize("own", [Scorecard(), make_pipeline(StandardScaler(), Scorecard())])
def test_chances_are_used_wherever_there_are_any(own):
    model = ex.wrap(own.fit(X, RARE), X, RARE)
    assert_allclose(model.predict(X), own.predict_proba(X)[:, 1])
    assert model.get(REFIT)


class Cautious(linear_model.LogisticRegression):
    def predict(self, X):
        return self.classes_[
            (self.predict_proba(X) * np.arange(1, len(self.classes_) + 1)).argmax(axis=1)
        ]


@pytest.mark.parametrize(
    ("own", "y", "positive"),
    [
        (
            model_selection.FixedThresholdClassifier(
                linear_model.LogisticRegression(), threshold=0.1
            ),
            RARE,
            None,
        ),
        (model_selection.TunedThresholdClassifierCV(linear_model.LogisticRegression()), RARE, 0),
        (KNeighborsClassifier(2), RARE, None),
        (ensemble.RandomForestClassifier(4, random_state=0), np.digitize(Y, [-1, 1]), None),
        (Cautious(), np.digitize(Y, [-1, 1]), None),
    ],
)
def test_classes_are_the_estimators_own(own, y, positive):
    own.fit(X[:200], y[:200])
    model = ex.wrap(own, X[:200], y[:200], holdout=(X[200:], y[200:]), positive=positive)
    given = own.predict(X[200:])
    assert list(model.predict_table(X[200:])["predicted"]) == list(given)
    assert list(
        ex.explain(model, "predictions", out_of_bag=False).table.groupby("row")["predicted"].first()
    ) == list(map(str, given))
    error = 1 - metrics.accuracy_score(y[200:], given)
    assert ex.explain(model, "performance", out_of_bag=False).table["estimate"][0] == pytest.approx(
        error
    )
    baseline = ex.explain(model, "vimp", data=X[200:].assign(target=y[200:])).details["baseline"]
    assert baseline == pytest.approx(error, abs=0.011)


@pytest.mark.parametrize(
    ("own", "aim"),
    [
        (xgboost.XGBRegressor(objective="survival:cox", **SMALL), "relative hazard"),
        (
            xgboost.XGBRegressor(objective="reg:quantileerror", quantile_alpha=0.9, **SMALL),
            "90% quantile",
        ),
        (
            make_pipeline(
                StandardScaler(), lightgbm.LGBMRegressor(objective="quantile", alpha=0.2, **LIGHT)
            ),
            "20% quantile",
        ),
        (TransformedTargetRegressor(linear_model.QuantileRegressor(quantile=0.8)), "80% quantile"),
        (ensemble.GradientBoostingRegressor(loss="quantile", n_estimators=5), "90% quantile"),
    ],
)
def test_what_is_not_a_mean_is_not_scored_as_one(own, aim):
    model = ex.wrap(own.fit(X, Y), X, Y)
    for method in ("performance", "vimp", "predictions"):
        with pytest.raises(ex.NotApplicable, match=aim):
            ex.explain(model, method)
    assert aim in ex.explain(model, "partial_dependence", features=["a"]).details["axis"]
    assert not ex.report(model).failures


@pytest.mark.parametrize(
    "own",
    [
        xgboost.XGBRegressor(missing=-999, **SMALL),
        TransformedTargetRegressor(xgboost.XGBRegressor(missing=-999, **SMALL)),
        make_pipeline(SimpleImputer(missing_values=-999, add_indicator=True), linear_model.Ridge()),
        make_pipeline(
            make_column_transformer((StandardScaler(), ["b"]), remainder="passthrough"),
            xgboost.XGBRegressor(missing=-999, **SMALL),
        ),
    ],
)
def test_a_code_for_gaps_is_shown_as_missing(own):
    coded = X.assign(a=X.a.mask(X.index % 5 == 0, -999))
    table = ex.explain(
        ex.wrap(own.fit(coded, Y), coded, Y), "partial_dependence", features=["a"]
    ).table
    assert table["value"].min() > -10 and table["level"].iloc[-1] == "(missing)"
    assert table["estimate"].iloc[-1] == pytest.approx(
        own.predict(X.assign(a=-999.0)).mean(), abs=1e-5
    )


def test_stored_zeros_are_zeros_and_absent_cells_are_gaps():
    matrix = sparse.csr_matrix(X.where(X > -0.5, 0).to_numpy())
    matrix.data[matrix.data < 0.3] = 0
    own = xgboost.XGBRegressor(**SMALL).fit(matrix, Y)
    model = ex.wrap(own, matrix, Y, holdout=(matrix[:50], Y[:50]))
    assert_allclose(model.predict(matrix), own.predict(matrix), atol=1e-5)
    assert_allclose(
        ex.explain(model, "predictions").table["estimate"], own.predict(matrix[:50]), atol=1e-5
    )
    table = ex.explain(model, "variable_dependence", data=matrix, features=["0"]).table
    assert_allclose(table["estimate"], own.predict(matrix), atol=1e-5)


@pytest.mark.parametrize(
    "own",
    [
        CalibratedClassifierCV(lightgbm.LGBMClassifier(**LIGHT), cv=2),
        OneVsRestClassifier(lightgbm.LGBMClassifier(**LIGHT)),
        TransformedTargetRegressor(lightgbm.LGBMRegressor(**LIGHT)),
    ],
)
def test_lightgbm_keeps_spaces_inside_other_estimators(own):
    assert list(ex.wrap(own.fit(X, RARE), X, RARE).features) == list(X)


WEIGHTS = np.where(X.b > 0, 50.0, 1.0)
TWISTED = np.where(X.b > 0, X.a, -X.a)
CODES = X.assign(b=np.arange(400) % 20)
BY_CODE = RNG.normal(size=20)[CODES.b]


@pytest.mark.parametrize(
    ("own", "rows", "y", "how"),
    [
        (TransformedTargetRegressor(linear_model.Ridge()), X, TWISTED, {"sample_weight": WEIGHTS}),
        (
            TransformedTargetRegressor(make_pipeline(StandardScaler(), linear_model.Ridge())),
            X,
            TWISTED,
            {"ridge__sample_weight": WEIGHTS},
        ),
        (
            lightgbm.LGBMRegressor(num_leaves=4, min_data_per_group=5, **LIGHT),
            CODES,
            BY_CODE,
            {"categorical_feature": ["b"]},
        ),
        (lightgbm.LGBMRegressor(num_iterations=7, **LIGHT), X, Y, {}),
    ],
)
def test_a_refit_keeps_what_the_fit_had(own, rows, y, how):
    assert_refits_alike(own, rows, y, how)


def test_a_refit_keeps_a_sampler():
    imblearn = pytest.importorskip("imblearn")
    steps = imblearn.over_sampling.SMOTE(random_state=0), linear_model.LogisticRegression()
    assert_refits_alike(imblearn.pipeline.make_pipeline(*steps), X, RARE, {})


def assert_refits_alike(own, rows, y, how):
    weighted = any("weight" in name for name in how)
    model = ex.wrap(own.fit(rows, y, **how), rows, y, weights=WEIGHTS if weighted else None)
    ours = model.require(REFIT)(model.rows.take(slice(300))).predict(rows)
    own.fit(rows[:300], y[:300], **{k: v[:300] for k, v in how.items()})
    right = own.predict(rows) if model.task == "regression" else own.predict_proba(rows)[:, 1]
    assert_allclose(ours, right, atol=1e-8)


def test_weights_travel_by_metadata_routing():
    with sklearn.config_context(enable_metadata_routing=True):
        steps = (
            StandardScaler().set_fit_request(sample_weight=False),
            linear_model.Ridge().set_fit_request(sample_weight=True),
        )
        own = make_pipeline(*steps).fit(X, TWISTED, sample_weight=WEIGHTS)
    model = ex.wrap(own, X, TWISTED, weights=WEIGHTS)
    assert_allclose(model.require(REFIT)(model.rows).predict(X), own.predict(X))


def test_a_refit_that_is_another_model_is_declined(tmp_path):
    xgboost.XGBRegressor(max_depth=1, learning_rate=0.05, **SMALL).fit(X, Y).save_model(
        tmp_path / "m.json"
    )
    (restored := xgboost.XGBRegressor()).load_model(tmp_path / "m.json")
    hidden = ensemble.RandomForestRegressor(30, max_depth=2).fit(X, TWISTED, sample_weight=WEIGHTS)
    honest = ex.wrap(linear_model.Ridge().fit(X, Y), X, Y)
    board = ex.leaderboard([honest, ex.wrap(restored, X, Y)])
    assert (
        list(board.tables["scores"]["model"]) == ["Ridge"]
        and "predicts otherwise" in board.notes[0]
    )
    assert ex.wrap(hidden, X, TWISTED).get(REFIT) is None


@pytest.mark.parametrize(
    "make",
    [
        lambda: ensemble.RandomForestRegressor(8),
        lambda: linear_model.SGDRegressor(),
        lambda: ensemble.GradientBoostingRegressor(n_estimators=10, subsample=0.5),
    ],
)
def test_a_fits_own_randomness_is_allowed_for(make):
    np.random.seed(0)
    assert all(ex.wrap(make().fit(X, Y), X, Y).get(REFIT) for _ in range(10))


def curved():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 4)), columns=list("abcd"))
    return X, 2 * X["a"] + X["b"] ** 2 + rng.normal(size=400)


def test_xgboosts_forest_is_refitted_whole():
    X, y = curved()
    model = ex.wrap(xgboost.XGBRFRegressor(n_estimators=30, random_state=0).fit(X, y), X, y)
    assert_allclose(model.require(REFIT)(model.rows).predict(X), model.predict(X), atol=1e-5)


@pytest.mark.parametrize(
    "estimator",
    [
        linear_model.SGDClassifier(loss="log_loss", random_state=1),
        ensemble.RandomForestClassifier(10, random_state=0),
        xgboost.XGBClassifier(subsample=0.5, random_state=0),
    ],
)
def test_noise_does_not_hide_forgotten_weights(estimator):
    X, y = curved()
    y = (y > 2.5).astype(int)
    assert ex.wrap(estimator.fit(X, y), X, y).get(REFIT) is not None
    model = ex.wrap(estimator.fit(X, y, sample_weight=1 + 4 * y), X, y)
    # Trees that learn every row by heart are much the same model with or without the weights.
    if (refit := model.get(REFIT)) is not None:
        assert abs(refit(model.rows).predict(X).mean() - model.predict(X).mean()) < 0.02


def test_a_rare_random_choice_is_not_taken_for_other_rows():
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    for seed in range(20):
        folds = model_selection.KFold(5, shuffle=True, random_state=seed)
        fitted = linear_model.RidgeCV([0.001, 0.01, 0.1, 1], cv=folds).fit(X, y)
        folds.random_state = None
        assert ex.wrap(fitted, X, y).get(REFIT) is not None, seed


@pytest.mark.parametrize(
    "around",
    [
        lambda one: ensemble.BaggingRegressor(one, 2),
        lambda one: ensemble.VotingRegressor([("a", one)]),
        RFE,
    ],
)
def test_an_ensemble_keeps_its_members_aim_and_code_for_gaps(around):
    X, y = curved()
    upper = ensemble.GradientBoostingRegressor(loss="quantile", alpha=0.95, n_estimators=5)
    with pytest.raises(ex.NotApplicable, match="95% quantile"):
        ex.explain(ex.wrap(around(upper).fit(X, y), X, y), "performance")
    X.loc[:50, "a"] = -999
    model = ex.wrap(around(xgboost.XGBRegressor(n_estimators=3, missing=-999)).fit(X, y), X, y)
    assert ex.explain(model, "partial_dependence", features=["a"]).table["value"].min() > -9
