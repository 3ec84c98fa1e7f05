"""From a library's fitted object, on its own terms, to a model that predicts through it."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np

from explainer_core.base.errors import ExplainerError, NotApplicable, in_brief
from explainer_core.base.openmp import safe_after_fork
from explainer_core.data.rows import Rows
from explainer_core.data.schema import Schema, has_exposure
from explainer_core.models.capabilities import TREES, Capability, Lazy
from explainer_core.models.links import LOG, LOGIT, Link
from explainer_core.models.model import FittedModel
from explainer_core.trees.ensemble import TreeEnsemble
from explainer_core.wrapping.lifetimes import Survive, timed
from explainer_core.wrapping.native import FEED, NATIVE, Native
from explainer_core.wrapping.outputs import task_link
from explainer_core.wrapping.trials import trial_rows

_AS_BASE_MARGIN = (
    "The offset or exposure is passed as base_margin, which takes the place of the base score. "
    "That is right if the model was fitted with the same base_margin."
)


def name_of(estimator: Any) -> str:
    is_function = callable(estimator) and not hasattr(estimator, "predict")
    return "function" if is_function else type(estimator).__name__


@attrs.frozen(eq=False)
class _Predictor:
    name: str
    feed: Callable[[np.ndarray], Any]
    score: Callable[[Any], np.ndarray]
    schema: Schema
    #: The part of the score that is left out, as the offset stands in for it.
    replaced: np.ndarray | float

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return self.without_offset(X) + self.schema.offset(X)[:, None]

    def without_offset(self, X: np.ndarray) -> np.ndarray:
        values = predicted_by(self.name, lambda: self.score(self.feed(X)))
        if len(values) != len(X):
            raise ExplainerError(
                f"The {self.name} gave {len(values):,} predictions for {len(X):,} rows. It must "
                "give one for each row, in order."
            )
        if not np.isfinite(values).all():
            raise ExplainerError(
                f"The {self.name} gave a missing or infinite prediction. It must give a number for "
                "every row, including rows that mix values from different rows."
            )
        return values - self.replaced


def predicted_by(name: str, predict: Callable[[], Any]) -> Any:
    """What the user's own code returns, with any failure of it as our error."""
    try:
        return safe_after_fork(predict)
    except ExplainerError:
        raise
    except Exception as error:
        raise ExplainerError(
            f"The {name} could not predict these rows ({in_brief(error)}). Give it "
            "the columns, dtypes and levels that it was fitted on."
        ) from error


def wrapped(
    estimator: Any,
    rows: Rows,
    native: Native,
    feed: Callable[[np.ndarray], Any],
    *,
    trees: Callable[[], TreeEnsemble] | None = None,
    capabilities: Mapping[Capability[Any], Any] | None = None,
    notes: Sequence[str] = (),
) -> FittedModel:
    """A model that predicts through the library. `trees` is run, and checked, when first needed."""
    schema, link = rows.schema, task_link(rows.schema, native.link)
    name = name_of(estimator)
    replaced: np.ndarray | float = 0.0
    if schema.offsets:
        _check_offsets(schema, link, name, native.takes_offset)
        if native.replaced_by_offset is not None:
            replaced, notes = native.replaced_by_offset, [*notes, _AS_BASE_MARGIN]
    predictor = _Predictor(name, feed, native.score, schema, replaced)
    held: dict[Capability[Any], Any] = {NATIVE: native, FEED: feed, **(capabilities or {})}
    if trees is not None:
        held[TREES] = Lazy(partial(_checked_trees, trees, rows, predictor))
    model = FittedModel(
        rows=rows,
        predictor=predictor,
        link=link,
        capabilities=held,
        estimator=estimator,
        notes=notes,
    )
    # The last step of a pipeline has no target, and stays a score for the whole to build on.
    if native.curves is None or not schema.task.is_timed or rows.y is None:
        return model
    survive = native.survive and partial(_survival, name, feed, native.survive)
    return timed(model, native.curves(model, survive))


def _survival(
    name: str, feed: Callable[[np.ndarray], Any], survive: Survive, X: np.ndarray, times: np.ndarray
) -> np.ndarray:
    values = predicted_by(name, lambda: survive(feed(X), times))
    if values.shape != (len(X), len(times)) or not np.isfinite(values).all():
        raise ExplainerError(
            f"The {name} did not give a survival curve for every row. It must, including for rows "
            "that mix values from different rows."
        )
    return values


def _check_offsets(schema: Schema, link: Link, name: str, takes_offset: bool) -> None:
    if not takes_offset:
        raise ExplainerError(
            f"An offset cannot be added to what this {name} gives. Wrap a function that "
            "takes the offset column and predicts with it."
        )
    if has_exposure(schema.offsets) and link not in (LOG, LOGIT):
        raise ExplainerError(
            f"An exposure needs a log link, which this {name} lacks. Wrap a function that "
            "multiplies the prediction by the exposure column instead."
        )
    if schema.task.has_classes and link != LOGIT:
        raise ExplainerError(
            f"With classes, an offset is added to log-odds, which this {name} does not give. "
            "Leave the offset out."
        )


def _checked_trees(
    convert: Callable[[], TreeEnsemble], rows: Rows, predictor: _Predictor
) -> TreeEnsemble:
    try:
        trees = convert()
        trees = attrs.evolve(trees, base=trees.base - predictor.replaced)
        return trees.checked(trial_rows(rows), predictor.without_offset)
    except ExplainerError as error:
        raise NotApplicable(str(error)) from None
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        # Libraries change their private layouts, and the model still has its own predict.
        raise NotApplicable(f"Its trees are stored in a form unknown here ({error!r}).") from None
