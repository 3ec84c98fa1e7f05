"""`ex.leaderboard`: models scored on the same rows, in the same folds or as they stand."""

from collections import Counter
from collections.abc import Iterable
from functools import reduce
from typing import Any

import attrs
import numpy as np
import pandas as pd

from explainer_core.base.errors import ExplainerError, NotApplicable
from explainer_core.base.runner import run_tasks, settings
from explainer_core.base.words import counted
from explainer_core.data.metrics import METRICS
from explainer_core.data.rows import Rows
from explainer_core.data.validation import Mean, Split
from explainer_core.engine.board import Board
from explainer_core.engine.comparison import Models, attributed, side_by_side
from explainer_core.engine.context import Context
from explainer_core.engine.own_models import as_model
from explainer_core.engine.study import Study
from explainer_core.models.capabilities import REFIT
from explainer_core.models.model import FittedModel
from explainer_core.models.recipe import Recipe
from explainer_core.models.scoring import check_scorable, refit_for
from explainer_core.models.skill import PlainGuess, metrics_of, predicted, scored
from explainer_core.plugin.options import checked_seed
from explainer_core.plugin.registry import Registry, default_registry
from explainer_core.results.explanation import Result

_MAX_ROWS = 20_000
_READING = (
    "Every model was refitted and scored on the same folds. Whiskers are one standard error across "
    "the folds; they share training rows, so this understates the uncertainty somewhat."
)
_READING_OF_DATA = (
    "Every model was scored on the same rows, with no refit. Whiskers are 95% intervals for the "
    "choice of rows; two models are compared row by row, which is sharper than their overlap."
)


def leaderboard(
    models: Models,
    *,
    data: Any = None,
    folds: int = 5,
    max_rows: int | None = _MAX_ROWS,
    seed: int | None = None,
    threads: int | None = None,
    client: Any = None,
    registry: Registry | None = None,
) -> Result:
    """Refit each model on the same folds of the rows that all of them use, and score it.

    With `data`, the models are scored on those rows as they stand, whatever each was fitted on.
    """
    if max_rows is not None and not (isinstance(max_rows, int) and max_rows >= 2):
        raise ExplainerError(f"max_rows must be at least 2, or None for all, not {max_rows!r}.")
    with settings(threads=threads, client=client):
        studies = side_by_side(models, registry or default_registry(), data)
        if data is not None:
            return leaderboard_on_data(studies)
        return leaderboard_of(studies, folds, max_rows, checked_seed(seed))


def leaderboard_of(
    studies: list[Study], folds: int = 5, max_rows: int | None = _MAX_ROWS, seed: int | None = None
) -> Result:
    registry = studies[0].registry
    scorer = next((method.name for method in registry.methods.values() if method.scores), None)
    models = [study.model for study in studies if not _why_not(study.model)]
    if scorer is None:
        raise NotApplicable("A leaderboard needs a scoring method, and none is installed.")
    notes = [_why_not(study.model) for study in studies if study.model not in models]
    if not models:
        raise NotApplicable(" ".join(["None of the models can be refitted and scored.", *notes]))
    seed = models[0].seed if seed is None else seed
    rng = np.random.default_rng(seed)
    rows = _common_rows([model.rows for model in models], max_rows, rng, notes)
    check_folds(folds, len(rows[0]))
    rows, splits = _shared_splits(rows, folds, rng, notes)
    weighed = next((at for at, own in enumerate(rows) if own.weights is not None), 0)
    if not all(np.array_equal(own.case_weights, rows[weighed].case_weights) for own in rows):
        notes.append(f"All are scored with the case weights of {models[weighed].label}.")
    recipes = [model.require(REFIT) for model in models]
    job = _Folds(recipes, rows, rows[weighed].weights, splits, registry, scorer)
    by_fold = _scored_folds(job, [model.label for model in models], notes)
    if lost := int(by_fold.drop_duplicates(["model", "fold"]).groupby("model")["lost"].sum().max()):
        notes.append(f"Up to {counted(lost, 'row')} had a level that a refit could not take.")
    metric = _leading(by_fold, by_fold["leading"])
    by_fold = by_fold[["model", "fold", "metric", "estimate"]]
    board = _board_of_folds(models, by_fold, metric, len(rows[0]))
    options = {"folds": folds, "max_rows": max_rows}
    return board.result(_READING, "cross-validated", notes, seed, options, folds=by_fold)


