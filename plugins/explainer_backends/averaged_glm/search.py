"""Fits every candidate, sets aside the unsound ones, and ranks the rest."""

from functools import cached_property

import attrs
import numpy as np

from explainer_backends.averaged_glm import AveragedGlm, kernels
from explainer_backends.averaged_glm.bounding import least_deviances, promising
from explainer_backends.averaged_glm.candidates import Candidates
from explainer_backends.averaged_glm.cox_fitter import CoxFitter
from explainer_backends.averaged_glm.fitter import Fitter
from explainer_backends.averaged_glm.space import Space, candidate_space
from explainer_core import ExplainerError, Note, Rows
from explainer_core.base import LEFT_OUT, counted, left_out, listing, number
from explainer_core.linear import FAMILIES, Design, Family, Term

#: What can be wrong with a candidate, by code.
PROBLEMS = ("", "separation", "complete separation", "no convergence", "aliased", "too few rows")
SOUND, SEPARATED, COMPLETELY_SEPARATED, UNCONVERGED, ALIASED, TOO_FEW_ROWS = range(len(PROBLEMS))

_KEPT = {"drop": SOUND, "auto": SEPARATED, "keep": COMPLETELY_SEPARATED}
#: Without `rank_all`: the most weight that may go unfitted, and the size of the first batch.
_NEGLIGIBLE, _FIRST_BATCH = 1e-4, 32
_REASONS = {
    SEPARATED: "with separation, where an infinite coefficient fits some rows perfectly",
    COMPLETELY_SEPARATED: "with complete separation of the classes, where no coefficient is finite",
    UNCONVERGED: f"that did not converge in {kernels.MAX_ITERATIONS} iterations",
    ALIASED: "with an aliased term, one that the others determine",
}


@attrs.frozen
class Criterion:
    name: str
    #: What multiplies the variances. A criterion with a Q takes it as its dispersion.
    scale: float = 1.0

    @property
    def dispersion(self) -> float:
        """As in MuMIn, the criterion itself takes none below 1."""
        return max(self.scale, 1.0) if self.name.startswith("Q") else 1.0

    def of(self, fitter: Fitter, deviance: np.ndarray, rank: np.ndarray) -> np.ndarray:
        """The criterion of these fits, infinite where the rows are too few for it."""
        n, family, rank = fitter.n_observations, fitter.family, fitter.n_coefficients(rank)
        count = rank + (family.has_scale or self.dispersion > 1) + bool(family.shape_name)
        if not self.name.endswith("AICc"):
            spare = n - rank + (not family.has_scale)
            penalty = count * (2 if self.name.endswith("AIC") else np.log(n))
        else:
            spare = n - count - 1
            penalty = 2.0 * count * n / np.maximum(spare, 1)
        log_lik = fitter.log_lik(deviance)
        return np.where(spare > 0, penalty - 2 * log_lik / self.dispersion, np.inf)


@attrs.frozen(kw_only=True, eq=False, slots=False)
class Search:
    rows: Rows
    space: Space
    fitter: Fitter
    criterion: Criterion
    #: For each candidate.
    deviance: np.ndarray
    rank: np.ndarray
    problem: np.ndarray
    #: The ranked candidates, the best first, and the criterion of each.
    order: np.ndarray
    values: np.ndarray
    notes: tuple[str, ...]

    @property
    def design(self) -> Design:
        return self.space.design

    @property
    def candidates(self) -> Candidates:
        return self.space.candidates

    @cached_property
    def weights(self) -> np.ndarray:
        """Akaike weights among all the ranked candidates."""
        relative = np.exp((self.values[0] - self.values) / 2)
        return relative / relative.sum()


