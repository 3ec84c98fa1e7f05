"""A Cox model on a design: its errors, its summary and its curves."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any, cast

import attrs
import numpy as np
import pandas as pd

from explainer_core.data.rows import Rows
from explainer_core.data.survival.follow_up import FollowUp
from explainer_core.data.survival.task import Survival
from explainer_core.linear.coefficients import coefficient_table
from explainer_core.linear.cox.fitting import CoxFit, fit_cox
from explainer_core.linear.cox.sandwich import Sandwich
from explainer_core.linear.design import Design
from explainer_core.linear.families.cox import Cox
from explainer_core.linear.fitted import FittedMeans
from explainer_core.models.capabilities import Capability
from explainer_core.models.hazards import Baseline, ProportionalHazards
from explainer_core.models.links import LOG
from explainer_core.models.survival import AtHorizon


@attrs.frozen(eq=False, repr=False, slots=False)
class CoxModel:
    """The design keeps its intercept, whose coefficient is zero: the baseline stands for it."""

    design: Design
    rows: Rows
    fit: CoxFit
    family = Cox(LOG)

    @classmethod
    def of(cls, design: Design, rows: Rows) -> CoxModel:
        """Its design lacks any column that the rows at risk tell nothing of."""
        fit = fit_cox(design(rows.X), FollowUp.of(rows.target, rows.weights), rows.offset)
        if fit.aliased[1:].any():
            return cls.of(design.without(np.append(False, fit.aliased[1:])), rows)
        return cls(design, rows, fit)

    def __repr__(self) -> str:
        return f"<Cox model with {len(self.design) - 1:,} coefficients>"

    @cached_property
    def sandwich(self) -> Sandwich:
        return Sandwich.of(self.rows.case_weights, self.rows.validation.units)

    @cached_property
    def covariance(self) -> np.ndarray:
        """Of the coefficients, in the design's standard units."""
        return self.sandwich.covariance(self.fit.likelihood, self.fit.spread)

    def covariance_at(self, horizon: float) -> np.ndarray:
        """The same with the log baseline hazard by then as the intercept."""
        return self.fit.likelihood.with_baseline(self.covariance, horizon, self.sandwich.units)

    def coefficients(self, level: float = 0.95) -> pd.DataFrame:
        """As R's summary prints them, with Wald intervals."""
        return self.wald(level)[0]

    def wald(self, level: float) -> tuple[pd.DataFrame, str]:
        table, interval = coefficient_table(
            self.design, self.fit.coefficients, self.covariance, self.sandwich.df, level
        )
        if not self.fit.converged or self.sandwich.units is not None:
            # On its way to infinity a coefficient can stall with a tiny error. A robust one is so.
            table.loc[self.fit.drifting, "se":] = np.nan
        robust = "" if self.sandwich.units is None else ", with robust standard errors"
        return table[1:].reset_index(drop=True), interval + robust

    @cached_property
    def figures(self) -> dict[str, Any]:
        """The counts, and the partial likelihood with its AIC."""
        fitted, df = self.fit.likelihood, len(self.design) - 1
        return {
            "family": self.family.name,
            "link": self.family.link.name,
            "n": len(self.rows),
            "n_events": int(fitted.seen.events.sum()),
            "log_lik": fitted.log_lik,
            "null_log_lik": attrs.evolve(fitted, scores=self.rows.offset).log_lik,
            "df": df,
            "aic": 2 * (df - fitted.log_lik),
        }

    def means(self, remark: str = "") -> FittedHazards:
        likelihood = self.fit.likelihood
        return FittedHazards(
            rows=self.rows.views()[0],
            family=self.family,
            mu=likelihood.expected,
            edf=len(self.design) - 1,
            model=self,
            remark=remark,
        )


@attrs.frozen(kw_only=True, eq=False, slots=False)
class FittedHazards(FittedMeans):
    """A Cox model's `FITTED_MEANS`: each row's cumulative hazard, with its event as the target."""

    model: CoxModel
    #: Which model that is, where it only stands for the one that predicts.
    remark: str = ""


@attrs.frozen(eq=False)
class CoxCurves(ProportionalHazards):
    """The curves of a design's coefficients, with the capabilities that follow the horizon."""

    held_at: Callable[[float], Mapping[Capability[Any], Any]] = attrs.field(kw_only=True)

    @classmethod
    def of(
        cls,
        design: Design,
        coefficients: np.ndarray,
        rows: Rows,
        held_at: Callable[[float], Mapping[Capability[Any], Any]],
    ) -> CoxCurves:
        score = partial(design.predict, coefficients)
        baseline = Baseline.of(FollowUp.of(rows.target, rows.weights), score(rows.X))
        return cls(score, baseline, held_at=held_at)

    def at(self, horizon: float) -> AtHorizon:
        return super().at(horizon)._replace(capabilities=self.held_at(horizon))


def hazard_axis(rows: Rows) -> str:
    """What a coefficient is."""
    return f"change in log hazard of {cast(Survival, rows.schema.task).event.wording}"
