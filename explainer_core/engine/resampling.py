"""Sampling intervals for any method, from refits on subsamples.

Rows are drawn without replacement. No row has a copy, so none can fall on both sides of an
out-of-bag or validation split, as it would with the bootstrap.
"""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
import pandas as pd

from explainer_core.base.errors import ExplainerError, NotApplicable
from explainer_core.base.roles import Role
from explainer_core.base.runner import run_tasks
from explainer_core.base.words import counted, texts
from explainer_core.data.intervals import margin
from explainer_core.data.validation import Validation
from explainer_core.engine.own_models import as_model
from explainer_core.engine.study import Study
from explainer_core.models.capabilities import REFIT, TREES
from explainer_core.models.model import FittedModel
from explainer_core.plugin.options import chosen_values, with_role
from explainer_core.plugin.specs import Method
from explainer_core.results.explanation import Result

_FEWEST, _MOST = 5, 10_000


def check_refits(refits: object) -> None:
    if not isinstance(refits, int) or not (refits == 0 or _FEWEST <= refits <= _MOST):
        raise ExplainerError(f"refits must be from {_FEWEST} to {_MOST:,}, not {refits!r}.")


def explain_with_intervals(
    study: Study, method: object, options: Mapping[str, Any], refits: int
) -> Result:
    """The method's result, with `lower` and `upper` from this many refits if there are any."""
    check_refits(refits)
    if refits == 0:
        return study.explain(method, options)
    if study.registry.method(method).ignores_model:
        result = study.explain(method, options)
        return attrs.evolve(result, notes=[*result.notes, "No model is used, so none is refitted."])
    if study.partitions is not None:
        raise NotApplicable("Refits cannot be explained on a Dask table. Give rows in memory.")
    try:
        study.model.require(REFIT)
    except NotApplicable as refusal:
        raise NotApplicable(f"{refusal} Leave out refits.") from None
    result = study.explain(method, options)
    spec = study.registry.method(method)
    # Single rows are explained afresh by each refit; anything else follows the subsample.
    same_rows = study.rows is not study.model.rows or "table" in result.row_level
    options = {**options, **_choices(result, spec, study.model), "seed": result.seed}
    # A copy of the study has no cached results to carry to the workers.
    job = _Refit(attrs.evolve(study), spec.name, chosen_values(method) | options, same_rows)
    outcomes = list(run_tasks(job, range(refits), "Refitting"))
    tables = [outcome for outcome in outcomes if isinstance(outcome, pd.DataFrame)]
    notes: list[str] = list(result.notes)
    if failed := [outcome for outcome in outcomes if isinstance(outcome, str)]:
        notes.insert(0, f"{len(failed)} of {refits} refits failed. {failed[0]}")
        if len(failed) > refits / 2:
            raise ExplainerError(f"{notes[0]} Leave out refits, or fit a simpler model.")

    levels = (result.provenance["options"][name] for name in with_role(spec.options, Role.LEVEL))
    level = next(levels, 0.95)
    bounded = _with_bounds(result.table, tables, spec, study.model.rows.validation, level, notes)
    interval = (
        f"{100 * level:g}% sampling interval from {len(tables)} refits on two thirds of the rows; "
        "it covers how the result would vary with a new sample of this size, not the model's bias"
    )
    if (trees := study.model.get(TREES)) is not None and trees.averaged:
        interval += ". So it covers the forest's own average result, not the truth"
    return attrs.evolve(
        result,
        table=bounded,
        interval=interval,
        notes=notes,
        provenance={**result.provenance, "refits": refits},
    )


def _with_bounds(
    table: pd.DataFrame,
    refits: list[pd.DataFrame],
    spec: Method,
    validation: Validation,
    level: float,
    notes: list[str],
) -> pd.DataFrame:
    """The table with limits for its estimate, or else for each of its numbers."""
    keys = [key for key in spec.keys if key in table]
    keys = keys or [name for name in table if table[name].dtype.kind not in "biuf"]
    measured = [name for name in table if name not in keys and table[name].dtype.kind in "iuf"]
    measured = ["estimate"] if "estimate" in measured else measured
    draws = np.stack([_matched(table, other, keys, measured) for other in refits])
    times_given = (~np.isnan(draws)).any(axis=2).sum(axis=0)
    if unmatched := int((times_given < 2).sum()):
        notes.append(f"No interval for {counted(unmatched, 'row')} that the refits did not give.")
    bounds: dict[str, Any] = {}
    for at, name in enumerate(measured):
        prefix = "" if name == "estimate" else f"{name}_"
        refitted = pd.DataFrame(draws[:, :, at])
        se = validation.subsample_se(refitted.std().to_numpy())
        half = margin(se, level, refitted.count().to_numpy() - 1)
        bounds |= {f"{prefix}lower": table[name] - half, f"{prefix}upper": table[name] + half}
        bounds[f"{prefix}refit_se"] = se
    return table.assign(**bounds)


