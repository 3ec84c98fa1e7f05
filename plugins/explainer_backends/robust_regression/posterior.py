"""The draws in the user's units, and what is read off them."""

from typing import Any

import attrs
import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

from explainer_core import Findings, Rows
from explainer_core.base import counted, optional_module
from explainer_core.linear import Design, Jackknife

MAX_R_HAT = 1.01
MIN_ESS = 400


@attrs.frozen(eq=False, repr=False)
class Posterior:
    """The fitted model's `estimator`."""

    design: Design
    #: The coefficients, and then σ, ν and R².
    names: tuple[str, ...]
    #: Parameters × chains × draws.
    values: np.ndarray
    #: What a reader of the coefficients must know, such as which predictors are redundant.
    cautions: tuple[str, ...]
    #: The mean case weight. σ is the scale of a row with this weight.
    unit_weight: float
    #: Where in the table, counting from 0, the gross outliers stand that the fit did without.
    set_aside: np.ndarray
    #: Each parameter's rank-normalised split R-hat, and its bulk and tail effective sizes.
    diagnostics: pd.DataFrame = attrs.field()
    #: What has spread the coefficients' draws, where rows belong together.
    jackknife: Jackknife | None = None

    @diagnostics.default
    def _diagnose(self) -> pd.DataFrame:
        found = np.full((len(self.names), 3), np.nan)
        for at, values in enumerate(self.values):
            if np.ptp(values) > 0:
                # ArviZ takes a small absolute range for a constant.
                values = (values - values.mean()) / np.ptp(values)
                tail = array_stats.ess(values, method="tail", prob=0.05)
                found[at] = array_stats.rhat(values), array_stats.ess(values), tail
        return pd.DataFrame(found, columns=["r_hat", "ess", "ess_tail"])

    def __repr__(self) -> str:
        return f"<Posterior of {len(self.names)} parameters. {self.convergence()}>"

    @property
    def terms(self) -> tuple[str, ...]:
        return self.names[:-3]

    @property
    def draws(self) -> pd.DataFrame:
        """A column for each parameter, indexed by chain and draw."""
        index = pd.MultiIndex.from_product(
            map(range, self.values.shape[1:]), names=["chain", "draw"]
        )
        return pd.DataFrame(self.values.reshape(len(self.names), -1).T, index, list(self.names))

    @property
    def r_hat(self) -> float:
        return float(self.diagnostics["r_hat"].max())

    @property
    def ess(self) -> float:
        return float(self.diagnostics[["ess", "ess_tail"]].min(axis=None))

    @property
    def converged(self) -> bool:
        return self.r_hat < MAX_R_HAT and self.ess >= MIN_ESS

    def convergence(self) -> str:
        chains, draws = self.values.shape[1:]
        return (
            f"The {chains} chains of {counted(draws, 'draw')} have "
            f"{'' if self.converged else 'not '}converged: R-hat is at most {self.r_hat:.3f}, and "
            f"the least effective sample size is {self.ess:,.0f}."
        )

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Each parameter's mean, sd, highest-density interval, median and diagnostics."""
        flat = self.values.reshape(len(self.names), -1)
        lower, upper = array_stats.hdi(flat, level).T
        figures = {"estimate": flat.mean(axis=1), "se": flat.std(axis=1, ddof=1)}
        figures |= {"lower": lower, "upper": upper, "median": np.median(flat, axis=1)}
        return pd.DataFrame({"term": self.names, **figures}).join(self.diagnostics)

    def coefficients(self, level: float) -> Findings:
        table, widened = self.summary(level), self.jackknife.wording if self.jackknife else ""
        return Findings(
            table.iloc[:-3],
            (*self.cautions, self.convergence()),
            tables={"parameters": table.iloc[-3:].reset_index(drop=True)},
            interval=f"{100 * level:g}% highest-density interval of the posterior{widened}",
            printed=("table", "parameters"),
        )

    def replicate(self, rows: Rows, count: int, rng: np.random.Generator) -> np.ndarray:
        """New targets for these rows as count × rows, each set under one draw."""
        flat = self.values.reshape(len(self.names), -1)
        chosen = flat[:, rng.integers(flat.shape[1], size=count)].T
        errors = chosen[:, [-3]] * rng.standard_t(chosen[:, [-2]], (count, len(rows)))
        if rows.weights is not None:
            errors /= np.sqrt(rows.weights / self.unit_weight)
        return chosen[:, :-3] @ self.design.raw(rows.X).T + rows.offset + errors

    def to_arviz(self) -> Any:
        """A DataTree whose posterior group has `beta` by term, `sigma`, `nu` and `r2`."""
        arviz = optional_module("arviz_base", "to_arviz", "arviz")
        values = self.values.copy()
        others = dict(zip(("sigma", "nu", "r2"), values[-3:], strict=True))
        return arviz.from_dict(
            {"posterior": {"beta": np.moveaxis(values[:-3], 0, -1), **others}},
            coords={"term": list(self.terms)},
            dims={"beta": ["term"]},
        )
