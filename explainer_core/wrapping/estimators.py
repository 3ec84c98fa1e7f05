"""What wrappers share: from a library's fitted object to a model."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np
import pandas as pd

from explainer_core.data.rows import Rows
from explainer_core.data.schema import Schema
from explainer_core.errors import ExplainerError, NotApplicable
from explainer_core.models.links import IDENTITY, LOG, LOGIT, Link
from explainer_core.models.model import FittedModel, Lazy
from explainer_core.parallel.openmp import safe_after_fork
from explainer_core.plugin import TREES, Capability, Wrapper
from explainer_core.plugin.registry import Registry
from explainer_core.plugin.specs import resolve
from explainer_core.trees.ensemble import TreeEnsemble
from explainer_core.wrapping.inputs import Feed, form_of, in_form
from explainer_core.wrapping.outputs import as_chances, several_targets, task_link
from explainer_core.wrapping.trial_rows import few_rows, trial_rows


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


@attrs.frozen(kw_only=True, eq=False)
class Native:
    """An estimator on its own terms, which is how a pipeline uses its last step."""

    #: From the input that the library takes to rows × our outputs, on the link scale.
    score: Callable[[Any], np.ndarray]
    link: Link = IDENTITY
    #: Makes an unfitted copy with scikit-learn's `fit`, where there can be one.
    template: Callable[[], Any] | None = None
    #: What the copy's `fit` must be told besides the rows.
    fit_settings: Mapping[str, Any] = attrs.field(factory=dict)
    #: The library's own predictions as our outputs, from its input and an offset or None. They are
    #: the witness of `score`. By default they come from `predict_proba` or `predict`.
    respond: Callable[[Any, np.ndarray | None], np.ndarray] | None = None
    #: The constant in `score` whose place an offset takes, as with XGBoost's `base_margin`.
    replaced_by_offset: np.ndarray | None = None
    takes_offset: bool = True


NATIVE: Capability[Native] = Capability("an estimator from a library")
#: From an encoded matrix to the input that the library takes.
FEED: Capability[Callable[[np.ndarray], Any]] = Capability("a way to feed its estimator")
_AS_BASE_MARGIN = (
    "The offset or exposure is passed as base_margin, which takes the place of the base score. "
    "That is right if the model was fitted with the same base_margin."
)


def spelt_as_given(names: Iterable[object], frame: pd.DataFrame) -> list[str] | None:
    """An estimator's column names as the frame has them, or None if it made them up.

    LightGBM does so for an array, and puts "_" for a space. Whatever holds it repeats that.
    """
    known, labels = list(map(str, names)), list(map(str, frame.columns))
    spelt = {label.replace(" ", "_"): label for label in labels} | dict(
        zip(labels, labels, strict=True)
    )
    made_up = known == [f"Column_{at}" for at in range(len(known))] and not spelt.keys() >= {*known}
    return None if made_up else [spelt.get(name, name) for name in known]


def quantile_name(share: float, kind: str = "quantile") -> str | None:
    """For `Signature.estimand`. The median is scored like a mean."""
    return None if share == 0.5 else f"{100 * share:g}% {kind}"


def wrapper_for(estimator: Any, registry: Registry) -> Wrapper:
    if isinstance(estimator, type):
        raise ExplainerError(
            f"{estimator.__name__} is a class. Make an estimator from it, fit that and wrap it."
        )
    for spec in sorted(registry.wrappers.values(), key=lambda spec: -spec.priority):
        if resolve(spec.accepts)(estimator):
            return spec
    raise ExplainerError(
        f"ex.wrap cannot take a {type(estimator).__name__}. Give a fitted estimator, or a function "
        "from rows to predictions."
    )


def signature_of(estimator: Any, frame: pd.DataFrame, registry: Registry) -> Signature:
    describe = resolve(wrapper_for(estimator, registry).describe)
    # Even asking a library for its settings may start its threads.
    return safe_after_fork(partial(describe, estimator, frame, registry))


def model_of(estimator: Any, rows: Rows, registry: Registry) -> FittedModel:
    """The bare model that the estimator's own wrapper makes. Wrappers may call this for a part."""
    spec = wrapper_for(estimator, registry)
    model = safe_after_fork(partial(resolve(spec.wrap), estimator, rows, registry))
    if not isinstance(model, FittedModel):
        raise ExplainerError(f"The {spec.name} wrapper must return a FittedModel.")
    label = name_of(estimator) if model.label == "model" else model.label
    return attrs.evolve(model, label=label, provenance={"backend": spec.name, **model.provenance})


