"""Ratios put into words."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from explainer_core.base import numbers_apart
from explainer_core.data import point_name
from explainer_core.models import class_axis
from explainer_methods.relative_risk import RelativeRisk

_DESCRIBED, _UNBOUNDED = 3, 1e4


def describe(
    table: pd.DataFrame,
    reference: Mapping[str, str],
    measure: str,
    options: RelativeRisk,
) -> list[str]:
    """The furthest ratio of each of the features that matter most, and then the reference."""
    table = table.assign(distance=np.abs(np.log(table["estimate"].clip(lower=1e-3))))
    keys = [key for key in ("feature", "class") if key in table]
    curves = [curve for _, curve in table.groupby(keys, sort=False)]
    curves.sort(key=lambda curve: -(curve["distance"] @ curve["share"]))
    strongest: dict[str, pd.DataFrame] = {}
    for curve in curves:
        strongest.setdefault(curve["feature"].iloc[0], curve)
    if options.style == "model":
        # A ratio that may well be 1 is told only where there is no other.
        sure = {name: own for name, own in strongest.items() if _sureness(own).max() > 1}
        strongest = sure or strongest
    sentences = []
    for name, curve in list(strongest.items())[:_DESCRIBED]:
        what = measure
        if "class" in curve:
            what = class_axis(measure, curve["class"].iloc[0])
        has_limits = options.style == "model" and curve["lower"].notna().any()
        row = _furthest(curve, has_limits)
        if row["distance"] < 1e-12:
            sentences.append(f"The {what} stays at 1 whatever the value of {name}.")
            continue
        is_open = curve["upper"].max() > _UNBOUNDED and not _sureness(curve).max() > 1
        if has_limits and (is_open or np.isposinf(row["upper"])):
            sentences.append(f"The data put no bound on the {what} for {name}.")
            continue
        ratio, lower, upper = (
            numbers_apart(row[part], 1)[0] for part in ("estimate", "lower", "upper")
        )
        is_bounded = has_limits and pd.notna(row["lower"])
        limits = f" ({100 * options.level:g}% interval {lower} to {upper})" if is_bounded else ""
        sentences.append(
            f"Against {name} = {reference[name]}, the {what} is {ratio}{limits} "
            f"at {name} = {point_name(row, curve)}."
        )
    if len(reference) > 1 or options.marginal:
        sentences.append(_how_held(options))
    if options.style == "gamrr":
        sentences.append("The limits are gamRR's, and are not a confidence interval.")
    return sentences


def _sureness(curve: pd.DataFrame) -> pd.Series:
    """Above 1 where the interval leaves out 1."""
    return np.fmax(curve["lower"], 1 / curve["upper"].where(curve["upper"] > 0))


def _how_held(options: RelativeRisk) -> str:
    if options.marginal:
        return "Each ratio is of mean predictions over the rows."
    if options.reference is None:
        return "The other features are held at their medians and commonest levels."
    if isinstance(options.reference, int):
        return f"The other features are held as in row {options.reference:,}."
    return "The other features are held at the reference given."


def _furthest(curve: pd.DataFrame, has_limits: bool) -> pd.Series:
    """The point most surely far from 1, or failing that the furthest one that is not rare."""
    if has_limits:
        sure = _sureness(curve)
        if sure.max() > 1:
            return curve.loc[sure.idxmax()]
    if curve["value"].count() >= 12:
        ends = curve["value"].isin([curve["value"].min(), curve["value"].max()])
        curve = curve[~ends] if (curve.loc[~ends, "distance"] > 0).any() else curve
    elif (common := (curve["share"] >= 0.01) & (curve["distance"] > 0)).any():
        curve = curve[common]
    return curve.iloc[curve["distance"].argmax()]
