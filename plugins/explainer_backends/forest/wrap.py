"""A user's own scikit-learn forest or tree."""

from functools import partial
from typing import Any

import attrs
import numpy as np

from explainer_backends.forest.convert import flat_forest, out_of_bag_mask
from explainer_backends.scikit.conventions import OwnPredictions, sklearn_feed
from explainer_backends.scikit.copying import Template
from explainer_backends.scikit.trees import encoder_levels
from explainer_core import FittedModel, Lazy, NotApplicable, Registry, Rows
from explainer_core.data import even_steps
from explainer_core.models import IDENTITY
from explainer_core.plugin import OUT_OF_BAG, TREES
from explainer_core.trees import TreeEnsemble
from explainer_core.wrapping import (
    Native,
    Outputs,
    Recoding,
    agree,
    class_codes,
    several_targets,
    wrapped,
)

#: One tree notices two swapped rows more than half the time, so this many hardly ever miss them.
_TREES_REPLAYED = 24
_OTHER_ROWS = "The rows given are not those that it was fitted on, in the same order."
#: With gaps, earlier versions record some leaves with other rows than then reach them.
_MISFILED_LEAVES = 0.15


def wrap(estimator: Any, rows: Rows, registry: Registry) -> FittedModel:
    if estimator.n_outputs_ > 1:
        raise several_targets(type(estimator).__name__)
    classes = getattr(estimator, "classes_", None)
    outputs = Outputs.of(rows.schema, classes, IDENTITY)
    predict = estimator.predict if classes is None else estimator.predict_proba
    native = Native(
        score=outputs.after(predict),
        copiers=Template.of(estimator),
        respond=OwnPredictions.of(estimator, rows.schema),
    )
    trees = partial(_trees, estimator, rows, outputs)
    model = wrapped(estimator, rows, native, sklearn_feed(estimator, rows), trees=trees)
    out_of_bag = Lazy(partial(_out_of_bag, estimator, model))
    return attrs.evolve(model, capabilities={**model.capabilities, OUT_OF_BAG: out_of_bag})


def _trees(estimator: Any, rows: Rows, outputs: Outputs) -> TreeEnsemble:
    is_categorical, levels = getattr(estimator, "is_categorical_", None), None
    if is_categorical is not None:
        levels = encoder_levels(is_categorical, estimator._categorical_encoder)
    members = getattr(estimator, "estimators_", [estimator])
    source = np.arange(len(rows.schema.features))
    return flat_forest(members, outputs.matrix, source, Recoding.of(rows.schema, levels))


def _out_of_bag(forest: Any, model: FittedModel) -> np.ndarray:
    """The mask, once these rows are shown to rebuild the leaves that the forest recorded."""
    rows = model.rows
    if not getattr(forest, "bootstrap", False):
        raise NotApplicable("Every tree saw every row. Fit a forest with bootstrap=True.")
    if getattr(forest, "_n_samples", len(rows)) != len(rows):
        raise NotApplicable(_OTHER_ROWS)
    if (trees := model.get(TREES)) is None:
        raise NotApplicable("Its trees could not be read.")
    Z = trees.inputs(rows.X).astype(np.float32)
    y = rows.y
    if y is not None and rows.schema.task.has_classes:
        positions = np.full(len(rows.schema.classes), -1)
        positions[class_codes(rows.schema, forest.classes_)] = np.arange(len(forest.classes_))
        y = positions[y.astype(np.intp)]
    bags = forest.estimators_samples_
    # From scikit-learn 1.9 weights decide how often a row is drawn. Before, they weighed each draw.
    schemes = [np.ones(len(rows)), _fit_weights(forest, rows, y)]
    is_earlier = not hasattr(forest, "_sample_weight")
    slack = _MISFILED_LEAVES if is_earlier and np.isnan(Z).any() else 0.0
    replays = [
        _replay(forest, forest.estimators_[at].tree_, bags[at], Z, y, schemes)
        for at in even_steps(len(bags), _TREES_REPLAYED)
    ]
    has_rows, has_y = (np.concatenate(parts) for parts in zip(*replays, strict=True))
    if np.mean(~has_rows) > slack:
        lacks_weights = forest.estimators_[0].tree_.n_node_samples[0] < len(np.unique(bags[0]))
        raise NotApplicable(_OTHER_ROWS + (" Give its weights too." if lacks_weights else ""))
    if np.mean(~has_y) > slack:
        raise NotApplicable("The y given is not the one that it was fitted on, in the same order.")
    return out_of_bag_mask(bags, len(rows))


