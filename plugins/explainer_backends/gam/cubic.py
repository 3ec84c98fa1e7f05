"""mgcv's cubic regression splines, whose coefficients are their values at the knots."""

from collections.abc import Sequence

import numpy as np

from explainer_backends.gam.basis import Margin
from explainer_backends.gam.splines import Splines, cardinal


def cubic(x: np.ndarray, k: int, given: Sequence[float], is_cyclic: bool) -> Margin:
    """With the k knots given, or else evenly through the distinct values and any two ends given."""
    if len(given) > 2:
        knots = np.sort(given)
    else:
        knots = np.quantile(np.unique(np.append(x, given)), np.linspace(0, 1, k))
    shift, scale = float(knots[0]), float(knots[-1] - knots[0])
    knots = (knots - shift) / scale
    splines = Splines(shift, scale, knots, cardinal(knots, is_cyclic), is_cyclic)
    null = np.ones((len(knots) - 1, 1)) if is_cyclic else np.vander(knots, 2, increasing=True)
    return Margin(splines, splines.roughness_root(), null)
