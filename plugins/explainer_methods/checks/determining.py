"""Finds one column, or a few together, that all but determine the target."""

from collections.abc import Callable, Sequence
from itertools import chain, combinations

import numpy as np
import pandas as pd

from explainer_core import Rows
from explainer_core.data import mean_auc
from explainer_core.models import IDENTITY, LOGIT, Link, QuickFit

_FEWEST_ROWS, _RAREST_CLASS = 30, 8
#: In fewer rows, a mere trait of some classes often has no exception.
_ROWS_TO_REGROUP = 200
#: The most that may be left unexplained, of a number's variance and of classes' Brier score. The
#: best ordinary predictors, such as an iris's petals or a diamond's weight, leave over twice that.
_LEFT_OF_A_NUMBER, _LEFT_OF_CLASSES = 0.02, 0.045
#: A rare class's flags may be wrong only as often as to leave this AUC.
_AUC = 0.995
#: Several columns together have more ways to fit, and must leave less.
_LEFT_BY_SEVERAL = 0.004
_SEVERAL, _NUMBERS, _IN_CELLS = 5, 40, 6
#: Bands cut from a number touch: they lie within this share of its standard deviation, and of the
#: narrowest band, of each other. Kinds that truly differ lie further apart.
_BANDS, _BETWEEN_BANDS = 20, 0.25
#: The rank correlation of a trend with its order.
RUNNING = 0.95


def single_leaks(rows: Rows) -> list[int]:
    if len(rows) < _FEWEST_ROWS:
        return []
    truth, has_classes = _truth(rows), rows.schema.task.has_classes
    found = []
    for at, feature in enumerate(rows.schema.features):
        column = rows.X[:, at]
        if feature.kind == "date" or not truth.size:
            continue
        left = _left_by_cells([column], truth)
        if not feature.is_category:
            left = min(left, _left_by_neighbours(column, truth))
        is_leak = left <= (_LEFT_OF_CLASSES if has_classes else _LEFT_OF_A_NUMBER)
        if not is_leak and rows.schema.task.has_positive_class and not feature.is_category:
            ranks = pd.Series(column).rank(pct=True).fillna(0.5).to_numpy()
            is_leak = abs(mean_auc(rows.target, ranks[:, None], None) - 0.5) >= _AUC - 0.5
        if is_leak:
            found.append(at)
    return found


def banded_leaks(rows: Rows) -> list[int]:
    """Columns that cut a number into bands, as "low birth weight" does the weight."""
    if rows.schema.task.has_classes or len(rows) < _FEWEST_ROWS:
        return []
    target = pd.Series(rows.target)
    steps = np.diff(np.unique(target))
    # Any era cuts a steady trend into bands.
    if len(steps) < 2 or abs(target.rank().corr(pd.Series(rows.positions).rank())) > RUNNING:
        return []
    found = []
    for at, column in enumerate(rows.X.T):
        if len(pd.unique(column)) > _BANDS:
            continue
        bands = target.groupby(column).agg(["min", "max", "size"]).sort_values("min").to_numpy()
        between, widths = bands[1:, 0] - bands[:-1, 1], bands[:, 1] - bands[:, 0]
        room = widths[widths > 0].min(initial=target.std())
        widest = max(steps.min() * 1.001, _BETWEEN_BANDS * room)
        is_full = bands[:, 2].sum() >= _FEWEST_ROWS and (bands[:, 2] >= _RAREST_CLASS).sum() > 1
        if is_full and between.min() > 0 and np.median(between) <= widest:
            found.append(at)
    return found


def regrouped_leaks(rows: Rows) -> list[int]:
    """Columns that only join classes, as "any reply" does "yes" and "perhaps" against "no"."""
    if not rows.schema.task.is_by_class or len(rows) < _ROWS_TO_REGROUP:
        return []
    found, classes = [], pd.factorize(rows.target)[0]
    for at, column in enumerate(rows.X.T):
        codes = pd.factorize(column, use_na_sentinel=False)[0]
        is_full = np.count_nonzero(np.bincount(codes) >= _FEWEST_ROWS) > 1
        if is_full and len(np.unique(classes * len(rows) + codes)) == classes.max() + 1:
            found.append(at)
    return found


