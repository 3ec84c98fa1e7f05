"""The set of averaged models, for results that describe the fit alone."""

from explainer_core import Context
from explainer_core.plugin import AVERAGING, Averaging


def as_fitted(context: Context) -> Averaging:
    context.uses_no_rows("This describes the fit")
    return context.model.require(AVERAGING)
