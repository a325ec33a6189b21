"""A deep network's kernel less its value at t = 0, which can dwarf all the rest.

A quadrature rule then needs nodes only for the digits of what is left.
"""

import math

import numpy as np
from flint import arb, ctx

from spectral.kernels.base import Kernel
from spectral.kernels.spikes import Spiked
from spectral.numerics.arithmetic import BALLS, Arithmetic, Floats, Value, precision
from spectral.numerics.cosine import Cosine

_PRECISIONS = (256, 1024, 4096, 16384)
_CLEAR_BITS = 128
"""A difference is believed if it lies this far above the rounding."""


def cancelled_bits(kernel: Kernel) -> int:
    """Count the leading bits that the kernel's values at t = 0 and t = 1/2 share."""
    for bits in _PRECISIONS:
        with precision(bits):
            base, other = BALLS.rounded(kernel.on_balls(np.array([arb(0), arb(0.5)])))
            shared = -float(abs(1 - base / other).log()) / math.log(2)
        if shared < bits - _CLEAR_BITS:
            return max(0, math.ceil(shared))
    return 0


class Centred(Spiked):
    """h(t) - h(0), for a kernel h whose Taylor coefficients are all 0 or more."""

    def __init__(self, whole: Kernel, extra_bits: int) -> None:
        self.whole, self.extra_bits = whole, extra_bits
        self.name, self.support, self.hints = whole.name, whole.support, whole.hints

    def evaluate(self, cosine: Cosine, ops: Arithmetic) -> Value:
        if isinstance(ops, Floats):
            with precision(128):
                return self.on_balls(np.array(list(map(arb, cosine.value)))).astype(float)
        with precision(ctx.prec + self.extra_bits):
            values = BALLS.rounded(self.whole.on_balls(np.append(arb(0), cosine.value)))
            return values[1:] - values[0]
