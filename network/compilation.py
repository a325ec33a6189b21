"""How the package compiles its loops with Numba."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numba import njit

from spectral.arrays import Array
from spectral.runtime.sources import source_digest


def compiled[**Arguments, Result](
    function: Callable[Arguments, Result], **options: object
) -> Callable[Arguments, Result]:
    """Compile a function that allocates nothing, and so needs no reference counting."""
    # A call passes every field of every array, which in a narrow network costs as much as the work.
    options |= {"nogil": True, "error_model": "numpy", "_nrt": False, "forceinline": True}
    # Numba notices a change only in the function's own file, and not in the files that it calls.
    # It names the cache after the function, so this name changes with any file of the package.
    function.__qualname__ += "_" + source_digest("network")
    try:
        return njit(function, cache=True, **options)
    except RuntimeError:  # Neither the install folder nor the user's cache can be written.
        return njit(function, **options)


compiled_sums = partial(compiled, fastmath={"reassoc", "contract"})
"""The same, but sums may be reordered, so that they use vector instructions."""
inlined = njit(inline="always", error_model="numpy")
"""Compile a small function into each of its callers."""


@compiled_sums
def dot(left: Array, right: Array) -> float:
    """Multiply over the length of `right`, and add up in float64."""
    product = 0.0
    for index in range(len(right)):
        product += np.float64(left[index]) * right[index]
    return product
