"""Tables and reference values that many tests share."""

import json
from functools import cache
from pathlib import Path

import attrs
import numpy as np
import pandas as pd

ROOT = Path(__file__).parents[1]
DATA = ROOT / "examples" / "data"
REFERENCE = ROOT / "tests" / "reference"


def table(name):
    """An example table, such as "credit" or "boston"."""
    folder = REFERENCE / "forest" if name == "stumps" else DATA
    return pd.read_csv(folder / f"{name}.csv")


@cache
def reference(name):
    """R's stored values, such as "forest/boston_forest" or "statistics/mgcv_pisa"."""
    return json.loads((REFERENCE / f"{name}.json").read_text())


def mixed_table(task="regression", n_rows=300, seed=0):
    """Numbers, integers, categories and gaps. `x` matters most, `noise` not at all."""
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


def opaque(model):
    """The same model with nothing but its predictions, which forces every plain path."""
    return attrs.evolve(model, capabilities={})
