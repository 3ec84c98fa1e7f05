"""From a model's smooths to their tests, curves and partial residuals."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from explainer_core import Context, Findings
from explainer_core.base import GridSpec, counted, listed_points, listing, number
from explainer_core.data import bulk, margin, positions, support
from explainer_core.linear import EFFECTS
from explainer_core.models import Sweep, band_df, band_wording, prediction_name
from explainer_core.plugin import SMOOTHS, Smooths
from explainer_methods.smooth_terms import SmoothTerms
from explainer_methods.smooth_terms.effects import effect_tables

_PRINTED = ("n", "edf", "r2_adjusted", "deviance_explained", "criterion", "score", "scale")
#: The further parameters that a family may have.
_SHAPES = ("theta", "power", "phi")
_STEPS, _STEPS_PER_EDF = 40, 4
#: The effective degrees of freedom between which a smooth looks straight, and below which flat.
_STRAIGHT, _ALL_BUT_STRAIGHT, _GONE = 1.1, 0.99, 0.1


def compute(context: Context, options: SmoothTerms) -> Findings:
    model = context.model
    smooths: Smooths = model.require(SMOOTHS)
    table, figures = smooths.tests(), dict(smooths.figures)
    shown = [*_PRINTED, *(name for name in (*_SHAPES, "aic") if name in figures)]
    tables = {"fit": pd.DataFrame([{name: figures[name] for name in shown}])}
    if "lambda" in table:
        tables["penalties"] = table.filter(["feature", "term", "lambda"]).dropna()
        table = table.drop(columns="lambda")
    # A curve needs several points for each bend. A surface's feature is no single column's name.
    bends = table.groupby("feature")["edf"].max()
    steps = {
        name: int(np.clip(_STEPS_PER_EDF * edf, _STEPS, 2000))
        for name, edf in bends.fillna(0).items()
    }
    points = partial(_points, context, options.grid, steps)
    if smooths.drawn:
        tables["curves"] = pd.concat(
            [_curve(context, smooths, at, points(at), options.level) for at in smooths.drawn],
            ignore_index=True,
        )
        _note_far_ends(context, tables["curves"], options.grid)
        if options.residuals and context.rows.y is not None:
            tables["residuals"] = _residuals(context, smooths, options.max_rows)
    if (effects := model.get(EFFECTS)) is not None:
        sides = partial(_points, context, options.grid, {})
        tables |= effect_tables(context, effects, points, sides, options.level)
    context.rows_used = len(model.rows)
    if not context.has_own_rows:
        context.note("The tests belong to the fit. The rows given as data supply the residuals.")

    return Findings(
        table,
        _sentences(table, figures, model.schema.target.name, tables.get("variances")),
        tables=tables,
        axis=f"effect on {prediction_name(model, 'link')}",
        interval=band_wording(model, options.level),
        details=figures,
        row_level=[name for name in ("residuals", "random_effects") if name in tables],
        printed=["table", *(name for name in ("fit", "variances") if name in tables)],
    )


def _points(
    context: Context, grid: GridSpec | None, steps: Mapping[Any, int], position: int
) -> np.ndarray:
    """The user's values, or else even steps, since quantiles would cut a curve's corners."""
    name = context.schema.features[position].name
    given = context.grid(position, grid)
    if name in listed_points(grid):
        return given
    count = grid if isinstance(grid, int) else steps.get(name, _STEPS)
    return np.linspace(*bulk(context.shared_column(position)[0]), count)


def _note_far_ends(context: Context, curves: pd.DataFrame, grid: GridSpec | None) -> None:
    cut = [
        name
        for name, values in curves.groupby("feature", sort=False)["value"]
        if name not in listed_points(grid)
        and np.ptp(values) < np.ptp(context.rows.X[:, context.schema.index(name)])
    ]
    if cut:
        context.note(f"The curves stop short of a few outlying values of {listing(cut)}.")


def _curve(
    context: Context, smooths: Smooths, position: int, points: np.ndarray, level: float
) -> pd.DataFrame:
    feature, X = context.schema.features[position], context.rows.X
    along = Sweep.along(position, points).applied(X[:1])
    estimate, se = smooths.curve(position, along)
    # This is no part of the contract, since only some fits have it.
    wider = smooths.wider_se(position, along) if hasattr(smooths, "wider_se") else None
    half = margin(se if wider is None else wider, level, band_df(context.model))
    return positions(feature, points).assign(
        estimate=estimate,
        se=se,
        **({} if wider is None else {"se_unconditional": wider}),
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


def _sentences(
    table: pd.DataFrame, figures: Mapping[str, Any], target: str, variances: pd.DataFrame | None
) -> list[str]:
    names = table["feature"]
    terms = table.get("term", names)
    is_random = terms.isin([] if variances is None else variances["term"])
    is_plain = (terms == "s(" + names + ")") & ~is_random
    table = table.assign(feature=names.where(is_plain, terms))
    clear = table[table["p_value"] < 0.05].sort_values("p_value", kind="stable")
    which = f"The effect is clear (p < 0.05) for {listing(clear['feature'], 5)}"
    sentences = [
        f"The additive model explains {figures['deviance_explained']:.1%} of the deviance in "
        f"{target}, with {counted(len(table), 'smooth term')}. "
        f"{which if len(clear) else 'No smooth term has a clear effect (p < 0.05)'}."
    ]
    if len(straight := table[table["edf"].between(_ALL_BUT_STRAIGHT, _STRAIGHT) & is_plain]):
        sentences.append(f"The fit is a straight line in {listing(straight['feature'])}.")
    if len(gone := table[table["edf"] < _GONE]):
        sentences.append(f"The penalty has all but removed {listing(gone['feature'])}.")
    sizes = table.get("k", 0)
    # A smooth with no penalty uses all its freedom by design.
    is_full = (sizes > 5) & (table["edf"] > sizes - 1.5) & (table["ref_df"] > table["edf"] + 1e-6)
    if len(cramped := table[is_full & ~is_random]):
        sentences.append(
            "The curve uses nearly all the freedom that it was given for "
            f"{listing(cramped['feature'])}, so a larger k may change it."
        )
    if variances is not None:
        sentences += [
            f"The {row.n_groups:,} groups of {row.term} differ with a standard deviation of "
            f"{number(row.sd)}, on the link scale."
            for row in variances.itertuples()
        ]
    return [*sentences, _describe_fit(figures)]


def _describe_fit(figures: Mapping[str, Any]) -> str:
    shape = "".join(f" ({name} {number(figures[name])})" for name in _SHAPES if name in figures)
    aic = f" AIC is {figures['aic']:,.1f}." if "aic" in figures else ""
    return (
        f"The family is {figures['family']}{shape} with the {figures['link']} link, and the "
        f"statistic is {figures['test']}. Adjusted R² is {number(figures['r2_adjusted'])}, "
        f"{figures['criterion']} {number(figures['score'], 5)} and the scale "
        f"{number(figures['scale'], 4)}, on {counted(figures['n'], 'row')}.{aic}"
    )
