"""Score tests of further columns against an additive fit."""

from collections.abc import Sequence

import attrs
import numpy as np
import pandas as pd
from scipy import special

from explainer_core import FittedModel, Rows
from explainer_core.data import Validation, relative
from explainer_core.models import IDENTITY, LOG, LOGIT, Link, QuickFit, counts_events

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
    def all_of(cls, model: FittedModel, rows: Rows) -> list["Outcome"]:
        y, weights = rows.target, relative(rows.weights, len(rows))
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
        y = self.y - self.y.mean() if self.link == IDENTITY else self.y
        # A firmer ridge behind a link keeps a few separated rows from running away.
        ridge = 1e-7 if self.link == IDENTITY else 1e-2
        fit = QuickFit.of(design, y, self.weights, self.link, self.offset, ridge)
        centre = np.average(y, weights=self.weights)
        residuals = self.weights * (y - fit.means)
        total = (
            self.weights @ (y - centre) ** 2 / self.link.slope(self.link.apply(np.array(centre)))
        )
        found = np.zeros((len(products), 2))
        for at, blocks in enumerate(products):
            each = [self._test(fit, design, residuals, block[self.which]) for block in blocks]
            gains, p = np.transpose(each)
            found[at] = gains.max() / (total or np.inf), min(p.min() * len(p), 1)
        return found

    def _test(
        self, fit: QuickFit, design: np.ndarray, residuals: np.ndarray, block: np.ndarray
    ) -> tuple[float, float]:
        fresh = fit.residuals_of(design, block)
        sizes, axes = np.linalg.eigh(fresh.T @ (fit.weights[:, None] * fresh))
        kept = sizes > 1e-4 * (fit.weights @ block**2).max() + 1e-300
        if not kept.any() or len(design) < 2 * (design.shape[1] + kept.sum()):
            return 0.0, 1.0
        scores = self.validation.totals(
            fresh @ (axes[:, kept] / np.sqrt(sizes[kept])) * residuals[:, None]
        )
        summed, spare = scores.sum(axis=0), 1 - design.shape[1] / len(design)
        # The sandwich allows for uneven noise, and for rows that belong together.
        spread = scores.T @ scores / spare
        if self.link == LOGIT:
            # With few events it can be far too small, and the binomial's own variance is a floor.
            sizes, axes = np.linalg.eigh(spread)
            spread = (axes * sizes.clip(min=1)) @ axes.T
        statistic = summed @ np.linalg.pinv(spread, hermitian=True) @ summed
        return max(summed @ summed - np.trace(spread), 0), special.chdtrc(len(summed), statistic)