def _shared_splits(
    rows: list[Rows], folds: int, rng: np.random.Generator, notes: list[str]
) -> tuple[list[Rows], list[Split]]:
    """What ties rows together for one model does so for all."""
    tied = max(rows, key=lambda own: (own.times is not None, own.groups is not None))
    if tied.times is not None:
        notes.append(f"Each fold is a later period by {tied.schema.order_by} than its fit saw.")
    elif tied.groups is not None:
        notes.append("Rows that belong together share a fold.")
    rows = [attrs.evolve(own, groups=tied.groups, times=tied.times) for own in rows]
    return rows, tied.validation.splits(folds, rng)


def _scored_folds(job: _Folds, labels: list[str], notes: list[str]) -> pd.DataFrame:
    """Each model's scores in each fold, without any model that fails in one."""
    tasks = [(at, fold) for at in range(len(labels)) for fold in range(len(job.splits))]
    scores, failed = [], {}
    for (at, fold), outcome in zip(tasks, run_tasks(job, tasks, "Cross-validating"), strict=True):
        if isinstance(outcome, str):
            failed[labels[at]] = outcome
        else:
            scores.append(outcome.assign(model=labels[at], fold=fold))
    notes += [f"{label} is left out, as a fold failed. {why}" for label, why in failed.items()]
    if len(failed) == len(labels):
        raise ExplainerError(" ".join(notes))
    by_fold = pd.concat(scores, ignore_index=True)
    return by_fold[~by_fold["model"].isin(failed)].reset_index(drop=True)


def _board_of_folds(
    models: list[FittedModel], by_fold: pd.DataFrame, metric: str, n_rows: int
) -> Board:
    grouped = by_fold.groupby(["model", "metric"], sort=False)["estimate"]
    table = grouped.agg(estimate="mean", se="sem").reset_index()
    table = table.assign(lower=table.estimate - table.se, upper=table.estimate + table.se)
    leading = by_fold[by_fold["metric"] == metric]
    each = leading.pivot(index="fold", columns="model", values="estimate")
    # Folds share training rows, for which Nadeau and Bengio's factor allows.
    widening = np.sqrt(1 + len(each) / max(len(each) - 1, 1))

    def gap(one: str, other: str) -> Mean:
        gaps = each[one] - each[other]
        return Mean(gaps.mean(), gaps.sem() * widening, gaps.count() - 1)

    return Board(models, table, metric, gap, f"in {len(each)}-fold cross-validation", n_rows)


def leaderboard_on_data(studies: list[Study]) -> Result:
    """On the rows of one table that every model can predict."""
    contexts = [Context(study, study.model.seed, list(study.notes)) for study in studies]
    scorings = [context.scoring() for context in contexts]
    common = reduce(np.intersect1d, [own.rows.positions for own in scorings])
    if len(common) < 2:
        raise NotApplicable("The models have no two rows of the data in common. Give other rows.")
    notes: list[str] = [*attributed({own.model.label: own.notes for own in contexts})]
    if len(common) < max(len(own.rows) for own in scorings):
        notes.append(f"All are scored on the {len(common):,} rows that every model can predict.")
    if (parts := studies[0].partitions) is not None:
        notes.append(f"Scored on rows drawn at random across the partitions, of {parts.n_rows:,}.")
    scorings = [own.take(np.isin(own.rows.positions, common)) for own in scorings]
    tables, leading, influences = [], [], {}
    for scoring in scorings:
        model, predictions = scoring.model, scoring.predictions()
        table, scores = scored(scoring, predictions)
        tables.append(table.reset_index().assign(model=model.label))
        leading.append(scores.leading)
        rows = predicted(scoring, predictions, PlainGuess.of(model, scoring.rows))
        influences[model.label] = metrics_of(model).influences(rows)
    table = _ranking(pd.concat(tables))[["model", "metric", "estimate", "lower", "upper"]]
    metric, scored_rows = _leading(table, leading), scorings[0].rows
    estimates = table[table["metric"] == metric].set_index("model")["estimate"]

    def gap(one: str, other: str) -> Mean:
        apart = (influences[one][metric] - influences[other][metric])[:, None]
        found = scored_rows.validation.mean(apart, scored_rows.weights)
        return Mean(estimates[one] - estimates[other], found.se[0], found.df)

    is_new = all(own.is_honest for own in scorings)
    board = Board([own.model for own in scorings], table, metric, gap, "as it stands", len(common))
    return board.result(_READING_OF_DATA, "on new rows" if is_new else None, notes, None, {})


