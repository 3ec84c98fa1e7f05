"""Every kind of fitted or wrapped model, built on `mixed_table` for any task.

`build(kind, task)` gives the model. `ESTIMATORS[kind](task)` gives the user's own object, with the
X and y that it was fitted on.
"""

from functools import cache, partial

import lightgbm
import numpy as np
import xgboost
from sklearn import ensemble, linear_model, neighbors, svm, tree
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import explainer_core as ex
from tests.support import mixed_table

TASKS = ("regression", "binary", "multiclass")
SMALL = {"n_estimators": 12, "max_depth": 4, "random_state": 0}
QUIET = {"n_jobs": 1, "verbose": -1}


def learner(module, family, task, **settings):
    role = "Regressor" if task == "regression" else "Classifier"
    return getattr(module, family + role)(**settings)


def raw(task):
    """Text categories, booleans and gaps, as a pipeline takes them."""
    frame = mixed_table(task)
    return frame.drop(columns="y"), frame["y"]


def typed(task):
    """With pandas categories, for libraries that split on them."""
    X, y = raw(task)
    return X.astype({"colour": "category"}), y


def numeric(task, gaps=True):
    X, y = raw(task)
    X = X.drop(columns="colour")
    return X if gaps else X.fillna(0.0), y


def numbered(y):
    """Classes as 0, 1, ... in sorted order, which is all that XGBoost takes."""
    return y if y.dtype == float else np.unique(y, return_inverse=True)[1]


def encoding(**settings):
    return make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["colour"]),
        (make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()), ["noise", "x"]),
        remainder="passthrough",
        **settings,
    )


def _plain(module, family, data, **settings):
    def fitted(task):
        X, y = data(task)
        target = numbered(y) if module is xgboost else y
        return learner(module, family, task, **settings).fit(X, target), X, y

    return fitted


def _piped(last, *steps, sparse=False):
    def fitted(task):
        X, y = raw(task)
        final = last(task)
        pipeline = make_pipeline(
            encoding(sparse_threshold=float(sparse)), *(step() for step in steps), final
        )
        return pipeline.fit(X, numbered(y) if isinstance(final, xgboost.XGBModel) else y), X, y

    return fitted


def _xgboost_booster(task):
    X, y = typed(task)
    settings = {
        "regression": {},
        "binary": {"objective": "binary:logistic"},
        "multiclass": {"objective": "multi:softprob", "num_class": 3},
    }[task]
    matrix = xgboost.DMatrix(X, numbered(y), enable_categorical=True)
    return xgboost.train({"max_depth": 4, "nthread": 1, **settings}, matrix, 12), X, y


def _lightgbm_booster(task):
    X, y = typed(task)
    settings = {"objective": task, "num_class": 3 if task == "multiclass" else 1, **QUIET}
    return lightgbm.train(settings, lightgbm.Dataset(X, numbered(y)), 12), X, y


def _search(task):
    pipeline, X, y = ESTIMATORS["forest_pipeline"](task)
    grid = {f"{pipeline.steps[-1][0]}__max_depth": [2, 4]}
    return GridSearchCV(pipeline, grid, cv=2).fit(X, y), X, y


def _function(task):
    pipeline, X, y = ESTIMATORS["linear_pipeline"](task)
    predict = pipeline.predict if task == "regression" else pipeline.predict_proba
    return (lambda frame: predict(frame)), X, y


def _array_forest(task):
    X, y = numeric(task)
    X = X.to_numpy(dtype=float)
    return _forest(task).fit(X, y), X, y.to_numpy()


def _linear(task):
    return linear_model.Ridge() if task == "regression" else linear_model.LogisticRegression()


_forest = partial(learner, ensemble, "RandomForest", **SMALL)
_complete = partial(numeric, gaps=False)

ESTIMATORS = {
    "random_forest": _plain(ensemble, "RandomForest", numeric, **SMALL),
    "array_forest": _array_forest,
    "extra_trees": _plain(ensemble, "ExtraTrees", numeric, **SMALL),
    "single_tree": _plain(tree, "DecisionTree", numeric, max_depth=4, random_state=0),
    "gradient_boosting": _plain(ensemble, "GradientBoosting", _complete, **SMALL),
    "hist_gradient_boosting": _plain(ensemble, "HistGradientBoosting", typed, max_iter=12),
    "xgboost_estimator": _plain(xgboost, "XGB", typed, enable_categorical=True, n_jobs=1, **SMALL),
    "xgboost_booster": _xgboost_booster,
    "lightgbm_estimator": _plain(lightgbm, "LGBM", typed, **SMALL, **QUIET),
    "lightgbm_booster": _lightgbm_booster,
    "forest_pipeline": _piped(_forest),
    "sparse_xgboost_pipeline": _piped(
        partial(learner, xgboost, "XGB", n_jobs=1, **SMALL), sparse=True
    ),
    "search": _search,
    "mixing_pipeline": _piped(_forest, partial(PCA, 4)),
    "linear_pipeline": _piped(_linear),
    "svm_pipeline": _piped(lambda task: svm.SVR() if task == "regression" else svm.SVC()),
    "neighbours": _plain(neighbors, "KNeighbors", _complete),
    "function": _function,
}
FITTED = {"forest": {"n_trees": 20}, "xgboost": {"n_trees": 12}}
KINDS = (*FITTED, *ESTIMATORS)

WITHOUT_TREES = ("mixing_pipeline", "linear_pipeline", "svm_pipeline", "neighbours", "function")
WITH_OUT_OF_BAG = ("forest", "random_forest", "array_forest", "forest_pipeline", "search")


@cache
def build(kind, task):
    if kind in FITTED:
        return ex.fit(kind, mixed_table(task), target="y", **FITTED[kind])
    return ex.wrap(*ESTIMATORS[kind](task), label=kind)
