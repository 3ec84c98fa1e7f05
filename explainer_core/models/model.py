"""The Model protocol and its stock implementation."""

from collections.abc import Callable, Mapping
from typing import Any, Generic, Protocol, TypeVar, runtime_checkable

import attrs
import numpy as np
import pandas as pd

from explainer_core.data.feature import Feature, UnseenLevel
from explainer_core.data.rows import Rows
from explainer_core.data.schema import Schema
from explainer_core.errors import ExplainerError, NotApplicable, unknown
from explainer_core.models.decision import DECISION, ESTIMAND, Decision
from explainer_core.models.links import IDENTITY, Link
from explainer_core.plugin import Capability, Scale, Task
from explainer_core.words import counted, printable, texts

T = TypeVar("T")


@runtime_checkable
class Model(Protocol):
    """What a method may ask of any model."""

    @property
    def label(self) -> str: ...
    @property
    def task(self) -> Task: ...
    @property
    def features(self) -> Mapping[str, Feature]: ...
    @property
    def data(self) -> pd.DataFrame: ...
    @property
    def schema(self) -> Schema: ...
    @property
    def rows(self) -> Rows: ...
    @property
    def holdout(self) -> Rows | None: ...
    @property
    def link(self) -> Link: ...
    @property
    def accepts_gaps(self) -> bool: ...
    @property
    def notes(self) -> tuple[str, ...]: ...
    @property
    def provenance(self) -> Mapping[str, Any]: ...

    def predict(self, frame: Any, scale: Scale = "response") -> np.ndarray:
        """Predict raw rows: one value a row, or a column a class for a multiclass task."""

    def evaluate(self, X: np.ndarray, scale: Scale = "response") -> np.ndarray:
        """Predict an encoded matrix, always as rows × outputs."""

    def require(self, capability: Capability[T]) -> T:
        """The capability, or `NotApplicable` with the reason why not."""

    def get(self, capability: Capability[T]) -> T | None:
        """The capability, or None."""

    def covering(self, frame: Any) -> "Model":
        """This model with a schema that knows the levels in these rows, if it can have one."""


class Lazy(Generic[T]):
    """A capability or an estimator that is built when first asked for.

    `build` may raise `NotApplicable` to say why the model turns out to lack it.
    """

    def __init__(self, build: Callable[[], T]) -> None:
        self._build = build
        self._outcome: list[T | NotApplicable] = []

    def __call__(self) -> T:
        if not self._outcome:
            try:
                self._outcome.append(self._build())
            except NotApplicable as refusal:
                self._outcome.append(refusal)
        if isinstance(outcome := self._outcome[0], NotApplicable):
            raise NotApplicable(*outcome.args)
        return outcome


