"""From rows to a fitted GLM and its capabilities."""

from functools import partial

import attrs

from explainer_backends.glm import Glm
from explainer_backends.glm.cox import cox_model
from explainer_backends.glm.estimator import LinearModel
from explainer_backends.glm.terms import design_of
from explainer_core import Findings, FittedModel, Lazy, Rows, Uncertainty
from explainer_core.linear import (
    FITTED_MEANS,
    additive_features,
    first_family,
    sound_family,
    widening,
)
from explainer_core.plugin import ADDITIVE, COEFFICIENTS, UNCERTAINTY


def fit(rows: Rows, options: Glm, seed: int) -> FittedModel:
    family = first_family(rows, options.formula, options.family, options.link)
    design, notes = design_of(options.formula, rows)
    if family.is_timed:
        return cox_model(rows, design, notes)
    model = LinearModel.of(family, design, rows)
    if options.family is None:
        sound, reasons = sound_family(family, rows, lambda: model.means)
        notes += reasons
        if sound != family:
            model = LinearModel.of(sound, design, rows)
            factor, reasons = widening(model.means)
            model = attrs.evolve(model, widening=factor)
            notes += reasons
    family = model.family
    notes += model.means.warnings()
    if not model.converged:
        way = (
            'The best chances may reach 1, so use the logit link, or family="quasipoisson" for '
            "risk ratios."
            if family.predicting_link is not family.link
            else "Try fewer terms, or another link."
        )
        notes.append(f"The fit had not fully settled when it stopped. {way}")
    if model.jackknife:
        notes.append(model.jackknife.note)
    return FittedModel(
        rows=rows,
        predictor=partial(design.predict, model.standard),
        link=family.predicting_link,
        estimator=model,
        capabilities={
            COEFFICIENTS: partial(_coefficients, model),
            UNCERTAINTY: Lazy(partial(_uncertainty, model)),
            ADDITIVE: additive_features(list(design.spans), rows.schema),
            FITTED_MEANS: model.means,
        },
        notes=notes,
        provenance={
            "options": {"family": family.name, "link": family.link.name},
            "terms": [term.label for term in design.spans],
            **family.named_shape,
        },
    )


def _uncertainty(model: LinearModel) -> Uncertainty:
    bands = Uncertainty(
        design=model.design, covariance=model.covariance, wording="confidence band (delta method)"
    )
    return model.jackknife.banded(bands) if model.jackknife else bands


def _coefficients(model: LinearModel, level: float) -> Findings:
    table, interval = model.wald(level)
    details = {"ratio": model.family.ratio_name, **model.figures}
    return Findings(table, interval=interval, details=details)
