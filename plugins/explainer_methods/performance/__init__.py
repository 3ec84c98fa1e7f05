"""Performance: how well the model predicts rows that it has not seen."""

import attrs

from explainer_core.base import RowLimit
from explainer_core.plugin import Method, Section, hookimpl, option


@attrs.frozen(kw_only=True)
class Performance:
    out_of_bag: bool = option(True, "Prefer out-of-bag rows to held-out ones, if there are both.")
    max_rows: RowLimit | None = option(None, "Score a sample of this many rows.", at_least=1)


@hookimpl
def explainer_methods() -> list[Method]:
    return [
        Method(
            name="performance",
            summary="Error and accuracy, out-of-bag or on held-out rows, against a plain guess.",
            reading="Judge each figure against its baseline, which is what ignoring every feature "
            "would score. The source says which rows were scored.",
            options=Performance,
            compute="explainer_methods.performance.compute:compute",
            chart="explainer_methods.performance.chart:chart",
            section=Section(
                chapter="performance", order=10, plan=lambda _: {"max_rows": 200_000}, headline=True
            ),
            overlays=True,
            partitions=True,
            scores=True,
        )
    ]
