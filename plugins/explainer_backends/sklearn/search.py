"""A fitted search stands for its best estimator."""

from typing import Any

import attrs
import pandas as pd

from explainer_core import ExplainerError, FittedModel, Registry, Rows
from explainer_core.wrapping import Signature, model_of, signature_of

_CHOSEN_ON_THESE_ROWS = (
    "A search chose its settings. Out-of-bag and cross-validated scores on the rows that it "
    "searched are a little optimistic."
)


def describe(search: Any, frame: pd.DataFrame, registry: Registry) -> Signature:
    if not hasattr(search, "best_estimator_"):
        raise ExplainerError(
            f"This {type(search).__name__} has no best estimator. Fit it with refit=True."
        )
    return signature_of(search.best_estimator_, frame, registry)


def wrap(search: Any, rows: Rows, registry: Registry) -> FittedModel:
    model = model_of(search.best_estimator_, rows, registry)
    return attrs.evolve(model, estimator=search, notes=(*model.notes, _CHOSEN_ON_THESE_ROWS))
