"""A model's scores with their intervals, and whether it has any skill at all."""

import attrs
import numpy as np
import pandas as pd
from scipy import special

from explainer_core.base.statements import Claim
from explainer_core.data.associations import spread_evenly
from explainer_core.data.bases import flexible_columns
from explainer_core.data.losses import Loss
from explainer_core.data.metrics import METRICS, Metrics, Predicted, Scores
from explainer_core.data.number_metrics import CountMetrics
from explainer_core.data.rows import Rows
from explainer_core.data.survival.follow_up import FollowUp
from explainer_core.data.validation import Validation
from explainer_core.data.weighted import mean, relative, variance
from explainer_core.models.capabilities import SURVIVAL, TREES
from explainer_core.models.links import IDENTITY, LOG, Link
from explainer_core.models.model import FittedModel
from explainer_core.models.quick_fit import QuickFit, ScoreTest, unit_sized
from explainer_core.models.scoring import Scoring

#: The one-sided chance with which noise may pass for skill.
_ALPHA = 0.02
#: The levels of a second way to pass: the features go with the target, and so does the model.
_ALPHA_OF_FEATURES, _ALPHA_OF_THE_MODEL = 0.01, 0.05
_MOST_COLUMNS, _ROWS_PER_COLUMN = 100, 5
_COMPARED_ROWS = 2_000
#: Rows that train each other's predictions count every pair twice, which doubles the variance.
CROSSED = np.sqrt(2)
#: How a claim's evidence reads to someone who has not met the terms.
UNSEEN = {
    "on later rows": "On later rows than it was fitted on",
    "on new rows": "On new rows",
    "on the rows given": "On rows that it may have been fitted on",
}
_UNSEEN = "On rows that it had not seen"


def unseen_rows(scoring: Scoring) -> str:
    """The start of a sentence about a scoring's rows, with no technical term."""
    name = scoring.model.schema.group_by
    if name and scoring.source in ("out-of-bag", "cross-validated"):
        return f"On rows whose {name} it had not seen"
    return UNSEEN.get(scoring.source, _UNSEEN)


def counts_events(model: FittedModel) -> bool:
    """Whether the target is a count, and the model one that never predicts below zero."""
    y, trees = model.rows.y, model.get(TREES)
    is_whole = model.schema.target.kind == "integer" and not model.task.predicts_chances
    if y is None or not is_whole or y.min() < 0:
        return False
    if model.link == LOG:
        return bool(y.min() < 10 or model.schema.offsets)
    is_skewed = np.mean(y == 0) >= 0.02 and ((y - y.mean()) ** 3).mean() > 0.5 * y.std() ** 3
    return trees is not None and trees.averaged and bool(is_skewed) and y.max() < 10_000


def metrics_of(model: FittedModel) -> Metrics:
    """Those of its task, and for counts the deviance too."""
    return CountMetrics() if counts_events(model) else model.task.metrics


def smooth_loss(model: FittedModel) -> Loss:
    """The loss by which tests judge this model."""
    is_rate = model.link == LOG and counts_events(model)
    return model.task.loss("deviance" if is_rate else model.task.smooth_loss)


@attrs.frozen
class PlainGuess:
    """What would be predicted with no feature: one value, moved by any offset."""

    link: Link
    level: np.ndarray
    #: Those that it was made from.
    rows: Rows

    @classmethod
    def of(cls, model: FittedModel, rows: Rows) -> PlainGuess:
        truth = rows.truth
        if not model.schema.offsets or model.task.is_by_class:
            return cls(IDENTITY, mean(truth, rows.weights), rows)
        ones = np.ones((len(rows), 1))
        fit = QuickFit.of(ones, truth[:, 0], rows.case_weights, model.link, rows.offset)
        return cls(model.link, fit.coefficients, rows)

    def __call__(self, rows: Rows) -> np.ndarray:
        """Rows × outputs."""
        # An offset would move every class alike.
        offset = rows.offset[:, None] if len(self.level) == 1 else np.zeros((len(rows), 1))
        return self.link.inverse(self.level + offset)


