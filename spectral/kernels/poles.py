"""Places where a kernel is infinite. If it is still integrable, it has eigenvalues."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from flint import arb

from spectral.arrays import Array
from spectral.numerics.arithmetic import precision

LEAST_MARGIN = 0.05
"""An integrand that grows as distance^(margin - 1) is refused below this margin."""
_NEAR_BITS, _NEARER_BITS, _BITS = 400, 800, 4000


class Pole(NamedTuple):
    """A cosine near which the kernel grows as distance^-order. A logarithm has an order near 0."""

    place: float
    order: float

    def margin(self, dim: int) -> float:
        """Say by how much the integral over the angle converges, in powers of the distance."""
        return dim - 1 - 2 * self.order if abs(self.place) == 1 else 1 - self.order


def measure_poles(
    locate: Callable[[], list[arb]], evaluate: Callable[[Array], Array]
) -> list[Pole]:
    """Find each pole's order from the kernel's size at two tiny distances, on each side."""
    with precision(64):
        if not locate():
            return []
    poles = []
    with precision(_BITS):
        distances = np.array([arb(2) ** -_NEAR_BITS, arb(2) ** -_NEARER_BITS])
        for place in locate():
            sides = [side for side in (-1, 1) if abs(place + side * distances[0]) < 1]
            orders = [_order(*evaluate(place + side * distances)) for side in sides]
            poles.append(Pole(float(place), max(orders)))
    return poles


def _order(near: arb, nearer: arb) -> float:
    if nearer.mid() == 0:
        return 0.0
    log_growth = float(abs(nearer.mid() / near.mid()).log())
    if math.isnan(log_growth):
        return math.inf
    return max(0.0, log_growth / math.log(2) / (_NEARER_BITS - _NEAR_BITS))
