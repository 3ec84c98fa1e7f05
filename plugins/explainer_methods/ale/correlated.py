"""Finds the features whose partial dependence rests on rows that do not occur."""

from collections.abc import Sequence
from typing import Any

from explainer_core import Context
from explainer_core.base import listing
from explainer_core.data import partners
from explainer_core.models import extrapolated

#: As many as the report draws partial dependence for.
_LEADING = 6


def plan(context: Context) -> dict[str, Any] | None:
    leading = context.schema.select(context.leading_features(_LEADING))
    found = [context.schema.names[at] for at in extrapolated(context.model, context.rows, leading)]
    return {"features": found, "max_rows": 5_000} if found else None


def describe_partners(context: Context, features: Sequence[int]) -> list[str]:
    names = context.schema.names
    pairs: dict[frozenset[int], str] = {}
    for feature, (other, strength) in partners(context.rows, features).items():
        pair = f"{names[feature]} with {names[other]} ({strength:.2f})"
        pairs.setdefault(frozenset((feature, other)), pair)
    if not pairs:
        return []
    return [
        f"Some features are strongly correlated: {listing(pairs.values(), 3)}. Their partial "
        "dependence averages over combinations that hardly occur, so where the two disagree, "
        "prefer these curves."
    ]
