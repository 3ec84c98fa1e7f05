"""Accumulated local effects: small steps along a feature, in rows that have such values."""

import attrs

from explainer_core.base import GRID_HELP, FeatureNames, GridSpec, RowLimit
from explainer_core.plugin import EVERY_TASK, Method, Scale, Section, hookimpl, option


@attrs.frozen(kw_only=True)
class Ale:
    features: FeatureNames | None = option(None, "The features to vary. By default all.")
    grid: GridSpec | None = option(None, GRID_HELP)
    scale: Scale = option("response", "The scale of the predictions.")
    max_rows: RowLimit | None = option(10_000, "Use a sample of this many rows.", at_least=1)


@hookimpl
def explainer_methods() -> list[Method]:
    return [
        Method(
            name="ale",
            title="Accumulated local effects",
            summary="A feature's effect, measured only where its values really occur.",
            reading="Each curve shows how far the prediction lies above or below its average at "
            "that value. It is built from small steps in rows that really have such values, so "
            "it stays reliable when features are correlated.",
            options=Ale,
            compute="explainer_methods.ale.compute:compute",
            tasks=EVERY_TASK,
            chart="explainer_methods.ale.chart:chart",
            section=Section(
                chapter="effects",
                order=20,
                plan="explainer_methods.ale.correlated:plan",
                compared=True,
                folded=True,
            ),
            overlays=True,
        )
    ]
