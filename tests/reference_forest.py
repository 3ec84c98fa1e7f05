"""A backend that loads randomForestSRC's stored trees, as an outside author would write it."""

from functools import cache

import attrs
import numpy as np

import explainer_core as ex
from explainer_core.plugin import OUT_OF_BAG, TREES
from explainer_core.trees.ensemble import Tree, TreeEnsemble
from tests.support import reference, table


@attrs.frozen
class Stored:
    name: str = "boston"


def load(rows, options, seed):
    stored = reference(f"forest/{options.name}_forest")["trees"]
    blank = [0.0] * rows.schema.n_outputs
    trees = TreeEnsemble.build(
        [
            Tree(
                column=np.array(tree["feature"]),
                threshold=np.array(tree["threshold"], dtype=float),
                left=np.array(tree["left"]),
                right=np.array(tree["right"]),
                value=np.array([blank if v is None else np.ravel(v) for v in tree["value"]]),
                cover=np.array(tree["n_inbag"]),
            )
            for tree in stored
        ],
        source=range(len(rows.schema.features)),
        averaged=True,
    )
    out_of_bag = np.array([tree["inbag"] for tree in stored]) == 0
    return ex.FittedModel(
        rows=rows, predictor=trees.predict, capabilities={TREES: trees, OUT_OF_BAG: out_of_bag}
    )


@cache
def reference_forest(name):
    """The model "boston", "iris" or "stumps", and the values that R gives for it."""
    registry = ex.Registry(installed=False)
    registry.register(ex.Backend(name="stored", summary="R's trees.", options=Stored, fit=load))
    stored = reference(f"forest/{name}_forest")
    model = ex.fit("stored", table(name), stored["target"], name=name, registry=registry)
    return model, stored["expected"]
