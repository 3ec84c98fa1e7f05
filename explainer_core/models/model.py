"""The one class of model that methods see, and the protocol for a class of the user's own."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol, runtime_checkable

import attrs
import numpy as np
import pandas as pd

from explainer_core.base.errors import ExplainerError, NotApplicable, unknown
from explainer_core.base.roles import Scale
from explainer_core.base.runner import SentOnce
from explainer_core.base.statements import Note
from explainer_core.base.words import counted, printable
from explainer_core.data.class_metrics import as_chances
from explainer_core.data.feature import Feature, UnseenLevel
from explainer_core.data.rows import Rows
from explainer_core.data.schema import Schema
from explainer_core.data.tasks import Task
from explainer_core.models.capabilities import (
    DECISION,
    ESTIMAND,
    NEW_LEVELS,
    REFIT,
    SURVIVAL,
    Capability,
    Lazy,
)
from explainer_core.models.decision import Decision
from explainer_core.models.links import IDENTITY, Link
from explainer_core.models.marks import mark_of, marked_like
from explainer_core.models.recipe import Recipe


@runtime_checkable
class Model(Protocol):
    """A model class of your own. It may also have `target`, `link` and `capabilities`."""

    @property
    def label(self) -> str: ...
    @property
    def task(self) -> str: ...
    @property
    def features(self) -> Iterable[str]: ...
    @property
    def data(self) -> pd.DataFrame: ...

    def predict(self, frame: Any) -> np.ndarray:
        """Predict raw rows: one value a row, or a column a class for a multiclass task."""


def _about_the_model(notes: Iterable[str]) -> tuple[Note, ...]:
    return tuple(note.reworded(of_model=True) for note in Note.several(notes))


@attrs.frozen(kw_only=True, eq=False, repr=False)
class FittedModel(SentOnce):
    """The model that methods see. A backend gives it rows and a predictor; the rest is optional."""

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
    notes: tuple[Note, ...] = attrs.field(default=(), converter=_about_the_model)
    #: Plain values on how it was made. A backend puts the options that it chose under "options".
    provenance: Mapping[str, Any] = attrs.field(factory=dict)
    label: str = "model"
    #: If not, a row with a gap is predicted as NaN, and the predictor never sees it.
    accepts_gaps: bool = True
    #: That of the fit, and by default of its explanations.
    seed: int = 0
    recipe: Recipe = attrs.Factory(Recipe)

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
        """Predict raw rows: one value a row, or a column a class for a multiclass task."""
        model, X = self._encoded(frame)
        values = model.evaluate(marked_like(frame, X), scale)
        return values if self.task.is_by_class else values[:, 0]

    @property
    def horizon(self) -> float | None:
        """The time by which a survival model predicts the event. None for any other."""
        return getattr(self.task, "horizon", None)

    def at(self, horizon: float) -> FittedModel:
        """The same survival model at another horizon, with no new fit."""
        return self.require(SURVIVAL, "Another horizon").moved(self, horizon)

    def survival(self, frame: Any, times: Any) -> np.ndarray:
        """Rows × times: each raw row's chance of being free of the event after each time."""
        model, X = self._encoded(frame)
        return model.require(SURVIVAL, "survival()").of_model(model, X, times)

    def _encoded(self, frame: Any) -> tuple[FittedModel, np.ndarray]:
        """The rows' matrix, and the model that knows their levels."""
        try:
            return self, self.schema.encode(frame)
        except UnseenLevel:
            if (model := self.covering(frame)) is self:
                raise
            return model, model.schema.encode(frame)

    def held[T](self, capability: Capability[T]) -> T:
        """The capability, or `NotApplicable` with nothing but the model's own reason."""
        absent = Lazy(self.recipe.checked) if capability == REFIT else NotApplicable()
        held = self.capabilities.get(capability, absent)
        if isinstance(held, NotApplicable):
            raise NotApplicable(*held.args)
        held = held() if isinstance(held, Lazy) else held
        return held if capability.convert is None else capability.convert(held)

    def predict_table(self, frame: Any) -> pd.DataFrame:
        """Predictions by name: `predicted`, and for classes a column with each one's chance."""
        values = self.predict(frame)
        index = self.schema.frame_of(frame).index
        if not self.task.has_classes:
            return pd.DataFrame({"predicted": values}, index=index)
        chances = as_chances(values) if len(values) else np.empty((0, len(self.classes)))
        wider, known = self.covering(frame), ~np.isnan(chances[:, 0])
        likeliest = np.full(len(chances), np.nan)
        outputs = chances[known, -self.schema.n_outputs :]
        likeliest[known] = decision_of(wider).of_rows(wider.schema.encode(frame)[known], outputs)
        table = pd.DataFrame(chances, index=index, columns=list(self.schema.classes))
        predicted = self.schema.target.decode(likeliest).set_axis(index)
        table.insert(0, "predicted", predicted, allow_duplicates=True)
        return table

    def evaluate(self, X: np.ndarray, scale: Scale = "response") -> np.ndarray:
        """Predict an encoded matrix, always as rows × outputs."""
        if scale not in ("response", "link"):
            raise unknown("scale", scale, ["response", "link"])
        if (mark := mark_of(X)) is not None and mark.model is self:
            return mark.evaluate(X, scale)
        X = np.asarray(X)
        n_outputs = self.schema.n_outputs
        usable = len(X) > 0 and (self.accepts_gaps or not np.isnan(X).any())
        if not usable:
            values = np.full((len(X), n_outputs), np.nan)
            complete = ~np.isnan(X).any(axis=1)
            if complete.any():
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

    def require[T](self, capability: Capability[T], subject: str = "This") -> T:
        """The capability, or `NotApplicable` to say that `subject` needs it, and why not."""
        try:
            return self.held(capability)
        except NotApplicable as refusal:
            lack = f"{subject} needs {capability.name}, which this {self.label} model lacks."
            raise NotApplicable(f"{lack} {refusal}".strip()) from None

    def get[T](self, capability: Capability[T]) -> T | None:
        """The capability, or None."""
        try:
            return self.held(capability)
        except NotApplicable:
            return None

    def covering(self, frame: Any) -> FittedModel:
        """This model with a schema that knows the levels in these rows, if it can have one."""
        wider = self.schema.including(frame)
        if wider == self.schema:
            return self
        grown = {at for at, f in enumerate(wider.features) if f != self.schema.features[at]}
        if grown <= (self.get(NEW_LEVELS) or frozenset()):
            return attrs.evolve(self, rows=attrs.evolve(self.rows, schema=wider))
        return self.recipe.widened(wider) or self


def is_link_scale(model: FittedModel, scale: Scale) -> bool:
    """Whether predictions on this scale are the model's own sums, with no link to undo."""
    return scale == "link" or model.link == IDENTITY


def prediction_name(model: FittedModel, scale: Scale = "response") -> str:
    """What a prediction is, for an axis or a sentence: "chance of Status = good"."""
    subject = model.task.subject(model.schema.target)
    if estimand := model.get(ESTIMAND):
        subject = f"{estimand} of {subject}"
    is_link = scale == "link" and model.link != IDENTITY
    return (model.link.wording if is_link else model.task.prediction_wording).format(subject)


def decision_of(model: FittedModel) -> Decision:
    """How the model gets from chances to classes."""
    return model.get(DECISION) or Decision()


def class_axis(axis: str, label: str) -> str:
    """From "chance of each Species class" to "chance of Species = setosa"."""
    return f"{axis.replace('each ', '', 1).removesuffix(' class')} = {label}"
