"""A method's table with its keys put into words, as a page prints it."""

import pandas as pd

from explainer_core.data.metrics import METRICS

_METRICS = {key: metric.wording for key, metric in METRICS.items()}
#: Any other name may be one of the user's, and stays as it is.
_COLUMNS = {
    "adjusted_se": "adjusted standard error",
    "aic": "AIC",
    "ess": "effective draws",
    "ess_tail": "effective draws in the tails",
    "log_lik": "log-likelihood",
    "n": "rows",
    "n_rows": "rows",
    "null_deviance": "null deviance",
    "p_value": "p-value",
    "q1": "lower quartile",
    "q3": "upper quartile",
    "r2_adjusted": "adjusted R²",
    "r_hat": "R-hat",
    "ratio_lower": "ratio, lower",
    "ratio_upper": "ratio, upper",
    "ref_df": "reference df",
    "se": "standard error",
    "share_missing": "share missing",
}


def in_words(table: pd.DataFrame) -> pd.DataFrame:
    if not table.columns.is_unique:
        return table
    if "metric" in table:
        table = table.assign(metric=[_METRICS.get(key, key) for key in table["metric"]])
    if "check" in table:
        table = table.assign(check=[str(key).replace("_", " ") for key in table["check"]])
    # A fit's own deviance is a sum, and of any family.
    own = {} if "model" in table else {"deviance": "deviance"}
    return table.rename(columns=_METRICS | _COLUMNS | own)
