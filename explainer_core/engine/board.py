"""A leaderboard's scores as a result: their order, what may be said of it, and its chart."""

from collections.abc import Callable, Mapping
from typing import Any

import attrs
import pandas as pd

from explainer_core.base.records import versions
from explainer_core.base.statements import Claim
from explainer_core.base.words import listing, numbers_apart
from explainer_core.data.metrics import METRICS, Metric
from explainer_core.data.validation import Mean
from explainer_core.engine.study import describe_model
from explainer_core.models.model import FittedModel
from explainer_core.results.census import Census
from explainer_core.results.explanation import Result
from explainer_core.results.publishing import Publisher


@attrs.frozen(eq=False)
class Board:
    models: list[FittedModel]
    #: model, metric, estimate, lower and upper.
    table: pd.DataFrame
    metric: str
    #: One model's lead over another in that metric, by their labels.
    gap: Callable[[str, str], Mean]
    how: str
    n_rows: int

    def result(
        self,
        reading: str,
        evidence: str | None,
        notes: list[str],
        seed: int | None,
        options: Mapping[str, Any],
        **tables: pd.DataFrame,
    ) -> Result:
        metric = METRICS.get(self.metric, Metric(self.metric.replace("_", " "), False))
        wide = self.table.pivot(index="model", columns="metric", values="estimate")
        wide = wide[list(self.table["metric"].unique())].rename_axis(columns=None)
        wide = wide.sort_values(self.metric, ascending=not metric.higher_is_better, kind="stable")
        return Result(
            self.table.set_index("model").loc[wide.index].reset_index(),
            self._sentences(wide[self.metric], metric, evidence),
            tables={"scores": wide.reset_index(), **tables},
            axis=f"{metric.wording} ({'higher' if metric.higher_is_better else 'lower'} is better)",
            details={"leading_metric": self.metric, "higher_is_better": metric.higher_is_better},
            printed=["scores"],
            title="Leaderboard",
            reading=reading,
            seed=seed,
            notes=notes,
            provenance={
                "method": "leaderboard",
                "options": dict(options),
                "seed": seed,
                "rows_used": self.n_rows,
                "models": [describe_model(model) for model in self.models],
                "versions": versions(),
            },
            draw=_chart,
            publish=Publisher(Census(model.rows for model in self.models), _chart),
        )

    def _sentences(self, scores: pd.Series, metric: Metric, evidence: str | None) -> list[str]:
        best, *others = scores.index
        gaps = {label: self.gap(best, label) for label in others}
        close = [label for label, gap in gaps.items() if not abs(gap.estimate) > gap.margin()]
        first, *rest = numbers_apart(*scores[:2])
        score = f"{self.how} on {self.n_rows:,} rows, with {metric.wording} {first}"
        if evidence is None:
            return [f"{best} scores highest {score}, but not all the rows are new to every model."]
        if close:
            rivals = listing(close)
            return [f"{best} comes first {score}, but its lead over {rivals} is within the noise."]
        if not others:
            return [Claim(f"{best} predicts best {score}.", evidence=evidence)]
        text = f"{best} predicts best {score}, against {rest[0]} for {others[0]}."
        return [Claim(text, "skill", evidence=evidence)]


def _chart(result: Result) -> list[Any]:
    from explainer_core.charts.bars import ranking
    from explainer_core.charts.panel import Panel

    table = result.table[result.table["metric"] == result.details["leading_metric"]]
    table = table.rename(columns={"model": "label"})
    chart = ranking(table, name="label", title="Scores", axis=result.axis, bars=False, zero=False)
    return [Panel(chart, result.summary(), wide=True)]