class _Tally:
    """What is known of each candidate, as more of them are fitted."""

    def __init__(
        self, rows: Rows, candidates: Candidates, fitter: Fitter, criterion: Criterion, worst: int
    ) -> None:
        self.candidates, self.fitter, self.criterion = candidates, fitter, criterion
        self.has_two_classes = rows.schema.task.has_positive_class
        #: The worst problem with which a candidate is still ranked.
        self.worst = worst
        self.rank = candidates.width.astype(int)
        self.deviance = np.zeros(len(candidates))
        self.status = np.full(len(candidates), kernels.CONVERGED, np.int8)
        self.is_fitted = np.zeros(len(candidates), dtype=bool)

    def fit(self, models: np.ndarray) -> None:
        """Fit these too, and bring `values`, `problem` and `ranked` up to date."""
        for part, fits in self.fitter.fit_each(self.candidates, models, deviance_only=True):
            at = models[part]
            self.deviance[at], self.rank[at] = fits.deviance, fits.rank
            self.status[at], self.is_fitted[at] = fits.status, True
        with np.errstate(all="ignore"):
            self.values = self.criterion.of(self.fitter, self.deviance, self.rank)
        self.problem = self._problems()
        self.ranked = np.flatnonzero(self.is_fitted & (self.problem <= self.worst))

    def _problems(self) -> np.ndarray:
        candidates, rank = self.candidates, self.rank
        problem = np.zeros(len(candidates), np.int8)
        problem[self.status == kernels.DRIFTING] = SEPARATED
        problem[(self.status == kernels.FAILED) | np.isnan(self.values)] = UNCONVERGED
        if self.has_two_classes:
            # One row on the wrong side of a half would already cost more deviance than this.
            problem[self.deviance < self.fitter.weights.min()] = COMPLETELY_SEPARATED
        if (rank < candidates.width).any():
            adds_nothing = rank == rank[candidates.parent]
            adds_nothing[0] = False
            problem[candidates.with_descendants(adds_nothing)] = ALIASED
        problem[self.values == np.inf] = TOO_FEW_ROWS
        problem[~self.is_fitted] = SOUND
        return problem


def search(rows: Rows, family: Family, options: AveragedGlm, best: int | None = None) -> Search:
    """With `best`, the ranking may stop anywhere after that many models."""
    space, notes = candidate_space(rows, family.parent, options)
    kind = CoxFitter if family.is_timed else Fitter
    candidates, fitter = space.candidates, kind.of(family.parent, space.design, rows)
    criterion = _criterion(fitter, options, notes)
    # A fold may hold one class only, which every candidate separates.
    worst = _KEPT[options.separated if np.ptp(fitter.y) else "keep"]
    tally = _Tally(rows, candidates, fitter, criterion, worst)
    _fit_enough(tally, options, best)

    if best is None and (passed := int((~tally.is_fitted).sum())):
        notes.append(f"Passed over {counted(passed, 'candidate')} with next to no weight.")
    codes = np.flatnonzero(np.bincount(tally.problem)).tolist()
    notes += [_describe(code, tally) for code in codes if code != SOUND]
    if not len(tally.ranked):
        raise ExplainerError(
            " ".join(["No candidate model can be ranked.", *notes, "Add rows, or fix fewer terms."])
        )
    order = tally.ranked[np.argsort(tally.values[tally.ranked], kind="stable")]
    if fitter.family.has_scale and tally.deviance[order[0]] <= fitter.exact:
        notes.append(
            f"{candidates.label(order[0])} fits the target exactly, so weights and intervals "
            "mean little. Check whether the target was computed from these columns."
        )
    return Search(
        rows=rows,
        space=space,
        fitter=fitter,
        criterion=criterion,
        deviance=tally.deviance,
        rank=tally.rank,
        problem=tally.problem,
        order=order,
        values=tally.values[order],
        notes=tuple(notes),
    )


