"""What a wrapper tells the core about a library's fitted object."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from explainer_core.base.errors import ExplainerError
from explainer_core.models.capabilities import Capability
from explainer_core.models.links import IDENTITY, Link
from explainer_core.wrapping.lifetimes import CurvesOf
from explainer_core.wrapping.refitting import Copier


@attrs.frozen(kw_only=True)
class Signature:
    """What an estimator takes and gives, as far as it can tell."""

    #: The columns that it takes, in its order. None takes those given.
    columns: Sequence[str] | None = None
    n_columns: int | None = None
    #: A classifier's classes, in the order of its predictions.
    classes: Sequence[Any] | None = None
    is_regressor: bool = False
    #: The positions of the columns that it reads as categories, even if they hold numbers.
    categories: Sequence[int] = ()
    #: Whether it may be tried on gaps that the data lack, to learn if it takes them.
    try_gaps: bool = True
    #: By a column's position, the number that it reads as a gap.
    missing: Mapping[int, float] = attrs.field(factory=dict)
    #: Whether it reads the cells that a sparse matrix leaves out as gaps.
    absent_is_gap: bool = False
    #: What it predicts, if that is not the target's mean or middle: "90% quantile".
    estimand: str | None = None
    #: Columns of the table that it was fitted on and that the wrapper fills in, as a constant.
    supplied: Sequence[str] = ()
    #: The `offset` and `exposure` of its fit, as `ex.wrap` takes them, unless the user gives any.
    offsets: Mapping[str, Any] = attrs.field(factory=dict)
    #: Whether it can be read as a model of a time to an event, and whether only as that.
    takes_event: bool = False
    needs_event: bool = False
    #: Whether it predicts for one horizon, which only the user knows.
    needs_horizon: bool = False
    #: Whether its fit took every time to end in the event.
    is_uncensored: bool = False
    #: The columns that its fit had as "target", "event", "weights" and "group_by".
    roles: Mapping[str, str] = attrs.field(factory=dict)
    #: Its own settings, for the record.
    settings: Mapping[str, Any] = attrs.field(factory=dict)


@attrs.frozen(kw_only=True, eq=False)
class Native:
    """An estimator on its own terms, which is how a pipeline uses its last step."""

    #: From the input that the library takes to rows × our outputs, on the link scale.
    score: Callable[[Any], np.ndarray]
    link: Link = IDENTITY
    #: Told whether the rows have weights, lists the ways in which it may have been fitted.
    copiers: Callable[[bool], Iterable[Copier]] | None = None
    #: The library's own predictions as our outputs, from its input and an offset or None. They are
    #: the witness of `score`.
    respond: Callable[[Any, np.ndarray | None], np.ndarray] | None = None
    #: The constant in `score` whose place an offset takes, as with XGBoost's `base_margin`.
    replaced_by_offset: np.ndarray | None = None
    takes_offset: bool = True
    #: For a time to an event: how curves follow from `score`, as in `from_hazard_ratios`. Without
    #: it, a survival task takes `score` for the chance of the event by the horizon.
    curves: CurvesOf | None = None
    #: The library's own curves: from its input and rising times to rows × times.
    survive: Callable[[Any, np.ndarray], np.ndarray] | None = None


#: The `Native` of a model that `wrapped` made.
NATIVE: Capability[Native] = Capability("an estimator from a library")
#: From an encoded matrix to the input that the library takes.
FEED: Capability[Callable[[np.ndarray], Any]] = Capability("a way to feed its estimator")


def quantile_name(share: float, kind: str = "quantile") -> str | None:
    """For `Signature.estimand`. The median is scored like a mean."""
    return None if share == 0.5 else f"{100 * share:g}% {kind}"


def not_fitted(estimator: Any) -> ExplainerError:
    """The error for an estimator that has not been fitted."""
    return ExplainerError(f"This {type(estimator).__name__} is not fitted. Fit it, then wrap it.")
