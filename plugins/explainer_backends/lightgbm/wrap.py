"""A user's own LightGBM estimator or Booster."""

import re
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from explainer_backends.lightgbm.convert import Fields, flat_trees, sections
from explainer_backends.scikit.conventions import chosen_settings, spelt_as_given
from explainer_backends.scikit.copying import Template
from explainer_core import ExplainerError, FittedModel, NotApplicable, Registry, Rows
from explainer_core.base import safe_after_fork, thread_count
from explainer_core.data import Schema, as_chances, label_of
from explainer_core.models import IDENTITY, LOG, LOGIT, SOFTMAX, Link
from explainer_core.trees import TreeEnsemble
from explainer_core.wrapping import (
    Native,
    Outputs,
    Recoding,
    Signature,
    agree,
    complete_rows,
    not_fitted,
    predicted_by,
    quantile_name,
    wrapped,
)

_LINKS = {"binary": LOGIT, "cross_entropy": LOGIT, "multiclass": SOFTMAX}
_LINKS |= dict.fromkeys(("poisson", "gamma", "tweedie"), LOG)
#: LightGBM's other names for `n_estimators`, which overrule it, and for early stopping.
_ROUNDS = re.compile(r"(num|n)_?(iter|tree|round|boost_round).*|max_iter|early_stopping.*")


def describe(estimator: Any, frame: pd.DataFrame, registry: Registry) -> Signature:
    booster = _booster(estimator)
    names, header = booster.feature_name(), _header(booster)
    classes = _classes(estimator, header)
    zero_is_gap = booster.params.get("zero_as_missing") and booster.params.get("use_missing", True)
    return Signature(
        columns=spelt_as_given(names, frame),
        settings=chosen_settings(estimator),
        missing=dict.fromkeys(range(len(names)), 0.0) if zero_is_gap else {},
        estimand=_estimand(booster, header),
        n_columns=len(names),
        classes=classes,
        is_regressor=classes is None,
        categories=_categories(header),
    )


def wrap(estimator: Any, rows: Rows, registry: Registry) -> FittedModel:
    booster = _booster(estimator)
    header = _header(booster)
    classes = _classes(estimator, header)
    recoding = Recoding.of(rows.schema, _training_levels(booster, rows.schema))
    feed = recoding.frame if recoding.categories else recoding

    name, *settings = header.get("objective", "custom").split()
    link = _LINKS.get(name, IDENTITY)
    if name == "custom" and classes is not None:
        raise ExplainerError(
            "With an objective of your own, LightGBM gives scores and no chances. Wrap a function "
            "that turns them into chances."
        )
    factor = float(dict(part.partition(":")[::2] for part in settings).get("sigmoid", 1))
    n_averaged = _rounds(booster) if "average_output" in header else 1
    scores = partial(_scores, booster, factor / n_averaged)
    trial = partial(_follows, booster, link, scores, feed(complete_rows(rows)))
    has_link = (classes is None or link in (LOGIT, SOFTMAX)) and predicted_by("Booster", trial)
    if not has_link:
        link, scores = IDENTITY, partial(_response, booster, classes is not None)
    outputs = Outputs.of(rows.schema, classes, link)
    response = partial(_with_start, booster, classes is not None, link)
    native = Native(
        score=outputs.after(scores),
        link=link,
        copiers=_copiers(estimator, booster),
        respond=Outputs.of(rows.schema, classes, IDENTITY).after(response),
        takes_offset=has_link,
    )
    trees = partial(_trees, booster, factor if has_link else None, recoding, outputs)
    return wrapped(estimator, rows, native, feed, trees=trees)


def _booster(estimator: Any) -> Any:
    if hasattr(estimator, "model_to_string"):
        return estimator
    if not hasattr(estimator, "booster_"):
        raise not_fitted(estimator)
    return estimator.booster_


def _header(booster: Any) -> Fields:
    return sections(safe_after_fork(lambda: booster.model_to_string(num_iteration=1)))[0]


