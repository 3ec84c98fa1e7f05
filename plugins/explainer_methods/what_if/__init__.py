"""What if: one row's prediction as each feature moves."""

import attrs

from explainer_core.base import GRID_HELP, ROWS_HELP, FeatureNames, GridSpec, RowChoice
from explainer_core.plugin import EVERY_TASK, Method, Scale, Section, hookimpl, option


@attrs.frozen(kw_only=True)
class WhatIf:
    rows: RowChoice = option(None, f"{ROWS_HELP} By default the first.", at_least=1)
    features: FeatureNames | None = option(None, "The features to move. By default all.")
    grid: GridSpec | None = option(None, GRID_HELP)
    scale: Scale = option("response", "The scale of the predictions.")


@hookimpl
def explainer_methods() -> list[Method]:
    return [
        Method(
            name="what_if",
            summary="One row's prediction as each feature moves over its range.",
            reading="Each curve is this row's prediction with one feature changed and all others "
            "kept. The ring marks the row as it is. The curves describe the model, not what "
            "would happen in the world, and mean less where the data are sparse.",
            options=WhatIf,
            compute="explainer_methods.what_if.compute:compute",
            tasks=EVERY_TASK,
            chart="explainer_methods.what_if.chart:chart",
            row_section=Section(order=20, headline=1),
        )
    ]
