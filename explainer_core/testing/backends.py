"""What every backend must do."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

from explainer_core.analysis.fitting import fit
from explainer_core.errors import ExplainerError
from explainer_core.models.model import FittedModel
from explainer_core.models.sweeps import Sweep
from explainer_core.plugin import ADDITIVE, OUT_OF_BAG, REFIT, TREES, UNCERTAINTY, Task
from explainer_core.plugin.registry import Registry, default_registry
from explainer_core.testing.checks import Check, sample_table

Fit = Callable[..., FittedModel]


def backend_checks(name: str, registry: Registry | None = None, **options: Any) -> list[Check]:
    """The checks of a registered backend, for each task that it serves, fitted with `options`."""
    spec = (registry or default_registry()).backend(name)

    def fitter(frame: pd.DataFrame, **more: Any) -> FittedModel:
        return fit(name, frame, "y", registry=registry, **options, **more)

    fitted = cache(lambda task: fitter(sample_table(task)))

    def run(check: Callable[..., None], task: Task) -> None:
        check(fitted(task), fitter)

    checks = (
        predicts_raw_rows,
        scales_agree,
        refuses_a_missing_column,
        repeats_itself_and_leaves_the_table_alone,
        capabilities_match_predictions,
        refits_without_a_level,
    )
    return [
        Check(f"{name}-{task}-{check.__name__}", partial(run, check, task))
        for task in spec.tasks
        for check in checks
    ]


def predicts_raw_rows(model: FittedModel, _fitter: Fit) -> None:
    frame = model.data
    values = model.predict(frame)
    shape = (len(frame), 3) if model.task == "multiclass" else (len(frame),)
    assert values.shape == shape, f"predictions have shape {values.shape}, not {shape}"
    assert np.isfinite(values).all(), "predictions on its own rows are not all finite"
    if model.task != "regression":
        assert 0 <= values.min() <= values.max() <= 1, "chances lie outside 0 to 1"
    if model.task == "multiclass":
        assert_allclose(values.sum(axis=1), 1, atol=1e-5, err_msg="chances do not add up to 1")
    turned = model.predict(frame.iloc[::-1, ::-1])[::-1]
    assert_allclose(turned, values, atol=1e-9, err_msg="the order of rows or columns matters")
    assert_allclose(model.predict(frame[:1]), values[:1], atol=1e-9, err_msg="one row differs")


def scales_agree(model: FittedModel, _fitter: Fit) -> None:
    X = model.rows.X
    assert_allclose(model.link.inverse(model.evaluate(X, "link")), model.evaluate(X), atol=1e-9)


def refuses_a_missing_column(model: FittedModel, _fitter: Fit) -> None:
    try:
        model.predict(model.data.drop(columns="x"))
    except ExplainerError as error:
        assert "'x'" in str(error), "the error does not name the column"
    else:
        raise AssertionError("it predicted without a column")


def repeats_itself_and_leaves_the_table_alone(model: FittedModel, fitter: Fit) -> None:
    frame = sample_table(model.task)
    again = fitter(frame, threads=1)
    pd.testing.assert_frame_equal(frame, sample_table(model.task))
    assert np.array_equal(again.rows.X, again.schema.encode(again.data), equal_nan=True), (
        "it changed the rows that it was given"
    )
    assert_allclose(
        again.predict(model.data), model.predict(model.data), atol=1e-9, err_msg="a fit differs"
    )


def capabilities_match_predictions(model: FittedModel, _fitter: Fit) -> None:
    X = model.rows.X
    link = model.evaluate(X, "link")
    if (trees := model.get(TREES)) is not None:
        assert_allclose(trees.predict(X), link, atol=1e-4, err_msg="its trees predict otherwise")
    if (mask := model.get(OUT_OF_BAG)) is not None:
        assert mask.shape == (len(model.require(TREES)), len(X)), "the mask is not trees × rows"
    if (uncertainty := model.get(UNCERTAINTY)) is not None:
        assert np.isfinite(uncertainty.se(uncertainty.design(X))).all(), "an error is not finite"
    for at in model.get(ADDITIVE) or ():
        ends = Sweep.along(at, np.array([np.nanmin(X[:, at]), np.nanmax(X[:, at])]))
        change = np.diff(model.evaluate(ends.applied(X), "link").reshape(len(X), 2, -1), axis=1)
        assert np.ptp(change, axis=0).max() < 1e-6, f"feature {at} is not additive, as claimed"


def refits_without_a_level(model: FittedModel, _fitter: Fit) -> None:
    """Folds and subsamples keep the schema, so a level may have no row."""
    rows = model.rows
    refit = model.require(REFIT)(rows.take(rows.X[:, rows.schema.index("colour")] != 1))
    assert np.isfinite(refit.evaluate(rows.X)).all(), "a refit's predictions are not all finite"
