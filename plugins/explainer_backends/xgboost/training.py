"""The boosting loop, one round at a time so that it shows progress and yields to Ctrl-C."""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
import xgboost

from explainer_backends.xgboost.objectives import COX, LINK_OF
from explainer_core import ExplainerError, Rows
from explainer_core.base import chunks, progress_of
from explainer_core.data import FollowUp, Split, conditioning
from explainer_core.linear import PartialLikelihood
from explainer_core.models import IDENTITY, LOG, SOFTMAX, RiskSets

Call = Callable[..., Any]
#: Below this many rows one division is too noisy to stop on, so three folds take turns.
_FEW_ROWS = 5_000
#: Above this many, the rows stopped on are too small a part to be worth a second fit.
_MANY_ROWS = 50_000
_MOST_ROWS_TO_STOP_ON = 20_000
_BY_MEDIAN = ("reg:absoluteerror", "reg:pseudohubererror")


@attrs.frozen(eq=False)
class Inputs:
    """The features as float32. Categories keep their codes, which XGBoost splits natively."""

    shift: np.ndarray
    scale: np.ndarray

    def __call__(self, X: np.ndarray, which: np.ndarray | None = None) -> np.ndarray:
        which = np.arange(len(X)) if which is None else which
        Z, limit = np.empty((len(which), len(self.shift)), dtype=np.float32), 1e38
        for part in chunks(len(which), 65_536):
            block = X[which[part], : len(self.shift)]
            Z[part] = np.clip((block - self.shift) / self.scale, -limit, limit)
        return Z


@attrs.frozen(eq=False, kw_only=True)
class Problem:
    """The rows as XGBoost is given them."""

    rows: Rows
    #: The positions of the rows that the fit may use.
    fitted: np.ndarray
    inputs: Inputs
    labels: np.ndarray
    target_shift: float
    target_scale: float
    #: Each row's starting margin, where there is an offset.
    start: np.ndarray | None
    settings: dict[str, Any]

    @classmethod
    def of(cls, rows: Rows, fitted: np.ndarray, objective: str) -> Problem:
        schema, link = rows.schema, LINK_OF[objective]
        shift, scale = conditioning(rows.X[:, : len(schema.features)])
        is_category = np.array([feature.is_category for feature in schema.features])
        inputs = Inputs(np.where(is_category, 0, shift), np.where(is_category, 1, scale))

        y, offset, weights = rows.target, rows.offset, rows.case_weights[fitted]
        y_shift, y_scale, start = 0.0, 1.0, None
        settings: dict[str, Any] = {}
        if link == SOFTMAX:
            settings["num_class"] = schema.n_outputs
        elif objective == COX:
            settings["base_score"] = 1.0
            start = offset if schema.offsets else None
        elif link == IDENTITY:
            y_shift, y_scale = map(float, conditioning((y - offset)[fitted]))
            y = (y - offset - y_shift) / y_scale
            by_median = objective in _BY_MEDIAN
            centre = np.median(y[fitted]) if by_median else np.average(y[fitted], weights=weights)
            settings["base_score"] = float(centre)
        else:
            mean = np.average(y[fitted], weights=weights)
            if link == LOG:
                exposure = np.average(np.exp(offset[fitted]), weights=weights)
                base = np.log(max(mean, 1e-30) / exposure)
            else:
                base = link.apply(np.clip(mean, 1e-6, 1 - 1e-6)) - offset[fitted].mean()
            settings["base_score"] = float(link.inverse(base))
            start = base + offset if schema.offsets else None
        return cls(
            rows=rows,
            fitted=fitted,
            inputs=inputs,
            labels=y,
            target_shift=y_shift,
            target_scale=y_scale,
            start=start,
            settings=settings,
        )

    @property
    def weights(self) -> np.ndarray:
        """Penalties are weighed against sums of weights, whose unit should not matter."""
        return self.rows.case_weights / self.rows.case_weights[self.fitted].mean()

    def matrix(self, which: np.ndarray, threads: int, to_fit: bool = True) -> Any:
        return (xgboost.QuantileDMatrix if to_fit else xgboost.DMatrix)(
            self.inputs(self.rows.X, which),
            label=self.labels[which],
            weight=None if self.rows.weights is None else self.weights[which],
            base_margin=None if self.start is None else self.start[which],
            nthread=threads,
            **self._columns(),
        )

    def margins(self, booster: Any, X: np.ndarray) -> np.ndarray:
        matrix = xgboost.DMatrix(self.inputs(X), nthread=1, **self._columns())
        return booster.predict(matrix, output_margin=True)

    def _columns(self) -> dict[str, Any]:
        features, names = self.rows.schema.features, self.rows.schema.names
        plain = all(name.isprintable() and not {*name} & {*"[]<"} for name in names)
        return {
            "feature_names": names if plain else None,
            "feature_types": ["q" if f.is_ordered or len(f.levels) < 3 else "c" for f in features],
            "enable_categorical": True,
        }


