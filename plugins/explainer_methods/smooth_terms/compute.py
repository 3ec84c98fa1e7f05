"""From a model's smooths to their tests, curves and partial residuals."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from explainer_core import Context, Findings
from explainer_core.base import GridSpec, counted, listing, number
from explainer_core.data import bulk, positions, support
from explainer_core.models import Sweep, band_wording, prediction_name
from explainer_core.plugin import SMOOTHS, Smooths
from explainer_methods.smooth_terms import SmoothTerms

_PRINTED = ("n", "edf", "r2_adjusted", "deviance_explained", "criterion", "score", "scale")
#: A smooth with fewer effective degrees of freedom than this looks straight.
_STRAIGHT = 1.1


def compute(context: Context, options: SmoothTerms) -> Findings:
    model = context.model
    smooths: Smooths = model.require(SMOOTHS)
    table, figures = smooths.tests(), dict(smooths.figures)
    tables = {"fit": pd.DataFrame([{name: figures[name] for name in _PRINTED}])}
    if "lambda" in table:
        tables["penalties"], table = table[["feature", "lambda"]], table.drop(columns="lambda")
    if smooths.drawn:
        tables["curves"] = pd.concat(
            [_curve(context, smooths, at, options) for at in smooths.drawn], ignore_index=True
        )
        _note_far_ends(context, tables["curves"], options.grid)
        if options.residuals and context.rows.y is not None:
            tables["residuals"] = _residuals(context, smooths, options.max_rows)
    context.rows_used = len(model.rows)
    if not context.has_own_rows:
        context.note("The tests belong to the fit. The rows given as data supply the residuals.")

    return Findings(
        table,
        _sentences(table, figures, model.schema.target.name),
        tables=tables,
        axis=f"effect on {prediction_name(model, 'link')}",
        interval=band_wording(model, options.level),
        details=figures,
        row_level=["residuals"] if "residuals" in tables else [],
        printed=("table", "fit"),
    )


def _points(context: Context, position: int, grid: GridSpec) -> np.ndarray:
    """The user's values, or else even steps, since quantiles would cut a curve's corners."""
    given = context.grid(position, grid)
    if isinstance(grid, Mapping):
        if context.schema.features[position].name in grid:
            return given
        return _points(context, position, SmoothTerms().grid)
    return np.linspace(*bulk(context.shared_column(position)[0]), grid)


def _note_far_ends(context: Context, curves: pd.DataFrame, grid: GridSpec) -> None:
    cut = [
        name
        for name, values in curves.groupby("feature", sort=False)["value"]
        if not (isinstance(grid, Mapping) and name in grid)
        and np.ptp(values) < np.ptp(context.rows.X[:, context.schema.index(name)])
    ]
    if cut:
        context.note(f"The curves stop short of a few outlying values of {listing(cut)}.")


def _curve(context: Context, smooths: Smooths, position: int, options: SmoothTerms) -> pd.DataFrame:
    feature, X = context.schema.features[position], context.rows.X
    points = _points(context, position, options.grid)
    estimate, se = smooths.curve(position, Sweep.along(position, points).applied(X[:1]))
    half = special.ndtri((1 + options.level) / 2) * se
    return positions(feature, points).assign(
        estimate=estimate,
        se=se,
        lower=estimate - half,
        upper=estimate + half,
        **support(feature, X[:, position], points, context.rows.weights),
    )


def _residuals(context: Context, smooths: Smooths, max_rows: int | None) -> pd.DataFrame:
    """Each smooth plus the working residual, which is a row's error on the link scale."""
    model, known = context.model, np.flatnonzero(~np.isnan(context.rows.target))
    if max_rows is not None and len(known) > max_rows:
        context.note(
            f"Partial residuals are given for a random sample of {max_rows:,} of the "
            f"{len(known):,} rows. The tests and curves use them all."
        )
        known = np.sort(context.rng("rows").choice(known, max_rows, replace=False))
    rows = context.rows.take(known)
    eta = model.evaluate(rows.X, "link")[:, 0]
    with np.errstate(all="ignore"):
        working = (rows.target - model.link.inverse(eta)) / model.link.slope(eta)
    working[~np.isfinite(working)] = np.nan
    parts = [
        positions(context.schema.features[at], rows.X[:, at]).assign(
            row=rows.positions, estimate=smooths.curve(at, rows.X)[0] + working
        )
        for at in smooths.drawn
    ]
    return pd.concat(parts, ignore_index=True)


def _sentences(table: pd.DataFrame, figures: Mapping[str, Any], target: str) -> list[str]:
    clear = table[table["p_value"] < 0.05].sort_values("p_value", kind="stable")
    which = f"the effect is clear (p < 0.05) for {listing(clear['feature'], 5)}"
    sentences = [
        f"The additive model explains {figures['deviance_explained']:.1%} of the deviance in "
        f"{target}, and of its {counted(len(table), 'smooth')} "
        f"{which if len(clear) else 'none has a clear effect (p < 0.05)'}."
    ]
    if len(straight := table[table["edf"] < _STRAIGHT]):
        sentences.append(f"The fit is a straight line in {listing(straight['feature'])}.")
    if "k" in table and len(cramped := table[(table["k"] > 5) & (table["edf"] > table["k"] - 1.5)]):
        sentences.append(
            f"The curve uses nearly all the freedom that it was given for "
            f"{listing(cramped['feature'])}, so a larger k may change it."
        )

    sentences.append(
        f"The family is {figures['family']} with the {figures['link']} link, and the statistic is "
        f"{figures['test']}. Adjusted R² is {number(figures['r2_adjusted'])}, "
        f"{figures['criterion']} {figures['score']:.5g} and the scale "
        f"{number(figures['scale'], 4)}, on {counted(figures['n'], 'row')}."
    )
    return sentences
