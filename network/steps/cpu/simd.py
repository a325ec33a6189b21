"""Vectors for Numba, sized so that the loops' sums stay in this processor's registers.

Offsets count elements from the start of a C-contiguous array, whatever its shape. The last few
intrinsics let threads wait for each other.
"""

import os
from collections.abc import Callable, Sequence

from llvmlite import ir
from llvmlite.binding import get_host_cpu_features
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.typing import Signature
from numba.extending import intrinsic, models, register_model

from network.models.layout import LINE_BYTES, PANEL_REGISTERS

_INDEX = ir.IntType(32)
_REGISTER_BYTES = LINE_BYTES if get_host_cpu_features().get("avx512f") else LINE_BYTES // 2
"""AVX2's registers hold half a cache line, and so does a pair of ARM's."""

type _Values = Sequence[ir.Value]
type _Intrinsic = tuple[Signature, Callable[..., ir.Value]]
"""An intrinsic gets its arguments' types. It gives its signature, and a function that emits it."""


class Vector(types.Type):
    """As many floats as fill some registers."""

    def __init__(self, dtype: types.Float, registers: int) -> None:
        self.dtype, self.lanes = dtype, 8 * _REGISTER_BYTES * registers // dtype.bitwidth
        super().__init__(name=f"Vector({dtype}, {registers})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _address(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: _Values
) -> ir.Value:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), values[2].type.as_pointer())


def _call(
    builder: ir.IRBuilder, name: str, vector: Vector, result: ir.Type, arguments: _Values
) -> ir.Value:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    full_name = f"llvm.{name}.v{vector.lanes}f{vector.dtype.bitwidth}"
    function = cgutils.get_or_insert_function(builder.module, signature, full_name)
    return builder.call(function, arguments, fastmath=("reassoc",) if "reduce" in name else ())


def _zeros(array: types.Array, registers: int) -> _Intrinsic:
    vector = Vector(array.dtype, registers)
    return vector(array), lambda context, *_: ir.Constant(context.get_value_type(vector), None)


@intrinsic
def zero_register(_: object, array: types.Array) -> _Intrinsic:
    """Give one register of zeros of the array's type."""
    return _zeros(array, 1)


@intrinsic
def zero_panel(_: object, array: types.Array) -> _Intrinsic:
    """Give one panel of zeros of the array's type."""
    return _zeros(array, PANEL_REGISTERS)


@intrinsic
def lanes(_: object, like: Vector) -> _Intrinsic:
    """Count a vector's elements."""
    return types.intp(like), lambda context, *_: context.get_constant(types.intp, like.lanes)


@intrinsic
def load(_: object, array: types.Array, offset: types.Integer, like: Vector) -> _Intrinsic:
    """Read a vector as long as `like`."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: _Values
    ) -> ir.Value:
        return builder.load(_address(context, builder, signature, values), align=4)

    return like(array, types.intp, like), generate


@intrinsic
def store(_: object, array: types.Array, offset: types.Integer, vector: Vector) -> _Intrinsic:
    """Write a vector."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: _Values
    ) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return types.void(array, types.intp, vector), generate


@intrinsic
def prefetch(_: object, array: types.Array, offset: types.Integer) -> _Intrinsic:
    """Ask for a cache line that will soon be read. An address outside the array does no harm."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: _Values
    ) -> None:
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, [values[1]]), ir.IntType(8).as_pointer())
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INDEX, _INDEX, _INDEX])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        # The three flags ask for a read, into the second-level cache, of data.
        builder.call(function, [address, _INDEX(0), _INDEX(2), _INDEX(1)])

    return types.void(array, types.intp), generate


@intrinsic
def splat(_: object, number: types.Number, like: Vector) -> _Intrinsic:
    """Fill a vector as long as `like` with one number."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, _: object, values: _Values
    ) -> ir.Value:
        first = builder.insert_element(values[1], values[0], _INDEX(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, like.lanes)(None))

    return like(like.dtype, like), generate


@intrinsic
def fma(_: object, a: Vector, b: Vector, c: Vector) -> _Intrinsic:
    """Return a·b + c."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, _: object, values: _Values
    ) -> ir.Value:
        return _call(builder, "fmuladd", a, values[0].type, values)

    return a(a, b, c), generate


@intrinsic
def total(_: object, vector: Vector) -> _Intrinsic:
    """Add up the lanes."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, _: object, values: _Values
    ) -> ir.Value:
        zero = context.get_constant(vector.dtype, -0.0)
        return _call(builder, "vector.reduce.fadd", vector, zero.type, [zero, values[0]])

    return vector.dtype(vector), generate


@intrinsic
def atomic_increment(_: object, counter: types.Array) -> _Intrinsic:
    """Add 1 to an array's first entry, with no other thread in between. Give what it was."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: _Values
    ) -> ir.Value:
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        return builder.atomic_rmw("add", data, context.get_constant(counter.dtype, 1), "acq_rel")

    return counter.dtype(counter), generate


@intrinsic
def atomic_read(_: object, counter: types.Array) -> _Intrinsic:
    """Read an array's first entry, and see all that its last writer had written before."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: _Values
    ) -> ir.Value:
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        return builder.load_atomic(data, "acquire", counter.dtype.bitwidth // 8)

    return counter.dtype(counter), generate


@intrinsic
def yield_core(_: object) -> _Intrinsic:
    """Let another thread run, if one is waiting for this core."""

    def generate(context: BaseContext, builder: ir.IRBuilder, *_: object) -> None:
        name = "SwitchToThread" if os.name == "nt" else "sched_yield"
        kind = ir.FunctionType(_INDEX, [])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [])

    return types.void(), generate
