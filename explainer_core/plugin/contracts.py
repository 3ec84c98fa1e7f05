"""Capabilities that only plugins use, each declared once with what its holder must provide."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Protocol

from explainer_core.models.capabilities import Capability

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from explainer_core.base.roles import Scale
    from explainer_core.data.rows import Rows
    from explainer_core.linear.families.base import Family
    from explainer_core.results.explanation import Findings


class Smooths(Protocol):
    """What a model holds under `SMOOTHS`."""

    @property
    def figures(self) -> Mapping[str, Any]:
        """n, edf, r2_adjusted, deviance_explained, criterion, score, scale, family, link, test."""

    @property
    def drawn(self) -> list[int]:
        """The positions of the features that have a curve."""

    def tests(self) -> pd.DataFrame:
        """A row for each smooth: feature, edf, ref_df, statistic, p_value, any k and lambda."""

    def curve(self, position: int, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One feature's smooth at encoded rows, and its standard error."""


class Draws(Protocol):
    """What a model holds under `POSTERIOR`."""

    @property
    def draws(self) -> pd.DataFrame:
        """The coefficients and then the errors' scale, their degrees of freedom and R²."""

    @property
    def terms(self) -> tuple[str, ...]:
        """The names of the coefficients alone."""

    @property
    def cautions(self) -> tuple[str, ...]:
        """What a reader of the coefficients must know."""

    def convergence(self) -> str:
        """A sentence on whether the chains have converged."""

    def summary(self, level: float) -> pd.DataFrame:
        """A row for each parameter, with term, estimate, se, lower, upper and median."""

    def replicate(self, rows: Rows, count: int, rng: np.random.Generator) -> np.ndarray:
        """Targets simulated for these rows, as count × rows."""


class Tuning(Protocol):
    #: n_models, average, estimate, se and training.
    curve: pd.DataFrame
    n_folds: int
    n_models: int
    average: str
    honest: float
    chance: float
    gain_se: float


class Averaging(Protocol):
    """What a model holds under `AVERAGING`: its candidates, their weights and predictions."""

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


#: A function from a level to `Findings`, whose table has term, estimate, se, lower and upper.
COEFFICIENTS: Capability[Callable[[float], Findings]] = Capability("coefficients")
#: The library's own SHAP values on the link scale, offset aside: from an encoded matrix to rows ×
#: (the features and then the baseline) × outputs. They serve where its trees cannot be read.
OWN_SHAP: Capability[Callable[[np.ndarray], np.ndarray]] = Capability("SHAP values of its own")
#: An additive model's `Smooths`.
SMOOTHS: Capability[Smooths] = Capability("smooth terms")
#: A Bayesian model's `Draws`.
POSTERIOR: Capability[Draws] = Capability("posterior draws")
#: The `Averaging` of a set of models.
AVERAGING: Capability[Averaging] = Capability("a set of averaged models")
