"""A 512-bit vector type for Numba. LLVM splits it up on processors with narrower registers.

Offsets count elements from the start of a C-contiguous array, whatever its shape.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model


class Vector(types.Type):
    """As many floats as fill 64 bytes."""

    def __init__(self, dtype: Any) -> None:
        self.dtype, self.lanes = dtype, 512 // dtype.bitwidth
        super().__init__(name=f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    vector = context.get_value_type(Vector(array_type.dtype))
    return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())


def _call(builder: Any, name: str, vector: Vector, result: Any, arguments: list[Any]) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    full_name = f"llvm.{name}.v{vector.lanes}f{vector.dtype.bitwidth}"
    function = cgutils.get_or_insert_function(builder.module, signature, full_name)
    return builder.call(function, arguments, fastmath=("reassoc",) if "reduce" in name else ())


@intrinsic
def lanes(_: Any, array: Any) -> Any:
    """Count the array's elements in one vector."""

    def generate(context: Any, *_: Any) -> Any:
        return context.get_constant(types.intp, Vector(array.dtype).lanes)

    return types.intp(array), generate


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """Read one vector."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=4)

    return Vector(array.dtype)(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Write one vector."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=4)

    return types.void(array, types.intp, vector), generate


@intrinsic
def splat(_: Any, array: Any, number: Any) -> Any:
    """Fill a vector of the array's type with one number."""
    vector = Vector(array.dtype)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        empty = ir.Constant(context.get_value_type(vector), None)
        first = builder.insert_element(empty, values[1], ir.IntType(32)(0))
        zeros = ir.Constant(ir.VectorType(ir.IntType(32), vector.lanes), None)
        return builder.shuffle_vector(first, empty, zeros)

    return vector(array, array.dtype), generate


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """Return a·b + c."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return _call(builder, "fmuladd", a, values[0].type, list(values))

    return a(a, b, c), generate


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """Add up the lanes."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        zero = context.get_constant(vector.dtype, -0.0)
        return _call(builder, "vector.reduce.fadd", vector, zero.type, [zero, values[0]])

    return vector.dtype(vector), generate
