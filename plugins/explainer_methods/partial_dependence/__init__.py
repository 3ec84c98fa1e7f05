"""Partial dependence: the mean prediction with a feature overwritten."""

from typing import TYPE_CHECKING, Any

import attrs

from explainer_core.base import GRID_HELP, FeatureNames, GridSpec, Level, RowLimit
from explainer_core.plugin import EVERY_TASK, Method, Scale, Section, hookimpl, option

#: How many features a report shows at once.
LEADING = 6

if TYPE_CHECKING:
    from explainer_core import Context


@attrs.frozen(kw_only=True)
class PartialDependence:
    features: FeatureNames | None = option(None, "The features to vary. By default all.")
    grid: GridSpec | None = option(None, GRID_HELP)
    scale: Scale = option("response", "The scale of the predictions.")
    ice: int | bool = option(
        False,
        "Add single rows' curves as the table `ice`: true for 50 rows, or a count.",
        at_least=0,
    )
    centered: bool = option(False, "Start every curve from zero at its first point.")
    typical: bool = option(
        False, "Hold the other features at their medians and modes, in place of averaging."
    )
    surface: bool = option(False, "Vary the two `features` together.")
    out_of_bag: bool = option(False, "Predict each row only with the trees that did not see it.")
    level: Level = option(0.95, "The level of the band, if the model gives one.", above=0, below=1)
    max_rows: RowLimit | None = option(None, "Average over a sample of this many rows.", at_least=1)


@attrs.frozen(kw_only=True)
class Effects:
    features: FeatureNames | None = option(None, "By default all, with the drivers first.")
    max_rows: RowLimit | None = option(5_000, "Use a sample of this many rows.", at_least=1)


def plan(context: Context) -> dict[str, Any]:
    return {"features": context.leading_features(LEADING), "max_rows": 5_000}


@hookimpl
def explainer_methods() -> list[Method]:
    return [
        Method(
            name="effects",
            title="The drivers' effects",
            summary="How the prediction moves with each driver, beside the observed outcomes.",
            reading="The curve is the model's prediction as that feature changes and the others "
            "stay as they are, but for those of its own group. Faint dots are the outcomes seen at "
            "each value, with whatever else differs there. Marks on the axis and shares show where "
            "the data lie.",
            options=Effects,
            compute="explainer_methods.partial_dependence.effects:compute",
            tasks=EVERY_TASK,
            chart="explainer_methods.partial_dependence.chart:effects_chart",
            section=Section(
                chapter="effects",
                order=5,
                plan="explainer_methods.partial_dependence.effects:plan",
                headline=3,
                picker=("Any other feature", "feature"),
                compared=True,
            ),
            overlays=True,
        ),
        Method(
            name="partial_dependence",
            summary="The mean prediction as one feature, or two, is set to each value in turn.",
            reading="Each curve is the average prediction if every row had that value and kept its "
            "others. Marks on the axis and shares show where the data lie; trust a curve less "
            "where they are sparse.",
            options=PartialDependence,
            compute="explainer_methods.partial_dependence.compute:compute",
            tasks=EVERY_TASK,
            chart="explainer_methods.partial_dependence.chart:chart",
            section=Section(chapter="effects", order=10, plan=plan, compared=True, folded=True),
            overlays=True,
            partitions=True,
        ),
    ]
