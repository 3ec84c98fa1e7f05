"""Single models' predictions along a feature, under those of their average."""

from collections.abc import Mapping
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from explainer_core import Context, ExplainerError, Findings, Result
from explainer_core.base import counted, number, unknown
from explainer_core.charts import MAX_LEVELS, MAX_PANELS, MUTED, Panel, curve_chart, plot
from explainer_core.data import mean, positions, typical_row
from explainer_core.models import Sweep, check_count, prediction_name
from explainer_core.plugin import AVERAGING
from explainer_methods.model_averaging import ComponentLines

_LEADING, _DRAWN_MODELS = 6, 12


def compute(context: Context, options: ComponentLines) -> Findings:
    model, schema = context.model.require(AVERAGING), context.schema
    wanted = options.features
    if wanted is None:
        leading = (model.features_by_importance() or schema.names)[:_LEADING]
        wanted = list(options.grid) if isinstance(options.grid, Mapping) else leading
    held = _held_row(context, options.at or {})
    members = model.ranking(min(options.max_models, model.n_models))
    members = members[["rank", "terms"]].assign(weight=members["average_weight"])
    averages, singles, spreads = [], [], {}
    for position in schema.select(wanted):
        feature, points = schema.features[position], context.grid(position, options.grid)
        check_count(len(wanted) * len(points) * len(members))
        X, where = Sweep.along(position, points).applied(held[None]), positions(feature, points)
        for kind in ("full", "conditional"):
            line = model.evaluate(X, options.scale, average=kind, level=options.level)
            averages.append(where.assign(average=kind).join(line))
        each = model.component_predictions(X, len(members), options.scale)
        singles.append(members.merge(where, how="cross").assign(estimate=each.T.ravel()))
        spreads[feature.name] = float(np.ptp(each, axis=1).max())

    axis, widest = (
        prediction_name(context.model, options.scale),
        max(spreads, key=spreads.__getitem__),
    )
    which = f"best {len(members):,} of the " if len(members) < model.n_models else ""
    sentence = (
        f"The {which}{model.n_models:,} averaged models disagree most along "
        f"{widest}, by up to {number(spreads[widest])} in {axis}."
    )
    if len(members) == 1:
        sentence = (
            f"The best model is drawn under the average of {counted(model.n_models, 'model')}."
        )
    details = {
        "average": model.average,
        "held_at": {c.name: c.describe(at) for c, at in zip(schema.columns, held, strict=True)},
    }
    tables = {"components": pd.concat(singles, ignore_index=True)}
    return Findings(
        pd.concat(averages, ignore_index=True),
        sentence,
        tables=tables,
        axis=axis,
        interval=f"{100 * options.level:g}% confidence band of the full average",
        details=details,
    )


def _held_row(context: Context, given: Mapping[str, object]) -> np.ndarray:
    schema, rows = context.schema, context.rows
    is_category = [column.is_category for column in schema.columns]
    row = np.where(is_category, typical_row(rows), mean(rows.X, rows.weights))
    for name, value in given.items():
        if name not in schema.positions:
            raise unknown("column", name, schema.positions, "in at")
        at = schema.positions[name]
        row[at] = schema.columns[at].encode([value])[0]
        if np.isnan(row[at]):
            raise ExplainerError(f"{name!r} cannot be held at a missing value. Give another in at.")
    if any(o.log and row[schema.positions[o.column]] <= 0 for o in schema.offsets):
        raise ExplainerError("An exposure must be held above zero. Give another value in at.")
    but = ", unless given in at" if given else ""
    context.note(f"The other columns are held at their means and commonest levels{but}.")
    return row


def chart(result: Result) -> list[Panel]:
    axis, components = result.axis, result.tables["components"]
    components = components[components["rank"] <= _DRAWN_MODELS]
    table = result.table.assign(group=result.table["average"] + " average")
    parts = list(table.groupby("feature", sort=False))
    remark = (
        f"Grey: the best {counted(components['rank'].nunique(), 'model')}. "
        f"The model predicts with the {result.details['average']} average."
    )
    if len(parts) > MAX_PANELS:
        remark += f" The first {MAX_PANELS} of {len(parts):,} features."
    panels: list[Panel] = []
    for name, part in parts[:MAX_PANELS]:
        own = components[components["feature"] == name]
        texts: dict[str, Any] = {
            "title": str(name),
            "axis": axis,
            "remark": "" if panels else remark,
        }
        if own["value"].isna().all():
            drawn = curve_chart(part, **texts)
            own = own[own["level"].isin(own["level"].unique()[:MAX_LEVELS])]
            ticks = plot(own, name="level", estimate="estimate").mark_tick(color=MUTED, opacity=0.5)
            drawn.layer = [*drawn.layer, ticks.encode(x="estimate:Q", y="name:N")]
        else:
            drawn = curve_chart(part, **texts, behind=[_thin_lines(own)])
        panels.append(Panel(drawn, f"{axis} against {name}, by model and averaged."))
    return panels


def _thin_lines(own: pd.DataFrame) -> alt.Chart:
    is_date = "date" in own and own["date"].notna().any()
    lines = plot(own, value="date" if is_date else "value", estimate="estimate", rank="rank")
    lines = lines.mark_line(color=MUTED, strokeWidth=1, opacity=0.6)
    x = "value:T" if is_date else "value:Q"
    return lines.encode(x=x, y="estimate:Q", detail="rank:O", tooltip="rank:O")