@attrs.frozen(kw_only=True, eq=False, repr=False)
class FittedModel:
    """The stock model. A backend gives it rows and a predictor; the rest is optional."""

    rows: Rows
    #: From an encoded matrix to predictions on the link scale, any offset included.
    predictor: Callable[[np.ndarray], np.ndarray]
    link: Link = IDENTITY
    #: Each value is the thing itself, a `Lazy`, or a `NotApplicable` that says why it is absent.
    capabilities: Mapping[Capability[Any], Any] = attrs.field(factory=dict)
    #: Rows that had no part in the fit.
    holdout: Rows | None = None
    #: The underlying library's object, or a `Lazy` of it.
    _estimator: Any = None
    notes: tuple[str, ...] = attrs.field(default=(), converter=texts)
    #: Plain values on how it was made. A backend puts the options that it chose under "options".
    provenance: Mapping[str, Any] = attrs.field(factory=dict)
    label: str = "model"
    #: If not, a row with a gap is predicted as NaN, and the predictor never sees it.
    accepts_gaps: bool = True
    #: Builds the model again on a schema with more levels. Only a wrapped estimator can.
    widen: Callable[[Schema], "FittedModel"] | None = None

    def __repr__(self) -> str:
        return printable(
            f"<{self.label}: {self.task} model of {self.schema.target.name}, "
            f"{counted(len(self.rows), 'row')}, {counted(len(self.features), 'feature')}>"
        )

    @property
    def schema(self) -> Schema:
        return self.rows.schema

    @property
    def task(self) -> Task:
        return self.schema.task

    @property
    def features(self) -> Mapping[str, Feature]:
        return {feature.name: feature for feature in self.schema.features}

    @property
    def classes(self) -> tuple[Any, ...]:
        """The classes in the order of the predictions. A binary task has the positive one last."""
        return self.schema.target.levels

    @property
    def data(self) -> pd.DataFrame:
        return self.rows.frame

    @property
    def estimator(self) -> Any:
        return self._estimator() if isinstance(self._estimator, Lazy) else self._estimator

    def predict(self, frame: Any, scale: Scale = "response") -> np.ndarray:
        try:
            values = self.evaluate(self.schema.encode(frame), scale)
        except UnseenLevel:
            if self.widen is None:
                raise
            wider = self.covering(frame)
            values = wider.evaluate(wider.schema.encode(frame), scale)
        return values if self.task == "multiclass" else values[:, 0]

    def predict_table(self, frame: Any) -> pd.DataFrame:
        """Predictions by name: `predicted`, and for classes a column with each one's chance."""
        values = self.predict(frame)
        index = self.schema.frame_of(frame).index
        if self.task == "regression":
            return pd.DataFrame({"predicted": values}, index=index)
        chances = values if values.ndim == 2 else np.column_stack([1 - values, values])
        wider, known = self.covering(frame), ~np.isnan(chances[:, 0])
        likeliest = np.full(len(chances), np.nan)
        outputs = chances[known, -self.schema.n_outputs :]
        likeliest[known] = decision_of(wider).of_rows(wider.schema.encode(frame)[known], outputs)
        table = pd.DataFrame(chances, index=index, columns=list(self.schema.classes))
        predicted = self.schema.target.decode(likeliest).set_axis(index)
        table.insert(0, "predicted", predicted, allow_duplicates=True)
        return table

    def evaluate(self, X: np.ndarray, scale: Scale = "response") -> np.ndarray:
        if scale not in ("response", "link"):
            raise unknown("scale", scale, ["response", "link"])
        n_outputs = self.schema.n_outputs
        usable = len(X) > 0 and (self.accepts_gaps or not np.isnan(X).any())
        if not usable:
            values = np.full((len(X), n_outputs), np.nan)
            if (complete := ~np.isnan(X).any(axis=1)).any():
                values[complete] = self.evaluate(X[complete], scale)
            return values
        values = np.asarray(self.predictor(X), dtype=float)
        if values.size != len(X) * n_outputs:
            raise ExplainerError(
                f"The {self.label} model gave predictions of shape {values.shape} for {len(X):,} "
                f"rows, and a {self.task} task needs {n_outputs} for each row."
            )
        values = values.reshape(len(X), n_outputs)
        return values if scale == "link" else self.link.inverse(values)

    def require(self, capability: Capability[T]) -> T:
        held = self.capabilities.get(capability, NotApplicable())
        try:
            if isinstance(held, NotApplicable):
                raise NotApplicable(*held.args)
            return held() if isinstance(held, Lazy) else held
        except NotApplicable as refusal:
            reason = f"This needs {capability.name}, which this {self.label} model lacks. {refusal}"
            raise NotApplicable(reason.strip()) from None

    def get(self, capability: Capability[T]) -> T | None:
        try:
            return self.require(capability)
        except NotApplicable:
            return None

    def covering(self, frame: Any) -> "FittedModel":
        if self.widen is None or (wider := self.schema.including(frame)) == self.schema:
            return self
        return self.widen(wider)


def is_link_scale(model: Model, scale: Scale) -> bool:
    """Whether predictions on this scale are the model's own sums, with no link to undo."""
    return scale == "link" or model.link == IDENTITY


def prediction_name(model: Model, scale: Scale = "response") -> str:
    """What a prediction is, for an axis or a sentence: "chance of Status = good"."""
    target = model.schema.target.name
    if model.task == "binary":
        target = f"{target} = {model.schema.classes[-1]}"
    elif model.task == "multiclass":
        target = f"each {target} class"
    elif estimand := model.get(ESTIMAND):
        target = f"{estimand} of {target}"
    if scale == "link" and model.link != IDENTITY:
        return model.link.wording.format(target)
    return f"predicted {target}" if model.task == "regression" else f"chance of {target}"


def decision_of(model: Model) -> Decision:
    return model.get(DECISION) or Decision()


def class_axis(axis: str, label: str) -> str:
    """From "chance of each Species class" to "chance of Species = setosa"."""
    return f"{axis.replace('each ', '', 1).removesuffix(' class')} = {label}"
