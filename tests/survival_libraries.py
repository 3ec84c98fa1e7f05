"""lifelines and scikit-survival where they are installed, and otherwise small stand-ins.

Each holds back pandas or scikit-learn, so neither is among the test extras.
"""

import sys
from contextlib import contextmanager
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from sklearn.base import BaseEstimator
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.validation import validate_data


def cox_coefficients(X, times, events, strata):
    X, scale = (X - X.mean(axis=0)) / X.std(axis=0), X.std(axis=0)
    at_risk = (times >= times[events, None]) & (strata == strata[events, None])
    fitted = minimize(
        lambda beta: (np.log(at_risk @ np.exp(X @ beta)) - X[events] @ beta).sum(),
        np.zeros(X.shape[1]),
    )
    return fitted.x / scale


def breslow(times, events, scores, at):
    rises = events / ((times >= times[:, None]) @ np.exp(scores))
    return (times <= at[:, None]) @ rises


class StepFunction:
    def __init__(self, x, y):
        self.x, self.y = x, y

    def __call__(self, x):
        return self.y[(np.searchsorted(self.x, x, "right") - 1).clip(0)]


class FastSurvivalSVM(BaseEstimator):
    __module__ = "sksurv.stand_in"

    def fit(self, X, y):
        X, (events, times) = validate_data(self, X), (y[name] for name in y.dtype.names)
        self.coef_ = cox_coefficients(X, times, events, np.zeros(len(X)))
        self.unique_times_ = np.unique(times)
        self._hazard = breslow(times, events, X @ self.coef_, self.unique_times_)
        return self

    def predict(self, X):
        return validate_data(self, X, reset=False) @ self.coef_


class CoxnetSurvivalAnalysis(FastSurvivalSVM):
    def predict_survival_function(self, X):
        raise ValueError("It was fitted with no baseline.")


class CoxPHSurvivalAnalysis(FastSurvivalSVM):
    def predict_survival_function(self, X):
        hazards = np.outer(np.exp(self.predict(X)), self._hazard)
        return [StepFunction(self.unique_times_, curve) for curve in np.exp(-hazards)]


class RandomSurvivalForest(BaseEstimator):
    """Of one tree, whose nodes hold a hazard and a survival at each time."""

    __module__ = "sksurv.stand_in"

    def __init__(self, n_estimators=1, random_state=None):
        self.n_estimators, self.random_state = n_estimators, random_state

    def fit(self, X, y):
        X, times = validate_data(self, X), y[y.dtype.names[1]]
        self.unique_times_ = np.unique(times)
        self._grown = DecisionTreeRegressor(max_depth=3, random_state=0)
        tree = self._grown.fit(X, times[:, None] > self.unique_times_).tree_
        parts = {name: getattr(tree, name) for name in dir(tree) if name[0] != "_"}
        value = np.concatenate([1 - tree.value, tree.value], axis=2)
        self.estimators_ = [SimpleNamespace(tree_=SimpleNamespace(**parts | {"value": value}))]
        return self

    def apply(self, X):
        return self._grown.apply(validate_data(self, X, reset=False))[:, None]

    def predict(self, X):
        return self.estimators_[0].tree_.value[self.apply(X)[:, 0], :, 0].sum(axis=1)

    def predict_survival_function(self, X):
        curves = self._grown.predict(validate_data(self, X, reset=False))
        return [StepFunction(self.unique_times_, curve) for curve in curves]


class BaseFitter:
    pass


class KaplanMeierFitter(BaseFitter):
    def predict(self, times):
        return np.ones(len(times))


class RegressionFitter(BaseFitter):
    pass


class CoxPHFitter(RegressionFitter):
    strata = None

    def fit(self, df, duration_col, event_col=None, strata=None, formula=None, entry_col=None):
        self.duration_col, self.event_col, self.entry_col = duration_col, event_col, entry_col
        self.strata, self.formula = strata or self.strata, formula
        names = [name for name in df if name not in (duration_col, event_col, entry_col)]
        names = [name for name in names if name != self.strata]
        self.regressors = SimpleNamespace(mappings={"beta_": names})
        times, groups = df[duration_col].to_numpy(), self._groups(df)
        events = df[event_col].to_numpy(bool) if event_col else np.ones(len(df), dtype=bool)
        beta = cox_coefficients(df[names].to_numpy(float), times, events, groups)
        self.params_, self.timeline = pd.Series(beta, names), np.unique(times)
        scores = self.predict_log_partial_hazard(df).to_numpy()
        self._hazards = {
            group: breslow(
                *(own[groups == group] for own in (times, events, scores)), self.timeline
            )
            for group in set(groups)
        }
        return self

    def predict_log_partial_hazard(self, X):
        return X[self.params_.index].astype(float) @ self.params_

    def predict_survival_function(self, X, times):
        parts = []
        for group, part in X.groupby(self._groups(X)):
            baseline = np.interp(times, self.timeline, self._hazards[group])
            hazards = np.outer(baseline, np.exp(self.predict_log_partial_hazard(part)))
            parts.append(pd.DataFrame(np.exp(-hazards), times, part.index))
        return pd.concat(parts, axis=1)

    def _groups(self, X):
        return X[self.strata].to_numpy() if self.strata else np.zeros(len(X))


@contextmanager
def lifelines_library():
    if find_spec("lifelines"):
        yield __import__("lifelines")
    else:
        sys.modules["lifelines.fitters"] = sys.modules[__name__]
        yield sys.modules[__name__]
        del sys.modules["lifelines.fitters"]


def sksurv_library():
    if not find_spec("sksurv"):
        return sys.modules[__name__]
    from sksurv import ensemble, linear_model, svm

    return SimpleNamespace(**vars(ensemble) | vars(linear_model) | vars(svm))
