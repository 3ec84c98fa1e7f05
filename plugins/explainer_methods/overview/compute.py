"""From the table as it was given to its summary, and to what the charts draw."""

from typing import Any

import numpy as np
import pandas as pd

from explainer_core import Context, Findings
from explainer_core.base import counted, listing
from explainer_core.data import (
    SAMPLED_ROWS,
    STRONG,
    Feature,
    FollowUp,
    Schema,
    Weights,
    as_counts,
    box_table,
    bulk,
    column_association,
    find_column,
    mean,
    part_of,
    positions,
    quantile,
    relative,
    spread_evenly,
    trend_table,
    variance,
)
from explainer_methods.overview import Overview
from explainer_methods.overview.columns import Column, case_weights, column_of
from explainer_methods.overview.lifetimes import Lifetimes, is_in_ranges

#: Single rows kept for the charts: more than any draws, so each says that it shows a sample.
_DRAWN_ROWS = 2000
#: The most columns whose every pair is measured.
_PAIRED_COLUMNS = 200
_WORTH_NAMING = 0.1
_LEVEL = 0.95


def compute(context: Context, options: Overview) -> Findings:
    schema, source = context.schema, context.rows.source
    names = schema.names
    if options.features is not None:
        names = [find_column(source, name, "feature") for name in options.features]
    chosen = context.sample(len(source), options.max_rows)
    if len(chosen) < len(source):
        context.note("The summary table still counts every row.")
    lifetimes = Lifetimes.of(context, chosen)
    has_target = lifetimes is not None if schema.task.is_timed else schema.has_target(source)
    target = schema.target.name if has_target else None
    if (weights := case_weights(context)) is not None:
        context.note(
            f"Means, quartiles and trends are weighted by {schema.weights}; associations are not."
        )
    context.rows_used = len(source)

    summaries, columns = [], {}
    for name in dict.fromkeys([*schema.target_columns, *names] if target else names):
        column = column_of(context, name)
        summaries.append(_summary(column.feature, column.values, weights))
        columns[name] = Column(column.feature, column.values[chosen])
    if lifetimes is not None:
        del columns[lifetimes.task.event.name]
        _add_outcome_notes(summaries, lifetimes)
    table = pd.DataFrame(summaries)
    last = [name for name in ("share_missing", "note") if name in table]
    table = table[[*table.columns.drop(last), *last]]

    tables = {"association": _associations(context, list(columns.values()), lifetimes)}
    ranked = [name for name in columns if name != target]
    details: dict[str, Any] = {"target": target, "order": []}
    if target is not None:
        with_target = tables["association"].query("feature == @target")
        if options.features is None:
            ranked = list(dict.fromkeys([*with_target["feature_2"], *ranked]))
        drawn = [columns[name] for name in ranked[: options.top]]
        if lifetimes is None:
            heavy = part_of(weights, chosen)
            against = _against_target(schema, columns[target], drawn, chosen, heavy)
        else:
            against = _against_time(schema, lifetimes, drawn)
            details |= lifetimes.details(_LEVEL)
        if against:
            tables |= against
            details |= {"order": ranked[: options.top]}
            if trimmed := [column.feature.name for column in drawn if _has_outliers(column)]:
                context.note(f"The trends leave out far outliers of {listing(trimmed)}.")
        if len(ranked) > options.top:
            context.note(f"{options.top} of the {len(ranked):,} features are drawn.")
        if lifetimes is None:  # A censored time would mislead as a dot.
            ranked.insert(0, target)

    numbers = [columns[name] for name in ranked if _is_varied_number(columns[name])]
    if len(numbers := numbers[: options.pairs]) > 1:
        classes = columns[target] if target and schema.task.has_classes else None
        tables |= _pairs(numbers, classes, chosen)
    sentences = _sentences(table, tables["association"], target, schema.outcome, len(source))
    if lifetimes is not None:
        sentences.insert(0, lifetimes.sentences(tables["medians"])[0])
    return Findings(
        table,
        sentences,
        axis=_axis(schema) if "order" in details else "",
        tables=tables,
        details=details,
        row_level=[name for name in ("rows", "pairs", "survival", "medians") if name in tables],
        printed=["table"],
    )


