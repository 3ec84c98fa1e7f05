"""The metrics of a number, and the further ones of a count."""

import attrs
import numpy as np
import pandas as pd

from explainer_core.base.words import numbers_apart, percent
from explainer_core.data.feature import Feature
from explainer_core.data.losses import poisson_deviance
from explainer_core.data.metrics import Metrics, Predicted, Scores, Tally, likely, ratio_influence


class NumberMetrics(Metrics):
    def tally(self, rows: Predicted) -> Tally:
        # The model's misses, and those of always guessing the mean.
        misses = np.stack([rows.predictions[:, 0] - rows.y, rows.mean - rows.y])
        return {"squared": misses**2 @ rows.weights, "absolute": abs(misses) @ rows.weights}

    def scores(self, tally: Tally, target: Feature) -> Scores:
        count, notes = tally["rows"], []
        mse = tally["squared"] / tally["weight"]
        unexplained = mse / mse[1] if mse[1] > 0 else np.full(2, np.nan)
        metrics = {
            "mse": mse,
            "rmse": np.sqrt(mse),
            "mae": tally["absolute"] / tally["weight"],
            "r2": 1 - unexplained,
            "variance_explained": 100 * (1 - unexplained * (count - 1) / count),
        }
        if np.isnan(unexplained[0]):
            notes.append(f"{target.name} is the same in every row scored, so r2 is undefined.")
        return Scores(metrics, "rmse", notes)

    def influences(self, rows: Predicted) -> dict[str, np.ndarray]:
        misses = rows.predictions[:, 0] - rows.y
        r2 = ratio_influence(rows, misses**2, (rows.y - rows.mean) ** 2)
        return {
            "mse": misses**2,
            "rmse": misses**2 / (2 * np.sqrt(rows.average(misses**2)) or 1),
            "mae": abs(misses),
            "r2": r2,
            "variance_explained": 100 * r2,
        }

    def describe(self, table: pd.DataFrame, scores: Scores, target: Feature) -> list[str]:
        ours, guessed = numbers_apart(*table.loc["rmse", ["estimate", "baseline"]])
        return [
            _explains(table.loc["r2"], f"the variance of {target.name}", target),
            f"Its root mean squared error is {ours}, against {guessed} for always "
            "guessing the mean.",
        ]

    def brief(self, table: pd.DataFrame, leading: str) -> str:
        return _in_brief(table.loc["r2", "estimate"], "variance")


class CountMetrics(NumberMetrics):
    """A miss of five means more where two were expected than where two hundred were."""

    def tally(self, rows: Predicted) -> Tally:
        return super().tally(rows) | {"deviance": _deviances(rows) @ rows.weights}

    def scores(self, tally: Tally, target: Feature) -> Scores:
        scores, deviance = super().scores(tally, target), tally["deviance"] / tally["weight"]
        explained = 1 - deviance / (deviance[1] or np.nan)
        metrics = scores.metrics | {"deviance": deviance, "deviance_explained": explained}
        return attrs.evolve(scores, metrics=metrics, leading="deviance")

    def influences(self, rows: Predicted) -> dict[str, np.ndarray]:
        ours, guessed = _deviances(rows)
        explained = ratio_influence(rows, ours, guessed)
        return super().influences(rows) | {"deviance": ours, "deviance_explained": explained}

    def describe(self, table: pd.DataFrame, scores: Scores, target: Feature) -> list[str]:
        what = f"the variation in {target.name}, as measured for counts"
        return [
            _explains(table.loc["deviance_explained"], what, target),
            *super().describe(table, scores, target)[1:],
        ]

    def brief(self, table: pd.DataFrame, leading: str) -> str:
        return _in_brief(table.loc["deviance_explained", "estimate"], "deviance")


def _deviances(rows: Predicted) -> np.ndarray:
    both = np.stack([rows.predictions[:, 0], rows.guess])[..., None]
    return poisson_deviance(rows.y, both)


def _explains(share: pd.Series, what: str, target: Feature) -> str:
    if np.isnan(share["estimate"]):
        return f"is scored on one value of {target.name}"
    if share["estimate"] <= 0:
        return f"predicts {target.name} no better than its mean does"
    return f"explains {percent(share['estimate'])} of {what}{likely(share, percent)}"


def _in_brief(share: float, what: str) -> str:
    return f"a score of {percent(max(share, 0))} ({what} explained)"
