"""Draws variable dependence and coplots."""

from collections.abc import Mapping

import pandas as pd

from explainer_core import Result
from explainer_core.base import counted
from explainer_core.charts import (
    MAX_PANELS,
    PALETTE,
    Panel,
    curve_chart,
    features_shown,
    row_panels,
)

_MAX_OVERLAYS = 6
#: A smaller group's curve is mostly chance, yet would set the scale for the rest.
_FEWEST_ROWS = 5


def variable_chart(result: Result) -> list[Panel]:
    order, most = result.details["order"], features_shown(MAX_PANELS)
    remark = f"{most} of {len(order):,} features." if len(order) > most else ""
    titles = {name: name for name in order[:most]}
    return _single_rows(result, "feature", titles, remark)


def coplot_chart(result: Result) -> list[Panel]:
    groups = result.tables["groups"]
    curves = result.tables.get("trend", result.table)
    panels = _overlays(curves, groups, result)
    if "trend" not in result.tables:
        return panels
    drawn, remark = _largest(groups, MAX_PANELS)
    titles = dict(zip(drawn["group"], drawn["condition"], strict=True))
    return panels + _single_rows(result, "group", titles, remark)


def _single_rows(result: Result, key: str, titles: Mapping[str, str], remark: str) -> list[Panel]:
    tables = {"rows": result.table, **result.tables} if len(result.table) else result.tables
    return row_panels(tables, key, titles, axis=result.axis, remark=remark)


def _largest(groups: pd.DataFrame, most: int) -> tuple[pd.DataFrame, str]:
    remark = f"The {most} largest of {len(groups)} groups." if len(groups) > most else ""
    return groups.nlargest(most, "n_rows").sort_index(), remark


def _overlays(curves: pd.DataFrame, groups: pd.DataFrame, result: Result) -> list[Panel]:
    """The groups' curves together: a panel for each class, and each group of a second feature."""
    feature, given, axis = result.details["feature"], result.details["given"], result.axis
    groups = groups.assign(inner=groups.get("group_1", groups["group"]))
    inner, remark = _largest(
        groups.groupby("inner", sort=False, as_index=False)["n_rows"].sum(), len(PALETTE)
    )
    if 0 < (n_small := int((groups["n_rows"] < _FEWEST_ROWS).sum())) <= len(groups) / 2:
        remark += f" Not drawn: {counted(n_small, 'group')} of under {_FEWEST_ROWS} rows."
        groups = groups[groups["n_rows"] >= _FEWEST_ROWS]
    curves = curves.drop(columns="n_rows", errors="ignore").merge(
        groups[groups["inner"].isin(inner["inner"])].drop(columns="given")
    )
    keys = [key for key in ("feature", "group_2", "class") if key in curves]
    parts = [part for _, part in curves.groupby(keys, sort=False)]
    if len(parts) > _MAX_OVERLAYS:
        remark += f" The {_MAX_OVERLAYS} largest of {len(parts)} panels."
        sizes = pd.Series([part.drop_duplicates("group")["n_rows"].sum() for part in parts])
        parts = [parts[at] for at in sizes.nlargest(_MAX_OVERLAYS).sort_index().index]
    low, high = curves["estimate"].min(), curves["estimate"].max()
    is_shared = len(parts) > 1 and low < high
    domain = [low - 0.08 * (high - low), high + 0.04 * (high - low)] if is_shared else None

    panels: list[Panel] = []
    for part in parts:
        first, title = part.iloc[0], f"{feature} by {given[0]}"
        if "group_2" in part:
            title += f", {given[1]} {first['group_2']}"
        if "class" in part:
            title += f": {first['class']}"
        drawn = curve_chart(
            _as_curves(part),
            title=title,
            axis=axis,
            domain=domain,
            legend=given[0],
            remark="" if panels else remark.strip(),
        )
        panels.append(Panel(drawn, f"{axis} against {title}.", wide=len(parts) == 1))
    return panels


def _as_curves(part: pd.DataFrame) -> pd.DataFrame:
    """Curves named with their group's size, and with each point's share of all the panel's rows."""
    rows = part["share"] * part["n_rows"]
    total = part.drop_duplicates("group")["n_rows"].sum()
    if part["value"].isna().all():
        rows = rows.groupby(part["level"]).transform("sum")
    group = part["inner"] + part["n_rows"].map(" · n = {:,}".format)
    return part.assign(group=group, share=rows / total).drop(columns="class", errors="ignore")