def _summary(feature: Feature, values: np.ndarray, weights: Weights) -> dict[str, Any]:
    seen, weights = values[~np.isnan(values)], part_of(weights, ~np.isnan(values))
    row = {
        "feature": feature.name,
        "count": len(seen),
        "share_missing": 1 - len(seen) / len(values),
    }
    if not len(seen):
        return row
    if feature.is_category:
        sizes = np.bincount(seen.astype(np.intp), relative(weights, len(seen)))
        levels, top = counted(int(np.count_nonzero(sizes)), "level"), feature.labels[sizes.argmax()]
        return row | {"note": f"{levels}, {sizes.max() / len(seen):.0%} {top}"}
    quartiles = np.array([seen.min(), *quantile(seen, [0.25, 0.5, 0.75], weights), seen.max()])
    if feature.kind == "date":
        return row | {"note": " to ".join(map(feature.describe, quartiles[[0, -1]]))}
    count = len(seen) if weights is None else as_counts(weights).sum()
    sd = np.sqrt(variance(seen, weights) * count / (count - 1)) if len(seen) > 1 else np.nan
    spread = {"mean": mean(seen, weights), "sd": sd}
    return row | spread | dict(zip(("min", "q1", "median", "q3", "max"), quartiles, strict=True))


def _add_outcome_notes(summaries: list[dict[str, Any]], lifetimes: Lifetimes) -> None:
    time, event = summaries[:2]
    share = mean(lifetimes.seen.events, lifetimes.seen.weights)
    time["note"] = f"time followed, {_percent(1 - share) if share < 1 else 'none'} censored"
    event["note"] = f"the event, {_percent(share)} with {lifetimes.task.event.wording}"


def _associations(
    context: Context, columns: list[Column], lifetimes: Lifetimes | None
) -> pd.DataFrame:
    """Every pair, strongest first. Past `_PAIRED_COLUMNS`, the rest meet only the first column."""
    rows = spread_evenly(len(columns[0].values), SAMPLED_ROWS)
    if len(rows) < len(columns[0].values):
        context.note(f"Associations are measured on {len(rows):,} evenly spread rows.")
    if len(columns) > _PAIRED_COLUMNS + 1:
        context.note(f"Only the first {_PAIRED_COLUMNS} features are measured against each other.")
    first_values = columns[0].values[rows]
    if lifetimes is not None:
        first_values = _time_ranks(lifetimes, rows)
    parts = []
    for start in range(1, max(2, len(columns)), _PAIRED_COLUMNS):
        block = [columns[0], *columns[start : start + _PAIRED_COLUMNS]]
        matrix = column_association(
            np.column_stack([first_values, *(column.values[rows] for column in block[1:])]),
            [column.feature.is_category for column in block],
            first_is_ranked=lifetimes is not None,
        )
        names = np.array([column.feature.name for column in block])
        first, second = np.triu_indices(len(block), 1)
        pairs = {"feature": names[first], "feature_2": names[second]}
        part = pd.DataFrame(pairs | {"estimate": matrix[first, second]})
        parts.append(part if start == 1 else part[first == 0])
    return pd.concat(parts).sort_values(
        "estimate", ascending=False, kind="stable", ignore_index=True
    )


def _time_ranks(lifetimes: Lifetimes, rows: np.ndarray) -> np.ndarray:
    """With censoring allowed for, so that what only decides the censoring goes with nothing."""
    ranks, known, seen = np.full(len(rows), np.nan), lifetimes.known[rows], lifetimes.seen
    own = (lifetimes.known.cumsum() - 1)[rows[known]]
    if len(own):
        ranks[known] = FollowUp(
            seen.times[own], seen.events[own], np.ones(len(own))
        ).expected_ranks()
    return ranks


def _against_time(
    schema: Schema, lifetimes: Lifetimes, columns: list[Column]
) -> dict[str, pd.DataFrame]:
    """Survival curves, and along each number the trend of the share with the event."""
    tables, seen, horizon = (
        lifetimes.tables(columns, _LEVEL),
        lifetimes.seen,
        lifetimes.task.horizon,
    )
    outcome = seen.pseudo_values(horizon)[:, None]
    weights = seen.weights if np.ptp(seen.weights) else None
    trends = [
        trend_table(schema, column.feature, values, outcome, weights)
        for column in columns
        if is_in_ranges(column.feature, values := column.values[lifetimes.known])
    ]
    if trends and horizon <= seen.times.max():
        trend = pd.concat(trends, ignore_index=True)
        tables["trend"] = trend.assign(estimate=trend["estimate"].clip(0, 1))
    return tables


