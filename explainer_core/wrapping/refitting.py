"""Fits a copy of a user's estimator to other rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from explainer_core.data.rows import Rows
from explainer_core.errors import NotApplicable
from explainer_core.parallel.openmp import safe_after_fork
from explainer_core.wrapping.estimators import Signature
from explainer_core.wrapping.outputs import class_codes


def fitted_copy(
    template: Callable[[], Any], inputs: Any, rows: Rows, signature: Signature, seed: int
) -> Any:
    """A fresh estimator with the same settings, fitted to `inputs` and the target of the rows."""
    y = rows.target
    if signature.classes is not None:
        levels = list(rows.schema.target.levels)
        codes = class_codes(rows.schema, signature.classes)
        for code, level in zip(codes, signature.classes, strict=True):
            levels[code] = level
        y = np.array(levels)[y.astype(np.intp)]
    try:
        fresh = template()
        unseeded = [
            name
            for name, value in fresh.get_params().items()
            if name.rpartition("__")[2] == "random_state" and value is None
        ]
        fresh.set_params(**dict.fromkeys(unseeded, seed))
        return safe_after_fork(lambda: fresh.fit(inputs, y, **_weights(fresh, rows)))
    except Exception as error:
        reason = str(error).strip().split("\n")[0][:300]
        raise NotApplicable(
            f"A copy of the estimator could not be fitted to {len(rows):,} of the rows "
            f"({type(error).__name__}: {reason})."
        ) from error


def _weights(estimator: Any, rows: Rows) -> dict[str, np.ndarray]:
    from sklearn.utils.validation import has_fit_parameter

    route = ""
    while hasattr(estimator, "steps"):
        name, estimator = estimator.steps[-1]
        route += f"{name}__"
    # An estimator that takes no weights had none in the user's own fit either.
    if rows.weights is None or not has_fit_parameter(estimator, "sample_weight"):
        return {}
    return {f"{route}sample_weight": rows.weights}
