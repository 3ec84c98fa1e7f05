"""A Pipeline: its last step is wrapped like any estimator, and put behind the other steps."""

from collections.abc import Callable
from functools import partial
from typing import Any

import attrs
import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from explainer_backends.scikit.conventions import (
    OwnPredictions,
    chosen_settings,
    sklearn_feed,
    sklearn_signature,
)
from explainer_backends.scikit.copying import Template
from explainer_backends.sklearn import generic
from explainer_backends.sklearn.settings import gap_codes, inner_signature
from explainer_backends.sklearn.steps import UNKNOWN, Steps, encoded_columns
from explainer_core import (
    ExplainerError,
    Findings,
    FittedModel,
    Lazy,
    NotApplicable,
    Registry,
    Rows,
)
from explainer_core.models import IDENTITY
from explainer_core.plugin import ADDITIVE, COEFFICIENTS, OUT_OF_BAG, OWN_SHAP, TREES, Capability
from explainer_core.trees import Inputs, TreeEnsemble
from explainer_core.wrapping import (
    NATIVE,
    Native,
    Signature,
    agree,
    complete_rows,
    model_of,
    signature_of,
    trial_rows,
    wrapped,
)

#: The most cells that the steps may make from the user's rows, to show that they were fitted on.
_MAX_REPLAYED_CELLS = 50_000_000
_IN_STEPS_UNITS = (
    "Each is for one unit of what the pipeline's steps make: after StandardScaler, that is one "
    "standard deviation."
)


def describe(pipeline: Any, frame: pd.DataFrame, registry: Registry) -> Signature:
    if not hasattr(pipeline[-1], "predict"):
        raise ExplainerError(
            "This Pipeline only transforms. End it with a regressor or classifier."
        )
    if not (transformers := _transformers(pipeline)):
        last = signature_of(pipeline[-1], frame, registry)
        return attrs.evolve(last, settings=chosen_settings(pipeline))
    names = getattr(transformers[0], "feature_names_in_", None)
    count = getattr(transformers[0], "n_features_in_", None)
    last = inner_signature(pipeline[-1], frame.iloc[:0], registry)
    columns = frame.filter(names) if names is not None else frame
    return attrs.evolve(
        sklearn_signature(pipeline, frame, registry),
        columns=None if names is None else list(names),
        n_columns=count,
        categories=encoded_columns(transformers),
        # Steps may treat a true gap and its code differently, so a column with both keeps both.
        missing={
            at: code
            for at, code in gap_codes(transformers, last, count or 0).items()
            if columns.shape[1] == count and not columns.iloc[:, at].hasnans
        },
        estimand=last.estimand,
        takes_event=last.takes_event,
        needs_event=last.needs_event,
        needs_horizon=last.needs_horizon,
    )


def wrap(pipeline: Any, rows: Rows, registry: Registry) -> FittedModel:
    final = pipeline[-1]
    if not (transformers := _transformers(pipeline)):
        model = model_of(final, rows, registry)
        capabilities = dict(model.capabilities)
        if last := model.get(NATIVE):
            capabilities[NATIVE] = _behind(pipeline, last)
        return attrs.evolve(model, estimator=pipeline, capabilities=capabilities)
    steps = Steps(transformers, sklearn_feed(transformers[0], rows))
    try:
        return _composed(_Parts(pipeline, steps, rows, registry))
    except NotApplicable as refusal:
        if rows.schema.task.is_timed:
            raise ExplainerError(
                f"This Pipeline cannot be read as a survival model. {refusal} Wrap a function that "
                "gives each row's chance of the event by a horizon."
            ) from None
        model = generic.wrap(pipeline, rows, registry)
        reason = NotApplicable(*refusal.args)
        return attrs.evolve(
            model, capabilities={**model.capabilities, TREES: reason, OUT_OF_BAG: reason}
        )


def _transformers(pipeline: Any) -> list[Any]:
    """The steps that take part in a prediction, which "passthrough" and samplers do not."""
    return [step for _, step in pipeline.steps[:-1] if hasattr(step, "transform")]