def _ranking(table: pd.DataFrame) -> pd.DataFrame:
    return table[~table["metric"].isin([name for name, own in METRICS.items() if not own.ranks])]


def _leading(table: pd.DataFrame, wanted: Iterable[str | None]) -> str:
    """The metric that most of the scores lead with, among those that every model has."""
    counts = table.groupby("metric", sort=False)["model"].nunique()
    shared = counts.index[counts == counts.max()]
    return str(next((n for n, _ in Counter(wanted).most_common() if n in shared), shared[0]))


def check_folds(folds: object, n_rows: int) -> None:
    if not isinstance(folds, int) or not 2 <= folds <= n_rows:
        raise ExplainerError(f"folds must be from 2 to the {n_rows:,} rows, not {folds!r}.")


def _common_rows(
    each: list[Rows], max_rows: int | None, rng: np.random.Generator, notes: list[str]
) -> list[Rows]:
    """The same rows in each model's own encoding, matched by place in the table or by label."""
    names = [rows.positions for rows in each]
    same_table = all(rows.source.index.equals(each[0].source.index) for rows in each)
    if not same_table and all(rows.source.index.is_unique for rows in each):
        labels = each[0].source.index
        names = [labels.get_indexer(rows.source.index[rows.positions]) for rows in each]
    common = reduce(np.intersect1d, names)
    common = common[common >= 0]
    if len(common) < max(map(len, each)):
        notes.append(
            f"All are fitted and scored on the {len(common):,} rows that every model uses."
        )
    if max_rows is not None and len(common) > max_rows:
        notes.append(f"Cross-validated on a random {max_rows:,} of the {len(common):,} rows.")
        common = np.sort(rng.choice(common, max_rows, replace=False))
    matched = [
        rows.take(np.intersect1d(own, common, return_indices=True)[1])
        for rows, own in zip(each, names, strict=True)
    ]
    if not len(common) or not all(np.array_equal(r.target, matched[0].target) for r in matched):
        raise NotApplicable(
            "The models' rows or targets do not match, so they cannot share folds. Fit them all "
            "on one table, or on parts of it that keep its index."
        )
    return matched


@attrs.frozen(eq=False)
class _Folds:
    """Gives one model's scores on one fold, or why there are none."""

    recipes: list[Recipe]
    #: The same rows, in each model's encoding.
    rows: list[Rows]
    weights: np.ndarray | None
    splits: list[Split]
    registry: Registry
    scorer: str

    def __call__(self, task: tuple[int, int]) -> pd.DataFrame | str:
        at, fold = task
        rows, split = self.rows[at], self.splits[fold]
        try:
            refit, is_scored = refit_for(self.recipes[at], rows, split)
            held_out = attrs.evolve(rows, weights=self.weights).take(is_scored)
            model = as_model(refit, self.registry)
            study = Study(model, self.registry, held_out, "on held-out rows")
            result = study.explain(self.scorer, {})
            more = {
                "leading": result.details.get("leading_metric"),
                "lost": split.scored.sum() - is_scored.sum(),
            }
            return _ranking(result.table[["metric", "estimate"]]).assign(**more)
        except ExplainerError as error:
            return str(error)


def _why_not(model: FittedModel) -> str:
    """Why a model cannot be cross-validated, if it cannot."""
    try:
        check_scorable(model)
    except NotApplicable as refusal:
        return str(refusal)
    try:
        model.held(REFIT)
    except NotApplicable as refusal:
        return f"{model.label} cannot be refitted, so it is not cross-validated. {refusal}".strip()
    return ""
