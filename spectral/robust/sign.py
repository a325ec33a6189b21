"""Odd polynomials within a tolerance of sign(z) on gap <= |z| <= 1."""

import math
from abc import ABC, abstractmethod
from bisect import bisect_left
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import ArrayLike

from spectral import limits
from spectral.arrays import Array
from spectral.errors import InputError

_MINIMAX_DEGREE = 3_000
_MINIMAX_TOLERANCE = 1e-10


@dataclass(frozen=True)
class SignApproximation(ABC):
    """A polynomial that is callable on arrays."""

    gap: float
    degree: int

    @abstractmethod
    def __call__(self, z: ArrayLike) -> Array:
        """Evaluate on [-1, 1]."""

    @cached_property
    def error(self) -> float:
        """The largest distance from sign(z) on gap <= |z| <= 1, measured on a fine grid."""
        size = 16 * min(self.degree, limits.SIGN_DEGREE // 8) + 2000
        return float(np.abs(self(_nodes(self.gap, size)) - 1).max())


@dataclass(frozen=True)
class _Binomial(SignApproximation):
    """z·Σ_(i<=k) w_i (1 - z²)^i, the truncated series of z/√(z²)."""

    def __call__(self, z: ArrayLike) -> Array:
        from scipy.special import betainc

        z = _in_range(z)
        return np.asarray(np.sign(z) * betainc(0.5, self.degree // 2 + 1, z * z))


@dataclass(frozen=True, eq=False)
class ChebyshevSign(SignApproximation):
    """z·Σ_j coefficients[j]·T_j(offset - slope·z²), summed by Clenshaw's recurrence."""

    coefficients: Array
    offset: float = 1.0
    slope: float = 1.0

    def __call__(self, z: ArrayLike) -> Array:
        z = _in_range(z)
        return np.asarray(
            z * chebyshev.chebval(self.offset - self.slope * z * z, self.coefficients)
        )


def _in_range(z: ArrayLike) -> Array:
    values = np.asarray(z, dtype=float)
    if not np.all(np.abs(values) <= 1 + 1e-9):
        raise InputError("A sign polynomial is defined on [-1, 1].")
    return np.asarray(np.clip(values, -1, 1))


def _nodes(gap: float, count: int) -> Array:
    """Give the points whose squares are Chebyshev extrema of [gap², 1]."""
    return np.asarray(
        np.sqrt(gap**2 + (1 - gap**2) * np.sin(np.linspace(0, np.pi / 2, count)) ** 2)
    )


def _binomial_order(gap: float, tolerance: float) -> int:
    for name, value in (("gap", gap), ("tolerance", tolerance)):
        if not 1e-12 <= limits.require_positive(name, value) < 1:
            raise InputError(f"{name} must be at least 1e-12 and below 1, not {value:g}.")
    return math.ceil(math.log(2 / tolerance) / gap**2)


def uncompressed_sign_polynomial(gap: float, tolerance: float) -> SignApproximation:
    """Build p_k, of degree 2k + 1 with k = ⌈ln(2/tolerance)/gap²⌉."""
    return _Binomial(gap, 2 * _binomial_order(gap, tolerance) + 1)


def sign_polynomial(gap: float, tolerance: float) -> ChebyshevSign:
    """Compress p_k by dropping its Chebyshev terms above D = √(2k·ln(4k/tolerance)).

    >>> sign_polynomial(gap=0.2, tolerance=0.01).degree
    107
    """
    from scipy.fft import dct
    from scipy.special import beta, betainc

    k = _binomial_order(gap, tolerance)
    kept = min(k, math.floor(math.sqrt(2 * k * math.log(4 * k / tolerance))))
    if 2 * kept + 1 > limits.SIGN_DEGREE:
        raise InputError(
            f"This needs degree {2 * kept + 1:,}, above the limit of {limits.SIGN_DEGREE:,}."
        )
    # Coefficient j is below exp(-j²/2k), so interpolation at these nodes aliases nothing.
    count = 2 * (kept + 5 * math.isqrt(k) + 8)
    angles = np.pi * (np.arange(count) + 0.5) / count
    y, square = np.cos(angles), 2 * np.sin(angles / 2) ** 2
    # For y < 0, Σ_(i>k) w_i y^i = w_(k+1) y^(k+1)/(1-y) · 2F1(1, 1/2; k+2; y/(y-1)).
    ratios = np.outer(np.minimum(y, 0) / -square, (np.arange(60) + 0.5) / (np.arange(60) + k + 2))
    tail = (
        beta(k + 1.5, 0.5)
        / np.pi
        * y ** (k + 1)
        / square
        * (1 + ratios.cumprod(axis=1).sum(axis=1))
    )
    values = betainc(0.5, k + 1, np.minimum(square, 1)) / np.sqrt(square)
    coefficients = dct(np.where(y < 0, square**-0.5 - tail, values))[: kept + 1] / count
    coefficients[0] /= 2
    return ChebyshevSign(gap, 2 * kept + 1, coefficients)


def minimax_sign_polynomial(gap: float, tolerance: float) -> ChebyshevSign:
    """Find the polynomial of least degree that meets the tolerance, by Remez exchange."""
    _binomial_order(gap, tolerance)
    rate = 2 * math.atanh(gap)  # Each further term divides the error by e^rate, or more.
    enough = math.ceil(-math.log(tolerance) / rate) + 1
    if tolerance < _MINIMAX_TOLERANCE or 2 * enough > _MINIMAX_DEGREE:
        raise InputError(
            f"The minimax search needs a tolerance of at least {_MINIMAX_TOLERANCE:g}, "
            f"and ln(1/tolerance)/gap below {_MINIMAX_DEGREE:,}."
        )
    solve = cache(lambda terms: _remez(gap, terms))
    return solve(bisect_left(range(enough), True, lo=1, key=lambda n: solve(n).error <= tolerance))


def _remez(gap: float, terms: int) -> ChebyshevSign:
    offset, slope = (1 + gap**2) / (1 - gap**2), 2 / (1 - gap**2)
    grid, reference = _nodes(gap, 32 * terms + 1000), _nodes(gap, terms + 1)
    for _ in range(30):
        basis = reference[:, None] * chebyshev.chebvander(offset - slope * reference**2, terms - 1)
        system = np.column_stack([basis, (-1.0) ** np.arange(terms + 1)])
        solution = np.linalg.solve(system, np.ones(terms + 1))
        polynomial = ChebyshevSign(gap, 2 * terms - 1, solution[:-1], offset, slope)
        errors = polynomial(grid) - 1
        lobes = np.split(np.arange(len(grid)), np.flatnonzero(np.diff(errors > 0)) + 1)
        if np.abs(errors).max() <= abs(solution[-1]) * (1 + 1e-6) or len(lobes) != terms + 1:
            break
        reference = grid[[lobe[np.abs(errors[lobe]).argmax()] for lobe in lobes]]
    return polynomial
