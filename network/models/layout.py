"""How weights lie in memory, so that the compiled steps can work on whole cache lines."""

import math

import numpy as np
from numpy.typing import DTypeLike

from spectral.arrays import Array

LINE_BYTES = 64
PANEL_REGISTERS = 8
"""A panel has enough sums in flight to hide latency. A register is at most a line long."""

_FLOATS_PER_LINE = LINE_BYTES // np.dtype(np.float32).itemsize
"""A row of whole float32 lines is a row of whole float64 lines too."""


def padded_width(width: int, batch: int) -> int:
    """Give the length in memory of a row of weights, for steps on this many samples."""
    # One sample is worked through a line at a time, and a mini-batch two panels at a time.
    lines_at_once = 1 if batch == 1 else 2 * PANEL_REGISTERS
    lines = lines_at_once * math.ceil(width / (lines_at_once * _FLOATS_PER_LINE))
    # Long rows of an even number of lines would crowd into a few of the cache's sets.
    if lines > PANEL_REGISTERS and lines % 2 == 0:
        lines += 1
    return lines * _FLOATS_PER_LINE


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Allocate an array that starts on a cache line, with a panel to spare after its end."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + (1 + PANEL_REGISTERS) * LINE_BYTES, dtype=np.uint8)
    start = -raw.ctypes.data % LINE_BYTES
    return raw[start : start + size].view(dtype).reshape(shape)
