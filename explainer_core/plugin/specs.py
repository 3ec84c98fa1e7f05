"""The declarations of backends, wrappers and methods."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any, Literal, get_args

import attrs

from explainer_core.base.deferred import Deferred
from explainer_core.base.errors import NotApplicable
from explainer_core.base.words import listing
from explainer_core.models.capabilities import Capability
from explainer_core.plugin.options import NoOptions, build_options, option

#: What a plugin serves unless it says otherwise. Any further task has to be named.
USUAL_TASKS = ("regression", "binary", "multiclass")
#: For a plugin that reads the target only through its task, as with `rows.truth` and a `Loss`.
EVERY_TASK = (*USUAL_TASKS, "survival")
#: The most rows on which a report judges a model's skill.
JUDGED_ROWS = 200_000
Chapter = Literal[
    "importance", "effects", "interactions", "performance", "cases", "model", "data", "more"
]
CHAPTERS: tuple[Chapter, ...] = get_args(Chapter)


def _options_class(_spec: object, _field: object, options: type) -> None:
    if not attrs.has(options):
        raise TypeError(f"options must be an attrs class, not {options!r}")


@attrs.frozen(kw_only=True)
class Backend:
    """A kind of model that `ex.fit` fits by name."""

    name: str
    summary: str
    #: `fit(rows, options, seed)` returns a `FittedModel`.
    fit: Deferred
    options: type = attrs.field(default=NoOptions, validator=_options_class)
    tasks: tuple[str, ...] = USUAL_TASKS
    provides: tuple[Capability[Any], ...] = ()
    #: Without this, rows with a gap are left out before `fit` sees them, and counted.
    accepts_gaps: bool = False
    accepts_weights: bool = False
    accepts_offsets: bool = False
    #: `roles(options, roles, frame)` returns the `Roles` as options such as a formula amend them.
    roles: Deferred | None = None
    #: `hasty(chosen, rows)` returns changes to the options for a quicker fit of much the same
    #: model, as tests make by the dozen. `chosen` holds the options that the first fit used.
    hasty: Deferred | None = None
    #: Options that spare a fold's fit whatever its predictions do not need.
    in_folds: Mapping[str, Any] = attrs.field(factory=dict, eq=False)
    #: The modules that it needs beyond the core's, each with the extra that installs it.
    extras: Mapping[str, str] = attrs.field(factory=dict, eq=False)
    #: Whether it is fitted when the user names no backend.
    default: bool = False

    def missing_extras(self) -> list[str]:
        return [extra for module, extra in self.extras.items() if find_spec(module) is None]


@attrs.frozen(kw_only=True)
class Wrapper:
    """A kind of fitted object that `ex.wrap` takes."""

    name: str
    summary: str
    #: `accepts(estimator)` says whether the object is of this kind.
    accepts: Deferred
    #: `wrap(estimator, rows, registry)` returns a `FittedModel`.
    wrap: Deferred
    #: `describe(estimator, frame, registry)` returns its `Signature`: the columns that it takes and
    #: what it predicts. Without one, a more general wrapper says, or else the columns given do.
    describe: Deferred | None = None
    #: `load(path, start, is_trusted)` returns the estimator saved in a file with these first bytes,
    #: or None if it is of another kind. Unless the user trusts the file, it must run none of it.
    load: Deferred | None = None
    #: Of the wrappers that accept an object, the one with the highest priority takes it.
    priority: int = 0
    provides: tuple[Capability[Any], ...] = ()


@attrs.frozen(kw_only=True)
class Section:
    """A method's place in the standard report."""

    chapter: Chapter = attrs.field(default="more", validator=attrs.validators.in_(CHAPTERS))
    order: int = 50
    #: `plan(context)` returns the options to run with, or None to stay out of this report.
    plan: Deferred | None = None
    #: How many of its sentences join the findings that open the report. True is one.
    headline: int = 0
    #: Whether a report on several models overlays them here. Otherwise each has its own.
    compared: bool = False
    #: Whether it is for specialists, and stays closed unless the user names the method.
    folded: bool = False
    #: A menu's label, and the column whose values are its choices. The chart must have a panel for
    #: each, in order. Those that `details["shown"]` lists stay in front of the menu.
    picker: tuple[str, str] | None = None

    @property
    def place(self) -> tuple[int, int]:
        """Sorts sections as the report has them."""
        return CHAPTERS.index(self.chapter), self.order


