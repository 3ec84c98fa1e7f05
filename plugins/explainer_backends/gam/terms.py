"""Which terms a GAM gets, and how large each smooth may be."""

from collections.abc import Sequence
from functools import partial
from math import prod

import attrs
import numpy as np

from explainer_backends.gam import Gam
from explainer_backends.gam.bends import bending
from explainer_backends.gam.blocks import Knots, blocks_of, by_levels
from explainer_backends.gam.groups import Groups
from explainer_backends.gam.knots import MAX_KNOTS
from explainer_backends.gam.layout import Layout
from explainer_backends.gam.surfaces import n_powers
from explainer_core import ExplainerError, Rows
from explainer_core.base import counted, listing, run_tasks, unknown
from explainer_core.linear import (
    MAX_COLUMNS,
    Design,
    Smooth,
    Term,
    Variable,
    affordable,
    category_of,
    terms_of,
    values_of,
)

DEFAULT_K, MARGIN_K, SMALLEST_K, LARGEST_K = 10, 5, 3, 1_000
#: mgcv's default k for a thin-plate spline, by its number of arguments.
_PLATE_K = {1: DEFAULT_K, 2: 30, 3: 110}
#: The most coefficients of a model with random effects.
MAX_WITH_GROUPS = 4_000
#: Without a formula, smooths shrink to share this many coefficients, which keeps fits quick.
_AUTOMATIC_COEFFICIENTS = 600
Sizes = dict[Term, tuple[int, ...]]


def lay_out(options: Gam, rows: Rows) -> tuple[Layout, tuple[Term, ...], list[str]]:
    """The layout and its terms, with notes on any smooth that the rows cannot support in full."""
    is_automatic, knots = options.formula is None, options.knots or {}
    terms = terms_of(options.formula, rows, smooths=True)
    notes: list[str] = []
    if is_automatic:
        terms, notes = affordable(terms, rows)
        bent = bending(terms, rows)
        terms = tuple(Term.of(Smooth(arguments=t.variables)) if t in bent else t for t in terms)
    smooths = {term: term.smooth for term in terms if term.smooth}
    _check_knots(knots, list(smooths.values()), rows)
    wanted = {t: _wanted(own, rows, knots) for t, own in smooths.items() if not own.is_random}
    sizes = _feasible({t: _supported(smooths[t], ks, rows, knots) for t, ks in wanted.items()})
    copies = {term: len(by_levels(smooths[term], rows)) for term in wanted}

    def stand_ins(term: Term) -> list[Term]:
        return _straight(smooths[term], rows) if term in wanted and term not in sizes else [term]

    def used() -> tuple[Term, ...]:
        return tuple(dict.fromkeys(own for term in terms for own in stand_ins(term)))

    parametric, count = Design.of(used(), rows), len(sizes)
    room = _room(rows, is_automatic, len(parametric))
    while sizes and sum(copies[t] * (prod(ks) - 1) for t, ks in sizes.items()) > room:
        cap = max(map(max, sizes.values())) - 1
        sizes = _feasible({t: tuple(min(k, cap) for k in ks) for t, ks in sizes.items()})
    if len(sizes) < count:
        parametric = Design.of(used(), rows)
    if len(parametric) >= len(rows):
        raise ExplainerError(
            f"A GAM needs more rows than coefficients, and {counted(len(rows), 'row')} cannot "
            f"support {counted(len(terms), 'term')} even as straight lines. Name fewer features, "
            "or use a backend that grows trees."
        )
    tasks = [attrs.evolve(smooths[term], sizes=ks) for term, ks in sizes.items()]
    tasks += _checked_groups([own for own in smooths.values() if own.is_random], rows)
    # Threads only pay where there are many values to sort.
    job, many = partial(blocks_of, rows, knots, options.select), len(rows) > 10 * MAX_KNOTS
    blocks = [block for made in (run_tasks if many else map)(job, tasks) for block in made]
    blocks.sort(key=lambda block: len(block.basis) if block.smooth.is_random else 0)
    return Layout(parametric, tuple(blocks)), used(), notes + _notes(wanted, sizes)


def _wanted(smooth: Smooth, rows: Rows, knots: Knots) -> tuple[int, ...]:
    for argument in smooth.arguments:
        if category_of(argument, rows.schema):
            name = argument.columns[0]
            raise ExplainerError(
                f"{smooth.label} needs numbers, and {name!r} holds categories. Use the column as "
                f"it is, as in s(x, by={name}), or as the random effect (1|{name})."
            )
    is_tensor = smooth.function != "s"
    usual = MARGIN_K if is_tensor else _PLATE_K[len(smooth.arguments)]
    sizes = list(smooth.sizes or (usual,) * len(smooth.bases))
    for at, least in enumerate(_least(smooth)):
        given = 0 if smooth.bases[at] == "tp" else len(knots.get(smooth.arguments[at].label, ()))
        if given > 2 and (given < least or (smooth.sizes and given != sizes[at])):
            raise ExplainerError(
                f"{smooth.label} needs {max(sizes[at], least)} knots, and {given} are given. "
                "Change one or the other."
            )
        sizes[at] = given if given > 2 else max(sizes[at], least)
    if prod(sizes) > LARGEST_K:
        raise ExplainerError(
            f"k is {prod(sizes):,} in {smooth.label}, and the limit is {LARGEST_K:,}. Lower it."
        )
    return tuple(sizes)


