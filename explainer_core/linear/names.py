"""What a linear backend's options and spec refer to. Importing this loads no heavy library."""

#: For `Backend.roles`. It reads the options `formula` and, if there is one, `family`.
FORMULA_ROLES = "explainer_core.linear.columns:roles"
#: For the `choices` of a `family` option.
FAMILY_NAMES = "explainer_core.linear.families:FAMILIES"
#: For the `choices` of a `link` option.
LINK_NAMES = "explainer_core.linear.families:link_names"
#: The intercept's name in a table of coefficients.
INTERCEPT = "(Intercept)"