def joint_leak(rows: Rows, leading: Callable[[], list[int]], is_near_perfect: bool) -> list[int]:
    """A sum, a product or a rule. Classes are searched only if a model all but knows them."""
    truth, task = _truth(rows), rows.schema.task
    if len(rows) < _FEWEST_ROWS or not truth.size or (task.has_classes and not is_near_perfect):
        return []
    numbers = [at for at, feature in enumerate(rows.schema.features) if not feature.is_category]
    numbers = [at for at in numbers if np.isnan(rows.X[:, at]).mean() < 0.2]
    if len(numbers) > (most := min(_NUMBERS, len(rows) // 10)):
        numbers = [at for at in leading() if at in numbers][:most]
    known = rows.take(~np.isnan(rows.X[:, numbers]).any(axis=1))
    can_sum = len(known) >= _FEWEST_ROWS and len(numbers) > 1 and not task.is_by_class
    if can_sum and (found := _sum_or_product(known, np.array(numbers))):
        return found
    first = leading()[:_IN_CELLS] if is_near_perfect else []
    for some in chain(combinations(first, 2), combinations(first, 3)):
        if _left_by_cells([rows.X[:, at] for at in some], truth) <= _LEFT_BY_SEVERAL:
            return list(some)
    return []


def _sum_or_product(rows: Rows, numbers: np.ndarray) -> list[int]:
    """Those of these features whose weighted sum, or else that of their logs, is the target."""
    X, y, has_classes = rows.X[:, numbers], rows.target, rows.schema.task.has_classes
    if kept := _fewest(X, y, LOGIT if has_classes else IDENTITY):
        return numbers[kept].tolist()
    # A rate is zero wherever its count is, which leaves the other rows to tell by.
    if has_classes or (y < 0).any() or np.count_nonzero(y) < max(_FEWEST_ROWS, len(y) / 5):
        return []
    X, y = X[y > 0], y[y > 0]
    positive = (X > 0).all(axis=0)
    return numbers[positive][_fewest(np.log(X[:, positive]), np.log(y), IDENTITY)].tolist()


def _truth(rows: Rows) -> np.ndarray:
    """Centred, and a number's as ranks. Without the classes that are too rare to tell by."""
    truth = rows.truth
    if rows.schema.task.has_classes:
        sizes = np.minimum(truth.sum(axis=0), len(truth) - truth.sum(axis=0))
        truth = truth[:, sizes >= _RAREST_CLASS]
    else:
        truth = pd.DataFrame(truth).rank().to_numpy()
    return (truth - truth.mean(axis=0))[:, np.ptp(truth, axis=0) > 0]


def _left_by_cells(columns: Sequence[np.ndarray], truth: np.ndarray) -> float:
    """The share of the variation left by the mean of the other rows with the same values."""
    cells = np.zeros(len(truth), dtype=np.int64)
    for column in columns:
        cells = pd.factorize(cells * len(truth) + pd.factorize(column, use_na_sentinel=False)[0])[0]
    sums = np.column_stack([np.bincount(cells, own) for own in truth.T])[cells]
    others = np.maximum(np.bincount(cells)[cells] - 1, 1)[:, None]
    return float(((truth - (sums - truth) / others) ** 2).sum() / (truth**2).sum())


def _left_by_neighbours(column: np.ndarray, truth: np.ndarray) -> float:
    """The same for the two rows on either side. Ties stand in random order, and gaps last."""
    shuffled = np.random.default_rng(0).permutation(len(column))
    lined = truth[shuffled[np.argsort(column[shuffled], kind="stable")]]
    near = (lined[:-4] + lined[1:-3] + lined[3:-1] + lined[4:]) / 4
    # Four neighbours' own noise adds a quarter.
    return float(((lined[2:-2] - near) ** 2).sum(axis=1).mean() / 1.25 / truth.var(axis=0).sum())


def _fewest(columns: np.ndarray, y: np.ndarray, link: Link) -> list[int]:
    """The fewest columns whose weighted sum gives the target away, by dropping the weakest."""
    columns = (columns - columns.mean(axis=0)) / columns.std(axis=0).clip(1e-300)
    y = y - y.mean() if link == IDENTITY else y
    is_fitted = np.arange(len(y)) % 3 > 0
    kept = list(range(columns.shape[1]))
    enough: list[int] = []
    while len(kept) > 1 and np.ptp(y[is_fitted]):
        design = np.column_stack([columns[:, kept], np.ones(len(y))])
        fit = QuickFit.of(design[is_fitted], y[is_fitted], np.ones(is_fitted.sum()), link)
        misses = y[~is_fitted] - link.inverse(design[~is_fitted] @ fit.coefficients)
        # A boundary between classes is never placed exactly, least of all among idle columns.
        is_few = len(kept) <= _SEVERAL
        slack = 1
        if link != IDENTITY:
            slack = 4 if is_few else 25
        if np.mean(misses**2) <= slack * _LEFT_BY_SEVERAL * y.var():
            enough = list(kept) if is_few else []
        elif link == IDENTITY or enough or not is_few:
            break
        strength = fit.coefficients**2 / np.linalg.inv(fit.information).diagonal()
        del kept[strength[:-1].argmin()]
    return enough
