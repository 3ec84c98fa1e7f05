"""A user's own scikit-learn forest or tree."""

from functools import partial
from typing import Any

import numpy as np

from explainer_backends.forest.convert import flat_forest
from explainer_core.data.rows import Rows
from explainer_core.errors import NotApplicable
from explainer_core.models.estimators import (
    Native,
    Outputs,
    several_targets,
    sklearn_feed,
    sklearn_template,
    wrapped,
)
from explainer_core.models.feeding import Recoding
from explainer_core.models.links import IDENTITY
from explainer_core.models.model import FittedModel, Lazy
from explainer_core.plugin import OUT_OF_BAG
from explainer_core.plugin.registry import Registry
from explainer_core.trees.ensemble import TreeEnsemble

#: Each tree that is replayed vouches for the 63% of the rows in its bag.
_TREES_REPLAYED = 24
_OTHER_ROWS = "The rows given are not those that it was fitted on, in the same order."


def wrap(estimator: Any, rows: Rows, registry: Registry) -> FittedModel:
    if estimator.n_outputs_ > 1:
        raise several_targets(type(estimator).__name__)
    classes = getattr(estimator, "classes_", None)
    outputs = Outputs.of(rows.schema, classes, IDENTITY)
    predict = estimator.predict if classes is None else estimator.predict_proba
    native = Native(score=lambda data: outputs(predict(data)), template=sklearn_template(estimator))
    return wrapped(
        estimator,
        rows,
        native,
        sklearn_feed(estimator, rows),
        trees=partial(_trees, estimator, rows, outputs),
        capabilities={OUT_OF_BAG: Lazy(partial(_out_of_bag, estimator, rows, outputs))},
    )


def _trees(estimator: Any, rows: Rows, outputs: Outputs) -> TreeEnsemble:
    members = getattr(estimator, "estimators_", [estimator])
    source = np.arange(len(rows.schema.features))
    return flat_forest(members, outputs.matrix, source, Recoding.of(rows.schema))


def _out_of_bag(forest: Any, rows: Rows, outputs: Outputs) -> np.ndarray:
    raise NotApplicable(_OTHER_ROWS)
