"""A size and a number of features for finished charts, whichever plugin drew them."""

import copy
import numbers
import re
from collections.abc import Collection, Iterator
from typing import Any

import attrs

from explainer_core.base.errors import ExplainerError
from explainer_core.base.words import texts
from explainer_core.charts.drawing import Drawing
from explainer_core.charts.specs import sound_specs
from explainer_core.charts.text import wrapped

Spec = dict[str, Any]
_LARGEST = 10_000
_EARLIER_CUT = re.compile(r"(The (first )?)?\d+ (\w+ )?of [\d,]+( features)?( are shown)?\. ?")


def _whole_number(_dress: Any, field: Any, value: Any) -> None:
    least = 1 if field.name == "top" else 40
    is_whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if value is not None and not (is_whole and least <= value <= _LARGEST):
        raise ExplainerError(
            f"{field.name} must be a whole number from {least} to {_LARGEST:,}, not {value!r}."
        )


@attrs.frozen
class Dress:
    """What a reader asks of a result's charts. Sizes are each panel's plot, in pixels."""

    width: int | None = attrs.field(default=None, validator=_whole_number)
    height: int | None = attrs.field(default=None, validator=_whole_number)
    top: int | None = attrs.field(default=None, validator=_whole_number)

    def on(self, drawings: list[Drawing], features: Collection[str]) -> list[Drawing]:
        with sound_specs():
            if self.top:
                drawings = _first_panels(drawings, features, self.top)
            return [attrs.evolve(d, spec=self._spec(d.spec, features)) for d in drawings]

    def _spec(self, spec: Spec, features: Collection[str]) -> Spec:
        spec = copy.deepcopy(spec)
        if self.top:
            for channel in ("y", "x"):
                _cut_axis(spec, channel, features, self.top)
        size = {key: int(n) for key in ("width", "height") if (n := getattr(self, key))}
        for view in _views(spec):
            view.update(size)
        if self.height:
            # A page would otherwise add height for labels that take several lines.
            spec["usermeta"] = {**spec.get("usermeta", {}), "keepHeight": True}
        return spec


def _views(spec: Spec) -> Iterator[Spec]:
    """The parts that have a size of their own."""
    inside = [part for key in ("concat", "hconcat", "vconcat") for part in spec.get(key, ())]
    for part in inside + ([spec["spec"]] if "spec" in spec else []):
        yield from _views(part)
    if "mark" in spec or "layer" in spec:
        yield spec


def _layers(spec: Spec) -> Iterator[Spec]:
    yield spec
    for layer in spec.get("layer", ()):
        yield from _layers(layer)


def _first_panels(drawings: list[Drawing], features: Collection[str], top: int) -> list[Drawing]:
    """Of the panels that are titled by a feature, those of the first `top` features."""
    subjects = [_subject(drawing.title, features) for drawing in drawings]
    named = list(dict.fromkeys(filter(None, subjects)))
    kept = [(d, s) for d, s in zip(drawings, subjects, strict=True) if s not in named[top:]]
    if len(named) > top:
        at = next(at for at, (_, subject) in enumerate(kept) if subject)
        first, subject = kept[at]
        kept[at] = attrs.evolve(first, spec=first.spec | _remarked(first.spec, top)), subject
    return [drawing for drawing, _ in kept]


def _subject(title: str, features: Collection[str]) -> str | None:
    """The feature in a title such as "age", "s(age)" or "forest: age: good"."""
    parts = [title, *title.split(": ")]
    parts += [inner for part in parts for inner in re.findall(r"^\w+\((.*)\)$", part)]
    return next((part for part in parts if part in features), None)


def _cut_axis(spec: Spec, channel: str, features: Collection[str], top: int) -> None:
    """Keep the first names along an axis of features, or of pairs of them."""
    for view in _views(spec):
        placed = [
            (layer, layer["encoding"][channel])
            for layer in _layers(view)
            if layer.get("encoding", {}).get(channel, {}).get("type") in ("nominal", "ordinal")
        ]
        names = _names_along(placed[0][0], channel, [view, spec]) if placed else []
        if len(names) <= top or not all(_is_of(str(name), features) for name in names):
            continue
        for layer, place in placed:
            only = {"filter": {"field": place["field"], "oneOf": names[:top]}}
            layer["transform"] = [*layer.get("transform", ()), only]
            place["scale"] = {**(place.get("scale") or {}), "domain": names[:top]}
        if channel == "y" and isinstance(view.get("height"), int | float):
            view["height"] = round(view["height"] * top / len(names))
        view.update(_remarked(view, top))


def _is_of(label: str, features: Collection[str]) -> bool:
    return label in features or all(part in features for part in label.split(" × "))


def _names_along(layer: Spec, channel: str, around: list[Spec]) -> list[Any]:
    place = layer["encoding"][channel]
    for order in ((place.get("scale") or {}).get("domain"), sort := place.get("sort")):
        if isinstance(order, list):
            return order
    rows = next((part["data"].get("values") for part in (layer, *around) if "data" in part), None)
    rows = [row for row in rows or () if isinstance(row, dict) and place.get("field") in row]
    if isinstance(sort, str) and (by := layer["encoding"].get(sort.lstrip("-"), {}).get("field")):
        rows = [row for row in rows if row.get(by) is not None]
        rows.sort(key=lambda row: row[by], reverse=sort.startswith("-"))
    return list(dict.fromkeys(row[place["field"]] for row in rows))


def _remarked(view: Spec, top: int) -> Spec:
    """The view's title, saying what was cut in place of what it said of an earlier cut."""
    title = view.get("title") or ""
    if not isinstance(title, dict):
        title = {"text": title, "anchor": "start", "frame": "bounds"}
    rest = _EARLIER_CUT.sub("", " ".join(texts(title.get("subtitle", ()))))
    cut = f"Only the first {top} are shown." if top > 1 else "Only the first is shown."
    return {"title": {**title, "subtitle": wrapped(rest, cut)}}
