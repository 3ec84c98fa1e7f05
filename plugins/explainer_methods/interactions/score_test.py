"""Tests of further columns against an additive fit."""

from collections.abc import Sequence

import attrs
import numpy as np
import pandas as pd
from scipy import special

from explainer_core import FittedModel, Rows
from explainer_core.data import FollowUp, Validation, relative
from explainer_core.linear import fit_cox
from explainer_core.models import (
    IDENTITY,
    LOG,
    LOGIT,
    Link,
    QuickFit,
    ScoreTest,
    counts_events,
    pulls_of,
    unit_sized,
)

#: For many classes: how many are set against the commonest.
_CONTRASTS = 4


@attrs.frozen(eq=False)
class Outcome:
    """Something that would be additive on this link if nothing interacted."""

    #: The positions of the rows that it concerns.
    which: np.ndarray
    y: np.ndarray
    link: Link
    offset: np.ndarray
    weights: np.ndarray
    validation: Validation

    @classmethod
    def all_of(cls, model: FittedModel, rows: Rows) -> list[Outcome]:
        y, weights = rows.target, relative(rows.weights, len(rows))
        if model.task.is_timed:
            return [Hazard(np.arange(len(y)), y, LOG, rows.offset, weights, rows.validation)]
        if not model.task.has_classes:
            link = LOG if model.link == LOG or counts_events(model) else IDENTITY
            parts = [(np.arange(len(y)), y, link)]
        else:
            # Under a softmax only the odds between two classes are additive.
            commonest, *others = pd.Series(y).value_counts().index[: _CONTRASTS + 1]
            pairs = [(np.flatnonzero(np.isin(y, [commonest, own])), own) for own in others]
            parts = [
                (which, 1.0 * (y[which] == max(own, commonest)), LOGIT) for which, own in pairs
            ]
        offset = rows.offset
        return [
            cls(
                which,
                own,
                link,
                offset[which] * (link == model.link),
                weights[which],
                rows.validation.take(which),
            )
            for which, own, link in parts
        ]

    def tests(self, design: np.ndarray, products: Sequence[Sequence[np.ndarray]]) -> np.ndarray:
        """Pairs × (the share of the variation that it adds, the p-value)."""
        design = design[self.which]
        fit, root, residuals, total = self._additive(design)
        spare = 1 - design.shape[1] / len(design)
        # For classes the likelihood decides, with its own allowance for weights.
        is_uneven = self.link != LOGIT and np.ptp(self.weights) > 0
        pulls = pulls_of(design * root[:, None]) if is_uneven else None
        found = np.zeros((len(products), 2))
        for at, blocks in enumerate(products if spare > 0.5 else ()):
            fresh = fit.residuals_of(design, unit_sized(blocks[-1][self.which]))
            each = []
            for columns in (fresh[:, : block.shape[1]] for block in blocks):
                scaled = columns * root[:, None]
                test = ScoreTest.of(scaled, residuals, self.validation, spare, pulls)
                if self.link == LOGIT and test.df:
                    test = self._by_likelihood(test, fit, columns, residuals, spare)
                each.append(test)
            gain = max(0, *(own.gain - own.by_chance for own in each))
            found[at] = gain / (total or np.inf), min(len(each) * min(o.p_value for o in each), 1)
        return found

    def _additive(self, design: np.ndarray) -> tuple[QuickFit, np.ndarray, np.ndarray, float]:
        """The fit, each row's scale, its residual on that scale, and the variation with no fit."""
        y = self.y - self.y.mean() if self.link == IDENTITY else self.y
        # A firmer ridge behind a link keeps a few separated rows from running away.
        ridge = 1e-7 if self.link == IDENTITY else 1e-2
        fit = QuickFit.of(design, y, self.weights, self.link, self.offset, ridge)
        centre, root = np.average(y, weights=self.weights), np.sqrt(fit.weights).clip(1e-150)
        total = (
            self.weights @ (y - centre) ** 2 / self.link.slope(self.link.apply(np.array(centre)))
        )
        return fit, root, self.weights * (y - fit.means) / root, total

    def _by_likelihood(
        self,
        test: ScoreTest,
        fit: QuickFit,
        columns: np.ndarray,
        residuals: np.ndarray,
        spare: float,
    ) -> ScoreTest:
        """Among few events one surprise sways a score, and far less the likelihood."""
        y, weights = self.y, self.weights
        additive = LOGIT.apply(fit.means)
        wider = QuickFit.of(columns, y, weights, LOGIT, additive, 1e-2, start=additive)
        gain = 2 * weights @ np.log(abs(1 - y - wider.means) / abs(1 - y - fit.means))
        # Rao and Scott's allowance for uneven weights, and for rows that belong together.
        widening = np.mean(weights**2) / spare
        if self.validation.units is not None:
            scaled = columns * np.sqrt(fit.weights)[:, None]
            alone = ScoreTest.of(scaled, residuals, Validation(len(y)), spare)
            widening *= max(test.by_chance / alone.by_chance, 1)
        p = special.chdtrc(test.df, max(gain, 0) / widening)
        return test._replace(p_value=p, gain=gain, by_chance=test.df * widening)


class Hazard(Outcome):
    """A time to an event, whose log hazard would be additive. It uses the whole follow-up."""

    def _additive(self, design: np.ndarray) -> tuple[QuickFit, np.ndarray, np.ndarray, float]:
        seen, weights = FollowUp.of(self.y, self.weights), self.weights
        ridge = 1e-2 * (weights @ design**2 / len(design) + 1e-300)
        cox = fit_cox(design - design.mean(axis=0), seen, self.offset, ridge)
        # Given the baseline, the events are counts with these means.
        expected, rate = cox.likelihood.expected, np.average(seen.events, weights=weights) or 1
        information = design.T * (weights * expected) @ design + np.diag(ridge)
        fit = QuickFit(cox.coefficients, expected, weights * expected, information)
        # Scaled by its own mean, an early event's residual would swamp all the others.
        root, total = np.sqrt(weights * rate), weights @ seen.log_rank_scores() ** 2 / rate
        return fit, root, weights * (seen.events - expected) / root, total
