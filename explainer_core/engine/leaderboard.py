"""`ex.leaderboard`: models cross-validated on the same folds and rows."""

from functools import reduce
from typing import Any

import attrs
import numpy as np
import pandas as pd

from explainer_core.base.errors import ExplainerError
from explainer_core.base.errors import NotApplicable
from explainer_core.base.records import versions
from explainer_core.base.runner import run_tasks
from explainer_core.base.runner import settings
from explainer_core.base.words import listing
from explainer_core.base.words import number
from explainer_core.data.rows import Rows
from explainer_core.engine.comparison import Models
from explainer_core.engine.comparison import side_by_side
from explainer_core.engine.own_models import as_model
from explainer_core.engine.study import Study
from explainer_core.engine.study import describe_model
from explainer_core.models.capabilities import REFIT
from explainer_core.models.model import FittedModel
from explainer_core.models.recipe import Recipe
from explainer_core.models.scoring import check_scorable
from explainer_core.plugin.options import checked_seed
from explainer_core.plugin.registry import Registry
from explainer_core.plugin.registry import default_registry
from explainer_core.results.census import Census
from explainer_core.results.explanation import Result
from explainer_core.results.publishing import Publisher

_MAX_ROWS = 20_000
_READING = (
    "Every model was refitted and scored on the same folds. Whiskers are one standard error across "
    "the folds; they share training rows, so this understates the uncertainty somewhat."
)


def leaderboard(
    models: Models,
    *,
    folds: int = 5,
    max_rows: int | None = _MAX_ROWS,
    seed: int | None = None,
    threads: int | None = None,
    client: Any = None,
    registry: Registry | None = None,
) -> Result:
    """Refit each model on the same folds of the rows that all of them use, and score it."""
    if max_rows is not None and not (isinstance(max_rows, int) and max_rows >= 2):
        raise ExplainerError(f"max_rows must be at least 2, or None for all, not {max_rows!r}.")
    with settings(threads=threads, client=client):
        studies = side_by_side(models, registry or default_registry())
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
    fold_of = rows[0].validation.folds(folds, rng)
    tasks = [(at, fold) for at in range(len(models)) for fold in range(folds)]

    weighed = next((at for at, own in enumerate(rows) if own.weights is not None), 0)
    if not all(np.array_equal(own.case_weights, rows[weighed].case_weights) for own in rows):
        notes.append(f"All are scored with the case weights of {models[weighed].label}.")
    recipes = [model.require(REFIT) for model in models]
    job = _Folds(recipes, rows, rows[weighed].weights, fold_of, registry, scorer)
    scores, failed = [], {}
    for (at, fold), outcome in zip(tasks, run_tasks(job, tasks, "Cross-validating"), strict=True):
        if isinstance(outcome, str):
            failed[models[at].label] = outcome
        else:
            scores.append(outcome.assign(model=models[at].label, fold=fold))
    notes += [f"{label} is left out, as a fold failed. {why}" for label, why in failed.items()]
    if len(failed) == len(models):
        raise ExplainerError(" ".join(notes))
    by_fold = pd.concat(scores, ignore_index=True)[["model", "fold", "metric", "estimate"]]
    by_fold = by_fold[~by_fold["model"].isin(failed)].reset_index(drop=True)

    grouped = by_fold.groupby(["model", "metric"], sort=False)["estimate"]
    table = grouped.agg(estimate="mean", se="sem").reset_index()
    table = table.assign(lower=table.estimate - table.se, upper=table.estimate + table.se)
    metrics, given = models[0].task.metrics, list(table["metric"])
    metric = given[0]
    higher_is_better = False
    wide = table.pivot(index="model", columns="metric", values="estimate")
    wide = wide[list(table["metric"].unique())].rename_axis(columns=None)
    wide = wide.sort_values(metric, ascending=not higher_is_better, kind="stable")
    table = table.set_index("model").loc[wide.index].reset_index()
    return Result(
        table,
        _sentences(by_fold[by_fold["metric"] == metric], list(wide.index), metric, len(rows[0])),
        tables={"scores": wide.reset_index(), "folds": by_fold},
        details={"leading_metric": metric, "higher_is_better": higher_is_better},
        printed=["scores"],
        title="Leaderboard",
        reading=_READING,
        seed=seed,
        notes=notes,
        provenance={
            "method": "leaderboard",
            "options": {"folds": folds, "max_rows": max_rows},
            "seed": seed,
            "rows_used": len(rows[0]),
            "models": [describe_model(model) for model in models],
            "versions": versions(),
        },
        draw=_chart,
        publish=Publisher(Census(model.rows for model in models), _chart),
    )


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
    fold_of: np.ndarray
    registry: Registry
    scorer: str

    def __call__(self, task: tuple[int, int]) -> pd.DataFrame | str:
        at, fold = task
        rows, is_held_out = self.rows[at], self.fold_of == fold
        try:
            model = as_model(self.recipes[at](rows.take(~is_held_out)), self.registry)
            held_out = attrs.evolve(rows, weights=self.weights).take(is_held_out)
            study = Study(model, self.registry, held_out, "on held-out rows")
            return study.explain(self.scorer, {}).table[["metric", "estimate"]]
        except ExplainerError as error:
            return str(error)


def _sentences(scores: pd.DataFrame, order: list[str], metric: str, n_rows: int) -> list[str]:
    folds = scores.pivot(index="fold", columns="model", values="estimate")
    best, *others = order
    sentences = [
        f"{best} predicts best in {len(folds)}-fold cross-validation on {n_rows:,} rows, with "
        f"{metric.replace('_', ' ')} {number(folds[best].mean())}."
    ]
    gaps = folds[others].sub(folds[best], axis=0)
    if close := [label for label in others if abs(gaps[label].mean()) <= 2 * gaps[label].sem()]:
        sentences.append(f"Its lead over {listing(close)} is within the noise between folds.")
    elif others:
        sentences.append(f"Next comes {others[0]}, with {number(folds[others[0]].mean())}.")
    return sentences


def _chart(result: Result) -> list[Any]:
    from explainer_core.charts.bars import ranking
    from explainer_core.charts.panel import Panel

    metric = result.details["leading_metric"]
    table = result.table[result.table["metric"] == metric].rename(columns={"model": "label"})
    better = "higher" if result.details["higher_is_better"] else "lower"
    axis = f"{metric.replace('_', ' ')} ({better} is better)"
    chart = ranking(table, name="label", title="Cross-validated", axis=axis, bars=False, zero=False)
    return [Panel(chart, result.summary(), wide=True)]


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
