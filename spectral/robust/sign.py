"""Odd polynomials within a tolerance of sign(z) on gap <= |z| <= 1."""

import math
from abc import ABC, abstractmethod
from bisect import bisect_left
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import ArrayLike
lazy from scipy.fft import dct
lazy from scipy.special import beta, betainc

from spectral import limits
from spectral.arrays import Array
from spectral.errors import InputError

_MINIMAX_DEGREE = 3_000
_MINIMAX_TOLERANCE = 1e-10
_SMALLEST_GAP_OR_TOLERANCE = 1e-12
_RANGE_SLACK = 1e-9
"""An argument may pass ±1 by this much, through rounding."""
_TAIL_TERMS = 60
"""Each term of the hypergeometric series is below half the last, so these reach 1e-18."""
_MOST_EXCHANGES = 30
_LEVEL_ENOUGH = 1e-6
"""Remez exchange ends when the largest error is within this share of the levelled one."""


@dataclass(frozen=True)
class SignApproximation(ABC):
    """A polynomial that is callable on arrays.

    Attributes:
        gap: It approximates sign(z) where gap <= |z| <= 1.
        degree: Its degree, which is odd.
    """

    gap: float
    degree: int

    @abstractmethod
    def __call__(self, z: ArrayLike) -> Array:
        """Evaluate the polynomial.

        Args:
            z: A number or an array, with values in [-1, 1].

        Returns:
            The values, in the same shape.
        """

    @cached_property
    def error(self) -> float:
        """The largest distance from sign(z) on gap <= |z| <= 1, measured on a fine grid."""
        # The error has about degree/2 lobes, so each gets 32 points, or 4 at the highest degree.
        size = 16 * min(self.degree, limits.SIGN_DEGREE // 8) + 2000
        return float(np.abs(self(_nodes(self.gap, size)) - 1).max())


@dataclass(frozen=True)
class _Binomial(SignApproximation):
    """z·Σ_(i<=k) w_i (1 - z²)^i, the truncated series of z/√(z²)."""

    def __call__(self, z: ArrayLike) -> Array:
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
    if not np.all(np.abs(values) <= 1 + _RANGE_SLACK):
        raise InputError("A sign polynomial is defined on [-1, 1].")
    return np.asarray(np.clip(values, -1, 1))


def _nodes(gap: float, count: int) -> Array:
    """Give the points whose squares are Chebyshev extrema of [gap², 1]."""
    return np.asarray(
        np.sqrt(gap**2 + (1 - gap**2) * np.sin(np.linspace(0, np.pi / 2, count)) ** 2)
    )


def _require_gap_and_tolerance(gap: float, tolerance: float) -> None:
    for name, value in (("gap", gap), ("tolerance", tolerance)):
        if not _SMALLEST_GAP_OR_TOLERANCE <= limits.require_positive(name, value) < 1:
            raise InputError(f"{name} must be at least 1e-12 and below 1, not {value:g}.")


def _binomial_order(gap: float, tolerance: float) -> int:
    _require_gap_and_tolerance(gap, tolerance)
    return math.ceil(math.log(2 / tolerance) / gap**2)


def uncompressed_sign_polynomial(gap: float, tolerance: float) -> SignApproximation:
    """Build p_k(z) = z·Σ_(i<=k) w_i (1 - z²)^i, with k = ⌈ln(2/tolerance)/gap²⌉.

    The w_i are the Taylor coefficients of 1/√(1 - y), so the whole series is z/|z|.

    Args:
        gap: The polynomial approximates sign(z) where gap <= |z| <= 1.
        tolerance: The largest error allowed there.

    Returns:
        A callable of degree 2k + 1, with its `degree` and its measured `error`.

    >>> uncompressed_sign_polynomial(gap=0.2, tolerance=0.01).degree
    267
    """
    return _Binomial(gap, 2 * _binomial_order(gap, tolerance) + 1)


def sign_polynomial(gap: float, tolerance: float) -> ChebyshevSign:
    """Compress p_k by dropping its Chebyshev terms above D = √(2k·ln(4k/tolerance)).

    Args:
        gap: The polynomial approximates sign(z) where gap <= |z| <= 1.
        tolerance: The largest error allowed there.

    Returns:
        A callable of degree at most 2D + 1, with its `degree` and its measured `error`.

    >>> sign_polynomial(gap=0.2, tolerance=0.01).degree
    107
    """
    order = _binomial_order(gap, tolerance)
    kept = min(order, math.floor(math.sqrt(2 * order * math.log(4 * order / tolerance))))
    degree = 2 * kept + 1
    if degree > limits.SIGN_DEGREE:
        raise InputError(
            f"This needs degree {degree:,}, above the limit of {limits.SIGN_DEGREE:,}."
        )
    # Coefficient j is below exp(-j²/2k), so interpolation at these nodes aliases nothing.
    count = 2 * (kept + 5 * math.isqrt(order) + 8)
    angles = np.pi * (np.arange(count) + 0.5) / count
    coefficients = dct(_binomial_sum(order, angles))[: kept + 1] / count
    coefficients[0] /= 2
    return ChebyshevSign(gap, degree, coefficients)


def _binomial_sum(k: int, angles: Array) -> Array:
    """Give Σ_(i<=k) w_i y^i at y = cos(angle), in a time that does not grow with k.

    For y >= 0 it is an incomplete beta function. For y < 0 it is the whole series, 1/√(1 - y),
    less its tail w_(k+1)·y^(k+1)/(1 - y) · 2F1(1, 1/2; k + 2; y/(y - 1)).
    """
    y, one_minus_y = np.cos(angles), 2 * np.sin(angles / 2) ** 2
    for_positive = betainc(0.5, k + 1, np.minimum(one_minus_y, 1)) / np.sqrt(one_minus_y)

    terms = np.arange(_TAIL_TERMS)
    term_ratios = np.outer(np.minimum(y, 0) / -one_minus_y, (terms + 0.5) / (terms + k + 2))
    hypergeometric = 1 + term_ratios.cumprod(axis=1).sum(axis=1)
    next_weight = beta(k + 1.5, 0.5) / np.pi
    tail = next_weight * y ** (k + 1) / one_minus_y * hypergeometric
    return np.where(y < 0, one_minus_y**-0.5 - tail, for_positive)


def minimax_sign_polynomial(gap: float, tolerance: float) -> ChebyshevSign:
    """Find the polynomial of least degree that meets the tolerance, by Remez exchange.

    Args:
        gap: The polynomial approximates sign(z) where gap <= |z| <= 1.
        tolerance: The largest error allowed there.

    Returns:
        A callable, with its `degree` and its measured `error`.

    >>> minimax_sign_polynomial(gap=0.2, tolerance=0.01).degree
    19
    """
    _require_gap_and_tolerance(gap, tolerance)
    rate = 2 * math.atanh(gap)  # Each further term divides the error by e^rate, or more.
    enough = math.ceil(-math.log(tolerance) / rate) + 1
    if tolerance < _MINIMAX_TOLERANCE or 2 * enough > _MINIMAX_DEGREE:
        raise InputError(
            f"The minimax search needs a tolerance of at least {_MINIMAX_TOLERANCE:g}, "
            f"and ln(1/tolerance)/gap below {_MINIMAX_DEGREE:,}."
        )

    @cache
    def best(terms: int) -> ChebyshevSign:
        return _remez(gap, terms)

    fewest = bisect_left(range(enough), True, lo=1, key=lambda n: best(n).error <= tolerance)
    return best(fewest)


def _remez(gap: float, terms: int) -> ChebyshevSign:
    """Give the odd polynomial of so many terms whose largest error is least."""
    # The argument offset - slope·z² runs over [-1, 1] as |z| runs over [gap, 1].
    offset, slope = (1 + gap**2) / (1 - gap**2), 2 / (1 - gap**2)
    grid, reference = _nodes(gap, 32 * terms + 1000), _nodes(gap, terms + 1)
    for _ in range(_MOST_EXCHANGES):
        # The last unknown is the error, which is level and alternates on the reference points.
        basis = reference[:, None] * chebyshev.chebvander(offset - slope * reference**2, terms - 1)
        system = np.column_stack([basis, (-1.0) ** np.arange(terms + 1)])
        solution = np.linalg.solve(system, np.ones(terms + 1))
        polynomial = ChebyshevSign(gap, 2 * terms - 1, solution[:-1], offset, slope)
        errors = polynomial(grid) - 1
        lobes = np.split(np.arange(len(grid)), np.flatnonzero(np.diff(errors > 0)) + 1)
        is_level = np.abs(errors).max() <= abs(solution[-1]) * (1 + _LEVEL_ENOUGH)
        lost_in_rounding = len(lobes) != terms + 1
        if is_level or lost_in_rounding:
            break
        reference = grid[[lobe[np.abs(errors[lobe]).argmax()] for lobe in lobes]]
    return polynomial
