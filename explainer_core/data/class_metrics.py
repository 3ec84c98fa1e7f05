"""The metrics of classes, and what each cut-off would flag."""

import attrs
import numpy as np
import pandas as pd
from scipy import special

from explainer_core.base.words import counted, listing, percent
from explainer_core.data.feature import Feature
from explainer_core.data.losses import Brier
from explainer_core.data.metrics import Metrics, Predicted, Scores, Tally, likely, ratio_influence
from explainer_core.data.weighted import Weights, relative

#: The least chance that the log loss counts, as in scikit-learn.
LEAST_CHANCE = np.finfo(float).eps
_ROC_POINTS = 80
#: Below this share a class is seldom the likeliest, so the error rate hardly sees it.
RARE = 0.1


@attrs.frozen(eq=False)
class ScoreCounts:
    """The weight of one class's rows, and of the rest, at each distinct score in rising order."""

    scores: np.ndarray
    inside: np.ndarray
    outside: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, inside: np.ndarray, outside: np.ndarray) -> ScoreCounts:
        distinct, which = np.unique(scores, return_inverse=True)
        return cls(distinct, np.bincount(which, inside), np.bincount(which, outside))

    @classmethod
    def joined(cls, parts: list[ScoreCounts]) -> ScoreCounts:
        fields = zip(*map(attrs.astuple, parts), strict=True)
        return parts[0] if len(parts) == 1 else cls.of(*map(np.concatenate, fields))

    def roc(self) -> tuple[np.ndarray, np.ndarray]:
        """The false and true positive rates as the threshold falls. NaN if a side has no row."""
        false, true = (np.append(0, side[::-1].cumsum()) for side in (self.outside, self.inside))
        with np.errstate(invalid="ignore"):
            return false / false[-1], true / true[-1]

    def auc(self) -> float:
        false, true = self.roc()
        return float(np.trapezoid(true, false))

    def flagged(self, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weight of the class's rows, and of the rest, with a score of at least each."""
        at = np.searchsorted(self.scores, thresholds)
        true, false = (
            np.append(side[::-1].cumsum()[::-1], 0) for side in (self.inside, self.outside)
        )
        return true[at], false[at]


def as_chances(values: np.ndarray) -> np.ndarray:
    """A column for each class, where there is only one for the second of two."""
    values = values.reshape(len(values), -1)
    return np.hstack([1 - values, values]) if values.shape[1] == 1 else values


def _class_notes(absent: np.ndarray, ruled_out: int) -> list[str]:
    notes = [f"No row scored is {listing(absent, last='or')}."] if len(absent) else []
    if ruled_out:
        notes.append(
            f"The true class of {counted(ruled_out, 'row')} was given no chance at all, which "
            "inflates the log loss. The Brier score is the steadier measure."
        )
    return notes


def _roc(name: str, counts: ScoreCounts) -> pd.DataFrame:
    """The curve at points evenly spread along its length, and the corners before them."""
    false, true = counts.roc()
    steps = np.searchsorted(false + true, np.linspace(0, 2, _ROC_POINTS) - 1e-9)
    at = np.unique(np.clip([steps - 1, steps], 0, len(true) - 1))
    return pd.DataFrame(
        {"class": name, "false_positive_rate": false[at], "true_positive_rate": true[at]}
    )


class ClassMetrics(Metrics):
    def tally(self, rows: Predicted) -> Tally:
        y, chances, weights = rows.y.astype(np.intp), as_chances(rows.predictions), rows.weights
        count, of_truth = chances.shape[1], chances[np.arange(len(y)), y]
        confusion = np.bincount(y * count + rows.classes, weights, count**2)
        tally: Tally = {
            "confusion": confusion.reshape(count, count),
            "sizes": np.bincount(y, minlength=count),
            "ruled_out": int((of_truth <= LEAST_CHANCE).sum()),
            **{name: weights @ losses for name, losses in _losses(rows).items()},
        }
        for k in range(count)[-rows.predictions.shape[1] :]:
            counts = ScoreCounts.of(chances[:, k], weights * (y == k), weights * (y != k))
            tally["scores", k] = [counts]
        return tally

    def scores(self, tally: Tally, target: Feature) -> Scores:
        names = np.array(target.labels)
        confusion = tally["confusion"] / tally["weight"]
        shares, right = tally["confusion"].sum(axis=1) / tally["weight"], np.diag(confusion)
        outputs = [k for k in range(len(names)) if ("scores", k) in tally]
        scores = {k: ScoreCounts.joined(tally["scores", k]) for k in outputs}
        with np.errstate(invalid="ignore"):
            classes = pd.DataFrame(
                {
                    "class": names,
                    "n_rows": tally["sizes"],
                    "error_rate": 1 - right / shares,
                    "recall": right / shares,
                    "precision": right / confusion.sum(axis=0),
                    "auc": np.resize([counts.auc() for counts in scores.values()], len(names)),
                    "share": shares,
                }
            )
        present, auc = shares > 0, classes["auc"].mean()
        error = np.array([(confusion - np.diag(right)).sum(), 1 - shares.max()])
        metrics = {
            "error_rate": error,
            "accuracy": 1 - error,
            "balanced_accuracy": (classes["recall"].mean(), 1 / present.sum()),
            "auc": (auc, 0.5),
            "log_loss": (tally["log_loss"] / tally["weight"], special.entr(shares).sum()),
            "brier": (tally["brier"] / tally["weight"], shares[outputs] @ (1 - shares[outputs])),
        }
        roc = pd.concat([_roc(names[k], counts) for k, counts in scores.items()], ignore_index=True)
        return Scores(
            metrics,
            "auc" if rare_class(shares) is not None and np.isfinite(auc) else "accuracy",
            _class_notes(names[~present], tally["ruled_out"]),
            {"classes": classes, "roc": roc.dropna()},
            ("table", "classes"),
        )

    def influences(self, rows: Predicted) -> dict[str, np.ndarray]:
        is_right, chances = 1.0 * (rows.classes == rows.y), as_chances(rows.predictions)
        members = {k: 1.0 * (rows.y == k) for k in np.unique(rows.y).astype(np.intp)}
        recalls = [ratio_influence(rows, is_right * own, own) for own in members.values()]
        aucs = [_auc_influence(rows, chances[:, k], own) for k, own in members.items()]
        return {
            "error_rate": is_right,
            "accuracy": is_right,
            "balanced_accuracy": np.mean(recalls, axis=0),
            "auc": np.mean(aucs, axis=0),
            **_losses(rows),
        }

    def least_limits(
        self, rows: Predicted, scores: Scores, level: float, scale: float
    ) -> dict[str, tuple[float, float]]:
        rarest = min(_count(rows, rows.y == k) for k in np.unique(rows.y)) / scale**2
        names = ("balanced_accuracy", "auc")
        return {name: _if_unanimous(scores.metrics[name][0], rarest, level) for name in names}

    def describe(self, table: pd.DataFrame, scores: Scores, target: Feature) -> list[str]:
        classes, auc = scores.tables["classes"], table.loc["auc"]
        right, commonest = table.loc["accuracy"], classes["class"][classes["share"].idxmax()]
        ours, guessed = right["estimate"], right["baseline"]
        by_class = (
            f"gets {target.name} right for {percent(ours, guessed)} of rows{likely(right, percent)}"
            f", against {percent(guessed, ours)} for always guessing {commonest}"
        )
        by_rank = (
            f"{self._pair(target)} in {percent(auc['estimate'])} of pairs"
            f"{likely(auc, percent)}, where guessing gives 50%"
        )
        sentences = [by_class]
        if scores.leading == "auc":
            sentences = [by_rank, f"That is its AUC of {auc['estimate']:.3f}."]
            if rare_class(classes["share"].to_numpy()) is None:
                sentences.append(f"It {by_class}.")
        elif np.isfinite(auc["estimate"]):
            sentences.append(f"Its AUC is {auc['estimate']:.3f}.")
        worst = classes.loc[classes["recall"].idxmin()]
        if worst["recall"] < 1 and (classes["share"] > 0).sum() > 1:
            found = f"{percent(worst['recall'])} of its rows found"
            sentences.append(f"The hardest class is {worst['class']}, with {found}.")
        return sentences

    def brief(self, table: pd.DataFrame, leading: str) -> str:
        value = table.loc[leading, "estimate"]
        if leading == "auc":
            return f"an AUC of {value:.{2 if value < 0.99 else 3}f}"
        return f"an accuracy of {percent(value)}"

    def _pair(self, target: Feature) -> str:
        return f"tells apart two rows that differ in {target.name}"


class BinaryMetrics(ClassMetrics):
    """Also what the cut-off flags, and what any other would."""

    def scores(self, tally: Tally, target: Feature) -> Scores:
        scores, counts = super().scores(tally, target), ScoreCounts.joined(tally["scores", 1])
        positive = scores.tables["classes"].iloc[1]
        flagged, (false, true) = tally["confusion"][:, 1].sum() / tally["weight"], counts.roc()
        more = {
            "precision": (positive["precision"], positive["share"]),
            "recall": (positive["recall"], flagged),
            "lift": (positive["precision"] / (positive["share"] or np.nan), 1),
            "ks": (abs(true - false).max(), 0),
        }
        # With no row flagged there is no precision.
        metrics = scores.metrics | {k: pair for k, pair in more.items() if np.isfinite(pair[0])}
        return Scores(
            metrics,
            "auc" if np.isfinite(metrics["auc"][0]) else "accuracy",
            scores.notes,
            scores.tables,
        )

    def influences(self, rows: Predicted) -> dict[str, np.ndarray]:
        y, flagged, chances = rows.y, 1.0 * rows.classes, rows.predictions[:, 0]
        precision, share = ratio_influence(rows, y * flagged, flagged), rows.average(y)
        counts = ScoreCounts.of(chances, rows.weights * y, rows.weights * (1 - y))
        false, true = counts.roc()
        past = chances >= np.append(np.inf, counts.scores[::-1])[abs(true - false).argmax()]
        with np.errstate(all="ignore"):
            lift = rows.average(y * flagged) / rows.average(flagged) / share
            lift = (precision - lift * y) / share
        return super().influences(rows) | {
            "precision": precision,
            "recall": ratio_influence(rows, y * flagged, y),
            "lift": lift,
            "ks": ratio_influence(rows, past * y, y) - ratio_influence(rows, past * (1 - y), 1 - y),
        }

    def least_limits(
        self, rows: Predicted, scores: Scores, level: float, scale: float
    ) -> dict[str, tuple[float, float]]:
        limits = super().least_limits(rows, scores, level, scale)
        flagged, positive, negative = (
            _count(rows, among) / scale**2
            for among in (rows.classes == 1, rows.y == 1, rows.y == 0)
        )
        found = {name: pair[0] for name, pair in scores.metrics.items()}
        for name, count in (("precision", flagged), ("recall", positive)):
            if name in found:
                limits[name] = _if_unanimous(found[name], count, level)
        if "lift" in found:
            lower, upper = np.array(limits["precision"]) / scores.metrics["precision"][1]
            limits["lift"] = lower, upper
        if "ks" in found and positive and negative:
            # The widest of many gaps is too wide, by no more than Smirnov's bound.
            excess = np.sqrt(-np.log((1 - level) / 2) / 2 * (1 / positive + 1 / negative))
            limits["ks"] = max(found["ks"] - excess, 0), found["ks"]
        return limits

    def _pair(self, target: Feature) -> str:
        other, positive = (f"{target.name} = {label}" for label in target.labels)
        return f"ranks a row with {positive} above one with {other}"


def rare_class(shares: np.ndarray) -> int | None:
    """The least common class, if it is too rare for an error rate. Of equal ones none is."""
    shares = np.where(shares > 0, shares / shares.sum(), np.inf)
    return int(shares.argmin()) if shares.min() < RARE * 2 / len(shares) else None


def _count(rows: Predicted, among: np.ndarray) -> float:
    """Kish's effective number of these rows."""
    weights = rows.weights[among]
    return float(weights.sum() ** 2 / (weights @ weights or 1))


def _if_unanimous(share: float, count: float, level: float) -> tuple[float, float]:
    """A few rows that all agree show no spread, yet Wilson's limits would still reach this far."""
    square = special.ndtri((1 + level) / 2) ** 2
    doubt = square / (count + square)
    return share * (1 - doubt), share + (1 - share) * doubt


def _losses(rows: Predicted) -> dict[str, np.ndarray]:
    chances = as_chances(rows.predictions)[np.arange(len(rows.y)), rows.y.astype(np.intp)]
    return {
        "log_loss": -np.log(np.clip(chances, LEAST_CHANCE, 1)),
        "brier": Brier().by_row(rows.y, rows.predictions, np.asarray),
    }


def _auc_influence(rows: Predicted, scores: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """DeLong's: the share of the other side's rows that each row is rightly ordered against."""
    counts = ScoreCounts.of(scores, rows.weights * inside, rows.weights * (1 - inside))
    at = np.searchsorted(counts.scores, scores)
    with np.errstate(invalid="ignore"):
        ins, outs = (((s.cumsum() - s / 2) / s.sum())[at] for s in (counts.inside, counts.outside))
    of_inside = ratio_influence(rows, outs * inside, inside)
    return of_inside - ratio_influence(rows, ins * (1 - inside), 1 - inside)


def mean_auc(y: np.ndarray, predictions: np.ndarray, weights: Weights) -> float:
    """Over the outputs whose class is there."""
    weights = relative(weights, len(y))
    # A single output is the chance of the second class.
    first = 1 if predictions.shape[1] == 1 else 0
    each = [
        ScoreCounts.of(scores, weights * (y == k), weights * (y != k)).auc()
        for k, scores in enumerate(predictions.T, first)
    ]
    return float(pd.Series(each).mean())
