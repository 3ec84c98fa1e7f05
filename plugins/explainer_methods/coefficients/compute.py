"""Asks the model for its coefficients, and says which are clear of zero."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np
import pandas as pd

from explainer_core import Context, Findings, NotApplicable, Retelling
from explainer_core.base import counted, listing, number, numbers_apart
from explainer_core.linear import INTERCEPT
from explainer_core.models import prediction_name
from explainer_core.plugin import COEFFICIENTS
from explainer_methods.coefficients import Coefficients
from explainer_methods.coefficients.ratios import names_of, steps_of, telling_steps, with_ratios

_FIGURES = (
    "n",
    "n_events",
    "deviance",
    "null_deviance",
    "scale",
    "theta",
    "power",
    "phi",
    "log_lik",
    "null_log_lik",
    "df",
    "aic",
)


def plan(context: Context) -> dict[str, Any] | None:
    """An intercept alone makes no section."""
    terms = context.model.require(COEFFICIENTS)(0.95).table["term"]
    return {} if (terms != INTERCEPT).any() else None


def compute(context: Context, options: Coefficients) -> Findings:
    model = context.model
    found = model.require(COEFFICIENTS)(options.level)
    context.uses_no_rows("Coefficients belong to the fit")
    outcome = found.axis.removeprefix("change in ") or prediction_name(model, "link")

    ratio = found.details.get("ratio", "")
    if options.ratios and not ratio:
        raise NotApplicable(
            f"With the {model.link.name} link a coefficient is no ratio. Leave ratios unset, or "
            "use relative_risk."
        )
    steps = {} if options.per is None else steps_of(model, found.table["term"], options.per)
    table = with_ratios(found.table, steps, bool(ratio))
    tables = {
        name: with_ratios(own, steps, bool(ratio)) if "average" in own else own
        for name, own in found.tables.items()
    }
    printed = found.printed or ("table",)
    if figures := {name: found.details[name] for name in _FIGURES if name in found.details}:
        tables["fit"], printed = pd.DataFrame([figures]), (*printed, "fit")
    by_default = steps or model.task.is_timed
    draws_ratios = bool(ratio and (by_default if options.ratios is None else options.ratios))
    usual = f"{100 * options.level:g}% interval"
    told = telling_steps(model) if ratio and options.per is None else {}
    describe = partial(_sentences, outcome, ratio, options.level, found.sentences, told)
    return attrs.evolve(
        found,
        table=table,
        tables=tables,
        sentences=describe(table),
        retell=Retelling(describe),
        axis=found.axis or f"change in {outcome}",
        interval=found.interval or (usual if table["lower"].notna().any() else ""),
        details={**found.details, **({"drawn": ratio} if draws_ratios else {})},
        printed=printed,
    )


def _describe(table: pd.DataFrame, outcome: str, level: float) -> str:
    slopes = table.assign(term=names_of(table))[table["term"] != INTERCEPT]
    if slopes.empty:
        besides = " besides its intercept" if len(table) else ""
        return f"The model of {outcome} has no coefficient{besides}."
    among = f"Of {counted(len(slopes), 'coefficient')} for {outcome}"
    if slopes["lower"].isna().all():
        largest = slopes.iloc[(-slopes["estimate"].abs()).argsort(kind="stable")[:4]]
        named = [
            f"{own['term']}{' for ' + own['class'] if 'class' in own else ''} "
            f"({number(own['estimate'])})"
            for own in largest.to_dict("records")
        ]
        return f"{among}, the largest, each in its own units: {listing(named)}."
    clear = slopes[(slopes["lower"] > 0) | (slopes["upper"] < 0)]
    interval = f"a {100 * level:g}% interval that excludes zero"
    if clear.empty:
        return f"No coefficient for {outcome} has {interval}."
    clear = clear.iloc[(-(clear["estimate"] / clear["se"]).abs()).argsort(kind="stable")]
    named = [f"{row.term} ({number(row.estimate)})" for row in clear.itertuples()]
    if len(slopes) == 1:
        return f"The one coefficient for {outcome} has {interval}: {named[0]}."
    verb = "has" if len(clear) == 1 else "have"
    return f"{among}, {len(clear):,} {verb} {interval}: {listing(named, 4)}."


def _as_ratios(table: pd.DataFrame, ratio: str, steps: Mapping[str, float]) -> list[str]:
    """The terms that were given a step, and then the clearest."""
    slopes = table[table["term"] != INTERCEPT]
    is_asked = slopes["per"] != 1 if "per" in slopes else np.zeros(len(slopes), dtype=bool)
    is_clear = (slopes["lower"] > 0) | (slopes["upper"] < 0)
    slopes = with_ratios(slopes, steps, True)
    order = np.lexsort((-(slopes["estimate"] / slopes["se"]).abs(), ~is_asked))
    slopes = slopes.assign(name=names_of(slopes), shown=is_asked | is_clear).iloc[order]
    named = []
    for row in slopes[slopes["shown"]].head(4).itertuples():
        middle, low, high = numbers_apart(row.ratio, row.ratio_lower, row.ratio_upper)
        named.append(f"{middle} ({low} to {high}) for {row.name}")
    return [f"The {ratio} is {'; '.join(named)}."] if named else []


def _sentences(
    outcome: str,
    ratio: str,
    level: float,
    more: Sequence[str],
    steps: Mapping[str, float],
    table: pd.DataFrame,
) -> list[str]:
    ratios = _as_ratios(table, ratio, steps) if ratio else []
    return [_describe(table, outcome, level), *ratios, *more]
