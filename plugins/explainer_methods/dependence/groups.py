"""Cuts rows into groups by quantiles, by the user's breaks or by levels."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise, product
from typing import Any

import attrs
import numpy as np
import pandas as pd

from explainer_core import Context, ExplainerError, Rows
from explainer_core.base import counted, listing, unknown
from explainer_core.data import (
    MAX_LEVELS,
    MISSING,
    Feature,
    Weights,
    default_grid,
    part_of,
    quantile,
)

MAX_GROUPS = 400
_JOINER = " & "
_DEFAULT_COUNT = 4


@attrs.frozen(eq=False)
class Cut:
    """One feature's groups, and each row's place among them: -1 if it is in none."""

    labels: list[str]
    codes: np.ndarray


def grouped(
    context: Context, rows: Rows, given: Sequence[int], spec: Any
) -> tuple[pd.DataFrame, list[np.ndarray]]:
    """The table of the groups that hold rows, and the positions of each one's rows."""
    names = [context.schema.names[position] for position in given]
    if isinstance(spec, Mapping):
        if strangers := [name for name in spec if name not in names]:
            raise unknown("given feature", strangers[0], names, "in groups")
    elif len(given) > 1 and not isinstance(spec, int):
        raise ExplainerError(
            "With two given features, say whose breaks or levels these are: "
            f"groups={{{names[0]!r}: [...]}}."
        )
    else:
        spec = dict.fromkeys(names, spec)
    cuts = [
        _cut(context, rows.X[:, position], position, spec.get(name, _DEFAULT_COUNT))
        for position, name in zip(given, names, strict=True)
    ]
    shape = [len(cut.labels) for cut in cuts]
    if math.prod(shape) > MAX_GROUPS:
        raise ExplainerError(
            f"{listing(names)} would give {math.prod(shape):,} groups, and the limit is "
            f"{MAX_GROUPS}. Ask for fewer, or name some levels in groups."
        )
    inside = np.flatnonzero(np.min([cut.codes for cut in cuts], axis=0) >= 0)
    if not len(inside):
        raise ExplainerError(
            f"No row falls in any group of {listing(names)}. Give breaks or levels that the data "
            "reach."
        )
    codes = np.ravel_multi_index([cut.codes[inside] for cut in cuts], shape)
    sizes = np.bincount(codes, minlength=math.prod(shape))
    members = np.split(inside[np.argsort(codes, kind="stable")], sizes.cumsum()[:-1])

    parts = list(product(*(cut.labels for cut in cuts)))
    table = pd.DataFrame(
        {"given": _JOINER.join(names), "group": [_JOINER.join(p) for p in parts], "n_rows": sizes}
    )
    table["condition"] = [
        " and ".join(map(_condition, names, labels, strict=True)) for labels in parts
    ]
    if len(given) > 1:
        table[["group_1", "group_2"]] = parts
    if len(empty := table["condition"][sizes == 0]):
        context.note(f"Left out {counted(len(empty), 'empty group')}: {listing(empty, 3)}.")
    return table[sizes > 0].reset_index(drop=True), [rows for rows in members if len(rows)]


def _cut(context: Context, column: np.ndarray, position: int, spec: Any) -> Cut:
    feature = context.schema.features[position]
    if isinstance(spec, int) and not 1 <= spec <= MAX_GROUPS:
        raise ExplainerError(f"groups must be a count from 1 to {MAX_GROUPS}, not {spec:,}.")
    if feature.is_category:
        is_count = isinstance(spec, int)
        levels = default_grid(feature, column, 0) if is_count else pd.unique(feature.encode(spec))
        labels = [feature.describe(level) for level in levels]
        cut = Cut(labels, pd.Index(levels).get_indexer(column))
        outside = f"outside the {MAX_LEVELS} commonest levels" if is_count else "at other levels"
    else:
        if isinstance(spec, int):
            cut = _by_quantiles(context, feature, column, *context.shared_column(position), spec)
        else:
            cut = _by_breaks(feature, column, spec)
        if (gaps := np.isnan(column)).any():
            cut = Cut([*cut.labels, MISSING], np.where(gaps, len(cut.labels), cut.codes))
        outside = "outside the breaks (an interval leaves out its lower end)"
    if count := int((cut.codes < 0).sum()):
        context.note(f"Left out {counted(count, 'row')} with {feature.name} {outside}.")
    return cut


def _by_breaks(feature: Feature, column: np.ndarray, given: Sequence[Any]) -> Cut:
    # Infinite ends are welcome here, though no column may hold one.
    infinite = [value for value in given if value in (math.inf, -math.inf)]
    finite = feature.encode([value for value in given if value not in infinite])
    breaks = np.append(finite, infinite)
    if len(breaks) < 2 or np.isnan(breaks).any() or len(np.unique(breaks)) < len(breaks):
        raise ExplainerError(
            f"The breaks of {feature.name!r} must be two or more different values, not "
            f"{list(given)!r:.80}. For a count of groups, give one whole number."
        )
    breaks.sort()
    text = writer(feature, breaks)
    codes = np.searchsorted(breaks, column) - 1
    labels = [f"({text(low)}, {text(high)}]" for low, high in pairwise(breaks)]
    return Cut(labels, np.where(codes < len(labels), codes, -1))


def _by_quantiles(
    context: Context,
    feature: Feature,
    column: np.ndarray,
    shared: np.ndarray,
    weights: Weights,
    count: int,
) -> Cut:
    """The outer groups are open, so that no row is lost. Tied rows stay together."""
    seen, weights = shared[~np.isnan(shared)], part_of(weights, ~np.isnan(shared))
    distinct = np.unique(seen)
    if len(distinct) <= count and np.isin(column[~np.isnan(column)], distinct).all():
        text = writer(feature, distinct)
        return Cut([text(value) for value in distinct], np.searchsorted(distinct, column))
    if count == 1 or len(distinct) < 2:
        return Cut(["any value"], np.zeros(len(column), np.intp))
    quantiles = quantile(seen, np.arange(1, count) / count, weights, "inverted_cdf")
    breaks = np.unique(np.minimum(quantiles, distinct[-2]))
    if len(breaks) + 1 < count:
        context.note(f"Ties in {feature.name} leave {len(breaks) + 1} groups in place of {count}.")
    text = writer(feature, breaks)
    middle = [f"({text(low)}, {text(high)}]" for low, high in pairwise(breaks)]
    labels = [f"≤ {text(breaks[0])}", *middle, f"> {text(breaks[-1])}"]
    return Cut(labels, np.searchsorted(breaks, column))


def writer(feature: Feature, values: np.ndarray) -> Callable[[float], str]:
    """Writes values briefly, but with as many digits as it takes to tell these apart."""

    def briefly(value: float) -> str:
        return feature.describe(value) if np.isfinite(value) else str(value)

    are_apart = len(set(map(briefly, values))) == len(values)
    return briefly if are_apart else format


def _condition(name: str, label: str) -> str:
    """'rm > 6.6', 'rm is in (5, 6]', 'Job is fixed'."""
    if label == MISSING:
        return f"{name} is missing"
    if label.startswith(("≤ ", "> ")):
        return f"{name} {label}"
    is_interval = label.startswith("(") and label.endswith("]")
    return f"{name} is in {label}" if is_interval else f"{name} is {label}"
