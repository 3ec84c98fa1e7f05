"""What these methods ask of a backend that averages models."""

from typing import Any, Protocol

import numpy as np
import pandas as pd

from explainer_core import Context, Rows
from explainer_core.linear.families import Family
from explainer_core.plugin import Scale
from explainer_methods.model_averaging import AVERAGING


class Tuning(Protocol):
    #: n_models, average, estimate, se and training.
    curve: pd.DataFrame
    n_folds: int
    n_models: int
    average: str
    honest: float
    chance: float
    gain_se: float


class AveragedModel(Protocol):
    family: Family
    average: str
    criterion: str
    weighted_by: str
    remarks: tuple[str, ...]
    n_ranked: int
    n_models: int
    coverage: float
    work: float

    def ranking(self, count: int | None) -> pd.DataFrame: ...
    def left_out(self, count: int | None) -> pd.DataFrame: ...
    def component_coefficients(self, count: int) -> pd.DataFrame: ...
    def component_predictions(self, X: np.ndarray, count: int, scale: Scale) -> np.ndarray: ...
    def evaluate(self, X: np.ndarray, scale: Scale, **form: Any) -> pd.DataFrame: ...
    def importance(self) -> pd.DataFrame: ...
    def features_by_importance(self) -> list[str]: ...
    def tune(self, rows: Rows, **settings: Any) -> Tuning: ...


def as_fitted(context: Context) -> AveragedModel:
    """The averaged model, for a result that describes the fit and reads no rows."""
    context.rows_used = len(context.model.rows)
    if not context.has_own_rows:
        context.note("This describes the fit, so the rows given as data play no part.")
    return context.model.require(AVERAGING)
