"""The first run compiles its kernels. This says so, and has a second process share the work.

Compiling holds a lock on the whole interpreter, so a thread could not. The helper explains a tiny
tree, taking the report's sections from the other end, and leaves its kernels in the cache on disk.
"""

import atexit
import subprocess
import sys
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import pandas as pd
from numba.core import event

from explainer_core.base.runner import thread_count
from explainer_core.data.preparation import Roles, prepare
from explainer_core.engine.study import Study
from explainer_core.models.capabilities import OUT_OF_BAG, TREES
from explainer_core.models.model import FittedModel
from explainer_core.plugin.registry import default_registry
from explainer_core.trees.ensemble import Tree, TreeEnsemble


class _FirstCompile(event.Listener):
    def __init__(self, with_helper: bool) -> None:
        self._with_helper, self._has_begun = with_helper, False

    def on_start(self, compiling: event.Event) -> None:
        if self._has_begun or not compiling.data["dispatcher"].stats.cache_path:
            return
        self._has_begun = True
        print("Compiling for this machine. This happens only once.", file=sys.stderr)
        if self._with_helper:
            quiet = subprocess.DEVNULL
            command = [sys.executable, "-P", "-m", __name__]
            helper = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet)
            atexit.register(helper.terminate)

    def on_end(self, compiling: event.Event) -> None:
        pass


def watching_compiles() -> AbstractContextManager[Any]:
    return event.install_listener("numba:compile", _FirstCompile(thread_count() > 1))


def _explain_a_tiny_tree() -> None:
    frame = pd.DataFrame(np.random.default_rng(0).random((40, 4)), columns=["a", "b", "c", "y"])
    rows, _ = prepare(frame, Roles(target="y"), True)
    tree = Tree(
        column=np.array([0, -1, 1, -1, -1]),
        threshold=np.full(5, 0.5),
        left=np.array([1, -1, 3, -1, -1]),
        right=np.array([2, -1, 4, -1, -1]),
        value=np.arange(5.0),
        cover=np.array([4.0, 2, 2, 1, 1]),
    )
    trees = TreeEnsemble.build([tree] * 10, source=range(3), averaged=True)
    trees.predict(rows.X)
    capabilities: dict[Any, Any] = {TREES: trees, OUT_OF_BAG: np.ones((10, 40), dtype=bool)}
    model = FittedModel(rows=rows, predictor=trees.predict, capabilities=capabilities)
    study = Study(model, default_registry(), ranking=list(model.features))
    # A report tests its drivers first, and then computes its sections from the last to the first.
    places = {
        name: (method.ranks_features and bool(method.judges), method.section.place)
        for name, method in study.registry.methods.items()
        if method.section
    }
    for name in sorted(places, key=places.__getitem__):
        study.section(name)


if __name__ == "__main__":
    _explain_a_tiny_tree()
