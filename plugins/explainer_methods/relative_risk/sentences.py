"""Ratios put into words."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from explainer_core.data.schema import Schema
from explainer_core.words import number
from explainer_methods.relative_risk import RelativeRisk

_DESCRIBED = 3


def describe(
    table: pd.DataFrame,
    schema: Schema,
    reference: Mapping[str, str],
    measure: str,
    options: RelativeRisk,
) -> list[str]:
    """The furthest ratio of each of the features that matter most, and then the reference."""
    table = table.assign(distance=np.abs(np.log(table["estimate"].clip(lower=1e-3))))
    curves = [
        c for _, c in table.groupby([c for c in ("feature", "class") if c in table], sort=False)
    ]
    curves.sort(key=lambda curve: -(curve["distance"] @ curve["share"]))
    strongest: dict[str, pd.DataFrame] = {}
    for curve in curves:
        strongest.setdefault(curve["feature"].iloc[0], curve)
    sentences = []
    for name, curve in list(strongest.items())[:_DESCRIBED]:
        what = measure
        if "class" in curve:
            what = f"relative risk of {schema.target.name} = {curve['class'].iloc[0]}"
        row = _furthest(curve)
        if row["distance"] < 1e-12:
            sentences.append(f"The {what} stays at 1 whatever the value of {name}.")
            continue
        place = (
            row["level"]
            if pd.notna(row["level"])
            else schema.features[schema.index(name)].describe(row["value"])
        )
        limits = ""
        if options.style == "model" and pd.notna(row["lower"]):
            span = f"{number(row['lower'])} to {number(row['upper'])}"
            limits = f" ({100 * options.level:g}% interval {span})"
        sentences.append(
            f"Against {name} = {reference[name]}, the {what} is {number(row['estimate'])}{limits} "
            f"at {name} = {place}."
        )
    if options.marginal:
        sentences.append("Each ratio is of mean predictions over the rows.")
    elif options.reference is None:
        sentences.append("The other features are held at their medians and commonest levels.")
    elif isinstance(options.reference, int):
        sentences.append(f"The other features are held as in row {options.reference:,}.")
    else:
        sentences.append("The other features are held at the reference given.")
    if options.style == "gamrr":
        sentences.append("The limits are gamRR's, and are not a confidence interval.")
    return sentences


def _furthest(curve: pd.DataFrame) -> pd.Series:
    """The point furthest from 1, passing over rare levels and a long grid's extremes."""
    if curve["value"].count() >= 12:
        ends = curve["value"].isin([curve["value"].min(), curve["value"].max()])
        curve = curve[~ends] if (curve.loc[~ends, "distance"] > 0).any() else curve
    elif (common := (curve["share"] >= 0.01) & (curve["distance"] > 0)).any():
        curve = curve[common]
    return curve.iloc[curve["distance"].argmax()]