class _Run:
    """A booster in training, with any rows on which it is watched."""

    def __init__(
        self, problem: Problem, settings: dict[str, Any], fitted: np.ndarray, watched: np.ndarray
    ) -> None:
        threads = settings["nthread"]
        self.matrix = problem.matrix(fitted, threads)
        self.watched = [problem.matrix(watched, threads, to_fit=False)] if len(watched) else []
        # From version 3.5 on, the rows that XGBoost draws depend on its thread count.
        own = settings | problem.settings | {"subsample": 1.0}
        self.booster = xgboost.Booster(own, [self.matrix, *self.watched])
        self.weights = problem.weights[fitted].astype(np.float32)
        self._share, self._rng = settings["subsample"], np.random.default_rng(settings["seed"])

    def step(self, round_: int) -> float:
        """Add a round, and give the loss on the rows watched."""
        if self._share < 1:
            self.matrix.set_weight(self.drawn_weights())
        self.booster.update(self.matrix, round_)
        return sum(float(self.booster.eval(rows).rpartition(":")[2]) for rows in self.watched)

    def drawn_weights(self) -> np.ndarray:
        """Zero for the rows that the next tree leaves out, unless that would be all."""
        is_drawn = self._rng.random(len(self.weights), np.float32) < self._share
        return self.weights * is_drawn if is_drawn.any() else self.weights

    def finished(self, rounds: int) -> Any:
        """The first rounds, without the training rows that the booster holds on to."""
        return self.booster[:rounds]


class _CoxRun(_Run):
    """XGBoost's own gradients take tied times in the order of the rows, and its risk sets ignore
    weights. So it is given those of Efron's likelihood."""

    def __init__(
        self, problem: Problem, settings: dict[str, Any], fitted: np.ndarray, watched: np.ndarray
    ) -> None:
        super().__init__(problem, settings, fitted, watched)
        self.own, *self.others = (
            RiskSets.of(FollowUp.of(problem.labels[which], problem.weights[which]))
            for which in (fitted, watched)
            if len(which)
        )

    def step(self, round_: int) -> float:
        self.booster.update(self.matrix, round_, self._derivatives)
        return -sum(
            _likelihood(sets, self.booster.predict(rows, output_margin=True)).log_lik
            for sets, rows in zip(self.others, self.watched, strict=True)
        )

    def _derivatives(self, scores: np.ndarray, _matrix: Any) -> tuple[np.ndarray, np.ndarray]:
        here, weights = _likelihood(self.own, scores), self.drawn_weights()
        return weights * (here.expected - here.seen.events), weights * here.expected


def _likelihood(sets: RiskSets, scores: np.ndarray) -> PartialLikelihood:
    return PartialLikelihood(sets, np.empty((len(scores), 0)), scores.astype(float))


def train(
    call: Call,
    problem: Problem,
    settings: dict[str, Any],
    rounds: int,
    patience: int,
    rng: np.random.Generator,
) -> tuple[Any, str]:
    """The booster, and words for the rows that it stopped on. `call` runs XGBoost's own work."""
    fitted, stopped_on = problem.fitted, ""
    kind = _CoxRun if settings["objective"] == COX else _Run
    if patience:
        validation = problem.rows.validation.take(fitted)
        if len(fitted) < _FEW_ROWS:
            splits, stopped_on = validation.splits(3, rng), "by cross-validation"
        else:
            held = validation.holdout(min(0.2, _MOST_ROWS_TO_STOP_ON / len(fitted)), rng)
            splits, stopped_on = [Split(~held, held)], f"on {held.sum():,} of the rows fitted"
        if not (splits and splits[0].scored.any()):
            raise ExplainerError(
                "The rows fitted have too few groups or dates to keep some back for early "
                "stopping. Give n_trees."
            )
        runs = [call(kind, problem, settings, fitted[own], fitted[rest]) for own, rest in splits]
        rounds = _boost(call, runs, rounds, patience, "Choosing the number of trees")
        # The latest rows are worth a second fit however many the others are.
        if len(fitted) > _MANY_ROWS and validation.times is None:
            return call(runs[0].finished, rounds), f"{stopped_on}, which the trees did not see"
    run = call(kind, problem, settings, fitted, fitted[:0])
    _boost(call, [run], rounds, 0, "Boosting")
    return call(run.finished, rounds), stopped_on


def _boost(call: Call, runs: list[_Run], rounds: int, patience: int, label: str) -> int:
    """Boost the runs side by side, and give the number of rounds with the least loss."""
    least, best = np.inf, 1
    with progress_of(label, rounds) as advance:
        for round_ in range(rounds):
            loss = sum(call(run.step, round_) for run in runs)
            advance()
            if loss < least:
                least, best = loss, round_ + 1
            elif patience and round_ + 1 - best >= patience:
                break
    return best
