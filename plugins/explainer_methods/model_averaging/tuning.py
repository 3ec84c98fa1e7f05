"""Held-out scores against the number of models averaged."""

import altair as alt
import numpy as np

from explainer_core import Context, Findings, NotApplicable, Result
from explainer_core.base import counted, number
from explainer_core.charts import GUIDE, Panel, colour_by, heading, plot, tooltips
from explainer_core.plugin import AVERAGING
from explainer_methods.model_averaging import TuningCurve


def compute(context: Context, options: TuningCurve) -> Findings:
    model = context.model.require(AVERAGING)
    if options.metric == "accuracy" and not context.model.task.has_positive_class:
        raise NotApplicable('Accuracy needs two classes. Use metric="deviance".')
    rows = context.sampled_rows(options.max_rows)
    if (unknown := np.isnan(rows.target)).any():
        context.note(f"Left out {counted(int(unknown.sum()), 'row')} with no target.")
        rows = rows.take(~unknown)
    if len(rows) < 4:
        raise NotApplicable("Cross-validation needs at least four rows. Give more.")
    if model.weighted_by != model.criterion:
        context.note(f"Here the models are weighted by {model.criterion}, not {model.weighted_by}.")
    tuning = model.tune(
        rows,
        seed=context.seed,
        max_models=options.max_models,
        n_folds=options.folds,
        repeats=options.repeats,
        metric=options.metric,
    )
    if tuning.n_folds < options.folds:
        context.note(f"The rows, or those of the rarer class, allow only {tuning.n_folds} folds.")
    curve, score = tuning.curve, options.metric
    table = curve.assign(
        lower=curve["estimate"] - curve["se"],
        upper=curve["estimate"] + curve["se"],
        best=(curve["n_models"] == tuning.n_models) & (curve["average"] == tuning.average),
    )
    name = model.family.deviance_wording
    name = score if score == "accuracy" else name
    gain = (tuning.honest - tuning.chance) * (1 if score == "accuracy" else -1)
    best, single = table.loc[table["best"], "estimate"].iloc[0], table["estimate"].iloc[0]
    sentences = [
        f"The {tuning.average} average of {counted(tuning.n_models, 'model')} has the best "
        f"held-out {name}, {number(best, 4)} against {number(single, 4)} for the top model alone.",
        f"With that choice cross-validated too, expect {number(tuning.honest, 4)}; a model with "
        f"no term gives {number(tuning.chance, 4)}.",
    ]
    if tuning.n_models == 1:
        sentences[0] = (
            f"No average beats the single best model's held-out {name}, {number(best, 4)}."
        )
    if not (beats_chance := bool(gain > 2 * tuning.gain_se)):
        sentences.insert(0, "On held-out rows these models do no better than chance.")
    details = {
        "n_models": tuning.n_models,
        "average": tuning.average,
        "honest": tuning.honest,
        "chance": tuning.chance,
        "beats_chance": beats_chance,
    }
    return Findings(
        table,
        sentences,
        axis=f"held-out {name}",
        interval="one standard error across folds, either way",
        details=details,
    )


def chart(result: Result) -> list[Panel]:
    table, details = result.table, result.details
    table = table.assign(average=table["average"] + " average")
    fields = ("n_models", "average", "estimate", "lower", "upper")
    ticks = alt.Axis(title="models averaged", tickMinStep=1, format="d")
    x = alt.X("n_models:Q", axis=ticks, scale=alt.Scale(zero=False, nice=False, padding=10))
    colour = colour_by("average", table["average"])

    def y(field: str) -> alt.Y:
        return alt.Y(f"{field}:Q", title=result.axis, scale=alt.Scale(zero=False))

    curves = alt.Chart().encode(x=x, color=colour)
    ring = plot(table[table["best"]], n_models="n_models", estimate="estimate", average="average")
    layers = [
        curves.mark_area(opacity=0.14).encode(y=y("lower"), y2="upper:Q"),
        curves.mark_line(point=alt.OverlayMarkDef(size=22)).encode(
            y=y("estimate"), tooltip=tooltips("n_models:O", "average:N", "estimate:Q")
        ),
        ring.mark_point(size=170, opacity=1).encode(x=x, y=y("estimate"), color=colour),
    ]
    remark = "The ring marks the best."
    low, high = table["lower"].min(), table["upper"].max()
    # A distant baseline would flatten the curves.
    if details["chance"] is not None and abs(details["chance"] - (low + high) / 2) < high - low:
        rule = plot(estimate=[details["chance"]]).mark_rule(**GUIDE)
        layers.append(rule.encode(y=y("estimate")))
        remark += " The dashed line is a model with no term."
    drawn = alt.layer(
        *layers,
        data=plot(table, **{field: field for field in fields}).data,
        title=heading("Cross-validated score", remark),
        height=220,
    )
    return [Panel(drawn, f"The {result.axis} by the number of models averaged.", wide=True)]
