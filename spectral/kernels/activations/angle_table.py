"""An activation's averages at one variance, interpolated in the angle θ = arccos ρ.

A kink makes them singular at ρ = ±1, but they are smooth in the angle.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from spectral.arrays import Array
from spectral.errors import InputError
from spectral.kernels.activations.base import Dual
from spectral.numerics.arithmetic import FLOATS
from spectral.numerics.cosine import Cosine

TABLE_ERROR = 1e-14
"""The largest error in an average, over its size at a cosine of 1."""

_ANGLES, _MOST_PIECES = 24, 96


def too_sharp(variance: float) -> InputError:
    """Build the refusal for averages that do not settle."""
    return InputError(
        f"The activation is too sharp, or cancels too much, at variance {variance:.3g} for its "
        "averages to settle. Bring weight_std and bias_std nearer to 1 and 0."
    )


class Squares(NamedTuple):
    """The mean squares of σ's even part, of its odd part, and of its slope."""

    even: float
    odd: float
    slope: float

    def tolerances(self, variance: float) -> Array:
        """Give the error that is allowed in each of a table's four averages."""
        return TABLE_ERROR * np.repeat(
            [self.even + self.odd + variance * self.slope, self.slope], 2
        )


class AngleTable:
    """Chebyshev polynomials on ranges of angles up to π/2, which are halved until they settle.

    Args:
        averages: Gives, at one angle, (E σ(u)² - E σ(u)σ(v))/(1 - ρ) for σ's even part and for
            its odd part, and then E σ'(u)σ'(v) for each part.
        squares: The averages at the angle 0.
        variance: That of u and v.
    """

    def __init__(
        self, averages: Callable[[float], Array], squares: Squares, variance: float
    ) -> None:
        self.squares, self.edges, self.pieces = squares, [0.0], []
        places, ends = chebyshev.chebpts1(_ANGLES), [math.pi / 2]
        while ends:
            angles = self.edges[-1] + (ends[-1] - self.edges[-1]) * (places + 1) / 2
            piece = chebyshev.chebfit(places, list(map(averages, angles)), _ANGLES - 1)
            # The first two are multiplied by the gap, so they are needed less well near 0.
            slack = np.repeat([1 / min(1, ends[-1]), 1], 2)
            if np.all(np.abs(piece[-3:]) <= squares.tolerances(variance) / 4 * slack):
                self.pieces.append(piece)
                self.edges.append(ends.pop())
            elif len(self.edges) + len(ends) > _MOST_PIECES:
                raise too_sharp(variance)
            else:
                ends.append((self.edges[-1] + ends[-1]) / 2)

    def dual(self, cosine: Cosine) -> Dual:
        """Interpolate at floats. A negative cosine only changes the sign of what is odd."""
        gap = np.asarray(cosine.gap, dtype=float)
        sign = np.where(gap <= 1, 1, -1) * cosine.pole
        gap = np.clip(np.minimum(gap, 2 - gap), 0, 1)
        even_drop, odd_drop, slope_of_even, slope_of_odd = self._at(FLOATS.angle(gap))
        odd = sign * (self.squares.odd - gap * odd_drop)
        drop = gap * even_drop + np.where(sign > 0, gap * odd_drop, self.squares.odd - odd)
        cross = self.squares.even - gap * even_drop + odd
        return Dual(cross[()], (slope_of_odd + sign * slope_of_even)[()], drop[()])

    def _at(self, angles: Array) -> Array:
        flat, values = np.ravel(angles), np.empty((4, np.size(angles)))
        owners = np.searchsorted(self.edges[1:-1], flat)
        for index in np.unique(owners):
            own, (low, high) = owners == index, self.edges[index : index + 2]
            places = 2 * (flat[own] - low) / (high - low) - 1
            values[:, own] = chebyshev.chebval(places, self.pieces[index])
        return values.reshape(4, *np.shape(angles))
