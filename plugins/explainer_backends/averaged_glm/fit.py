"""Searches the candidates, chooses and weighs a set, and makes a model of its average."""

from functools import partial
from typing import Any, cast

import attrs
import numpy as np

from explainer_backends.averaged_glm import AveragedGlm, CriterionName
from explainer_backends.averaged_glm.averaging import Average
from explainer_backends.averaged_glm.cox_estimator import AveragedCox
from explainer_backends.averaged_glm.estimator import AveragedModel
from explainer_backends.averaged_glm.search import PROBLEMS, Search, search
from explainer_backends.averaged_glm.space import offered_terms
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
from explainer_core.linear import (
    FITTED_MEANS,
    Design,
    Family,
    FittedMeans,
    additive_features,
    first_family,
    fit_glm,
    sound_family,
    widening,
)
from explainer_core.plugin import ADDITIVE, AVERAGING, COEFFICIENTS, UNCERTAINTY, Capability

DEFAULT_WEIGHT = 0.95


def fit(rows: Rows, options: AveragedGlm, seed: int) -> FittedModel:
    family, factor, notes = _family(rows, options)
    criterion = options.criterion
    if not (family.has_likelihood or criterion.startswith("Q")):
        criterion = cast(CriterionName, f"Q{criterion}")
    chosen = {"family": family.name, "link": family.link.name, "criterion": criterion}
    options = attrs.evolve(options, family=family.name, criterion=criterion)
    _check(options, family.parent)
    found = search(rows, family, options)
    if factor > 1:
        found = attrs.evolve(found, criterion=attrs.evolve(found.criterion, scale=factor))
    notes, kind = [*found.notes, *notes], options.average
    if options.tune:
        tuning = tune(rows, family, options, seed=seed)
        count, kind = min(tuning.n_models, len(found.order)), tuning.average
    else:
        count = _set_size(found, options)
    how = ", as cross-validation chose" if options.tune else ""
    notes.append(f"The fit is the {kind} average of {counted(count, 'model')}{how}.")
    averaged = Average(found, model_weights(found, count, options, seed))
    model_class = AveragedCox if family.is_timed else AveragedModel
    estimator = model_class(found, averaged, options, kind)
    return estimator.as_model(
        _held,
        capabilities={
            COEFFICIENTS: partial(_coefficients, estimator),
            FITTED_MEANS: Lazy(estimator.means),
            ADDITIVE: additive_features(list(found.design.spans), rows.schema),
        },
        notes=[*notes, *_cautions(estimator)],
        provenance={
            "options": chosen,
            "n_models": count,
            "average": kind,
            "caption": f"The model predicts with the {kind} average.",
        },
    )


def _held(model: AveragedModel) -> dict[Capability[Any], Any]:
    """The capabilities that hold predictions, and so must follow a horizon."""
    return {AVERAGING: model, UNCERTAINTY: Lazy(partial(_uncertainty, model))}


def _family(rows: Rows, options: AveragedGlm) -> tuple[Family, float, list[str]]:
    """The family, what multiplies its variances, and notes on how they were chosen."""
    family = first_family(rows, options.formula, options.family, options.link)
    if options.family is not None or options.criterion.startswith("Q"):
        return family, 1.0, []

    def largest(family: Family) -> FittedMeans:
        design = Design.of(offered_terms(rows, options)[0], rows)
        # With too few rows for every term, the rest count as noise, which errs on the safe side.
        design = design.without(np.arange(len(design)) >= max(len(rows) - 5, len(rows) / 2))
        fit = fit_glm(family, design(rows.X), rows.target, rows.case_weights, rows.offset)
        return FittedMeans(rows=rows, family=fit.family, mu=fit.mu, edf=len(design))

    family, notes = sound_family(family, rows, partial(largest, family))
    factor, reasons = widening(largest(family)) if family.shape_name else (1.0, [])
    return family, factor, notes + reasons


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
    if options.criterion.startswith("Q") and not family.quasi:
        why = "estimates its own" if family.has_scale or family.shape_name else "has no"
        raise ExplainerError(
            f"{options.criterion} is for overdispersed counts and proportions, and the "
            f'{family.name} family {why} dispersion. Use criterion="AICc".'
        )
    if options.dispersion is not None and not options.criterion.startswith("Q"):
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


def _cautions(model: AveragedModel) -> list[str]:
    found, averaged, notes = model.search, model.averaged, []
    candidates = found.candidates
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
    if model.family.wider and not model.criterion.startswith("Q"):
        also = ' Large models are favoured too, which criterion="QAICc" corrects.'
        notes += [note.reworded(note + also) for note in model.means().overdispersion()]
    if jackknife := found.fitter.jackknife:
        notes += [jackknife.note, f"{model.criterion} still takes the rows as unrelated."]
    return notes


def _uncertainty(model: AveragedModel) -> Uncertainty:
    if model.average == "conditional":
        raise NotApplicable('A conditional average has no covariance. Use average="full".')
    covariance = model.covariance if model.covering is None else model.covering
    wording = "confidence band of the full average, allowing for the choice of model"
    if model.covering is not None:
        wording += " and for shrinkage"
    bands = Uncertainty(design=model.search.design, covariance=covariance, wording=wording)
    jackknife = model.search.fitter.jackknife
    return jackknife.banded(bands) if jackknife else bands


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
    if model.options.interval == "covering":
        terms = tables[model.average]["term"]
        lacking = terms[~terms.isin(model.largest.index)]
        if len(lacking):
            sentences.append(
                f"The largest model cannot estimate {listing(lacking)}, so the interval there is "
                "MuMIn's, which may be too narrow."
            )
        if len(lacking) < len(terms):
            interval += " and the shrinkage of an average"
    if jackknife := model.search.fitter.jackknife:
        interval += jackknife.wording
    return Findings(
        tables[model.average],
        sentences,
        tables=tables,
        axis=model.axis,
        interval=interval,
        details={"average": model.average, "ratio": model.family.ratio_name},
    )
