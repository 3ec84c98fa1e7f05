"""The node record and the one split rule, which every tree kernel inlines."""

from typing import Any

import numba
import numpy as np

#: For small helpers that allocate nothing: counting references would cost more than they do.
INLINED: dict[str, Any] = {"nogil": True, "forceinline": True, "_nrt": False}

#: A leaf has `column` -1 and is its own child, so that a walk may step past it safely.
#: A category split has `levels_at` >= 0: its part of the ensemble's `levels` table starts there
#: and says for each code whether it goes left. `threshold` is then the position of the part's
#: last entry, which serves every code outside the table.
NODE = np.dtype(
    [
        ("threshold", np.float64),
        ("column", np.int32),
        ("feature", np.int32),
        ("left", np.int32),
        ("right", np.int32),
        ("levels_at", np.int32),
        ("missing_left", np.bool_),
    ],
    align=True,
)


@numba.njit(**INLINED)
def goes_left(node: Any, levels: np.ndarray, x: float) -> bool:
    """The one split rule, for numbers, levels and gaps."""
    if node.levels_at >= 0 and x == x:
        code = x if 0 <= x < node.threshold else node.threshold
        return levels[node.levels_at + int(code)]
    return (x <= node.threshold) | ((x != x) & node.missing_left)


@numba.njit(**INLINED)
def child(node: Any, left: bool) -> int:
    """The position of a node's left or right child."""
    # Arithmetic rather than a branch, which would be mispredicted half the time.
    return node.right + (node.left - node.right) * left
