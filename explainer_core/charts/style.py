"""Colours, and the safe passage of users' text and numbers into a chart."""

import re
from collections.abc import Iterable
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from explainer_core.charts.text import clean, tip_title, wrapped

#: Okabe and Ito's colours, which colour-blind readers can tell apart, on white and on dark.
PALETTE = ("#1f7fc0", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8c6bb1", "#8a8f98")
#: The colour for the estimate.
PRIMARY = PALETTE[0]
#: The colour for what stands out.
ACCENT = PALETTE[1]
#: The colour for what is in the background.
MUTED = PALETTE[-1]
#: The look of a line to compare with, as in `mark_rule(**GUIDE)`.
GUIDE: dict[str, Any] = {"color": MUTED, "strokeDash": [4, 3]}


def plot(table: pd.DataFrame | None = None, /, **fields: Any) -> alt.Chart:
    """A chart of just these fields. With a table, text names one of its columns."""
    columns = plain_columns(table, fields)
    records = tuple(
        dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
    )
    # Plain values skip Altair's row limit and its slow check of every cell, and a tuple is not
    # copied at each step of building a chart.
    return alt.Chart({"values": records})


def plain_columns(table: pd.DataFrame | None, fields: dict[str, Any]) -> dict[str, list[Any]]:
    return {
        name: _plain(table[values] if table is not None and isinstance(values, str) else values)
        for name, values in fields.items()
    }


def layered(*layers: alt.Chart, **properties: Any) -> alt.LayerChart:
    """As `alt.layer` for layers with no size or selection of their own, without its two copies."""
    chart = alt.LayerChart(**properties)
    chart.layer = list(layers)
    return chart


def heading(title: object, *remarks: str) -> alt.Title:
    """A panel's title, with remarks under it in lines short enough for a phone."""
    text, lines = clean(title), wrapped(*remarks)
    return alt.Title(text, subtitle=lines or alt.Undefined, anchor="start", frame="bounds")


def colour_by(field: str, levels: Iterable[object], title: object = None) -> alt.Color:
    """Colours for a field's levels in the order given, with the legend below."""
    domain = list(dict.fromkeys(clean(level) for level in levels))
    colours: Any = {"range": PALETTE} if len(domain) <= len(PALETTE) else {"scheme": "viridis"}
    columns = max(1, min(4, 48 // (max(map(len, domain), default=0) + 3)))
    return alt.Color(
        f"{field}:N",
        scale=alt.Scale(domain=domain, **colours),
        legend=alt.Legend(
            title=clean(title) if title else None, orient="bottom", columns=columns, symbolOpacity=1
        ),
    )


def tooltips(*fields: str, **titles: object) -> list[alt.Tooltip]:
    """Tooltips for shorthands such as "estimate:Q", with titles by field, as in `estimate=axis`.

    Under the title of a chance, `estimate`, `lower`, `upper` and `observed` are percentages.
    """
    tips = []
    for shorthand in fields:
        field = shorthand.partition(":")[0]
        looks = _TOOLTIP_FORMATS.get(shorthand) or _TOOLTIP_FORMATS.get(shorthand[-2:], {})
        is_estimate = shorthand in ("estimate:Q", "lower:Q", "upper:Q", "observed:Q")
        if is_estimate and _is_chance(titles.get("estimate", "")):
            looks = {"format": ".3~p"}
        title = titles.get(field, _TOOLTIP_TITLES.get(field, field.replace("_", " ")))
        tips.append(alt.Tooltip(shorthand, title=tip_title(title), **looks))
    return tips


def estimate_axis(title: object) -> Any:
    """The axis for estimates with this title. Chances and shares of rows read as percentages."""
    return alt.Axis(format="%") if _is_chance(title) else alt.Undefined


def _is_chance(title: object) -> bool:
    return bool(_CHANCE.match(str(title)))


def position_axis(values: pd.Series, is_date: bool = False) -> alt.Axis:
    """The axis for a feature's values. Years and codes such as 202401 take no thousands mark."""
    if is_date:
        return alt.Axis()
    is_amount = values.abs().max() >= 1e4 and values.max() - values.min() > values.abs().max() / 2
    whole: dict[str, Any] = {"tickMinStep": 1} if (values.dropna() % 1 == 0).all() else {}
    if whole and values.max() - values.min() <= 3:
        # Over so short a range Vega would put in halves all the same.
        whole = {"values": list(range(int(values.min()), int(values.max()) + 1)), "format": "d"}
    return alt.Axis(labelExpr=alt.Undefined if is_amount else _WITHOUT_COMMAS, **whole)


_WITHOUT_COMMAS = "replace(datum.label, regexp(',', 'g'), '')"
_CHANCE = re.compile(
    r"((effect on|change in) (the )?|(centred|predicted|observed) )?chance of "
    r"|(observed )?share( (with|of) .+ = |( of each .+ class| missing| of the total)?$)"
)
_TOOLTIP_TITLES = {"lower": "interval from", "upper": "interval to", "n_rows": "rows"}
#: By shorthand, or else by type.
_TOOLTIP_FORMATS: dict[str, dict[str, Any]] = {
    ":Q": {"format": ",.6~r"},
    "value:Q": {"format": ".15~r"},
    "n_rows:Q": {"format": ",d"},
    "share:Q": {"format": ".3~p"},
}


def _plain(values: Any) -> list[Any]:
    """JSON values: six digits of the spread, no NaN, dates in milliseconds and clean text."""
    column = values if isinstance(values, pd.Series) else pd.Series(values)
    if column.dtype.kind == "M":
        column = pd.Series(column.to_numpy("datetime64[ms]").astype(float)).where(
            column.notna().to_numpy()
        )
    if column.dtype.kind == "f":
        numbers = column.to_numpy(float, na_value=np.nan)
        finite = np.isfinite(numbers)
        size, spread = (
            abs(numbers[finite]).max(initial=0),
            np.ptp(numbers[finite]) if finite.any() else 0,
        )
        digits = 6 + (int(np.log10(size / spread)) if size > spread > 0 else 0)
        return [
            (number if number.is_integer() else float(f"{number:.{digits}g}"))
            if is_finite
            else None
            for number, is_finite in zip(numbers.tolist(), finite.tolist(), strict=True)
        ]
    if column.dtype.kind in "iub" and not column.hasnans:
        return column.tolist()
    codes, distinct = pd.factorize(column)
    labels = [*map(clean, distinct), None]
    return [labels[code] for code in codes]
