"""Draws surfaces as heat maps, curves by level as overlays, and random effects in rank order."""

from collections.abc import Iterator, Mapping

import altair as alt
import numpy as np
import pandas as pd

from explainer_core.base import counted
from explainer_core.charts import (
    GUIDE,
    HEIGHT,
    PRIMARY,
    Panel,
    clean,
    curve_chart,
    heading,
    packed,
    plot,
    position_axis,
    ranking,
    tooltips,
)
from explainer_core.data import holds_dates

#: Up to this many groups are named, and up to this many drawn.
_NAMED, _DRAWN = 20, 300


def effect_panels(
    tables: Mapping[str, pd.DataFrame], tests: Mapping[str, str], axis: str
) -> Iterator[Panel]:
    """`tests` has the words for each term's test."""

    def by_term(name: str) -> dict[str, pd.DataFrame]:
        table = tables.get(name, pd.DataFrame({"term": []}))
        table = table[table["near_data"]] if "near_data" in table else table
        return {str(term): part for term, part in table.groupby("term", sort=False)}

    differences = by_term("differences")
    for term, part in by_term("by_curves").items():
        by = term.rpartition("):")[2]
        if part["group"].isna().all():
            remark = f"{tests.get(term, '')} The slope of {by} at each value."
            part = part.drop(columns="group")
        else:
            remark = f"Each level's own shift is in the coefficients of {by}."
        drawn = curve_chart(part, title=term, axis=axis, rule=0, remark=remark.strip(), legend=by)
        yield Panel(drawn, f"The smooth {term}.")
        if term in differences:
            remark = "Where a band leaves zero, the shapes differ."
            title = f"Differences in {term}"
            apart = "difference between the curves"
            drawn = curve_chart(differences[term], title=title, axis=apart, rule=0, remark=remark)
            yield Panel(drawn, f"{title}.")
    for term, part in by_term("surfaces").items():
        yield Panel(_surface(part, term, tests.get(term, ""), axis), f"A heat map of {term}.")
    for term, part in by_term("random_effects").items():
        sd = tables["variances"].set_index("term")["sd"].get(term, np.nan)
        remark = f"{counted(len(part), 'group')}, sd {sd:.3g}. {tests.get(term, '')}"
        ranked = _groups(part.sort_values("estimate"), term, remark, axis)
        yield Panel(ranked, f"The random effects {term}.", row_level=True)


def _surface(part: pd.DataFrame, title: str, remark: str, axis: str) -> alt.Chart:
    fields, channels = {"estimate": part["estimate"]}, {}
    for end, name, kind in (("", "x", alt.X), ("_2", "y", alt.Y)):
        is_date = holds_dates(part, end)
        values = part[f"value{end}"].to_numpy()
        points = np.unique(values)
        middles = (points[1:] + points[:-1]) / 2
        edges, at = np.r_[points[0], middles, points[-1]], np.searchsorted(points, values)
        edges = edges * 86_400e3 if is_date else edges
        # Cells overlap a little, or seams would show between them.
        overlap = np.append(np.diff(edges)[1:], 0) / 4
        fields |= {name: edges[at], f"{name}2": edges[at + 1] + overlap[at]}
        channels[name] = kind(
            f"{name}:{'T' if is_date else 'Q'}",
            scale=alt.Scale(type="utc") if is_date else alt.Scale(zero=False, nice=False),
            axis=position_axis(part[f"value{end}"], is_date),
            title=clean(part[f"feature{end}"].iloc[0]),
        )
    reach = float(part["estimate"].abs().max()) or 1.0
    colour = alt.Color(
        "estimate:Q",
        scale=alt.Scale(scheme="blueorange", domain=[-reach, reach]),
        legend=alt.Legend(title=clean(axis), orient="bottom", titleLimit=260),
    )
    cells = packed(part, **fields).mark_rect()
    cells = cells.encode(
        x2="x2:Q", y2="y2:Q", color=colour, tooltip=tooltips("estimate:Q"), **channels
    )
    return cells.properties(
        title=heading(title, f"{remark} Blank where no row is near.".strip()), height=HEIGHT + 50
    )


def _groups(
    part: pd.DataFrame, title: str, remark: str, axis: str
) -> alt.LayerChart | alt.FacetChart:
    if len(part) <= _NAMED:
        return ranking(
            part[::-1], title=title, axis=axis, name="level", remark=remark, bars=False, rule=0
        )
    part = part.assign(rank=np.arange(1, len(part) + 1))
    if len(part) > _DRAWN:
        remark = f"{remark} {_DRAWN} are drawn."
        part = part.iloc[np.linspace(0, len(part) - 1, _DRAWN).round().astype(int)]
    fields = {name: name for name in ("rank", "level", "estimate", "lower", "upper")}
    x = alt.X("rank:Q", title="groups, in order of their effect", scale=alt.Scale(nice=False))
    each = packed(part, **fields).encode(x=x, tooltip=tooltips("level:N", "estimate:Q"))
    y = alt.Y("estimate:Q", title=clean(axis))
    return alt.layer(
        each.mark_rule(color=PRIMARY, opacity=0.3).encode(y="lower:Q", y2="upper:Q"),
        plot(estimate=[0.0]).mark_rule(**GUIDE).encode(y=y),
        each.mark_circle(color=PRIMARY, size=16, opacity=1).encode(y=y),
        title=heading(title, remark),
        height=HEIGHT,
    )
