"""From a model to its metrics, each beside what a plain guess would score."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from explainer_core import Context, Findings, NotApplicable
from explainer_core.models.model import decision_of
from explainer_core.models.scoring import Scoring, check_scorable
from explainer_core.words import counted, listing, numbers_apart
from explainer_methods.performance import Performance
from explainer_methods.performance.tally import (
    ScoreCounts,
    Tally,
    added,
    tally_errors,
    tally_target,
)

#: The metric by which models of each task are ranked, and whether higher is better.
LEADING = {"regression": ("rmse", False), "binary": ("auc", True), "multiclass": ("accuracy", True)}
_ROC_POINTS = 80


def compute(context: Context, options: Performance) -> Findings:
    model, target = context.model, context.schema.target.name
    if context.is_partitioned:
        check_scorable(model)
        scoring = Scoring(context.rows, context.study.source)
    else:
        scoring = context.scoring(options.max_rows, options.out_of_bag)

    # Sums are taken from a value of the target's own size, or a target near 1e12 would lose digits.
    origin = np.nan_to_num(np.fmax.reduce(scoring.rows.target))
    tally = added(context.each_partition(tally_target, origin, scoring.rows))
    if not tally["weight"] > 0:
        raise NotApplicable(f"No row has a {target} and a weight above zero. Give others as data=.")
    if tally["skipped"]:
        context.note(f"Left out {counted(tally['skipped'], 'row')} with no {target}.")
    if scoring.rows.weights is not None:
        context.note(f"Rows are weighted by {context.schema.weights}.")
    mean = origin + tally["from_origin"] / tally["weight"]
    shared = (model, scoring, mean)
    tally |= added(context.each_partition(tally_errors, shared, scoring.rows))
    context.rows_used = tally["rows"]

    describe = _regression if model.task == "regression" else _classes
    metrics, sentences, tables = describe(context, tally, scoring.source)
    table = pd.DataFrame(
        [(name, *map(float, pair), scoring.source) for name, pair in metrics.items()],
        columns=["metric", "estimate", "baseline", "source"],
    )
    leading, higher_is_better = LEADING[model.task]
    details = {
        "source": scoring.source,
        "target": target,
        "leading_metric": leading,
        "higher_is_better": higher_is_better,
    }
    printed = ["table", "classes"] if model.task == "multiclass" else ["table"]
    return Findings(table, sentences, tables=tables, details=details, printed=printed)


Described = tuple[dict[str, Any], list[str], dict[str, pd.DataFrame]]


def _regression(context: Context, tally: Tally, source: str) -> Described:
    target, count = context.schema.target.name, tally["rows"]
    mse = tally["squared"] / tally["weight"]
    rmse = np.sqrt(mse)
    ours, guessed = numbers_apart(*rmse)
    unexplained = mse / mse[1] if mse[1] > 0 else np.full(2, np.nan)
    metrics = {
        "mse": mse,
        "rmse": rmse,
        "mae": tally["absolute"] / tally["weight"],
        "r2": 1 - unexplained,
        "variance_explained": 100 * (1 - unexplained * (count - 1) / count),
    }
    if np.isnan(unexplained[0]):
        context.note(f"{target} is the same in every row scored, so r2 is undefined.")
        verdict = f"is scored on one value of {target}"
    elif unexplained[0] < 1:
        verdict = f"explains {1 - unexplained[0]:.1%} of the variance of {target}"
    else:
        verdict = f"predicts {target} no better than its mean does"
    sentence = (
        f"The {context.model.label} model {verdict} ({source}), with a root mean squared error of "
        f"{ours} against {guessed} for always guessing the mean."
    )
    return metrics, [sentence], {}


def _classes(context: Context, tally: Tally, source: str) -> Described:
    names, is_binary = np.array(context.schema.classes), context.model.task == "binary"
    confusion = tally["confusion"] / tally["weight"]
    shares, right = tally["confusion"].sum(axis=1) / tally["weight"], np.diag(confusion)
    scores = {k: ScoreCounts.joined(tally["scores", k]) for k in range(is_binary, len(names))}
    with np.errstate(invalid="ignore"):
        classes = pd.DataFrame(
            {
                "class": names,
                "n_rows": tally["sizes"],
                "error_rate": 1 - right / shares,
                "recall": right / shares,
                "precision": right / confusion.sum(axis=0),
                "auc": np.resize([counts.auc() for counts in scores.values()], len(names)),
            }
        )
    present = shares > 0
    error = np.array([(confusion - np.diag(right)).sum(), 1 - shares.max()])
    auc = classes["auc"].mean()
    metrics = {
        "error_rate": error,
        "accuracy": 1 - error,
        "balanced_accuracy": (classes["recall"].mean(), 1 / present.sum()),
        "auc": (auc, 0.5),
        "log_loss": (tally["log_loss"] / tally["weight"], special.entr(shares).sum()),
        "brier": (tally["brier"] / tally["weight"], (1 - shares @ shares) / (1 + is_binary)),
    }
    if is_binary and abs(lead := decision_of(context.model).lead[0]) > 1e-3:
        context.note(
            f"A row counts as {names[1]} from a chance of about {0.5 - lead:.2g}, as it "
            "does for the estimator."
        )
    if not present.all():
        context.note(f"No row scored is {listing(names[~present], last='or')}.")
    if tally["ruled_out"]:
        context.note(
            f"The true class of {counted(tally['ruled_out'], 'row')} was given no chance at all, "
            "which inflates the log loss. The Brier score is the steadier measure."
        )
    worst = classes.loc[classes["recall"].idxmin()]
    sentences = [
        f"The {context.model.label} model gets {context.schema.target.name} wrong for "
        f"{error[0]:.1%} of rows ({source}), against {error[1]:.1%} for always guessing "
        f"{names[shares.argmax()]}" + ("." if np.isnan(auc) else f", and its AUC is {auc:.3f}.")
    ]
    if worst["recall"] < 1 and present.sum() > 1:
        sentences.append(
            f"The hardest class is {worst['class']}, with {worst['recall']:.1%} of its rows found."
        )
    roc = pd.concat([_roc(names[k], counts) for k, counts in scores.items()], ignore_index=True)
    return metrics, sentences, {"classes": classes, "roc": roc.dropna()}


def _roc(name: str, counts: ScoreCounts) -> pd.DataFrame:
    """The curve at points evenly spread along its length, and the corners before them."""
    false, true = counts.roc()
    steps = np.searchsorted(false + true, np.linspace(0, 2, _ROC_POINTS) - 1e-9)
    at = np.unique(np.clip([steps - 1, steps], 0, len(true) - 1))
    return pd.DataFrame(
        {"class": name, "false_positive_rate": false[at], "true_positive_rate": true[at]}
    )
