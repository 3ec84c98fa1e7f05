"""What rows that belong together add to a GAM's covariance."""

import numpy as np

from explainer_backends.gam.layout import Layout
from explainer_backends.gam.summary import Posterior
from explainer_core import Rows
from explainer_core.linear import Family, Jackknife


def jackknife_of(rows: Rows, layout: Layout) -> Jackknife | None:
    """None also where a random intercept for those very units allows for them already."""
    if (jackknife := Jackknife.of(rows.validation)) is None:
        return None
    for block in layout.blocks:
        if block.smooth.is_random:
            places, values = block.basis.functions.entries(*block.arguments(rows.X))
            is_intercept = (values * block.factor(rows.X) == 1).all()
            units = jackknife.units
            if is_intercept and _is_within(places, units) and _is_within(units, places):
                return None
    return jackknife


def excess_covariance(
    jackknife: Jackknife, rows: Rows, layout: Layout, family: Family, fit: Posterior, mu: np.ndarray
) -> np.ndarray:
    """Random effects may be thousands, so they move only as far as the other terms move them."""
    assert fit.penalty is not None
    fixed, penalty = slice(layout.n_fixed), fit.penalty.copy()
    root = jackknife.root_of(fit.spread[fixed, fixed])
    root = np.vstack([root, np.linalg.solve(root, fit.spread[fixed, layout.n_fixed :]).T])
    scores, expected, _ = family.derivatives(rows.target, mu)
    for block, span in layout.placed:
        if block.smooth.is_random:
            places, values = block.basis.functions.entries(*block.arguments(rows.X))
            if _is_within(places, jackknife.units):
                # These effects leave with their unit, so they count as its noise.
                effects = fit.coefficients[span][places] * values * block.factor(rows.X)
                scores, penalty[span] = scores + expected.value * effects, 0

    def whitened(at: np.ndarray) -> np.ndarray:
        matrix = layout.matrix(rows.X[at])
        random = (root[span][places] * values[:, None] for span, places, values in matrix.sparse)
        return sum(random, matrix.dense @ root[fixed])

    each = rows.case_weights * scores, rows.case_weights * expected.value
    return root @ jackknife.excess(whitened, *each, fit.scale, (root.T * penalty) @ root) @ root.T


def _is_within(inner: np.ndarray, outer: np.ndarray) -> bool:
    """Whether rows with the same number in `inner` have the same in `outer`."""
    home = np.zeros(inner.max() + 1, dtype=outer.dtype)
    home[inner] = outer
    return bool((home[inner] == outer).all())
