"""Importance as ranked bars."""

import altair as alt
import pandas as pd

from explainer_core import Result
from explainer_core.base import counted
from explainer_core.charts import ACCENT, PRIMARY, Panel, clean, ranking

_CLASSES_SHOWN = 6
_FEATURES_BY_CLASS = 8
_PAIRS_SHOWN = 15


def chart(result: Result) -> list[Panel]:
    table, axis = result.table, result.axis
    remark = f"{result.details.get('scored')}."
    if "model" in table:
        remark = "The models may be scored in different ways, so compare the order, not the sizes."
    overall = ranking(table, title="Importance of each feature", axis=axis, remark=remark)
    panels = [Panel(overall, f"Features ranked by the {axis} when disturbed.", wide=True)]
    if "classes" in result.tables and "model" not in table:
        by_class = result.tables["classes"]
        classes = list(dict.fromkeys(by_class["class"]))
        remark = "Each class is scored on its own rows."
        if len(classes) > _CLASSES_SHOWN:
            remark += f" The first {_CLASSES_SHOWN} of {len(classes):,} classes are drawn."
        drawn = ranking(
            by_class[by_class["class"].isin(classes[:_CLASSES_SHOWN])],
            title="Importance for each class",
            axis=axis,
            series="class",
            remark=remark,
            top=_FEATURES_BY_CLASS,
        )
        panels.append(Panel(drawn, f"The {axis} within each class.", wide=True))
    return panels


def pairs_chart(result: Result) -> list[Panel]:
    table = result.table
    table = table.assign(pair=table["feature"] + " × " + table["feature_2"])
    leading = table.head(_PAIRS_SHOWN)
    marked = leading[leading["correlated"]]
    drawn = ranking(
        table,
        name="pair",
        title="Pairs that do not add up",
        axis=result.axis,
        remark="Orange marks a correlated pair." if len(marked) else "",
        top=_PAIRS_SHOWN,
    )
    if len(marked):
        marked_names = alt.FieldOneOfPredicate(field="name", oneOf=list(map(clean, marked["pair"])))
        colour = alt.when(marked_names).then(alt.value(ACCENT)).otherwise(alt.value(PRIMARY))
        drawn.layer = [layer.encode(color=colour) for layer in drawn.layer]
    description = "Pairs of features ranked by the gap between paired and additive importance."
    return [Panel(drawn, description, wide=True)]


def drivers_chart(result: Result) -> list[Panel]:
    every = _named_alike(result.table) if "model" in result.table else result.table
    table = every.drop_duplicates(["group", "model"] if "model" in every else "group")
    shown, remark = table[table["group"].isin(table["group"][table["clear"]])], ""
    if shown.empty:
        shown, remark = table, "None of these is clear of chance."
    elif others := every["feature"][~every["group"].isin(shown["group"])].nunique():
        remark = f"Left out as possibly chance: {counted(others, 'other feature')}."
    axis, remark = result.axis, f"Thin lines give the likely range. {remark}".strip()
    if (plain := result.details["plain_axis"]) and (shown["guess"] > 0).all():
        unit = 100 / shown["guess"]
        # No group explains more than all, though shuffling can cost more than a guess does.
        most = 100 if result.details["unique"] else None
        ends = {end: (shown[end] * unit).clip(upper=most) for end in ("estimate", "lower", "upper")}
        shown, axis = shown.assign(**ends), plain
    drawn = ranking(shown, name="group", title="Drivers", axis=axis, remark=remark, top=12)
    return [Panel(drawn, f"Groups of features ranked by the {axis}.", wide=True)]


def _named_alike(table: pd.DataFrame) -> pd.DataFrame:
    """Each model names a group after its own leader. On one chart, the first model's name holds."""
    members = table.groupby(["model", "group"])["feature"].transform(lambda own: repr(sorted(own)))
    return table.assign(group=table.groupby(members)["group"].transform("first"))
