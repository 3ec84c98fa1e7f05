"""Kaplan and Meier's curves of all the rows, and of the groups that a column makes."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import attrs
import numpy as np
import pandas as pd
from scipy import special

from explainer_core import Context, Findings, NotApplicable
from explainer_core.base import listing, percent
from explainer_core.data import (
    MISSING,
    Feature,
    FollowUp,
    Survival,
    as_text,
    as_time,
    find_column,
    round_quantiles,
    round_times,
)
from explainer_methods.overview import KaplanMeier
from explainer_methods.overview.columns import Column, case_weights, column_of

ALL_ROWS, _OTHERS = "all rows", "(others)"
#: The most curves in a panel, besides that of the gaps.
_MOST_GROUPS = 6
#: A curve with more steps is read at this many of them.
_MOST_STEPS = 2_000
#: The rows that must still be followed for a sentence to quote their curve.
_FEWEST_QUOTED = 10


@attrs.frozen(eq=False)
class Lifetimes:
    """The follow-up of some rows of the table, as it was given."""

    task: Survival
    time: str
    #: Which of the rows asked for have a time, an event and a weight.
    known: np.ndarray
    seen: FollowUp
    #: A number that rows which belong together share.
    units: np.ndarray

    @classmethod
    def of(cls, context: Context, chosen: np.ndarray) -> Lifetimes | None:
        """None if none of these rows of the table has an outcome."""
        rows, schema, source = context.rows, context.schema, context.rows.source
        if not isinstance(schema.task, Survival) or not schema.has_target(source):
            return None
        weights, outcomes = case_weights(context), source[list(schema.target_columns)]
        weights = np.ones(len(source)) if weights is None else weights
        is_whole = outcomes.notna().all(axis=1) & (weights > 0)
        y = schema.task.read(outcomes.where(is_whole, axis=0), schema.target)[chosen]
        units = -1 - np.arange(len(source))
        if schema.group_by in source:
            named = pd.factorize(source[schema.group_by])[0]
            units = np.where(named < 0, units, named)
        elif rows.groups is not None:
            units[rows.positions] = rows.groups
        if not (known := ~np.isnan(y)).any():
            return None
        seen = FollowUp.of(y[known], weights[chosen][known])
        return cls(schema.task, schema.target.name, known, seen, units[chosen][known])

    def tables(self, columns: Sequence[Column], level: float) -> dict[str, pd.DataFrame]:
        """Every step as `survival`, round times as `at_risk`, and a line a curve as `medians`."""
        groups = [(self.time, ALL_ROWS, np.arange(len(self.units)))]
        for column in columns:
            groups += [(column.feature.name, *group) for group in self._groups(column)]
        each = [self._curve(lines, level) for _, _, lines in groups]
        tables = {}
        for name in each[0]:
            sizes = [len(own[name]) for own in each]
            table = pd.concat([own[name] for own in each], ignore_index=True)
            for at, key in enumerate(("feature", "level")):
                table.insert(at, key, as_text(np.repeat([group[at] for group in groups], sizes)))
            tables[name] = table
        return tables

    def details(self, level: float) -> dict[str, Any]:
        return {
            "time": self.time,
            "horizon": self.task.horizon,
            "survival_axis": f"share of rows free of {self.task.event.wording}",
            "interval": f"{100 * level:g}% confidence intervals",
        }

    def sentences(self, medians: pd.DataFrame) -> list[str]:
        """The first is about all the rows, and each other about one column's groups."""
        event, horizon = self.task.event.wording, as_time(self.task.horizon)
        whole = medians.iloc[0]
        if self.seen.times.max() < self.task.horizon:
            return [f"None of these rows is followed to {self.time} {horizon}."]
        text = (
            f"Allowing for censoring, {percent(whole['by_horizon'])} of rows have had {event} by "
            f"{self.time} {horizon}"
        )
        # The median is one row's own time. Rounded, it must not gainsay the share at the horizon.
        median, share = float(f"{whole['estimate']:.2g}"), round(whole["by_horizon"], 2)
        if (median - self.task.horizon) * (0.5 - share) > 0:
            text += f", and half by about {as_time(median)}"
        sentences = [f"{text}."]
        solid = medians.iloc[1:].query("at_horizon >= @_FEWEST_QUOTED and level != @MISSING")
        for name, part in solid.groupby("feature", sort=False):
            low, high = (part.loc[at] for at in part["by_horizon"].agg(["idxmin", "idxmax"]))
            if low["by_horizon"] < high["by_horizon"]:
                sentences.append(
                    f"By {self.time} {horizon} it is "
                    f"{percent(low['by_horizon'], high['by_horizon'])} where {name} "
                    f"is {low['level']}, and {percent(high['by_horizon'], low['by_horizon'])} "
                    f"where it is {high['level']}."
                )
        return sentences

    def _groups(self, column: Column) -> Iterator[tuple[str, np.ndarray]]:
        feature, values = column.feature, column.values[self.known]
        is_gap = np.isnan(values)
        distinct, sizes = np.unique(values[~is_gap], return_counts=True)
        if is_in_ranges(feature, values):
            breaks = round_quantiles(values[~is_gap], [1 / 3, 2 / 3], self.seen.weights[~is_gap])
            labels, codes = _ranges(feature, values, breaks, breaks[-1] == distinct[-1])
        else:
            most = _MOST_GROUPS - (len(distinct) > _MOST_GROUPS)
            points = np.sort(distinct[np.argsort(-sizes, kind="stable")[:most]])
            labels = [*_written(feature, points), _OTHERS]
            codes = pd.Index(points).get_indexer(values) % len(labels)
        codes[is_gap] = len(labels)
        for code, label in enumerate([*labels, MISSING]):
            if len(lines := np.flatnonzero(codes == code)):
                yield label, lines

    def _curve(self, lines: np.ndarray, level: float) -> dict[str, pd.DataFrame]:
        times, events, weights = (
            own[lines] for own in (self.seen.times, self.seen.events, self.seen.weights)
        )
        seen = FollowUp(times, events, weights)
        rows = FollowUp(times, events, np.ones(len(lines)))
        steps, horizon = rows.steps, self.task.horizon
        estimate = seen.survival(steps.times)
        with np.errstate(all="ignore"):
            reach = np.exp(special.ndtri((1 + level) / 2) * seen.log_errors(self.units[lines]))
        reach[estimate == 0] = np.nan
        shares = {
            "estimate": estimate,
            "lower": estimate / reach,
            "upper": np.minimum(estimate * reach, 1),
        }
        counts = {"at_risk": steps.at_risk, "events": steps.events, "censored": steps.censored}
        every = pd.DataFrame({"time": steps.times, **counts, **shares})
        every = every.astype(dict.fromkeys(counts, np.int64))
        at = round_times(self.seen.times.max())
        passed = np.searchsorted(steps.times, at, "right")
        coarse = pd.DataFrame({"time": at, "at_risk": rows.at_risk(at).astype(np.int64)})
        for name, values in shares.items():
            coarse[name] = np.where(coarse["at_risk"], np.append(1, values)[passed], np.nan)
        line: dict[str, float] = {"n_rows": len(lines), "events": int(events.sum())}
        line |= {name: _median(steps.times, values) for name, values in shares.items()}
        is_followed = rows.at_risk(horizon) > 0 or estimate[-1] == 0
        by_horizon = 1 - seen.survival(horizon) if is_followed else np.nan
        read = np.unique(np.linspace(0, len(every) - 1, _MOST_STEPS).round().astype(np.intp))
        return {
            "survival": _pooled(every, read),
            "at_risk": coarse,
            "medians": pd.DataFrame([line]).assign(
                by_horizon=by_horizon, at_horizon=int(rows.at_risk(horizon))
            ),
        }


