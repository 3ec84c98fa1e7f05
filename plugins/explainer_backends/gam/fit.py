"""From rows to a fitted GAM and its capabilities."""

from functools import partial

import attrs
import numpy as np

from explainer_backends.gam import Gam
from explainer_backends.gam.criteria import Criterion, Quadratic
from explainer_backends.gam.layout import Layout
from explainer_backends.gam.likelihood import Likelihood
from explainer_backends.gam.outcome import Fit, Predictor
from explainer_backends.gam.smoothing import solve
from explainer_backends.gam.summary import BAND, WIDER_BAND
from explainer_backends.gam.terms import lay_out
from explainer_core import FittedModel, Lazy, NotApplicable, Rows, Uncertainty
from explainer_core.base import left_out, listing, optional_module
from explainer_core.linear import (
    EFFECTS,
    FITTED_MEANS,
    Family,
    Term,
    additive_features,
    aliased,
    first_family,
    sound_family,
    widening,
)
from explainer_core.models import NEW_LEVELS
from explainer_core.plugin import ADDITIVE, COEFFICIENTS, SMOOTHS, UNCERTAINTY


def fit(rows: Rows, options: Gam, seed: int) -> FittedModel:
    family = first_family(rows, options.formula, options.family, options.link)
    layout, terms, notes = lay_out(options, rows)
    source, opening = _identified(layout, family, rows, notes)
    layout = source.layout
    # GCV hardly shrinks random effects, so only a family that is named keeps R's default for them.
    usual = "reml" if layout.tail and options.family is None else "gcv"
    criterion = "reml" if family.shape_name else options.criterion or usual
    solved = partial(_solved, rows, terms, options.unconditional)
    fitted = solved(source, opening, criterion)
    if options.family is None:
        sound, reasons = sound_family(family, rows, fitted.means)
        notes += reasons
        if sound != family:
            criterion = "reml" if sound.shape_name else options.criterion or "reml"
            source = attrs.evolve(source, family=sound)
            fitted = solved(source, source.opening(), criterion)
            factor, reasons = widening(fitted.means())
            if reasons:
                fitted, notes = attrs.evolve(fitted, widening=factor), notes + reasons
    family = fitted.family
    if options.criterion not in (None, criterion):
        notes.append(f"REML chose the smoothness, since GCV cannot estimate {family.shape_name}.")
    predictor = fitted.predictor
    if not options.random_effects and layout.tail:
        predictor = Predictor.of(layout, fitted.solution.coefficients, random=False)
        notes.append("Predictions leave the random effects out, so they are for a typical group.")
    no_smooth = NotApplicable("All its terms are parametric. Put s(x) in a formula to get one.")
    return FittedModel(
        rows=rows,
        predictor=predictor,
        link=family.predicting_link,
        estimator=Lazy(partial(_estimator, fitted)),
        capabilities={
            SMOOTHS: Lazy(fitted.summary) if layout.blocks else no_smooth,
            EFFECTS: Lazy(fitted.effects),
            COEFFICIENTS: fitted.coefficients,
            UNCERTAINTY: Lazy(partial(_uncertainty, fitted, options.random_effects)),
            ADDITIVE: additive_features(terms, rows.schema),
            FITTED_MEANS: Lazy(partial(fitted.means, with_smooths=True)),
            NEW_LEVELS: _only_groups(terms, rows),
        },
        notes=[*notes, *_warnings(fitted)],
        provenance={
            "options": {"family": family.name, "link": family.link.name, "criterion": criterion},
            "terms": [term.label for term in terms],
            **family.named_shape,
        },
    )


def _solved(
    rows: Rows,
    terms: tuple[Term, ...],
    unconditional: bool,
    source: Likelihood,
    opening: Quadratic,
    criterion: str,
) -> Fit:
    name: Criterion = "GCV" if source.family.has_scale else "UBRE"
    solution = solve(source, opening, "REML" if criterion == "reml" else name)
    return Fit(rows, terms, source.layout, solution, unconditional)


def _identified(
    layout: Layout, family: Family, rows: Rows, notes: list[str]
) -> tuple[Likelihood, Quadratic]:
    """The likelihood and its opening, less any unpenalised part that other terms determine."""
    source = Likelihood.of(layout, family, rows)
    opening = source.opening()
    # A surface yields to a curve, and a curve for one level to the curve for all.
    placed = sorted(layout.placed, key=lambda pair: len(pair[0].smooth.variables))
    own = [span.start + np.flatnonzero(block.basis.is_free) for block, span in placed]
    free = np.concatenate([np.arange(len(layout.parametric)), *own])
    repeated = np.zeros(len(layout), dtype=bool)
    repeated[free] = aliased(opening.information[np.ix_(free, free)])
    dropped, blocks = list(layout.parametric.dropped), []
    for block, span in layout.placed:
        if repeated[span].all():
            dropped.append(block.label)
        elif repeated[span].any():
            dropped.append(f"the linear part of {block.label}")
            blocks.append(attrs.evolve(block, basis=block.basis.without(repeated[span])))
        else:
            blocks.append(block)
    if len(dropped) > len(layout.parametric.dropped):
        source = Likelihood.of(Layout(layout.parametric, tuple(blocks)), family, rows)
        opening = source.opening()
    if dropped:
        notes.append(left_out(f"{listing(dropped)}, which the other terms determine"))
    return source, opening


def _uncertainty(fitted: Fit, random: bool) -> Uncertainty:
    bands = Uncertainty(
        design=partial(fitted.layout, random=random),
        covariance=fitted.band_covariance,
        wording=WIDER_BAND if fitted.has_wider_bands else BAND,
    )
    return fitted.jackknife.banded(bands) if fitted.jackknife else bands


def _only_groups(terms: tuple[Term, ...], rows: Rows) -> frozenset[int]:
    """The features that no term but a random effect uses."""
    fixed = [term for term in terms if not (term.smooth and term.smooth.is_random)]
    grouping = {name for term in terms for name in term.columns}
    grouping -= {name for term in fixed for name in term.columns}
    return frozenset(map(rows.schema.index, grouping))


def _warnings(fitted: Fit) -> list[str]:
    notes = [] if fitted.family.is_linear else fitted.means().warnings()
    if not (fitted.solution.converged and fitted.solution.searched):
        notes.append("The fit had not fully settled when it stopped. Try fewer terms or a lower k.")
    if fitted.jackknife:
        notes.append(fitted.jackknife.note)
    return notes


def _estimator(fitted: Fit) -> object:
    optional_module("pygam", "The estimator of a gam model, on Python 3.14 only,", "pygam")
    from explainer_backends.gam.estimator import as_pygam

    return as_pygam(fitted)