def _choices(result: Result, spec: Method, model: FittedModel) -> dict[str, Any]:
    """The features that the method chose itself. Each refit must answer the same question."""
    left_open = [name for name, value in result.provenance["options"].items() if value is None]
    choices = {
        name: chosen
        for name in left_open
        if isinstance(chosen := result.details.get(name), str | list)
        and all(str(one) in model.features for one in texts(chosen))
    }
    shown = set(result.table.filter(["feature", "feature_2"]).to_numpy().ravel())
    lists = set(with_role(spec.options, Role.FEATURES)) - set(with_role(spec.options, Role.GRID))
    if shown and shown < set(model.features):
        for name in lists.intersection(left_open):
            choices.setdefault(name, [feature for feature in model.features if feature in shown])
    return choices


@attrs.frozen(eq=False)
class _Refit:
    """Gives the method's table on a refit to one numbered subsample, or why there is none."""

    study: Study
    method: str
    options: Mapping[str, Any]
    #: Whether the refit is explained on the study's rows, and not on its own.
    same_rows: bool

    def __call__(self, number: int) -> pd.DataFrame | str:
        study, model = self.study, self.study.model
        rng = np.random.default_rng([self.options["seed"], number])
        try:
            refit = model.require(REFIT)(model.rows.take(model.rows.validation.subsample(rng)))
            refit = as_model(refit, study.registry)
            if model.holdout is not None and refit.holdout is None:
                kept = model.holdout.validation.subsample(rng)
                refit = attrs.evolve(refit, holdout=model.holdout.take(kept))
            rows = study.rows if self.same_rows else refit.rows
            again = Study(refit, study.registry, rows, grid_rows=study.grid_rows or (study.rows,))
            return again.explain(self.method, self.options).table
        except ExplainerError as error:
            return str(error)


def _matched(
    table: pd.DataFrame, other: pd.DataFrame, keys: list[str], measured: list[str]
) -> np.ndarray:
    """A refit's values in the order of the result's rows, with NaN where it has no such row."""

    def keyed(frame: pd.DataFrame) -> pd.DataFrame:
        labels = frame.reindex(columns=keys).astype(object).assign(_all=0)
        return labels.assign(_repeat=labels.groupby(list(labels), dropna=False).cumcount())

    values = pd.concat([keyed(other), other.reindex(columns=measured)], axis=1)
    joined = keyed(table).merge(values, how="left", on=[*keys, "_all", "_repeat"])
    matched = joined[measured].to_numpy(float, copy=True)
    if "value" in keys and "row" not in keys and table["value"].dtype.kind == "f":
        _fill_between(matched, joined, values, [key for key in keys if key != "value"], measured)
    return matched


def _fill_between(
    matched: np.ndarray,
    own: pd.DataFrame,
    other: pd.DataFrame,
    keys: list[str],
    measured: list[str],
) -> None:
    """Read a refit's curves at the result's positions, where the refit chose other ones."""
    gaps = np.isnan(matched).all(axis=1)
    if not gaps.any():
        return
    both = pd.concat([own, other], ignore_index=True)
    curve = both.groupby([*keys, "_all"], dropna=False).ngroup().to_numpy()
    at = both["value"].to_numpy(float)
    for number in np.unique(curve[: len(own)][gaps]):
        wanted = np.flatnonzero(gaps & (curve[: len(own)] == number))
        known = other[curve[len(own) :] == number].dropna(subset="value").sort_values("value")
        if known.empty:
            continue
        for column, name in enumerate(measured):
            points = known["value"].to_numpy(float), known[name].to_numpy(float)
            matched[wanted, column] = np.interp(at[wanted], *points, left=np.nan, right=np.nan)
