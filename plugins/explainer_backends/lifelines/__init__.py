"""A wrapper for lifelines' regression fitters."""

from explainer_core.plugin import ADDITIVE, REFIT, Wrapper, hookimpl, instance_of

_HERE = "explainer_backends.lifelines"


@hookimpl
def explainer_wrappers() -> list[Wrapper]:
    return [
        Wrapper(
            name="lifelines",
            summary="lifelines' regression fitters, through their own survival curves.",
            # Every fitter, so that none is taken for a plain function.
            accepts=instance_of("lifelines.fitters:BaseFitter"),
            wrap=f"{_HERE}.wrap:wrap",
            describe=f"{_HERE}.wrap:describe",
            provides=(ADDITIVE, REFIT),
        )
    ]
