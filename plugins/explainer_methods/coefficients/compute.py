"""Asks the model for its coefficients, and says which are clear of zero."""

from collections.abc import Sequence
from functools import partial

import attrs
import pandas as pd

from explainer_core import Context, Findings, Retelling
from explainer_core.base import counted, listing, number
from explainer_core.linear import INTERCEPT
from explainer_core.models import prediction_name
from explainer_core.plugin import COEFFICIENTS
from explainer_methods.coefficients import Coefficients


def compute(context: Context, options: Coefficients) -> Findings:
    model = context.model
    found = model.require(COEFFICIENTS)(options.level)
    context.uses_no_rows("Coefficients belong to the fit")
    outcome = prediction_name(model, "link")

    describe = partial(_sentences, outcome, options.level, found.sentences)
    return attrs.evolve(
        found,
        sentences=describe(found.table),
        retell=Retelling(describe),
        axis=found.axis or f"change in {outcome}",
        interval=found.interval or f"{100 * options.level:g}% interval",
        printed=found.printed or ("table",),
    )


def _describe(table: pd.DataFrame, outcome: str, level: float) -> str:
    slopes = table[table["term"] != INTERCEPT]
    if slopes.empty:
        return f"The model of {outcome} has no coefficient besides its intercept."
    clear = slopes[(slopes["lower"] > 0) | (slopes["upper"] < 0)]
    among = f"Of {counted(len(slopes), 'coefficient')} for {outcome}"
    interval = f"a {100 * level:g}% interval that excludes zero"
    if clear.empty:
        return f"{among}, none has {interval}."
    clear = clear.iloc[(-(clear["estimate"] / clear["se"]).abs()).argsort(kind="stable")]
    named = [f"{row.term} ({number(row.estimate)})" for row in clear.itertuples()]
    verb = "has" if len(clear) == 1 else "have"
    return f"{among}, {len(clear):,} {verb} {interval}: {listing(named, 4)}."


def _sentences(outcome: str, level: float, more: Sequence[str], table: pd.DataFrame) -> list[str]:
    return [_describe(table, outcome, level), *more]
