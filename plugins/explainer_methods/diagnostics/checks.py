"""Each check, as lines of the table and a caution if it fails.

A check fails only if its departure is both clear and large enough to change a conclusion.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from explainer_core import Claim
from explainer_core.base import listing, number
from explainer_core.linear import FittedMeans, SmoothCheck
from explainer_methods.diagnostics.size import k_index, pattern_left

_CLEARLY = 0.001
#: The least that counts: the residual variance in a pattern, the share of a smooth that the others
#: mimic, a correlation, and the gap between two distribution functions.
_PATTERN, _MIMICKED, _CORRELATED, _GAP = 0.01, 0.8, 0.1, 0.05
_LAGS = 20


class Outcome(NamedTuple):
    lines: list[dict[str, Any]]
    cautions: list[Claim]
    tables: dict[str, pd.DataFrame]


def _line(check: str, term: str, estimate: float, p_value: float, failed: bool) -> dict[str, Any]:
    return {
        "check": check,
        "term": term,
        "estimate": estimate,
        "p_value": p_value,
        "failed": failed,
    }


def basis_sizes(fit: FittedMeans, residuals: np.ndarray, rng: np.random.Generator) -> Outcome:
    lines, cramped, sizes = [], [], []
    for smooth in fit.smooths:
        if len(smooth.points) < 8:
            continue
        # A wrong family can put a pattern in one kind of residual, but not in both.
        kinds = residuals[smooth.rows], fit.pearson[smooth.rows]
        p_value, share = max(pattern_left(smooth, own, rng) for own in kinds)
        index = k_index(smooth.points, fit.deviance_residuals[smooth.rows])
        if failed := bool(p_value < _CLEARLY and share > _PATTERN and _can_grow(smooth)):
            cramped.append(smooth)
        lines.append(_line("k", smooth.label, index, p_value, failed))
        sizes.append({"term": smooth.label, "max_edf": smooth.size, "edf": smooth.edf})
    cautions = []
    if cramped:
        features = dict.fromkeys(name for own in cramped for name in own.features)
        text = (
            f"The model is too stiff to follow all that happens along {listing(features)}, so "
            "other effects may be picking up what it misses. Let it bend more, with a larger k "
            f"in {listing(own.label for own in cramped)}, and see whether the findings change."
        )
        cautions.append(Claim(text, "caution", features))
    return Outcome(lines, cautions, {"k": pd.DataFrame(sizes)} if sizes else {})


def _can_grow(smooth: SmoothCheck) -> bool:
    return len(np.unique(smooth.points[:20_000], axis=0)) > smooth.size + 1


def concurvity(fit: FittedMeans) -> Outcome:
    if fit.concurvity is None:
        return Outcome([], [], {})
    table = fit.concurvity()
    is_high = table["among_fixed"] > _MIMICKED
    lines = [
        _line("concurvity", term, worst, np.nan, failed)
        for term, worst, failed in zip(table["term"], table["worst"], is_high, strict=True)
    ]
    cautions = []
    if len(high := table[is_high]):
        smooths = (own for own in fit.smooths if own.label in set(high["term"]))
        features = dict.fromkeys(name for own in smooths for name in own.features)
        text = (
            f"Other features can stand in for {listing(features)}, so the model could share out "
            "their effects in other ways. Do not read one such curve alone. Predictions are sound."
        )
        cautions.append(Claim(text, "caution", features))
    return Outcome(lines, cautions, {"concurvity": table})


def dispersion(fit: FittedMeans) -> Outcome:
    if fit.family.has_units or fit.rows.schema.task.has_classes:
        return Outcome([], [], {})
    cautions = [Claim(str(note), "caution") for note in fit.overdispersion()]
    line = _line(
        "dispersion", fit.family.name, fit.dispersion, fit.dispersion_p_value, bool(cautions)
    )
    return Outcome([line], cautions, {})


def autocorrelation(residuals: np.ndarray, order: str) -> Outcome:
    """The residuals are in the order that `order` names."""
    apart, n_rows = residuals - residuals.mean(), len(residuals)
    lags = np.arange(1, min(_LAGS, n_rows - 1) + 1)
    values = np.array([apart[lag:] @ apart[:-lag] for lag in lags]) / (apart @ apart or 1.0)
    products = apart[1:] * apart[:-1]
    p_value = float(special.ndtr(-products.sum() / (np.sqrt(products @ products) or 1.0)))
    cautions = []
    if failed := bool(values[0] > _CORRELATED and p_value < _CLEARLY):
        text = (
            f"Rows that are neighbours in {order} have similar errors (a correlation of "
            f"{number(values[0], 2)}). If that order follows time, place or groups, the model's "
            "own intervals and p-values are too sure. Add what the neighbours share to the model, "
            "or let its curve bend more."
        )
        cautions.append(Claim(text, "caution"))
    table = pd.DataFrame({"lag": lags, "estimate": values, "limit": 1.96 / np.sqrt(n_rows)})
    line = _line("autocorrelation", order, values[0], p_value, failed)
    return Outcome([line], cautions, {"autocorrelation": table})


def distribution(fit: FittedMeans, quantile_residuals: np.ndarray) -> Outcome:
    """Kolmogorov and Smirnov's test, which is cautious since the fit has seen these rows."""
    n_rows = len(quantile_residuals)
    # A fit draws its own rows' residuals in, by about the share of the freedom that it uses.
    quantile_residuals = quantile_residuals * np.sqrt(n_rows / max(fit.residual_df, 1))
    chances = special.ndtr(np.sort(quantile_residuals))
    gap = float(np.abs(chances - (np.arange(n_rows) + 0.5) / n_rows).max() + 0.5 / n_rows)
    p_value, cautions = float(special.kolmogorov(gap * np.sqrt(n_rows))), []
    failed = bool(gap > _GAP and p_value < _CLEARLY and fit.edf < n_rows / 4)
    if failed and not fit.overdispersion():
        text = (
            f"{fit.rows.schema.target.name} does not scatter around the predictions in the way "
            f"that this model assumes ({fit.family.name}), so its intervals and p-values are "
            f"rough. Try another family{', or take its log' if fit.family.has_units else ''}."
        )
        cautions.append(Claim(text, "caution"))
    return Outcome([_line("distribution", fit.family.name, gap, p_value, failed)], cautions, {})