def name_of(estimator: Any) -> str:
    is_function = callable(estimator) and not hasattr(estimator, "predict")
    return "function" if is_function else type(estimator).__name__


def sklearn_signature(estimator: Any, frame: pd.DataFrame, registry: Registry) -> Signature:
    """The signature that scikit-learn's conventions give. Other objects tell nothing."""
    if not hasattr(estimator, "__sklearn_tags__"):
        return Signature()
    from sklearn.base import is_regressor
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    name = type(estimator).__name__
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        raise not_fitted(estimator) from None
    names, classes = (getattr(estimator, key, None) for key in ("feature_names_in_", "classes_"))
    if classes is not None and np.ndim(classes[0]) > 0:
        raise several_targets(name)
    names = None if names is None else spelt_as_given(names, frame)
    if classes is None and hasattr(estimator, "predict_proba"):
        given = frame if names is None else frame.filter(names)
        chances = predicted_by(
            name, partial(estimator.predict_proba, in_form(few_rows(given), form_of(frame)))
        )
        classes = range(as_chances(np.asarray(chances)).shape[1])
    flags = getattr(estimator, "is_categorical_", None)
    return Signature(
        columns=names,
        n_columns=getattr(estimator, "n_features_in_", None),
        classes=None if classes is None else np.asarray(classes).tolist(),
        is_regressor=is_regressor(estimator),
        categories=() if flags is None else np.flatnonzero(flags).tolist(),
    )


def not_fitted(estimator: Any) -> ExplainerError:
    return ExplainerError(f"This {type(estimator).__name__} is not fitted. Fit it, then wrap it.")


def sklearn_feed(estimator: Any, rows: Rows) -> Feed:
    """A frame for an estimator that knows column names, and an array for one that does not."""
    form = form_of(rows.source)
    if hasattr(estimator, "feature_names_in_"):
        return Feed.of(rows, "polars" if form == "polars" else "pandas")
    has_names = all(isinstance(feature.column, str) for feature in rows.schema.features)
    nameless = has_names and hasattr(estimator, "n_features_in_")
    return Feed.of(rows, "array" if nameless else form)


def sklearn_template(estimator: Any) -> Callable[[], Any] | None:
    from sklearn.base import clone

    if not hasattr(estimator, "get_params"):
        return None
    # A frozen part would come through a refit unchanged, with all that it has learnt.
    parts = [estimator, *estimator.get_params().values()]
    frozen = any(type(part).__name__ == "FrozenEstimator" for part in parts)
    return None if frozen else partial(clone, estimator)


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
        reason = str(error).strip().split("\n")[0][:300]
        raise ExplainerError(
            f"The {name} could not predict these rows ({type(error).__name__}: {reason}). Give it "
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
    return FittedModel(
        rows=rows,
        predictor=predictor,
        link=link,
        capabilities=held,
        estimator=estimator,
        notes=notes,
    )


def _check_offsets(schema: Schema, link: Link, name: str, takes_offset: bool) -> None:
    if not takes_offset:
        raise ExplainerError(
            f"An offset cannot be added to what this {name} gives. Wrap a function that "
            "takes the offset column and predicts with it."
        )
    has_exposure = any(offset.log for offset in schema.offsets)
    if has_exposure and link not in (LOG, LOGIT):
        raise ExplainerError(
            f"An exposure needs a log link, which this {name} lacks. Wrap a function that "
            "multiplies the prediction by the exposure column instead."
        )
    if schema.task != "regression" and link != LOGIT:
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
