"""What every backend must do."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

from explainer_core.base.errors import ExplainerError
from explainer_core.engine.fitting import fit
from explainer_core.models.capabilities import REFIT
from explainer_core.models.model import FittedModel
from explainer_core.plugin.registry import Registry, default_registry
from explainer_core.testing.capabilities import (
    bands_match_new_samples,
    capabilities_match_predictions,
    coefficients_are_whole,
    curves_match_predictions,
    holds_what_it_provides,
    out_of_bag_rows_are_unseen,
)
from explainer_core.testing.checks import Check, Trial, agreement_of, sample_table, settings_for


def backend_checks(name: str, registry: Registry | None = None, **options: Any) -> list[Check]:
    """The checks of a registered backend, for each task that it serves, fitted with `options`."""
    spec = (registry or default_registry()).backend(name)

    def fitter(frame: pd.DataFrame, **more: Any) -> FittedModel:
        return fit(name, frame, "y", registry=registry, **settings_for(frame), **options, **more)

    checks = (
        predicts_raw_rows,
        scales_agree,
        refuses_a_missing_column,
        repeats_itself_and_leaves_the_table_alone,
        refits_without_a_level,
        heeds_weights_and_offsets,
        holds_what_it_provides,
        capabilities_match_predictions,
        out_of_bag_rows_are_unseen,
        coefficients_are_whole,
        bands_match_new_samples,
        curves_match_predictions,
    )
    return [
        Check(f"{name}-{trial.task}-{check.__name__}", partial(check, trial))
        for trial in (Trial(spec, task, fitter) for task in spec.tasks)
        for check in checks
    ]


def predicts_raw_rows(trial: Trial) -> None:
    model, frame = trial.model, trial.model.data
    values = model.predict(frame)
    shape = (len(frame), 3) if model.task.is_by_class else (len(frame),)
    assert values.shape == shape, f"predictions have shape {values.shape}, not {shape}"
    assert np.isfinite(values).all(), "predictions on its own rows are not all finite"
    if model.task.predicts_chances:
        assert 0 <= values.min() <= values.max() <= 1, "chances lie outside 0 to 1"
    if model.task.is_by_class:
        assert_allclose(values.sum(axis=1), 1, atol=1e-5, err_msg="chances do not add up to 1")
    agreement = agreement_of(model.evaluate(model.rows.X), model.rows.truth)
    assert agreement > -3.5, "predictions run against the target: a sign or the classes are swapped"
    turned = model.predict(frame.iloc[::-1, ::-1])[::-1]
    assert_allclose(turned, values, atol=1e-9, err_msg="the order of rows or columns matters")
    assert_allclose(model.predict(frame[:1]), values[:1], atol=1e-9, err_msg="one row differs")


def scales_agree(trial: Trial) -> None:
    model, X = trial.model, trial.model.rows.X
    assert_allclose(model.link.inverse(model.evaluate(X, "link")), model.evaluate(X), atol=1e-9)


def refuses_a_missing_column(trial: Trial) -> None:
    try:
        trial.model.predict(trial.model.data.drop(columns="x"))
    except ExplainerError as error:
        assert "'x'" in str(error), "the error does not name the column"
    else:
        raise AssertionError("it predicted without a column")


def repeats_itself_and_leaves_the_table_alone(trial: Trial) -> None:
    model, frame = trial.model, sample_table(trial.task)
    again = trial.fit(frame, threads=1)
    pd.testing.assert_frame_equal(frame, sample_table(model.task))
    assert np.array_equal(again.rows.X, again.schema.encode(again.data), equal_nan=True), (
        "it changed the rows that it was given"
    )
    assert_allclose(
        again.predict(model.data), model.predict(model.data), atol=1e-9, err_msg="a fit differs"
    )


def refits_without_a_level(trial: Trial) -> None:
    """Folds and subsamples keep the schema, so a level may have no row."""
    model, rows = trial.model, trial.model.rows
    refit = model.require(REFIT)(rows.take(rows.X[:, rows.schema.index("colour")] != 1))
    assert np.isfinite(refit.evaluate(rows.X)).all(), "a refit's predictions are not all finite"


def heeds_weights_and_offsets(trial: Trial) -> None:
    table, model = sample_table(trial.task), trial.model
    if trial.spec.accepts_weights:
        weighted = trial.fit(table.assign(w=1 + 9 * (np.arange(len(table)) % 2)), weights="w")
        assert not np.allclose(weighted.predict(model.data), model.predict(model.data)), (
            "it accepts weights, but they change nothing"
        )
    if trial.spec.accepts_offsets and not model.task.is_by_class:
        model = trial.fit(table.assign(o=np.linspace(-1, 1, len(table))), offset="o")
        before, after = (model.predict(model.data.assign(o=o), "link") for o in (0.0, 1.0))
        assert_allclose(after - before, 1, atol=1e-4, err_msg="the offset is not added to the link")
