"""Searches the candidates, chooses and weighs a set, and makes a model of its average."""

from functools import partial

import numpy as np

from explainer_backends.averaged_glm import AveragedGlm
from explainer_backends.averaged_glm.averaging import Average
from explainer_backends.averaged_glm.estimator import AveragedModel
from explainer_backends.averaged_glm.search import PROBLEMS, Search, search
from explainer_backends.averaged_glm.tuning import KINDS, tune
from explainer_backends.averaged_glm.weighting import model_weights
from explainer_core import (
    ExplainerError,
    Findings,
    FittedModel,
    Lazy,
    NotApplicable,
    Rows,
    Uncertainty,
)
from explainer_core.base import counted, listing, number
from explainer_core.linear import Family, additive_features
from explainer_core.plugin import ADDITIVE, AVERAGING, COEFFICIENTS, UNCERTAINTY

DEFAULT_WEIGHT = 0.95
_OVERDISPERSED = 1.5


def fit(rows: Rows, options: AveragedGlm, seed: int) -> FittedModel:
    family = Family.of(rows, options.family, options.link)
    _check(options, family)
    found = search(rows, family, options)
    notes, kind = list(found.notes), options.average
    chosen: dict[str, object] = {"family": family.name, "link": family.link.name}
    if options.tune:
        tuning = tune(rows, family, options, seed=seed)
        count, kind = min(tuning.n_models, len(found.order)), tuning.average
    else:
        count = _set_size(found, options)
    how = ", as cross-validation chose" if options.tune else ""
    notes.append(f"The fit is the {kind} average of {counted(count, 'model')}{how}.")
    averaged = Average(found, model_weights(found, count, options, seed))
    estimator = AveragedModel(found, averaged, options, kind)
    return FittedModel(
        rows=rows,
        predictor=partial(found.design.predict, averaged.coefficients(kind)),
        link=family.link,
        estimator=estimator,
        capabilities={
            AVERAGING: estimator,
            COEFFICIENTS: partial(_coefficients, estimator),
            UNCERTAINTY: Lazy(partial(_uncertainty, estimator)),
            ADDITIVE: additive_features(list(found.design.spans), rows.schema),
        },
        notes=[*notes, *_cautions(estimator, rows)],
        provenance={
            "options": chosen,
            "n_models": count,
            "average": kind,
            "caption": f"The model predicts with the {kind} average.",
        },
    )


def _check(options: AveragedGlm, family: Family) -> None:
    rules = [n for n in ("top", "delta", "cumulative_weight") if getattr(options, n) is not None]
    if options.tune:
        rules.append("tune")
    if len(rules) > 1:
        raise ExplainerError(f"{listing(rules)} each choose the set of models. Give only one.")
    if options.tune and (options.weighting, options.average) != ("criterion", "full"):
        raise ExplainerError(
            "tune chooses the average itself, and weights by the criterion. Leave out average "
            "and weighting."
        )
    if options.criterion == "QAICc" and family.has_scale:
        raise ExplainerError(
            f"QAICc is for overdispersed counts and proportions, and the {family.name} family "
            'estimates its own dispersion. Use criterion="AICc".'
        )
    if options.dispersion is not None and options.criterion != "QAICc":
        raise ExplainerError('dispersion applies only with criterion="QAICc". Set that as well.')


def _set_size(found: Search, options: AveragedGlm) -> int:
    total = len(found.order)
    if options.top is not None:
        return min(options.top, total)
    if options.delta is not None:
        return int(np.searchsorted(found.values - found.values[0], options.delta, side="right"))
    wanted = options.cumulative_weight or DEFAULT_WEIGHT
    reached = int(np.searchsorted(np.cumsum(found.weights), wanted)) + 1
    return total if wanted == 1 else min(reached, total)


def _cautions(model: AveragedModel, rows: Rows) -> list[str]:
    found, averaged, notes = model.search, model.averaged, []
    candidates, fitter = found.candidates, found.fitter
    if (found.rank[averaged.models] < candidates.width[averaged.models]).any():
        lost = np.zeros(len(found.design) + 1, dtype=bool)
        for part, fits in averaged.parts:
            lost[candidates.columns(averaged.models[part])[fits.columns < 0]] = True
        names = listing(found.design.names[at] for at in np.flatnonzero(lost[:-1]))
        notes.append(f"Aliased, and left out of the models whose other columns fix it: {names}.")
    if (model.weights < 0).any():
        notes.append(
            f"The weights run from {number(model.weights.min())} to {number(model.weights.max())}. "
            "With negative weights the standard errors are upper bounds, and a term's importance "
            "is no share."
        )
    # Rows of two classes cannot show overdispersion.
    if not (
        model.family.has_scale or rows.schema.task.has_positive_class or model.criterion == "QAICc"
    ):
        best = averaged.parts[0][1]
        spare = len(fitter) - best.rank[0]
        if spare > 0 and best.pearson[0] > max(_OVERDISPERSED * spare, spare + 4 * spare**0.5):
            notes.append(
                f"The best model's Pearson dispersion is {number(best.pearson[0] / spare)}, so "
                'the errors are too small and large models are favoured. Use criterion="QAICc".'
            )
    return notes


def _uncertainty(model: AveragedModel) -> Uncertainty:
    if model.average == "conditional":
        raise NotApplicable('A conditional average has no covariance. Use average="full".')
    return Uncertainty(
        design=model.search.design,
        covariance=model.averaged.covariance,
        wording="confidence band of the full average, allowing for the choice of model",
    )


def _coefficients(model: AveragedModel, level: float) -> Findings:
    tables = {kind: model.coefficients(level, kind) for kind in KINDS}
    absent = "counts as zero" if model.average == "full" else "is passed over"
    sentences = [
        f"These are the {model.average} averages of {counted(model.n_models, 'model')}, weighted "
        f"by {model.weighted_by}: a model without the term {absent}."
    ]
    if problem := model.search.problem[model.averaged.models].max():
        sentences.append(f"With {PROBLEMS[problem]} in the set, the largest ones mean nothing.")
    interval = f"{100 * level:g}% confidence interval, allowing for the choice of model"

    return Findings(
        tables[model.average],
        sentences,
        tables=tables,
        interval=interval,
        details={"average": model.average},
    )
