"""Amounts by harmonic degree up to a cut, and what is known of the degrees beyond it.

Even and odd degrees are kept apart throughout, since they can fall at quite different rates.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spectral.arrays import Array

PARITIES = (0, 1)
"""Even and odd, as the remainder of a degree."""

NEGLIGIBLE = 1e-40
"""A share of the starting energy that predictions do not resolve. Its root is far below float64."""

_CLEAR_OF_ROUNDING = 100
"""A difference is trusted when it is this many times its rounding error."""
_EXTRAPOLATION_MARGIN = 4


class Rest(NamedTuple):
    """Bounds on the amount in one parity's degrees beyond the cut."""

    low: float
    high: float

    @property
    def middle(self) -> float:
        """The best single value."""
        return (self.low + self.high) / 2


NOTHING = Rest(0.0, 0.0)


@dataclass(frozen=True)
class Split:
    """A target's energy or a kernel's trace, shared out among the degrees."""

    values: Array
    """The amounts in degrees 0, 1, ... up to the cut."""
    rests: tuple[Rest, ...] = (NOTHING, NOTHING)
    """What lies beyond the cut, in even and in odd degrees."""


def rest_beyond(values: Array, total: float | None, rounding: float) -> Rest:
    """Bound what follows one parity's `values`, from their total where that is known.

    A rest that is lost in the total's rounding is bounded by the values' own decay instead.
    """
    left = math.inf if total is None else total - float(values.sum())
    if _CLEAR_OF_ROUNDING * rounding < left < math.inf:
        return Rest(left - rounding, left + rounding)
    block = len(values) // 4
    earlier, later = float(values[-2 * block : -block].sum()), float(values[-block:].sum())
    if later == 0:
        extrapolated = 0.0
    elif later < earlier:
        # This is exact for geometric decay. For a power law it is too small, within the margin.
        extrapolated = later * (later / (earlier - later))
    else:
        extrapolated = math.inf
    return Rest(0.0, min(max(left, 0.0) + rounding, _EXTRAPOLATION_MARGIN * extrapolated))


class PowerLaw(NamedTuple):
    """scale·(x/origin)^-exponent, in the position x = degree + dim/2 - 1.

    In that variable the first correction to a rough function's power law vanishes.
    """

    scale: float
    origin: float
    exponent: float

    def at(self, positions: Array) -> Array:
        """Give the amount in one degree."""
        return np.asarray(self.scale * (positions / self.origin) ** -self.exponent)

    def beyond(self, positions: Array) -> Array:
        """Give the sum over every second degree from these positions on."""
        return np.asarray(self.at(positions) * positions / (2 * (self.exponent - 1)))


def fit_power_law(positions: Array, values: Array, top: float) -> PowerLaw | None:
    """Fit the two octaves of positions below `top`. Give None if their sum would not converge.

    Smooth windows average out the oscillation that a kink away from the equator causes.
    """
    upper = _window(positions, top)
    earlier, later = float(_window(positions, top / 2) @ values), float(upper @ values)
    if later == 0:
        return PowerLaw(0.0, top, 2.0)
    if later >= earlier:
        return None
    exponent = 1 + math.log2(earlier) - math.log2(later)
    inside = upper > 0
    shape = PowerLaw(1.0, top / 2, exponent).at(positions[inside])
    return PowerLaw(later / float(upper[inside] @ shape), top / 2, exponent)


def carried_on(
    positions: Array, values: Array, rest: Rest, edges: Array, *, from_half: bool
) -> Array | None:
    """Share one parity's rest out among the cells that start at `edges`, the last without end.

    The power law is fitted up to the cut and scaled to the known rest. `from_half` gives a cruder
    version to check it by, which is fitted up to half the cut and is not scaled.
    """
    if rest.high == 0:
        return np.zeros(len(edges))
    law = fit_power_law(positions, values, positions[-1] / (2 if from_half else 1))
    if law is None or law.scale == 0 < rest.low:
        return None
    amounts = -np.diff(law.beyond(edges), append=0)
    modelled = float(amounts.sum())
    if rest.low == 0:
        return amounts if from_half or modelled <= rest.high else amounts * rest.high / modelled
    # The true rest ripples about the law as the cut moves. That ripple belongs to the very next
    # degrees, and only what is left after averaging it out belongs to the whole tail.
    window = _window(positions, positions[-1])
    inside = window > 0
    true_rests = rest.middle + np.cumsum(values[::-1])[::-1] - values
    excess = np.average(
        true_rests[inside] - law.beyond(positions[inside] + 1), weights=window[inside]
    )
    if not from_half and modelled > 0:
        amounts *= 1 + excess / modelled
    amounts[0] += rest.middle - modelled - excess
    return np.asarray(amounts)


def _window(positions: Array, end: float) -> Array:
    """Give weights that rise and fall smoothly over the octave below `end`."""
    octaves = np.clip(np.log2(end / np.maximum(positions, 1)), 0, 1)
    return np.where((octaves > 0) & (octaves < 1), np.sin(np.pi * octaves) ** 6, 0)
