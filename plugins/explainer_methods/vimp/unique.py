"""What each group adds that the other features cannot make up.

The target is regressed on the model's honest prediction with the group shuffled, on the other
groups' effects and on flexible columns of the other features, so that they can take over whatever
the group merely stood in for. What the group's own effect and columns then add is its gain. The
test is wrong only as far as both the target and the group are left ill explained by the others.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from explainer_core import Rows
from explainer_core.data import Loss, Validation, flexible_columns, mean, relative
from explainer_core.models import CROSSED, ScoreTest, Scoring, decision_of, unit_sized

#: The most groups and features that may take over, and the rows that each of their columns needs.
_GROUPS, _FEATURES, _ROWS_PER_COLUMN = 12, 20, 8
#: A group's own columns, at most, and how many of them each of its features may have.
_OWN_COLUMNS, _COLUMNS_OF_A_NUMBER = 30, 5
#: The t at which the model's own effect points the right way on rows that it did not see.
_BORNE_OUT = 1.0


def unique_gains(
    scoring: Scoring, groups: list[list[int]], effects: np.ndarray, loss: Loss, level: float
) -> pd.DataFrame:
    """For each group: estimate, lower, upper, se and p_value, which is not yet adjusted."""
    rows, predictions = scoring.rows, scoring.predictions()
    root = np.sqrt(relative(rows.weights, len(rows)))[:, None].clip(1e-150)
    truth, predictions = (own - mean(rows.truth, rows.weights) for own in (rows.truth, predictions))
    leading = _by_promise(truth, predictions, effects, root)[: min(_GROUPS, 2 + len(rows) // 15)]
    shared, owners = _flexible(rows, groups, leading)
    others = _Others(shared * root, owners, leading, truth * root, predictions * root)
    job = partial(_gain, scoring, others, effects * root[..., None], root, loss, level)
    return pd.DataFrame(map(job, enumerate(groups)))


class _Others:
    """Frees a group's columns, and the target, of all that the other groups can make up."""

    def __init__(
        self,
        columns: np.ndarray,
        owners: np.ndarray,
        leading: np.ndarray,
        truth: np.ndarray,
        predictions: np.ndarray,
    ) -> None:
        self.columns, self.owners, self.products = columns, owners, columns.T @ columns
        self.leading, self.truth, self.predictions = leading, truth, predictions

    def freed(
        self, group: int, effects: np.ndarray, own: np.ndarray
    ) -> Iterator[tuple[np.ndarray, float]]:
        """For each output, rows × (target, effect, `own`), and the share of the rows left spare."""
        kept, rivals = self.owners != group, effects[:, self.leading[self.leading != group]]
        effect = effects[:, group, None]
        # Rows × (target, effect, prediction without it, the others' effects) × outputs.
        parts = [self.truth[:, None], effect, self.predictions[:, None] - effect, rivals]
        sides = np.concatenate(parts, axis=1)
        both = np.column_stack([own, sides.reshape(len(own), -1)])
        slopes = np.zeros((len(kept), both.shape[1]))
        slopes[kept] = _solved(self.products[np.ix_(kept, kept)], (self.columns.T @ both)[kept])
        own, left = np.hsplit(both - self.columns @ slopes, [own.shape[1]])
        for output in left.reshape(sides.shape).transpose(2, 0, 1):
            wanted, design = np.column_stack([output[:, :2], own]), output[:, 2:]
            wanted -= design @ _solved(design.T @ design, design.T @ wanted)
            yield wanted, max(1 - (kept.sum() + design.shape[1]) / len(own), 1e-9)


def _solved(products: np.ndarray, along: np.ndarray) -> np.ndarray:
    return np.linalg.solve(products + np.diag(1e-9 * products.diagonal() + 1e-300), along)


