"""Seeks rules of one or two conditions under which the loss is high, and tests them afresh."""

from collections.abc import Iterator
from typing import Any, Literal

import attrs
import numpy as np
import pandas as pd

from explainer_core import Rows
from explainer_core.data import Feature, Mean, mean, relative, spread_evenly, variance

_FEATURES, _LEVELS, _SEARCHED_ROWS = 40, 10, 5_000
_SHARES = np.array(
    [0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95]
)
#: How many single conditions are given a second, and how many rules are tested.
_EXTENDED, _TESTED = 40, 3
_FEWEST_ROWS, _LEAST_SHARE, _GREATEST_SHARE = 15, 0.02, 0.55
#: A second condition must raise the evidence by this factor, and a weak segment the loss by this.
_WORTH_A_CONDITION, _WORSE = 1.08, 1.3
#: A weak segment's loss over that of all rows.
_ABOVE_ALL = 1.15


@attrs.frozen
class Condition:
    feature: Feature
    position: int
    sign: Literal["≤", ">", "="]
    #: Encoded. NaN with "=" is a gap.
    value: float

    def holds(self, X: np.ndarray) -> np.ndarray:
        column = X[:, self.position]
        if self.sign == "=":
            return np.isnan(column) if np.isnan(self.value) else column == self.value
        return column <= self.value if self.sign == "≤" else column > self.value

    def __str__(self) -> str:
        if np.isnan(self.value):
            return f"{self.feature.name} is missing"
        return f"{self.feature.name} {self.sign} {self.written}"

    @property
    def written(self) -> str:
        is_number = self.feature.kind in ("number", "integer")
        return f"{self.value:.15g}" if is_number else self.feature.describe(self.value)


def _worded(rule: list[Condition]) -> str:
    low, high = sorted([rule[0], rule[-1]], key=lambda own: own.sign != ">")
    if low.position == high.position and (low.sign, high.sign) == (">", "≤"):
        return f"{low.written} < {high}"
    return " and ".join(map(str, rule))


def weak_segments(
    rows: Rows, losses: np.ndarray, features: list[int], alpha: float, rng: np.random.Generator
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """By rule, each weak segment's rows among those that were not searched, and all those."""
    searched, kept = rows.validation.halves(rng)
    searched = searched[spread_evenly(len(searched), _SEARCHED_ROWS)]
    rules = _promising(rows.take(searched), losses[searched], features[:_FEATURES])
    tested, losses = rows.take(kept), losses[kept]
    found: dict[str, np.ndarray] = {}
    is_free = np.ones(len(kept), dtype=bool)
    for rule in rules:
        inside = np.all([own.holds(tested.X) for own in rule], axis=0)
        if any(np.isin(earlier, kept[inside]).all() for earlier in found.values()):
            continue  # It would only say the same again, more widely.
        weights = tested.case_weights * inside
        if not weights @ losses > _ABOVE_ALL * weights.sum() * mean(losses, tested.weights):
            continue  # It may be the worst of what is left, and yet no worse than the whole.
        # Among the rows of no earlier segment, or this one could be weak only by its overlap.
        if _is_worse(tested.take(is_free), losses[is_free], inside[is_free], alpha / len(rules)):
            found[_worded(rule)] = kept[inside]
            is_free &= ~inside
    return found, kept


def _conditions(rows: Rows, at: int) -> Iterator[Condition]:
    feature, column = rows.schema.features[at], rows.X[:, at]
    known = column[~np.isnan(column)]
    if len(known) < len(column):
        yield Condition(feature, at, "=", np.nan)
    if feature.is_category:
        for code in pd.Series(known).value_counts().index[:_LEVELS]:
            yield Condition(feature, at, "=", code)
    elif len(known):
        cuts = np.quantile(known, _SHARES, method="lower")
        # As round as a person would make them, and no rounder than keeps them apart.
        steps = np.diff(np.unique(cuts))
        decimals = -int(np.floor(np.log10(np.median(steps) / 2))) if len(steps) else 15
        for cut in np.unique(cuts.round(max(decimals, 0) if feature.kind == "date" else decimals)):
            yield from (Condition(feature, at, sign, cut + 0.0) for sign in ("≤", ">"))


def _promising(rows: Rows, losses: np.ndarray, features: list[int]) -> list[list[Condition]]:
    """The best rule, then the best among the rows that it leaves, and so on."""
    conditions = [own for at in features for own in _conditions(rows, at)]
    if not conditions or len(rows) < 2 * _FEWEST_ROWS:
        return []
    X = np.asfortranarray(rows.X)
    met = np.array([own.holds(X) for own in conditions], dtype=np.float32)
    # One wild miss must not make a segment.
    losses = losses.clip(max=np.quantile(losses, 0.99))
    least, weights = max(_FEWEST_ROWS, _LEAST_SHARE * len(rows)), relative(rows.weights, len(rows))
    rules: list[list[Condition]] = []
    while len(rules) < _TESTED and (spread := np.sqrt(variance(losses, weights))) > 0:
        excess = (weights * (losses - mean(losses, weights)) / spread).astype(np.float32)
        free = (weights > 0).astype(np.float32)
        singles = _evidence(met @ excess, met @ free, free.sum(), least)
        firsts = np.argsort(-(met @ excess) / np.sqrt(met @ free + 1), kind="stable")[:_EXTENDED]
        pairs = _evidence(
            met[firsts] * excess @ met.T, met[firsts] * free @ met.T, free.sum(), least
        )
        first, second = np.unravel_index(pairs.argmax(), pairs.shape)
        is_pair = pairs.max() > _WORTH_A_CONDITION * singles.max()
        chosen = sorted({firsts[first], second}) if is_pair else [singles.argmax()]
        if max(pairs.max(), singles.max()) < 3:
            break
        rules.append([conditions[at] for at in chosen])
        weights = weights * (1 - met[chosen].min(axis=0))
    return rules


def _evidence(sums: np.ndarray, counts: np.ndarray, total: Any, least: float) -> np.ndarray:
    """The z of each set of rows against the others. Rounded, so that last digits settle no tie."""
    z = sums / np.sqrt(np.maximum(counts * (1 - counts / total), 1))
    return np.where((counts >= least) & (counts <= _GREATEST_SHARE * total), z.round(2), 0)


def _is_worse(rows: Rows, losses: np.ndarray, inside: np.ndarray, alpha: float) -> bool:
    if min(inside.sum(), (~inside).sum()) < _FEWEST_ROWS / 2:
        return False
    sides = np.column_stack([inside, ~inside])
    with np.errstate(all="ignore"):
        sides = sides / mean(1.0 * sides, rows.weights)
        within, without = mean(sides * losses[:, None], rows.weights)
        influence = sides[:, :1] * (losses[:, None] - within) - sides[:, 1:] * (
            losses[:, None] - without
        )
    found = rows.validation.mean(influence, rows.weights)
    rise = Mean(within - without, found.se[0], min(found.df, inside.sum() - 1))
    return bool(within > _WORSE * without and rise.p_above() < alpha)