def predicted(
    scoring: Scoring, predictions: np.ndarray, guess: PlainGuess, centre: float | None = None
) -> Predicted:
    """A scoring's rows as metrics take them. `centre` is the mean target of a larger table."""
    rows = scoring.rows
    has_classes = scoring.model.task.has_classes
    centre = mean(rows.target, rows.weights) if centre is None else centre
    return Predicted(
        y=rows.target,
        predictions=predictions,
        weights=rows.case_weights,
        mean=centre,
        guess=guess(rows)[:, 0] if rows.schema.offsets else np.full(len(rows), centre),
        classes=scoring.classes(predictions) if has_classes else np.zeros(0, np.intp),
        whole=guess.rows,
        survival=None if scoring.model.get(SURVIVAL) is None else scoring.survival,
        folds=scoring.folds,
    )


def score_table(
    metrics: Metrics,
    scores: Scores,
    rows: Predicted,
    validation: Validation,
    level: float = 0.95,
    n_rows: int | None = None,
    widening: float = 1.0,
) -> pd.DataFrame:
    """metric, estimate, baseline, lower and upper. `rows` may be a sample of `n_rows`."""
    influences = metrics.influences(rows)
    names = list(scores.metrics)
    found = validation.mean(np.column_stack([influences[name] for name in names]), rows.weights)
    # More rows of the same groups would add little, so only lone rows are scaled up.
    scale = np.sqrt(len(rows.y) / n_rows) if n_rows and validation.units is None else 1.0
    scale *= widening
    least, lines = metrics.least_limits(rows, scores, level, scale), []
    for (name, pair), se in zip(scores.metrics.items(), found.se, strict=True):
        limits = METRICS[name].limits(pair[0], se * scale, found.df, level)
        ends = np.array([*limits, *least.get(name, limits)])
        lines.append((name, *map(float, pair), ends.min(), ends.max()))
    return pd.DataFrame(lines, columns=["metric", "estimate", "baseline", "lower", "upper"])


def scored(
    scoring: Scoring, predictions: np.ndarray, level: float = 0.95
) -> tuple[pd.DataFrame, Scores]:
    """The `score_table` of rows in memory, by metric."""
    model, rows = scoring.model, scoring.rows
    metrics, own = metrics_of(model), predicted(scoring, predictions, PlainGuess.of(model, rows))
    scores = _scores(model, own)
    return score_table(metrics, scores, own, rows.validation, level).set_index("metric"), scores


def _scores(model: FittedModel, rows: Predicted) -> Scores:
    metrics = metrics_of(model)
    sums = metrics.tally(rows) | {"rows": len(rows.y), "weight": rows.weights.sum()}
    return metrics.scores(sums, model.schema.target)


def allowing_for_folds(table: pd.DataFrame, scoring: Scoring) -> pd.DataFrame:
    """A `score_table` whose better ends allow for the rows that each refit lacked.

    What they cost is Burman's gap between the model and its refits on the same rows. That is too
    large for a model that learns rows by heart, so an end moves by half its reach at most.
    """
    if not (scoring.is_crossed and scoring.refits):
        return table
    model, some = scoring.model, scoring.take(spread_evenly(len(scoring.rows), _COMPARED_ROWS))
    guess, each = PlainGuess.of(model, some.rows), []
    for own in map(some.by, (model, *scoring.refits)):
        with np.errstate(all="ignore"):
            found = _scores(model, predicted(own, own.predictions(), guess)).metrics
        each.append({name: pair[0] for name, pair in found.items()})
    values = pd.DataFrame(each).reindex(columns=table["metric"])
    gaps = (values.iloc[0] - values.iloc[1:].mean()).fillna(0)
    table = table.copy()
    for at, (name, gap) in zip(table.index, gaps.items(), strict=True):
        metric = METRICS[name]
        end = "upper" if metric.higher_is_better else "lower"
        reach = table.at[at, end] - table.at[at, "estimate"]
        moved = table.at[at, end] + np.clip(gap, min(reach / 2, 0), max(reach / 2, 0))
        table.at[at, end] = np.clip(moved, metric.least, metric.most)
    return table


