"""Features in the order of their depth, each placed at its rank by importance."""

import math

import altair as alt
import numpy as np

from explainer_core import Result
from explainer_core.charts import (
    GUIDE,
    Panel,
    clean,
    colour_by,
    features_shown,
    heading,
    layered,
    plot,
    tooltips,
)

_SHOWN = 25
_KINDS = ("within the depth threshold", "beyond it")


def chart(result: Result) -> list[Panel]:
    table, most = result.table, features_shown(_SHOWN)
    best = table[["depth_rank", "vimp_rank"]].min(axis=1)
    shown = table.loc[best.nsmallest(most).index].sort_index()
    # The diagonal follows each row's place, since tied ranks would kink it.
    shown = shown.assign(kind=np.where(shown["selected"], *_KINDS), place=shown.index + 1)
    cut = f"The {most} highest on either, of {len(table):,}." if len(table) > most else ""

    last = int(shown[["place", "vimp_rank"]].to_numpy().max())
    ticks = alt.Axis(values=list(range(1, last + 1, math.ceil(last / 13))), format="d")
    scale = alt.Scale(domain=[0.5, last + 0.5], nice=False, zero=False)
    names = alt.Scale(domain=[clean(name) for name in shown["feature"]])
    y = alt.Y("name:N", scale=names, title="in order of minimal depth")

    def x(field: str) -> alt.X:
        return alt.X(f"{field}:Q", scale=scale, axis=ticks, title="rank by variable importance")

    line = alt.Chart().mark_line(**GUIDE, strokeWidth=1)
    dots = alt.Chart().mark_circle(size=70, opacity=1)
    drawn = layered(
        line.encode(x=x("place"), y=y),
        dots.encode(
            x=x("vimp_rank"),
            y=y,
            color=colour_by("kind", _KINDS),
            tooltip=tooltips(
                "name:N",
                "depth_rank:Q",
                "vimp_rank:Q",
                name="feature",
                depth_rank="rank by depth",
                vimp_rank="rank by importance",
            ),
        ),
        data=plot(
            shown,
            name="feature",
            depth_rank="depth_rank",
            vimp_rank="vimp_rank",
            kind="kind",
            place="place",
        ).data,
        title=heading("The two rankings", cut),
        height=21 * len(shown),
    )
    return [Panel(drawn, "Rank by minimal depth against rank by importance.", wide=True)]
