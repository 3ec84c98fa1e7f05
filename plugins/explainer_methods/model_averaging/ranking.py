"""The table of candidate models, and the picture of which terms each holds."""

import altair as alt
import numpy as np
import pandas as pd

from explainer_core import Context, Findings, Result
from explainer_core.base import counted, listing
from explainer_core.charts import MUTED, PRIMARY, Panel, clean, heading, plot, tooltips
from explainer_core.linear import INTERCEPT
from explainer_methods.model_averaging import ModelRanking
from explainer_methods.model_averaging.fitted import as_fitted

MAX_WITH_COEFFICIENTS = 500
_PRINTED, _DRAWN_MODELS, _DRAWN_TERMS = 10, 20, 25
_SHARED_SPELT_OUT = 6
_STATES = ("averaged", "not averaged")


def compute(context: Context, options: ModelRanking) -> Findings:
    model = as_fitted(context)
    table = model.ranking(options.max_models)
    if len(table) < model.n_ranked:
        where = f" in the full table, and {_PRINTED} on a page" if len(table) > _PRINTED else ""
        context.note(f"The best {len(table):,} of {model.n_ranked:,} candidates are listed{where}.")
    best = table.head(_PRINTED).drop(columns=["averaged", "average_weight"])
    best["terms"] = _shortened(best["terms"])
    tables = {
        "best": best.rename(columns={"criterion": model.criterion}),
        "coefficients": model.component_coefficients(min(len(table), MAX_WITH_COEFFICIENTS)),
    }
    if len(left_out := model.left_out(options.max_models)):
        tables["left_out"] = left_out
    first = table.iloc[0]
    terms = listing(first["terms"].split(" + "), 8)
    sentences = [
        f"Of {counted(model.n_ranked, 'candidate model')}, the best by {model.criterion} holds "
        f"{'no term' if terms == INTERCEPT else terms}, with "
        f"{first['weight']:.0%} of the weight.",
        f"The {model.average} average takes the best {counted(model.n_models, 'model')}, with "
        f"{model.coverage:.1%} in all, and weights them by {model.weighted_by}.",
    ]
    if "problem" in table and first["problem"]:
        sentences.append(f"The best model suffers from {first['problem']}.")
    sentences.extend(model.remarks)
    details = {
        "criterion": model.criterion,
        "average": model.average,
        "n_ranked": model.n_ranked,
        "n_models": model.n_models,
    }
    return Findings(table, sentences, tables=tables, details=details, printed=["best"])


def _shortened(labels: pd.Series) -> list[str]:
    """The models' terms, with a long run that they all share reduced to its count."""
    models = [label.split(" + ") for label in labels]
    shared = set(models[0]).intersection(*models)
    if len(shared) <= _SHARED_SPELT_OUT:
        return list(labels)
    lead = f"({len(shared):,} shared terms)"
    return [" + ".join([lead, *(t for t in terms if t not in shared)]) for terms in models]


def chart(result: Result) -> list[Panel]:
    details, table = result.details, result.table.head(_DRAWN_MODELS)
    table = table.assign(state=np.where(table["averaged"], *_STATES))
    x = alt.X(
        "rank:O",
        scale=alt.Scale(domain=table["rank"].tolist(), paddingInner=0.12),
        axis=alt.Axis(title=f"rank by {details['criterion']}", labelAngle=0, labelOverlap=True),
    )
    scale = alt.Scale(domain=_STATES, range=[PRIMARY, MUTED])
    legend = None if table["averaged"].all() else alt.Legend(title=None, orient="bottom")
    colour = alt.Color("state:N", scale=scale, legend=legend)
    remark = f"The {details['average']} average takes {counted(details['n_models'], 'model')}."
    if len(table) < details["n_ranked"]:
        remark += f" The best {len(table)} of {details['n_ranked']:,} are shown."

    fields = {field: field for field in ("rank", "terms", "delta", "weight", "state")}
    bars = plot(table, **fields).mark_bar()
    bars = bars.encode(
        x=x,
        y=alt.Y("weight:Q", title=f"{details['criterion']} weight"),
        color=colour,
        tooltip=tooltips("rank:O", "terms:N", "delta:Q", "weight:Q"),
    )
    bars = bars.properties(title=heading("Weight of each model", remark), height=120)
    panels = [Panel(bars, f"The weights of the best models. {remark}", wide=True)]
    cells = result.tables["coefficients"]
    cells = cells[cells["term"] != INTERCEPT]
    cells = cells.drop_duplicates(["rank", "term"]).merge(table, on="rank")
    if len(cells):
        panels.insert(0, _picture(cells, x, colour, remark))
    return panels


def _picture(cells: pd.DataFrame, x: alt.X, colour: alt.Color, remark: str) -> Panel:
    support = cells.groupby("term", sort=False)["weight"].sum().round(12)
    terms = support.sort_values(ascending=False, kind="stable").index
    if len(terms) > _DRAWN_TERMS:
        # The terms that every model holds say nothing about how the models differ.
        remark += f" The {_DRAWN_TERMS} least certain of {len(terms):,} terms are drawn."
        terms = terms[-_DRAWN_TERMS:]
    cells = plot(cells[cells["term"].isin(terms)], rank="rank", term="term", state="state")
    scale = alt.Scale(domain=[clean(term) for term in terms], paddingInner=0.12)
    picture = cells.mark_rect(cornerRadius=2).encode(
        x=x,
        y=alt.Y("term:N", scale=scale, title=None),
        color=colour,
        tooltip=tooltips("rank:O", "term:N"),
    )
    title = heading("Terms in each model", remark)
    picture = picture.properties(title=title, height=20 * len(terms))
    return Panel(picture, "Which terms each of the best models holds.", wide=True)
