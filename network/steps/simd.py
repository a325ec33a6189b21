"""Vectors of whole cache lines for Numba. LLVM maps them onto whatever registers exist.

Offsets count elements from the start of a C-contiguous array, whatever its shape.
"""

from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from spectral.runtime.sources import source_digest

LINE_BYTES = 64
PANEL_LINES = 8
"""A panel of this many lines fits in registers, with enough sums in flight to hide latency."""


def compiled(function: Any, **options: Any) -> Any:
    """Compile a function that allocates nothing, and so needs no reference counting."""
    options |= {"nogil": True, "error_model": "numpy", "_nrt": False}
    # Numba notices a change only in the function's own file, and not in the files that it calls.
    # It names the cache after the function, so this name changes with any file of the package.
    function.__qualname__ += "_" + source_digest("network")
    try:
        return njit(function, cache=True, **options)
    except RuntimeError:  # Neither the install folder nor the user's cache can be written.
        return njit(function, **options)


compiled_sums = partial(compiled, fastmath={"reassoc", "contract"})
inlined = njit(inline="always", error_model="numpy")
_INDEX = ir.IntType(32)


@compiled_sums
def dot(left: Any, right: Any) -> float:
    """Multiply over the length of `right`, and add up in float64."""
    product = 0.0
    for index in range(len(right)):
        product += np.float64(left[index]) * right[index]
    return product


class Vector(types.Type):
    """As many floats as fill some cache lines."""

    def __init__(self, dtype: Any, lines: int) -> None:
        self.dtype, self.lanes = dtype, 8 * LINE_BYTES * lines // dtype.bitwidth
        super().__init__(name=f"Vector({dtype}, {lines})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), values[2].type.as_pointer())


def _call(builder: Any, name: str, vector: Vector, result: Any, arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    full_name = f"llvm.{name}.v{vector.lanes}f{vector.dtype.bitwidth}"
    function = cgutils.get_or_insert_function(builder.module, signature, full_name)
    return builder.call(function, arguments, fastmath=("reassoc",) if "reduce" in name else ())


def _zeros(array: Any, lines: int) -> Any:
    vector = Vector(array.dtype, lines)
    return vector(array), lambda context, *_: ir.Constant(context.get_value_type(vector), None)


@intrinsic
def zero_line(_: Any, array: Any) -> Any:
    """Give one line of zeros of the array's type."""
    return _zeros(array, 1)


@intrinsic
def zero_panel(_: Any, array: Any) -> Any:
    """Give one panel of zeros of the array's type."""
    return _zeros(array, PANEL_LINES)


@intrinsic
def lanes(_: Any, like: Any) -> Any:
    """Count a vector's elements."""
    return types.intp(like), lambda context, *_: context.get_constant(types.intp, like.lanes)


@intrinsic
def load(_: Any, array: Any, offset: Any, like: Any) -> Any:
    """Read a vector as long as `like`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return like(array, types.intp, like), generate


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Write a vector."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return types.void(array, types.intp, vector), generate


@intrinsic
def splat(_: Any, number: Any, like: Any) -> Any:
    """Fill a vector as long as `like` with one number."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        first = builder.insert_element(values[1], values[0], _INDEX(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, like.lanes)(None))

    return like(like.dtype, like), generate


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """Return a·b + c."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return _call(builder, "fmuladd", a, values[0].type, values)

    return a(a, b, c), generate


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """Add up the lanes."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        zero = context.get_constant(vector.dtype, -0.0)
        return _call(builder, "vector.reduce.fadd", vector, zero.type, [zero, values[0]])

    return vector.dtype(vector), generate
