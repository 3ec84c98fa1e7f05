"""The fitted object behind `model.estimator`: its ranking, coefficients and predictions."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any, Literal, get_args

import attrs
import numpy as np
import pandas as pd

from explainer_backends.averaged_glm import AveragedGlm, AverageKind
from explainer_backends.averaged_glm.averaging import Average
from explainer_backends.averaged_glm.covering import covering_covariance, unshrunk, widened
from explainer_backends.averaged_glm.fitter import Fits
from explainer_backends.averaged_glm.search import PROBLEMS, Search
from explainer_backends.averaged_glm.space import search_work
from explainer_backends.averaged_glm.tuning import Tuning, tune
from explainer_backends.averaged_glm.weighting import NAMES
from explainer_core import ExplainerError, FittedModel, Rows
from explainer_core.base import unknown
from explainer_core.data import as_text, margin, standard_errors
from explainer_core.linear import FAMILIES, INTERCEPT, Family, FittedMeans, Term
from explainer_core.plugin import Capability, Scale

Combine = Literal["coefficients", "predictions"]
Held = Callable[["AveragedModel"], dict[Capability[Any], Any]]


@attrs.frozen(eq=False, repr=False, slots=False)
class AveragedModel:
    search: Search
    averaged: Average
    options: AveragedGlm
    #: The kind of average that the model predicts with.
    average: AverageKind

    def __repr__(self) -> str:
        return f"<{self.average} average of {self.n_models:,} {self.family.name} models>"

    @property
    def family(self) -> Family:
        return self.search.fitter.family

    @property
    def criterion(self) -> str:
        return self.search.criterion.name

    @property
    def weighted_by(self) -> str:
        return NAMES.get(self.options.weighting, self.criterion)

    @property
    def remarks(self) -> tuple[str, ...]:
        """How the search was narrowed, and what was wrong with any candidates."""
        return self.search.notes

    @property
    def n_ranked(self) -> int:
        return len(self.search.order)

    @property
    def n_models(self) -> int:
        """How many models are averaged."""
        return len(self.weights)

    @property
    def weights(self) -> np.ndarray:
        """The weights of the averaged models, the best model first."""
        return self.averaged.weights

    @property
    def coverage(self) -> float:
        """The share of the criterion's weight that the averaged models hold."""
        return float(self.search.weights[: self.n_models].sum())

    @property
    def work(self) -> float:
        """Roughly how many multiplications one search takes."""
        fitter = self.search.fitter
        preparing = 300.0 * len(fitter) * len(self.search.design.schema.features)
        return preparing + search_work(self.family, len(fitter), self.search.candidates)

    @property
    def axis(self) -> str:
        """What a coefficient is, unless it is a change in the prediction on the link scale."""
        return ""

    def as_model(self, held: Held, **fields: Any) -> FittedModel:
        """With the capabilities that `held` gives for it, and any other fields."""
        return FittedModel(
            rows=self.search.rows,
            predictor=partial(self.search.design.predict, self.standard(self.average)),
            link=self.family.predicting_link,
            estimator=self,
            capabilities=fields.pop("capabilities") | held(self),
            **fields,
        )

    def standard(self, kind: AverageKind) -> np.ndarray:
        """The coefficients that predict, in the design's standard units."""
        return self.averaged.coefficients(kind)

    @cached_property
    def covariance(self) -> np.ndarray:
        """Of those, for the full average, as MuMIn has it."""
        return self._completed(self.averaged.covariance)

    @cached_property
    def covering(self) -> np.ndarray | None:
        """The wider one for bands, unless MuMIn's are asked for or there is no largest model."""
        if self.options.interval == "mumin":
            return None
        found = covering_covariance(self.averaged)
        return None if found is None else self._completed(found)

    def _completed(self, covariance: np.ndarray) -> np.ndarray:
        """With the error of any intercept that the candidates do not estimate."""
        return covariance

    def means(self) -> FittedMeans:
        found, averaged = self.search, self.averaged
        rows, family, scale = found.rows, self.family, found.criterion.scale
        mu = family.means(found.design.predict(averaged.full, rows.X))
        edf = float(abs(self.weights) @ found.rank[averaged.models] / abs(self.weights).sum())
        if self.criterion.startswith("Q"):
            family = FAMILIES[family.quasi or family.name](family.link)
        else:
            scale = family.glm_scale(rows.target, mu, rows.case_weights, max(len(rows) - edf, 1))
        return FittedMeans(rows=rows, family=family, mu=mu, edf=edf, scale=scale)

    def ranking(self, count: int | None = None) -> pd.DataFrame:
        """The best `count` candidates, or all of them."""
        search, fitter = self.search, self.search.fitter
        models, values = search.order[:count], search.values[:count]
        deviance, rank = search.deviance[models], search.rank[models]
        share = np.zeros(len(models))
        share[: self.n_models] = self.weights[: len(models)]
        table = {
            "rank": np.arange(1, len(models) + 1),
            "terms": [search.candidates.label(model) for model in models.tolist()],
            "df": fitter.n_coefficients(rank) + self.family.n_parameters,
            "log_lik": fitter.log_lik(deviance),
            "criterion": values,
            "delta": values - values[0],
            "weight": search.weights[:count],
            "averaged": np.arange(len(models)) < self.n_models,
            "average_weight": share,
        }
        left = np.where(rank > 1, deviance / fitter.fit_first(1).deviance[0], 1)
        if self.family.is_linear:
            spare, slopes = len(fitter) - rank, np.where(rank > 1, rank - 1, np.nan)
            table["r2"], table["r2_adjusted"] = 1 - left, 1 - left * (len(fitter) - 1) / spare
            table["f_statistic"] = (1 - left) / slopes / (left / spare)
        elif not self.family.shape_name:
            table["deviance_explained"] = 1 - left
        if search.problem[models].any():
            table["problem"] = np.array(PROBLEMS)[search.problem[models]]
        return pd.DataFrame(table)

    def left_out(self, count: int | None = None) -> pd.DataFrame:
        """The smallest `count` of the candidates that could not be ranked, and why."""
        candidates = self.search.candidates
        models = np.delete(np.arange(len(candidates)), self.search.order)
        models = models[np.argsort(candidates.width[models], kind="stable")[:count]]
        labels = [candidates.label(model) for model in models.tolist()]
        problems = np.array(PROBLEMS)[self.search.problem[models]]
        return pd.DataFrame({"terms": labels, "problem": problems})

    def component_coefficients(self, count: int) -> pd.DataFrame:
        """A row for each coefficient of each of the best `count` candidates."""
        search, design, tables = self.search, self.search.design, []
        terms = np.array([c.term.label if c.term else INTERCEPT for c in design.columns])
        for part, fits in search.fitter.fit_each(search.candidates, search.order[:count]):
            models, columns = np.nonzero(fits.held(len(design)))
            table = {
                "rank": part.start + models + 1,
                "term": terms[columns],
                "coefficient": np.array(design.names)[columns],
                "estimate": self.averaged.raw_coefficients(fits)[models, columns],
            }
            tables.append(pd.DataFrame(table))
        return pd.concat(tables, ignore_index=True)

    def coefficients(self, level: float = 0.95, average: AverageKind | None = None) -> pd.DataFrame:
        _check_level(level)
        table = self.averaged.table(_choice("average", average or self.average, AverageKind), level)
        return table if self.options.interval == "mumin" else widened(table, self.largest, level)

    @cached_property
    def largest(self) -> pd.DataFrame:
        """By coefficient: its estimate, se and df in the largest model that may hold it."""
        return unshrunk(self.search, self._terms_by_importance())

    def importance(self) -> pd.DataFrame:
        """Each term's total weight among the averaged models, and among all candidates."""
        search, models = self.search, self.averaged.models
        candidates = search.candidates
        terms = (*candidates.fixed, *candidates.free)
        table = {
            "term": as_text([term.label for term in terms]),
            "estimate": candidates.totals(models, self.weights),
            "n_models": candidates.totals(models, np.ones(len(models))).astype(int),
            "all_models": candidates.totals(search.order, search.weights),
            "fixed": np.arange(len(terms)) < len(candidates.fixed),
        }
        order = np.lexsort((-table["all_models"], -np.round(table["estimate"], 12)))
        return pd.DataFrame(table).iloc[order].reset_index(drop=True)

    def features_by_importance(self) -> list[str]:
        """The features of the terms that have any weight, the most important first."""
        terms = self._terms_by_importance()
        return list(dict.fromkeys(name for term in terms for name in term.columns))

    def predict(
        self,
        frame: Any,
        scale: Scale = "response",
        *,
        average: AverageKind | None = None,
        combine: Combine = "coefficients",
        level: float = 0.95,
    ) -> pd.DataFrame:
        """The estimate, se, lower and upper of each row. A conditional average has no errors.

        `combine="predictions"` averages the models' own predictions on the scale asked for, where
        "coefficients" averages on the link scale and then transforms.
        """
        schema = self.search.design.schema
        X = schema.encode(frame)
        complete = ~np.isnan(X).any(axis=1)
        table = self.evaluate(X[complete], scale, average=average, combine=combine, level=level)
        table = table.set_axis(np.flatnonzero(complete)).reindex(range(len(X)))
        return table.set_axis(schema.frame_of(frame).index)

    def evaluate(
        self,
        X: np.ndarray,
        scale: Scale = "response",
        *,
        average: AverageKind | None = None,
        combine: Combine = "coefficients",
        level: float = 0.95,
    ) -> pd.DataFrame:
        """`predict` for an encoded matrix."""
        _check_level(level)
        link, design = self.search.fitter.link, self.search.design
        of_predictions = _choice("combine", combine, Combine) == "predictions"
        kind = average or ("full" if of_predictions else self.average)
        if _choice("average", kind, AverageKind) == "conditional" and of_predictions:
            raise ExplainerError("Only coefficients have a conditional average. Leave out combine.")
        Z, offset = design(X), design.schema.offset(X)
        estimate, se = Z @ self.standard(kind) + offset, np.full(len(X), np.nan)
        jackknife = self.search.fitter.jackknife
        reach = margin(np.array([[-1], [1]]), level, jackknife.df if jackknife else None)
        if kind == "full":
            se = standard_errors(Z, self.covariance)
            if self.covering is not None:
                reach = reach * standard_errors(Z, self.covering) / np.where(se > 0, se, np.inf)
        limits = estimate + reach * se
        if _choice("scale", scale, get_args(Scale)[0]) == "response" and link.name != "identity":
            if of_predictions:
                mean, spread = self._mixed_means(Z, offset)
                estimate = link.apply(mean)
                se = spread / abs(link.slope(estimate))
            with np.errstate(over="ignore", divide="ignore"):
                limits = estimate + reach * se
                if link.name == "inverse":
                    limits = np.maximum(limits[::-1], 0)
                limits = link.inverse(limits)
            estimate, se = link.inverse(estimate), se * abs(link.slope(estimate))
        return pd.DataFrame(
            {"estimate": estimate, "se": se, "lower": limits[0], "upper": limits[1]}
        )

    def component_predictions(self, X: np.ndarray, count: int, scale: Scale) -> np.ndarray:
        """Rows × models: what each of the best `count` models predicts for an encoded matrix."""
        search = self.search
        Z, offset = search.design(X), search.design.schema.offset(X)
        parts = search.fitter.fit_each(search.candidates, search.order[:count])
        eta = np.hstack([search.fitter.predict(fits, Z, offset) for _, fits in parts])
        return eta if scale == "link" else search.fitter.link.inverse(eta)

    def tune(self, rows: Rows, **settings: Any) -> Tuning:
        return tune(rows, self.family, self.options, **settings)

    def _terms_by_importance(self) -> list[Term]:
        terms = {term.label: term for term in self.search.design.spans}
        return [terms[label] for label in self.importance().query("n_models > 0")["term"]]

    def _members(self) -> Iterator[tuple[slice, Fits, np.ndarray]]:
        """The averaged models as they predict, with their covariances."""
        return self.averaged.with_covariances()

    def _mixed_means(self, Z: np.ndarray, offset: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Σ w μ, and its revised standard error."""
        link, averaged = self.search.fitter.link, self.averaged
        # Sums are taken around the nearby full average, so that their difference keeps its digits.
        pivot = link.inverse(Z @ self.standard("full") + offset)
        shift, first, second = np.zeros((3, len(Z)))
        for part, fits, covariances in self._members():
            for at, model in enumerate(range(part.start, part.stop)):
                own = Z[:, fits.columns[at]]
                eta = own @ fits.coefficients[at] + offset
                apart = link.inverse(eta) - pivot
                variance = ((own @ covariances[at]) * own).sum(axis=1) * link.slope(eta) ** 2
                shift += averaged.weights[model] * apart
                first += averaged.spread_weights[model] * apart
                second += averaged.spread_weights[model] * (variance + apart**2)
        variance = second - 2 * shift * first + shift**2 * averaged.spread_weights.sum()
        return pivot + shift, np.sqrt(np.maximum(variance, 0))


def _choice(name: str, value: Any, choices: Any) -> Any:
    if value not in get_args(choices):
        raise unknown(name, value, get_args(choices))
    return value


def _check_level(level: float) -> None:
    if not 0 < level < 1:
        raise ExplainerError(f"level must be between 0 and 1, such as 0.95, not {level}.")
