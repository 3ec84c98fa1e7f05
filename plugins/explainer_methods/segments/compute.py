"""From a model to its figures in the segments that the user names, or that a search finds."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import attrs
import numpy as np
import pandas as pd

from explainer_core import Claim, Context, ExplainerError, Findings, Retelling, Rows
from explainer_core.base import listing, number, numbers_apart, percent, texts
from explainer_core.data import MISSING, TEXT, Feature, find_column
from explainer_core.models import Scoring, prediction_name, smooth_loss
from explainer_methods.segments import Segments
from explainer_methods.segments.figures import RATES, figures_of, solid, with_ratios
from explainer_methods.segments.search import weak_segments

MAX_SEGMENTS = 100
#: A number with more values than this is cut into quarters.
_OWN_VALUES = 10
_COLUMNS = {"segment": TEXT, "n_rows": "int64", "metric": TEXT} | dict.fromkeys(
    ("estimate", "lower", "upper"), "float64"
)


def compute(context: Context, options: Segments) -> Findings:
    scoring = context.scoring(options.max_rows)
    loss, predictions = smooth_loss(context.model), scoring.predictions()
    if options.by is not None:
        members, whole = _named(context, scoring.rows, options.by), np.arange(len(predictions))
    elif context.has_skill() is False:
        members, whole = {}, np.arange(len(predictions))
    else:
        losses = loss.of_rows(scoring.rows, predictions, scoring.classes)
        features = context.schema.select(context.leading_features(len(context.schema.features)))
        search = (scoring.rows, losses, features, 1 - options.level, context.rng("halves"))
        members, whole = weak_segments(*search)
        if members:
            context.note(
                "The rules were sought in half of the rows, and checked in the other half."
            )
    parts = [
        figures_of(scoring.take(own), options.level).assign(segment=name, n_rows=len(own))
        for name, own in members.items()
    ]
    table = (
        pd.concat(parts, ignore_index=True)
        if parts
        else pd.DataFrame(columns=list(_COLUMNS)).astype(_COLUMNS)
    )
    table = with_ratios(table) if parts and options.by is not None else table
    table = table[[*_COLUMNS, *table.columns.drop(list(_COLUMNS))]]
    overall = figures_of(scoring.take(whole), options.level)
    usual = float(overall["estimate"][overall["metric"] == "loss"].iloc[0])
    tell = partial(_describe_found, usual=usual, n_rows=len(whole), told=_Told.of(context, scoring))
    if options.by is not None:
        tell = partial(_describe_named, usual=usual, told=_Told.of(context, scoring))
    return Findings(
        table,
        tell(table),
        tables={"overall": overall},
        axis=prediction_name(scoring.model),
        interval=f"{100 * options.level:g}% confidence interval" if parts else "",
        details={"source": scoring.source, "error": loss.wording, "usual": usual},
        retell=Retelling(tell) if parts else None,
    )


def _named(context: Context, rows: Rows, by: Sequence[str]) -> dict[str, np.ndarray]:
    """The positions of the rows with each combination of these columns' labels."""
    if context.is_partitioned and (absent := [name for name in by if name not in rows.source]):
        raise ExplainerError(
            f"A Dask table is read without {listing(absent)}. Give rows in memory."
        )
    names = [find_column(rows.source, name, "grouping") for name in by]
    if not names:
        raise ExplainerError("by is empty. Name a column, or leave it unset to search.")
    columns = [_labelled(context, rows.frame[name]) for name in names]
    cells = pd.DataFrame(dict(enumerate(columns))).groupby(list(range(len(names))), observed=True)
    if cells.ngroups > MAX_SEGMENTS:
        raise ExplainerError(
            f"{listing(names)} would give {cells.ngroups:,} segments, and the limit is "
            f"{MAX_SEGMENTS}. Merge the rare levels."
        )
    return {", ".join(texts(key)): own.index.to_numpy() for key, own in cells}


