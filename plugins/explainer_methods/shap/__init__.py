"""SHAP values: each prediction split into a baseline and a part for every feature."""

from collections.abc import Mapping
from typing import Annotated, Literal

import attrs

from explainer_core.base import ROWS_HELP, FeatureNames, Names, Role, RowChoice, RowLimit, Table
from explainer_core.plugin import EVERY_TASK, TREES, Method, Scale, Section, hookimpl, option

_MAX_ROWS_HELP = (
    "Without `rows`, explain a sample of this many. By default as many as take seconds."
)


@attrs.frozen(kw_only=True)
class Shap:
    rows: RowChoice = option(None, f"{ROWS_HELP} A single row is drawn as a waterfall.", at_least=1)
    scale: Scale | None = option(
        None,
        "The scale on which the parts add up. By default the link scale, with a single row's "
        "waterfall and sentences converted to the prediction's own units.",
    )
    max_rows: RowLimit | Literal["auto"] | None = option("auto", _MAX_ROWS_HELP, at_least=1)
    dependence: Names | None = option(
        None, "The features that get a dependence plot. By default the three most important."
    )
    feature_groups: Mapping[str, Names] | None = option(
        None, "Features that get one part together, by the name of each group."
    )
    background: Annotated[int | Table | None, Role.ROWS] = option(
        None,
        "The rows that stand in for an absent feature: how many of the model's, or a frame. By "
        "default up to 10,000 for an additive model, none for trees on the link scale, and "
        "otherwise 100, or 300 where the values are sampled.",
        at_least=1,
    )
    coalitions: int | None = option(
        None,
        "The most subsets of features to try for a row, on a model with no exact short cut. By "
        "default 1,024, or eight for each feature if that is more.",
        at_least=2,
    )


@attrs.frozen(kw_only=True)
class ShapInteractions:
    rows: RowChoice = option(None, ROWS_HELP, at_least=1)
    features: FeatureNames | None = option(
        None, "The features to pair. By default all, or the 50 with the largest SHAP values."
    )
    max_rows: RowLimit | Literal["auto"] | None = option("auto", _MAX_ROWS_HELP, at_least=1)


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
            tasks=EVERY_TASK,
            chart="explainer_methods.shap.chart:chart",
            section=Section(
                chapter="importance",
                order=50,
                plan="explainer_methods.shap.compute:plan",
                folded=True,
            ),
            row_section=Section(order=10, headline=1),
            partitions=True,
            converters={"shap": "explainer_methods.shap.tables:to_shap"},
        ),
        Method(
            name="cases",
            title="Why these rows?",
            summary="The reasons for a typical row, the extreme ones and the worst misses.",
            reading="Each bar is how far one of the row's values moves its prediction from the "
            "usual one. The bars describe the model, not what a change would bring.",
            compute="explainer_methods.shap.cases:compute",
            tasks=EVERY_TASK,
            chart="explainer_methods.shap.chart:cases_chart",
            section=Section(
                chapter="cases", plan="explainer_methods.shap.cases:plan", picker=("Show", "case")
            ),
            keys=("case", "feature", "class"),
        ),
        Method(
            name="shap_interactions",
            title="SHAP interactions",
            summary="Each SHAP value of a tree model split into an own part and pairs.",
            reading="A pair's value is what two features add to a prediction together, beyond what "
            "each adds alone. It describes the trees, which also fit some noise, so it is no "
            "proof that the two interact in the data.",
            options=ShapInteractions,
            compute="explainer_methods.shap.interactions:compute",
            tasks=EVERY_TASK,
            chart="explainer_methods.shap.interaction_chart:chart",
            needs=(TREES,),
        ),
    ]
