"""How much of each smooth the other terms could stand in for, as mgcv's `concurvity` gives it."""

import numpy as np
import pandas as pd

from explainer_backends.gam.layout import Layout


def concurvity(layout: Layout, X: np.ndarray, coefficients: np.ndarray) -> pd.DataFrame:
    """`among_fixed` is `observed` without random effects, or smooths that share a column."""
    cross = np.zeros((len(layout),) * 2)
    for part in layout.row_blocks(len(X)):
        cross += layout.matrix(X[part]).gram(np.ones(part.stop - part.start))
    size = np.sqrt(np.where(np.diag(cross) > 0, np.diag(cross), 1))
    cross /= np.outer(size, size)
    found = []
    for block, span in layout.placed:
        if block.smooth.is_random:
            continue  # The intercept alone mimics it fully.
        own, fitted = cross[span, span], coefficients[span] * size[span]
        is_other = np.ones(len(layout), dtype=bool)
        is_other[span] = False
        shared = _explained(cross, span, is_other)
        fixed = _explained(cross, span, is_other & _unrelated(layout, block.smooth.columns))
        whitener, theirs = _whitener(own), block.basis.to_mgcv * size[span, None]
        found.append(
            {
                "term": block.label,
                "worst": np.linalg.eigvalsh(whitener.T @ shared @ whitener).max(initial=0),
                "observed": _share(fitted @ shared @ fitted, fitted @ own @ fitted),
                "estimate": _share(np.sum(shared @ theirs * theirs), np.sum(own @ theirs * theirs)),
                "among_fixed": _share(fitted @ fixed @ fitted, fitted @ own @ fitted),
            }
        )
    return pd.DataFrame(found).assign(worst=lambda table: table["worst"].clip(0, 1))


def _unrelated(layout: Layout, columns: tuple[str, ...]) -> np.ndarray:
    mask = np.arange(len(layout)) < layout.n_fixed
    used = [(term.columns, span) for term, span in layout.parametric.spans.items()]
    for own, span in used + [(block.smooth.columns, span) for block, span in layout.placed]:
        if not set(own).isdisjoint(columns):
            mask[span] = False
    return mask


def _explained(cross: np.ndarray, span: slice, others: np.ndarray) -> np.ndarray:
    """The cross-products of a block's projection on other columns."""
    among, between = cross[np.ix_(others, others)], cross[others, span]
    # The ridge lets the others repeat each other, as an intercept and a random effect do.
    return between.T @ np.linalg.solve(among + 1e-10 * np.eye(len(among)), between)


def _whitener(cross: np.ndarray) -> np.ndarray:
    sizes, axes = np.linalg.eigh(cross)
    is_real = sizes > 1e-10 * sizes[-1]
    return axes[:, is_real] / np.sqrt(sizes[is_real])


def _share(part: float, whole: float) -> float:
    return float(np.clip(part / whole, 0, 1)) if whole > 0 else 0.0
