"""A solved GAM, and all that is read off it when asked for."""

from functools import cached_property, partial
from math import prod
from typing import Any

import attrs
import numpy as np
import pandas as pd

from explainer_backends.gam.concurvity import concurvity
from explainer_backends.gam.correction import corrected_covariance
from explainer_backends.gam.criteria import prediction_error
from explainer_backends.gam.layout import Block, Layout
from explainer_backends.gam.likelihood import Likelihood
from explainer_backends.gam.related import excess_covariance, jackknife_of
from explainer_backends.gam.solver import Solution
from explainer_backends.gam.splines import Splines
from explainer_backends.gam.summary import Posterior, SmoothTerm, Summary, goodness
from explainer_core import Findings, Rows
from explainer_core.base import chunks, run_tasks
from explainer_core.linear import (
    Design,
    Effect,
    Effects,
    Family,
    FittedMeans,
    Jackknife,
    SmoothCheck,
    Term,
    coefficient_table,
    null_deviance,
)


@attrs.frozen(eq=False)
class Predictor:
    """The linear predictor, with each smooth folded into one function."""

    parametric: Design
    slopes: np.ndarray
    blocks: tuple[Block, ...]

    @classmethod
    def of(cls, layout: Layout, coefficients: np.ndarray, random: bool = True) -> Predictor:
        blocks = tuple(
            block.folded(coefficients[span])
            for block, span in layout.placed
            if random or not block.smooth.is_random
        )
        return cls(layout.parametric, coefficients[: len(layout.parametric)], blocks)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        parts = chunks(len(X), min(32_768, 4_000_000 // len(self.slopes)))
        return np.concatenate(list(run_tasks(partial(_predicted, self, X), parts)))


def _predicted(predictor: Predictor, X: np.ndarray, part: slice) -> np.ndarray:
    X = X[part]
    eta = predictor.parametric.predict(predictor.slopes, X)
    for block in predictor.blocks:
        eta += block.columns(X)[:, 0]
    return eta


@attrs.frozen(eq=False, slots=False)
class Fit:
    rows: Rows
    terms: tuple[Term, ...]
    layout: Layout
    solution: Solution
    #: Whether bands should allow for the choice of the smoothing parameters.
    unconditional: bool
    #: What multiplies the variances of a family that has no scale of its own.
    widening: float = 1.0

    @property
    def family(self) -> Family:
        return self.solution.family

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor.of(self.layout, self.solution.coefficients)

    @cached_property
    def mu(self) -> np.ndarray:
        return self.family.means(self.predictor(self.rows.X))

    @cached_property
    def posterior(self) -> Posterior:
        solution, rows, near = self.solution, self.rows, self.solution.score.quadratic
        spread = near.inverse(solution.penalty, expected=True)
        scale, residual_df = self.widening, None
        if self.family.has_scale:
            residual_df = max(len(rows) - float(np.sum(spread * near.information)), 1e-8)
            observed = rows.target, self.mu, rows.case_weights
            scale = self.family.gam_scale(*observed, residual_df, solution.restricted_scale)
        return Posterior(
            coefficients=solution.coefficients,
            information=near.information,
            spread=(spread + spread.T) / 2,
            scale=float(scale),
            residual_df=residual_df,
            penalty=solution.penalty,
        )

    @cached_property
    def jackknife(self) -> Jackknife | None:
        return jackknife_of(self.rows, self.layout)

    @cached_property
    def tested(self) -> Posterior:
        """The posterior behind tests and bands, which allows for rows that belong together."""
        plain, jackknife = self.posterior, self.jackknife
        if jackknife is None:
            return plain
        excess = excess_covariance(jackknife, self.rows, self.layout, self.family, plain, self.mu)
        return plain.widened(excess, jackknife.df)

    @cached_property
    def order(self) -> list[int]:
        """The blocks as the formula has them."""
        labels, blocks = [term.label for term in self.terms], self.layout.blocks
        return sorted(range(len(blocks)), key=lambda at: labels.index(blocks[at].smooth.label))

    @property
    def placed(self) -> list[tuple[Block, slice]]:
        placed = self.layout.placed
        return [placed[at] for at in self.order]

    @property
    def _can_correct(self) -> bool:
        return self.solution.score.criterion == "REML" and len(self.solution.log_lambda) > 0

    @property
    def has_wider_bands(self) -> bool:
        return self.unconditional and self._can_correct

    @cached_property
    def _corrected(self) -> np.ndarray:
        source = Likelihood.of(self.layout, self.family, self.rows)
        return corrected_covariance(self.solution, self.posterior, source, self.order)

    @property
    def band_covariance(self) -> np.ndarray:
        if not self.has_wider_bands:
            return self.tested.covariance
        excess = self.tested.excess
        return self._corrected if excess is None else self._corrected + excess

    def means(self, with_smooths: bool = False) -> FittedMeans:
        posterior = self.posterior
        checks = self._smooth_checks() if with_smooths else []
        return FittedMeans(
            rows=self.rows,
            family=self.family,
            mu=self.mu,
            edf=float(posterior.edf.sum()),
            scale=posterior.scale,
            smooths=checks,
            concurvity=self._concurvity if checks else None,
        )

    def _smooth_checks(self) -> list[SmoothCheck]:
        X, checks = self.rows.X, []
        for block, span in self.placed:
            if block.smooth.is_random:
                continue
            used = block.factor(X) != 0
            check = SmoothCheck(
                label=block.label,
                features=block.smooth.columns,
                rows=used,
                points=np.column_stack(block.arguments(X))[used],
                size=len(block.basis),
                edf=float(self.posterior.edf[span].sum()),
            )
            checks.append(check)
        return checks

    def _concurvity(self) -> pd.DataFrame:
        return concurvity(self.layout, self.rows.X, self.posterior.coefficients)

    def coefficients(self, level: float) -> Findings:
        design, posterior = self.layout.parametric, self.tested
        own = slice(len(design))
        fitted = posterior.coefficients[own], posterior.covariance[own, own]
        table, interval = coefficient_table(
            design, *fitted, posterior.residual_df, level, self.jackknife
        )
        details = {"ratio": self.family.ratio_name}
        if self.layout.blocks:
            said = "These are the parametric terms; smooth_terms has the curves."
            return Findings(table, said, interval=interval, details=details)
        return Findings(table, interval=interval, details=details | self._likelihood())

    def effects(self) -> Effects:
        found = [
            Effect(
                label=block.label,
                positions=block.positions,
                by=block.by,
                level=block.level,
                term=block.smooth.label,
                span=span,
                columns=block.bare_columns,
                groups=block.basis.functions.names if block.smooth.is_random else (),
                sd=self._sd(span) if block.smooth.is_random else None,
            )
            for block, span in self.placed
            if not block.is_curve
        ]
        return Effects(found, self.posterior.coefficients, self.band_covariance)

    def _sd(self, span: slice) -> float:
        return float(np.sqrt(self._likelihood_scale / self.solution.penalty[span.start]))

    @property
    def _likelihood_scale(self) -> float:
        is_reml = self.solution.score.criterion == "REML"
        return self.solution.restricted_scale if is_reml else self.posterior.scale

    def summary(self) -> Summary:
        rows, family, posterior = self.rows, self.family, self.posterior
        y, weights, edf = rows.target, rows.case_weights, posterior.edf.sum()
        least = weights @ family.least_deviance(y)
        deviance, null = family.deviance(y, self.mu, weights), null_deviance(family, rows)
        criterion = self.solution.score.criterion
        if criterion == "REML":
            score = (self.solution.value + _change_of_basis(self.layout)) / 2
        else:
            score = prediction_error(criterion, deviance, edf, len(y), posterior.scale)
        figures = {
            "family": family.name,
            "link": family.link.name,
            "criterion": criterion,
            "score": float(score),
            **goodness(y, self.mu, weights, edf, deviance - least, null - least),
            **self._likelihood(),
        }
        terms = [self._term(block, span) for block, span in self.placed]
        wider = self.band_covariance if self.has_wider_bands else None
        return Summary(self.tested, terms, figures, wider)

    def _term(self, block: Block, span: slice) -> SmoothTerm:
        basis, names = block.basis, self.rows.schema.names
        strength = np.nan
        if basis.roughness.shape[1] == 1 and isinstance(basis.functions, Splines):
            at = basis.roughness[:, 0].argmax()
            strength = self.solution.penalty[span][at] / basis.roughness[at, 0]
            strength *= basis.functions.scale**3
        return SmoothTerm(
            feature=":".join(names[at] for at in block.positions),
            label=block.label,
            span=span,
            columns=block.columns,
            position=block.positions[0] if block.is_curve else None,
            lead=basis.to_mgcv[:, 0],
            is_random=block.smooth.is_random,
            can_vanish=not basis.is_free.any(),
            facts={"k": prod(block.smooth.sizes or [len(basis)]), "lambda": strength},
        )

    def _likelihood(self) -> dict[str, Any]:
        """As mgcv's `logLik` and `AIC`, which charge for choosing the smoothness under REML."""
        family, posterior = self.family, self.posterior
        figures = family.named_shape
        if not family.has_likelihood:
            return figures
        y, weights, df = self.rows.target, self.rows.case_weights, posterior.edf.sum()
        with np.errstate(all="ignore"):
            if self._can_correct:
                df = np.sum(self._corrected * posterior.information) / posterior.scale
                df = np.fmin(df, posterior.ref_df.sum())
            deviance = family.deviance(y, self.mu, weights)
            log_lik = family.log_lik_at(deviance, y, weights, self._likelihood_scale)
        df = float(df + family.n_parameters)
        return {"log_lik": log_lik, "df": df, "aic": 2 * (df - log_lik), **figures}


def _change_of_basis(layout: Layout) -> float:
    """What log|H + P| - log|P|₊ gains in mgcv's columns, since REML's value depends on them."""
    total = 2 * np.log(layout.parametric.scale).sum()
    for basis in (block.basis for block in layout.blocks if not block.smooth.is_random):
        total += 2 * np.linalg.slogdet(basis.to_mgcv)[1]
        total -= 2 * np.log(np.linalg.svd(basis.to_mgcv[~basis.is_free], compute_uv=False)).sum()
    return float(total)
