"""Intervals for averaged coefficients that keep their level.

An average shrinks a weak term towards zero, and MuMIn's error shrinks with it, so its interval
often misses. The largest model is unbiased, so its error and its distance from the average
together bound how far off the average may be.
"""

import numpy as np
import pandas as pd
from scipy import special

from explainer_backends.averaged_glm.apart import widest_with
from explainer_backends.averaged_glm.search import Search
from explainer_core import Rows
from explainer_core.linear import Design, Term, aliased, coefficient_table, fit_glm


def unshrunk(search: Search, ranked: list[Term]) -> pd.DataFrame:
    """By coefficient: its estimate, se and df in the largest model that may hold it.

    Of terms that are kept apart, the first in `ranked` is preferred. A coefficient is absent if
    the rows cannot support that model.
    """
    whole, rivals = search.space.whole, search.space.rivals
    terms = list(dict.fromkeys([*ranked, *whole.spans]))
    usual = widest_with(None, terms, rivals)
    homes = {t: usual if t in usual else widest_with(t, terms, rivals) for t in ranked}
    tables = [pd.DataFrame({"term": [], "estimate": [], "se": [], "df": []})]
    for home in dict.fromkeys([usual, *homes.values()]):
        design = whole.without(np.array([c.term not in home | {None} for c in whole.columns]))
        own = [c.name for c in design.columns if homes.get(c.term, usual) == home]  # type: ignore[arg-type]
        if (table := _fitted(search, design, search.rows)) is not None:
            tables.append(table[table["term"].isin(own)])
    return pd.concat(tables[1:] or tables).set_index("term")


def widened(table: pd.DataFrame, largest: pd.DataFrame, level: float) -> pd.DataFrame:
    """The table with new limits for the coefficients that `largest` has."""
    theirs = largest.reindex(table["term"]).set_axis(table.index)
    error = np.hypot(theirs["se"], theirs["estimate"] - table["estimate"])
    half = special.stdtrit(theirs["df"], (1 + level) / 2) * error
    return table.assign(
        lower=(table["estimate"] - half).fillna(table["lower"]),
        upper=(table["estimate"] + half).fillna(table["upper"]),
    )


def _fitted(search: Search, design: Design, rows: Rows) -> pd.DataFrame | None:
    Z, family, criterion = design(rows.X), search.fitter.family, search.criterion
    repeated = aliased(Z.T @ Z)
    design, y, weights = design.without(repeated), rows.target, rows.case_weights
    if (spare := len(rows) - len(design)) < 2:
        return None
    fit = fit_glm(family, Z[:, ~repeated], y, weights, rows.offset)
    is_separated = rows.schema.task.has_classes and fit.deviance < weights.min()
    if is_separated or not fit.converged:
        return None
    scale = criterion.scale * fit.family.glm_scale(y, fit.mu, weights, spare)
    table, _ = coefficient_table(design, fit.coefficients, scale * fit.spread, None, 0.95)
    is_estimated = family.has_scale or criterion.scale != 1
    return table[["term", "estimate", "se"]].assign(df=spare if is_estimated else np.inf)
