"""Eight numbers side by side, which a kernel can add, compare and keep in vector registers.

numba vectorises only simple loops over arrays, and so would pass through memory at every step.
The operators take two `Lanes` of one type. None of this can be called from Python.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types

LANES = 8
intrinsic: Any = extending.intrinsic


class Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@extending.register_model(Lanes)
class _AsVector(extending.models.PrimitiveModel):
    def __init__(self, models: Any, lanes: Lanes) -> None:
        one = models.lookup(lanes.dtype).get_value_type()
        super().__init__(models, lanes, ir.VectorType(one, LANES))


def _address(context: Any, builder: Any, array: Any, arguments: Any) -> Any:
    start = context.make_array(array)(context, builder, arguments[0]).data
    vector = context.get_value_type(Lanes(array.dtype))
    return builder.bitcast(builder.gep(start, [arguments[1]]), vector.as_pointer())


@intrinsic
def load(_typing: Any, array: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, arguments), align=1)

    return Lanes(array.dtype)(array, types.intp), emit


@intrinsic
def store(_typing: Any, array: Any, at: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, array, arguments), align=1)
        return context.get_dummy_value()

    return types.void(array, types.intp, Lanes(array.dtype)), emit


@intrinsic
def each(_typing: Any, number: Any) -> Any:
    """The number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = context.get_value_type(signature.return_type)(None)
        for lane in range(LANES):
            lanes = builder.insert_element(lanes, arguments[0], ir.IntType(32)(lane))
        return lanes

    return Lanes(number)(number), emit


@intrinsic
def in_lane(_typing: Any, lanes: Any, lane: Any) -> Any:
    signature = lanes.dtype(lanes, types.intp)
    return signature, lambda _c, builder, _s, given: builder.extract_element(*given)


@intrinsic
def where(_typing: Any, condition: Any, chosen: Any, other: Any) -> Any:
    return chosen(condition, chosen, chosen), lambda _c, builder, _s, given: builder.select(*given)


@intrinsic
def low_half(_typing: Any, words: Any) -> Any:
    """The signed number in each word's lower 32 bits, as a float32."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        halves = builder.trunc(arguments[0], ir.VectorType(ir.IntType(32), LANES))
        return builder.sitofp(halves, ir.VectorType(ir.FloatType(), LANES))

    return Lanes(types.float32)(words), emit


def _define(operation: Any, kind: Any, build: Callable[..., Any], gives: Any = None) -> None:
    @extending.type_callable(operation)
    def typing(_context: Any) -> Any:
        return lambda left, right: Lanes(gives or kind) if left == right == Lanes(kind) else None

    @extending.lower_builtin(operation, Lanes(kind), Lanes(kind))
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return build(builder, *arguments)


_IR = ir.IRBuilder
_define(operator.add, types.int64, _IR.add)
_define(operator.rshift, types.int64, _IR.ashr)
_define(operator.and_, types.int64, _IR.and_)
_define(operator.le, types.int64, lambda b, x, y: b.icmp_signed("<=", x, y), types.boolean)
_define(operator.sub, types.float32, _IR.fsub)
_define(operator.mul, types.float32, _IR.fmul)
_define(operator.truediv, types.float32, _IR.fdiv)
_define(operator.lt, types.float32, lambda b, x, y: b.fcmp_ordered("<", x, y), types.boolean)
_define(operator.and_, types.boolean, _IR.and_)
