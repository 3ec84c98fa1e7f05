"""What each cut-off would flag, and the one that costs least."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from explainer_core import ExplainerError
from explainer_core.base import numbers_apart, percent
from explainer_core.data import Feature, ScoreCounts, Tally

_ROUND = np.arange(1, 20) / 20
_SHARES_FLAGGED = np.array([0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5])


def cutoffs(
    tally: Tally, costs: Mapping[Any, float] | None, present: float, target: Feature
) -> tuple[pd.DataFrame, list[str], dict[str, float]]:
    """The table by threshold and, if there are costs, a sentence and details on the best one."""
    counts = ScoreCounts.joined(tally["scores", 1])
    # A rare class's chances all lie below the round thresholds.
    shares = (counts.inside + counts.outside)[::-1].cumsum() / tally["weight"]
    at = np.searchsorted(shares, _SHARES_FLAGGED).clip(max=len(shares) - 1)
    small = [float(f"{score:.2g}") for score in counts.scores[::-1][at] if 0 < score < 0.2]
    thresholds = np.unique([*_ROUND, *small, present])
    if costs is None:
        return _table(counts, thresholds, None, tally["rows"]), [], {}
    prices = (costs.get("false_positive", 1.0), costs.get("false_negative", 1.0))
    if not all(0 < price < np.inf for price in prices):
        raise ExplainerError(f"Each of the costs must be above zero, not {dict(costs)}.")
    between = np.r_[0, counts.scores, 1]
    every = _table(counts, np.unique(between[1:] + between[:-1]) / 2, prices, tally["rows"])
    best = every.loc[every["cost"].idxmin()]
    table = _table(counts, np.unique([*thresholds, best["threshold"]]), prices, tally["rows"])
    least, now = numbers_apart(best["cost"], table.set_index("threshold")["cost"][present])
    sentence = (
        f"At these costs the best cut-off is {percent(best['threshold'])}. It flags "
        f"{percent(best['share_flagged'])} of the rows as {target.labels[1]} and costs {least} a "
        f"row, against {now} at {percent(present)}. Were the chances exact, it would be "
        f"{percent(prices[0] / sum(prices))}."
    )
    return table, [sentence], {"best_threshold": best["threshold"]}


def _table(
    counts: ScoreCounts, thresholds: np.ndarray, prices: tuple[float, float] | None, n_rows: int
) -> pd.DataFrame:
    true, false = counts.flagged(thresholds)
    positives, negatives = counts.inside.sum(), counts.outside.sum()
    total = positives + negatives
    with np.errstate(invalid="ignore", divide="ignore"):
        columns = {
            "threshold": thresholds,
            "n_rows": np.round((true + false) / total * n_rows).astype(int),
            "share_flagged": (true + false) / total,
            "precision": true / (true + false),
            "recall": true / positives,
            "false_positive_rate": false / negatives,
            "lift": true / (true + false) * total / positives,
        }
    if prices is not None:
        columns["cost"] = (prices[0] * false + prices[1] * (positives - true)) / total
    return pd.DataFrame(columns)
