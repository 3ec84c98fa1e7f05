"""XGBoost's objectives: the link of each, and the targets that each can fit."""

from typing import Any

import attrs
import numpy as np
import pandas as pd

from explainer_backends.xgboost import XGBoost
from explainer_core import ExplainerError, Rows
from explainer_core.data import Roles, Schema, has_exposure
from explainer_core.linear import plain_roles
from explainer_core.models import IDENTITY, LOG, LOGIT, SOFTMAX, Link
from explainer_core.wrapping import quantile_name

_BY_LINK = {
    IDENTITY: "reg:squarederror reg:squaredlogerror reg:absoluteerror reg:pseudohubererror "
    "reg:quantileerror reg:expectileerror rank:pairwise rank:ndcg rank:map",
    LOG: "count:poisson reg:gamma reg:tweedie survival:cox survival:aft",
    LOGIT: "reg:logistic binary:logistic binary:logitraw",
    SOFTMAX: "multi:softprob multi:softmax",
}
LINK_OF: dict[str, Link] = {name: link for link, text in _BY_LINK.items() for name in text.split()}

_ESTIMANDS = {
    "survival:cox": "relative hazard",
    "survival:aft": "survival time",
    "binary:logitraw": "log-odds",
}
COX = "survival:cox"
_SHORT = {"poisson": "count:poisson", "gamma": "reg:gamma", "tweedie": "reg:tweedie"}
_USUAL = {
    "regression": "reg:squarederror",
    "binary": "binary:logistic",
    "multiclass": "multi:softprob",
}


def gives_classes(objective: str) -> bool:
    return objective.startswith(("binary:", "multi:"))


def roles(options: XGBoost, roles: Roles, frame: pd.DataFrame) -> Roles:
    """An objective settles the task, and so does an exposure: counts of 0 and 1 are counts."""
    roles = plain_roles(options, roles, frame)
    if any(given is not None for given in (roles.task, roles.positive, roles.event)):
        return roles
    if options.objective is not None:
        task = "classification" if gives_classes(options.objective) else "regression"
        return attrs.evolve(roles, task=task)
    numeric = roles.target in frame.select_dtypes("number").columns.map(str)
    is_count = numeric and has_exposure(roles.offsets)
    return attrs.evolve(roles, task="regression") if is_count else roles


def objective_for(rows: Rows, wanted: str | None) -> str:
    schema = rows.schema
    if schema.task.is_timed or wanted == COX:
        if not schema.task.is_timed or wanted not in (None, COX):
            raise ExplainerError(
                f"The objective {COX} is for a time to an event, and the only one for it. Give "
                "event, and leave the objective out."
            )
        return COX
    if schema.task.has_classes:
        _check_classes(schema, wanted)
        return _USUAL[schema.task]
    is_exposed = has_exposure(schema.offsets)
    objective = wanted or ("count:poisson" if is_exposed else _USUAL["regression"])
    objective = _SHORT.get(objective, objective)
    if gives_classes(objective) or (is_exposed and LINK_OF[objective] == IDENTITY):
        raise ExplainerError(
            f"The objective {objective} does not suit "
            f"{'an exposure' if is_exposed else 'a regression'}. Leave the objective out."
        )
    _check_range(objective, rows.target, schema.target.name)
    return objective


def _check_classes(schema: Schema, wanted: str | None) -> None:
    suitable = ("binary:", "multi:") if schema.task.has_positive_class else "multi:"
    if wanted is not None and not wanted.startswith(suitable):
        raise ExplainerError(
            f"The objective {wanted} does not suit {schema.target.name!r}, which has "
            f"{len(schema.classes)} classes. Leave the objective out."
        )
    if schema.task.is_by_class and schema.offsets:
        raise ExplainerError("An offset cannot serve more than two classes. Leave it out.")


def _check_range(objective: str, y: np.ndarray, name: str) -> None:
    if objective == "reg:gamma":
        outside, wanted = y <= 0, "above zero"
    elif objective == "reg:logistic":
        outside, wanted = (y < 0) | (y > 1), "from 0 to 1"
    else:
        outside, wanted = (y < 0) & (LINK_OF[objective] == LOG), "of at least zero"
    if outside.any():
        raise ExplainerError(
            f"The objective {objective} needs values {wanted}, and {name!r} holds "
            f"{y[outside][0]:g}. Correct the target, or choose another objective."
        )


def estimand(objective: dict[str, Any]) -> str | None:
    """From the objective's part of the saved settings."""
    name = objective["name"]
    for kind in ("quantile", "expectile"):
        if name == f"reg:{kind}error":
            shares = objective[f"{kind}_loss_param"][f"{kind}_alpha"]
            return quantile_name(round(float(shares.strip("[](), ")), 6), kind)
    return "ranking score" if name.startswith("rank:") else _ESTIMANDS.get(name)
