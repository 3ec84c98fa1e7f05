"""Tables and reference values that many tests share."""

import json
from functools import cache
from pathlib import Path

import attrs
import pandas as pd

from explainer_core.testing import sample_table

mixed_table = sample_table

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


def opaque(model):
    """The same model with nothing but its predictions, which forces every plain path."""
    return attrs.evolve(model, capabilities={})
