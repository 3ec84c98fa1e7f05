"""The table of a design's coefficients, as R's summary prints it."""

import numpy as np
import pandas as pd
from scipy import special

from explainer_core.data.intervals import margin, standard_errors
from explainer_core.linear.design import Design
from explainer_core.linear.jackknife import Jackknife


def coefficient_table(
    design: Design,
    coefficients: np.ndarray,
    covariance: np.ndarray,
    df: float | None,
    level: float,
    jackknife: Jackknife | None = None,
) -> tuple[pd.DataFrame, str]:
    """Wald tests and intervals in the user's units, and what the intervals are.

    `df` is the residual degrees of freedom if the scale was estimated. Give any `jackknife` that
    is behind the covariance.
    """
    if jackknife:
        df = min(jackknife.df, df or np.inf)
    to_raw = design.to_raw
    estimate = to_raw @ coefficients
    se = standard_errors(to_raw, covariance)
    table = pd.DataFrame({"term": design.names, **wald_columns(estimate, se, df, level)})
    basis = "the normal distribution" if df is None else f"t on {df:,.1f} degrees of freedom"
    basis += jackknife.wording if jackknife else ""
    return table, f"{100 * level:g}% confidence interval, from {basis}"


def wald_columns(
    estimate: np.ndarray, se: np.ndarray, df: float | None, level: float
) -> dict[str, np.ndarray]:
    """The columns estimate, se, lower, upper, statistic and p_value, by t on any `df`."""
    df = df or np.inf
    with np.errstate(all="ignore"):
        statistic = estimate / se
    half = margin(se, level, df)
    return {
        "estimate": estimate,
        "se": se,
        "lower": estimate - half,
        "upper": estimate + half,
        "statistic": statistic,
        "p_value": 2 * special.stdtr(df, -np.abs(statistic)),
    }
