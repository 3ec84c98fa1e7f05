"""Variable dependence and coplots: predictions against a feature, for all rows or by group."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from explainer_core.base import GRID_HELP, FeatureName, FeatureNames, GridSpec, Level, RowLimit
from explainer_core.plugin import EVERY_TASK, Method, Scale, Section, hookimpl, option

_HERE = "explainer_methods.dependence"


@attrs.frozen(kw_only=True)
class VariableDependence:
    features: FeatureNames | None = option(None, "The features to show. By default all.")
    out_of_bag: bool | None = option(
        None, "Predict each row with the trees that did not see it. By default wherever possible."
    )
    scale: Scale = option("response", "The scale of the predictions.")
    max_rows: RowLimit | None = option(10_000, "Use a sample of this many rows.", at_least=1)


@attrs.frozen(kw_only=True)
class Coplot:
    feature: FeatureName | None = option(
        None, "The feature along the axis. By default from the strongest interaction."
    )
    given: Sequence[FeatureName] | None = option(
        None, "One or two features that form the groups. By default from the strongest interaction."
    )
    groups: int | Mapping[str, int | Sequence[Any]] | Sequence[Any] = option(
        4,
        "How many quantile groups a number is cut into, its breaks, or a category's levels. "
        "For two given features, any of these by feature.",
    )
    partial: bool = option(False, "Give partial dependence within each group, not single rows.")
    grid: GridSpec | None = option(None, f"Serves only partial. {GRID_HELP}")
    out_of_bag: bool | None = option(
        None,
        "Predict each row with the trees that did not see it. By default wherever possible for "
        "single rows, and never for partial.",
    )
    scale: Scale = option("response", "The scale of the predictions.")
    level: Level = option(0.95, "The level of the band, if the model gives one.", above=0, below=1)
    max_rows: RowLimit | None = option(None, "Use a sample of this many rows.", at_least=1)


@hookimpl
def explainer_methods() -> list[Method]:
    return [
        Method(
            name="variable_dependence",
            summary="Each row's prediction against a feature, with a smooth or box plots.",
            reading="Each dot is one row's prediction, and a box holds the middle half of a "
            "level's. The trend includes whatever else changes along with the feature.",
            options=VariableDependence,
            compute=f"{_HERE}.variable:compute",
            tasks=EVERY_TASK,
            chart=f"{_HERE}.chart:variable_chart",
        ),
        Method(
            name="coplot",
            title="Effect by group",
            summary="One feature's effect within groups of one or two others.",
            reading="Parallel curves mean that the feature acts alike in every group. Curves that "
            "fan out or cross show an interaction.",
            options=Coplot,
            compute=f"{_HERE}.coplot:compute",
            tasks=EVERY_TASK,
            chart=f"{_HERE}.chart:coplot_chart",
            section=Section(chapter="interactions", order=90, plan=f"{_HERE}.pairs:plan"),
        ),
    ]
