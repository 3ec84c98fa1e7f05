"""The Explanation protocol, what a method returns, and the stock result made from it."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import attrs
import pandas as pd

from explainer_core.base.deferred import Deferred, resolve
from explainer_core.base.statements import Claim, Note
from explainer_core.base.words import printable_lines, texts
from explainer_core.charts.drawing import Drawing
from explainer_core.charts.dressing import Dress
from explainer_core.charts.limits import showing
from explainer_core.charts.text import clean
from explainer_core.results.displaying import as_drawn

if TYPE_CHECKING:
    from markupsafe import Markup

    from explainer_core.charts.panel import Chart, Panel


@runtime_checkable
class Explanation(Protocol):
    """What reports and pages may ask of any result. A `title`, if it has one, heads its section."""

    @property
    def table(self) -> pd.DataFrame: ...
    @property
    def tables(self) -> Mapping[str, pd.DataFrame]: ...
    @property
    def notes(self) -> tuple[str, ...]: ...
    @property
    def provenance(self) -> Mapping[str, Any]: ...
    def summary(self) -> str: ...
    def chart(self) -> Chart: ...
    def to_html(self) -> str: ...
    def save(self, path: str | Path) -> Path: ...


def _claims(given: Iterable[str]) -> tuple[Claim, ...]:
    return Claim.several(given)


def _notes(given: Iterable[str]) -> tuple[Note, ...]:
    return Note.several(given)


@attrs.frozen
class Retelling:
    """How to make the sentences again from part of a table, as a public page must."""

    describe: Callable[[Any], Iterable[str]]
    table: str = "table"


@attrs.frozen(eq=False, repr=False)
class Findings:
    """What a method's `compute` returns."""

    table: pd.DataFrame
    #: Plain sentences. The first should stand alone, as it may open a report.
    sentences: tuple[Claim, ...] = attrs.field(default=(), converter=_claims)
    tables: Mapping[str, pd.DataFrame] = attrs.field(factory=dict, kw_only=True)
    #: What `estimate` is, for an axis. Compared models are overlaid only if theirs agree.
    axis: str = attrs.field(default="", kw_only=True)
    #: What `lower` and `upper` cover.
    interval: str = attrs.field(default="", kw_only=True)
    #: Plain values that the chart needs or that record a choice. It shows the two above as well.
    details: Mapping[str, Any] = attrs.field(factory=dict, kw_only=True)
    #: The tables that hold single rows of the user's data. The main one is named "table".
    row_level: tuple[str, ...] = attrs.field(default=(), converter=texts, kw_only=True)
    #: The tables that a page prints beside the chart, as a reader wants their figures.
    printed: tuple[str, ...] = attrs.field(default=(), converter=texts, kw_only=True)
    retell: Retelling | None = attrs.field(default=None, kw_only=True)

    def __attrs_post_init__(self) -> None:
        # Either may be given in `details`, and is read back there too.
        for name in ("axis", "interval"):
            if value := getattr(self, name) or self.details.get(name):
                object.__setattr__(self, name, str(value))
                object.__setattr__(self, "details", {**self.details, name: str(value)})


