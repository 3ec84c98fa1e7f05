"""Variable importance: the rise in error when a feature, or a pair of them, is disturbed."""

from typing import Literal

import attrs

from explainer_core.base import FeatureNames, Level, RowLimit
from explainer_core.base import Names as Names
from explainer_core.data import LOSS_NAMES
from explainer_core.plugin import Method, Section, hookimpl, option


@attrs.frozen(kw_only=True)
class Vimp:
    features: FeatureNames | None = option(None, "The features to disturb. By default all.")
    noise: Literal["permute", "random", "anti"] = option(
        "permute",
        "Shuffle the feature's values, or at each split on it take a random branch or the other "
        "branch. The last two need trees.",
    )
    block_size: int | Literal["all"] = option(
        1,
        'How many trees are scored together out of bag: 1 is per tree, "all" the whole ensemble.',
        at_least=1,
    )
    loss: str = option(
        "error",
        "The squared error or the misclassification rate, or for classes the Brier score, which "
        "also sees rare ones.",
        choices=LOSS_NAMES,
    )
    repeats: int | None = option(
        None,
        "How often the noise is drawn. By default once for ten or more blocks of trees, otherwise "
        "five times, and fewer above 4,000 rows.",
        at_least=1,
        at_most=1_000,
    )
    level: Level = option(0.95, "The level of the interval.", above=0, below=1)
    max_rows: RowLimit | None = option(50_000, "Score a sample of this many rows.", at_least=2)


@attrs.frozen(kw_only=True)
class VimpPairs(Vimp):
    features: FeatureNames | None = option(
        None, "The features to pair with each other. By default all."
    )
    max_rows: RowLimit | None = option(5_000, "Score a sample of this many rows.", at_least=2)


@hookimpl
def explainer_methods() -> list[Method]:
    return [
        Method(
            name="vimp",
            title="Variable importance",
            summary="How much the error rises when each feature is disturbed.",
            reading="A longer bar means that the model does worse without that feature's "
            "information. A whisker that reaches zero means that chance could explain it. "
            "Correlated features share their credit.",
            options=Vimp,
            compute="explainer_methods.vimp.compute:compute",
            chart="explainer_methods.vimp.chart:chart",
            section=Section(
                chapter="importance",
                order=10,
                plan="explainer_methods.vimp.plans:plan",
                headline=True,
                compared=True,
            ),
            overlays=True,
            ranks_features=True,
            partitions=True,
        ),
        Method(
            name="vimp_pairs",
            title="Paired importance",
            summary="The importance of two features together, against the sum of their own.",
            reading="A bar far from zero, on either side, means that disturbing both features "
            "does not cost the sum of disturbing each. That points to an interaction, unless the "
            "two are correlated.",
            options=VimpPairs,
            compute="explainer_methods.vimp.pairs:compute",
            chart="explainer_methods.vimp.chart:pairs_chart",
            section=Section(
                chapter="interactions", order=30, plan="explainer_methods.vimp.plans:plan_pairs"
            ),
        ),
    ]
