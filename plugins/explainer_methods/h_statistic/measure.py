"""The part of a joint effect that the separate effects leave unexplained."""

from collections.abc import Sequence

import attrs
import numpy as np

from explainer_core import ExplainerError, FittedModel, Rows
from explainer_core.base import chunks
from explainer_core.data import relative, variance
from explainer_core.models import (
    CELLS_PER_BATCH,
    Sweep,
    is_link_scale,
    mean_predictions,
    row_predictions,
)
from explainer_core.plugin import ADDITIVE, TREES, Scale


@attrs.frozen(eq=False)
class Interaction:
    """One value for each output of the model."""

    h: np.ndarray
    #: The root mean square of what does not add up, in the units of the prediction.
    strength: np.ndarray


class Dependence:
    """Partial dependence at a set of rows, averaged over those same rows."""

    def __init__(
        self, model: FittedModel, rows: Rows, features: Sequence[int], scale: Scale
    ) -> None:
        X = rows.X
        self.model, self.X, self.scale = model, X, scale
        self.weights = relative(rows.weights, len(X))
        adds_up = is_link_scale(model, scale)
        additive = (model.get(ADDITIVE) or ()) if adds_up else ()
        #: For each feature that may interact: its distinct values, and which one each row has.
        self.distinct = {
            at: np.unique(X[:, at], return_inverse=True) for at in features if at not in additive
        }
        self.none = Interaction(*np.zeros((2, model.schema.n_outputs)))
        self.noise = _rounding_noise(model, X, scale) if self.distinct else 0.0
        self.own_effect: dict[int, np.ndarray] = {}
        self.overall = dict.fromkeys(features, self.none) | self._with_all_others()

    def pairwise(self, pairs: Sequence[tuple[int, int]]) -> list[Interaction]:
        sweeps, places = {}, {}
        for pair in pairs:
            if all(at in self.distinct for at in pair):
                first, second = (self.distinct[at][1] for at in pair)
                both = first * len(self.X) + second
                _, rows, places[pair] = np.unique(both, return_index=True, return_inverse=True)
                sweeps[pair] = Sweep(pair, self.X[np.ix_(rows, pair)])
        found = dict.fromkeys(pairs, self.none)
        if sweeps:
            surfaces = mean_predictions(
                self.model, self.X, list(sweeps.values()), self.scale, weights=self.weights
            )
            for pair, surface in zip(sweeps, surfaces, strict=True):
                apart = (self.own_effect[at] for at in pair)
                found[pair] = self._compared(surface[places[pair]], *apart)
        return list(found.values())

    def _with_all_others(self) -> dict[int, Interaction]:
        """Every row at every value gives a feature's effect one way, and the others' the other."""
        if not self.distinct:
            return {}
        n_rows, n_outputs = len(self.X), self.model.schema.n_outputs
        sweeps = [Sweep.along(at, points) for at, (points, _) in self.distinct.items()]
        totals = [np.zeros((len(sweep.points), n_outputs)) for sweep in sweeps]
        whole, rest = np.empty((2, len(sweeps), n_rows, n_outputs))
        for rows in chunks(n_rows, 4 * CELLS_PER_BATCH // sum(total.size for total in totals)):
            curves = row_predictions(self.model, self.X[rows], sweeps, self.scale)
            for number, (_, which) in enumerate(self.distinct.values()):
                curve = curves[number]
                totals[number] += np.einsum("r,rpk->pk", self.weights[rows], curve)
                whole[number, rows] = curve[np.arange(len(curve)), which[rows]]
                of_points = np.bincount(which, self.weights)
                rest[number, rows] = np.einsum("rpk,p->rk", curve, of_points) / n_rows
        found = {}
        for number, (at, (_, which)) in enumerate(self.distinct.items()):
            self.own_effect[at] = totals[number][which] / n_rows
            found[at] = self._compared(whole[number], self.own_effect[at], rest[number])
        return found

    def _compared(self, joint: np.ndarray, first: np.ndarray, second: np.ndarray) -> Interaction:
        strength = np.sqrt(variance(joint - first - second, self.weights))
        size = np.sqrt(variance(joint, self.weights))
        if not np.isfinite(strength).all():
            raise ExplainerError(
                f"The {self.model.label} model gives no finite prediction on the {self.scale} "
                "scale for some mixtures of its rows. Try the other scale."
            )
        strength = np.where(strength > self.noise, strength, 0.0)
        h = np.divide(strength, size, out=np.zeros_like(size), where=size > self.noise)
        return Interaction(h, strength)


def _rounding_noise(model: FittedModel, X: np.ndarray, scale: Scale) -> float:
    """The size below which a departure from adding up says nothing about the model."""
    link = model.evaluate(X, "link")
    response = model.link.inverse(link)
    values = link if scale == "link" else response
    # Our own sums of trees are in double precision. A library's predictions may not be.
    is_single = model.get(TREES) is None and any(
        _fits_float32(candidate)
        for candidate in (link, link - model.schema.offset(X)[:, None], response)
    )
    return float((2e-6 if is_single else 2e-14) * abs(values).max() + 1e-9 * values.std())


def _fits_float32(values: np.ndarray) -> bool:
    with np.errstate(over="ignore"):
        rounded = values.astype(np.float32)
    return np.allclose(rounded, values, rtol=1e-13, atol=0)
