"""From a smooth of the formula to its blocks of columns."""

from collections.abc import Mapping, Sequence

import numpy as np

from explainer_backends.gam.basis import Basis, Margin
from explainer_backends.gam.cubic import cubic
from explainer_backends.gam.groups import Groups
from explainer_backends.gam.layout import Block
from explainer_backends.gam.surfaces import moments, plate, tensor_product
from explainer_backends.gam.thin_plate import thin_plate, thin_plate_margin
from explainer_core import Rows
from explainer_core.linear import Smooth, category_of, values_of

Knots = Mapping[str, Sequence[float]]


def by_levels(smooth: Smooth, rows: Rows) -> Sequence[int | None]:
    """The levels of its `by` that get a smooth each, or one None."""
    if smooth.by is None or (feature := category_of(smooth.by, rows.schema)) is None:
        return [None]
    present = np.unique(values_of(smooth.by, rows.schema, rows.X)).astype(int).tolist()
    # As in mgcv, the first level of an ordered category has none, so the others are differences.
    return [level for level in present if level or not feature.is_ordered]


def blocks_of(rows: Rows, knots: Knots, select: bool, smooth: Smooth) -> list[Block]:
    schema, levels = rows.schema, by_levels(smooth, rows)
    arguments = [values_of(argument, schema, rows.X) for argument in smooth.arguments]
    if smooth.is_random:
        groups = Groups.of(smooth, rows)
        basis = Basis(groups, np.ones((groups.count, 1)), np.eye(groups.count))
    else:
        # A number that varies keeps its smooth apart from the intercept.
        is_scaled = smooth.by is not None and levels == [None]
        given = [knots.get(argument.label, ()) for argument in smooth.arguments]
        basis = _basis(smooth, arguments, given, is_centred=not is_scaled)
        if smooth.fixed:
            basis = basis.unpenalised()
        elif select:
            basis = basis.selectable()
    return [Block(smooth, schema, basis, level) for level in levels]


def _basis(
    smooth: Smooth, arguments: list[np.ndarray], knots: list[Sequence[float]], is_centred: bool
) -> Basis:
    kind, k = smooth.bases[0], smooth.sizes[0]
    if smooth.function != "s":
        each = zip(smooth.bases, arguments, smooth.sizes, knots, strict=True)
        basis = tensor_product([_of_tensor(smooth.function == "ti", *own) for own in each])
    elif len(arguments) > 1:
        basis = plate(arguments, k).diagonalised()
    elif kind == "tp" and is_centred:
        return thin_plate(arguments[0], k)
    else:
        basis = _margin(kind, arguments[0], k, knots[0]).diagonalised()
    if is_centred and smooth.function != "ti":
        return basis.centred(moments(basis.functions, arguments)[0])
    return basis


def _margin(kind: str, x: np.ndarray, k: int, knots: Sequence[float]) -> Margin:
    return thin_plate_margin(x, k) if kind == "tp" else cubic(x, k, knots, kind == "cc")


def _of_tensor(
    is_centred: bool, kind: str, x: np.ndarray, k: int, knots: Sequence[float]
) -> Margin:
    margin = _margin(kind, x, k, knots)
    if is_centred:
        margin = margin.centred(moments(margin.functions, [x])[0])
    if kind != "tp":
        return margin
    # The other margins' penalties need coefficients that are values, here at even steps.
    values = margin.functions(np.linspace(x.min(), x.max(), margin.functions.count))
    return margin.changed(np.linalg.inv(values)) if np.linalg.cond(values) < 2e10 else margin
