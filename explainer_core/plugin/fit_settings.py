"""The settings that every backend takes."""

from collections.abc import Mapping
from typing import Any, Literal

import attrs

from explainer_core.base.errors import ExplainerError, unknown
from explainer_core.base.roles import Names
from explainer_core.plugin.options import build_options, option
from explainer_core.plugin.specs import Backend


@attrs.frozen(kw_only=True)
class FitSettings:
    target: str | None = option(None, "The column to explain.")
    features: Names | None = option(None, "The columns to explain it with. By default all others.")
    exclude: Names = option((), "Columns to leave out.")
    weights: str | None = option(None, "A column of case weights.")
    offset: str | None = option(None, "A column to add on the link scale.")
    exposure: str | None = option(None, "A column whose log is added on the link scale.")
    task: Literal["regression", "binary", "multiclass", "classification", "survival"] | None = (
        option(None, "By default text or two distinct values mean classes.")
    )
    event: str | None = option(
        None, "A column that says whether the event came. The target is then the time to it."
    )
    horizon: float | None = option(
        None, "The time by which the event is predicted. By default a round one.", above=0
    )
    positive: Any = option(
        None, "The positive class, by default the last in sorted order, or the event that counts."
    )
    group_by: str | bool | None = option(
        None,
        "A column whose rows belong together, in bags, folds and standard errors. By default "
        "copies and subjects are looked for; false turns that off.",
    )
    order_by: str | None = option(None, "A date or number. The model is scored on later rows.")
    threshold: float | None = option(
        None, "The chance from which a row counts as positive. By default a half.", above=0, below=1
    )
    display_names: Mapping[str, str] | None = option(
        None, "What charts and sentences call a column. Tables keep the real names."
    )
    seed: int | None = option(0, "Seeds the fit and its explanations.", at_least=0, below=2**32)
    label: str | None = option(None, "The model's name in charts. By default the backend's.")


def checked_options(spec: Backend, values: Mapping[str, Any]) -> tuple[FitSettings, Any]:
    """The common settings and the backend's own options."""
    common, own = attrs.fields_dict(FitSettings), attrs.fields_dict(spec.options)
    for name in values:
        if name not in common and name not in own:
            if hint := getattr(spec.options, "hints", {}).get(name):
                raise ExplainerError(f"Unknown option {name!r} for {spec.name}. {hint}.")
            raise unknown("option", name, [*own, *common], f"for {spec.name}")
    return (
        build_options(FitSettings, {k: v for k, v in values.items() if k in common}, spec.name),
        build_options(spec.options, {k: v for k, v in values.items() if k in own}, spec.name),
    )