def _fit_enough(tally: _Tally, options: AveragedGlm, best: int | None) -> None:
    """Fit every candidate, or where the options allow it only those that may matter."""
    fitter, candidates = tally.fitter, tally.candidates
    # Only these averages give a poor model no say.
    by_weight = (options.weighting, options.average, options.tune) == ("criterion", "full", False)
    may_stop = best is not None or (by_weight and not options.rank_all)
    may_guess = may_stop and best is None and options.top is None and options.delta is None
    if may_guess and (guesses := fitter.guesses(candidates)) is not None:
        tally.fit(promising(tally.criterion.of(fitter, guesses, tally.rank)))
    elif may_stop and (floors := least_deviances(fitter, candidates)) is not None:
        _fit_hopeful(tally, tally.criterion.of(fitter, floors, tally.rank), best)
    else:
        tally.fit(np.arange(len(candidates)))


def _fit_hopeful(tally: _Tally, hopes: np.ndarray, best: int | None) -> None:
    """Fit in growing batches, by the least criterion that each may have, while any has a chance."""
    waiting = np.argsort(hopes, kind="stable")
    while len(waiting):
        batch = max(2 * best if best else _FIRST_BATCH, int(tally.is_fitted.sum()))
        first, waiting = np.split(waiting, [batch])
        tally.fit(np.sort(first))
        values = tally.values[tally.ranked]
        if best and len(values) >= best:
            waiting = waiting[hopes[waiting] <= np.sort(values)[best - 1]]
        elif not best and len(values):
            reach = np.logaddexp.reduce(-values / 2) + np.log(_NEGLIGIBLE / len(hopes))
            waiting = waiting[-hopes[waiting] / 2 > reach]


def _criterion(fitter: Fitter, options: AveragedGlm, notes: list[str]) -> Criterion:
    if not options.criterion.startswith("Q"):
        return Criterion(options.criterion)
    dispersion = options.dispersion
    if dispersion is None:
        largest = fitter.fit_first(fitter.Z.shape[1])
        spare = len(fitter) - largest.rank[0]
        if spare < 1 or largest.status[0] == kernels.FAILED:
            raise ExplainerError(
                f"{options.criterion} takes its dispersion from the largest model, which these "
                "rows cannot support. Give dispersion, or name fewer terms."
            )
        mu = fitter.family.link.inverse(largest.linear_predictors(fitter.Z, fitter.offset)[:, 0])
        squares = (fitter.y - mu) ** 2 / np.maximum(fitter.family.variance(mu), 1e-16)
        # Only a quasi-family, which the options then name, may vary less than its parent.
        least = 1.0 if FAMILIES[options.family or fitter.family.name].has_likelihood else 1e-300
        dispersion = max(float(fitter.weights @ squares / spare), least)
    notes.append(
        f"{options.criterion} and the variances allow for a dispersion of {number(dispersion)}."
    )
    return Criterion(options.criterion, dispersion)


def _describe(code: int, tally: _Tally) -> str:
    candidates, fitter = tally.candidates, tally.fitter
    marked = np.flatnonzero(tally.problem == code)
    models = counted(len(marked), "candidate")
    if code == TOO_FEW_ROWS:
        least = fitter.n_coefficients(candidates.width[marked].min())
        have = counted(fitter.n_observations, fitter.observation)
        are = "is" if fitter.n_observations == 1 else "are"
        return left_out(
            f"{models} with {counted(least, 'coefficient')} or more: {have} {are} too few for "
            f"their {tally.criterion.name}"
        )
    # The smallest such models point to the cause, as the others mostly contain one of them.
    causes: dict[frozenset[Term], str] = {}
    for model in marked[np.argsort(candidates.width[marked], kind="stable")[:200]]:
        terms = frozenset(candidates.terms(model))
        if not any(cause <= terms for cause in causes):
            causes[terms] = candidates.label(model)
    text = f"{models} {_REASONS[code]}, such as {listing(list(causes.values())[:3])}."
    if code <= tally.worst:
        return (
            f"The ranking holds {text} Such a coefficient and its error mean nothing; merge rare "
            'levels, or set separated="drop".'
        )
    remedy = ' Set separated="keep" to rank them.' if code < UNCONVERGED else ""
    return Note(f"Left out {text}{remedy}", LEFT_OUT)
