"""A user's own lifelines fitter."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from explainer_backends.lifelines.copying import copiers
from explainer_backends.lifelines.terms import categories, strata, terms
from explainer_core import ExplainerError, FittedModel, Registry, Rows
from explainer_core.base import chunks
from explainer_core.models import CELLS_PER_BATCH
from explainer_core.plugin import ADDITIVE
from explainer_core.wrapping import (
    Feed,
    Native,
    Signature,
    from_hazard_ratios,
    from_own_curves,
    not_fitted,
    wrapped,
)

_ROLES = {
    "target": "duration_col",
    "event": "event_col",
    "weights": "weights_col",
    "group_by": "cluster_col",
}
_SETTINGS = ("formula", "penalizer", "l1_ratio")


def describe(fitter: Any, frame: pd.DataFrame, registry: Registry) -> Signature:
    _check_kind(fitter)
    used = set(strata(fitter)).union(*terms(fitter))
    columns = [str(name) for name in frame if str(name) in used]
    columns += sorted(used - {*columns})
    named = {role: getattr(fitter, key, None) for role, key in _ROLES.items()}
    settings = {key: getattr(fitter, key, None) for key in _SETTINGS}
    return Signature(
        columns=columns,
        categories=[at for at, name in enumerate(columns) if name in categories(fitter)],
        try_gaps=False,
        takes_event=True,
        needs_event=True,
        is_uncensored=named["event"] is None,
        roles={role: str(name) for role, name in named.items() if name is not None},
        settings={key: own for key, own in settings.items() if np.isscalar(own) and own},
    )


def wrap(fitter: Any, rows: Rows, registry: Registry) -> FittedModel:
    is_cox = hasattr(fitter, "predict_log_partial_hazard") and not strata(fitter)
    horizon = getattr(rows.schema.task, "horizon", 0.0)
    native = Native(
        score=partial(_log_hazard_ratios, fitter) if is_cox else partial(_chance, fitter, horizon),
        copiers=partial(copiers, fitter),
        takes_offset=False,
        curves=from_hazard_ratios if is_cox else from_own_curves,
        survive=partial(_survival, fitter),
    )
    crossed = set().union(*(term for term in terms(fitter) if len(term) > 1))
    alone = [at for at, name in enumerate(rows.schema.names) if name not in crossed]
    held: dict[Any, Any] = {ADDITIVE: alone} if is_cox else {}
    return wrapped(fitter, rows, native, Feed.of(rows, "pandas"), capabilities=held)


def _check_kind(fitter: Any) -> None:
    name = type(fitter).__name__
    if not any(kind.__name__ == "RegressionFitter" for kind in type(fitter).__mro__):
        raise ExplainerError(
            f"This {name} has no features to explain. Wrap a regression, such as CoxPHFitter."
        )
    if not hasattr(fitter, "durations") and not hasattr(fitter, "params_"):
        raise not_fitted(fitter)
    censoring = getattr(getattr(fitter, "_censoring_type", None), "value", "right")
    is_late = getattr(fitter, "entry_col", None) is not None or hasattr(fitter, "start_col")
    if is_late or censoring != "right":
        kind = "rows that enter late" if is_late else f"{censoring} censoring"
        raise ExplainerError(
            f"This {name} was fitted to {kind}, and the scores and curves here are for rows that "
            "are followed from time zero with right censoring. To explain one of its predictions "
            "as a number, wrap that method and leave y out."
        )


def _log_hazard_ratios(fitter: Any, data: pd.DataFrame) -> np.ndarray:
    return np.asarray(fitter.predict_log_partial_hazard(data), dtype=float).reshape(-1, 1)


def _chance(fitter: Any, horizon: float, data: pd.DataFrame) -> np.ndarray:
    return 1 - _survival(fitter, data, np.array([horizon]))


def _survival(fitter: Any, data: pd.DataFrame, times: np.ndarray) -> np.ndarray:
    # Aalen's additive model answers at all the times of its fit, whichever are asked for.
    count = len(getattr(fitter, "cumulative_hazards_", times))
    blocks = chunks(len(data), max(CELLS_PER_BATCH // count, 1))
    return np.concatenate([_curves(fitter, data.iloc[block], times) for block in blocks])


def _curves(fitter: Any, data: pd.DataFrame, times: np.ndarray) -> np.ndarray:
    data = data.reset_index(drop=True)
    with np.errstate(all="ignore"):
        answer = fitter.predict_survival_function(data, times=times)
    # With strata, rows come back stratum by stratum. Additive hazards may pass the bounds.
    curves = np.vstack([np.ones(len(data)), answer.reindex(columns=data.index).to_numpy(float)])
    return curves[np.searchsorted(answer.index, times, "right")].T.clip(0, 1)
