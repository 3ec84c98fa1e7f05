"""A user's own CatBoost model."""

from functools import partial
from typing import Any

import attrs
import catboost
import numpy as np
import pandas as pd

from explainer_backends.catboost.convert import flat_trees
from explainer_backends.scikit.copying import Template
from explainer_core import ExplainerError, FittedModel, Registry, Rows
from explainer_core.base import thread_count
from explainer_core.data import as_chances, label_of
from explainer_core.models import IDENTITY, LOG, LOGIT, SOFTMAX, Link
from explainer_core.plugin import OWN_SHAP
from explainer_core.trees import TreeEnsemble
from explainer_core.wrapping import (
    Native,
    Outputs,
    Recoding,
    Signature,
    not_fitted,
    predicted_by,
    quantile_name,
    wrapped,
)

_AIMS = {"Cox": "log hazard ratio", "SurvivalAft": "log survival time"}
_RANKING = ("Yeti", "Pair", "Query", "Lambda", "Stochastic", "Group")
#: What says how long, how loudly and where a fit runs, under each of its names.
_NOT_COPIED = (
    *("iterations", "n_estimators", "num_boost_round", "num_trees", "learning_rate", "eta"),
    *("early_stopping_rounds", "od_type", "od_wait", "od_pval", "use_best_model"),
    *("verbose", "verbose_eval", "silent", "logging_level", "save_snapshot", "thread_count"),
)


def describe(estimator: Any, frame: pd.DataFrame, registry: Registry) -> Signature:
    if not estimator.is_fitted():
        raise not_fitted(estimator)
    names, classes = list(estimator.feature_names_), _classes(estimator)
    is_unnamed = names == [str(at) for at in range(len(names))]
    settings = estimator.get_params().items()
    return Signature(
        columns=None if is_unnamed else names,
        n_columns=len(names),
        classes=classes,
        is_regressor=classes is None,
        categories=_categories(estimator),
        estimand=_estimand(estimator),
        settings={name: own for name, own in settings if type(own) in (bool, int, float, str)},
    )


def wrap(estimator: Any, rows: Rows, registry: Registry) -> FittedModel:
    classes, link = _classes(estimator), _link(estimator)
    feed, outputs = _Feed.of(estimator, rows), Outputs.of(rows.schema, classes, link or IDENTITY)
    response = partial(_response, estimator)
    native = Native(
        score=outputs.after(response if link is None else partial(_raw, estimator)),
        link=link or IDENTITY,
        copiers=Template(partial(_template, estimator)),
        respond=Outputs.of(rows.schema, classes, IDENTITY).after(response),
        takes_offset=link not in (None, SOFTMAX),
    )
    if link is None:
        return wrapped(estimator, rows, native, feed)
    held: dict[Any, Any] = {}
    # For other trees, CatBoost's SHAP values need not add up to its predictions.
    if estimator.get_all_params().get("grow_policy", "SymmetricTree") == "SymmetricTree":
        held[OWN_SHAP] = partial(_own_shap, estimator, feed, outputs)
    trees = partial(_trees, estimator, feed, outputs)
    return wrapped(estimator, rows, native, feed, trees=trees, capabilities=held)


def _loss(model: Any) -> tuple[str, dict[str, str]]:
    """Its name and its settings, from "Quantile:alpha=0.9"."""
    name, _, settings = model.get_all_params().get("loss_function", "").partition(":")
    return name, dict(part.partition("=")[::2] for part in settings.split(";"))


def _classes(model: Any) -> list[Any] | None:
    if len(model.classes_):
        return np.asarray(model.classes_).tolist()
    return [0, 1] if _loss(model)[0] in ("Logloss", "CrossEntropy") else None


def _link(model: Any) -> Link | None:
    """None where its chances do not follow from its scores by a link known here."""
    if _classes(model) is None:
        return LOG if _loss(model)[0] in ("Poisson", "Tweedie") else IDENTITY
    return {"MultiClass": SOFTMAX, "MultiClassOneVsAll": None}.get(_loss(model)[0], LOGIT)


def _estimand(model: Any) -> str | None:
    name, settings = _loss(model)
    if name in ("Quantile", "Expectile"):
        return quantile_name(float(settings.get("alpha", 0.5)), name.lower())
    return "ranking score" if name.startswith(_RANKING) else _AIMS.get(name)


def _categories(model: Any) -> list[int]:
    return sorted([*model.get_cat_feature_indices(), *model.get_text_feature_indices()])


