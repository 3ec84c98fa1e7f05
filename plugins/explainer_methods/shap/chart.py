"""Draws SHAP values: importance, a beeswarm and dependence plots, or one row's waterfall."""

import numpy as np
import pandas as pd

from explainer_core import Result
from explainer_core.charts import (
    MAX_PANELS,
    PALETTE,
    Panel,
    colour_by,
    heading,
    layered,
    ranking,
)
from explainer_core.data import MISSING
from explainer_core.models import class_axis
from explainer_methods.shap.dots import against_feature, low_to_high, shades, strips
from explainer_methods.shap.waterfall import waterfalls

_SWARM_FEATURES = 10
_SWARM_DOTS = 2_000
_DEPENDENCE_DOTS = 360
_MAX_CLASSES = 3
_LINE = 32


def chart(result: Result) -> list[Panel]:
    table, importance, axis = result.table, result.tables["importance"], result.axis
    if "waterfall" in result.tables:
        details = result.details
        return waterfalls(result.tables["waterfall"], details["waterfall_axis"], details["label"])
    names = list(importance["feature"].unique())

    bars = ranking(
        importance,
        title="Mean importance",
        axis="mean absolute SHAP value",
        series="class" if "class" in importance else None,
        remark=f"In units of the {axis}.",
        top=_SWARM_FEATURES,
    )
    overall = Panel(bars, f"Mean absolute SHAP values, largest for {names[0]}.", wide=True)
    if table.empty:
        return [overall]
    # A group has no one value to be drawn against.
    first_row = table.head(len(importance))
    alone = set(first_row["feature"][first_row["value"].notna() | first_row["level"].notna()])
    wanted = result.details.get("dependence", [n for n in names if n in alone][:3])[:MAX_PANELS]
    table = table[table["feature"].isin([*names[:_SWARM_FEATURES], *wanted])]
    by_feature = dict(list(table.groupby("feature", sort=False)))
    return [
        overall,
        *_beeswarms(table, importance, axis),
        *(_dependence(by_feature[name], name) for name in wanted),
    ]


def _thinned(part: pd.DataFrame, count: int, by: str = "estimate") -> pd.DataFrame:
    """Evenly spaced ranks, which keep the shape and both ends. Gaps always keep a few dots."""
    is_gap = part["level"] == MISSING
    kept = []
    for kind in (part[~is_gap], part[is_gap]):
        quota = min(len(kind), max(round(count * len(kind) / len(part)), 5))
        ranks = np.linspace(0, len(kind) - 1, quota).round().astype(int)
        kept.append(kind.sort_values(by, kind="stable").iloc[ranks])
    return pd.concat(kept)


def _beeswarms(table: pd.DataFrame, importance: pd.DataFrame, axis: str) -> list[Panel]:
    names = list(importance["feature"].unique()[:_SWARM_FEATURES])
    if "class" not in table:
        return [_beeswarm(table, names, "SHAP values row by row", axis, _SWARM_DOTS, wide=True)]
    classes = importance.groupby("class", sort=False)["estimate"].sum()
    shown = classes.index[classes.rank(method="first", ascending=False) <= _MAX_CLASSES]
    cut = f" ({len(shown)} of {len(classes)} classes)" if len(shown) < len(classes) else ""
    return [
        _beeswarm(
            table[table["class"] == label],
            names[:6],
            f"{label}{cut}",
            class_axis(axis, label),
            _SWARM_DOTS // len(shown),
            wide=False,
        )
        for label in shown
    ]


def _beeswarm(
    table: pd.DataFrame, names: list[str], title: str, axis: str, count: int, wide: bool
) -> Panel:
    lines = []
    for line, name in enumerate(names):
        part = table[table["feature"] == name]
        part = part.assign(line=line, shade=shades(part["value"]))
        lines.append(_thinned(part, count // len(names)))
    dots = pd.concat(lines)
    remarks = [_drawn(len(lines[0]), len(part))]
    if (dots["level"].notna() & (dots["level"] != MISSING)).any():
        remarks.append("Categories are grey.")
    if (dots["level"] == MISSING).any():
        remarks.append("Diamonds are missing values.")
    swarm = layered(
        *strips(dots, names, f"effect on the {axis}", low_to_high("feature value")),
        title=heading(title, *remarks),
        height=_LINE * len(names),
    )
    return Panel(swarm, f"Single rows' SHAP values for the {axis}.", wide=wide, row_level=True)


def _drawn(shown: int, total: int) -> str:
    return f"{shown:,} of {total:,} rows are drawn." if shown < total else ""


def _dependence(part: pd.DataFrame, name: str) -> Panel:
    classes = list(part["class"].unique()[: len(PALETTE)]) if "class" in part else []
    groups = [part[part["class"] == label] for label in classes] or [part]
    order = "value" if part["value"].notna().any() else "level"
    dots = pd.concat([_thinned(group, _DEPENDENCE_DOTS // len(groups), order) for group in groups])
    remarks = [_drawn(len(dots) // len(groups), len(groups[0]))]
    if "class" in part and len(classes) < part["class"].nunique():
        remarks.append(f"The first {len(classes)} classes.")
    colour = colour_by("c", classes) if classes else None
    dots["shade"] = dots["class"] if classes else 0
    layers, height, more = against_feature(dots, name, "SHAP value", colour)
    panel = layered(*layers, title=heading(name, *remarks, *more), height=height)
    return Panel(panel, f"Single rows' SHAP values against {name}.", row_level=True)


def cases_chart(result: Result) -> list[Panel]:
    cases = (case for _, case in result.table.groupby("case", sort=False))
    return [waterfalls(case, result.axis, case["label"].iloc[0])[0] for case in cases]
