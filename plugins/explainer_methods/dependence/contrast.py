"""Puts into words where a coplot's curves differ most."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from explainer_core import Claim
from explainer_core.base import Units, number
from explainer_core.data import Feature
from explainer_core.models import class_axis
from explainer_methods.dependence.groups import writer

_GROUPS_COMPARED = 8
#: A group, a level or a tail with less than this share of the rows is too thin to quote.
_THIN = 0.03
#: A smaller group is compared only if there are not two of this size.
SOLID_ROWS = 10


def describe_contrast(
    feature: Feature, conditions: list[str], groups: pd.DataFrame, axis: str, curves: pd.DataFrame
) -> str:
    """The step in the feature, and the two groups, for which its effect differs most."""
    given = groups["given"].iloc[0]
    sizes = groups.set_index("group")["n_rows"]
    if (sizes >= SOLID_ROWS).sum() >= 2:
        sizes = sizes[sizes >= SOLID_ROWS]
    large = sizes[sizes >= _THIN * sizes.max()].nlargest(_GROUPS_COMPARED).index
    contrasts = list(_contrasts(curves[curves["group"].isin(large)], feature.is_category))
    if not contrasts:
        return (
            f"No two groups of {given} share enough values of {feature.name} for its effect to be "
            "compared."
        )
    size, name, ends, changes = max(contrasts, key=lambda contrast: contrast.size)
    if size <= 1e-9 * np.ptp(curves["estimate"]) + 1e-14 * curves["estimate"].abs().max():
        return (
            f"Where most rows lie, {feature.name} has the same effect on the {axis} in the "
            f"groups of {given}."
        )
    axis = class_axis(axis, name) if "class" in curves else axis
    start, stop = ends if feature.is_category else map(writer(feature, np.array(ends)), ends)
    where = groups.set_index("group")["condition"]
    first, second = (
        f"{_movement(change, Units(axis))} where {where[group]}"
        for group, change in sorted(changes.items(), key=lambda item: -abs(item[1]))
    )
    step = f"As {feature.name} goes from {start} to {stop}"
    if not feature.is_ordered:
        step = f"With {feature.name} = {stop} in place of {start}"
    text = f"{step}, the {axis} {first}, and {second}."
    return Claim(text, "interaction", [feature.name, *conditions])


class _Contrast(NamedTuple):
    #: How far the two groups' changes differ.
    size: float
    class_name: str
    #: The feature's values at the start and the end of the step.
    ends: list[Any]
    #: By group, how the prediction changes over that step.
    changes: dict[str, float]


def _contrasts(curves: pd.DataFrame, is_category: bool) -> Iterator[_Contrast]:
    by_class = curves.groupby("class", sort=False) if "class" in curves else [("", curves)]
    for name, of_class in by_class:
        solid = {
            group: _solid(curve, is_category)
            for group, curve in of_class.groupby("group", sort=False)
        }
        for (one, first), (other, second) in combinations(solid.items(), 2):
            if is_category:
                second = second.reindex(first.index)
            elif len(second):
                between = np.interp(first.index, second.index, second, left=np.nan, right=np.nan)
                second = pd.Series(between, first.index)
            if (apart := (first - second).dropna()).size > 1:
                order = np.argsort(apart.to_numpy(), kind="stable")
                ends = list(apart.index[np.sort(order[[0, -1]])])
                changes = {
                    group: curve[ends[1]] - curve[ends[0]]
                    for group, curve in ((one, first), (other, second))
                }
                yield _Contrast(float(np.ptp(apart)), name, ends, changes)


def _solid(curve: pd.DataFrame, is_category: bool) -> pd.Series:
    """A group's estimates by position, where it has a fair number of rows."""
    if is_category:
        curve = curve[curve["share"] >= _THIN].drop_duplicates("level")
        return curve.set_index("level")["estimate"]
    curve = curve.dropna(subset="value").drop_duplicates("value").sort_values("value")
    share = curve["share"]
    inner = (share.cumsum() >= _THIN) & (share[::-1].cumsum()[::-1] >= _THIN)
    return curve[inner].set_index("value")["estimate"]


def _movement(change: float, units: Units) -> str:
    if change == 0:
        return "does not change"
    size = units.size(change) if units.is_chance else number(abs(change), 2)
    return f"{'rises' if change > 0 else 'falls'} by {size}"
