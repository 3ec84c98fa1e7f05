"""A named check, and the table that checks run on."""

from collections.abc import Callable

import attrs
import numpy as np
import pandas as pd

from explainer_core.plugin import Task


@attrs.frozen
class Check:
    """Call it to run it. It raises `AssertionError` with what is wrong."""

    name: str
    run: Callable[[], None]

    def __call__(self) -> None:
        self.run()

    def __str__(self) -> str:
        return self.name


def sample_table(task: Task = "regression", n_rows: int = 300, seed: int = 0) -> pd.DataFrame:
    """Numbers, integers, categories and gaps, with the target `y`. `noise` has no effect."""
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
        "binary": np.where(signal > 0, "yes", "no"),
        "multiclass": np.select([signal < -1, signal < 1], ["low", "mid"], "top"),
    }[task]
    frame.loc[rng.random(n_rows) < 0.06, "noise"] = np.nan
    frame.loc[rng.random(n_rows) < 0.06, "colour"] = None
    return frame
