"""Grows a forest in batches of trees, which the task runner spreads out."""

import math
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from explainer_backends.forest import Forest
from explainer_backends.forest.convert import flat_forest, out_of_bag_mask
from explainer_backends.forest.inputs import Inputs
from explainer_core import ExplainerError, FittedModel, Rows
from explainer_core.base import chunks, run_tasks
from explainer_core.data import Weights, conditioning
from explainer_core.plugin import OUT_OF_BAG, TREES

_LARGE = 10_000
#: Rows drawn × features tried, which sets what a tree costs: this much takes about 0.4 s.
_SPLIT_WORK = 300_000


def fit(rows: Rows, options: Forest, seed: int) -> FittedModel:
    schema, inputs = rows.schema, Inputs.of(rows)
    is_regression = not schema.task.has_classes
    tried = _features_per_split(options, len(schema.features), is_regression)
    most = options.max_samples
    most = int(np.clip(_SPLIT_WORK // tried, _LARGE, 50_000)) if most == "auto" else most
    drawn = min(len(rows), most or len(rows))
    affordable = min(_LARGE / len(rows), _SPLIT_WORK / 2 / (drawn * tried))
    chosen = {
        "n_trees": options.n_trees or int(np.clip(500 * affordable, 100, 500)),
        "max_features": tried,
        "max_samples": drawn,
        "min_samples_split": options.min_samples_split or (6 if is_regression else 2),
        "min_samples_leaf": options.min_samples_leaf or (5 if len(rows) > _LARGE else 1),
    }
    template = (RandomForestRegressor if is_regression else RandomForestClassifier)(
        # Scaled up to the dummies, so that a number's chance of being tried stays the same.
        max_features=round(tried * len(inputs.source) / len(schema.features)),
        min_samples_split=chosen["min_samples_split"],
        min_samples_leaf=chosen["min_samples_leaf"],
        max_depth=options.max_depth,
        max_samples=drawn if drawn < len(rows) else None,
    )
    shift, scale = conditioning(rows.target) if is_regression else (0, 1)
    y = (rows.target - shift) / scale if is_regression else rows.target.astype(np.intp)
    batches = chunks(chosen["n_trees"], min(_SPLIT_WORK // (drawn * tried), 64))
    job = partial(_grow, template, inputs(rows.X), y, rows.weights, seed)
    grown = list(run_tasks(job, batches, "Growing trees"))

    forest = grown[0].set_params(n_estimators=chosen["n_trees"], random_state=seed)
    forest.estimators_ = [tree for batch in grown for tree in batch.estimators_]
    if is_regression:
        outputs = np.ones((1, 1))
        if (shift, scale) != (0, 1):
            for tree in forest.estimators_:
                tree.tree_.value[:] = tree.tree_.value * scale + shift
    else:
        outputs = np.eye(len(schema.classes))[forest.classes_, -schema.n_outputs :]

    def own_predictions(X: np.ndarray) -> np.ndarray:
        Z = inputs(X)
        return forest.predict(Z) if is_regression else forest.predict_proba(Z) @ outputs

    trees = flat_forest(forest.estimators_, outputs, inputs.source, inputs)
    trees = trees.checked(rows.X[:: max(1, len(rows) // 200)], own_predictions)
    notes = [f"Each tree was grown on {drawn:,} rows drawn from the {len(rows):,}."]
    return FittedModel(
        rows=rows,
        predictor=trees.predict,
        estimator=forest,
        capabilities={TREES: trees, OUT_OF_BAG: out_of_bag_mask(forest, len(rows))},
        notes=notes if drawn < len(rows) else [],
        provenance={"options": chosen},
    )


def _features_per_split(options: Forest, count: int, is_regression: bool) -> int:
    wanted = options.max_features
    if wanted is None:
        return math.ceil(count / 3 if is_regression else math.sqrt(count))
    if isinstance(wanted, str):
        return max(1, int(math.sqrt(count) if wanted == "sqrt" else math.log2(count)))
    if isinstance(wanted, float) and wanted <= 1:
        return max(1, int(wanted * count))
    if wanted > count or wanted != int(wanted):
        raise ExplainerError(
            f"max_features is {wanted}, but there are {count} features. Give a whole number up to "
            "that, or a share up to 1.0."
        )
    return int(wanted)


def _grow(
    template: Any, Z: np.ndarray, y: np.ndarray, weights: Weights, seed: int, trees: slice
) -> Any:

    # Skipping the earlier trees' seeds makes the batches add up to scikit-learn's own forest.
    state = np.random.RandomState(seed)
    state.randint(np.iinfo(np.int32).max, size=trees.start)
    batch = clone(template).set_params(n_estimators=trees.stop - trees.start, random_state=state)
    if weights is None:
        return batch.fit(Z, y)
    # Given weights, scikit-learn draws by them, and heavy rows are never out of bag. So the forest
    # only draws the bags, and each tree is then grown with weights in its splits and leaves.
    smallest = {"min_samples_split": template.min_samples_split}
    batch.set_params(min_samples_split=len(Z) + 1).fit(Z, y).set_params(**smallest)
    for tree, bag in zip(batch.estimators_, batch.estimators_samples_, strict=True):
        draws = np.bincount(bag, minlength=len(Z))
        tree.set_params(**smallest).fit(Z, y, sample_weight=draws * weights / weights.mean())
    return batch