@attrs.frozen(eq=False, repr=False)
class Result(Findings):
    """The stock explanation: a method's findings, with how they were made and how to draw them."""

    # On the class, `kw_only` would hold for the inherited fields too before attrs 25.4.
    title: str = attrs.field(kw_only=True)
    reading: str = ""
    notes: tuple[Note, ...] = attrs.field(default=(), converter=_notes)
    seed: int | None = None
    provenance: Mapping[str, Any] = attrs.field(factory=dict)
    #: The method's chart function, or the finished drawings of a result that has none at hand.
    draw: Deferred | tuple[Drawing, ...] = ()
    converters: Mapping[str, Deferred] = attrs.field(factory=dict)
    #: Makes its public form. None goes by its tables alone.
    publish: Callable[[Result], Result] | None = None

    @property
    def all_tables(self) -> dict[str, pd.DataFrame]:
        return {"table": self.table, **self.tables}

    def summary(self) -> str:
        return " ".join(self.sentences)

    def panels(self) -> list[Panel]:
        """The single charts that make up `chart()`. Pages lay these out to fit their width."""
        from explainer_core.charts.panel import Panel, with_shared_titles
        from explainer_core.charts.specs import chart_of

        if not isinstance(self.draw, tuple):
            return list(map(with_shared_titles, self._fresh_panels(self.draw)))
        return [
            with_shared_titles(
                Panel(
                    chart_of(d.spec),
                    d.description,
                    wide=d.wide,
                    row_level=d.row_level,
                    caption=d.caption,
                )
            )
            for d in self.draw
        ]

    def drawings(self) -> list[Drawing]:
        from explainer_core.charts.specs import spec_of, unchecked

        if isinstance(self.draw, tuple):
            return list(self.draw)
        with unchecked():
            return [
                Drawing(spec_of(p.chart), p.description, p.wide, p.row_level, p.caption)
                for p in self._fresh_panels(self.draw)
            ]

    def drawn(self) -> Result:
        """This result with its charts made once and for all."""
        return attrs.evolve(self, draw=tuple(self.drawings()))

    def public(self) -> Result:
        """This result without what shows single rows of the data, or rests on fewer than five."""
        from explainer_core.results.publishing import Publisher, with_captions

        chart = None if isinstance(self.draw, tuple) else self.draw
        publish = self.publish or Publisher(chart=chart)
        return attrs.evolve(with_captions(publish(self), self, publish), title=self.title)

    def chart(
        self,
        *,
        title: str | None = None,
        width: int | None = None,
        height: int | None = None,
        top: int | None = None,
    ) -> Chart:
        """A plain Altair chart.

        `width` and `height` are those of each panel's plot, in pixels, and `top` is how many
        features to show.
        """
        from explainer_core.charts.panel import arrange, retitled

        panels = self._dressed(Dress(width, height, top)).panels()
        chart = arrange(panels, self.title)
        return chart if title is None else retitled(chart, title, len(panels) == 1)

    def to_spec(self, **looks: Any) -> dict[str, Any]:
        """The chart as a Vega-Lite spec. This, `to_svg` and `to_png` take what `chart` takes."""
        import altair as alt

        from explainer_core.charts.specs import spec_of, themed

        return {"$schema": alt.SCHEMA_URL, **themed(spec_of(self.chart(**looks)))}

    def to_svg(self, **looks: Any) -> str:
        from explainer_core.charts.specs import to_svg

        return to_svg(self.to_spec(**looks))

    def to_png(self, **looks: Any) -> bytes:
        from explainer_core.charts.specs import to_png

        return to_png(self.to_spec(**looks))

    def to_html(
        self,
        *,
        runtime: str | None = "inline",
        nonce: str | None = None,
        text: bool = True,
        public: bool = False,
        title: str | None = None,
        width: int | None = None,
        height: int | None = None,
        top: int | None = None,
    ) -> Markup:
        """A fragment for any web page, safe to drop into a Jinja template.

        `runtime` and `nonce` are as for `ex.runtime_html`. `text=False` gives the charts alone,
        and `public=True` leaves out whatever rests on fewer than five rows. The rest are as for
        `chart`.
        """
        from explainer_core.results.views import fragment

        shown = self._dressed(Dress(width, height, top), public)
        return fragment(shown, runtime, nonce, text, title)

    def save(self, path: str | Path, *, public: bool = False, **page_options: Any) -> Path:
        """Write a .json, .svg, .png or .csv file, or an .html page with a report's options."""
        from explainer_core.results.saving import save_result

        return save_result(self.public() if public else self, path, page_options)

    def __html__(self) -> Markup:
        return self.to_html()

    def _repr_html_(self) -> str:
        from explainer_core.results.views import for_notebook

        return for_notebook(self)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("to_") and name[3:] in self.converters:
            return partial(resolve(self.converters[name[3:]]), self)
        raise AttributeError(f"A result has no attribute {name!r}")

    def __repr__(self) -> str:
        return printable_lines(
            "\n".join([self.title, self.summary(), repr(self.table), *self.notes])
        )

    def _fresh_panels(self, draw: Deferred) -> list[Panel]:
        from explainer_core.charts.panel import as_panels

        if (drawn := resolve(draw)(as_drawn(self))) is None:
            return []
        # What one of several models asks to have said goes in the notes, not on their chart.
        models = self.provenance.get("models", ())
        captions = [model["caption"] for model in models if "caption" in model and len(models) == 1]
        return as_panels(drawn, f"{self.title}. {self.summary()}", bool(self.row_level), captions)

    def _dressed(self, dress: Dress, public: bool = False) -> Result:
        with showing(dress.top):
            shown = self.public() if public else self
            if dress == Dress():
                return shown
            drawings = shown.drawings()
        features = {
            clean(name)
            for table in as_drawn(shown).all_tables.values()
            for column, names in table.items()
            if column in ("feature", "feature_2", "term", "group")
            for name in names.unique()
        }
        return attrs.evolve(shown, draw=tuple(dress.on(drawings, features)))
