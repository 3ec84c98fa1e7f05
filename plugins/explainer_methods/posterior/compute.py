"""Densities of single parameters, and correlations of pairs."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from explainer_core import Context, ExplainerError, Findings, NotApplicable
from explainer_core.base import number, unknown
from explainer_core.data import even_steps
from explainer_core.linear import INTERCEPT
from explainer_core.plugin import POSTERIOR, Draws
from explainer_methods.posterior import PosteriorDensities, PosteriorPairs

_POINTS, _BINS_PER_POINT = 60, 5
_DRAWS_SHOWN = 250


def densities(context: Context, options: PosteriorDensities) -> Findings:
    posterior = _posterior(context)
    draws, summary = posterior.draws, posterior.summary(options.level)
    sigma, nu, r2 = summary.iloc[-3:].itertuples()
    names = _chosen(options.terms, draws, list(draws))
    curves = [_density(draws[name].to_numpy()).assign(term=name) for name in names]
    tails = _tails(nu.median, nu.upper)
    return Findings(
        pd.concat(curves, ignore_index=True)[["term", "value", "estimate"]],
        (
            f"The errors in {context.schema.target.name} have a scale σ of "
            f"{number(sigma.estimate)} and {tails} (median ν {number(nu.median)}), and R² is "
            f"{number(r2.estimate, 2)}.",
            *posterior.cautions,
            posterior.convergence(),
        ),
        tables={"summary": summary.set_index("term").loc[names].reset_index()},
        interval=f"{100 * options.level:g}% highest-density interval of the posterior",
        details={"symbols": _symbols(draws)},
    )


def pairs(context: Context, options: PosteriorPairs) -> Findings:
    posterior = _posterior(context)
    draws = posterior.draws
    usual = [name for name in draws.columns[:-1] if name != INTERCEPT]
    names = _chosen(options.terms, draws, usual)
    if len(names) < 2:
        raise ExplainerError("A pair needs two parameters. Name at least two in terms.")
    first, second = np.triu_indices(len(names), 1)
    table = pd.DataFrame({"term": np.take(names, first), "term_2": np.take(names, second)})
    table["estimate"] = np.corrcoef(draws[names], rowvar=False)[first, second]
    table = table.sort_values("estimate", key=abs, ascending=False, kind="stable")
    shown = even_steps(len(draws), _DRAWS_SHOWN)
    drawn = pd.unique(table.head(options.top)[["term", "term_2"]].to_numpy().ravel())
    thinned = draws[drawn].iloc[shown].set_axis(shown).stack().rename_axis(["draw", "term"])
    closest = table.iloc[0]
    return Findings(
        table.reset_index(drop=True),
        (
            f"The most closely tied parameters are {closest['term']} and {closest['term_2']}, "
            f"whose draws have a correlation of {closest['estimate']:.2f}.",
            *posterior.cautions,
        ),
        tables={"draws": thinned.reset_index(name="value")},
        details={"top": options.top, "n_draws": len(draws), "symbols": _symbols(draws)},
    )


def _posterior(context: Context) -> Draws:
    context.uses_no_rows("The posterior belongs to the fit")
    return context.model.require(POSTERIOR)


def _tails(median_nu: float, upper_nu: float) -> str:
    if median_nu < 10:
        return "heavy tails"
    return "somewhat heavy tails" if median_nu < 30 and upper_nu < 50 else "no sign of heavy tails"


def _symbols(draws: pd.DataFrame) -> dict[str, str]:
    return dict(zip(draws.columns[-3:], ("scale σ", "normality ν", "R²"), strict=True))


def _chosen(wanted: Sequence[str] | None, draws: pd.DataFrame, default: list[str]) -> list[str]:
    for name in wanted or ():
        if name not in draws:
            raise unknown("term", name, draws.columns)
    # With no slope, R² is zero in every draw.
    names = [name for name in dict.fromkeys(wanted or default) if np.ptp(draws[name]) > 0]
    if not names:
        raise NotApplicable("These parameters have the same value in every draw. Name others.")
    return names


def _density(values: np.ndarray) -> pd.DataFrame:
    """A binned Gaussian kernel estimate with Silverman's bandwidth, over all but the far tails."""
    start, lower, upper, end = np.quantile(values, [0.0005, 0.25, 0.75, 0.9995])
    spread = upper - lower
    start, end = max(start, lower - 6 * spread), min(end, upper + 6 * spread)
    counts, edges = np.histogram(values, _POINTS * _BINS_PER_POINT + 1, (start, end))
    step = (end - start) / len(counts)
    bandwidth = 0.9 * min(values.std(), spread / 1.34) * len(values) ** -0.2
    density = gaussian_filter1d(counts / (len(values) * step), bandwidth / step)
    kept = slice(None, None, _BINS_PER_POINT)
    return pd.DataFrame({"value": (edges[:-1] + step / 2)[kept], "estimate": density[kept]})
