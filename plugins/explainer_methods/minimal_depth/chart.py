"""Minimal depths as ranked dots, and their matrix as a heat map."""

from explainer_core import Result
from explainer_core.base import number
from explainer_core.charts import Panel, heatmap, ranking


def chart(result: Result) -> list[Panel]:
    threshold = result.details["threshold"]
    drawn = ranking(
        result.table,
        title="Depth of each feature's first split",
        axis=result.axis,
        remark=f"The root is at 0. The threshold is {number(threshold)}.",
        bars=False,
        rule=threshold,
    )
    panels = [Panel(drawn, "Features ranked by minimal depth, with the threshold.", wide=True)]
    if "chance_depth" in (table := result.table):
        sooner = table.assign(estimate=table["chance_depth"] - table["estimate"])
        drawn = ranking(
            sooner.sort_values("estimate", ascending=False, kind="stable"),
            title="How much sooner than by chance",
            axis="depth with shuffled targets, less the real depth",
        )
        panels.insert(0, Panel(drawn, "Each feature's depth against its own by chance.", wide=True))
    return panels


def interactions_chart(result: Result) -> list[Panel]:
    names = list(dict.fromkeys(result.table["feature"]))
    drawn = heatmap(
        result.table,
        title="Depth of one feature beneath another",
        legend="relative depth (1 is absent)",
        rows=names,
        columns=names,
        y_title="beneath a split on",
        x_title="first split on",
        reverse=True,
        top=20,
    )
    # In deep trees most cells lie near zero, where even steps of colour would all look alike.
    scale = drawn.encoding.color["scale"]
    scale.type, scale.constant = "symlog", 0.02
    description = "The relative depth of each feature within each other's maximal subtrees."
    return [Panel(drawn, description, wide=True)]
