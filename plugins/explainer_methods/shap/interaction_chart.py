"""Draws SHAP interactions: the strongest pairs, and how the first of them act row by row."""

from typing import Any

import pandas as pd

from explainer_core import Result
from explainer_core.charts import (
    PALETTE,
    Panel,
    clean,
    colour_by,
    heading,
    layered,
    ranking,
    thinned,
)
from explainer_core.data import MISSING
from explainer_methods.shap.dots import against_feature, low_to_high, shades

_PAIRS, _PAIRS_IN_DETAIL, _DOTS = 10, 3, 360
_KEYS = ["feature", "feature_2"]


def chart(result: Result) -> list[Panel]:
    pairs, table, label = result.tables["pairs"], result.table, result.details.get("label")
    if pairs.empty:
        return []
    if label is not None:
        pairs = pairs.drop(columns="estimate").merge(table)
        pairs["estimate"] *= 2
    bars = ranking(
        pairs.assign(pair=pairs["feature"] + " × " + pairs["feature_2"]),
        name="pair",
        title=label or "The strongest pairs",
        axis="value of the pair" if label else "mean absolute value of the pair",
        series="class" if "class" in pairs else None,
        remark=f"In units of the {result.axis}.",
        top=_PAIRS,
    )
    first = pairs.iloc[0]
    description = f"Pairs by size, the largest {first['feature']} with {first['feature_2']}."
    panels = [Panel(bars, description, wide=True, row_level=label is not None)]
    if label is not None or table.empty:
        return panels
    leading = pairs[pairs["estimate"] > 0].sort_values("estimate", ascending=False, kind="stable")
    return panels + [
        _in_detail(table, result.tables["values"], pair.drop("estimate"))
        for _, pair in leading.drop_duplicates(_KEYS).head(_PAIRS_IN_DETAIL).iterrows()
    ]


def _in_detail(table: pd.DataFrame, values: pd.DataFrame, pair: pd.Series) -> Panel:
    """The pair's value against one of its features, coloured by the other."""
    for key in pair.index.intersection([*_KEYS, "class"]):
        table = table[table[key] == pair[key]]
    held = [values[values["feature"] == pair[key]].reset_index(drop=True) for key in _KEYS]
    # The feature with more values goes along the axis.
    along, by = sorted(held, key=lambda one: (-one["value"].nunique(), -one["level"].nunique()))
    name, other = along["feature"].iloc[0], by["feature"].iloc[0]
    colour: Any
    if by["value"].notna().any():
        shade, colour = shades(by["value"]), low_to_high(other)
    else:
        commonest = by["level"].value_counts().index[: len(PALETTE) - 1]
        shade = by["level"].where(by["level"].isin(commonest), "(others)")
        colour = colour_by("c", dict.fromkeys([*commonest, *shade]), other)
    dots = along.assign(estimate=2 * table["estimate"].to_numpy(), shade=shade)
    dots, cut = thinned(dots, _DOTS)
    layers, height, remarks = against_feature(dots, name, "value of the pair", colour)
    if (by["level"] == MISSING).any() and by["value"].notna().any():
        remarks.append(f"Grey dots have no {other}.")
    of_class = f"For {pair['class']}." if "class" in pair else ""
    title = heading(f"{name} × {other}", of_class, cut, *remarks)
    drawn = layered(*layers, title=title, height=height)
    return Panel(drawn, clean(f"The value of {name} with {other}, row by row."), row_level=True)