def _least(smooth: Smooth) -> list[int]:
    if smooth.function == "s" and len(smooth.arguments) > 1:
        return [n_powers(len(smooth.arguments)) + 1]
    return [SMALLEST_K + 1 if basis == "cc" else SMALLEST_K for basis in smooth.bases]


def _supported(smooth: Smooth, sizes: tuple[int, ...], rows: Rows, knots: Knots) -> tuple[int, ...]:
    """No more functions than there are distinct values, with any knots given among them."""
    values = [values_of(argument, rows.schema, rows.X) for argument in smooth.arguments]
    if any(x.min() == x.max() for x in values):
        return (0,) * len(sizes)
    if len(sizes) < len(values):
        return (min(sizes[0], _distinct(values, sizes[0])),)
    given = [knots.get(argument.label, ()) for argument in smooth.arguments]
    each = zip(sizes, values, given, smooth.bases, strict=True)
    return tuple(
        min(k, _distinct([x if basis == "tp" else np.append(own, x)], k))
        for k, x, own, basis in each
    )


def _feasible(sizes: Sizes) -> Sizes:
    return {
        term: ks
        for term, ks in sizes.items()
        if term.smooth and np.all(np.array(ks) >= _least(term.smooth))
    }


def _straight(smooth: Smooth, rows: Rows) -> list[Term]:
    """The parametric terms that stand in for a smooth."""
    parts: list[tuple[Variable, ...]] = []
    if smooth.function != "ti":
        parts += [(argument,) for argument in smooth.arguments]
    if smooth.function != "s":
        parts.append(smooth.arguments)
    if smooth.by is None:
        return [Term(part) for part in parts]
    is_level = category_of(smooth.by, rows.schema) is not None
    return [Term((*part, smooth.by)) for part in (parts if is_level else [(), *parts])]


def _check_knots(knots: Knots, smooths: Sequence[Smooth], rows: Rows) -> None:
    cubic = [
        argument.label
        for smooth in smooths
        for argument, basis in zip(smooth.arguments, smooth.bases, strict=False)
        if basis in ("cr", "cc")
    ]
    for name, values in knots.items():
        if name not in cubic:
            raise unknown("column in knots", name, cubic, 'for a smooth with bs="cr" or "cc"')
        if not (1 < len(set(values)) == len(values) and np.isfinite(values).all()):
            raise ExplainerError(f"Give {name!r} its two ends, or k different knots.")


def _checked_groups(smooths: list[Smooth], rows: Rows) -> list[Smooth]:
    total = 0
    for smooth in smooths:
        if not any(category_of(part, rows.schema) for part in smooth.arguments):
            raise ExplainerError(f"{smooth.label} names no groups. Put factor() around a column.")
        total += Groups.of(smooth, rows).count * len(by_levels(smooth, rows))
        if total > MAX_WITH_GROUPS:
            raise ExplainerError(
                f"With {smooth.label} the random effects have {total:,} groups, and the limit is "
                f"{MAX_WITH_GROUPS:,}. Merge the groups, or fit on a sample of them."
            )
    return smooths


def _distinct(arguments: Sequence[np.ndarray], enough: int) -> int:
    """The number of distinct points, which need not be exact once there are enough."""

    def among(part: slice) -> int:
        if len(arguments) == 1:
            return len(np.unique(arguments[0][part]))
        return len(np.unique(np.column_stack([x[part] for x in arguments]), axis=0))

    count = among(slice(1000))
    return count if count >= enough else among(slice(None))


def _room(rows: Rows, is_automatic: bool, n_parametric: int) -> int:
    """The most coefficients that the smooths may add to the parametric ones."""
    if not is_automatic:
        return min(len(rows) - 1, MAX_COLUMNS) - n_parametric
    # With nearly a coefficient a row, or more than the rarer class has rows, GCV chases noise.
    room = 2 * len(rows) // 3
    if rows.schema.task.has_positive_class:
        room = int(min(rows.target.sum(), len(rows) - rows.target.sum()))
    return min(room - n_parametric, _AUTOMATIC_COEFFICIENTS)


def _notes(wanted: Sizes, sizes: Sizes) -> list[str]:
    def names(terms: Sequence[Term]) -> str:
        return listing(term.columns[0] if len(term.columns) == 1 else term.label for term in terms)

    reason = "to suit the number of rows, of distinct values and of terms"
    notes = []
    for size in sorted({ks for term, ks in sizes.items() if ks != wanted[term]}):
        shrunk = [term for term, ks in sizes.items() if size == ks != wanted[term]]
        k = " × ".join(map(str, size))
        notes.append(f"The smooth has k = {k} for {names(shrunk)}, {reason}.")
    if straight := [term for term in wanted if term not in sizes]:
        notes.append(f"A straight line stands in for the smooth of {names(straight)}, {reason}.")
    return notes
