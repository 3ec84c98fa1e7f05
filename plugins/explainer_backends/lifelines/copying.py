"""Fits fresh copies of a lifelines fitter."""

import copy
import inspect
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from explainer_backends.lifelines.terms import designs
from explainer_core.data import FollowUp
from explainer_core.wrapping import Copier, CopyJob

_TIME, _EVENT, _WEIGHT = "__time__", "__event__", "__weight__"


def copiers(fitter: Any, has_weights: bool) -> Iterator[Copier]:
    uses_weights = has_weights and getattr(fitter, "weights_col", None) is not None
    yield Copier(partial(_fitted, fitter, uses_weights), uses_weights)


def _fitted(fitter: Any, uses_weights: bool, job: CopyJob) -> Any:
    seen = FollowUp.of(job.labels)
    table = job.data.assign(**{_TIME: seen.times, _EVENT: seen.events})
    settings = _design_settings(fitter, job.data)
    if uses_weights:
        table[_WEIGHT], settings["weights_col"] = job.weights, _WEIGHT
    # It has no way to make an unfitted copy. A fit replaces all that the one before left.
    return copy.deepcopy(fitter).fit(table, _TIME, _EVENT, **settings)


def _design_settings(fitter: Any, data: Any) -> dict[str, Any]:
    """The keywords of `fit` that give it the same terms."""
    keywords = inspect.signature(fitter.fit).parameters
    own = {
        parameter: design if isinstance(design, list) else _formula(design)
        for parameter, design in designs(fitter).items()
    }
    if "regressors" in keywords:
        return {"regressors": own}
    if "ancillary" not in keywords:
        return {"formula": getattr(fitter, "formula", None)}
    main, other = own[fitter._primary_parameter_name], own[fitter._ancillary_parameter_name]
    if isinstance(main, list):
        main = " + ".join(f"`{name}`" for name in main)
    return {"formula": main, "ancillary": data[other] if isinstance(other, list) else other}


def _formula(design: Any) -> str:
    """As text, so that a spline's knots are placed afresh. Names need their backticks back."""

    def written(factor: Any) -> str:
        is_column = factor.eval_method.value == "lookup" and not re.fullmatch(r"\w+", factor.expr)
        return f"`{factor.expr}`" if is_column else factor.expr

    return " + ".join(["0", *(":".join(map(written, term.factors)) for term in design.formula)])
