"""Intervals for averaged coefficients, and bands, that keep their level.

An average shrinks a weak term towards zero, and MuMIn's error shrinks with it, so its interval
often misses. The largest model is unbiased, so its error and its distance from the average
together bound how far off the average may be.
"""

import numpy as np
import pandas as pd

from explainer_backends.averaged_glm.apart import widest_with
from explainer_backends.averaged_glm.averaging import Average
from explainer_backends.averaged_glm.search import Search
from explainer_core.data import margin
from explainer_core.linear import Term


def unshrunk(search: Search, ranked: list[Term]) -> pd.DataFrame:
    """By coefficient: its estimate, se and df in the largest model that may hold it.

    Of terms that are kept apart, the first in `ranked` is preferred. A coefficient is absent if
    the rows cannot support that model.
    """
    whole, rivals = search.space.whole, search.space.rivals
    terms = list(dict.fromkeys([*ranked, *whole.spans]))
    usual = widest_with(None, terms, rivals)
    homes: dict[Term | None, frozenset[Term]] = {
        term: usual if term in usual else widest_with(term, terms, rivals) for term in ranked
    }
    tables = [pd.DataFrame({"term": [], "estimate": [], "se": [], "df": []})]
    for home in dict.fromkeys([usual, *homes.values()]):
        design = whole.without(np.array([c.term not in home | {None} for c in whole.columns]))
        own = [c.name for c in design.columns if homes.get(c.term, usual) == home]
        table = search.fitter.wald(design, search.rows, search.criterion.scale)
        if table is not None:
            tables.append(table[table["term"].isin(own)])
    return pd.concat(tables[1:] or tables).set_index("term")


def covering_covariance(averaged: Average) -> np.ndarray | None:
    """V₁ + (b̄ - b₁)(b̄ - b₁)ᵀ, from the model of every column searched. None if there is none."""
    search, size = averaged.search, len(averaged.design)
    if search.space.rivals or size > search.fitter.n_observations - 2:
        return None
    fits = search.fitter.fit(np.arange(size)[None], covariances=True)
    if fits.status[0]:
        return None
    covariance = np.zeros((size + 1, size + 1))
    covariance[np.ix_(fits.columns[0], fits.columns[0])] = averaged.covariances_of(fits)[0]
    apart = averaged.full - fits.spread(fits.coefficients, size)[0]
    return covariance[:-1, :-1] + np.outer(apart, apart)


def widened(table: pd.DataFrame, largest: pd.DataFrame, level: float) -> pd.DataFrame:
    """The table with new limits for the coefficients that `largest` has."""
    theirs = largest.reindex(table["term"]).set_axis(table.index)
    error = np.hypot(theirs["se"], theirs["estimate"] - table["estimate"])
    half = margin(error, level, theirs["df"])
    return table.assign(
        lower=(table["estimate"] - half).fillna(table["lower"]),
        upper=(table["estimate"] + half).fillna(table["upper"]),
    )
