"""From a model to the importance of each feature, overall and for each class."""

import numpy as np
import pandas as pd
from scipy import special

from explainer_core import Claim, Context, Findings
from explainer_core.base import counted, listing, number
from explainer_methods.vimp import Vimp
from explainer_methods.vimp.measure import Measured, measure
from explainer_methods.vimp.tally import mean_and_error

_DISTURBING = {
    "permute": "shuffling {}",
    "random": "branching at random on {}",
    "anti": "reversing the splits on {}",
}


def compute(context: Context, options: Vimp) -> Findings:
    schema = context.schema
    features = schema.select(options.features)
    measured = measure(context, options, features, with_pairs=False)
    mean, error, count = mean_and_error(measured.tally.rises)
    half = special.stdtrit(np.maximum(count - 1, 1), (1 + options.level) / 2) * error
    order = np.argsort(-mean[0, :-1], kind="stable")
    names = np.array(schema.names, dtype=object)[features][order]

    def table_of(group: int) -> pd.DataFrame:
        estimate, margin = mean[group, order], half[group, order]
        limits = {"lower": estimate - margin, "upper": estimate + margin}
        return pd.DataFrame(
            {"feature": names, "estimate": estimate, **limits, "se": error[group, order]}
        )

    table, tables = table_of(0), {}
    if context.model.task.has_classes:
        sizes = dict(zip(schema.classes, count[1:, 0], strict=True))
        parts = [
            table_of(group).assign(**{"class": name})
            for group, name in enumerate(sizes, 1)
            if sizes[name]
        ]
        tables["classes"] = pd.concat(parts, ignore_index=True)
        if absent := [name for name in sizes if sizes[name] == 0]:
            context.note(f"No scored row is of class {listing(absent)}, so there are no values.")
        if lone := [name for name in sizes if sizes[name] == 1]:
            context.note(f"One scored row gives no interval for class {listing(lone)}.")

    pool = " and the pool of shuffled values" if options.noise == "permute" else ""
    baseline = float(mean[0, -1])
    return Findings(
        table,
        _describe(table, measured, baseline, options),
        tables=tables,
        axis=f"rise in {measured.request.loss.wording}",
        interval=f"{100 * options.level:g}% confidence interval for the choice of scored rows, "
        f"with the fitted model{pool} held fixed",
        details=measured.details | {"baseline": baseline},
    )


def _describe(table: pd.DataFrame, measured: Measured, baseline: float, options: Vimp) -> list[str]:
    error = measured.request.loss.wording
    clear = table["feature"][table["lower"] > 0].tolist()
    if not clear:
        return [
            f"No feature clearly raises the {error} when it is disturbed.",
            f"{measured.scored}.",
        ]
    first, others = table[table["lower"] > 0].iloc[0], clear[1:3]
    lead = f"The model relies most on {first['feature']}"
    if (table["feature"][: len(clear[:3])] != clear[:3]).any():
        lead = f"Of the features with a clear rise, the model relies most on {first['feature']}"
    elif options.features is not None:
        lead = f"Of the features asked for, the model relies most on {first['feature']}"
    sentences = [
        Claim(
            f"{lead}, then on {listing(others)}." if others else f"{lead}.",
            "driver",
            clear[:3],
            measured.source,
        ),
        f"{measured.scored}, "
        f"{_DISTURBING[options.noise].format(first['feature'])} raises the {error} by "
        f"{number(first['estimate'])}, from {number(baseline)}.",
    ]
    if unclear := table["feature"][table["lower"] <= 0].tolist():
        named = listing(unclear) if len(unclear) <= 6 else counted(len(unclear), "feature")
        sentences.append(f"There is no clear rise for {named}.")
    return sentences
