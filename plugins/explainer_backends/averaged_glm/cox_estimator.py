"""An average of Cox models. Its baseline is the one that suits the averaged coefficients."""

from collections.abc import Iterator
from functools import partial
from typing import Any, Self, cast

import attrs
import numpy as np
import pandas as pd

from explainer_backends.averaged_glm import AverageKind
from explainer_backends.averaged_glm.cox_fitter import CoxFitter
from explainer_backends.averaged_glm.estimator import AveragedModel, Held
from explainer_backends.averaged_glm.fitter import Fits
from explainer_core import FittedModel
from explainer_core.linear import INTERCEPT, CoxCurves, CoxModel, FittedMeans, hazard_axis
from explainer_core.plugin import AVERAGING, Capability


@attrs.frozen(eq=False, repr=False, slots=False)
class AveragedCox(AveragedModel):
    @property
    def fitter(self) -> CoxFitter:
        return cast(CoxFitter, self.search.fitter)

    def at(self, horizon: float) -> Self:
        return attrs.evolve(self, search=attrs.evolve(self.search, fitter=self.fitter.at(horizon)))

    @property
    def axis(self) -> str:
        return hazard_axis(self.search.rows)

    def as_model(self, held: Held, **fields: Any) -> FittedModel:
        design, rows = self.search.design, self.search.rows
        slopes = self.averaged.coefficients(self.average)
        curves = _Curves.of(design, slopes, rows, partial(_held_at, self, held))
        notes = [*fields.pop("notes"), *self.fitter.sandwich.notes]
        if self.fitter.sandwich.df is not None:
            notes.append(f"{self.criterion} still takes the rows as unrelated.")
        return curves.model(rows, estimator=self, notes=notes, **fields)

    def standard(self, kind: AverageKind) -> np.ndarray:
        slopes = np.append(0, self.averaged.coefficients(kind)[1:])
        return np.append(self.fitter.intercept(self.fitter.likelihood(slopes).scores), slopes[1:])

    def _completed(self, covariance: np.ndarray) -> np.ndarray:
        fitter = self.fitter
        return fitter.likelihood(self.averaged.full).with_baseline(
            covariance, fitter.horizon, fitter.sandwich.units
        )

    def means(self) -> FittedMeans:
        """Of the largest model, since an effect that changes its sign gets no weight."""
        found = self.search
        design, which = found.design, "the model with every term that was searched"
        if len(design) > self.fitter.n_observations / 2:
            best = found.candidates.columns(found.order[:1])[0]
            design, which = design.without(~np.isin(range(len(design)), best)), "the best model"
        return CoxModel.of(design, found.rows).means(f"The test is of {which}.")

    def ranking(self, count: int | None = None) -> pd.DataFrame:
        return super().ranking(count).drop(columns="deviance_explained")

    def component_coefficients(self, count: int) -> pd.DataFrame:
        return _slopes(super().component_coefficients(count))

    def coefficients(self, level: float = 0.95, average: AverageKind | None = None) -> pd.DataFrame:
        return _slopes(super().coefficients(level, average))

    def _members(self) -> Iterator[tuple[slice, Fits, np.ndarray]]:
        fitter = self.fitter
        for part, fits, covariances in super()._members():
            for columns, own, spread in zip(
                fits.columns, fits.coefficients, covariances, strict=True
            ):
                likelihood = fitter.likelihood(own, columns)
                own[0] = fitter.intercept(likelihood.scores)
                spread[:] = likelihood.with_baseline(spread, fitter.horizon, fitter.sandwich.units)
            yield part, fits, covariances


class _Curves(CoxCurves):
    def moved(self, model: FittedModel, horizon: float) -> FittedModel:
        there = super().moved(model, horizon)
        return attrs.evolve(there, estimator=there.require(AVERAGING))


def _held_at(model: AveragedCox, held: Held, horizon: float) -> dict[Capability[Any], Any]:
    return held(model.at(horizon))


def _slopes(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["term"] != INTERCEPT].reset_index(drop=True)
