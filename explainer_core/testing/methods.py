"""What every method must do."""

import json
import tempfile
from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from explainer_core.engine.explaining import explain
from explainer_core.engine.fitting import fit
from explainer_core.models.model import FittedModel
from explainer_core.plugin.registry import Registry, default_registry
from explainer_core.reports.loading import load
from explainer_core.results.explanation import Result
from explainer_core.testing.checks import Check, sample_table, settings_for

Explain = Callable[..., Result]


def method_checks(
    name: str,
    registry: Registry | None = None,
    *,
    backend: str | None = None,
    backend_options: Mapping[str, Any] | None = None,
    **options: Any,
) -> list[Check]:
    """The checks of a registered method, run with `options` on a backend that serves it."""
    registry = registry or default_registry()
    spec = registry.method(name)
    candidates = [backend] if backend else [registry.default_backend(), *registry.backends]
    serving = [
        registry.backends[candidate]
        for candidate in candidates
        if backend or set(spec.needs) <= set(registry.backends[candidate].provides)
    ]
    assert serving, f"no registered backend provides what {name} needs"

    @cache
    def explained(task: str) -> tuple[Result, Explain]:
        @cache
        def fitted(sample: int) -> FittedModel:
            table = sample_table(task, seed=sample)
            settings = settings_for(table) | dict(backend_options or {})
            return fit(serving[0].name, table, "y", registry=registry, **settings)

        def again(sample: int = 0, **more: Any) -> Result:
            return explain(fitted(sample), name, registry=registry, **options, **more)

        model = fitted(0)
        before = model.rows.X.copy()
        result = again(threads=2)
        assert np.array_equal(before, model.rows.X, equal_nan=True), "it changed the model's rows"
        return result, again

    def run(check: Callable[..., None], task: str) -> None:
        result, again = explained(task)
        assert len(result.table) or spec.may_find_nothing, "the table is empty"
        check(result, again)

    checks = (
        gives_a_tidy_table,
        intervals_are_of_a_likely_size,
        repeats_itself,
        draws_plain_panels,
        saves_and_loads_whole,
    )
    return [
        Check(f"{name}-{task}-{check.__name__}", partial(run, check, task))
        for task in spec.tasks
        if task in serving[0].tasks
        for check in checks
    ]


def gives_a_tidy_table(result: Result, _again: Explain) -> None:
    table = result.table
    assert result.summary(), "there is no summary"
    if "estimate" in table:
        assert np.isfinite(table["estimate"]).all(), "an estimate is not finite"
    if "feature" in table:
        assert set(table["feature"]) <= set(sample_table("survival")), (
            "a feature is not one of the columns"
        )
    if {"lower", "upper"} <= set(table) and table["lower"].notna().any():
        assert not (table["lower"] > table["upper"]).any(), "an interval is upside down"
        assert result.interval, "`interval` does not say what it covers"
    if "row" in table:
        assert "table" in result.row_level, "a table of single rows is not marked row_level"


def intervals_are_of_a_likely_size(result: Result, again: Explain) -> None:
    """Intervals cover different things, so only a gross excess over what samples show is wrong."""
    table = result.table
    if not {"estimate", "lower", "upper"} <= set(table) or table["lower"].isna().all():
        return
    others = [again(sample).table["estimate"] for sample in (1, 2)]
    estimates = pd.concat([table["estimate"], *others], axis=1)
    half, spread = (table["upper"] - table["lower"]).mean() / 2, estimates.std(axis=1).mean()
    assert half <= 25 * spread, (
        f"intervals reach {half:.3g} either way, but estimates vary by {spread:.3g} between samples"
    )


def repeats_itself(result: Result, again: Explain) -> None:
    pd.testing.assert_frame_equal(again(threads=1).table, result.table, check_exact=True)


def draws_plain_panels(result: Result, _again: Explain) -> None:
    panels = result.panels()
    assert all(panel.description for panel in panels), "a panel has no description"
    if panels:
        json.dumps(result.chart().to_dict(validate=True), allow_nan=False, default=str)


def saves_and_loads_whole(result: Result, _again: Explain) -> None:
    drawn = result.drawn()
    with tempfile.TemporaryDirectory() as folder:
        loaded = load(drawn.save(Path(folder) / "result.json"))
    for name, table in result.all_tables.items():
        pd.testing.assert_frame_equal(loaded.all_tables[name], table, check_exact=True)
    assert (loaded.summary(), loaded.notes) == (result.summary(), result.notes)
    assert loaded.drawings() == drawn.drawings(), "the chart changed"
