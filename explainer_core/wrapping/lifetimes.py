"""From what a library says of a time to an event, to a model's survival curves."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import attrs
import numpy as np

from explainer_core.base.errors import ExplainerError, NotApplicable
from explainer_core.base.statements import CAUTION, Note
from explainer_core.data.associations import even_steps
from explainer_core.data.rows import Rows
from explainer_core.data.survival.follow_up import FollowUp
from explainer_core.data.survival.task import Survival
from explainer_core.models.capabilities import ADDITIVE, SURVIVAL, TREES, Lazy
from explainer_core.models.hazards import Baseline, ProportionalHazards
from explainer_core.models.model import FittedModel
from explainer_core.models.survival import AtHorizon, SurvivalCurves
from explainer_core.wrapping.trials import complete_rows

#: From an encoded matrix and rising times to rows × times.
Survive = Callable[[np.ndarray, np.ndarray], np.ndarray]
#: From the model of a library's score, and the library's own curves if it has any, to ours.
CurvesOf = Callable[[FittedModel, Survive | None], SurvivalCurves]
_LEAST = 1e-300


def timed(scored: FittedModel, curves: SurvivalCurves) -> FittedModel:
    """The model of a score as one of the chance of the event."""
    held = {key: own for key, own in scored.capabilities.items() if key != TREES}
    if isinstance(curves, OwnCurves):
        held.pop(ADDITIVE, None)
    notes: list[str] = list(scored.notes)
    if type(getattr(curves, "baseline", None)) is Baseline:
        notes.append("It gives only relative hazards, so the baseline is taken from these rows.")
    return curves.model(scored.rows, capabilities=held, estimator=scored.estimator, notes=notes)


def from_hazard_ratios(scored: FittedModel, survive: Survive | None) -> SurvivalCurves:
    """For `Native.curves`, where the score is a log hazard ratio.

    The baseline is the library's own, or else that of the rows given. Curves that turn out to have
    no one baseline, as with strata, are taken as they are.
    """
    rows, trees = scored.rows, trees_of(scored)
    if survive is None:
        try:
            scores = scored.predictor(rows.X)
        except ExplainerError:
            # Rows with a gap that it cannot take are about to be left out.
            rows = rows.take(~np.isnan(rows.X).any(axis=1))
            scores = scored.predictor(rows.X)
        baseline_of = Baseline.of if trees is None else Baseline.matched
        baseline = baseline_of(FollowUp.of(rows.target, rows.weights), scores[:, 0])
        return ProportionalHazards(scored.predictor, baseline, trees)
    X = complete_rows(rows)
    scores = scored.predictor(X)[:, 0]
    middle = np.argsort(scores)[len(X) // 2]
    baseline = _OwnBaseline(np.zeros(1), np.zeros(1), scores[middle], partial(survive, X[[middle]]))
    curves = ProportionalHazards(scored.predictor, baseline, trees)
    times = np.unique(np.quantile(abs(rows.target), [0.1, 0.3, 0.5, 0.7, 0.9, 1]))
    is_same = np.allclose(curves.survival(X, times), survive(X, times), rtol=0, atol=1e-7)
    return curves if is_same else OwnCurves(survive)


def from_own_curves(scored: FittedModel, survive: Survive | None) -> SurvivalCurves:
    """For `Native.curves`, where the score, and any trees, give the chance at the horizon."""
    assert survive is not None
    return OwnCurves(survive, scored)


def trees_of(scored: FittedModel) -> Lazy[Any] | None:
    """A model's trees, still unread, if it may have any."""
    return Lazy(partial(scored.held, TREES)) if TREES in scored.capabilities else None


@attrs.frozen(eq=False)
class OwnCurves(SurvivalCurves):
    """The library's own predictions."""

    survive: Survive
    #: The model at the horizon of the wrap, which may have trees.
    scored: FittedModel | None = None
    #: Wraps the estimator again, for rows that have another horizon.
    rewrap: Callable[[Rows], FittedModel] | None = None

    def survival(
        self, X: np.ndarray, times: np.ndarray, out_of_bag: np.ndarray | None = None
    ) -> np.ndarray:
        return self.survive(X, times)

    def at(self, horizon: float) -> AtHorizon:
        scored = self.scored
        if scored is None or TREES not in scored.capabilities:
            return super().at(horizon)
        if horizon != scored.horizon:
            if self.rewrap is None:
                return AtHorizon(super().at(horizon).predictor, {TREES: NotApplicable()})
            scored = self.rewrap(at_horizon(scored.rows, horizon))
        return AtHorizon(scored.predictor, {TREES: trees_of(scored)})


@attrs.frozen(eq=False)
class _OwnBaseline(Baseline):
    """The library's curve for one row, whose score is `centre`."""

    survive: Callable[[np.ndarray], np.ndarray]

    def log_hazard(self, times: Any) -> np.ndarray:
        survival = self.survive(np.atleast_1d(times).astype(float))[0].clip(_LEAST, 1)
        return np.log(np.maximum(-np.log(survival), 1e-12)).reshape(np.shape(times)) - self.centre


def at_horizon(rows: Rows, horizon: float) -> Rows:
    task = cast(Survival, rows.schema.task)
    return rows.with_task(Survival(task.event, horizon))


def rewrapping(model: FittedModel, rewrap: Callable[[Rows], FittedModel]) -> dict[Any, Any]:
    """The model's curves with the means to read its trees at another horizon, if they need it."""
    curves = model.capabilities.get(SURVIVAL)
    return {SURVIVAL: attrs.evolve(curves, rewrap=rewrap)} if isinstance(curves, OwnCurves) else {}


def direction_notes(model: FittedModel) -> list[str]:
    """A survival function, or an event that is coded the other way, turns every finding round."""
    if not model.task.is_timed:
        return []
    rows = model.rows.take(even_steps(len(model.rows), 2_000))
    chances = model.evaluate(rows.X)[:, 0]
    products = (chances - chances.mean()) * FollowUp.of(rows.target).log_rank_scores()
    if not products.sum() < -3.5 * np.linalg.norm(products) - 1e-9:
        return []
    text = (
        "The rows to which the model gives a higher chance have the event later, not sooner. It "
        "may give the chance of surviving, or have been fitted to another event."
    )
    return [Note(text, CAUTION)]
