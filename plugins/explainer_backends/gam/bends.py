"""Which numbers get a smooth when there is no formula."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from explainer_core import Rows
from explainer_core.data import flexible_columns, relative, spread_evenly
from explainer_core.linear import Design, Term, category_of
from explainer_core.models import IDENTITY, QuickFit, ScoreTest, unit_sized

#: From this many distinct values a number always gets one.
_MANY_VALUES = 10
_CLEAR, _TESTED_ROWS = 0.001, 5_000


def bending(terms: Sequence[Term], rows: Rows) -> list[Term]:
    """The numbers with many values, and those with few that a straight line clearly misses."""
    schema = rows.schema
    numbers = [term for term in terms if not category_of(term.variables[0], schema)]
    counts = {term: _count(rows.X[:, schema.index(term.label)]) for term in numbers}
    found = [term for term in numbers if counts[term] >= _MANY_VALUES]
    if not (few := [term for term in numbers if 2 < counts[term] < _MANY_VALUES]):
        return found
    rows = rows.take(spread_evenly(len(rows), _TESTED_ROWS))
    design, weights = Design.of(terms, rows)(rows.X), relative(rows.weights, len(rows))
    fit, root = QuickFit.of(design, rows.target, weights, IDENTITY), np.sqrt(weights)
    residuals, spare = (rows.target - fit.means) * root, 1 - design.shape[1] / len(rows)
    for term in few:
        at = schema.index(term.label)
        levels = unit_sized(flexible_columns(schema.features[at], rows.X[:, at]))
        fresh = fit.residuals_of(design, levels) * root[:, None]
        if ScoreTest.of(fresh, residuals, rows.validation, spare).p_value < _CLEAR:
            found.append(term)
    return found


def _count(values: np.ndarray) -> int:
    """Of distinct values, as far as it matters. Most columns show enough in their first rows."""
    first = len(pd.unique(values[:1_000]))
    return first if first >= _MANY_VALUES else len(pd.unique(values))
