"""What a backend's capabilities must hold, and that they tell the truth."""

from typing import Any, get_protocol_members

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

from explainer_core.base.words import listing
from explainer_core.models.capabilities import (
    ADDITIVE,
    OUT_OF_BAG,
    SURVIVAL,
    TREES,
    UNCERTAINTY,
    Capability,
)
from explainer_core.models.model import FittedModel
from explainer_core.models.sweeps import Sweep
from explainer_core.plugin.contracts import (
    AVERAGING,
    COEFFICIENTS,
    POSTERIOR,
    SMOOTHS,
    Averaging,
    Draws,
    Smooths,
)
from explainer_core.testing.checks import Trial, agreement_of, sample_table

#: The protocol that the holder of each capability must follow.
_CONTRACTS: dict[Capability[Any], type] = {SMOOTHS: Smooths, POSTERIOR: Draws, AVERAGING: Averaging}
_DECLARED: tuple[Capability[Any], ...] = (
    TREES,
    OUT_OF_BAG,
    UNCERTAINTY,
    COEFFICIENTS,
    ADDITIVE,
    *_CONTRACTS,
)
#: A stated standard error may be off from the spread over new samples by this factor.
_FACTOR = 4


def holds_what_it_provides(trial: Trial) -> None:
    model, provides = trial.model, trial.spec.provides
    for capability in dict.fromkeys([*provides, *_DECLARED]):
        is_held = model.get(capability) is not None
        assert is_held or capability not in provides, (
            f"it provides {capability.name}, but holds none"
        )
        assert capability in provides or not is_held, f"`provides` leaves out {capability.name}"
    for capability, contract in _CONTRACTS.items():
        if (held := model.get(capability)) is not None:
            members = sorted(get_protocol_members(contract))
            absent = [name for name in members if not hasattr(held, name)]
            assert not absent, f"its {capability.name} lack {listing(absent)}"


def capabilities_match_predictions(trial: Trial) -> None:
    _match_predictions(trial.model)


def _match_predictions(model: FittedModel) -> None:
    X = model.rows.X
    if (trees := model.get(TREES)) is not None:
        link = model.evaluate(X, "link")
        assert_allclose(trees.predict(X), link, atol=1e-4, err_msg="its trees predict otherwise")
    for at in model.get(ADDITIVE) or ():
        ends = Sweep.along(at, np.array([np.nanmin(X[:, at]), np.nanmax(X[:, at])]))
        change = np.diff(model.evaluate(ends.applied(X), "link").reshape(len(X), 2, -1), axis=1)
        assert np.ptp(change, axis=0).max() < 1e-6, f"feature {at} is not additive, as claimed"


def out_of_bag_rows_are_unseen(trial: Trial) -> None:
    """Only a tree that saw a row can predict a target that is pure noise."""
    if trial.model.get(OUT_OF_BAG) is None:
        return
    table = sample_table(trial.task)
    outcomes = table[list(trial.model.schema.target_columns)]
    model = trial.fit(table.assign(**outcomes.sample(frac=1, random_state=0, ignore_index=True)))
    mask, trees, rows = model.require(OUT_OF_BAG), model.require(TREES), model.rows
    assert mask.shape == (len(trees), len(rows)), "the mask is not trees × rows"
    scored = mask.any(axis=0)
    assert scored.any(), "no row is out of any bag"
    agreement = agreement_of(trees.predict(rows.X[scored], mask[:, scored]), rows.truth[scored])
    assert agreement < 3.5, "trees predict pure noise on rows that the mask says they did not see"


def curves_match_predictions(trial: Trial) -> None:
    model = trial.model
    if not model.task.is_timed:
        return
    assert model.get(SURVIVAL) is not None, "a survival model must hold its curves"
    times = [0, 10, 25, 40]
    curves = model.survival(model.data, times)
    assert (np.diff(curves) <= 1e-9).all(), "a survival curve rises"
    for time, curve in zip(times[1:], curves.T[1:], strict=True):
        there = model.at(time)
        assert_allclose(there.predict(model.data), 1 - curve, atol=1e-6, err_msg="curves differ")
        gap = abs(1 - curve.mean() - there.rows.truth.mean())
        assert gap < 0.1, f"the mean curve is {gap:.2f} from Kaplan and Meier's"
        _match_predictions(there)


def coefficients_are_whole(trial: Trial) -> None:
    if (coefficients := trial.model.get(COEFFICIENTS)) is None:
        return
    usual, narrow = coefficients(0.95).table, coefficients(0.5).table
    absent = [name for name in ("term", "estimate", "se", "lower", "upper") if name not in usual]
    assert not absent, f"the coefficients have no {listing(absent)}"
    assert np.isfinite(usual[["estimate", "se", "lower", "upper"]]).all(axis=None), (
        "a coefficient, its se or its interval is not finite"
    )
    assert usual["estimate"].between(usual["lower"], usual["upper"]).all(), (
        "an interval misses its estimate"
    )
    width, se = (usual["upper"] - usual["lower"]).sum(), usual["se"].sum()
    assert 2 * se < width < 8 * se, (
        "95% intervals do not reach about two standard errors either way"
    )
    assert (narrow["upper"] - narrow["lower"]).sum() < width, "the level is ignored"
    tables = [model.require(COEFFICIENTS)(0.95).table for model in trial.on_new_samples]
    terms = pd.concat(tables).groupby("term").agg(stated=("se", "mean"), real=("estimate", "std"))
    _check_errors("coefficients", (terms["stated"] / terms["real"]).median())


def bands_match_new_samples(trial: Trial) -> None:
    if trial.model.get(UNCERTAINTY) is None:
        return
    frame, links, errors = sample_table(trial.task).dropna(), [], []
    for model in trial.on_new_samples:
        X, uncertainty = model.schema.encode(frame), model.require(UNCERTAINTY)
        links.append(model.evaluate(X, "link")[:, 0])
        errors.append(uncertainty.se(uncertainty.design(X)))
    assert np.isfinite(errors).all(), "a standard error is not finite"
    _check_errors("predictions", np.median(np.mean(errors, axis=0) / np.std(links, axis=0, ddof=1)))


def _check_errors(subject: str, ratio: float) -> None:
    assert 1 / _FACTOR < ratio < _FACTOR, (
        f"the standard errors of its {subject} are {ratio:.2g} times their spread over new samples"
    )
