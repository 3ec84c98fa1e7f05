"""Finds the times and the events of a wrapped survival model, however they are given."""

from typing import Any

import attrs
import numpy as np
import pandas as pd

from explainer_core.base.errors import ExplainerError
from explainer_core.base.words import listing
from explainer_core.data.feature import Feature
from explainer_core.data.frames import with_text_labels
from explainer_core.data.preparation import Roles, timed_target
from explainer_core.data.settings import with_column
from explainer_core.data.survival.task import Survival
from explainer_core.wrapping.native import Signature

_HOW = "Give the times as y, and as event a column or values that say whether the event came."


def is_paired(y: Any) -> bool:
    """Whether it is a structured array of events and times, as scikit-survival has its y."""
    kind = getattr(y, "dtype", None)
    return len(getattr(kind, "names", None) or ()) == 2 and y.dtype[0].kind == "b"


def unpaired(y: Any) -> tuple[pd.Series, pd.Series]:
    """Its times, and its events as the 0 and 1 that most tables have."""
    event, time = (pd.Series(np.asarray(y[name]), name=name) for name in y.dtype.names)
    return time, event.astype(np.int64)


def with_outcome(frame: pd.DataFrame, y: Any, event: Any) -> tuple[pd.DataFrame, Any, Any]:
    """The frame, and the names of the target and the event."""
    if is_paired(y):
        if event is not None:
            raise ExplainerError("y holds the events already. Leave event out.")
        # The array has no index, so it goes by position.
        y, event = (
            own.set_axis(frame.index) if len(y) == len(frame) else own for own in unpaired(y)
        )
    elif event is not None and np.ndim(y) == 1 and getattr(y, "name", None) is None:
        y = y.rename("time") if isinstance(y, pd.Series) else _named(y, frame, "time")
    frame, target = with_column(frame, y, "target", is_fitted=True)
    frame, event = with_column(frame, event, "event")
    return frame, target, event


def _named(values: Any, frame: pd.DataFrame, name: str) -> Any:
    fits = len(values) == len(frame)
    return pd.Series(np.asarray(values), frame.index, name=name) if fits else values


def as_fitted(
    frame: pd.DataFrame, roles: Roles, signature: Signature, name: str
) -> tuple[pd.DataFrame, Roles]:
    """With the roles that the estimator remembers, once they are known to suit it."""
    present = set(map(str, frame.columns))
    known: dict[str, Any] = {
        role: column
        for role, column in signature.roles.items()
        if column in present and getattr(roles, role) is None
    }
    roles = attrs.evolve(roles, **known)
    if roles.event is None and roles.target is not None and signature.is_uncensored:
        frame, event = with_column(frame, np.ones(len(frame), dtype=np.int64), "event")
        roles = attrs.evolve(roles, event=event)
    if roles.event is None:
        if signature.needs_event or roles.task == Survival.name:
            wanted = [repr(signature.roles[r]) for r in ("target", "event") if r in signature.roles]
            how = f"Keep {listing(wanted)} in X." if wanted else _HOW
            raise ExplainerError(
                f"This {name} is to predict a time to an event, so it needs each row's time and "
                f"event. {how}"
            )
        return frame, roles
    if not signature.takes_event:
        raise ExplainerError(
            f"This {name} is no survival model of a kind known here. Leave event out, or wrap a "
            "function that gives each row's chance of the event by a horizon."
        )
    if roles.target is None:
        raise ExplainerError(f"An event needs its time. {_HOW}")
    if signature.needs_horizon and roles.horizon is None:
        raise ExplainerError(
            f"Give horizon, the time by which the {name} gives the chance of the event."
        )
    values = with_text_labels(frame)[roles.event].dropna()
    is_own = roles.event == signature.roles.get("event") and values.dtype.kind in "biuf"
    if roles.positive is None and is_own:
        # Its fit took every value but zero for the event, whatever the column is called.
        roles = attrs.evolve(roles, positive=sorted(values[values != 0].unique().tolist()) or None)
    return frame, roles


def timed_task(frame: pd.DataFrame, roles: Roles) -> tuple[Feature, Survival] | None:
    """The target and the task, if the roles name an event."""
    if roles.event is None and roles.horizon is None:
        return None
    frame = with_text_labels(frame)
    keep = frame.filter([roles.target, roles.event]).notna().all(axis=1).to_numpy()
    if (timed := timed_target(frame, roles.target or "", roles, keep)) is None:
        return None
    target, task = timed
    return target, task.on(frame[keep], target, roles.horizon, [])
