"""From a model to its metrics, each beside what a plain guess would score."""

from functools import partial

import attrs
import numpy as np
import pandas as pd

from explainer_core import Context, ExplainerError, Findings, NotApplicable, Note, Rows
from explainer_core.base import LEFT_OUT, counted
from explainer_core.data import Tally, added
from explainer_core.models import Scoring, decision_of
from explainer_methods.performance import Performance


def compute(context: Context, options: Performance) -> Findings:
    model, target = context.model, context.schema.target
    metrics = model.task.metrics
    scoring = context.scoring(
        None if context.is_partitioned else options.max_rows, options.out_of_bag
    )

    # Sums are taken from a value of the target's own size, or a target near 1e12 would lose digits.
    origin = np.nan_to_num(np.fmax.reduce(scoring.rows.target))
    tally = added(context.each_partition(partial(_tally_target, origin), scoring.rows))
    if not tally["weight"] > 0:
        raise NotApplicable(
            f"No row has a {target.name} and a weight above zero. Give others as data=."
        )
    if tally["skipped"]:
        context.note(
            Note(f"Left out {counted(tally['skipped'], 'row')} with no {target.name}.", LEFT_OUT)
        )
    if scoring.rows.weights is not None:
        context.note(f"Rows are weighted by {context.schema.weights}.")
    mean = origin + tally["from_origin"] / tally["weight"]
    tally |= added(context.each_partition(partial(_tally_errors, scoring, mean), scoring.rows))
    context.rows_used = tally["rows"]

    if model.task.has_positive_class and abs(lead := decision_of(model).lead[0]) > 1e-3:
        context.note(
            f"A row counts as {target.labels[1]} from a chance of about {0.5 - lead:.2g}, as it "
            "does for the estimator."
        )
    scores = metrics.scores(tally, target, model.label, scoring.source)
    for note in scores.notes:
        context.note(note)
    table = pd.DataFrame(
        [(name, *map(float, pair), scoring.source) for name, pair in scores.metrics.items()],
        columns=["metric", "estimate", "baseline", "source"],
    )
    details = {
        "source": scoring.source,
        "target": target.name,
        "leading_metric": metrics.leading,
        "higher_is_better": metrics.higher_is_better,
    }
    return Findings(
        table, scores.sentences, tables=scores.tables, details=details, printed=scores.printed
    )


def _tally_target(origin: float, rows: Rows, _number: int) -> Tally:
    known = ~np.isnan(rows.target)
    weights = rows.case_weights[known]
    return {
        "rows": int(known.sum()),
        "skipped": int((~known).sum()),
        "weight": weights.sum(),
        "from_origin": weights @ (rows.target[known] - origin),
    }


def _tally_errors(scoring: Scoring, mean: float, rows: Rows, _number: int) -> Tally:
    if not (known := ~np.isnan(rows.target)).any():
        return {}
    rows, model = rows if known.all() else rows.take(known), scoring.model
    scoring = attrs.evolve(scoring, rows=rows)
    predictions = scoring.predictions()
    if not np.isfinite(predictions).all():
        raise ExplainerError(
            f"The {model.label} model predicts a gap or an infinite value for some rows, so it "
            "cannot be scored. Give rows that it can predict as data=."
        )
    return model.task.metrics.tally(
        rows.target, predictions, rows.case_weights, mean, scoring.classes
    )
