"""Sampling intervals for any method, from refits on subsamples.

Rows are drawn without replacement. No row has a copy, so none can fall on both sides of an
out-of-bag or validation split, as it would with the bootstrap.
"""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
import pandas as pd
from scipy import special

from explainer_core.analysis.study import Study
from explainer_core.data.splits import set_aside
from explainer_core.errors import ExplainerError, NotApplicable
from explainer_core.models.model import FittedModel
from explainer_core.parallel.runner import run_tasks
from explainer_core.plugin import REFIT
from explainer_core.plugin.options import NAMING_FEATURES
from explainer_core.results.explanation import Result
from explainer_core.words import counted

_LEFT_OUT = 1 / 3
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
    if study.partitions is not None:
        raise NotApplicable("Refits cannot be explained on a Dask table. Give rows in memory.")
    try:
        study.model.require(REFIT)
    except NotApplicable as refusal:
        raise NotApplicable(f"{refusal} Leave out refits.") from None
    result = study.explain(method, options)
    spec, table = study.registry.method(method), result.table
    keys = [key for key in spec.keys if key in table]
    keys = keys or [name for name in table if table[name].dtype.kind not in "biuf"]
    measured = [name for name in table if name not in keys and table[name].dtype.kind in "iuf"]
    measured = ["estimate"] if "estimate" in measured else measured

    # Single rows are explained afresh by each refit; anything else follows the subsample.
    same_rows = study.rows is not study.model.rows or "table" in result.row_level
    options = {**options, **_choices(result, study)}
    # A copy of the study has no cached results to carry to the workers.
    shared = (attrs.evolve(study), method, options, result.provenance["seed"], same_rows)
    outcomes = list(run_tasks(_refit_table, shared, range(refits), "Refitting"))
    tables = [outcome for outcome in outcomes if isinstance(outcome, pd.DataFrame)]
    notes = list(result.notes)
    if failed := [outcome for outcome in outcomes if isinstance(outcome, str)]:
        notes.insert(0, f"{len(failed)} of {refits} refits failed. {failed[0]}")
        if len(failed) > refits / 2:
            raise ExplainerError(f"{notes[0]} Leave out refits, or fit a simpler model.")

    level = result.provenance["options"].get("level", 0.95)
    draws = np.stack([_matched(table, other, keys, measured) for other in tables])
    if unmatched := int(((~np.isnan(draws)).any(axis=2).sum(axis=0) < 2).sum()):
        notes.append(f"No interval for {counted(unmatched, 'row')} that the refits did not give.")
    bounds: dict[str, Any] = {}
    for at, name in enumerate(measured):
        prefix = "" if name == "estimate" else f"{name}_"
        refitted = pd.DataFrame(draws[:, :, at])
        # The delete-d jackknife: subsamples overlap, so they vary less than new samples would.
        se = refitted.std().to_numpy() * np.sqrt((1 - _LEFT_OUT) / _LEFT_OUT)
        half = se * special.stdtrit(refitted.count().to_numpy() - 1, (1 + level) / 2)
        bounds |= {f"{prefix}lower": table[name] - half, f"{prefix}upper": table[name] + half}
        bounds[f"{prefix}refit_se"] = se
    interval = (
        f"{100 * level:g}% sampling interval from {len(tables)} refits on two thirds of the rows; "
        "it covers how the result would vary with a new sample of this size, not the model's bias"
    )
    return attrs.evolve(
        result,
        table=table.assign(**bounds),
        details={**result.details, "interval": interval},
        notes=notes,
        provenance={**result.provenance, "refits": refits},
    )


def _choices(result: Result, study: Study) -> dict[str, Any]:
    """The features that the method chose itself. Each refit must answer the same question."""
    options = result.provenance["options"]
    left_open = [name for name in NAMING_FEATURES if options.get(name, ()) is None]
    choices = {name: result.details[name] for name in left_open if name in result.details}
    if "features" in left_open and "features" not in choices:
        shown = set(result.table.filter(["feature", "feature_2"]).to_numpy().ravel())
        if shown and shown < set(study.model.features):
            choices["features"] = [name for name in study.model.features if name in shown]
    return choices


def _refit_table(shared: Any, number: int) -> pd.DataFrame | str:
    study, method, options, seed, same_rows = shared
    model, rng = study.model, np.random.default_rng([seed, number])
    try:
        refit = model.require(REFIT)(model.rows.take(~set_aside(model.rows, _LEFT_OUT, rng)))
        if model.holdout is not None and refit.holdout is None and isinstance(refit, FittedModel):
            kept = ~set_aside(model.holdout, _LEFT_OUT, rng)
            refit = attrs.evolve(refit, holdout=model.holdout.take(kept))
        again = Study(
            refit,
            study.registry,
            study.rows if same_rows else refit.rows,
            grid_rows=study.grid_rows or (study.rows,),
        )
        return again.explain(method, {**options, "seed": seed}).table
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
    if not (gaps := np.isnan(matched).all(axis=1)).any():
        return
    both = pd.concat([own, other], ignore_index=True)
    curve = both.groupby([*keys, "_all"], dropna=False).ngroup().to_numpy()
    at = both["value"].to_numpy(float)
    for number in np.unique(curve[: len(own)][gaps]):
        wanted = np.flatnonzero(gaps & (curve[: len(own)] == number))
        known = other[curve[len(own) :] == number].dropna(subset="value").sort_values("value")
        for column, name in enumerate(measured if len(known) else ()):
            points = known["value"].to_numpy(float), known[name].to_numpy(float)
            matched[wanted, column] = np.interp(at[wanted], *points, left=np.nan, right=np.nan)
