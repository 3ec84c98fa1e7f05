"""The left side of a formula as columns of the table."""

from functools import partial

import numpy as np
import pandas as pd

from explainer_core.base.errors import ExplainerError
from explainer_core.data.derived import Derived
from explainer_core.data.feature import Feature
from explainer_core.linear.expressions import Expression
from explainer_core.linear.terms import Formula


def derived_columns(formula: Formula) -> tuple[Derived, ...]:
    """The target unless it is a plain column, and after it the trials of a cbind."""
    response, trials = formula.response, formula.trials
    if response is None or (response.is_column and trials is None):
        return ()
    if trials is None:
        return (Derived(response.label, response.columns, partial(_values, response)),)
    return (
        Derived(f"share of {response.label}", trials.columns, partial(_share, trials)),
        Derived(trials.label, trials.columns, partial(_values, trials)),
    )


def _values(expression: Expression, frame: pd.DataFrame) -> np.ndarray:
    def numbers(name: str) -> np.ndarray:
        feature = Feature.of(frame[name])
        if feature.is_category and frame[name].notna().any() and frame[name].dtype != bool:
            raise ExplainerError(
                f"{expression.label} needs numbers, and {name!r} holds categories. Put the "
                "column itself on the left of ~."
            )
        return Feature(name, "date" if feature.kind == "date" else "number").encode(frame[name])

    return expression(numbers)


def _share(trials: Expression, frame: pd.DataFrame) -> np.ndarray:
    hits, misses = (_values(part, frame) for part in trials.operands)
    for part, counts in zip(trials.operands, (hits, misses), strict=True):
        if (counts < 0).any():
            raise ExplainerError(
                f"cbind() takes the counts of successes and of failures, and {part.label} is "
                f"{counts[counts < 0][0]:g} in row {(counts < 0).argmax() + 1}. Correct it."
            )
    return hits / np.where(hits + misses > 0, hits + misses, np.nan)
