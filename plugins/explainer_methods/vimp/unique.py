"""What each group adds that the other features cannot make up.

The target is regressed on the model's honest prediction with the group shuffled, and on flexible
columns of the other features, so that they can take over whatever the group merely stood in for.
What the group's own effect and columns then add is its gain. The test is wrong only as far as both
the target and the group are left ill explained by the others.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from explainer_core import Rows
from explainer_core.data import Loss, Validation, flexible_columns, relative
from explainer_core.models import (
    CROSSED,
    LOG,
    PlainGuess,
    ScoreTest,
    Scoring,
    decision_of,
    pulls_of,
    unit_sized,
    unpulled,
)

#: The most groups and features that may take over, and the rows that each of their columns needs.
_GROUPS, _FEATURES, _ROWS_PER_COLUMN = 12, 20, 8
#: A group's own columns, at most, and how many of them a number may have.
_OWN_COLUMNS, _COLUMNS_OF_A_NUMBER = 30, 5
#: The t at which the model's own effect points the right way on rows that it did not see.
_BORNE_OUT = 0.5


class UniqueGains:
    """`effects` are two independent draws of rows × groups × outputs.

    One gives the prediction without a group and the other its effect. From one draw, the effect
    would betray the prediction's own shuffling noise, and so seem to add to it.
    """

    def __init__(
        self, scoring: Scoring, groups: list[list[int]], effects: Sequence[np.ndarray], loss: Loss
    ) -> None:
        self._scoring, self._groups, self._loss = scoring, groups, loss
        self._rows = rows = scoring.rows
        self._validation, guess = rows.validation, PlainGuess.of(scoring.model, rows)(rows)
        # Counts with an exposure are taken as rates, which the larger exposures tell better.
        is_rate = bool(rows.schema.offsets) and scoring.model.link == LOG
        exposure = guess / guess.mean() if is_rate else np.ones((len(rows), 1))
        self._root = np.sqrt(relative(rows.weights, len(rows))[:, None] * exposure).clip(1e-150)
        self._scale = self._root / exposure
        self._truth = (rows.evidence - guess) * self._scale
        self._guess = guess
        self._predictions = (scoring.predictions() - guess) * self._scale
        self._removed, self._effects = (own * self._scale[..., None] for own in effects)
        columns, self._owners = _flexible(rows, groups, self._leading())
        self._columns = columns * self._root
        self._products = self._columns.T @ self._columns
        self._pulls = None if rows.weights is None else pulls_of(self._columns)

    def table(self, level: float) -> pd.DataFrame:
        """estimate, lower, upper, se, and unadjusted p-values in all and for its own columns."""
        return pd.DataFrame(self._line(at, level) for at in range(len(self._groups)))

    def _leading(self) -> np.ndarray:
        """The groups whose effects, as they stand, lower the squared error most."""
        gains = np.einsum("rgk,rk->g", self._effects, 2 * (self._truth - self._predictions))
        gains += np.einsum("rgk,rgk->g", self._effects, self._removed)
        return np.argsort(-gains, kind="stable")[: min(_GROUPS, 2 + len(self._rows) // 15)]

    def _freed(self, at: int) -> tuple[np.ndarray, float]:
        """Outputs × rows × (target, effect, own columns) less all that the others can make up,
        and the share of the rows that is left spare."""
        kept, effect = self._owners != at, self._effects[:, at]
        own = unit_sized(_own_columns(self._rows, self._groups[at])) * self._root
        size = np.sqrt(np.mean(effect**2)) or 1.0
        sides = np.stack([self._predictions - self._removed[:, at], self._truth, effect / size], 2)
        both = np.column_stack([own, sides.reshape(len(own), -1)])
        slopes = np.zeros((len(kept), both.shape[1]))
        products = self._products[np.ix_(kept, kept)]
        products += np.diag(1e-9 * products.diagonal() + 1e-300)
        slopes[kept] = np.linalg.solve(products, (self._columns.T @ both)[kept])
        own, left = np.hsplit(both - self._columns @ slopes, [own.shape[1]])
        freed = []
        for output in left.reshape(sides.shape).swapaxes(0, 1):
            rest, wanted = output[:, 0], np.column_stack([output[:, 1:], own])
            # A prediction that points the wrong way only mirrors the rows that its fit left out.
            # Taking it out would credit the group with that noise.
            if np.linalg.lstsq(np.column_stack([rest, own]), wanted[:, 0], rcond=1e-6)[0][0] > 0:
                wanted = wanted - np.outer(rest, rest @ wanted / (rest @ rest or 1))
            freed.append(wanted)
        return np.array(freed), max(1 - (kept.sum() + 1) / len(own), 1e-9)

    def _line(self, at: int, level: float) -> dict[str, float]:
        (freed, spare), rows, validation = self._freed(at), self._rows, self._validation
        test = partial(ScoreTest.of, validation=validation, spare=spare, pulls=self._pulls)
        by_data = [test(own[:, 2:], own[:, 0]) for own in freed]
        # Beyond the own columns, a fold's effect may mirror that fold's noise, which is no gain.
        in_all = [
            test(own[:, 1:], own[:, 0]) if (own[:, 0] - alone.added) @ own[:, 1] > 0 else alone
            for own, alone in zip(freed, by_data, strict=True)
        ]
        t, df = _t_of_slope(freed[..., 0].T, freed[..., 1].T, validation, spare, self._pulls)
        of_effect = special.stdtr(df, -t / (CROSSED if self._scoring.is_crossed else 1))
        of_columns = min(min(one.p_value for one in by_data) * len(by_data), 1)
        p = min(2 * of_effect, 2 * of_columns if t > _BORNE_OUT else 1, 1)
        without = self._guess + (self._truth - freed[..., 0].T) / self._scale
        added = np.column_stack([one.added for one in in_all]) / self._scale
        choose = decision_of(self._scoring.model).of_chances
        before, after = (
            self._loss.overall(rows, _possible(values, rows), choose)
            for values in (without, without + added)
        )
        figures = _figures((before - after) / spare, before / validation.n_units, in_all, level)
        return figures | {"p_value": p, "p_on_average": of_columns}


def _flexible(
    rows: Rows, groups: list[list[int]], leading: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A constant and the leading features' columns, with the group that each belongs to."""
    turns = sorted(
        (place, rank) for rank, at in enumerate(leading) for place in range(len(groups[at]))
    )
    room = len(rows) // _ROWS_PER_COLUMN
    chosen = turns[: min(_FEATURES, max(room, 3))]
    blocks, owners = [np.ones((len(rows), 1))], [-1]
    for place, rank in chosen:
        at, most = groups[leading[rank]][place], min(room // len(chosen), 30)
        blocks.append(flexible_columns(rows.schema.features[at], rows.X[:, at], most))
        owners += [leading[rank]] * blocks[-1].shape[1]
    return np.hstack(blocks), np.array(owners)


def _own_columns(rows: Rows, members: list[int]) -> np.ndarray:
    """Few enough for the rows, or the groups of them, to tell apart."""
    room = int(np.clip(min(len(rows) // 16, rows.validation.n_units // 10), 1, _OWN_COLUMNS))
    features = [(rows.schema.features[at], rows.X[:, at]) for at in members[:room]]
    each = room // len(features)
    of_number = min(each, _COLUMNS_OF_A_NUMBER, 1 + len(rows) // 100)
    blocks = [
        flexible_columns(own, values, each if own.is_category else of_number)
        for own, values in features
    ]
    return np.hstack(blocks)


def _t_of_slope(
    left: np.ndarray,
    effect: np.ndarray,
    validation: Validation,
    spare: float,
    pulls: np.ndarray | None,
) -> tuple[float, float]:
    """That of the target on the effect, by the sandwich, and its degrees of freedom."""
    if (size := (effect**2).sum()) < 1e-10 * len(effect):
        return 0.0, 1.0
    slope = (left * effect).sum() / size
    # A row pulls the slope towards itself, by as much as it holds of the effect.
    leverage = validation.totals((effect**2).sum(axis=1, keepdims=True)) / size
    residuals = left - slope * effect
    if pulls is not None:
        residuals = unpulled(residuals, pulls) * np.sqrt(spare)
    scores = validation.totals((residuals * effect).sum(axis=1, keepdims=True))
    spread = (scores**2 / (1 - leverage).clip(1e-6) ** 2).sum() / spare
    # Satterthwaite's count of the rows that bear on it.
    df = min(3 / (leverage**2).sum(), len(scores) * spare - 1)
    return slope * size / np.sqrt(spread + 1e-24 * (slope * size) ** 2 + 1e-300), max(df, 1)


def _possible(predictions: np.ndarray, rows: Rows) -> np.ndarray:
    if rows.schema.task.predicts_chances:
        return predictions.clip(0, 1)
    # A straight line may pass below zero, where a count cannot.
    is_count = rows.schema.target.kind == "integer" and rows.target.min() >= 0
    return predictions.clip(0.02 * rows.target.mean()) if is_count else predictions


def _figures(
    gain: float, of_one_row: float, tests: list[ScoreTest], level: float
) -> dict[str, float]:
    """The gain less what chance would give. Its limits are those of a noncentral chi-square."""
    df, fitted, by_chance = np.sum([(one.df, one.gain, one.by_chance) for one in tests], axis=0)
    if not (fitted > 0 and by_chance > 0):
        return {"estimate": gain, "lower": gain, "upper": gain, "se": 0.0}
    unit, z = max(gain, 0) / fitted * by_chance / df, special.ndtri((1 + level) / 2)
    if fitted < by_chance:
        # Two gains near zero can have any ratio. An idle column gains about one row's loss.
        unit = min(unit, 4 * abs(of_one_row))
    excess = df * (fitted / by_chance - 1)

    spread = 2 * df + 4 * max(excess, 0)
    shift = 2 * z**2 * (excess > z * np.sqrt(2 * df))
    lower, upper = excess + shift + np.array([-z, z]) * np.sqrt(spread + 2 * shift)
    figures = {"estimate": excess, "lower": lower, "upper": upper, "se": np.sqrt(spread)}
    return {name: unit * value for name, value in figures.items()}