def has_skill(scoring: Scoring, predictions: np.ndarray) -> bool:
    """Whether rows that the fit did not see are ordered better than chance would order them.

    It is a test of ranks, so a model whose chances are too high or too bold still passes.
    """
    rows, model = scoring.rows, scoring.model
    if not scoring.is_honest or len(rows) < 3:
        return False
    truth, guess = rows.evidence, PlainGuess.of(model, rows)(rows)
    if model.schema.offsets and model.link != IDENTITY:
        with np.errstate(all="ignore"):
            predictions = model.link.apply(predictions) - model.link.apply(guess)
        truth = (truth - guess) / np.sqrt(guess)
    else:
        predictions, truth = predictions - guess, truth - guess
        # Chances have no long tail, and the ranks of censored ones would follow the censoring.
        truth = truth if model.task.predicts_chances else pd.DataFrame(truth).rank().to_numpy()
    ranks = pd.DataFrame(predictions).rank().to_numpy()
    if model.task.is_timed and scoring.folds is not None:
        # Each refit has its own baseline hazard, which is lowest where its fold's is highest.
        ranks = pd.DataFrame(predictions).groupby(scoring.folds).rank().to_numpy()
        sizes = np.bincount(scoring.folds)[scoring.folds, None]
        ranks = (ranks - 0.5) / sizes
    with np.errstate(all="ignore"):
        u, v = (
            (own - mean(own, rows.weights)) / np.sqrt(variance(own, rows.weights))
            for own in (ranks, truth)
        )
        tied, loose = (
            own.mean(u * v, rows.weights) for own in (rows.validation, Validation(len(rows)))
        )
        weights = rows.case_weights
        count = weights.sum() ** 2 / (weights @ weights) / np.fmax((tied.se / loose.se) ** 2, 1)
        r = tied.estimate.clip(-1, 1)
        t = r * np.sqrt((count - 2) / (1 - r**2))
    best = np.nan_to_num(t, nan=-np.inf).max()
    p, p_crossed = special.stdtr(max(tied.df - 1, 1), [-best, -best / CROSSED]) * len(t)
    if not scoring.is_crossed:
        return bool(p < _ALPHA)
    # The doubling guards against a fit to pure noise, which a test with no fit can also rule out.
    return bool(p_crossed < _ALPHA or (p < _ALPHA_OF_THE_MODEL and _features_tell(rows, v)))


def _features_tell(rows: Rows, outcomes: np.ndarray) -> bool:
    """Whether the features go with any of these centred columns, in a test that fits no model."""
    features = rows.schema.features
    if not (each := min(len(rows) // _ROWS_PER_COLUMN, _MOST_COLUMNS) // len(features)):
        return False
    blocks = [
        flexible_columns(own, np.asarray(rows.X)[:, at], each if own.is_category else min(each, 2))
        for at, own in enumerate(features)
    ]
    columns, root = np.hstack(blocks), np.sqrt(relative(rows.weights, len(rows)))
    columns = unit_sized(columns - mean(columns, rows.weights)) * root[:, None]
    pulls = None if rows.weights is None else root**2 / len(rows)
    tests = [
        ScoreTest.of(columns, np.nan_to_num(own) * root, rows.validation, 1 - 1 / len(rows), pulls)
        for own in outcomes.T
    ]
    return bool(min(test.p_value for test in tests) * len(tests) < _ALPHA_OF_FEATURES)


def no_skill(scoring: Scoring) -> Claim:
    """The one sentence on a model that fails `has_skill`."""
    model, count = scoring.model, scoring.rows.validation.n_units
    hedge = "; with so few rows to score, only a strong effect would show" if count < 100 else ""
    if model.task.is_timed:
        events = int(FollowUp.of(scoring.rows.target).events.sum())
        if not events:
            text = f"No row scored has had the event, so the {model.label} model cannot be judged."
            return Claim(text, evidence=scoring.source)
        if events < 100:
            hedge = "; with so few events to score, only a strong effect would show"
    return Claim(
        f"{unseen_rows(scoring)}, the {model.label} model predicts {model.schema.outcome} no "
        f"better than chance, so nothing can be said about what drives it{hedge}.",
        evidence=scoring.source,
    )