def _labelled(context: Context, values: pd.Series) -> pd.Categorical:
    feature = Feature.of(values)
    encoded = feature.encode(values)
    points = np.unique(encoded[~np.isnan(encoded)])
    labels = [feature.describe(point) for point in points[: MAX_SEGMENTS + 1]]
    if not feature.is_category and (len(points) > _OWN_VALUES or len({*labels}) < len(labels)):
        context.note(f"{feature.name} is cut into quarters.")
        points = np.unique(np.nanquantile(encoded, [0.25, 0.5, 0.75, 1], method="lower"))
        ends = (
            numbers_apart(*points)
            if feature.kind != "date"
            else list(map(feature.describe, points))
        )
        labels = [
            f"{feature.name} ≤ {ends[0]}",
            *(f"{a} < {feature.name} ≤ {b}" for a, b in pairwise(ends)),
        ]
    elif feature.is_category:
        labels = [feature.describe(point) for point in points]
    return pd.Categorical.from_codes(np.searchsorted(points, encoded), [*labels, MISSING])


@attrs.frozen
class _Told:
    """What the sentences need of the model."""

    error: str
    evidence: str | None
    is_chance: bool

    @classmethod
    def of(cls, context: Context, scoring: Scoring) -> _Told:
        evidence = scoring.source if scoring.is_honest else None
        return cls(smooth_loss(context.model).wording, evidence, context.model.task.has_classes)

    def bias(self, table: pd.DataFrame, segment: str) -> str:
        """Where a segment's outcomes clearly differ from its predictions."""
        own = table[table["segment"] == segment].set_index("metric")
        if "class" in own or "actual_less_predicted" not in own.index:
            return ""
        if not own.loc["actual_less_predicted", ["lower", "upper"]].prod() > 0:
            return ""
        both = own["estimate"][["predicted", "actual"]]
        expected, actual = (
            [percent(v, *both) for v in both] if self.is_chance else numbers_apart(*both)
        )
        return f" It predicts {expected} there on average, and the rows have {actual}."


def _describe_found(table: pd.DataFrame, usual: float, n_rows: int, told: _Told) -> list[str]:
    sentences: list[str] = [
        Claim(
            f"Where {own.segment} ({percent(own.n_rows / n_rows)} of the rows), its "
            f"{told.error} is {number(own.estimate / usual, 2)} times that of all rows."
            f"{told.bias(table, own.segment)}",
            evidence=told.evidence,
        )
        for own in table[table["metric"] == "loss"].itertuples()
    ]
    return sentences or ["No segment was found in which the model does clearly worse."]


def _describe_named(table: pd.DataFrame, usual: float, told: _Told) -> list[str]:
    losses = solid(table[table["metric"] == "loss"])

    if len(losses) < 2:
        return ["All the rows are in one segment."]
    worst, best = (
        losses.loc[at] for at in (losses["estimate"].idxmax(), losses["estimate"].idxmin())
    )
    high, low = numbers_apart(worst["estimate"], best["estimate"])
    text = (
        f"The {told.error} runs from {low} for {best['segment']} to {high} for {worst['segment']}"
    )
    # The extremes of several segments lie apart by chance too, so their intervals must not meet.
    is_clear = worst["lower"] > best["upper"] and (len(losses) < 4 or worst["lower"] > usual)
    sentences = [f"{text}{'' if is_clear else ', which chance could explain'}."]
    sentences[0] += told.bias(table, worst["segment"]) if is_clear else ""
    for name, wording in RATES.items():
        if len(ratios := solid(table[table["metric"] == f"{name}_ratio"])):
            least, most = (
                ratios.loc[at] for at in (ratios["estimate"].idxmin(), ratios["estimate"].idxmax())
            )
            sentences.append(
                f"The {wording} for {least['segment']} is {least['estimate']:.2f} times that for "
                f"{most['segment']} ({least['lower']:.2f} to {least['upper']:.2f})."
            )
    return sentences
