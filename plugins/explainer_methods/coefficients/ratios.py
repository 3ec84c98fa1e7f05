"""Coefficients for a step of the user's choosing, and as odds ratios or rate ratios."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from explainer_core import ExplainerError, FittedModel
from explainer_core.base import unknown
from explainer_core.linear import INTERCEPT

_IN_UNITS = ("estimate", "se", "adjusted_se", "lower", "upper", "median")
_USUAL_SPREADS = (0.02, 300)


def steps_of(
    model: FittedModel, terms: pd.Series, per: float | Mapping[str, float]
) -> dict[str, float]:
    """Each term's step. One number is for all the terms that are a plain numeric column."""
    numbers = [name for name, feature in model.features.items() if not feature.is_category]
    steps = dict(per) if isinstance(per, Mapping) else dict.fromkeys(numbers, per)
    slopes = [term for term in terms if term != INTERCEPT]
    for name, step in steps.items():
        # An average lists only the terms that it holds, and a smooth has no one slope.
        if name not in slopes and isinstance(per, Mapping):
            raise unknown("term in per", name, slopes)
        if not 0 < step < np.inf:
            raise ExplainerError(f"per must be above zero, not {step:g}. Give the size of a step.")
    return steps


def telling_steps(model: FittedModel) -> dict[str, float]:
    """For a number whose unit is far from its spread, the power of ten that is near it.

    Its ratio for one unit would be 0.9994, or have forty digits.
    """
    steps = {}
    for feature, column in zip(model.schema.features, model.rows.X.T, strict=False):
        spread = 0 if feature.is_category or np.ptp(column) == 1 else np.nanstd(column)
        if spread > 0 and not _USUAL_SPREADS[0] < spread < _USUAL_SPREADS[1]:
            steps[feature.name] = 10.0 ** round(np.log10(spread))
    return steps


def with_ratios(table: pd.DataFrame, steps: Mapping[str, float], has_ratios: bool) -> pd.DataFrame:
    if steps:
        step = table["term"].map(steps).fillna(1.0).astype(float)
        table = table.assign(
            **{name: table[name] * step for name in _IN_UNITS if name in table}, per=step
        )
    if has_ratios:
        with np.errstate(over="ignore"):
            ratios = np.exp(table[["estimate", "lower", "upper"]].to_numpy().T)
        table = table.assign(ratio=ratios[0], ratio_lower=ratios[1], ratio_upper=ratios[2])
    return table


def names_of(table: pd.DataFrame) -> pd.Series:
    """The terms, each with its step unless that is 1."""
    steps = table["per"].fillna(1) if "per" in table else [1] * len(table)
    pairs = zip(table["term"], steps, strict=True)
    return pd.Series([t if step == 1 else f"{t} per {step:g}" for t, step in pairs], table.index)
