"""A regression's errors where rows belong together: how far it moves without each unit.

The plain sandwich is too small with few units, and the jackknife is not (MacKinnon, Nielsen and
Webb 2023). Both vanish for a coefficient that rests on one unit or separates the outcomes, so no
direction is given less variance than unrelated rows would give it.
"""

from collections.abc import Callable, Iterator

import attrs
import numpy as np

from explainer_core.base.runner import chunks
from explainer_core.data.rows import Rows
from explainer_core.data.validation import Validation
from explainer_core.linear.families.base import Family
from explainer_core.models.uncertainty import Uncertainty

_CELLS_PER_BATCH = 1_000_000
#: With less than this share of the information left, one unit alone settles a direction.
_NOTHING_LEFT = 1e-6


@attrs.frozen(eq=False)
class Jackknife:
    """Leaves out one group or stretch of time at a time, by one scoring step from the fit."""

    #: Each row's independent unit, counted from 0.
    units: np.ndarray
    #: What the units are called.
    name: str

    @classmethod
    def of(cls, validation: Validation) -> Jackknife | None:
        """None where every row stands alone, or there is only one unit."""
        units = validation.units
        if units is None or not 1 < units.max() + 1 < len(units):
            return None
        return cls(units, "stretches of time" if validation.groups is None else "groups of rows")

    @property
    def df(self) -> float:
        """The degrees of freedom of its errors."""
        return float(self.units.max())

    @property
    def wording(self) -> str:
        """What follows the name of an interval or a band."""
        return f", with errors from {self.df + 1:,.0f} {self.name}"

    @property
    def note(self) -> str:
        """For the model's notes."""
        return (
            "Rows belong together, so standard errors, tests and bands come from leaving out "
            f"each of {self.df + 1:,.0f} {self.name}."
        )

    def banded(self, uncertainty: Uncertainty) -> Uncertainty:
        """Bands from a covariance that it has widened, with their wording and quantiles."""
        return attrs.evolve(uncertainty, wording=uncertainty.wording + self.wording, df=self.df)

    def excess(
        self,
        whitened: Callable[[np.ndarray], np.ndarray],
        scores: np.ndarray,
        information: np.ndarray,
        scale: float,
        prior: np.ndarray,
    ) -> np.ndarray:
        """E, such that the covariance is R (scale + E) Rᵀ where unrelated rows give scale R Rᵀ.

        `whitened` gives the design times R at some rows' positions. `scores` and `information`
        are each row's on the link scale, and `prior` is Rᵀ P R for a penalty P.
        """
        root, total = np.sqrt(information), np.zeros_like(prior)
        residuals = np.divide(scores, root, out=np.zeros_like(root), where=root > 0)
        for rows in self._batches(len(prior)):
            lines = whitened(rows.ravel()).reshape(*rows.shape, -1) * root[rows, None]
            if not np.isfinite(lines).all():
                return total + np.nan
            moves = _moves(lines, residuals[rows, None])
            total += moves.T @ moves
        total = total * self.df / (self.df + 1) + scale * (prior - np.eye(len(prior)))
        sizes, axes = np.linalg.eigh(total)
        return (axes * sizes.clip(min=0)) @ axes.T

    def glm_excess(
        self,
        design: Callable[[np.ndarray], np.ndarray],
        rows: Rows,
        family: Family,
        mu: np.ndarray,
        spread: np.ndarray,
        scale: float,
    ) -> np.ndarray:
        """What an unpenalised fit's covariance gains over `scale` times `spread`."""
        scores, expected, _ = family.derivatives(rows.target, mu)
        root, weights = self.root_of(spread), rows.case_weights
        each = weights * scores, weights * expected.value
        gain = self.excess(lambda at: design(rows.X[at]) @ root, *each, scale, np.zeros_like(root))
        return root @ gain @ root.T

    @staticmethod
    def root_of(spread: np.ndarray) -> np.ndarray:
        """R with R Rᵀ = `spread`, which stays accurate where a few variances are huge."""
        if not np.isfinite(spread).all():
            return spread
        unit = np.sqrt(abs(np.diag(spread))) + 1e-150
        sizes, axes = np.linalg.eigh(spread / np.outer(unit, unit))
        return unit[:, None] * axes * np.sqrt(sizes.clip(min=1e-16))

    def _batches(self, width: int) -> Iterator[np.ndarray]:
        """Units × positions of their rows, for units of one size at a time."""
        sizes = np.bincount(self.units)
        order = np.lexsort((self.units, sizes[self.units]))
        lengths, counts = np.unique(sizes, return_counts=True)
        parts = np.split(order, np.cumsum(lengths * counts)[:-1])
        for size, own in zip(lengths, parts, strict=True):
            for part in chunks(len(own) // size, max(_CELLS_PER_BATCH // (size * width), 1)):
                yield own.reshape(-1, size)[part]


def _moves(lines: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """(I - UᵀU)⁻¹ Uᵀr for each unit's rows U, solved on whichever side is the smaller."""
    turned = lines.transpose(0, 2, 1)
    if lines.shape[1] < lines.shape[2]:
        return (turned @ _unshrunk(lines @ turned, residuals))[..., 0]
    return _unshrunk(turned @ lines, turned @ residuals)[..., 0]


def _unshrunk(leverage: np.ndarray, values: np.ndarray) -> np.ndarray:
    shares, axes = np.linalg.eigh(leverage)
    left = np.where(1 - shares > _NOTHING_LEFT, 1 - shares, np.inf)
    return axes @ (axes.transpose(0, 2, 1) @ values / left[..., None])
