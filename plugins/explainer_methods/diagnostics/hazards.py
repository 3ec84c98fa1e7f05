"""Checks that a Cox model's hazards are proportional: that no effect changes with time."""

import numpy as np
import pandas as pd
from scipy import special

from explainer_core import Claim, Context, Findings, NotApplicable
from explainer_core.base import listing
from explainer_core.linear import FittedHazards, Proportionality, Term
from explainer_methods.diagnostics import Diagnostics

CHECK, ALL_TERMS = "proportional_hazards", "all terms"
#: The chance that any line of a right model fails, and the least size of a trend that counts.
_CLEARLY, _LARGE = 0.01, 0.1
_POINTS = 60


def proportional_hazards(context: Context, fit: FittedHazards, options: Diagnostics) -> Findings:
    model, test = fit.model, Proportionality(fit.model)
    spans = {
        t: span for t, span in model.design.spans.items() if not model.fit.drifting[span].any()
    }
    if not spans or len(test.times) < 2:
        raise NotApplicable(
            "Proportional hazards can be tested only with events at several times, and a term "
            "with a finite hazard ratio."
        )
    if endless := [term.label for term in model.design.spans if term not in spans]:
        context.note(f"Not tested, for want of a finite hazard ratio: {listing(endless)}.")
    if fit.remark:
        context.note(fit.remark)
    if model.sandwich.units is not None:
        context.note("The tests are robust, as the standard errors are.")
    trends = pd.DataFrame([test.trend(own) for own in (*spans.values(), np.r_[*spans.values()])])
    table = pd.DataFrame(
        {
            "check": CHECK,
            "term": [*(term.label for term in spans), ALL_TERMS],
            "estimate": trends["statistic"],
            "df": trends["df"],
            "p_value": trends["p_value"],
            "failed": (trends["p_value"] < _CLEARLY / len(trends)) & (trends["size"] > _LARGE),
        }
    )
    return Findings(
        table,
        _verdict(table, list(spans)),
        tables=_over_time(context, test, spans, options.max_rows),
        details={"residual": "scaled Schoenfeld residual", "time": context.schema.target.name},
        row_level=["residuals"],
        printed=["table"],
    )


def _verdict(table: pd.DataFrame, terms: list[Term]) -> list[str]:
    if not table["failed"].any():
        p_value = table["p_value"].iloc[-1]
        shown = "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"
        return [
            "No effect changes over time both clearly and by enough to matter, so the fit passes "
            f"the check of proportional hazards ({shown} for all terms together)."
        ]
    failed = table[:-1].query("failed").sort_values("p_value")
    names = listing(failed["term"])
    found = {0: "Some effects change", 1: f"The effect of {names} changes"}.get(
        len(failed), f"The effects of {names} change"
    )
    text = (
        f"{found} over time, but a Cox model holds every effect constant. So its hazard ratios are "
        "averages over the follow-up, and its chances by any one time may be "
        "off. The forest backend lets effects change."
    )
    features = dict.fromkeys(name for at in failed.index for name in terms[at].columns)
    return [Claim(text, "caution", features)]


def _over_time(
    context: Context, test: Proportionality, spans: dict[Term, slice], max_rows: int | None
) -> dict[str, pd.DataFrame]:
    rows, chosen = test.model.rows, np.arange(len(test.events))
    if max_rows is not None and len(chosen) > max_rows:
        context.note(
            f"Residuals are listed for a random sample of {max_rows:,} of the {len(chosen):,} "
            "events. The tests and curves use them all."
        )
        chosen = np.sort(context.rng("rows").choice(len(chosen), max_rows, replace=False))
    listed = rows.take(test.events[chosen])
    points = np.unique(np.linspace(0, len(test.times) - 1, _POINTS).round().astype(int))
    residuals, curves = [], []
    for (term, span), course in zip(spans.items(), test.courses([*spans.values()]), strict=True):
        each = {
            "row": listed.positions,
            "time": listed.target,
            "estimate": course.residuals[chosen],
        }
        residuals.append(pd.DataFrame({"term": term.label, **each}))
        middle, half = course.curve[points], special.ndtri(0.975) * course.se[points]
        curve = {
            "term": term.label,
            "time": test.times[points],
            "estimate": middle,
            "lower": middle - half,
            "upper": middle + half,
            "constant": course.constant,
            "scale": "log hazard ratio"
            if span.stop - span.start == 1
            else "multiple of its effect",
        }
        curves.append(pd.DataFrame(curve))
    return {
        "residuals": pd.concat(residuals, ignore_index=True),
        "over_time": pd.concat(curves, ignore_index=True),
    }
