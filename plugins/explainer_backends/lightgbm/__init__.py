"""A wrapper for LightGBM's estimators and Boosters."""

from explainer_core.plugin import REFIT, TREES, Wrapper, hookimpl, instance_of


@hookimpl
def explainer_wrappers() -> list[Wrapper]:
    return [
        Wrapper(
            name="lightgbm",
            summary="LightGBM's estimators and Boosters.",
            accepts=instance_of("lightgbm:LGBMModel", "lightgbm:Booster"),
            wrap="explainer_backends.lightgbm.wrap:wrap",
            describe="explainer_backends.lightgbm.wrap:describe",
            load="explainer_backends.lightgbm.saved:load",
            provides=(TREES, REFIT),
        )
    ]
