"""The random draws, in a form that any task can look up for any row."""

import attrs
import numpy as np

from explainer_core.trees import TreeEnsemble
from explainer_methods.vimp import kernels
from explainer_methods.vimp.tally import Request

_VISITS = 16


def shuffles(rng: np.random.Generator, sizes: np.ndarray, n_features: int) -> np.ndarray:
    """Sizes × features × (stride, shift): place i takes from (stride × i + shift) mod size.

    A stride that shares no factor with the size makes that a permutation, and a uniform one when
    the rows stand in random order. Tables of permutations would take trees × features × rows.
    """
    size = np.repeat(np.maximum(sizes, 1), n_features)
    stride, pending = np.empty_like(size), np.arange(len(size))
    while len(pending):
        stride[pending] = rng.integers(size[pending])
        pending = pending[np.gcd(stride[pending], size[pending]) != 1]
    drawn = np.column_stack([stride, rng.integers(size)])
    return drawn.reshape(len(sizes), n_features, 2).astype(np.uint64)


def salt(rng: np.random.Generator) -> int:
    """What a repeat's random branches are derived from."""
    return int(rng.integers(2**62))


def kernel_trees(trees: TreeEnsemble) -> kernels.Trees:
    return kernels.Trees(
        trees.nodes, trees.levels, trees.roots, trees.value, trees.outputs, trees.cover
    )


def by_group(trees: TreeEnsemble, request: Request) -> TreeEnsemble:
    """The trees with each split counted towards its group's first feature."""
    if (request.leaders == np.arange(len(request.leaders))).all():
        return trees
    nodes = trees.nodes.copy()
    nodes["feature"] = np.append(request.leaders, -1)[nodes["feature"]]
    return attrs.evolve(trees, nodes=nodes)


def workspace(request: Request, n_features: int, depth: int) -> kernels.Workspace:
    count = len(request.features)
    slot = np.zeros(n_features, dtype=np.int64)
    slot[request.features] = np.arange(1, count + 1)
    longest = min(depth, count) + 1
    room = _VISITS * longest ** (1 + request.with_pairs) + 1
    return kernels.Workspace(
        n_slots=count,
        with_pairs=request.with_pairs,
        slot=slot,
        closed=slot == 0,
        visits=np.empty(_VISITS, kernels.VISIT),
        walks=np.empty(room, kernels.WALK),
        moving=np.empty(room, np.int64),
        sources=np.empty((room, 3), np.int64),
        touched=np.zeros(count + 2, dtype=np.int64),
        is_touched=np.zeros(count + 1, dtype=bool),
    )
