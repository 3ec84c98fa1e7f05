"""From a model to the importance of each feature, overall and for each class."""

import numpy as np
import pandas as pd
from scipy import special

from explainer_core import Context, Findings
from explainer_core.base import listing, number
from explainer_core.models import with_verdicts
from explainer_methods.vimp import Vimp
from explainer_methods.vimp.measure import Measured, measure

_DISTURBING = {
    "permute": "shuffling {}",
    "random": "branching at random on {}",
    "anti": "reversing the splits on {}",
}


def compute(context: Context, options: Vimp) -> Findings:
    schema = context.schema
    wanted = schema.select(options.features)
    named = schema.groups(options.feature_groups)
    groups = (
        {name: own for at in wanted for name, own in named.items() if at in own}
        if options.feature_groups
        else {schema.names[at]: [at] for at in wanted}
    )
    measured = measure(context, options, list(groups.values()), with_pairs=False)
    mean, error, count = measured.tally.singles()
    half = special.stdtrit(np.maximum(count - 1, 1), (1 + options.level) / 2) * error
    order = np.argsort(-mean[0, :-1], kind="stable")
    names = np.array(list(groups), dtype=object)[order]

    def table_of(group: int) -> pd.DataFrame:
        estimate, margin = mean[group, order], half[group, order]
        limits = {"lower": estimate - margin, "upper": estimate + margin}
        return pd.DataFrame(
            {"feature": names, "estimate": estimate, **limits, "se": error[group, order]}
        )

    table, tables = table_of(0), {}
    if context.model.task.has_classes and measured.request.loss.is_by_row:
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
    table, verdict = with_verdicts(table, context.verdicts() if options.test else None)
    return Findings(
        table,
        [*_describe(table, measured, baseline, options), *verdict],
        tables=tables,
        axis=f"rise in {measured.request.loss.wording}",
        interval=f"{100 * options.level:g}% confidence interval for the choice of scored rows, "
        f"with the fitted model{pool} held fixed",
        details=measured.details | {"baseline": baseline},
    )


def _describe(table: pd.DataFrame, measured: Measured, baseline: float, options: Vimp) -> list[str]:
    error, rising = measured.request.loss.wording, table[table["estimate"] > 0]
    if rising.empty:
        return [f"No feature raises the {error} when it is disturbed.", f"{measured.scored}."]
    first, others = rising.iloc[0], rising["feature"].iloc[1:3]
    lead = "The" if options.features is None else "Of the features asked for, the"
    lead += f" {error} rises most for {first['feature']}"
    return [
        f"{lead}, then for {listing(others)}." if len(others) else f"{lead}.",
        f"{measured.scored}, "
        f"{_DISTURBING[options.noise].format(first['feature'])} raises the {error} by "
        f"{number(first['estimate'])}, from {number(baseline)}.",
    ]
