"""Which terms a GAM gets, and the design matrix that they make."""

from collections.abc import Sequence
from functools import cached_property, partial
from itertools import pairwise

import attrs
import numpy as np

from explainer_backends.gam.knots import MAX_KNOTS
from explainer_backends.gam.thin_plate import Basis, thin_plate
from explainer_core import ExplainerError, Rows
from explainer_core.base import counted, listing, run_tasks
from explainer_core.linear import MAX_COLUMNS, Design, Term, Variable, affordable, terms_of

DEFAULT_K, SMALLEST_K, LARGEST_K = 10, 3, 200
#: Without a formula, smooths shrink to share this many coefficients, which keeps fits quick.
_AUTOMATIC_COEFFICIENTS = 600


@attrs.frozen(eq=False)
class Smooth:
    term: Term
    #: Its column in the encoded matrix.
    position: int
    basis: Basis

    def columns(self, X: np.ndarray) -> np.ndarray:
        return self.basis.splines(X[:, self.position])


@attrs.frozen(eq=False, slots=False)
class Layout:
    """Called on an encoded matrix, gives the parametric columns and then each smooth's."""

    parametric: Design
    smooths: tuple[Smooth, ...]

    @cached_property
    def spans(self) -> list[slice]:
        """The columns of each smooth."""
        ends = np.cumsum([len(self.parametric), *(s.basis.splines.count for s in self.smooths)])
        return [slice(int(start), int(stop)) for start, stop in pairwise(ends)]

    def __len__(self) -> int:
        return self.spans[-1].stop if self.smooths else len(self.parametric)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        matrix = np.empty((len(X), len(self)))
        matrix[:, : len(self.parametric)] = self.parametric(X)
        for smooth, span in zip(self.smooths, self.spans, strict=True):
            smooth.basis.splines.write(X[:, smooth.position], matrix, span.start)
        return matrix


def lay_out(formula: str | None, rows: Rows) -> tuple[Layout, tuple[Term, ...], list[str]]:
    """The layout and its terms, with notes on any smooth that the rows cannot support in full."""
    terms, schema = terms_of(formula, rows, smooths=True), rows.schema
    notes: list[str] = []
    if formula is None:
        terms, notes = affordable(terms, rows)
        numbers = {feature.name for feature in schema.features if not feature.is_category}
        wanted = {t: DEFAULT_K for t in terms if t.columns[0] in numbers}
    else:
        wanted = {t: _checked_k(t, rows) for t in terms if t.is_smooth}
    distinct = {t: _distinct(rows.X[:, schema.index(t.columns[0])], k) for t, k in wanted.items()}
    if formula is None:
        wanted = {t: k for t, k in wanted.items() if distinct[t] >= k}
    sizes = {t: min(k, distinct[t]) for t, k in wanted.items() if distinct[t] >= SMALLEST_K}

    def plain(smoothed: dict[Term, int]) -> list[Term]:
        rest = (t for t in terms if t not in smoothed)
        return list(dict.fromkeys(_as(t, "") if t.is_smooth else t for t in rest))

    parametric = Design.of(plain(sizes), rows)
    room = _room(rows, formula is None, len(parametric))
    while sum(k - 1 for k in sizes.values()) > room and sizes:
        cap = max(sizes.values()) - 1
        sizes = {t: min(k, cap) for t, k in sizes.items() if cap >= SMALLEST_K}
        if not sizes:
            parametric = Design.of(plain(sizes), rows)
    if len(parametric) >= len(rows):
        raise ExplainerError(
            f"A GAM needs more rows than coefficients, and {counted(len(rows), 'row')} cannot "
            f"support {counted(len(terms), 'term')} even as straight lines. Name fewer features, "
            "or use a backend that grows trees."
        )
    tasks = [(_as(t, "s", k), schema.index(t.columns[0])) for t, k in sizes.items()]
    # Threads only pay where there are many values to sort.
    many = len(rows) > 10 * MAX_KNOTS
    smooths = (run_tasks if many else map)(partial(_smooth, rows.X), tasks)
    layout = Layout(parametric, tuple(smooths))
    used = {**{t: _as(t, "") for t in wanted}, **dict(zip(sizes, dict(tasks), strict=True))}
    notes += _notes(wanted, sizes)
    return layout, tuple(dict.fromkeys(used.get(t, t) for t in terms)), notes


def _as(term: Term, function: str, k: int | None = None) -> Term:
    return Term((Variable(term.columns[0], function, k),))


def _smooth(X: np.ndarray, task: tuple[Term, int]) -> Smooth:
    term, position = task
    return Smooth(term, position, thin_plate(X[:, position].copy(), term.k or DEFAULT_K))


def _checked_k(term: Term, rows: Rows) -> int:
    name = term.columns[0]
    if rows.schema.features[rows.schema.index(name)].is_category:
        raise ExplainerError(
            f"{term.label} needs numbers, and {name!r} holds categories. Use the column as it is."
        )
    if (k := term.k or DEFAULT_K) > LARGEST_K:
        raise ExplainerError(f"k is {k:,} in {term.label}, and the limit is {LARGEST_K}. Lower it.")
    return k


def _distinct(values: np.ndarray, enough: int) -> int:
    """The number of distinct values, which need not be exact once there are enough."""
    count = len(np.unique(values[:1000]))
    return count if count >= enough else len(np.unique(values))


def _room(rows: Rows, is_automatic: bool, n_parametric: int) -> int:
    """The most coefficients that the smooths may add to the parametric ones."""
    if not is_automatic:
        return min(len(rows) - 1, MAX_COLUMNS) - n_parametric
    # With nearly a coefficient a row, or more than the rarer class has rows, GCV chases noise.
    room = 2 * len(rows) // 3
    if rows.schema.task.has_positive_class:
        room = int(min(rows.target.sum(), len(rows) - rows.target.sum()))
    return min(room - n_parametric, _AUTOMATIC_COEFFICIENTS)


def _notes(wanted: dict[Term, int], sizes: dict[Term, int]) -> list[str]:
    def names(terms: Sequence[Term]) -> str:
        return listing(term.columns[0] for term in terms)

    reason = "to suit the number of rows, of distinct values and of terms"
    notes = []
    for size in sorted({k for term, k in sizes.items() if k < wanted[term]}):
        shrunk = [term for term, k in sizes.items() if size == k < wanted[term]]
        notes.append(f"The smooth has k = {size} for {names(shrunk)}, {reason}.")
    if straight := [term for term in wanted if term not in sizes]:
        notes.append(f"A straight line stands in for the smooth of {names(straight)}, {reason}.")
    return notes
