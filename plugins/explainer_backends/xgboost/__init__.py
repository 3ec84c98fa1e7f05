"""Gradient-boosted trees: fitted by XGBoost, or a user's own XGBoost model."""

from typing import Literal

import attrs

from explainer_core.plugin import (
    EVERY_TASK,
    REFIT,
    TREES,
    Backend,
    Wrapper,
    hookimpl,
    instance_of,
    option,
)

_HERE = "explainer_backends.xgboost"

Objective = Literal[
    "reg:squarederror",
    "reg:absoluteerror",
    "reg:pseudohubererror",
    "reg:logistic",
    "count:poisson",
    "reg:gamma",
    "reg:tweedie",
    "binary:logistic",
    "multi:softprob",
    "multi:softmax",
    "survival:cox",
    "poisson",
    "gamma",
    "tweedie",
]


@attrs.frozen(kw_only=True)
class XGBoost:
    n_trees: int | None = option(
        None,
        "Boosting rounds; with several classes each adds a tree a class. By default early stopping "
        "chooses.",
        at_least=1,
        at_most=100_000,
    )
    learning_rate: float | None = option(
        None,
        "How much of each tree is added. By default 0.1, and 0.2 above 100,000 rows.",
        above=0,
        at_most=1,
    )
    subsample: float | None = option(
        None,
        "Share of the rows drawn for each tree. By default 0.8, and all below 50 rows.",
        above=0,
        at_most=1,
    )
    colsample: float = option(1.0, "Share of the features drawn for each tree.", above=0, at_most=1)
    max_depth: int | None = option(
        None,
        "Greatest depth of a tree. By default 3, 4 from 1,000 rows and 6 from 10,000.",
        at_least=1,
        at_most=30,
    )
    min_child_weight: float | None = option(
        None,
        "Least hessian sum in a leaf. By default 1, less below 100 rows, and for survival the "
        "root of half the events.",
        at_least=0,
    )
    objective: Objective | None = option(
        None, "The loss. By default it follows the task, and is count:poisson with an exposure."
    )
    early_stopping: bool | int | None = option(
        None,
        "Stop after this many rounds without a gain (true means 20). By default it is on unless "
        "n_trees is given.",
        at_least=0,
    )
    holdout: float = option(
        0.2,
        "Share of the rows kept out of the fit, for honest scores. 0 fits on all.",
        at_least=0,
        below=1,
    )
    formula: str | None = option(
        None, "The target and the features, as in y ~ a + b or y ~ . - id."
    )


@hookimpl
def explainer_backends() -> list[Backend]:
    return [
        Backend(
            name="xgboost",
            summary="Gradient-boosted trees with held-out rows, for any task and for counts.",
            options=XGBoost,
            fit=f"{_HERE}.fit:fit",
            roles=f"{_HERE}.objectives:roles",
            hasty=f"{_HERE}.fit:hasty",
            tasks=EVERY_TASK,
            provides=(TREES, REFIT),
            accepts_gaps=True,
            accepts_weights=True,
            accepts_offsets=True,
            extras={"xgboost": "xgboost-cpu"},
        )
    ]


@hookimpl
def explainer_wrappers() -> list[Wrapper]:
    return [
        Wrapper(
            name="xgboost",
            summary="XGBoost's estimators and Boosters.",
            accepts=instance_of("xgboost:XGBModel", "xgboost:Booster"),
            wrap=f"{_HERE}.wrap:wrap",
            describe=f"{_HERE}.wrap:describe",
            load=f"{_HERE}.saved:load",
            provides=(TREES, REFIT),
        )
    ]
