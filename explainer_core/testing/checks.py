"""A named check, and the table that checks run on."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import attrs
import numpy as np
import pandas as pd

from explainer_core.models.model import FittedModel
from explainer_core.plugin.specs import Backend


@attrs.frozen
class Check:
    """Call it to run it. It raises `AssertionError` with what is wrong."""

    name: str
    run: Callable[[], None]

    def __call__(self) -> None:
        self.run()

    def __str__(self) -> str:
        return self.name


@attrs.frozen(slots=False)
class Trial:
    """A backend on one task, with the fits that its checks share."""

    spec: Backend
    task: str
    #: Fits it to a table whose target is `y`, with any further settings.
    fit: Callable[..., FittedModel]

    @cached_property
    def model(self) -> FittedModel:
        return self.fit(sample_table(self.task))

    @cached_property
    def on_new_samples(self) -> list[FittedModel]:
        return [self.fit(sample_table(self.task, seed=seed)) for seed in range(1, 7)]


def agreement_of(predictions: np.ndarray, truth: np.ndarray) -> float:
    """How far predictions go with the truth, in standard errors."""
    products = ((predictions - predictions.mean(axis=0)) * (truth - truth.mean(axis=0))).sum(axis=1)
    return float(products.sum() / (np.linalg.norm(products) + 1e-9))


def sample_table(task: str = "regression", n_rows: int = 300, seed: int = 0) -> pd.DataFrame:
    """Numbers, integers, categories and gaps, with the target `y`. `noise` has no effect.

    For survival there is also `event`.
    """
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=n_rows),
            "count": rng.integers(0, 8, n_rows),
            "colour": rng.choice(["red", "green", "blue"], n_rows),
            "flag": rng.random(n_rows) < 0.4,
            "noise": rng.normal(size=n_rows).round(1),
        }
    )
    signal = 2 * frame["x"] + 0.3 * frame["count"] + (frame["colour"] == "red") - 1.4
    signal += frame["flag"] * frame["x"] + rng.normal(size=n_rows)
    frame["y"] = {
        "regression": signal + 20,
        "survival": np.exp(3 - signal / 2).round(1),
        "binary": np.where(signal > 0, "yes", "no"),
        "multiclass": np.select([signal < -1, signal < 1], ["low", "mid"], "top"),
    }[task]
    frame.loc[rng.random(n_rows) < 0.06, "noise"] = np.nan
    frame.loc[rng.random(n_rows) < 0.06, "colour"] = np.nan
    if task == "survival":
        ends = rng.uniform(1, 100, n_rows).round(1)
        return frame.assign(y=np.minimum(frame["y"], ends), event=1 * (frame["y"] <= ends))
    return frame


def settings_for(frame: pd.DataFrame) -> dict[str, Any]:
    """What `ex.fit` needs to know of a sample table. One horizon serves all its samples."""
    return {"event": "event", "horizon": 25} if "event" in frame else {}
