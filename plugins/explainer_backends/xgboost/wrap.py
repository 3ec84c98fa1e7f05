"""A user's own XGBoost estimator or Booster."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

import attrs
import numpy as np
import pandas as pd
import xgboost

from explainer_backends.scikit.conventions import chosen_settings
from explainer_backends.scikit.copying import Template
from explainer_backends.xgboost.categories import training_levels
from explainer_backends.xgboost.convert import base_margin, flat_trees, saved_form
from explainer_backends.xgboost.lifetimes import TIMED, WITHOUT_EVENT, timed_native
from explainer_backends.xgboost.objectives import LINK_OF, estimand, gives_classes
from explainer_backends.xgboost.unnamed import misread_levels, with_unnamed
from explainer_core import FittedModel, Lazy, NotApplicable, Registry, Rows
from explainer_core.base import CAUTION
from explainer_core.data import as_chances
from explainer_core.models import IDENTITY, SOFTMAX, Link
from explainer_core.trees import TreeEnsemble
from explainer_core.wrapping import (
    Native,
    Outputs,
    Recoding,
    Signature,
    not_fitted,
    several_targets,
    wrapped,
)


@attrs.frozen(eq=False)
class _Fit:
    """What an estimator and a bare Booster both have."""

    estimator: Any
    booster: Any
    objective: str
    classes: list[int] | None
    learner: dict[str, Any]

    @classmethod
    def of(cls, estimator: Any) -> _Fit:
        is_booster = isinstance(estimator, xgboost.Booster)
        try:
            booster = estimator if is_booster else estimator.get_booster()
            learner = json.loads(booster.save_config())["learner"]
        except AttributeError, ValueError:
            raise not_fitted(estimator) from None
        objective, sizes = learner["objective"]["name"], learner["learner_model_param"]
        if int(sizes["num_target"]) > 1:
            raise several_targets(type(estimator).__name__)
        classifies = hasattr(estimator, "predict_proba") or gives_classes(objective)
        if isinstance(estimator, xgboost.XGBRegressor) and objective.startswith("binary:"):
            classifies = False
        classes = list(range(max(2, int(sizes["num_class"])))) if classifies else None
        return cls(estimator, booster, objective, classes, learner)

    @property
    def link(self) -> Link | None:
        """None where the sum of the trees does not lead to the prediction by a link known here."""
        link = LINK_OF.get(self.objective)
        if self.classes is None:
            return IDENTITY if self.objective == "binary:logitraw" else link
        return link if link is not None and link.name in ("logit", "softmax") else None

    @property
    def base(self) -> np.ndarray:
        return base_margin({"learner": self.learner})

    @property
    def categories(self) -> list[int]:
        return [at for at, kind in enumerate(self.booster.feature_types or ()) if kind == "c"]

    @property
    def rounds(self) -> int | None:
        """After early stopping an estimator predicts with its best rounds, a Booster with all."""
        if self.estimator is self.booster or self.booster.attr("best_iteration") is None:
            return None
        return self.booster.best_iteration + 1

    def predict(self, data: Any, margin: bool, start: np.ndarray | None = None) -> np.ndarray:
        if self.estimator is self.booster:
            matrix = xgboost.DMatrix(data, base_margin=start, enable_categorical=True)
            return self.booster.predict(matrix, output_margin=margin)
        if margin or not hasattr(self.estimator, "predict_proba"):
            return self.estimator.predict(data, output_margin=margin, base_margin=start)
        return self.estimator.predict_proba(data, base_margin=start)

    def margins_from_zero(self, data: Any) -> np.ndarray:
        """Beside a base_margin the base score may be huge, and would swamp a float32 sum."""
        sums = self.predict(data, True, np.zeros(data.shape[0]))
        return sums.astype(float) + self.base

    def response(self, data: Any, start: np.ndarray | None = None) -> np.ndarray:
        if self.classes is None:
            return self.predict(data, False, start)
        # Under these two, XGBoost itself gives no chances.
        if self.objective in ("binary:logitraw", "multi:softmax"):
            return as_chances(LINK_OF[self.objective].inverse(self.predict(data, True, start)))
        return as_chances(self.predict(data, False, start))

    def template(self) -> Any:
        from sklearn.base import clone

        fresh = clone(self.estimator)
        if self.rounds is None:
            # One restored by `load_model` has forgotten even this. A forest's count is of trees.
            is_forest = isinstance(fresh, xgboost.XGBRFRegressor | xgboost.XGBRFClassifier)
            count = self.booster.num_boosted_rounds()
            return fresh if is_forest else fresh.set_params(n_estimators=count)
        # A refit has no rows to stop on, so it takes the rounds that were chosen.
        return fresh.set_params(
            n_estimators=self.rounds, early_stopping_rounds=None, callbacks=None
        )

    @property
    def missing(self) -> tuple[float, ...]:
        code: Any = getattr(self.estimator, "missing", None)
        return () if pd.isna(code) else (code,)


def describe(estimator: Any, frame: pd.DataFrame, registry: Registry) -> Signature:
    fit = _Fit.of(estimator)
    return Signature(
        columns=fit.booster.feature_names,
        n_columns=fit.booster.num_features(),
        classes=fit.classes,
        is_regressor=fit.classes is None,
        categories=fit.categories,
        missing={at: code for code in fit.missing for at in range(fit.booster.num_features())},
        absent_is_gap=True,
        settings=chosen_settings(estimator),
        estimand=estimand(fit.learner["objective"]),
        takes_event=fit.objective in TIMED,
    )


def wrap(estimator: Any, rows: Rows, registry: Registry) -> FittedModel:
    fit, schema = _Fit.of(estimator), rows.schema
    saved = Lazy(partial(saved_form, fit.booster))
    named = training_levels(saved(), schema) if fit.categories else {}
    levels, notes = with_unnamed(saved(), rows, named) if fit.categories else ({}, [])
    recoding = attrs.evolve(Recoding.of(schema, levels, strict=True), as_gaps=fit.missing)
    link = fit.link or IDENTITY
    outputs = Outputs.of(schema, fit.classes, link)
    is_one_sum = fit.link is not None and link != SOFTMAX
    margins: Callable[[Any], np.ndarray] = partial(fit.predict, margin=True)
    if schema.offsets and is_one_sum:
        margins = fit.margins_from_zero
    native = Native(
        score=outputs.after(margins if fit.link is not None else fit.response),
        link=link,
        copiers=None if estimator is fit.booster else Template(fit.template),
        respond=Outputs.of(schema, fit.classes, IDENTITY).after(fit.response),
        replaced_by_offset=outputs(fit.base)[0] if is_one_sum else None,
        takes_offset=is_one_sum,
    )
    if schema.task.is_timed:
        native = timed_native(native, fit.learner["objective"])
    elif fit.objective in TIMED:
        notes = [*notes, WITHOUT_EVENT]
    model = wrapped(
        estimator,
        rows,
        native,
        recoding if fit.booster.feature_names is None else recoding.frame,
        trees=partial(_trees, fit, saved, recoding, outputs),
        notes=notes,
    )
    if any(note.code == CAUTION for note in model.notes) or fit.link is None:
        return model
    doubts = misread_levels(model, sorted(levels.keys() - named.keys()))
    return attrs.evolve(model, notes=(*model.notes, *doubts))


def _trees(fit: _Fit, saved: Lazy[Any], recoding: Recoding, outputs: Outputs) -> TreeEnsemble:
    if fit.link is None:
        raise NotApplicable(f"Under the objective {fit.objective} its trees do not add up to it.")
    return outputs.of_trees(flat_trees(saved(), base_margin(saved()), recoding, fit.rounds))
