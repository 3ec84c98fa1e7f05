"""From rows with a time to an event to a Cox model and its capabilities."""

from functools import partial
from typing import Any

from explainer_core import Findings, FittedModel, Lazy, Rows, Uncertainty
from explainer_core.base import left_out, listing
from explainer_core.linear import (
    FITTED_MEANS,
    CoxCurves,
    CoxModel,
    Design,
    additive_features,
    hazard_axis,
)
from explainer_core.plugin import ADDITIVE, COEFFICIENTS, UNCERTAINTY, Capability


def cox_model(rows: Rows, design: Design, notes: list[str]) -> FittedModel:
    model = CoxModel.of(design, rows)
    if lost := model.design.dropped[len(design.dropped) :]:
        what = f"{listing(lost)}, which adds nothing among the rows at risk of an event"
        notes = [*notes, left_out(what)]
    design = model.design
    curves = CoxCurves.of(design, model.fit.coefficients, rows, partial(_held_at, model))
    return curves.model(
        rows,
        estimator=model,
        capabilities={
            COEFFICIENTS: partial(_coefficients, model),
            ADDITIVE: additive_features(list(design.spans), rows.schema),
            FITTED_MEANS: Lazy(model.means),
        },
        notes=[*notes, *model.sandwich.notes, *model.fit.warnings(design.names)],
        provenance={
            "options": {"family": model.family.name, "link": model.family.link.name},
            "terms": [term.label for term in design.spans],
        },
    )


def _held_at(model: CoxModel, horizon: float) -> dict[Capability[Any], Any]:
    return {UNCERTAINTY: Lazy(partial(_uncertainty, model, horizon))}


def _uncertainty(model: CoxModel, horizon: float) -> Uncertainty:
    return Uncertainty(
        design=model.design,
        covariance=model.covariance_at(horizon),
        wording="confidence band (delta method)",
    )


def _coefficients(model: CoxModel, level: float) -> Findings:
    table, interval = model.wald(level)
    details = {"ratio": model.family.ratio_name, **model.figures}
    return Findings(table, axis=hazard_axis(model.rows), interval=interval, details=details)
