"""Chooses a coplot's features from an interaction ranking."""

from typing import Any

import numpy as np
import pandas as pd

from explainer_core import Context, ExplainerError, NotApplicable, Result
from explainer_core.base import listing
from explainer_methods.dependence import Coplot
from explainer_methods.dependence.contrast import SOLID_ROWS

_RANKINGS = ("h_statistic", "vimp_pairs")
_CANDIDATES = 8


def plan(context: Context) -> dict[str, Any] | None:
    """A coplot joins the report only for a pair that has passed its test."""
    if (judged := context.verdicts("pairs")) is None or not judged.table["clear"].any():
        return None
    pair = context.schema.select(judged.table[["feature", "feature_2"]].iloc[0])
    feature, given = sorted(pair, key=lambda at: -_fitness_for_axis(context, at))
    names = context.schema.names
    return {"feature": names[feature], "given": [names[given]], "partial": True, "max_rows": 5_000}


def chosen_features(context: Context, options: Coplot) -> tuple[int, list[int], dict[str, str]]:
    """The feature, the given ones, and details on how any that were not named were found."""
    schema = context.schema
    feature = None if options.feature is None else schema.index(options.feature)
    given = [] if options.given is None else schema.select(options.given)
    if len(given) > 2 or feature in given:
        raise ExplainerError(
            "given must be one or two features other than the one along the axis, not "
            f"{listing(options.given or ())}."
        )
    if feature is not None and given:
        return feature, given, {}
    if len(schema.features) <= max(1, len(given)):
        raise NotApplicable(
            "A coplot needs one feature for the axis and another for the groups, and this model "
            "has too few. Use partial_dependence."
        )
    named = [schema.names[at] for at in (given if feature is None else [feature])]
    pair, method = _ranked_pair(context, named)
    others = schema.select(name for name in pair if name not in named)
    if feature is not None:
        given = others[:1]
    elif given:
        feature = others[0]
    else:
        feature, *given = sorted(others, key=lambda at: -_fitness_for_axis(context, at))

    among = f" that involves {listing(named, last='or')}" if named else ""
    reason = f"{listing(pair)} were chosen as the strongest pair{among} by {method}."
    if method is None:
        reason = f"No interaction{among} was found, so the leading features were taken."
    context.note(reason)
    return feature, given, {"chosen_by": method or "importance", "reason": reason}


def _ranked_pair(context: Context, named: list[str]) -> tuple[list[str], str | None]:
    def leading() -> list[str]:
        return list(dict.fromkeys([*named, *context.leading_features(_CANDIDATES + len(named))]))

    for method in filter(context.can_run, _RANKINGS):
        try:
            ranking = None if named else context.section(method)
            if ranking is None:
                # H pairs a single feature with whichever others interact most.
                alone = method == "h_statistic" and len(named) == 1
                ranking = context.explain(method, features=named if alone else leading())
        except NotApplicable:
            continue
        if (pair := _strongest(ranking, named, [])) is not None:
            thin = [name for name in _thin(context) if name not in named]
            if (solid := _strongest(ranking, named, thin) or pair) != pair:
                context.note(f"Passed over {listing(pair)}, whose groups would be too small.")
            return solid, method
        break
    return leading()[: max(2, len(named) + 1)], None


def _thin(context: Context) -> list[str]:
    """The categories that lack two levels with enough rows to compare."""
    return [
        feature.name
        for feature, column in zip(context.schema.features, context.rows.X.T, strict=False)
        if feature.is_category
        and np.sum(np.unique(column, return_counts=True)[1] >= SOLID_ROWS) < 2
    ]


def _strongest(ranking: Result, named: list[str], avoided: list[str]) -> list[str] | None:
    table = ranking.table[ranking.table["feature_2"].notna() & (ranking.table["estimate"] != 0)]
    table = table[~table[["feature", "feature_2"]].isin(avoided).any(axis=1)]
    if named:
        table = table[table["feature"].isin(named) != table["feature_2"].isin(named)]
    return list(table[["feature", "feature_2"]].iloc[0]) if len(table) else None


def _fitness_for_axis(context: Context, position: int) -> float:
    """A number with many values makes the best curve, and a category the best groups."""
    count = min(len(pd.unique(context.rows.X[:10_000, position])), 20)
    return count / 100 if context.schema.features[position].is_category else count
