"""A chart's place on a page. Its words are set as HTML, which wraps, around what Vega draws."""

from typing import Any

import attrs

from explainer_core.base.words import texts
from explainer_core.charts.drawing import Drawing
from explainer_core.charts.pictures import picture_in
from explainer_core.charts.specs import on_page

#: The widest plot that fits a third of a page, with its axis.
_FITS_THE_GRID = 190


@attrs.frozen(kw_only=True)
class Cell:
    spec: dict[str, Any]
    picture: dict[str, Any] | None
    title: str
    caption: str
    remark: str
    description: str
    classes: str


def cell_of(drawing: Drawing) -> Cell:
    spec, title, remark = dict(drawing.spec), "", ""
    # A title that was styled in any other way than by `heading` stays in its chart.
    own = spec.get("title")
    if drawing.title and isinstance(own, dict):
        styling = {key: value for key, value in own.items() if key not in ("text", "subtitle")}
        if styling == {"anchor": "start", "frame": "bounds"}:
            title, remark = spec.pop("title")["text"], " ".join(texts(own.get("subtitle", ())))
    picture, width = picture_in(spec), spec.get("width")
    kinds = {
        "explainer-cell": True,
        "explainer-wide": drawing.wide,
        "explainer-whole": isinstance(width, int | float) and width > _FITS_THE_GRID,
        "explainer-card": drawing.caption,
    }
    return Cell(
        spec={} if picture else on_page(spec),
        picture=picture,
        title=title,
        caption=drawing.caption,
        remark=remark,
        description=drawing.description,
        classes=" ".join(name for name, holds in kinds.items() if holds),
    )
