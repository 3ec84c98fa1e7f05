"""Random forests: our own, and the wrapper for scikit-learn's."""

from typing import Literal

import attrs

from explainer_core.linear import PLAIN_FORMULA_ROLES
from explainer_core.plugin import (
    EVERY_TASK,
    OUT_OF_BAG,
    REFIT,
    TREES,
    Backend,
    Wrapper,
    hookimpl,
    instance_of,
    option,
)


@attrs.frozen(kw_only=True)
class Forest:
    n_trees: int | None = option(
        None,
        "Trees to grow. By default from 100 to 500, until error and importance have settled.",
        at_least=1,
        at_most=100_000,
    )
    max_features: int | float | Literal["sqrt", "log2"] | None = option(
        None,
        "Features tried at each split: a count, or a share. By default tuned.",
        above=0,
    )
    min_samples_split: int | None = option(
        None,
        "Fewest distinct rows in a node that may split. By default 6, and 2 for classes.",
        at_least=2,
    )
    min_samples_leaf: int | None = option(
        None,
        "Fewest distinct rows in a leaf. By default tuned; with another limit on the "
        "trees' size it is 1, and 5 above 10,000 rows.",
        at_least=1,
    )
    max_depth: int | None = option(None, "Greatest depth of a tree.", at_least=1)
    max_samples: int | Literal["auto"] | None = option(
        "auto",
        "Most rows drawn for one tree: by default 50,000, falling to 10,000 for wide tables. None "
        "draws as many as the table has.",
        at_least=2,
    )
    formula: str | None = option(
        None, "The target and the features, as in y ~ a + b or y ~ . - id."
    )


@hookimpl
def explainer_backends() -> list[Backend]:
    return [
        Backend(
            name="forest",
            summary="Random forest with out-of-bag rows, for any task.",
            options=Forest,
            fit="explainer_backends.forest.fit:fit",
            hasty="explainer_backends.forest.fit:hasty",
            roles=PLAIN_FORMULA_ROLES,
            tasks=EVERY_TASK,
            provides=(TREES, OUT_OF_BAG, REFIT),
            accepts_gaps=True,
            accepts_weights=True,
            default=True,
        )
    ]


@hookimpl
def explainer_wrappers() -> list[Wrapper]:
    kinds = [
        f"sklearn.{family}{role}"
        for family in ("ensemble:RandomForest", "ensemble:ExtraTrees", "tree:DecisionTree")
        for role in ("Regressor", "Classifier")
    ]
    return [
        Wrapper(
            name="forest",
            summary="scikit-learn's random forests, extra trees and single trees.",
            accepts=instance_of(*kinds),
            wrap="explainer_backends.forest.wrap:wrap",
            describe="explainer_backends.scikit.conventions:sklearn_signature",
            provides=(TREES, OUT_OF_BAG, REFIT),
        )
    ]
