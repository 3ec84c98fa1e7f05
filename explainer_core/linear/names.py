"""What a linear backend's options and spec refer to. Importing this loads no heavy library."""

from typing import TYPE_CHECKING

from explainer_core.models.capabilities import Capability

if TYPE_CHECKING:
    from explainer_core.linear.effects import Effects
    from explainer_core.linear.fitted import FittedMeans

#: For `Backend.roles`. It reads the options `formula` and, if there is one, `family`.
FORMULA_ROLES = "explainer_core.linear.columns:roles"
#: The same for a backend whose formula may list only plain columns.
PLAIN_FORMULA_ROLES = "explainer_core.linear.columns:plain_roles"
#: For the `choices` of a `family` option.
FAMILY_NAMES = "explainer_core.linear.families.base:FAMILIES"
#: For the `choices` of a `link` option.
LINK_NAMES = "explainer_core.linear.families.base:link_names"
#: The intercept's name in a table of coefficients.
INTERCEPT = "(Intercept)"
#: The help of a `family` option and of a `link` option.
FAMILY_HELP = (
    "By default binomial for two classes, cox for a time to an event, a family that allows for any "
    "overdispersion for counts, and otherwise Gaussian."
)
#: See `FAMILY_HELP`.
LINK_HELP = "By default R's for the family: inverse for Gamma."

#: The `FittedMeans` of a model with a family, from which its residuals are checked.
FITTED_MEANS: Capability[FittedMeans] = Capability("a family and fitted means")
#: The `Effects` of an additive model: its smooths that are no plain curve.
EFFECTS: Capability[Effects] = Capability("surfaces, varying curves and random effects")