def _gain(
    scoring: Scoring,
    others: _Others,
    effects: np.ndarray,
    root: np.ndarray,
    loss: Loss,
    level: float,
    group: tuple[int, list[int]],
) -> dict[str, float]:
    (at, members), rows, validation = group, scoring.rows, scoring.rows.validation
    own = unit_sized(_own_columns(rows, members)) * root
    parts, spares = zip(*others.freed(at, effects, own), strict=True)
    freed, spare = np.stack(parts, axis=2), spares[0]
    freed[:, 1] /= np.sqrt(np.mean(effects[:, at] ** 2)) or 1.0
    by_data, in_all = (
        [
            ScoreTest.of(one[:, first:], one[:, 0], validation, spare)
            for one in freed.transpose(2, 0, 1)
        ]
        for first in (2, 1)
    )
    # Beyond the own columns, a fold's effect mirrors that fold's noise, which is no gain.
    in_all = [
        both if (freed[:, 0, k] - alone.added) @ freed[:, 1, k] > 0 else alone
        for k, (alone, both) in enumerate(zip(by_data, in_all, strict=True))
    ]
    t, df = _t_of_slope(freed[:, 0], freed[:, 1], validation, spare)
    p_values = [special.stdtr(df, -t / (CROSSED if scoring.is_crossed else 1))]
    if t > _BORNE_OUT:
        p_values.append(min(test.p_value for test in by_data) * len(by_data))
    without = rows.truth - freed[:, 0] / root
    before, after = (
        loss.overall(rows, _possible(values, rows), decision_of(scoring.model).of_chances)
        for values in (without, without + np.column_stack([test.added for test in in_all]) / root)
    )
    return _figures((before - after) / spare, in_all, level) | {
        "p_value": min(2 * min(p_values), 1)
    }


def _own_columns(rows: Rows, members: list[int]) -> np.ndarray:
    room = int(np.clip(len(rows) // 30, 1, _OWN_COLUMNS))
    features = [(rows.schema.features[at], rows.X[:, at]) for at in members[:room]]
    each = room // len(features)
    blocks = [
        flexible_columns(own, values, each if own.is_category else min(each, _COLUMNS_OF_A_NUMBER))
        for own, values in features
    ]
    return np.hstack(blocks)


def _t_of_slope(
    left: np.ndarray, effect: np.ndarray, validation: Validation, spare: float
) -> tuple[float, float]:
    """That of the target on the effect, by the sandwich, and its degrees of freedom."""
    if (size := (effect**2).sum()) < 1e-10 * len(effect):
        return 0.0, 1.0
    slope = (left * effect).sum() / size
    # A row pulls the slope towards itself, by as much as it holds of the effect.
    leverage = validation.totals((effect**2).sum(axis=1, keepdims=True)) / size
    scores = validation.totals(((left - slope * effect) * effect).sum(axis=1, keepdims=True))
    spread = (scores**2 / (1 - leverage).clip(1e-6) ** 2).sum() / spare
    # Satterthwaite's count of the rows that bear on it.
    df = min(3 / (leverage**2).sum(), len(scores) * spare - 1)
    return slope * size / np.sqrt(spread + 1e-24 * (slope * size) ** 2 + 1e-300), max(df, 1)


def _possible(predictions: np.ndarray, rows: Rows) -> np.ndarray:
    return predictions.clip(0, 1) if rows.schema.task.has_classes else predictions


def _figures(gain: float, tests: list[ScoreTest], level: float) -> dict[str, float]:
    """The gain less what chance would give. Its limits are those of a noncentral chi-square."""
    df, fitted, by_chance = np.sum([(one.df, one.gain, one.by_chance) for one in tests], axis=0)
    if not (fitted > 0 and by_chance > 0):
        return {"estimate": gain, "lower": gain, "upper": gain, "se": 0.0}
    unit, z = max(gain, 0) / fitted * by_chance / df, special.ndtri((1 + level) / 2)
    excess = df * (fitted / by_chance - 1)
    spread = 2 * df + 4 * max(excess, 0)
    shift = 2 * z**2 * (excess > z * np.sqrt(2 * df))
    lower, upper = excess + shift + np.array([-z, z]) * np.sqrt(spread + 2 * shift)
    figures = {"estimate": excess, "lower": lower, "upper": upper, "se": np.sqrt(spread)}
    return {name: unit * value for name, value in figures.items()}


def _by_promise(
    truth: np.ndarray, predictions: np.ndarray, effects: np.ndarray, root: np.ndarray
) -> np.ndarray:
    """The groups by how much their effects lower the squared error as they stand."""
    misses = (truth - predictions) * root**2
    gains = np.einsum("rgk,rk->g", effects, 2 * misses) + np.einsum(
        "rgk,r->g", effects**2, root[:, 0] ** 2
    )
    return np.argsort(-gains, kind="stable")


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
        feature = groups[leading[rank]][place]
        most = min(room // len(chosen), 30)
        blocks.append(flexible_columns(rows.schema.features[feature], rows.X[:, feature], most))
        owners += [leading[rank]] * blocks[-1].shape[1]
    if rows.schema.offsets:
        blocks.append(rows.offset[:, None] - rows.offset.mean())
        owners.append(-1)
    return np.hstack(blocks), np.array(owners)
