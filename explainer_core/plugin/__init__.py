"""What a plugin declares. Importing this loads no heavy library."""

from explainer_core.base.roles import FeatureName, FeatureNames, Names, RowLimit, Scale
from explainer_core.models.capabilities import (
    ADDITIVE,
    OUT_OF_BAG,
    REFIT,
    TREES,
    UNCERTAINTY,
    Capability,
)
from explainer_core.plugin.contracts import (
    AVERAGING,
    COEFFICIENTS,
    OWN_SHAP,
    POSTERIOR,
    SMOOTHS,
    Averaging,
    Draws,
    Smooths,
)
from explainer_core.plugin.hooks import hookimpl
from explainer_core.plugin.kinds import instance_of
from explainer_core.plugin.options import NoOptions, option
from explainer_core.plugin.specs import EVERY_TASK, JUDGED_ROWS, Backend, Method, Section, Wrapper

__all__ = [
    "ADDITIVE",
    "AVERAGING",
    "COEFFICIENTS",
    "EVERY_TASK",
    "JUDGED_ROWS",
    "OUT_OF_BAG",
    "OWN_SHAP",
    "POSTERIOR",
    "REFIT",
    "SMOOTHS",
    "TREES",
    "UNCERTAINTY",
    "Averaging",
    "Backend",
    "Capability",
    "Draws",
    "FeatureName",
    "FeatureNames",
    "Method",
    "Names",
    "NoOptions",
    "RowLimit",
    "Scale",
    "Section",
    "Smooths",
    "Wrapper",
    "hookimpl",
    "instance_of",
    "option",
]