def _fit_weights(forest: Any, rows: Rows, y: np.ndarray | None) -> np.ndarray:
    """Each row's weight, as far as it shows in the rows given and the forest's `class_weight`."""
    from sklearn.utils.class_weight import compute_sample_weight

    if y is None or forest.class_weight in (None, "balanced_subsample"):
        return rows.case_weights
    return rows.case_weights * compute_sample_weight(forest.class_weight, forest.classes_[y])


def _replay(
    forest: Any,
    tree: Any,
    bag: np.ndarray,
    Z: np.ndarray,
    y: np.ndarray | None,
    schemes: list[np.ndarray],
) -> tuple[np.ndarray, np.ndarray]:
    """For each leaf, whether the bag gives it its number of rows, and whether its value."""
    counts = np.bincount(bag, minlength=len(Z)).astype(float)
    if len(counts) > len(Z):
        raise NotApplicable(_OTHER_ROWS)
    if y is not None and forest.class_weight == "balanced_subsample":
        counts /= np.bincount(y + 1, counts)[y + 1].clip(1)
    seen, is_leaf = np.flatnonzero(counts), tree.children_left < 0
    reached = (np.cumsum(is_leaf) - 1)[tree.apply(Z[seen])]
    recorded = tree.weighted_n_node_samples[is_leaf] / tree.weighted_n_node_samples[0]

    def totals(values: np.ndarray) -> np.ndarray:
        return np.bincount(reached, values, len(recorded))

    def likeness(draws: np.ndarray) -> float:
        return np.isclose(totals(draws) / draws.sum(), recorded, rtol=1e-6, atol=0).mean()

    draws = max(((counts * weights)[seen] for weights in schemes), key=likeness)
    has_rows = totals(draws > 0) == tree.n_node_samples[is_leaf]
    if y is None:
        return has_rows, has_rows
    value = tree.value[is_leaf, 0]
    if likeness(draws) < 1 - _MISFILED_LEAVES * np.isnan(Z).any():
        return has_rows, _could_give(y[seen][draws > 0], reached[draws > 0], value)

    def means(values: np.ndarray) -> np.ndarray:
        return totals(draws * values) / totals(draws).clip(1e-300)

    y, impurity = y[seen], tree.impurity[is_leaf]
    if y.dtype.kind == "i":
        shares = np.column_stack([means(y == code) for code in range(value.shape[1])])
        has_y, mixing = abs(shares - value).max(axis=1) <= 1e-6, 1 - (shares**2).sum(axis=1)
    elif forest.criterion == "absolute_error":
        # Each leaf holds a median, which has at most half of the weight on either side.
        misses = (y - value[reached, 0]) / (y.std() or 1)
        return has_rows, np.maximum(means(misses > 1e-9), means(misses < -1e-9)) <= 0.5 + 1e-9
    else:
        has_y = abs(means(y) - value[:, 0]) <= 1e-6 * y.std() + 1e-12 * abs(y).max()
        mixing = means(y**2) - means(y) ** 2
    # A monotonic constraint clips the leaves' values, and then their impurity still bears witness.
    return has_rows, has_y | (forest.monotonic_cst is not None and agree(mixing, impurity))


def _could_give(y: np.ndarray, reached: np.ndarray, value: np.ndarray) -> np.ndarray:
    """For each leaf, whether some weights, which the user has not given, would make its value."""
    if y.dtype.kind == "i":
        present = np.zeros(value.shape, dtype=bool)
        present[reached, y] = True
        return (present == (value > 0)).all(axis=1)
    lowest, highest = np.full((2, len(value)), [[np.inf], [-np.inf]])
    np.minimum.at(lowest, reached, y)
    np.maximum.at(highest, reached, y)
    return abs(value[:, 0].clip(lowest, highest) - value[:, 0]) <= 1e-9 * abs(y).max()