def _rounds(booster: Any) -> int:
    return booster.best_iteration if booster.best_iteration > 0 else booster.current_iteration()


def _estimand(booster: Any, header: Fields) -> str | None:
    objective = header.get("objective", "").partition(" ")[0]
    if objective == "quantile":
        return quantile_name(float(booster.params.get("alpha", 0.9)))
    return "ranking score" if objective in ("lambdarank", "rank_xendcg") else None


def _classes(estimator: Any, header: Fields) -> list[Any] | None:
    if hasattr(estimator, "get_params"):
        return estimator.classes_.tolist() if hasattr(estimator, "predict_proba") else None
    classifies = header.get("objective", "").startswith(("binary", "multiclass"))
    return list(range(max(2, int(header["num_class"])))) if classifies else None


def _categories(header: Fields) -> list[int]:
    """A number is described by its range, in brackets, and a category by its codes."""
    described = header["feature_infos"].split()
    return [at for at, text in enumerate(described) if text != "none" and text[0] != "["]


def _training_levels(booster: Any, schema: Schema) -> dict[int, list[Any]]:
    """LightGBM lists the levels of each pandas category, but not which columns those were."""
    lists, features = booster.pandas_categorical or [], schema.features
    if not lists:
        return {}
    typed = [at for at, f in enumerate(features) if isinstance(f.dtype, pd.CategoricalDtype)]
    textual = [at for at, f in enumerate(features) if any(isinstance(v, str) for v in f.levels)]
    coded = [at for at, f in enumerate(features) if f.is_category and f.dtype != bool]
    for columns in (typed, textual, coded):
        if len(columns) == len(lists):
            levels = dict(zip(columns, lists, strict=True))
            if all(
                not features[at].labels or {*features[at].labels} & {*map(label_of, known)}
                for at, known in levels.items()
            ):
                return levels
    raise ExplainerError(
        f"The LightGBM model was fitted on {len(lists)} pandas category columns, which cannot be "
        "matched to those of X. Give X the dtypes that it was fitted with."
    )


def _scores(booster: Any, factor: float, data: Any) -> np.ndarray:
    return factor * booster.predict(data, raw_score=True, num_threads=thread_count())


def _response(booster: Any, classifies: bool, data: Any) -> np.ndarray:
    values = booster.predict(data, num_threads=thread_count())
    return as_chances(values) if classifies else values


def _follows(booster: Any, link: Link, scores: Any, data: Any) -> bool:
    return agree(link.inverse(scores(data)), booster.predict(data))


def _trees(
    booster: Any, factor: float | None, recoding: Recoding, outputs: Outputs
) -> TreeEnsemble:
    if factor is None:
        raise NotApplicable("Under its objective, its trees do not add up to its prediction.")
    return outputs.of_trees(flat_trees(safe_after_fork(booster.model_to_string), factor, recoding))


def _copiers(estimator: Any, booster: Any) -> Template | None:
    if estimator is booster:
        return None
    told = booster.params.get("categorical_column")
    fit_settings = {"categorical_feature": list(told)} if told else {}
    return Template(partial(_template, estimator, booster), fit_settings)


def _template(estimator: Any, booster: Any) -> Any:
    # A refit has no rows to stop on, so it takes the rounds that were chosen.
    settings = {k: v for k, v in estimator.get_params().items() if not _ROUNDS.fullmatch(k)}
    threads = {"n_jobs": thread_count()} if settings["n_jobs"] is None else {}
    return type(estimator)(**settings | threads | {"n_estimators": _rounds(booster)})


def _with_start(
    booster: Any, classifies: bool, link: Link, data: Any, start: np.ndarray | None
) -> np.ndarray:
    """LightGBM leaves it to its user to add the `init_score`."""
    if start is None:
        return _response(booster, classifies, data)
    values = link.inverse(link.apply(booster.predict(data)) + start)
    return as_chances(values) if classifies else values
