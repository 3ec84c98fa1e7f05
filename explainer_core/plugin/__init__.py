"""What a plugin declares. Importing this loads no heavy library."""

from explainer_core.base.roles import FeatureName
from explainer_core.base.roles import FeatureNames
from explainer_core.base.roles import Names
from explainer_core.base.roles import RowLimit
from explainer_core.base.roles import Scale
from explainer_core.models.capabilities import ADDITIVE
from explainer_core.models.capabilities import OUT_OF_BAG
from explainer_core.models.capabilities import REFIT
from explainer_core.models.capabilities import TREES
from explainer_core.models.capabilities import UNCERTAINTY
from explainer_core.models.capabilities import Capability
from explainer_core.plugin.contracts import AVERAGING
from explainer_core.plugin.contracts import COEFFICIENTS
from explainer_core.plugin.contracts import POSTERIOR
from explainer_core.plugin.contracts import SMOOTHS
from explainer_core.plugin.contracts import Averaging
from explainer_core.plugin.contracts import Draws
from explainer_core.plugin.contracts import Smooths
from explainer_core.plugin.hooks import hookimpl
from explainer_core.plugin.kinds import instance_of
from explainer_core.plugin.options import NoOptions
from explainer_core.plugin.options import option
from explainer_core.plugin.specs import JUDGED_ROWS
from explainer_core.plugin.specs import Backend
from explainer_core.plugin.specs import Method
from explainer_core.plugin.specs import Section
from explainer_core.plugin.specs import Wrapper

__all__ = [
    "ADDITIVE",
    "AVERAGING",
    "COEFFICIENTS",
    "JUDGED_ROWS",
    "OUT_OF_BAG",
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
