"""The posterior predictive check."""

import numpy as np
import pandas as pd

from explainer_core import Context, ExplainerError, Findings, NotApplicable, Rows
from explainer_core.base import counted, listing, number
from explainer_core.plugin import POSTERIOR
from explainer_methods.posterior import PredictiveCheck

MAX_CELLS = 50_000_000


def compute(context: Context, options: PredictiveCheck) -> Findings:
    model, rows = context.model, _usable_rows(context, options.max_rows)
    if len(rows) * options.replicates > MAX_CELLS:
        raise ExplainerError(
            f"{options.replicates:,} replicates of {len(rows):,} rows are past the limit of "
            f"{MAX_CELLS:,} values. Lower replicates or max_rows."
        )
    y, ends = rows.target, [(1 - options.level) / 2, (1 + options.level) / 2]
    simulated = model.require(POSTERIOR).replicate(rows, options.replicates, context.rng("targets"))
    lower, upper = np.quantile(simulated, ends, axis=0)
    by_row = pd.DataFrame({"row": rows.positions, "observed": y})
    by_row = by_row.assign(estimate=model.evaluate(rows.X)[:, 0], lower=lower, upper=upper)
    coverage = float(np.mean((lower <= y) & (y <= upper)))

    edges = _edges(y)
    histogram = _histogram(y, simulated, edges, ends)
    statistics = _compared_statistics(y, simulated, ends)
    name, share = context.schema.target.name, f"{100 * options.level:g}%"
    missed = statistics[~statistics["observed"].between(statistics["lower"], statistics["upper"])]
    misses = [
        f"{row.statistic} ({number(row.observed)} observed, {number(row.estimate)} simulated)"
        for row in missed.itertuples()
    ]
    return Findings(
        histogram,
        (
            f"The model's {share} predictive intervals hold {coverage:.0%} of the "
            f"{len(y):,} observed values of {name}.",
            f"Simulated data miss the {listing(misses)}."
            if misses
            else f"Simulated data match the centre, spread and tails of {name}.",
        ),
        tables={"statistics": statistics, "rows": by_row},
        interval=(
            f"central {share} of {options.replicates:,} data sets simulated from the posterior"
        ),
        details={
            "coverage": coverage,
            "target": name,
            "beyond": int(((y < edges[0]) | (y > edges[-1])).sum()),
        },
        row_level=("rows",),
        printed=("statistics",),
    )


def _usable_rows(context: Context, max_rows: int | None) -> Rows:
    rows = context.scoring(max_rows).rows
    usable = ~np.isnan(rows.X).any(axis=1) & (rows.case_weights > 0)
    if not usable.any():
        raise NotApplicable("Every row has a gap or no weight, so none can be checked.")
    if not usable.all():
        context.note(f"Left out {counted(int((~usable).sum()), 'row')} with a gap or no weight.")
        rows, context.rows_used = rows.take(np.flatnonzero(usable)), int(usable.sum())
    return rows


def _histogram(
    y: np.ndarray, simulated: np.ndarray, edges: np.ndarray, ends: list[float]
) -> pd.DataFrame:
    counts = np.array([np.histogram(one, edges)[0] for one in (y, *simulated)])
    bins = pd.DataFrame({"value": (edges[:-1] + edges[1:]) / 2})
    return bins.join(_beside(counts / len(y), ends)).assign(n_rows=counts[0])


def _compared_statistics(y: np.ndarray, simulated: np.ndarray, ends: list[float]) -> pd.DataFrame:
    measures = _statistics(np.vstack([y, simulated]))
    table = _beside(measures.to_numpy(), ends)
    table.insert(0, "statistic", measures.columns)
    table["p_value"] = (measures.iloc[1:] >= measures.iloc[0]).mean().to_numpy()
    return table


def _edges(y: np.ndarray) -> np.ndarray:
    """Bins over the body of the data, so that one gross outlier does not flatten the picture."""
    low, high = np.quantile(y, [0.1, 0.9])
    reach = (high - low) or np.ptp(y) or abs(high) or 1
    start, end = low - reach / 2, high + reach / 2
    count = int(np.clip(2 * np.sqrt(len(y)), 6, 30))
    if np.any(y != np.round(y)):
        return np.linspace(start, end, count + 1)
    # Each bin must hold equally many whole numbers.
    step = np.ceil((end - start) / count)
    return np.arange(np.floor(start) - 0.5, end + step, step)


def _statistics(data_sets: np.ndarray) -> pd.DataFrame:
    """Quantiles, since heavy-tailed errors need not have a mean or a variance."""
    low, first, median, third, high = np.quantile(data_sets, [0.05, 0.25, 0.5, 0.75, 0.95], axis=1)
    return pd.DataFrame(
        {
            "median": median,
            "interquartile range": third - first,
            "5th percentile": low,
            "95th percentile": high,
        }
    )


def _beside(measures: np.ndarray, ends: list[float]) -> pd.DataFrame:
    """The first row, which is observed, beside the median and the limits of the others."""
    middle, lower, upper = np.quantile(measures[1:], [0.5, *ends], axis=0)
    return pd.DataFrame(
        {"observed": measures[0], "estimate": middle, "lower": lower, "upper": upper}
    )
