"""Tables of the smooths that are no plain curve: by a column, on a surface, or for groups."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from explainer_core import Context
from explainer_core.base import listing
from explainer_core.data import margin, positions, stacked
from explainer_core.linear import Effect, Effects
from explainer_core.models import Sweep, band_df, check_count

#: From a feature's position to the points at which to draw it.
Points = Callable[[int], np.ndarray]
#: As in mgcv's plots, a surface is left blank this far from any row, as a share of its sides.
_TOO_FAR = 0.1


def effect_tables(
    context: Context, held: Effects, points: Points, sides: Points, level: float
) -> dict[str, pd.DataFrame]:
    """Curves are drawn at `points`, and surfaces over `sides`."""
    parts = []
    first_levels: dict[str, Effect] = {}
    for effect in held.effects:
        found = {}
        if effect.sd is not None:
            found = _random(context, held, effect)
        elif len(effect.positions) == 1:
            found["by_curves"] = _curve(context, held, effect, points)
            if (first := first_levels.setdefault(effect.term, effect)) is not effect:
                found["differences"] = _curve(context, held, effect, points, first)
        elif len(effect.positions) == 2:
            found["surfaces"] = _surface(context, held, effect, sides)
        parts.append(found)
    if hidden := [e.term for e in held.effects if len(e.positions) > 2 and e.sd is None]:
        context.note(
            f"A smooth of three columns is tested but not drawn: {listing(dict.fromkeys(hidden))}. "
            "Use partial_dependence or coplot."
        )
    tables = stacked(parts)
    for table in tables.values():
        if "se" in table:
            half = margin(table["se"], level, band_df(context.model))
            table["lower"], table["upper"] = table["estimate"] - half, table["estimate"] + half
    return tables


def _rows_of(context: Context, effect: Effect) -> np.ndarray:
    X = context.model.rows.X
    return X if effect.level is None else X[X[:, effect.by] == effect.level]


def _group(context: Context, effect: Effect) -> str | None:
    if effect.by is None or effect.level is None:
        return None
    return context.schema.features[effect.by].labels[effect.level]


def _curve(
    context: Context, held: Effects, effect: Effect, points: Points, less: Effect | None = None
) -> pd.DataFrame:
    """The curve, or its difference from another level's."""
    at, grid = effect.positions[0], points(effect.positions[0])
    estimate, se = held.at(effect, Sweep.along(at, grid).applied(context.model.rows.X[:1]), less)
    step, within = np.ptp(grid) / max(len(grid) - 1, 1), np.ones(len(grid), dtype=bool)
    for own in filter(None, (effect, less)):
        seen = _rows_of(context, own)[:, at]
        within &= (grid > seen.min() - step) & (grid < seen.max() + step)
    group = _group(context, effect)
    return positions(context.schema.features[at], grid).assign(
        term=effect.term,
        group=group if less is None else f"{group} − {_group(context, less)}",
        estimate=estimate,
        se=se,
        near_data=within,
    )


def _surface(context: Context, held: Effects, effect: Effect, points: Points) -> pd.DataFrame:
    features, X = context.schema.features, _rows_of(context, effect)
    axes = [points(at) for at in effect.positions]
    grid = np.column_stack([mesh.ravel() for mesh in np.meshgrid(*axes, indexing="ij")])
    check_count(len(grid) * (effect.span.stop - effect.span.start))
    estimate, se = held.at(effect, Sweep(effect.positions, grid).applied(X[:1]))
    near = _is_near(grid, X[:, effect.positions])
    first, second = effect.positions
    ends = positions(features[first], grid[:, 0]), positions(features[second], grid[:, 1], "_2")
    return pd.concat(ends, axis=1).assign(
        term=effect.label, estimate=estimate, se=se, near_data=near
    )


def _is_near(grid: np.ndarray, rows: np.ndarray) -> list[bool]:
    """For each point of a surface, whether a row is near. Places are held as complex numbers."""
    low, sides = grid.min(axis=0), np.where(np.ptp(grid, axis=0) > 0, np.ptp(grid, axis=0), 1)
    # Rows are first gathered into fine cells, so that their number does not matter.
    seen = np.unique(np.round((rows - low) / sides @ [100, 100j])) / 100
    return [np.abs(seen - spot).min() <= _TOO_FAR for spot in (grid - low) / sides @ [1, 1j]]


def _random(context: Context, held: Effects, effect: Effect) -> dict[str, pd.DataFrame]:
    features = (context.schema.features[at] for at in effect.positions)
    groups = {
        "term": effect.label,
        "feature": ":".join(feature.name for feature in features if feature.is_category),
        "level": effect.groups,
        "estimate": held.coefficients[effect.span],
        "se": np.sqrt(np.diag(held.covariance)[effect.span]),
    }
    spread = {"term": [effect.label], "n_groups": len(effect.groups), "sd": effect.sd}
    return {"random_effects": pd.DataFrame(groups), "variances": pd.DataFrame(spread)}