def _axis(schema: Schema) -> str:
    name = schema.target.name
    if schema.task.is_timed:
        return schema.task.observed_wording.format(schema.task.subject(schema.target))
    if schema.task.has_positive_class:
        return f"share with {name} = {schema.classes[-1]}"
    return name if not schema.task.has_classes else f"share of each {name} class"


def _against_target(
    schema: Schema, target: Column, columns: list[Column], rows: np.ndarray, weights: Weights
) -> dict[str, pd.DataFrame]:
    """Trends of the target, or of each class's share, and for a numeric one boxes and rows."""
    known = np.flatnonzero(~np.isnan(target.values))
    outcome = target.values[known, None]
    if schema.task.has_classes:
        outcome = (outcome == np.arange(len(schema.classes))[-schema.n_outputs :]).astype(float)
    drawn = spread_evenly(len(known), _DRAWN_ROWS)
    parts: dict[str, list[pd.DataFrame]] = {"trend": [], "boxes": [], "rows": []}
    for column in columns if len(known) else []:
        feature, values = column.feature, column.values[known]
        parts["trend"].append(
            trend_table(schema, feature, values, outcome, part_of(weights, known))
        )
        if not schema.task.has_classes and feature.is_category:
            parts["boxes"].append(
                box_table(schema, feature, values, outcome, part_of(weights, known))
            )
        elif not schema.task.has_classes:
            single = positions(feature, values[drawn])
            parts["rows"].append(single.assign(row=rows[known[drawn]], estimate=outcome[drawn, 0]))
    return {name: pd.concat(part, ignore_index=True) for name, part in parts.items() if part}


def _is_varied_number(column: Column) -> bool:
    values = column.values
    return not column.feature.is_category and np.fmin.reduce(values) < np.fmax.reduce(values)


def _has_outliers(column: Column) -> bool:
    values = column.values
    return _is_varied_number(column) and bulk(values) != (np.nanmin(values), np.nanmax(values))


def _pairs(
    columns: list[Column], classes: Column | None, rows: np.ndarray
) -> dict[str, pd.DataFrame]:
    """The rows of the pairs plot, and the signed rank correlations that it prints."""
    wide = pd.DataFrame({column.feature.name: column.values for column in columns})
    correlation = wide.iloc[spread_evenly(len(wide), SAMPLED_ROWS)].corr("spearman", 3)
    correlation = correlation.rename_axis(index="feature", columns="feature_2").stack()
    drawn = spread_evenly(len(rows), _DRAWN_ROWS)
    long = pd.DataFrame(
        {
            "row": np.tile(rows[drawn], len(columns)),
            "feature": wide.columns.repeat(len(drawn)),
            "value": wide.to_numpy()[drawn].T.ravel(),
        }
    )
    if classes is not None:
        long["class"] = list(map(classes.feature.describe, classes.values[drawn])) * len(columns)
    return {"pairs": long, "correlation": correlation.reset_index(name="estimate")}


def _sentences(
    table: pd.DataFrame, pairs: pd.DataFrame, target: str | None, outcome: str, n_rows: int
) -> list[str]:
    gaps = table[table["share_missing"] > 0].sort_values(
        "share_missing", ascending=False, kind="stable"
    )
    where = listing(
        (f"{gap.feature} ({_percent(gap.share_missing)})" for gap in gaps.itertuples()), 3
    )
    sentences = [
        f"Across {counted(n_rows, 'row')}, there are "
        + (f"gaps in {where}." if len(gaps) else "no gaps in these columns.")
    ]
    closest = pairs[(pairs["feature"] == target) & (pairs["estimate"] >= _WORTH_NAMING)].head(3)
    if len(closest):
        named = listing(f"{pair.feature_2} ({pair.estimate:.2f})" for pair in closest.itertuples())
        sentences.append(f"On a scale of 0 to 1, {outcome} is most associated with {named}.")
    strong = pairs[(pairs["feature"] != target) & (pairs["estimate"] >= STRONG)]
    if len(strong):
        top = strong.iloc[0]
        count = f", the closest of {len(strong):,} such pairs" if len(strong) > 1 else ""
        sentences.append(
            f"{top['feature']} and {top['feature_2']} are strongly correlated "
            f"({top['estimate']:.2f}){count}, so their effects are hard to tell apart."
        )
    return sentences


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else "under 1%"
