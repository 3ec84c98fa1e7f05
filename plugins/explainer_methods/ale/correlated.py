"""Finds the features whose partial dependence rests on rows that do not occur."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from explainer_core import Context
from explainer_core.base import listing
from explainer_core.data import STRONG, association, spread_evenly
from explainer_core.models import IDENTITY
from explainer_core.plugin import ADDITIVE

_ROWS = 2_000
_COLUMNS = 300
#: As many as the report draws partial dependence for.
_LEADING = 6


def plan(context: Context) -> dict[str, Any] | None:
    model, schema = context.model, context.schema
    leading = schema.select(context.leading_features(_LEADING))
    # An additive feature's two curves have the same shape, however the rows are mixed.
    additive = (model.get(ADDITIVE) or ()) if model.link == IDENTITY else ()
    found = partners(context, [at for at in leading if at not in additive])
    return {"features": [schema.names[at] for at in found], "max_rows": 5_000} if found else None


def partners(context: Context, features: Sequence[int]) -> dict[int, tuple[int, float]]:
    """For each of these that has a strongly associated feature: the closest one, and how close."""
    columns = list(dict.fromkeys([*features, *range(len(context.schema.features))]))[:_COLUMNS]
    if not features or len(columns) < 2:
        return {}
    matrix = association(context.rows.take(spread_evenly(len(context.rows), _ROWS)), columns)
    np.fill_diagonal(matrix, 0)
    return {
        feature: (columns[row.argmax()], float(row.max()))
        for feature, row in zip(features, matrix, strict=False)
        if row.max() >= STRONG
    }


def describe_partners(context: Context, features: Sequence[int]) -> list[str]:
    names = context.schema.names
    pairs: dict[frozenset[int], str] = {}
    for feature, (other, strength) in partners(context, features).items():
        pair = f"{names[feature]} with {names[other]} ({strength:.2f})"
        pairs.setdefault(frozenset((feature, other)), pair)
    if not pairs:
        return []
    return [
        f"Some features are strongly correlated: {listing(pairs.values(), 3)}. Their partial "
        "dependence averages over combinations that hardly occur, so where the two disagree, "
        "prefer these curves."
    ]
