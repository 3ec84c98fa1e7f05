"""Altair charts as self-contained Vega-Lite specs that hold only what they draw."""

import math
import re
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from explainer_core.base.errors import ExplainerError, in_brief
from explainer_core.base.records import plain
from explainer_core.base.words import printable
from explainer_core.charts.converter import convert

Spec = dict[str, Any]

_GREY = "#8a8f98"
_THEME: Spec = {
    "font": "Inter, 'Segoe UI', Helvetica, Arial, sans-serif",
    "view": {"stroke": None},
    "title": {"fontSize": 13, "fontWeight": 600, "subtitleFontSize": 11, "offset": 8},
    "axis": {
        "labelFontSize": 11,
        "titleFontSize": 11,
        "titleFontWeight": "normal",
        "gridColor": _GREY,
        "gridOpacity": 0.18,
        "domainColor": _GREY,
        "tickColor": _GREY,
        "labelLimit": 420,
        "maxExtent": 440,
        "titleLimit": 520,
    },
    "axisQuantitative": {"tickCount": 5},
    "axisX": {"labelLimit": 180, "labelSeparation": 4},
    "legend": {
        "labelFontSize": 11,
        "titleFontSize": 11,
        "titleFontWeight": "normal",
        "labelLimit": 420,
    },
}
# On a page, text takes the colour of the text around it, which makes dark mode work.
_INK = "currentColor"
_PAGE: Spec = {
    "background": "transparent",
    "title": {"color": _INK, "subtitleColor": _INK},
    "text": {"color": _INK},
    **{guide: {"labelColor": _INK, "titleColor": _INK} for guide in ("axis", "legend", "header")},
    # The panel as a whole has a description; one for each mark would only slow the page.
    "aria": False,
}
# Text under these keys never names a column. In a guide's expressions, `datum` is a tick.
_WORDS = {"values", "title", "text", "type", "mark", "description", "aggregate", "op", "scheme"}
_GUIDES = {"axis", "legend", "header"}
_MEMBER = r"""\s*(?:\.\s*([\w$]+)|\[\s*(?:'((?:\\.|[^'\\])*)'|"((?:\\.|[^"\\])*)")\s*\])"""


def spec_of(chart: Any) -> Spec:
    """The chart's spec with its data inline, less the columns that it never mentions."""
    import altair as alt

    try:
        spec = _as_dict(chart)
    except alt.MaxRowsError:
        with alt.data_transformers.enable("default", max_rows=None):
            spec = chart.to_dict(validate=False)
    spec.pop("$schema", None)
    datasets = spec.pop("datasets", {})
    # Altair's default theme adds only sizes, and a config would stop the chart being concatenated.
    if set(spec.get("config", {}).get("view", {})) <= {"continuousWidth", "continuousHeight"}:
        spec.get("config", {}).pop("view", None)
        if not spec.get("config"):
            spec.pop("config", None)
    return _with_data(spec, datasets, set(_mentions(spec)))


def _as_dict(chart: Any) -> Spec:
    import altair as alt

    has_plain_data = isinstance(getattr(chart, "data", None), dict | type(alt.Undefined))
    if type(chart) is not alt.LayerChart or not has_plain_data or alt.theme.active != "default":
        return chart.to_dict(validate=False)
    # Its own `to_dict` would begin by copying every layer twice.
    context: Spec = {"top_level": False, "datasets": {}, "pre_transform": False}
    if chart.data is not alt.Undefined:
        context["data"] = chart.data
    spec = alt.SchemaBase.to_dict(chart, validate=False, context=context)
    return {**spec, "datasets": {**spec.get("datasets", {}), **context["datasets"]}}


def unchecked() -> AbstractContextManager[None]:
    """Altair checks each part of a chart as it is made, which takes longer than making it."""
    from altair.utils.schemapi import debug_mode

    return debug_mode(False)


def chart_of(spec: Spec) -> Any:
    import altair as alt

    with sound_specs():
        return alt.Chart.from_dict(spec)


@contextmanager
def sound_specs() -> Iterator[None]:
    """Around work on finished specs, which a file or a user's chart may have filled wrongly."""
    try:
        yield
    except Exception as error:
        raise ExplainerError(
            f"This chart is not valid Vega-Lite ({in_brief(error)}). If it was loaded, its file "
            "is damaged: make the result again."
        ) from error


def themed(spec: Spec) -> Spec:
    return {**spec, "config": _merged(_THEME, spec.get("config", {}))}


def on_page(spec: Spec) -> Spec:
    return themed({**spec, "config": _merged(_PAGE, spec.get("config", {}))})


def to_svg(spec: Spec) -> str:
    svg = convert("vegalite_to_svg", spec, allowed_base_urls=[])
    numbers: dict[str, int] = {}
    # Vega numbers its clips through the life of the process. The same chart must give the same
    # file, and two charts in one page must share no id.
    own = zlib.crc32(repr(spec).encode())

    def renamed(found: re.Match[str]) -> str:
        return f"{found[1]}c{own:x}-{numbers.setdefault(found[2], len(numbers))}"

    return re.sub(r'( id="|="url\(#)((?:clip|gradient_)\d+)(?=[")])', renamed, svg)


def to_png(spec: Spec) -> bytes:
    return convert("vegalite_to_png", spec, scale=2, allowed_base_urls=[])


def _merged(base: Spec, over: Spec) -> Spec:
    both = {key for key in base.keys() & over.keys() if isinstance(over[key], dict)}
    return {**base, **over, **{key: {**base[key], **over[key]} for key in sorted(both)}}


def _mentions(node: Any) -> Iterator[str]:
    """Every text in a spec that may name a column. "*" stands for all of them."""
    if isinstance(node, dict):
        if node.get("content") == "data" or ("lookup" in node and "fields" not in node["from"]):
            yield "*"
        for name, item in node.items():
            if name not in (_GUIDES if isinstance(item, dict) else _WORDS):
                yield from _mentions(item)
    elif isinstance(node, list):
        for item in node:
            yield from _mentions(item)
    elif isinstance(node, str):
        yield node
        if node.isalnum() and node != "datum":
            return
        yield from (node.replace("\\", ""), re.split(r"[.\[]", node)[0])
        for member in re.findall(f"(?:datum|^){_MEMBER}", node):
            yield re.sub(r"\\(.)", r"\1", "".join(member))
        # A name that is computed, or spelt in escapes, could be any column's.
        if re.search(rf"\bdatum\b(?!{_MEMBER})|\bdatum\b.*\\[ux]", node):
            yield "*"


def _with_data(node: Any, datasets: Spec, used: set[str], is_data: bool = False) -> Any:
    if isinstance(node, str):
        return printable(node)
    if isinstance(node, float):
        return node if math.isfinite(node) else None
    if isinstance(node, int | None):
        return node
    if isinstance(node, list | tuple):
        return [_with_data(item, datasets, used) for item in node]
    if not isinstance(node, dict):
        return printable(value) if isinstance(value := plain(node), str) else value
    if is_data and isinstance(rows := datasets.get(node.get("name", ""), node.get("values")), list):
        rest = {key: item for key, item in node.items() if key != "name"}
        kept = [
            {key: cell for key, cell in row.items() if key in used or "*" in used}
            if isinstance(row, dict) and not isinstance(row.get("geometry"), dict)
            else row
            for row in rows
        ]
        return {**rest, "values": _with_data(kept, {}, used)}
    if is_data and node.get("name") in datasets:
        node = {**node, "values": datasets[node["name"]]}
    return {
        printable(key): _with_data(item, datasets, used, key == "data")
        for key, item in node.items()
    }
