"""A wrapper for CatBoost's models."""

from explainer_core.plugin import OWN_SHAP, REFIT, TREES, Wrapper, hookimpl, instance_of

_HERE = "explainer_backends.catboost"


@hookimpl
def explainer_wrappers() -> list[Wrapper]:
    return [
        Wrapper(
            name="catboost",
            summary="CatBoost's classifiers, regressors and rankers, and its saved files.",
            accepts=instance_of("catboost:CatBoost"),
            wrap=f"{_HERE}.wrap:wrap",
            describe=f"{_HERE}.wrap:describe",
            load=f"{_HERE}.saved:load",
            provides=(TREES, OWN_SHAP, REFIT),
        )
    ]
