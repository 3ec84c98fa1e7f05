"""The node record and the one split rule, which every tree kernel inlines."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

#: For small helpers that allocate nothing: counting references would cost more than they do.
INLINED: dict[str, Any] = {"nogil": True, "forceinline": True, "_nrt": False}


def inlined(function: Any = None, **flags: Any) -> Any:
    """The decorator for a small helper that only kernels call. Python must not call it."""
    flags |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
    decorate = numba.njit(**INLINED, **flags)
    return decorate if function is None else decorate(function)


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


@inlined
def number_goes_left(x: float, threshold: float, missing_left: bool) -> bool:
    """`goes_left` at a split with no levels. It has no branch, so a loop can be vectorised."""
    return (x <= threshold) | ((x != x) & missing_left)


@numba.njit(**INLINED)
def goes_left(node: Any, levels: np.ndarray, x: float) -> bool:
    """The one split rule, for numbers, levels and gaps."""
    if node.levels_at >= 0 and x == x:
        code = x if 0 <= x < node.threshold else node.threshold
        return levels[node.levels_at + int(code)]
    return number_goes_left(x, node.threshold, node.missing_left)


@numba.njit(**INLINED)
def child(node: Any, left: bool) -> int:
    """The position of a node's left or right child."""
    # Arithmetic rather than a branch, which would be mispredicted half the time.
    return node.right + (node.left - node.right) * left


def _population(_typing: Any, word: Any) -> Any:
    return numba.int64(word), lambda _c, builder, _s, arguments: builder.ctpop(arguments[0])


_ones: Any = intrinsic(_population)


@inlined
def count_bits(word: int) -> int:
    """How many bits of a 64-bit word are set."""
    return _ones(word)


def _prefetch(_typing: Any, array: Any, position: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        start = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(start, arguments[1:]), ir.IntType(8).as_pointer())
        # To be read, into the nearest cache, as data.
        values = [address, *map(ir.IntType(32), (0, 3, 1))]
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind), values
        )
        return context.get_dummy_value()

    return numba.void(array, numba.uint64), emit


_start_fetching: Any = intrinsic(_prefetch)


@inlined
def fetch(array: np.ndarray, start: int, stop: int, n_walks: int) -> None:
    """Bring one tree's part of an array by node into the cache, if so many walks will repay it.

    A large forest fits no cache, and memory gives a whole tree sooner than a tenth of it piecemeal.
    """
    if 100 * n_walks > stop - start:
        width = array.strides[0] // array.itemsize
        for at in range(start * width, stop * width, 64 // array.itemsize):
            _start_fetching(array, at)
