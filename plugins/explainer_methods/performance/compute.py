"""From a model to its metrics, each beside what a plain guess would score."""

from functools import partial

import attrs
import numpy as np

from explainer_core import Claim, Context, ExplainerError, Findings, NotApplicable, Note, Rows
from explainer_core.base import LEFT_OUT, counted
from explainer_core.data import METRICS, Tally, added, spread_evenly
from explainer_core.models import (
    CROSSED,
    PlainGuess,
    Scoring,
    allowing_for_folds,
    decision_of,
    has_skill,
    metrics_of,
    no_skill,
    predicted,
    score_table,
    unseen_rows,
)
from explainer_core.plugin import JUDGED_ROWS
from explainer_methods.performance import Performance
from explainer_methods.performance.cutoffs import cutoffs

_SOURCES = {
    "out-of-bag": "These scores are out-of-bag: each row is predicted by the trees that "
    "never drew it.",
    "cross-validated": "These scores are cross-validated: each row is predicted by a "
    "refit without it.",
}


def compute(context: Context, options: Performance) -> Findings:
    model, target, metrics = context.model, context.schema.target, metrics_of(context.model)
    if options.costs is not None and not model.task.has_positive_class:
        raise NotApplicable(f"costs are for two classes, and this is {model.task}. Unset them.")
    most = None if context.is_partitioned else options.max_rows
    scoring = context.scoring(most, options.out_of_bag, options.cross_validate)
    tally, centre = _targets(context, scoring.rows)
    guess, predictions = PlainGuess.of(model, scoring.rows), _predictions(scoring)
    if context.is_partitioned:
        job = partial(_tally_errors, scoring, guess, centre)
        tally |= added(context.each_partition(job, scoring.rows))
    else:
        tally |= metrics.tally(predicted(scoring, predictions, guess, centre))
    context.rows_used = tally["rows"]
    scores = metrics.scores(tally, target)
    for note in scores.notes:
        context.note(note)

    if len(predictions) > JUDGED_ROWS and scoring.rows.validation.units is None:
        some = spread_evenly(len(predictions), JUDGED_ROWS)
        scoring, predictions = scoring.take(some), predictions[some]
    rows = predicted(scoring, predictions, guess, centre)
    widening = CROSSED if scoring.is_crossed else 1.0
    table = score_table(
        metrics, scores, rows, scoring.rows.validation, options.level, tally["rows"], widening
    )
    table = allowing_for_folds(table, scoring)
    table["source"] = scoring.source
    is_skilled = has_skill(scoring, predictions)
    by_metric = table.set_index("metric")
    ours, guessed = by_metric.loc[scores.leading, ["estimate", "baseline"]]
    beats_guess = METRICS[scores.leading].higher_is_better or ours < guessed
    described = metrics.describe(by_metric, scores, target)
    if model.schema.offsets and scores.leading == "deviance":
        del described[1:]  # A guess that ignored the exposure would be no rival.
    sentences = _describe(scoring, described, is_skilled, beats_guess)
    details = {
        "source": scoring.source,
        "target": target.name,
        "leading_metric": scores.leading,
        "higher_is_better": METRICS[scores.leading].higher_is_better,
        "has_skill": is_skilled if scoring.is_honest else None,
        "brief": metrics.brief(table.set_index("metric"), scores.leading),
    }
    tables = dict(scores.tables)
    if model.task.has_positive_class:
        details["threshold"] = present = round(0.5 - float(decision_of(model).lead[0]), 12)
        if abs(present - 0.5) > 1e-3:
            context.note(
                f"A row counts as {target.labels[1]} from a chance of about {present:.2g}."
            )
        tables["thresholds"], more, best = cutoffs(tally, options.costs, present, target)
        sentences, details = [*sentences, *more], details | best
    return Findings(
        table,
        sentences,
        tables=tables,
        interval=f"{100 * options.level:g}% confidence interval for the score on new rows",
        details=details,
        printed=scores.printed,
    )


def _describe(
    scoring: Scoring, described: list[str], is_skilled: bool, beats_guess: bool
) -> list[str]:
    model, (verdict, *more) = scoring.model, described
    lead = f"{unseen_rows(scoring)}, the {model.label} model"
    source = _SOURCES.get(scoring.source, f"These scores are {scoring.source}.")
    if is_skilled and not beats_guess:
        text = f"{lead} orders the rows better than chance, but {verdict}."
        return [Claim(text, "caution", evidence=scoring.source), *more, source]
    if is_skilled:
        return [Claim(f"{lead} {verdict}.", "skill", evidence=scoring.source), *more, source]
    if not scoring.is_honest:
        return [f"{lead} {verdict}, which says nothing of how it does on new ones.", *more, source]
    return [no_skill(scoring), source]


def _targets(context: Context, rows: Rows) -> tuple[Tally, float]:
    """The count and the weight of the rows with a target, and its mean."""
    name = context.schema.target.name
    # Sums are taken from a value of the target's own size, or a target near 1e12 would lose digits.
    origin = np.nan_to_num(np.fmax.reduce(rows.target))
    tally = added(context.each_partition(partial(_tally_target, origin), rows))
    if not tally["weight"] > 0:
        raise NotApplicable(f"No row has a {name} and a weight above zero. Give others as data=.")
    if tally["skipped"]:
        context.note(Note(f"Left out {counted(tally['skipped'], 'row')} with no {name}.", LEFT_OUT))
    if rows.weights is not None:
        context.note(f"Rows are weighted by {context.schema.weights}.")
    return tally, origin + tally["from_origin"] / tally["weight"]


def _tally_target(origin: float, rows: Rows, _number: int) -> Tally:
    known = ~np.isnan(rows.target)
    weights = rows.case_weights[known]
    return {
        "rows": int(known.sum()),
        "skipped": int((~known).sum()),
        "weight": weights.sum(),
        "from_origin": weights @ (rows.target[known] - origin),
    }


def _tally_errors(
    scoring: Scoring, guess: PlainGuess, centre: float, rows: Rows, _number: int
) -> Tally:
    if not (known := ~np.isnan(rows.target)).any():
        return {}
    scoring = attrs.evolve(scoring, rows=rows if known.all() else rows.take(known))
    return metrics_of(scoring.model).tally(predicted(scoring, _predictions(scoring), guess, centre))


def _predictions(scoring: Scoring) -> np.ndarray:
    if not np.isfinite(predictions := scoring.predictions()).all():
        raise ExplainerError(
            f"The {scoring.model.label} model predicts a gap or an infinite value for some rows, "
            "so it cannot be scored. Give rows that it can predict as data=."
        )
    return predictions
