"""The spike at t = 1 of a kernel whose Taylor coefficients are all 0 or more.

Such a kernel and all its derivatives are largest at t = 1. So it has no narrow feature inside
(-1, 1), and none at -1 that is narrower than the one at 1.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from flint import arb

from spectral.arrays import Array
from spectral.kernels.base import Kernel
from spectral.numerics.arithmetic import precision

_RATIO = 4
"""Each piece of the angle's range is this many times as far from the spike as the last."""
_BROAD = 2
"""A spike that is wider than _RATIO^-_BROAD radians needs no pieces of its own."""
_LEVELS = (12, 48, 192, 768)
"""How many angles are probed. The next count is tried if the spike is narrower than all."""


class Spiked(Kernel):
    """A kernel with no negative Taylor coefficient, which may be narrow at t = 1."""

    def splits(self) -> list[arb]:
        return list(self._splits)

    @cached_property
    def _splits(self) -> list[arb]:
        if self.hints.numerical or self.hints.sampled:
            return _spike_splits(lambda balls: self(balls.astype(float)), in_floats=True)
        return _spike_splits(self.on_balls)


def _spike_splits(evaluate: Callable[[Array], Array], *, in_floats: bool = False) -> list[arb]:
    """Give cosines that close in on t = 1 geometrically, down to the spike's half width.

    `evaluate` gives the kernel on an array of balls. If it works in float64, it cannot see a
    spike narrower than 1e-7 radians.
    """
    for levels in _LEVELS[:1] if in_floats else _LEVELS:
        with precision(128 + 4 * levels):
            cosines = [(arb(_RATIO) ** -level).cos().mid() for level in range(1, levels + 1)]
            peak, base, *values = evaluate(np.array([arb(1), arb(0), *cosines]))
            half_height = arb((peak + base) / 2).mid()
            outside = sum(arb(value).mid() < half_height for value in values)
        if outside < levels:
            break
    return cosines[: outside + 1] if outside >= _BROAD else []
