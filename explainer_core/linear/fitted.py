"""A fit's means beside its target: the dispersion, the residuals and what to warn of."""

from collections.abc import Callable, Sequence
from functools import cached_property

import attrs
import numpy as np
import pandas as pd
from scipy import special

from explainer_core.base.statements import CAUTION, Note
from explainer_core.base.words import counted, number
from explainer_core.data.rows import Rows
from explainer_core.linear.families.base import Family

#: The code of a note that the target varies more than its family allows.
OVERDISPERSION = "overdispersion"
#: A dispersion fails above this size, where a 95% interval covers under 93%, and at this p.
_TOO_DISPERSED, _CLEARLY = 1.2, 0.01


@attrs.frozen(kw_only=True, eq=False)
class SmoothCheck:
    """What the check of `k` needs to know of one smooth."""

    label: str
    features: tuple[str, ...]
    #: A mask of the fitted rows that it applies to, and their rows × arguments.
    rows: np.ndarray
    points: np.ndarray
    #: The most degrees of freedom that it could use, and those that it does.
    size: int
    edf: float


@attrs.frozen(kw_only=True, eq=False, slots=False)
class FittedMeans:
    """What a model holds under `FITTED_MEANS`."""

    rows: Rows
    family: Family
    mu: np.ndarray
    #: The degrees of freedom that the fit used, and the dispersion behind its standard errors.
    edf: float
    scale: float = 1.0
    smooths: Sequence[SmoothCheck] = ()
    #: Gives a row for each of those: term, worst, observed, estimate and among_fixed.
    concurvity: Callable[[], pd.DataFrame] | None = None

    @property
    def residual_df(self) -> float:
        return len(self.rows) - self.edf

    @cached_property
    def pearson(self) -> np.ndarray:
        """Residuals whose variance should be the scale."""
        trials = self.family.trials(self.rows.case_weights)
        return (self.rows.target - self.mu) * np.sqrt(trials / self.family.variance(self.mu))

    @cached_property
    def deviance_residuals(self) -> np.ndarray:
        y, family = self.rows.target, self.family
        each = np.maximum(family.unit_deviance(y, self.mu) - family.least_deviance(y), 0)
        return np.sign(y - self.mu) * np.sqrt(self.rows.case_weights * each)

    def quantile_residuals(self, rng: np.random.Generator) -> np.ndarray | None:
        """Dunn and Smyth's (1996), which are standard normal if the model is right."""
        rows, scale = self.rows, max(self.scale, 1e-300)
        with np.errstate(all="ignore"):
            chances = self.family.cumulative(rows.target, self.mu, rows.case_weights, scale)
        if chances is None:
            return None
        drawn = chances[0] + rng.random(len(rows)) * (chances[1] - chances[0])
        return special.ndtri(np.clip(drawn, 1e-15, 1 - 1e-15))

    @property
    def dispersion(self) -> float:
        """Pearson's estimate."""
        return float(self.pearson @ self.pearson / max(self.residual_df, 1e-8))

    @cached_property
    def dispersion_p_value(self) -> float:
        """The chance of so large a dispersion. NaN where the family or the rows cannot show one.

        It is Farrington's (1996) form of Pearson's test, which also holds for small counts.
        """
        y, family = self.rows.target, self.family
        trials = family.trials(self.rows.case_weights)
        is_single = family.takes_classes and np.all(y == np.round(y))
        if not family.wider or is_single or self.residual_df < 1:
            return np.nan
        each = self.pearson**2 - family.skew(y, self.mu)
        # A row of one trial always adds exactly 1.
        share = np.maximum(1 - 1 / trials, 0).mean() if family.takes_classes else 1.0
        statistic = each.sum() - (1 - share) * len(y)
        return float(special.chdtrc(share * self.residual_df, max(statistic, 0)))

    def overdispersion(self) -> list[Note]:
        """A note if the dispersion check fails."""
        if not (self.dispersion_p_value < _CLEARLY and self.dispersion > _TOO_DISPERSED):
            return []
        text = (
            f"{self.rows.schema.target.name} varies {number(self.dispersion)} times as much as "
            f"this model assumes ({self.family.name}), so the intervals are too narrow and chance "
            f'patterns look real. Use family="{self.family.wider}", or leave family unset.'
        )
        return [Note(text, OVERDISPERSION)]

    def warnings(self) -> list[str]:
        """Notes on overdispersion, and on means at which the variance all but vanishes."""
        notes: list[str] = [*self.overdispersion()]
        family = self.family
        if family.counts_events and (extreme := int(np.sum(family.variance(self.mu) < 1e-8))):
            text = (
                f"The prediction is all but exactly {family.bounds} for {counted(extreme, 'row')}. "
                "Where terms separate the outcomes like this, their sizes, bands and tests mean "
                "little."
            )
            notes.append(Note(text, CAUTION if extreme > len(self.mu) / 2 else ""))
        return notes