@attrs.frozen(kw_only=True)
class Method:
    """An explanation that `ex.explain` runs by name."""

    name: str
    summary: str
    #: `compute(context, options)` returns `Findings`.
    compute: Deferred
    #: `chart(result)` returns an Altair chart or a list of `Panel`s. None shows the table.
    chart: Deferred | None = None
    options: type = attrs.field(default=NoOptions, validator=_options_class)
    title: str = attrs.Factory(
        lambda self: self.name.replace("_", " ").capitalize(), takes_self=True
    )
    #: One or two sentences on how to read the chart.
    reading: str = ""
    needs: tuple[Capability[Any], ...] = ()
    tasks: tuple[str, ...] = USUAL_TASKS
    section: Section | None = None
    #: Its place on the page about one row, which is given to its option `rows`.
    row_section: Section | None = None
    #: The table columns that say what a row is about. Refits are matched up on those present.
    keys: tuple[str, ...] = (
        "row",
        "metric",
        "n_trees",
        "term",
        "terms",
        "feature",
        "value",
        "level",
        "feature_2",
        "value_2",
        "level_2",
        "group",
        "class",
    )
    #: Whether its chart overlays a table with a `model` column. Otherwise models sit side by side.
    overlays: bool = False
    #: Whether its table ranks the features, so that other methods can take the leading ones.
    ranks_features: bool = False
    #: Whether its column `clear` is the verdict on each `feature`, or on each pair with a
    #: `feature_2`, that other methods get from `context.verdicts`.
    judges: Literal["features", "pairs"] | None = None
    #: Whether it reads the table alone, so that every refit would give the same result.
    ignores_model: bool = False
    #: Whether its table is empty where it finds nothing.
    may_find_nothing: bool = False
    #: Whether it gives a table of metric and estimate, which the leaderboard takes on each fold.
    scores: bool = False
    #: Whether it covers every partition of a Dask table, through `context.each_partition`.
    partitions: bool = False
    #: Functions of the result by name: {"shap": f} makes `result.to_shap()` return `f(result)`.
    converters: Mapping[str, Deferred] = attrs.field(factory=dict, eq=False)

    def checked_options(self, values: Mapping[str, Any]) -> Any:
        """Its options from keywords. Every method takes the common ones, listed or not."""
        common_options(values, self.name)
        unlisted = attrs.fields_dict(CommonOptions).keys() - attrs.fields_dict(self.options).keys()
        own = {name: value for name, value in values.items() if name not in unlisted}
        return build_options(self.options, own, self.name)

    def check_task(self, task: str, label: str) -> None:
        if task not in self.tasks:
            raise NotApplicable(
                f"{self.name} serves {listing(self.tasks)} tasks, and this {label} model is "
                f"{task}. Choose another method."
            )


@attrs.frozen(kw_only=True)
class CommonOptions:
    """What every method takes."""

    seed: Any = option(None, "Seeds the method. By default the model's seed.")
    weighted: bool = option(True, "Whether case weights count. False gives plain means.")


def common_options(values: Mapping[str, Any], owner: str) -> CommonOptions:
    given = {name: values[name] for name in attrs.fields_dict(CommonOptions) if name in values}
    return build_options(CommonOptions, given, owner)


#: The core's own wrapper, which takes what no plugin does.
FUNCTION = Wrapper(
    name="function",
    summary="A function from rows to predictions, or any object with a predict method.",
    accepts=lambda thing: callable(thing) or hasattr(thing, "predict"),
    wrap="explainer_core.wrapping.function:wrap",
    describe="explainer_core.wrapping.function:describe",
    priority=-20,
)
