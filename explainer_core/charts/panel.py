"""Single charts, and how they join into one."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import attrs

from explainer_core.base.errors import ExplainerError
from explainer_core.base.words import texts
from explainer_core.charts.style import heading
from explainer_core.charts.text import clean

Chart = Any
NARROW, WIDE = 280, 520


@attrs.frozen(eq=False)
class Panel:
    """One plain or layered chart with a set height. Whoever lays it out gives it its width."""

    chart: Chart
    #: What it shows, for a reader who cannot see it.
    description: str
    #: Whether it takes a whole line, rather than a place in a grid.
    wide: bool = attrs.field(default=False, kw_only=True)
    #: Whether it draws single rows of the user's data, which a public page leaves out.
    row_level: bool = attrs.field(default=False, kw_only=True)
    #: A sentence to show with it. A page then sets the two as a card.
    caption: str = attrs.field(default="", kw_only=True)


def as_panels(
    drawn: Any, description: str, row_level: bool, captions: Sequence[str]
) -> list[Panel]:
    """What a chart function returns, as panels. A bare chart takes the description and the mark."""
    panels = [
        item
        if isinstance(item, Panel)
        else Panel(item, description, wide=True, row_level=row_level)
        for item in (drawn if isinstance(drawn, list | tuple) else [drawn])
    ]
    if panels:
        _add_captions(panels[0].chart, captions)
    return panels


def _add_captions(chart: Chart, captions: Sequence[str]) -> None:
    """Put under the title what a model asks every chart to say, as a chart may travel alone."""
    if not isinstance(getattr(chart, "title", None), alt.TitleParams):
        return
    for caption in captions:
        lines = list(texts(chart.title.to_dict().get("subtitle", ())))
        if caption not in " ".join(lines):
            chart.title.subtitle = [*lines, *heading("", caption).subtitle]


def is_single_view(chart: Chart) -> bool:
    """Whether the chart has one width to set. Facets and concatenations size themselves."""
    return isinstance(chart, alt.Chart | alt.LayerChart)


def with_shared_titles(panel: Panel) -> Panel:
    """Axis titles moved from the layers to the whole, where `.encode` can replace them."""
    if not isinstance(panel.chart, alt.LayerChart):
        return panel
    chart: Chart = panel.chart.copy(deep=True)
    for name, channel in (("x", alt.X), ("y", alt.Y)):
        places = [_part(layer, "encoding", name) for layer in chart.layer]
        holders = [one for place in places for one in (place, _part(place, "axis"))]
        titled = [one for one in holders if _part(one, "title") is not alt.Undefined]
        titles = [one["title"] for one in titled]
        is_free = _part(chart, "encoding", name) is alt.Undefined
        if is_free and titles and titles.count(titles[0]) == len(titles):
            for one in titled:
                one["title"] = alt.Undefined
            chart = chart.encode(**{name: channel(title=titles[0])})
    return attrs.evolve(panel, chart=chart)


def _part(node: Any, *path: str) -> Any:
    for key in path:
        node = node._get(key) if isinstance(node, alt.SchemaBase) else alt.Undefined
    return node


def retitled(chart: Chart, title: str, is_one_panel: bool) -> Chart:
    """One panel's title is replaced, and several get one above them all."""
    if not is_one_panel:
        return chart.properties(title=alt.Title(clean(title), anchor="start", fontSize=16))
    earlier = (
        chart.title.to_dict(validate=False) if isinstance(chart.title, alt.TitleParams) else {}
    )
    return chart.properties(title=heading(title, *texts(earlier.get("subtitle", ()))))


def arrange(panels: list[Panel], title: str) -> Chart:
    """The panels as one Altair chart, with no top-level config, so that it can be concatenated."""
    if not panels:
        raise ExplainerError(f"{title} has no chart. Use its table instead.")
    if len(panels) == 1:
        return _sized(panels[0])
    wide = [_sized(panel) for panel in panels if panel.wide]
    narrow = [_sized(panel) for panel in panels if not panel.wide]
    if len(narrow) > 1:
        narrow = [_apart(alt.concat(*narrow, columns=2 if wide else 3))]
    charts = [*wide, *narrow]
    return charts[0] if len(charts) == 1 else _apart(alt.vconcat(*charts))


def _sized(panel: Panel) -> Chart:
    chart = panel.chart.copy(deep=False)
    chart.description = clean(panel.description)
    if panel.caption and isinstance(chart.title, alt.TitleParams):
        chart.title = chart.title.copy()
        _add_captions(chart, [panel.caption])
    if is_single_view(chart) and chart.width is alt.Undefined:
        chart.width = WIDE if panel.wide else NARROW
    return chart


def _apart(chart: Chart) -> Chart:
    return chart.resolve_scale(color="independent", shape="independent", size="independent")
