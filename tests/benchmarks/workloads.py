"""The benchmark's tables and models. They are made once a run, and both sides read the same."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd

from tests.support import table


def friedman(n_rows, n_columns=20, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.random((n_rows, n_columns))).add_prefix("x")
    signal = 10 * np.sin(np.pi * X.x0 * X.x1) + 20 * (X.x2 - 0.5) ** 2 + 10 * X.x3 + 5 * X.x4
    return X.assign(y=signal + rng.normal(size=n_rows))


def in_classes(frame, count):
    return frame.assign(y="c" + pd.qcut(frame["y"], count, labels=False).astype(str))


def in_time(frame):
    """The target as a log hazard, with about a third of the times censored."""
    rng, risk = np.random.default_rng(4), (frame["y"] - frame["y"].mean()) / frame["y"].std()
    times, ends = rng.exponential(np.exp(-risk)), rng.exponential(2.2, len(frame))
    return frame.assign(y=np.ceil(1000 * np.minimum(times, ends)), event=1 * (times <= ends))


def linear(n_columns, logistic=False):
    rng = np.random.default_rng(1)
    X = pd.DataFrame(rng.normal(size=(1000, n_columns)) + 0.5 * rng.normal(size=(1000, 1)))
    signal = X.iloc[:, :5] @ [0.8, -0.5, 0.3, 0.15, 0.08]
    y = (signal + rng.logistic(size=1000) > 0) * 1 if logistic else signal + rng.normal(size=1000)
    return X.add_prefix("x").assign(y=y)


def additive():
    rng = np.random.default_rng(2)
    X = pd.DataFrame(rng.random((100_000, 6))).add_prefix("x")
    signal = 2 * np.sin(np.pi * X.x0) + np.exp(2 * X.x1) + np.sin(7 * X.x2) + 4 * (X.x3 - 0.5) ** 2
    return X.assign(y=signal + X.x4 + rng.normal(size=len(X)))


def counts_at_sites():
    rng = np.random.default_rng(3)
    X, site = pd.DataFrame(rng.random((20_000, 3))).add_prefix("x"), rng.integers(200, size=20_000)
    signal = np.sin(3 * X.x0) * np.cos(4 * X.x1) + np.sin(6 * X.x2) / 2
    mu = np.exp(1 + signal + rng.normal(0, 0.5, 200)[site])
    return X.assign(site=[f"s{code}" for code in site], y=rng.negative_binomial(2, 2 / (2 + mu)))


TABLES = {
    "small": lambda: table("boston").rename(columns={"medv": "y"}),
    "boosted": lambda: friedman(100_000),
    "deep": lambda: friedman(20_000),
    "medium": lambda: friedman(10_000),
    "medium2": lambda: in_classes(friedman(10_000), 2),
    "medium5": lambda: in_classes(friedman(10_000), 5),
    "timed": lambda: in_time(friedman(10_000)),
    "long": lambda: friedman(100_000),
    "million": lambda: friedman(1_000_000, 30).round(4),
    "iris": lambda: table("iris").rename(columns={"Species": "y"}),
    "credit": lambda: table("credit").rename(columns={"Status": "y"}),
    "gaussian": lambda: linear(12),
    "gaussian20": lambda: linear(20),
    "logistic": lambda: linear(12, logistic=True),
    "additive": additive,
    "sites": counts_at_sites,
    "sat": lambda: table("sat")[["Spend", "PrcntTake", "SATT"]].rename(columns={"SATT": "y"}),
}


def data_file(folder, name):
    path = Path(folder) / f"{name}.csv"
    if not path.exists():
        TABLES[name]().to_csv(path, index=False)
    return path


def load(folder, name):
    return pd.read_csv(data_file(folder, name))


def fitted(folder, name):
    """The library's own model of a workload, with its features and target."""
    frame, path = load(folder, name), Path(folder) / f"{name}.pickle"
    X, y = frame.drop(columns="y").astype(float), frame["y"]
    if not path.exists():
        path.write_bytes(pickle.dumps(_estimator(name).fit(X, y)))
    return pickle.loads(path.read_bytes()), X, y


def grids(X):
    return {name: np.quantile(X[name], np.linspace(0.02, 0.98, 25)) for name in X}


def _estimator(name):
    if name == "boosted":
        from xgboost import XGBRegressor

        return XGBRegressor(n_estimators=300, max_depth=6, learning_rate=0.1, random_state=0)
    from sklearn.ensemble import RandomForestRegressor

    settings = {
        "small": {"n_estimators": 1000, "max_features": 5, "min_samples_split": 6},
        "deep": {"n_estimators": 100, "min_samples_leaf": 5},
    }
    return RandomForestRegressor(random_state=0, n_jobs=-1, **settings[name])
