"""From a model to each row's honest prediction, the confusion table and calibration."""

import numpy as np
import pandas as pd
from scipy import special

from explainer_core import Context, Findings, NotApplicable, Rows
from explainer_core.base import counted, number
from explainer_core.data import FollowUp
from explainer_core.models import prediction_name
from explainer_methods.predictions import Predictions

_Z = special.ndtri(0.975)
_ROWS_PER_BIN = 10


def compute(context: Context, options: Predictions) -> Findings:
    model, schema = context.model, context.schema
    scoring = context.scoring(options.max_rows, options.out_of_bag, options.cross_validate)
    rows, values = scoring.rows, scoring.predictions()
    if not (rows.case_weights.any() and np.isfinite(values).all()):
        raise NotApplicable(
            "The rows have no weight, or the model predicts a gap for some. Give others as data=."
        )
    if rows.weights is not None:
        context.note(f"Shares and means are weighted by {schema.weights}.")
    table = pd.DataFrame({"row": rows.positions, "observed": rows.target})
    tables = {}
    is_regression = not model.task.predicts_chances
    if model.task.is_timed:
        seen, sentences = FollowUp.of(rows.target), []
        table = table.assign(observed=seen.times, event=seen.events, estimate=values[:, 0])
    elif is_regression:
        table = table.assign(estimate=values[:, 0], residual=rows.target - values[:, 0])
        sentences = [_describe_misses(table["residual"].to_numpy(), rows, scoring.source)]
    else:
        names = np.array(schema.classes)
        observed, predicted = rows.target.astype(np.intp), scoring.classes(values)

        table = table.assign(observed=names[observed], predicted=names[predicted])
        table = schema.by_class(table, estimate=values)
        tables["confusion"] = _confusion(names, observed, predicted, rows.case_weights)
        sentences = [_describe_confusion(tables["confusion"], scoring.source)]

    bins = [_calibration(output, rows, at, options.bins) for at, output in enumerate(values.T)]
    if model.task.is_by_class:
        bins = [part.assign(**{"class": k}) for part, k in zip(bins, schema.classes, strict=True)]
    tables["calibration"] = calibration = pd.concat(bins, ignore_index=True)
    if not is_regression:
        gap = np.average(
            abs(calibration["observed"] - calibration["estimate"]), weights=calibration["share"]
        )
        sentences.append(
            f"Predicted chances differ from the observed shares by {100 * gap:.1f} percentage "
            "points on average."
        )
    if model.task.is_timed:
        context.note("The observed share in each bin is Kaplan and Meier's, at the horizon.")
    covered = "mean in each bin" if is_regression else "share in each bin (Wilson)"
    return Findings(
        table,
        sentences,
        tables=tables,
        axis=prediction_name(scoring.model),
        interval=f"95% confidence interval for the observed {covered}",
        details={"source": scoring.source, "target": schema.target.name},
        row_level=["table"],
    )


def _confusion(
    names: np.ndarray, observed: np.ndarray, predicted: np.ndarray, weights: np.ndarray
) -> pd.DataFrame:
    count = len(names)
    cells = observed * count + predicted
    weight = np.bincount(cells, weights, count**2).reshape(count, count)
    with np.errstate(invalid="ignore"):
        share = weight / weight.sum(axis=1, keepdims=True)
    return pd.DataFrame(
        {
            "observed": names.repeat(count),
            "predicted": np.tile(names, count),
            "n_rows": np.bincount(cells, minlength=count**2),
            "share": share.ravel(),
        }
    )


def _calibration(predicted: np.ndarray, rows: Rows, output: int, bins: int) -> pd.DataFrame:
    """Mean predictions and outcomes in bins of about equal size. Equal predictions share a bin."""
    schema, counts = rows.schema, rows.case_weights > 0
    predicted, y, weights = (own[counts] for own in (predicted, rows.target, rows.case_weights))
    bins = max(1, min(bins, len(y) // _ROWS_PER_BIN))
    edges = np.quantile(predicted, np.arange(1, bins) / bins)
    _, which, sizes = np.unique(
        np.searchsorted(edges, predicted), return_inverse=True, return_counts=True
    )
    # Bin by bin, since a censored row's part depends on the rows beside it.
    truth = np.empty(len(y))
    for own in np.split(np.argsort(which, kind="stable"), sizes.cumsum()[:-1]):
        truth[own] = schema.task.truth(y[own], schema.target, weights[own])[:, output]
    weight = np.bincount(which, weights)
    # Kish's effective number of rows, which is their count where the weights are equal.
    count = weight**2 / np.bincount(which, weights**2)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(which, weights * values) / weight

    centre = observed = mean(truth)
    spread = mean((truth - observed[which]) ** 2)
    if not schema.task.predicts_chances:
        spare = np.where(sizes > 1, count - 1, np.nan)
        half = special.stdtrit(spare, 0.975) * np.sqrt(spread / spare)
    else:
        # Censored rows tell less than whole ones, by as much as they widen the spread.
        observed = observed.clip(0, 1)
        whole = observed * (1 - observed)
        count = count * np.divide(whole, spread, out=np.ones(len(count)), where=spread > 1e-12)
        centre = (observed * count + _Z**2 / 2) / (count + _Z**2)
        half = _Z * np.sqrt(count * observed * (1 - observed) + _Z**2 / 4) / (count + _Z**2)
    return pd.DataFrame(
        {
            "estimate": mean(predicted),
            "observed": observed,
            "lower": centre - half,
            "upper": centre + half,
            "n_rows": sizes,
            "share": weight / weight.sum(),
        }
    )


def _describe_misses(residuals: np.ndarray, rows: Rows, source: str) -> str:
    half, most = np.quantile(
        abs(residuals), [0.5, 0.9], weights=rows.case_weights, method="inverted_cdf"
    )
    return (
        f"Half of the predictions ({source}) are within {number(half)} of the true "
        f"{rows.schema.target.name}, and nine in ten within {number(most)}."
    )


def _describe_confusion(confusion: pd.DataFrame, source: str) -> str:
    wrong = confusion[confusion["observed"] != confusion["predicted"]]
    worst = wrong.loc[wrong["n_rows"].idxmax()]
    if not worst["n_rows"]:
        return f"Every row is given its true class ({source})."
    return (
        f"The commonest mistake ({source}) is to take {worst['observed']} for "
        f"{worst['predicted']}: {counted(worst['n_rows'], 'row')}, or {worst['share']:.1%} of "
        "that class."
    )
