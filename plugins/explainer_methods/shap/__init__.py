"""SHAP values: each prediction split into a baseline and a part for every feature."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Protocol, runtime_checkable

import attrs

from explainer_core.base import Names, Role, RowLimit
from explainer_core.plugin import Method, Scale, Section, hookimpl, option


@runtime_checkable
class Table(Protocol):
    """A frame, one row of it, or an array."""

    @property
    def shape(self) -> tuple[int, ...]: ...


@attrs.frozen(kw_only=True)
class Shap:
    rows: Annotated[int | Table | Mapping[str, Any] | Sequence[int] | None, Role.ROWS] = option(
        None,
        "The rows to explain: how many to draw at random, a list of positions counted from 0, or "
        "new rows as a frame or a mapping. A single row is drawn as a waterfall.",
        at_least=1,
    )
    scale: Scale = option("link", "The scale on which the parts add up.")
    max_rows: RowLimit | Literal["auto"] | None = option(
        "auto",
        "Without `rows`, explain a sample of this many. By default as many as take seconds.",
        at_least=1,
    )
    dependence: Names | None = option(
        None, "The features that get a dependence plot. By default the three most important."
    )
    background: int | None = option(
        None,
        "How many of the model's rows stand in for an absent feature. By default up to 10,000 for "
        "an additive model and 50 for others. Trees on the link scale need none.",
        at_least=1,
    )
    coalitions: int | None = option(
        None,
        "How many subsets of features the shap package tries for a row. By default 512, or eight "
        "for each feature if that is more.",
        at_least=2,
    )


@hookimpl
def explainer_methods() -> list[Method]:
    return [
        Method(
            name="shap",
            title="SHAP values",
            summary="Each prediction split into a baseline and a part for every feature.",
            reading="A SHAP value is how far one feature moves one row's prediction away from the "
            "baseline. With the baseline, a row's values add up to its prediction. They "
            "describe the model, not what would happen if the feature were changed.",
            options=Shap,
            compute="explainer_methods.shap.compute:compute",
            chart="explainer_methods.shap.chart:chart",
            section=Section(
                chapter="importance", order=50, plan="explainer_methods.shap.compute:plan"
            ),
            partitions=True,
            converters={"shap": "explainer_methods.shap.tables:to_shap"},
        )
    ]
