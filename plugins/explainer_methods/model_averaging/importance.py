"""How much of the weight stands behind each term."""

from explainer_core import Context, Findings, Result
from explainer_core.base import counted, listing
from explainer_core.charts import Panel, ranking
from explainer_core.plugin import NoOptions
from explainer_methods.model_averaging.fitted import as_fitted

_STRONG = 0.9


def compute(context: Context, _options: NoOptions) -> Findings:
    model = as_fitted(context)
    table = model.importance()
    free, models = table[~table["fixed"]], counted(model.n_models, "averaged model")
    strong = free.loc[free["estimate"] >= _STRONG, "term"]
    among = f"{_STRONG:.0%} or more of the weight of the {models}"
    sentences = []
    if len(strong):
        sentences.append(f"{listing(strong)} {'has' if len(strong) == 1 else 'have'} {among}.")
    elif len(free):
        sentences.append(f"No term that was searched has {among}.")
    if len(rest := free[free["estimate"] < _STRONG]):
        named = (f"{row.term} ({row.estimate:.2f})" for row in rest.itertuples())
        sentences.append(f"The support is weaker for {listing(named, 4)}.")
    if len(fixed := table.loc[table["fixed"], "term"]):
        sentences.append(f"Every candidate was made to hold {listing(fixed)}.")
    details = {
        "weighted_by": model.weighted_by,
        "n_models": model.n_models,
        "average": model.average,
    }
    return Findings(table, sentences, details=details)


def chart(result: Result) -> list[Panel]:
    table, remark = result.table, ""
    if "model" not in table:
        models = counted(result.details["n_models"], "model")
        remark = (
            f"Among {models}, weighted by {result.details['weighted_by']}. "
            f"The model predicts with the {result.details['average']} average."
        )
    if table["fixed"].any() and not table["fixed"].all():
        count = table.loc[table["fixed"], "term"].nunique()
        remark = f"{remark} Not drawn: {counted(count, 'fixed term')}.".strip()
        table = table[~table["fixed"]]
    weights = table["estimate"].to_numpy()
    bars = ranking(
        table,
        title="Term importance",
        axis="weight of the models that hold the term",
        name="term",
        remark=remark,
        domain=[float(weights.min(initial=0)), float(weights.max(initial=1))],
    )
    return [Panel(bars, "The total weight of the models that hold each term.", wide=True)]
