"""Draws partial dependence: curves, single rows' curves behind them, or a surface."""

import altair as alt
import pandas as pd

from explainer_core import Result
from explainer_core.base import number
from explainer_core.charts import (
    MAX_LEVELS,
    MAX_PANELS,
    MUTED,
    Panel,
    curve_chart,
    curve_panels,
    features_shown,
    heatmap,
    plot,
)
from explainer_core.data import as_text
from explainer_methods.partial_dependence.sentences import movement

_ICE_DRAWN = 60
_MAX_SURFACES = 9
#: The most classes, and the most dots of levels, that can be read on a card.
_CLASSES, _DOTS = 4, 32


def chart(result: Result) -> list[Panel]:
    table, axis = result.table, result.axis
    if "feature_2" in table:
        return _surfaces(table, axis)
    if "ice" in result.tables and "model" not in table:
        return _with_ice(table, result.tables["ice"], axis)
    return curve_panels(table, axis=axis)


def _split(table: pd.DataFrame, *columns: str) -> list[tuple[tuple[str, ...], pd.DataFrame]]:
    present = [column for column in columns if column in table]
    return list(table.groupby(present, sort=False))


def _with_ice(table: pd.DataFrame, ice: pd.DataFrame, axis: str) -> list[Panel]:
    drawn = ice["row"].unique()[:_ICE_DRAWN]
    singles = dict(_split(ice[ice["row"].isin(drawn)], "feature", "class"))
    parts = _split(table, "feature", "class")
    remark = f"Grey: {len(drawn)} single rows."
    most = max(MAX_PANELS, features_shown(0) * len(parts) // table["feature"].nunique())
    if len(parts) > most:
        remark += f" The first {most} of {len(parts)} panels."
    panels = []
    for key, part in parts[:most]:
        title, part = ": ".join(key), part.drop(columns="class", errors="ignore")
        own = singles[key].assign(curve=lambda rows: pd.factorize(rows["row"])[0])
        if part["value"].isna().all():
            # Dots alone would hide which belong to one row, so levels are joined up as well.
            part = part.drop(columns="share", errors="ignore")
            levels = curve_chart(part, title=title, axis=axis, remark=remark)
            own = own[own["level"].isin(part["level"].iloc[:MAX_LEVELS])]
            lines = _lines(own, "level").encode(y="value:N", x="estimate:Q", order="step:Q")
            levels.layer = [lines, *levels.layer]
            panel = levels
        else:
            is_date = "date" in own and own["date"].notna().any()
            lines = _lines(own[own["value"].notna()], "date" if is_date else "value")
            lines = lines.encode(x="value:T" if is_date else "value:Q", y="estimate:Q")
            panel = curve_chart(part, title=title, axis=axis, remark=remark, behind=[lines])
        panels.append(Panel(panel, f"{axis} against {title}, row by row.", row_level=True))
    return panels


def _lines(own: pd.DataFrame, position: str) -> alt.Chart:
    step = own.groupby("curve").cumcount()
    lines = plot(own, value=position, estimate="estimate", curve="curve", step=step)
    return lines.mark_line(color=MUTED, strokeWidth=0.7, opacity=0.4).encode(detail="curve:N")


def _labels(table: pd.DataFrame, end: str) -> pd.Series:
    """Each grid point as text, with as many digits as it takes to tell them apart."""
    values = table[f"value{end}"]
    if f"date{end}" in table:
        return table[f"level{end}"].fillna(as_text(table[f"date{end}"]))
    digits = next(
        (
            d
            for d in range(3, 17)
            if len({number(v, d) for v in values.dropna()}) == values.nunique()
        ),
        17,
    )
    return table[f"level{end}"].fillna(values.map(lambda value: number(value, digits)))


def _surfaces(table: pd.DataFrame, axis: str) -> list[Panel]:
    table = table.assign(across=_labels(table, ""), up=_labels(table, "_2"))
    first, second = table["feature"].iloc[0], table["feature_2"].iloc[0]
    parts = _split(table, "feature", "model", "class")
    remark = f"The first {_MAX_SURFACES} of {len(parts)}." if len(parts) > _MAX_SURFACES else ""
    panels = []
    for key, part in parts[:_MAX_SURFACES]:
        title = ": ".join([f"{first} and {second}", *key[1:]])
        up = list(part["up"].unique())
        cells = heatmap(
            part,
            title=title,
            legend=axis,
            x="across",
            y="up",
            columns=list(part["across"].unique()),
            rows=up[::-1] if part["value_2"].notna().any() else up,
            x_title=first,
            y_title=second,
            remark=remark,
            top=64,
        )
        cells.height = min(cells.height, max(360, 13 * len(up)))
        panels.append(
            Panel(cells, f"{axis} for each combination of {title}.", wide=len(parts) == 1)
        )
    return panels


def effects_chart(result: Result) -> list[Panel]:
    # Of several models, the first that speaks of a feature does so on its card.
    captions = {own.features[0]: own for own in reversed(result.sentences) if own.features}
    table, remarks = _few_classes(result.table)
    return curve_panels(
        table,
        remarks=remarks,
        axis=result.axis,
        captions=captions,
        top=result.table["feature"].nunique(),
        scaled_by=result.details["shown"],
    )


def _few_classes(table: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, str]]:
    """Each feature's lines for as many classes as can be read, and a remark where that is not all.

    The same classes stand on every card, in the same colours, but the last gives way to the one
    that the card's sentence is about.
    """
    if "class" not in table:
        return table, {}
    sizes = pd.Series({key: movement(own) for key, own in _split(table, "feature", "class")})
    usual = list(sizes.groupby(level=1).sum().nlargest(_CLASSES).index)
    parts, remarks, count = [], {}, table["class"].nunique()
    for (name,), part in _split(table, "feature"):
        strongest = sizes[name].idxmax()
        kept = usual if strongest in usual else [*usual[:-1], strongest]
        if min(part["level"].nunique(), MAX_LEVELS) * len(kept) > _DOTS:
            kept = [strongest]
        if len(kept) < count:
            remarks[name] = f"Drawn for {len(kept)} of the {count} classes."
            part = pd.concat(part[part["class"] == own] for own in kept)
        parts.append(part)
    return pd.concat(parts), remarks
