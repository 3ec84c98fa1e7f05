"""scikit-learn's two kinds of gradient boosting, as flat trees."""

from functools import partial
from typing import Any

import numpy as np

from explainer_backends.scikit.conventions import sklearn_feed
from explainer_backends.scikit.trees import encoder_levels, set_bits, sklearn_tree
from explainer_backends.sklearn.generic import native_of, score_factor
from explainer_core import FittedModel, NotApplicable, Registry, Rows
from explainer_core.data import Schema
from explainer_core.models import Link
from explainer_core.trees import Tree, TreeEnsemble
from explainer_core.wrapping import Outputs, Recoding, complete_rows, wrapped


def wrap(estimator: Any, rows: Rows, registry: Registry) -> FittedModel:
    feed = sklearn_feed(estimator, rows)
    native = native_of(estimator, rows, feed(complete_rows(rows)))
    trees = partial(_trees, estimator, rows.schema, native.link)
    return wrapped(estimator, rows, native, feed, trees=trees)


def _trees(estimator: Any, schema: Schema, link: Link) -> TreeEnsemble:
    convert = _classic if hasattr(estimator, "estimators_") else _histogram
    outputs = Outputs.of(schema, getattr(estimator, "classes_", None), link)
    return outputs.of_trees(convert(estimator, schema))


def _classic(estimator: Any, schema: Schema) -> TreeEnsemble:
    if not (estimator.init_ == "zero" or type(estimator.init_).__name__.startswith("Dummy")):
        raise NotApplicable("Its trees only correct another model, which was given as init.")
    factor, n_inputs = score_factor(estimator), estimator.n_features_in_
    step = factor * estimator.learning_rate
    trees = [
        sklearn_tree(member.tree_, step * member.tree_.value[:, 0, 0], output)
        for members in estimator.estimators_
        for output, member in enumerate(members)
    ]
    return TreeEnsemble.build(
        trees,
        source=np.arange(n_inputs),
        averaged=False,
        base=factor * estimator._raw_predict_init(np.zeros((1, n_inputs), dtype=np.float32))[0],
        float32=True,
        transform=Recoding.of(schema),
        trees_per_round=estimator.estimators_.shape[1],
    )


def _histogram(estimator: Any, schema: Schema) -> TreeEnsemble:
    source, levels = np.arange(estimator.n_features_in_), None
    columns = source
    if (is_categorical := estimator.is_categorical_) is not None:
        # It moves the categorical columns to the front, and its trees count from there.
        columns = np.argsort(~is_categorical, kind="stable")
        levels = encoder_levels(is_categorical, estimator._preprocessor.transformers_[0][1])
    trees = [
        _histogram_tree(predictor, columns, output)
        for predictors in estimator._predictors
        for output, predictor in enumerate(predictors)
    ]
    return TreeEnsemble.build(
        trees,
        source=source,
        averaged=False,
        base=np.ravel(estimator._baseline_prediction),
        transform=Recoding.of(schema, levels),
        trees_per_round=estimator.n_trees_per_iteration_,
    )


def _histogram_tree(predictor: Any, columns: np.ndarray, output: int) -> Tree:
    nodes, bitsets = predictor.nodes, predictor.raw_left_cat_bitsets
    is_leaf = nodes["is_leaf"].astype(bool)
    return Tree(
        column=columns[nodes["feature_idx"]],
        threshold=nodes["num_threshold"],
        left=np.where(is_leaf, -1, nodes["left"].astype(np.int64)),
        right=nodes["right"].astype(np.int64),
        value=nodes["value"],
        cover=nodes["count"],
        gain=np.where(is_leaf, 0, nodes["gain"]),
        missing_left=nodes["missing_go_to_left"],
        categories={
            int(at): (set_bits(bitsets[nodes["bitset_idx"][at]]), True)
            for at in np.flatnonzero(nodes["is_categorical"].astype(bool) & ~is_leaf)
        },
        output=output,
    )
