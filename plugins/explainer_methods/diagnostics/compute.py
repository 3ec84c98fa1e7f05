"""Runs the checks that apply to a fit, and gathers their verdicts."""

import numpy as np
import pandas as pd
from scipy import special

from explainer_core import Context, Findings, NotApplicable, Rows
from explainer_core.base import listing
from explainer_core.data import find_column, times_of
from explainer_core.linear import FITTED_MEANS, FittedHazards, FittedMeans
from explainer_core.models import prediction_name
from explainer_methods.diagnostics import Diagnostics, checks
from explainer_methods.diagnostics.hazards import proportional_hazards

_POINTS = 200
#: So many rows do not fall into order by chance, nor do their rises so far outnumber their falls.
_TELLING, _ONE_WAY = 20, 0.8
_NAMES = {"k": "the size of each basis", "distribution": "the residuals' distribution"}


def compute(context: Context, options: Diagnostics) -> Findings:
    fit = context.model.require(FITTED_MEANS)
    context.uses_no_rows("The checks belong to the fit")
    if isinstance(fit, FittedHazards):
        return proportional_hazards(context, fit, options)
    if fit.family.has_scale and np.abs(fit.rows.target - fit.mu).max() < 1e-9 * np.ptp(fit.mu):
        raise NotApplicable("The model fits every row exactly, so it has no residuals to check.")
    kind, quantiles = "quantile residual", fit.quantile_residuals(context.rng("residuals"))
    residuals = quantiles
    if residuals is None:
        kind, residuals = "deviance residual", fit.deviance_residuals / np.sqrt(fit.scale)
        context.note(
            f"The {fit.family.name} family names no distribution, so these are scaled deviance "
            "residuals, which need not be normal."
        )
    outcomes = [
        checks.basis_sizes(fit, residuals, context.rng("ties")),
        checks.concurvity(fit),
        checks.dispersion(fit),
    ]
    if (ordered := _time_order(fit.rows, options.order_by or context.schema.order_by)) is not None:
        order, name = ordered
        if (group := _shared(fit.rows, order)) and not options.order_by:
            context.note(f"Neighbours share their {group}, for which the intervals allow.")
        else:
            outcomes.append(checks.autocorrelation(residuals[order], name))
    else:
        context.note("The table is sorted by its target, so autocorrelation needs order_by.")
    if quantiles is not None:
        outcomes.append(checks.distribution(fit, quantiles))
    table = pd.DataFrame([line for outcome in outcomes for line in outcome.lines])
    tables = {name: own for outcome in outcomes for name, own in outcome.tables.items()}
    tables |= _residual_tables(context, fit, residuals, options.max_rows)
    return Findings(
        table,
        [*(claim for outcome in outcomes for claim in outcome.cautions), *_passed(table)],
        tables=tables,
        details={"residual": kind, "prediction": prediction_name(context.model, "link")},
        row_level=["residuals", "quantiles"],
        printed=["table"],
    )


def _time_order(rows: Rows, named: str | None) -> tuple[np.ndarray, str] | None:
    """The rows in order and that order's name, or None if there is none to go by."""
    if named is not None:
        column = rows.frame[name := find_column(rows.source, named, "order_by")]
        return np.argsort(times_of(column), kind="stable"), f"the order of {name}"
    for at, feature in enumerate(rows.schema.features):
        if feature.kind == "date" and len(np.unique(rows.X[:, at])) == len(rows):
            return np.argsort(rows.X[:, at]), f"the order of {feature.name}"
    return None if _is_sorted_by_target(rows) else (np.arange(len(rows)), "the table's order")


def _shared(rows: Rows, order: np.ndarray) -> str | None:
    """The column of subjects, if most neighbours are of one and the model has no term for it."""
    name = rows.schema.group_by
    if name is None or rows.groups is None or name in rows.schema.names:
        return None
    return name if np.mean(np.diff(rows.groups[order]) == 0) >= 0.5 else None


def _is_sorted_by_target(rows: Rows) -> bool:
    """In all, or within each run of like rows, or with the commonest outcome in long blocks."""
    steps = np.diff(rows.target)
    within = steps[(rows.X[1:] == rows.X[:-1]).all(axis=1) & (steps != 0)]
    values, counts = np.unique(rows.target, return_counts=True)
    places = np.flatnonzero(rows.target == values[counts.argmax()])
    n_blocks = 1 + np.count_nonzero(np.diff(places) > 1)
    by_chance = len(places) * (1 - len(places) / len(rows))
    return bool(
        len(rows) < 3
        or (steps >= 0).all()
        or (steps <= 0).all()
        or (len(within) >= _TELLING and abs(np.sign(within).mean()) > _ONE_WAY)
        or n_blocks <= min(len(places) / _TELLING, by_chance / 10)
    )


def _residual_tables(
    context: Context, fit: FittedMeans, residuals: np.ndarray, max_rows: int | None
) -> dict[str, pd.DataFrame]:
    n_rows, chosen = len(residuals), np.arange(len(residuals))
    if max_rows is not None and n_rows > max_rows:
        context.note(
            f"Residuals are listed for a random sample of {max_rows:,} of the {n_rows:,} rows. "
            "The checks use them all."
        )
        chosen = np.sort(context.rng("rows").choice(n_rows, max_rows, replace=False))
    each = {
        "row": fit.rows.positions[chosen],
        "prediction": fit.family.link.apply(fit.mu[chosen]),
        "estimate": residuals[chosen],
    }
    # Even steps on the normal scale keep the tails, where a misfit shows.
    far = special.ndtri(0.5 / n_rows)
    ranks = np.unique((special.ndtr(np.linspace(far, -far, _POINTS)) * n_rows).astype(int))
    ranks = np.arange(n_rows) if n_rows <= _POINTS else ranks
    lower, upper = special.ndtri(special.betaincinv(ranks + 1, n_rows - ranks, [[0.025], [0.975]]))
    quantiles = {
        "expected": special.ndtri((ranks + 0.5) / n_rows),
        "estimate": np.sort(residuals)[ranks],
        "lower": lower,
        "upper": upper,
    }
    return {"residuals": pd.DataFrame(each), "quantiles": pd.DataFrame(quantiles)}


def _passed(table: pd.DataFrame) -> list[str]:
    # A dispersion that the family estimates is listed, but cannot fail.
    tested = table[(table["check"] != "dispersion") | table["p_value"].notna()]
    failed = tested.groupby("check", sort=False)["failed"].any()
    if not len(passed := failed.index[~failed]):
        return [] if failed.any() else ["No check applies to this fit."]
    names = listing(_NAMES.get(name, name) for name in passed)
    count = f"{len(passed)} of {len(failed)} checks" if failed.any() else "every check that applies"
    return [f"The fit passes {count}: {names}."]
