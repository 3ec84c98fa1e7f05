"""What to tell someone who types what R would take. Importing this loads no heavy library."""

_LAG = 'Add the shifted column to the table first, as with table["x"].shift(1) in pandas'
#: For functions that a formula does not have.
FUNCTION_HINTS = {
    "lag": _LAG,
    "Lag": _LAG,
    "lead": _LAG,
    "diff": "Add the differences to the table as a column",
    "crossbasis": 'Add each lag to the table as a column, as with table["x"].shift(1) in pandas',
    "bs": "Use ns(x, df) for a spline with fixed knots, or s(x) in the gam backend",
    "rcs": "Use ns(x, df), which is a restricted cubic spline with df + 1 knots",
    "lo": "Use s(x) in the gam backend",
    "t2": "Use te(x, z)",
    "cut": "Add the groups to the table as a column, as with pandas.cut",
    "relevel": "The baseline is the first level, so reorder the levels of a pandas category",
    "ordered": "Use factor(x), or make the column an ordered pandas category",
    "C": "Use factor(x)",
    "interaction": "Write a:b, or add the combined column to the table",
    "ifelse": "Write a comparison such as I(x > 5), or add the column to the table",
    "as.numeric": "Convert the column in the table. A date already counts days",
    "cbind": "It belongs to the left of ~",
    "Surv": "It belongs to the left of ~, on its own",
    "strata": "Add the column as a plain term, fit each stratum on its own, or use the forest "
    "backend, whose hazards need not be proportional",
    "cluster": "Name the column in group_by, which gives robust standard errors",
    "frailty": "Name the column in group_by, which gives robust standard errors",
    "tt": "The diagnostics method shows how an effect changes over time, and the forest backend "
    "lets it change",
    "pspline": "Use ns(x, df)",
}
#: For keywords that `ex.fit` does not have, on any backend with a formula.
KEYWORD_HINTS = {
    "data": "Give the table as the second argument",
    "subset": "Filter the table before fitting",
    "na.action": "Rows with a gap are always left out, and counted",
    "na_action": "Rows with a gap are always left out, and counted",
    "random": "Write (1|group) in the formula of the gam backend",
    "ties": "Tied times are always handled by Efron's method",
    "cluster": "Use group_by",
    "theta": 'family="nb" estimates it',
    "k": "Give it inside the formula, as in s(x, k=20)",
    "bs": 'Give it inside the formula, as in s(x, bs="cr")',
}
