"""Formulas, design matrices and families, for models that are linear in their coefficients.

Importing this loads no heavy library, so a plugin's options may use these names.
"""

from typing import Literal

FamilyName = Literal["gaussian", "binomial", "poisson", "gamma"]
LinkName = Literal["identity", "log", "logit", "inverse"]

#: For `Backend.roles`. It reads the options `formula` and, if there is one, `family`.
FORMULA_ROLES = "explainer_core.linear.roles:roles"
INTERCEPT = "(Intercept)"
