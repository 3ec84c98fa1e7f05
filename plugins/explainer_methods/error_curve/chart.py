"""Draws the error against the number of trees."""

import numpy as np
import pandas as pd

from explainer_core import Result
from explainer_core.charts import PALETTE, Panel, curve_chart

_POINTS = 120


def chart(result: Result) -> list[Panel]:
    table, axis = result.table, result.axis
    remark = f"The scores are {' and '.join(table['source'].unique())}."
    classes = result.tables.get("classes")
    panels = [_panel(table, "All rows", axis, remark, wide=classes is None)]
    if classes is not None:
        sizes = classes.groupby("class", sort=False)["n_rows"].max()
        if len(sizes) > len(PALETTE):
            remark = f"The {len(PALETTE)} commonest of {len(sizes)} classes."
            classes = classes[classes["class"].isin(sizes.nlargest(len(PALETTE)).index)]
        panels.append(_panel(classes, "By class", axis, remark))
    return panels


def _panel(table: pd.DataFrame, title: str, axis: str, remark: str, wide: bool = False) -> Panel:
    # Points crowd at the start, where the curve moves.
    steps = 1 + np.round(np.linspace(0, 1, _POINTS) ** 2 * (table["n_trees"].max() - 1))
    table = table[table["n_trees"].isin(steps) & table["estimate"].notna()]
    curve = table.assign(feature="trees", value=table["n_trees"])
    drawn = curve_chart(curve, title=title, axis=axis, remark=remark)
    return Panel(drawn, f"{title}: the {axis} against the number of trees.", wide=wide)
