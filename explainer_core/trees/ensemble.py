"""Tree ensembles as flat arrays."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial

import attrs
import numpy as np

from explainer_core.base.errors import NotApplicable
from explainer_core.base.jit import kernel
from explainer_core.base.runner import SentOnce, chunks, run_tasks
from explainer_core.trees.routing import NODE, child, fetch, goes_left

#: From an encoded matrix to the numbers that the trees compare.
Inputs = Callable[[np.ndarray], np.ndarray]
_LANES = 32
_ROW_TREES_PER_TASK = 2_000_000


@attrs.frozen(kw_only=True, eq=False)
class Tree:
    """One tree as a backend hands it over. Node 0 is the root; unreachable nodes are dropped.

    A row goes left when its input is at most the threshold. A leaf has `left` -1.
    """

    column: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    #: One value a node, or nodes × outputs. Only the leaves' are read.
    value: np.ndarray
    #: The training weight that reaches each node.
    cover: np.ndarray
    #: The fall in training loss at each split, where the library records it.
    gain: np.ndarray | None = None
    missing_left: np.ndarray | None = None
    #: For each category split, the codes that it lists and whether those go left.
    categories: Mapping[int, tuple[Collection[int], bool]] = attrs.field(factory=dict)
    #: The first output that its values add to: its class, in a boosted multiclass model.
    output: int = 0


@attrs.frozen(kw_only=True, eq=False, repr=False)
class TreeEnsemble(SentOnce):
    """The link-scale prediction, offset aside, is `base` + `weight` × the sum of the leaves.

    Trees read input columns, which `inputs` derives from the encoded matrix. Each input comes from
    one feature alone, so a dummy or a scaled column counts towards the user's own column. The
    nodes of a tree are contiguous and in depth-first order, left side first.
    """

    nodes: np.ndarray
    levels: np.ndarray
    #: Where each tree starts, and then the number of nodes.
    roots: np.ndarray
    #: Nodes × values. Value c of tree t adds to output `outputs[t] + c`.
    value: np.ndarray
    outputs: np.ndarray
    cover: np.ndarray
    #: NaN where the library does not record it.
    gain: np.ndarray
    depth: np.ndarray
    base: np.ndarray
    #: Whether the trees are averaged, as in a forest, or summed, as in boosting.
    averaged: bool
    #: The feature behind each input column.
    source: np.ndarray
    #: Whether the library rounds inputs to float32 before it compares them.
    float32: bool
    transform: Inputs | None
    #: The trees that one boosting round adds.
    trees_per_round: int

    @classmethod
    def build(
        cls,
        trees: Sequence[Tree],
        *,
        source: Sequence[int] | np.ndarray,
        averaged: bool,
        base: Sequence[float] | np.ndarray | None = None,
        float32: bool = False,
        transform: Inputs | None = None,
        trees_per_round: int = 1,
    ) -> TreeEnsemble:
        if not trees:
            raise NotApplicable("It holds no tree.")
        sizes = [len(tree.left) for tree in trees]
        starts = np.cumsum([0, *sizes])

        def joined(name: str, absent: float = 0) -> np.ndarray:
            parts = [getattr(tree, name) for tree in trees]
            return np.concatenate(
                [np.full(n, absent) if p is None else p for p, n in zip(parts, sizes, strict=True)]
            )

        source = np.asarray(source, dtype=np.int32)
        is_leaf = joined("left") < 0
        nodes = np.zeros(starts[-1], dtype=NODE)
        nodes["column"] = np.where(is_leaf, -1, joined("column"))
        nodes["threshold"] = np.where(is_leaf, 0, joined("threshold"))
        nodes["missing_left"] = joined("missing_left")
        for side in ("left", "right"):
            below = joined(side) + np.repeat(starts[:-1], sizes)
            nodes[side] = np.where(is_leaf, np.arange(len(nodes)), below)
        levels = _level_tables(trees, starts, nodes)
        # Kernels check no bounds, so a faulty conversion must stop here.
        children = np.concatenate([nodes["left"], nodes["right"]])
        if nodes["column"].max() >= len(source) or not 0 <= children.min() <= children.max() < len(
            nodes
        ):
            raise ValueError("A node points outside the inputs or the trees.")

        order, depth, roots = _depth_first(nodes, starts)
        renumbered = np.empty(len(nodes), dtype=np.int32)
        renumbered[order] = np.arange(len(order))
        nodes = nodes.take(order)
        nodes["left"], nodes["right"] = renumbered[nodes["left"]], renumbered[nodes["right"]]
        nodes["feature"] = np.append(source, -1)[nodes["column"]]
        value = np.ascontiguousarray(joined("value").reshape(starts[-1], -1)[order], dtype=float)
        outputs = np.array([tree.output for tree in trees], dtype=np.int64)
        n_outputs = int(outputs.max()) + value.shape[1]
        return cls(
            nodes=nodes,
            levels=levels,
            roots=roots,
            value=value,
            outputs=outputs,
            cover=joined("cover")[order].astype(float),
            gain=joined("gain", np.nan)[order].astype(float),
            depth=depth,
            base=np.zeros(n_outputs) + (0 if base is None else np.asarray(base, dtype=float)),
            averaged=averaged,
            source=source,
            float32=float32,
            transform=transform,
            trees_per_round=trees_per_round,
        )

    def __len__(self) -> int:
        return len(self.outputs)

    @property
    def weight(self) -> float:
        return 1 / len(self) if self.averaged else 1.0

    def inputs(self, X: np.ndarray) -> np.ndarray:
        """The matrix that kernels read: rows × input columns, float64, rounded as the model's."""
        Z = X[:, : len(self.source)] if self.transform is None else self.transform(X)
        if Z.shape != (len(X), len(self.source)):
            raise ValueError(f"The trees read {len(self.source)} inputs, not {Z.shape}.")
        if self.float32:
            with np.errstate(over="ignore"):
                Z = Z.astype(np.float32)
        return np.require(Z, float, ["C", "W"])

    def after(self, step: Inputs, source: Sequence[int] | np.ndarray) -> TreeEnsemble:
        """These trees behind a step that makes their matrix. `source` is each column's feature."""
        origin = np.asarray(source, dtype=np.int32)
        nodes = self.nodes.copy()
        nodes["feature"] = np.append(origin, -1)[nodes["feature"]]
        return attrs.evolve(
            self, nodes=nodes, source=origin[self.source], transform=lambda X: self.inputs(step(X))
        )

    def predict(self, X: np.ndarray, out_of_bag: np.ndarray | None = None) -> np.ndarray:
        """Rows × outputs on the link scale. With a mask, a row averages its out-of-bag trees."""
        size = min(max(_ROW_TREES_PER_TASK // len(self), 256), max(-(-len(X) // 2), 2_048), 16_384)
        parts = run_tasks(
            partial(_predict_rows, self, X, out_of_bag), chunks(len(X), size), "Predicting"
        )
        return np.concatenate([np.empty((0, len(self.base))), *parts])

    def leaves(self, Z: np.ndarray, tree: int) -> np.ndarray:
        """The leaf that each row of `inputs` reaches in one tree."""
        reached = np.empty(len(Z), dtype=np.int64)
        find_leaves(self.nodes, self.levels, self.roots[tree], Z, np.arange(len(Z)), reached)
        return reached

    def checked(self, X: np.ndarray, predict: Inputs) -> TreeEnsemble:
        """These trees, if they give the library's own link-scale predictions on the rows."""
        X = X[:: max(1, len(X) // 5_000)]
        own = np.asarray(predict(X), dtype=float).reshape(len(X), -1)
        ours = self.predict(X)
        # Boosting libraries add their leaves up in float32.
        slack = 1e-9 if self.averaged else 2e-7 * np.sqrt(len(self) + 100)
        if own.shape != ours.shape or not np.all(abs(ours - own) <= slack * abs(own).max()):
            raise NotApplicable("Its trees could not be read so as to give its own predictions.")
        return self


def _level_tables(trees: Sequence[Tree], starts: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Fill in the category splits, and return the table that they point into."""
    nodes["levels_at"] = -1
    tables, used = [np.zeros(1, dtype=bool)], 1
    for tree, start in zip(trees, starts, strict=False):
        for at, (listed, listed_go_left) in tree.categories.items():
            codes = np.fromiter(listed, dtype=np.intp)
            table = np.full(codes.max(initial=-1) + 2, not listed_go_left)
            table[codes] = listed_go_left
            nodes["levels_at"][start + at], nodes["threshold"][start + at] = used, len(table) - 1
            tables.append(table)
            used += len(table)
    return np.concatenate(tables)


@kernel
def _depth_first(nodes: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, ...]:
    order = np.empty(len(nodes), np.int64)
    depth = np.empty(len(nodes), np.int64)
    roots = np.empty(len(starts), np.int64)
    stack = np.empty(2 * len(nodes) + 4, np.int64)
    count = 0
    for tree in range(len(starts) - 1):
        roots[tree] = count
        stack[0], stack[1], top = starts[tree], 0, 2
        while top:
            top -= 2
            at, level = stack[top], stack[top + 1]
            if count == len(nodes):
                raise ValueError("A node has two parents.")
            order[count], depth[count] = at, level
            count += 1
            if nodes[at].column >= 0:
                stack[top], stack[top + 1] = nodes[at].right, level + 1
                stack[top + 2], stack[top + 3] = nodes[at].left, level + 1
                top += 4
    roots[-1] = count
    return order[:count], depth[:count], roots


@kernel
def find_leaves(
    nodes: np.ndarray,
    levels: np.ndarray,
    root: int,
    Z: np.ndarray,
    rows: np.ndarray,
    reached: np.ndarray,
) -> None:
    """Fill `reached` with the leaf of one tree for each of `rows`."""
    last = root
    while len(rows) > _LANES and nodes[last].column >= 0:
        last = nodes[last].right
    fetch(nodes, root, last, len(rows))
    # Many rows step down in turn, so that the processor overlaps their memory reads. Each of those
    # that are still on their way is its place in `rows` and its node, in one word.
    moving = np.empty(_LANES, np.uint64)
    for start in range(0, len(rows), _LANES):
        count = min(_LANES, len(rows) - start)
        for lane in range(count):
            moving[lane] = (start + lane) << 32 | root
        while count:
            kept = 0
            for lane in range(count):
                place, at = moving[lane] >> np.uint64(32), moving[lane] & np.uint64(2**32 - 1)
                node = nodes[at]
                x = Z[np.uint64(rows[place]), np.uint64(max(node.column, 0))]
                reached[place] = at
                below = np.uint64(child(node, goes_left(node, levels, x)))
                moving[np.uint64(kept)] = moving[lane] - at + below
                kept += node.column >= 0
            count = kept


@kernel
def _add_leaves(
    nodes: np.ndarray,
    levels: np.ndarray,
    roots: np.ndarray,
    value: np.ndarray,
    outputs: np.ndarray,
    Z: np.ndarray,
    mask: np.ndarray,
    total: np.ndarray,
) -> None:
    rows = np.empty(len(Z), np.int64)
    reached = np.empty(len(Z), np.int64)
    for tree in range(len(outputs)):
        count = np.int64(0)
        for row in range(len(Z)):
            rows[count] = row
            count += len(mask) == 0 or mask[tree, row]
        fetch(value, roots[tree], roots[tree + 1], count)
        find_leaves(nodes, levels, roots[tree], Z, rows[:count], reached)
        for c in range(value.shape[1]):
            for lane in range(count):
                total[rows[lane], outputs[tree] + c] += value[reached[lane], c]


def mask_of(out_of_bag: np.ndarray | None, rows: slice) -> np.ndarray:
    """These rows of the mask as kernels take it, where an empty one lets every tree count."""
    if out_of_bag is None:
        return np.empty((0, 0), dtype=bool)
    return np.require(out_of_bag[:, rows], bool, ["C", "W"])


def _predict_rows(
    trees: TreeEnsemble, X: np.ndarray, out_of_bag: np.ndarray | None, rows: slice
) -> np.ndarray:
    Z, mask = trees.inputs(X[rows]), mask_of(out_of_bag, rows)
    total = np.zeros((len(Z), len(trees.base)))
    _add_leaves(trees.nodes, trees.levels, trees.roots, trees.value, trees.outputs, Z, mask, total)
    if out_of_bag is None:
        return trees.base + (total / len(trees) if trees.averaged else total)
    with np.errstate(invalid="ignore"):
        return trees.base + total / mask.sum(axis=0)[:, None]
