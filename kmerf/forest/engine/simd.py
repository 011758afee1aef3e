"""A SIMD vector type for numba.

The engine's loops are too short for the auto-vectorizer, so they use explicit vectors. These are
LLVM's generic vectors, which it maps to AVX-512, AVX2 or NEON. Arithmetic and comparisons are
lane-wise; a scalar right operand is broadcast.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from llvmlite.ir import IRBuilder, Value
from numba import types
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

# A value of type `SimdVector`. It exists only in compiled code, so it has no Python class.
type Vector = Any
type _Args = tuple[Value, ...]


class SimdVector(types.Type):
    """The numba type of `width` values of `dtype` held in a register."""

    def __init__(self, dtype: types.Type, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(name=f"SimdVector({dtype}, {width})")


@register_model(SimdVector)
class _SimdVectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: SimdVector) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.width))


def _shuffle_lanes(builder: IRBuilder, vector: Value, order: list[int]) -> Value:
    indices = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
    return builder.shuffle_vector(vector, vector, indices)


def _as_vector(
    context: BaseContext,
    builder: IRBuilder,
    value: Value,
    value_type: types.Type,
    lanes: SimdVector,
) -> Value:
    if isinstance(value_type, SimdVector):
        return value
    scalar = context.cast(builder, value, value_type, lanes.dtype)
    empty = ir.Constant(context.get_value_type(lanes), ir.Undefined)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return _shuffle_lanes(builder, first, [0] * lanes.width)


def _compute_address(
    context: BaseContext, builder: IRBuilder, signature: Signature, args: _Args, lanes: SimdVector
) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    offset = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [offset]), context.get_value_type(lanes).as_pointer())


def _define_operator(
    operation: Any, on_integers: Any, on_floats: Any, is_comparison: bool = False
) -> None:
    @type_callable(operation)
    def type_operation(context: Context) -> Callable[..., Any]:
        def infer_type(left: types.Type, right: types.Type) -> SimdVector | None:
            if isinstance(left, SimdVector) and (right == left or isinstance(right, types.Number)):
                return SimdVector(types.boolean, left.width) if is_comparison else left
            return None

        return infer_type

    @lower_builtin(operation, SimdVector, SimdVector)
    @lower_builtin(operation, SimdVector, types.Number)
    def lower_operation(
        context: BaseContext, builder: IRBuilder, signature: Signature, args: _Args
    ) -> Value:
        lanes = signature.args[0]
        right = _as_vector(context, builder, args[1], signature.args[1], lanes)
        emit = on_floats if isinstance(lanes.dtype, types.Float) else on_integers
        return emit(builder, args[0], right)


def _define_comparison(operation: Any, symbol: str) -> None:
    _define_operator(
        operation,
        lambda builder, left, right: builder.icmp_signed(symbol, left, right),
        lambda builder, left, right: builder.fcmp_ordered(symbol, left, right),
        is_comparison=True,
    )


def _select_extreme(symbol: str, builder: IRBuilder, left: Value, right: Value) -> Value:
    is_integer = isinstance(left.type.element, ir.IntType)
    compare = builder.icmp_signed if is_integer else builder.fcmp_ordered
    return builder.select(compare(symbol, left, right), left, right)


_define_operator(operator.add, IRBuilder.add, IRBuilder.fadd)
_define_operator(operator.sub, IRBuilder.sub, IRBuilder.fsub)
_define_operator(operator.mul, IRBuilder.mul, IRBuilder.fmul)
_define_operator(operator.truediv, None, IRBuilder.fdiv)
_define_operator(operator.and_, IRBuilder.and_, None)
_define_comparison(operator.eq, "==")
_define_comparison(operator.lt, "<")
_define_comparison(operator.le, "<=")
_define_comparison(operator.gt, ">")
_define_comparison(operator.ge, ">=")


@intrinsic(prefer_literal=True)
def broadcast_scalar(_: Context, value: types.Number, width: types.IntegerLiteral) -> Any:
    """Return a vector with `value` in each of `width` lanes."""
    lanes = SimdVector(types.unliteral(value), width.literal_value)

    def emit(context: BaseContext, builder: IRBuilder, signature: Signature, args: _Args) -> Value:
        return _as_vector(context, builder, args[0], value, lanes)

    return lanes(value, width), emit


@intrinsic(prefer_literal=True)
def load_vector(
    _: Context, array: types.Array, offset: types.Integer, width: types.IntegerLiteral
) -> Any:
    """Read ``array.flat[offset : offset + width]`` of a C-ordered array."""
    lanes = SimdVector(array.dtype, width.literal_value)

    def emit(context: BaseContext, builder: IRBuilder, signature: Signature, args: _Args) -> Value:
        return builder.load(_compute_address(context, builder, signature, args, lanes), align=1)

    return lanes(array, offset, width), emit


@intrinsic
def store_vector(_: Context, array: types.Array, offset: types.Integer, lanes: SimdVector) -> Any:
    """Write `lanes` to ``array.flat`` from `offset` on."""

    def emit(context: BaseContext, builder: IRBuilder, signature: Signature, args: _Args) -> Value:
        builder.store(args[2], _compute_address(context, builder, signature, args, lanes), align=1)

    return (types.void(array, offset, lanes), emit) if array.dtype == lanes.dtype else None


@intrinsic
def select_lanes(_: Context, mask: SimdVector, lanes: SimdVector, otherwise: types.Type) -> Any:
    """Return `lanes` where `mask` is true, and `otherwise` elsewhere."""

    def emit(context: BaseContext, builder: IRBuilder, signature: Signature, args: _Args) -> Value:
        other = _as_vector(context, builder, args[2], otherwise, lanes)
        return builder.select(args[0], args[1], other)

    return lanes(mask, lanes, otherwise), emit


@intrinsic
def to_float(_: Context, lanes: SimdVector) -> Any:
    """Convert signed integers to floats of the same size."""
    floats = SimdVector(types.float32 if lanes.dtype.bitwidth == 32 else types.float64, lanes.width)

    def emit(context: BaseContext, builder: IRBuilder, signature: Signature, args: _Args) -> Value:
        return builder.sitofp(args[0], context.get_value_type(floats))

    return floats(lanes), emit


@intrinsic
def to_integer(_: Context, lanes: SimdVector) -> Any:
    """Truncate floats to 64-bit integers."""
    integers = SimdVector(types.int64, lanes.width)

    def emit(context: BaseContext, builder: IRBuilder, signature: Signature, args: _Args) -> Value:
        return builder.fptosi(args[0], context.get_value_type(integers))

    return integers(lanes), emit


@intrinsic(prefer_literal=True)
def make_lane_indices(_: Context, width: types.IntegerLiteral) -> Any:
    """Return the vector ``range(width)``."""
    lanes = SimdVector(types.int64, width.literal_value)

    def emit(context: BaseContext, builder: IRBuilder, signature: Signature, args: _Args) -> Value:
        return ir.Constant(context.get_value_type(lanes), list(range(lanes.width)))

    return lanes(width), emit


@intrinsic
def extract_lane(_: Context, lanes: SimdVector, index: types.Integer) -> Any:
    """Return the value of the lane at `index`."""

    def emit(context: BaseContext, builder: IRBuilder, signature: Signature, args: _Args) -> Value:
        return builder.extract_element(args[0], args[1])

    return lanes.dtype(lanes, index), emit


def _define_reduction(combine: Any) -> Any:
    def reduce(_: Context, lanes: SimdVector) -> Any:
        def emit(
            context: BaseContext, builder: IRBuilder, signature: Signature, args: _Args
        ) -> Value:
            vector, half = args[0], lanes.width // 2
            while half:
                low = _shuffle_lanes(builder, vector, list(range(half)))
                high = _shuffle_lanes(builder, vector, list(range(half, 2 * half)))
                vector, half = combine(builder, low, high), half // 2
            return builder.extract_element(vector, ir.IntType(32)(0))

        return lanes.dtype(lanes), emit

    return intrinsic(reduce)


reduce_sum = _define_reduction(IRBuilder.fadd)
reduce_max = _define_reduction(partial(_select_extreme, ">"))


def _define_extreme(symbol: str) -> Any:
    def select(_: Context, left: SimdVector, right: SimdVector) -> Any:
        return left(left, right), lambda _, builder, __, args: _select_extreme(
            symbol, builder, *args
        )

    return intrinsic(select)


maximize_lanes, minimize_lanes = _define_extreme(">"), _define_extreme("<")


@intrinsic
def pack_mask(_: Context, mask: SimdVector) -> Any:
    """Pack a mask into an integer, lane 0 lowest."""

    def emit(context: BaseContext, builder: IRBuilder, signature: Signature, args: _Args) -> Value:
        return builder.zext(builder.bitcast(args[0], ir.IntType(mask.width)), ir.IntType(64))

    return types.int64(mask), emit


@intrinsic
def count_bits(_: Context, word: types.Integer) -> Any:
    """Count the set bits of a 64-bit integer."""
    return types.int64(word), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def count_trailing_zeros(_: Context, word: types.Integer) -> Any:
    """Return the index of the lowest set bit of a 64-bit integer, or 64."""

    def emit(context: BaseContext, builder: IRBuilder, signature: Signature, args: _Args) -> Value:
        return builder.cttz(args[0], ir.IntType(1)(0))

    return types.int64(word), emit
