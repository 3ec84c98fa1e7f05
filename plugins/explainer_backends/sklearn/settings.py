"""What the settings of an estimator, and of those inside it, say about its inputs and its aim."""

import inspect
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import attrs
import pandas as pd

from explainer_backends.scikit.conventions import sklearn_signature
from explainer_core import ExplainerError, Registry
from explainer_core.wrapping import Signature, quantile_name, signature_of


def describe(estimator: Any, frame: pd.DataFrame, registry: Registry) -> Signature:
    """scikit-learn's signature, with what the estimators inside this one add to it."""
    signature = sklearn_signature(estimator, frame, registry)
    members = [inner_signature(member, frame, registry) for member in _held_by(estimator)]
    if any(member.needs_event for member in members):
        raise ExplainerError(
            f"This {type(estimator).__name__} holds survival models, and gives only their risk "
            "score. Wrap one of them, or a function that gives the chance by a horizon."
        )
    codes = next((member.missing for member in members if member.missing), {})
    # Members that see some of the columns, or in another order, number them otherwise.
    if hasattr(estimator, "support_") or hasattr(estimator, "estimators_features_"):
        one_code = len(set(codes.values())) == 1 and len(codes) == members[0].n_columns
        codes = dict.fromkeys(range(signature.n_columns or 0), codes[0]) if one_code else {}
    elif members and not signature.categories:
        signature = attrs.evolve(signature, categories=members[0].categories)
    if hasattr(estimator, "final_estimator_"):
        members = [inner_signature(estimator.final_estimator_, frame.iloc[:0], registry)]
    aims = [_estimand(estimator), *(member.estimand for member in members)]
    return attrs.evolve(signature, missing=codes, estimand=next(filter(None, aims), None))


def _held_by(estimator: Any) -> list[Any]:
    """The fitted estimators to which this one hands its rows. Of clones, one stands for all."""
    if calibrated := getattr(estimator, "calibrated_classifiers_", None):
        return [calibrated[0].estimator]
    if isinstance(members := getattr(estimator, "estimators_", None), list):
        return members if hasattr(estimator, "named_estimators_") else members[:1]
    return [
        getattr(estimator, name)
        for name in ("regressor_", "estimator_")
        if hasattr(estimator, name)
    ]


def inner_signature(inner: Any, frame: pd.DataFrame, registry: Registry) -> Signature:
    with suppress(ExplainerError):
        if inner is not None:
            return signature_of(inner, frame, registry)
    return Signature()


def _estimand(estimator: Any) -> str | None:
    kind = estimator.__sklearn_tags__().estimator_type
    if kind in ("outlier_detector", "clusterer"):
        return "outlier flag" if kind == "outlier_detector" else "cluster"
    share = getattr(estimator, "quantile", None)
    # Boosters keep a quantile that counts only under that loss, and dummies under that strategy.
    aim = getattr(estimator, "loss", getattr(estimator, "strategy", "quantile" if share else None))
    return quantile_name(share or estimator.alpha) if aim == "quantile" else None


def gap_codes(steps: Sequence[Any], last: Signature, count: int) -> dict[int, float]:
    """By input column, the number that the first step to touch it takes for a gap."""
    if not steps:
        codes = list(last.missing.values())
        return dict.fromkeys(range(count), codes[0]) if codes else {}
    step, *rest = steps
    if hasattr(step, "steps"):
        return gap_codes([*(part for _, part in step.steps), *rest], last, count)
    if step == "passthrough" or getattr(step, "func", True) is None:
        return gap_codes(rest, last, count)
    if inputs := getattr(step, "_transformer_to_input_indices", None):
        return {
            inputs[name][at]: code
            for name, part, _ in step.transformers_
            for at, code in gap_codes([part, *rest], last, len(inputs.get(name, ()))).items()
        }
    code: Any = getattr(step, "missing_values", None)
    is_number = pd.api.types.is_number(code) and not pd.isna(code)
    return dict.fromkeys(range(count), float(code)) if is_number else {}


def has_base_margin(estimator: Any) -> bool:
    """Whether a part of it wants its offset handed in, and would count its base score twice."""
    parts = estimator.get_params().values() if hasattr(estimator, "get_params") else ()
    predictors = (part.predict for part in parts if hasattr(part, "predict"))
    return any("base_margin" in inspect.signature(one).parameters for one in predictors)