@attrs.frozen(eq=False)
class _Parts:
    pipeline: Any
    steps: Steps
    rows: Rows
    registry: Registry

    def last_step(self, X: np.ndarray) -> FittedModel:
        """The last step as a model of its own, on what the other steps make of these rows."""
        final = self.pipeline[-1]
        inner = self.steps.inner_rows(final, self.rows.schema, X, self.registry)
        return model_of(final, inner, self.registry)

    def traced(self, capability: Capability[Any]) -> tuple[FittedModel, Any, np.ndarray]:
        """The last step, its capability, and the feature behind each of its inputs."""
        X = trial_rows(self.rows, 1_000)
        inner = self.last_step(X)
        held = inner.held(capability)
        return inner, held, self.steps.sources(inner.schema, self.rows.schema, X)

    def trees(self) -> TreeEnsemble:
        inner, trees, source = self.traced(TREES)
        read = trees.nodes["feature"]
        if (source[read[read >= 0]] == UNKNOWN).any():
            raise NotApplicable(
                "Its trees read an input that is constant on these rows and cannot be traced to a "
                "feature. Wrap it with the rows that it was fitted on."
            )
        return trees.after(partial(self.steps.encoded, inner.schema), source.clip(0))

    def additive(self) -> frozenset[int]:
        try:
            inner, additive, _ = self.traced(ADDITIVE)
        except ExplainerError as error:
            raise NotApplicable(str(error)) from None
        is_sum = len(additive) == len(inner.features)
        return frozenset(range(len(self.rows.schema.features)) if is_sum else ())

    def coefficients(self) -> Callable[[float], Findings]:
        """Those of the last step, under the names that the other steps give its inputs."""
        rows, final = self.rows, self.pipeline[-1]
        inner = self.steps.inner_rows(final, rows.schema, complete_rows(rows), self.registry)
        settings = self.pipeline.get_params().values()
        # Intervals do not hold for terms that were picked for how well they fit.
        has_picked = any(hasattr(part, "get_support") for part in settings)
        if not has_picked and len(rows) * inner.X.shape[1] <= _MAX_REPLAYED_CELLS:
            inner = self.steps.inner_rows(final, rows.schema, rows.X, self.registry)
            schema = attrs.evolve(inner.schema, group_by=rows.schema.group_by)
            inner = attrs.evolve(
                inner, schema=schema, y=rows.y, weights=rows.weights, groups=rows.groups
            )
        own = model_of(final, inner, self.registry).held(COEFFICIENTS)
        names = self.steps.term_names(inner.schema, rows.schema, trial_rows(rows))
        return partial(_renamed, own, dict(zip(inner.schema.names, names, strict=True)))

    def own_shap(self) -> Callable[[np.ndarray], np.ndarray]:
        inner, own, source = self.traced(OWN_SHAP)
        count = len(self.rows.schema.features)
        folding = np.eye(count + 1)[np.append(source.clip(0), count)]
        return partial(_folded, own, partial(self.steps.encoded, inner.schema), folding)

    def out_of_bag(self, trees: Callable[[], TreeEnsemble]) -> np.ndarray:
        rows = self.rows
        if len(rows) * len(trees().source) > _MAX_REPLAYED_CELLS:
            raise NotApplicable("Its steps make too large a table to check against its trees.")
        final = self.pipeline[-1]
        inner = self.steps.inner_rows(final, rows.schema, rows.X, self.registry)
        inner = attrs.evolve(inner, y=rows.y, weights=rows.weights)
        try:
            return model_of(final, inner, self.registry).held(OUT_OF_BAG)
        except NotApplicable as refusal:
            raise NotApplicable(
                f"{refusal} A step that treats the training rows in its own way, as target "
                "encoding does, rules them out too."
            ) from None


def _composed(parts: _Parts) -> FittedModel:
    pipeline, steps, rows = parts.pipeline, parts.steps, parts.rows
    trial = complete_rows(rows)
    inner = parts.last_step(trial)
    last = inner.require(NATIVE)
    native = attrs.evolve(
        _behind(pipeline, last),
        score=partial(_through, steps, last.score),
        respond=OwnPredictions.of(pipeline, rows.schema, last.link)
        if last.respond is None or isinstance(last.respond, OwnPredictions)
        else partial(_through, steps, last.respond),
        survive=last.survive and partial(_through, steps, last.survive),
    )
    trees = parts.trees if TREES in inner.capabilities else None
    model = wrapped(pipeline, rows, native, steps.feed, trees=trees, notes=inner.notes)
    if type(pipeline) is not Pipeline:
        own = generic.wrap(pipeline, rows, parts.registry)
        if not agree(model.evaluate(trial), own.evaluate(trial)):
            raise NotApplicable("It predicts in a way of its own, not step by step.")
    capabilities = dict(model.capabilities)
    if OUT_OF_BAG in inner.capabilities and trees:
        capabilities[OUT_OF_BAG] = Lazy(partial(parts.out_of_bag, capabilities[TREES]))
    # A score may add up where the chances made from it do not.
    if ADDITIVE in inner.capabilities and not (last.curves and model.link == IDENTITY):
        capabilities[ADDITIVE] = Lazy(parts.additive)
    if COEFFICIENTS in inner.capabilities:
        capabilities[COEFFICIENTS] = Lazy(parts.coefficients)
    if OWN_SHAP in inner.capabilities:
        capabilities[OWN_SHAP] = Lazy(parts.own_shap)
    return attrs.evolve(model, capabilities=capabilities, label=inner.label)


def _renamed(own: Callable[[float], Findings], names: dict[str, str], level: float) -> Findings:
    found = own(level)
    return attrs.evolve(
        found,
        table=found.table.assign(term=[names.get(term, term) for term in found.table["term"]]),
        sentences=[*found.sentences, _IN_STEPS_UNITS],
    )


def _folded(own: Inputs, encoded: Inputs, folding: np.ndarray, X: np.ndarray) -> np.ndarray:
    return np.einsum("rik,if->rfk", own(encoded(X)), folding)


def _through(steps: Steps, last: Callable[..., np.ndarray], data: Any, *more: Any) -> np.ndarray:
    return last(steps.apply(data), *more)


def _behind(pipeline: Any, last: Native) -> Native:
    """The last step's terms, with refits that go through every step, samplers included."""
    own, name = last.copiers, pipeline.steps[-1][0]
    if not isinstance(own, Template) or Template.of(pipeline) is None:
        return attrs.evolve(last, copiers=None)
    settings = {f"{name}__{key}": value for key, value in own.fit_settings.items()}
    make = partial(_template, pipeline, own.make)
    return attrs.evolve(last, copiers=attrs.evolve(own, make=make, fit_settings=settings))


def _template(pipeline: Any, last: Any) -> Any:
    from sklearn.base import clone

    return clone(pipeline).set_params(**{pipeline.steps[-1][0]: last()})