def compute(context: Context, options: KaplanMeier) -> Findings:
    source = context.rows.source
    names = dict.fromkeys(find_column(source, name, "grouping") for name in options.by)
    if taken := [repr(name) for name in names if name in context.schema.target_columns]:
        raise NotApplicable(f"{listing(taken)} is part of the outcome. Group by another column.")
    if (lifetimes := Lifetimes.of(context, np.arange(len(source)))) is None:
        columns = listing(context.schema.target_columns)
        raise NotApplicable(f"This needs rows that have both {columns}. Add them to the data.")
    context.rows_used = int(lifetimes.known.sum())
    if context.rows.weights is not None:
        context.note(f"The curves are weighted by {context.schema.weights}; the counts are not.")
    tables = lifetimes.tables([column_of(context, name) for name in names], options.level)
    return Findings(
        tables.pop("survival"),
        lifetimes.sentences(tables["medians"]),
        axis=lifetimes.details(options.level)["survival_axis"],
        tables=tables,
        details=lifetimes.details(options.level) | {"order": list(names) or [lifetimes.time]},
        row_level=["table", "medians"],
    )


def is_in_ranges(feature: Feature, values: np.ndarray) -> bool:
    """Whether a column has too many values for each to get a curve."""
    return not feature.is_category and pd.Series(values).nunique() > _MOST_GROUPS


def _ranges(
    feature: Feature, values: np.ndarray, breaks: np.ndarray, ends_at_the_top: bool
) -> tuple[list[str], np.ndarray]:
    """Labels, and each row's place. A highest value that many rows share is a group of its own."""
    ends, codes = _written(feature, breaks), np.searchsorted(breaks, values)
    over, under = ("after", "before") if feature.kind == "date" else ("over", "under")
    middle = [f"{over} {low} to {high}" for low, high in pairwise(ends)]
    labels = [f"up to {ends[0]}", *middle, f"{over} {ends[-1]}"]
    if ends_at_the_top:
        start = f"{over} {ends[0]}, " if middle else ""
        labels[-2:] = [f"{start}{under} {ends[-1]}", ends[-1]]
        codes += values == breaks[-1]
    return labels, codes


def _written(feature: Feature, points: np.ndarray) -> list[str]:
    brief = [feature.describe(point) for point in points]
    return brief if len(set(brief)) == len(brief) else [f"{point:.15g}" for point in points]


def _pooled(every: pd.DataFrame, read: np.ndarray) -> pd.DataFrame:
    """These lines, each with the events and the censored since the one before."""
    so_far = {name: every[name].to_numpy().cumsum()[read] for name in ("events", "censored")}
    return every.iloc[read].assign(
        **{name: np.diff(own, prepend=0) for name, own in so_far.items()}
    )


def _median(times: np.ndarray, shares: np.ndarray) -> float:
    """As R's survfit: where the curve rests at exactly a half, the middle of that stretch."""
    reached, passed = (times[shares < 0.5 + side * 1e-8] for side in (1, -1))
    if not len(reached):
        return np.nan
    return float(reached[0] + passed[0]) / 2 if len(passed) else float(reached[0])