@attrs.frozen(eq=False)
class _Feed:
    """From an encoded matrix to a frame. CatBoost knows a level by its text alone."""

    recoding: Recoding
    names: list[str]
    texts: list[int]

    @classmethod
    def of(cls, model: Any, rows: Rows) -> _Feed:
        features = rows.schema.features
        levels = {
            at: features[at].levels or pd.Series(rows.X[:, at]).dropna().unique()
            for at in _categories(model)
        }
        recoding = Recoding.of(rows.schema, levels, strict=True)
        return cls(recoding, list(model.feature_names_), model.get_text_feature_indices())

    def __call__(self, X: np.ndarray) -> pd.DataFrame:
        return self.frame(self.codes(X))

    def codes(self, X: np.ndarray) -> np.ndarray:
        Z = self.recoding(X)
        for at in self.recoding.categories:
            if np.isnan(Z[:, at]).any():
                raise ExplainerError(
                    f"CatBoost takes no gap in the category {self.recoding.features[at].name!r}. "
                    "Fill it as for the fit."
                )
        return Z

    def frame(self, Z: np.ndarray) -> pd.DataFrame:
        frame = pd.DataFrame(Z.astype(np.float32), columns=self.names)
        for at, levels in self.recoding.categories.items():
            # It reads true and false as 1 and 0.
            labels = pd.Index(map(label_of, levels * 1 if levels.dtype == bool else levels), object)
            column = pd.Categorical.from_codes(Z[:, at].astype(np.intp), labels)
            frame.isetitem(at, column.astype(object) if at in self.texts else column)
        return frame

    def every_level(self) -> pd.DataFrame:
        """Row n has level n of each category that has so many."""
        sizes = {at: len(levels) for at, levels in self.recoding.categories.items()}
        Z = np.zeros((max(sizes.values()), len(self.names)))
        Z[:, list(sizes)] = np.arange(len(Z))[:, None] % list(sizes.values())
        return self.frame(Z)


def _pool(model: Any, data: Any, start: np.ndarray | None = None) -> Any:
    return catboost.Pool(
        data,
        cat_features=model.get_cat_feature_indices(),
        text_features=model.get_text_feature_indices(),
        baseline=start,
        thread_count=thread_count(),
    )


def _raw(model: Any, data: Any, kind: str = "RawFormulaVal", start: Any = None) -> np.ndarray:
    # A ranker's own predict lacks the choice of scale.
    pool = _pool(model, data, start)
    return catboost.CatBoost.predict(model, pool, kind, thread_count=thread_count())


def _response(model: Any, data: Any, start: np.ndarray | None = None) -> np.ndarray:
    if _classes(model) is None:
        return _raw(model, data, "Exponent" if _link(model) == LOG else "RawFormulaVal", start)
    # One class against all gives chances that need not add up to one.
    chances = as_chances(_raw(model, data, "Probability", start))
    return chances / chances.sum(axis=1, keepdims=True)


def _trees(model: Any, feed: _Feed, outputs: Outputs) -> TreeEnsemble:
    def probe() -> np.ndarray:
        return model.calc_leaf_indexes(_pool(model, feed.every_level()), thread_count=1)

    return outputs.of_trees(flat_trees(model, feed.codes, probe))


def _own_shap(model: Any, feed: _Feed, outputs: Outputs, X: np.ndarray) -> np.ndarray:
    values = predicted_by(
        "CatBoost model",
        lambda: model.get_feature_importance(
            _pool(model, feed(X)), type="ShapValues", thread_count=thread_count()
        ),
    )
    values = values.reshape(len(X), -1, values.shape[-1]).transpose(0, 2, 1) @ outputs.matrix
    values[:, -1] += outputs.shift
    return values


def _template(model: Any) -> Any:
    """With the rounds that were kept, and with what CatBoost chose from the rounds first asked."""
    used = model.get_all_params()
    settings = {name: own for name, own in model.get_params().items() if name not in _NOT_COPIED}
    chosen = ("learning_rate", "max_ctr_complexity", "leaf_estimation_iterations")
    settings |= {name: used[name] for name in chosen if name in used}
    settings |= {
        "iterations": model.tree_count_,
        "cat_features": model.get_cat_feature_indices() or None,
        "text_features": model.get_text_feature_indices() or None,
        "thread_count": thread_count(),
        "logging_level": "Silent",
        "allow_writing_files": False,
    }
    if type(model) is catboost.CatBoost:
        return catboost.CatBoost({name: own for name, own in settings.items() if own is not None})
    return type(model)(**settings)
