"""A row of float32 lanes as one value inside kernels, and a few single instructions that numba has no name for.

numba's loop vectoriser gives up on rows this short. These are LLVM's portable vector operations, so a CPU without wide
registers gets the same arithmetic in narrower pieces. A kernel learns the width from the type of a `Width` argument,
and is compiled once for each width that it meets.
"""

import math
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

from aftertaste.model.kernels.arrays import Floats

Width = tuple[int, ...]

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_FLAGS = ("contract", "reassoc", "nsz")
_LINE = 64


def width_of(table: Floats) -> Width:
    return (0,) * int(table.shape[-1])


def padded(lanes: int) -> int:
    return -(-lanes // 8) * 8


def aligned(*shape: int) -> Floats:
    """Zeros that start on a cache line, so that fetching a row touches as few lines as it can."""
    size = math.prod(shape)
    spare = np.zeros(size + _LINE // 4, np.float32)
    skip = -spare.ctypes.data % _LINE // 4
    return spare[skip : skip + size].reshape(shape)


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"Lanes({count})")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(_FLOAT, lanes.count))


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any, count: int) -> Any:
    if isinstance(kind, _Lanes):
        return value
    blank = ir.Constant(ir.VectorType(_FLOAT, count), None)
    first = builder.insert_element(blank, context.cast(builder, value, kind, types.float32), _INT(0))
    return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(_INT, count), None))


def _row_pointer(context: Any, builder: Any, kinds: Any, values: Any, count: int) -> Any:
    data = context.make_array(kinds[0])(context, builder, values[0]).data
    rows = builder.bitcast(data, ir.ArrayType(_FLOAT, count).as_pointer())
    row = builder.gep(rows, [context.cast(builder, values[1], kinds[1], types.intp)])
    return builder.bitcast(row, ir.VectorType(_FLOAT, count).as_pointer())


def _reduction(name: str, *start: Any) -> Callable[..., Any]:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(_FLOAT, [value.type for value in (*start, *values)])
        full_name = f"llvm.vector.reduce.{name}.v{values[0].type.count}f32"
        function = cgutils.get_or_insert_function(builder.module, kind, full_name)
        return builder.call(function, [*start, *values], fastmath=_FLAGS)

    return emit


def _shuffle(sources: list[int]) -> Callable[..., Any]:
    """A source beyond the last lane is 0."""
    mask = ir.Constant(ir.VectorType(_INT, len(sources)), sources)
    return lambda _, builder, __, values: builder.shuffle_vector(values[0], ir.Constant(values[0].type, None), mask)


def _is_table(kind: Any) -> bool:
    return isinstance(kind, types.Array) and kind.dtype == types.float32 and kind.layout == "C"


def _define(operation: Callable[..., Any], instruction: str) -> None:
    @infer_global(operation)
    class Typing(AbstractTemplate):  # type: ignore[misc]
        def generic(self, kinds: Any, _: Any) -> Any:
            if len(kinds) == 2 and isinstance(kinds[0], _Lanes) and isinstance(kinds[1], _Lanes | types.Number):
                return kinds[0](*kinds)
            return None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        right = _as_lanes(context, builder, values[1], signature.args[1], signature.return_type.count)
        return getattr(builder, instruction)(values[0], right, flags=_FLAGS)

    for right in (_Lanes, types.Number):
        lower_builtin(operation, _Lanes, right)(emit)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


class Lanes(Protocol):
    """What a kernel may do with a row: arithmetic, with another row or a number on the right."""

    def __add__(self, other: Any) -> Lanes: ...
    def __sub__(self, other: Any) -> Lanes: ...
    def __mul__(self, other: Any) -> Lanes: ...
    def __truediv__(self, other: Any) -> Lanes: ...


if TYPE_CHECKING:

    def load(table: Floats, row: Any, width: Width) -> Lanes: ...
    def store(table: Floats, row: Any, value: Lanes) -> None: ...
    def zeros(width: Width) -> Lanes: ...
    def total(value: Lanes) -> np.float32: ...
    def least(value: Lanes) -> np.float32: ...
    def from_below(value: Lanes) -> Lanes: ...
    def from_above(value: Lanes) -> Lanes: ...
    def lane(value: Lanes, index: int) -> np.float32: ...
    def with_lane(value: Lanes, index: int, number: Any) -> Lanes: ...
    def prefetch(array: Any, element: Any) -> None: ...
    def smaller(a: float, b: float) -> float: ...
    def top_bit(number: Any) -> int: ...

else:

    @intrinsic
    def load(_: Any, table: Any, row: Any, width: Any) -> Any:
        """Row `row` of a C-ordered array read as rows of `width`, whatever its shape. No bounds are checked."""

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.load(_row_pointer(context, builder, signature.args, values, len(width)), align=4)

        return (_Lanes(len(width))(table, row, width), emit) if _is_table(table) else None

    @intrinsic
    def store(_: Any, table: Any, row: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            builder.store(values[2], _row_pointer(context, builder, signature.args, values, value.count), align=4)

        return (types.none(table, row, value), emit) if _is_table(table) else None

    @intrinsic
    def zeros(_: Any, width: Any) -> Any:
        return _Lanes(len(width))(width), lambda *_: ir.Constant(ir.VectorType(_FLOAT, len(width)), None)

    @intrinsic
    def total(_: Any, value: Any) -> Any:
        return types.float32(value), _reduction("fadd", _FLOAT(0))

    @intrinsic
    def least(_: Any, value: Any) -> Any:
        return types.float32(value), _reduction("fmin")

    @intrinsic
    def from_below(_: Any, value: Any) -> Any:
        """Each lane takes the value of the one before it, and the first takes 0."""
        return value(value), _shuffle([value.count, *range(value.count - 1)])

    @intrinsic
    def from_above(_: Any, value: Any) -> Any:
        return value(value), _shuffle([*range(1, value.count + 1)])

    @intrinsic
    def lane(_: Any, value: Any, index: Any) -> Any:
        return types.float32(value, types.intp), lambda _, builder, __, values: builder.extract_element(*values)

    @intrinsic
    def with_lane(_: Any, value: Any, index: Any, number: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            # A select stays in registers when the index is not a constant; an insert goes through memory.
            positions = ir.Constant(ir.VectorType(_FLOAT, value.count), [float(n) for n in range(value.count)])
            chosen = builder.fcmp_ordered(
                "==", positions, _as_lanes(context, builder, values[1], types.intp, value.count)
            )
            return builder.select(chosen, _as_lanes(context, builder, values[2], number, value.count), values[0])

        return value(value, types.intp, number), emit

    @intrinsic
    def prefetch(_: Any, array: Any, element: Any) -> Any:
        """Start fetching one element of the flattened array into the cache."""

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            data = context.make_array(array)(context, builder, values[0]).data
            address = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t)
            kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
            fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
            builder.call(fetch, [address, _INT(0), _INT(3), _INT(1)])

        return types.none(array, types.intp), emit

    @intrinsic
    def smaller(_: Any, a: Any, b: Any) -> Any:
        """`min` without a branch."""

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.select(builder.fcmp_ordered("<", *values), *values)

        return types.float64(types.float64, types.float64), emit

    @intrinsic
    def top_bit(_: Any, number: Any) -> Any:
        """floor(log2(number)), for a positive number."""

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.sub(values[0].type(63), builder.ctlz(values[0], cgutils.false_bit))

        return types.int64(types.int64), emit
