"""Draws each smooth with its band, over its partial residuals, all on one scale."""

from itertools import islice

import altair as alt
import pandas as pd

from explainer_core import Result
from explainer_core.base import counted
from explainer_core.charts import (
    MAX_PANELS,
    MUTED,
    Panel,
    curve_chart,
    dots_per_panel,
    packed,
    ranking,
    thinned,
)
from explainer_core.data import holds_dates
from explainer_methods.smooth_terms.effect_charts import effect_panels


def chart(result: Result) -> list[Panel]:
    table = result.table.assign(term=result.table.get("term", result.table["feature"]))
    tests = {row.term: _test(row.edf, row.p_value) for row in table.itertuples()}
    further = list(islice(effect_panels(result.tables, tests, result.axis), MAX_PANELS))
    if "curves" in result.tables:
        return _curves(result, table) + further
    if further:
        return further
    axis = "effective degrees of freedom"
    bars = ranking(table, title="Smooths", axis=axis, name="term", value="edf")
    return [Panel(bars, f"The {axis} of each smooth.", wide=True)]


def _test(edf: float, p_value: float) -> str:
    return f"edf {edf:.2f}, {'p < 0.001' if p_value < 0.001 else f'p = {p_value:.2g}'}."


def _curves(result: Result, table: pd.DataFrame) -> list[Panel]:
    curves, axis = result.tables["curves"], result.axis
    # A smooth with a by is named after the colon, and is drawn apart.
    tests = table[~table["term"].str.contains("):", regex=False)]
    tests = tests.drop_duplicates("feature").set_index("feature")
    tests = tests[tests.index.isin(curves["feature"])]
    cut = ""
    if len(tests) > MAX_PANELS:
        cut = f"The {MAX_PANELS} clearest of {len(tests):,} smooths are shown."
        tests = tests.sort_values("p_value", kind="stable").head(MAX_PANELS)
    curves = curves[curves["feature"].isin(tests.index)]
    residuals = result.tables.get("residuals")
    domain = _domain(curves, residuals)

    panels: list[Panel] = []
    for name, test in tests.iterrows():
        curve = curves[curves["feature"] == name]
        remarks = [_test(test["edf"], test["p_value"]), "" if panels else cut]
        behind = []
        if residuals is not None:
            own = residuals[residuals["feature"] == name]
            inside = own["value"].between(curve["value"].min(), curve["value"].max())
            inside &= own["estimate"].between(*domain)
            dots, _ = thinned(own[inside], dots_per_panel(2 * len(tests)))
            if len(dots) < len(own):
                remarks.insert(1, f"{len(dots):,} of {counted(len(own), 'dot')}.")
            behind = [_dots(dots, holds_dates(curve))]
        drawn = curve_chart(
            curve.drop(columns="share") if behind else curve,
            title=f"s({name})" if test["term"] == name else test["term"],
            axis=axis,
            domain=domain,
            rule=0,
            remark=" ".join(filter(None, remarks)),
            behind=behind,
        )
        description = f"The smooth {axis} of {name}, with {remarks[0]}"
        panels.append(Panel(drawn, description, row_level=bool(behind)))
    return panels


def _dots(residuals: pd.DataFrame, is_date: bool) -> alt.Chart:
    marks = packed(residuals, value="date" if is_date else "value", estimate="estimate")
    marks = marks.mark_circle(size=14, opacity=0.45, color=MUTED)
    return marks.encode(x="value:T" if is_date else "value:Q", y="estimate:Q")


def _domain(curves: pd.DataFrame, residuals: pd.DataFrame | None) -> list[float]:
    """Room for the curves, and for bands and dots as far as they do not flatten them."""
    low, high = curves["estimate"].min(), curves["estimate"].max()
    room = max((high - low) / 8, (curves["upper"] - curves["lower"]).median()) or 1.0
    others = pd.concat(
        [curves["lower"], curves["upper"], None if residuals is None else residuals["estimate"]]
    )
    low, high = max(others.min(), low - room), min(others.max(), high + room)
    margin = 0.04 * (high - low)
    return [float(low - margin), float(high + margin)]
