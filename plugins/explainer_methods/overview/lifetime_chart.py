"""Draws Kaplan and Meier's curves, with the numbers at risk."""

import numpy as np
import pandas as pd

from explainer_core import Result
from explainer_core.charts import Panel, lowest_share, survival_chart

#: A curve is drawn to one part in this many of its width and its height.
_GRAIN = 50
#: The band of a smaller group would only cover the panel.
_FEWEST_FOR_A_BAND = 10


def chart(result: Result) -> list[Panel]:
    return lifetime_panels(result, result.table, result.details["order"])


def lifetime_panels(result: Result, steps: pd.DataFrame | None, names: list[str]) -> list[Panel]:
    """A public result has no steps, and its curves join the round times."""
    details, at_risk = result.details, result.tables["at_risk"].rename(columns={"level": "series"})
    curves = at_risk.dropna(subset="estimate")
    if has_steps := steps is not None and not steps.empty:
        curves = steps.rename(columns={"level": "series"})
    curves = curves[curves["feature"].isin(names)]
    last, lowest, axis = (
        curves["time"].max(),
        lowest_share(curves["estimate"]),
        details["survival_axis"],
    )
    panels: list[Panel] = []
    for name in names:
        own = curves[curves["feature"] == name]
        if own.empty or not own["time"].any():
            continue
        is_whole = name == details["time"]
        if has_steps:
            grain = _GRAIN * (4 if len(names) == 1 else 1)
            parts = own.groupby("series", sort=False)
            own = pd.concat([_drawn(part, last / grain, (1 - lowest) / grain) for _, part in parts])
        numbers = at_risk[at_risk["feature"] == name]
        is_small = (
            own["series"].map(numbers.groupby("series")["at_risk"].max()) < _FEWEST_FOR_A_BAND
        )
        remarks = [] if panels else ["The dashed line is the horizon."]
        if is_small.any():
            own = own.assign(lower=own["lower"].mask(is_small), upper=own["upper"].mask(is_small))
            remarks.append("A group of under ten rows has no band.")
        drawn = survival_chart(
            own,
            title="All rows" if is_whole else name,
            axis=axis,
            time=details["time"],
            domain=(last, lowest),
            horizon=details["horizon"],
            remark=" ".join(remarks),
            are_steps=has_steps,
            at_risk=numbers,
        )
        description = f"{axis} over {details['time']}{'' if is_whole else f', by {name}'}."
        panels.append(Panel(drawn, description, wide=len(names) == 1, row_level=has_steps))
    return panels


def _drawn(curve: pd.DataFrame, width: float, height: float) -> pd.DataFrame:
    """From time zero, with the last of the steps that lie too close together to be seen apart."""
    falls = curve[(curve["events"] > 0) | (curve["time"] == curve["time"].max())]
    cells = np.column_stack([falls["time"] // width, falls["estimate"] // height])
    is_last = np.append(np.diff(cells, axis=0).any(axis=1), True)
    start = curve.iloc[:1].assign(time=0.0, estimate=1.0, lower=1.0, upper=1.0)
    # Where the curve falls to zero it has no band, which must still reach that time.
    return pd.concat([start, falls[is_last]]).fillna({"lower": 0, "upper": 0})
