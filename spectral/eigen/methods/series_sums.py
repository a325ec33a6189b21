"""The sums that turn Taylor coefficients into eigenvalues, in three arithmetics.

Theorem 36 gives β_k = Σ_j h_(k+2j) / (2^(k+2j) j! (d/2)_(k+j)), with h_n the derivatives at 0.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from operator import mul
from typing import Any, NamedTuple

import numpy as np
from flint import arb, fmpq, fmpq_poly

from spectral.arrays import Array
from spectral.eigen.methods.estimate import EPS, Estimate, Request
from spectral.numerics.arithmetic import Rationals, precision
from spectral.numerics.cosine import Cosine
from spectral.numerics.unbounded_floats import UnboundedFloats
from spectral.runtime.heartbeat import beat

RICHARDSON_ORDER = 40
_HIGHEST_EXACT_DEGREE = 200
_TERM_ROUNDING = 16 * EPS
"""The relative error of a term that is multiplied out and added in float64."""
_BITS_THAT_COUNT = 80
"""All terms that are this far below the largest add up to less than its rounding."""
_NO_EXPONENT = -(2**61)


class Factors(NamedTuple):
    """Term j of β_k is derivative[k+2j] · inverse_factorial[j] · inverse_rising[k+j].

    The entries are h_n/2^n, 1/n! and 1/(d/2)_n, as balls, rationals or `UnboundedFloats`.
    """

    derivative: Any
    inverse_factorial: Any
    inverse_rising: Any

    @classmethod
    def of(cls, coefficients: Sequence[arb | fmpq], half_dim: arb | fmpq) -> Factors:
        """Prepare Taylor coefficients, in the arithmetic of half_dim."""
        one, orders = half_dim**0, range(1, len(coefficients))
        scaled_factorials = accumulate((one * n / 2 for n in orders), mul, initial=one)
        return cls(
            np.array(list(map(mul, coefficients, scaled_factorials, strict=True)), dtype=object),
            np.array(list(accumulate((one / n for n in orders), mul, initial=one))),
            np.array(list(accumulate((1 / (half_dim + n - 1) for n in orders), mul, initial=one))),
        )

    def terms(self, degree: int) -> Any:
        """Return the terms of one eigenvalue."""
        derivatives = self.derivative[degree::2]
        count = len(derivatives)
        return derivatives * self.inverse_factorial[:count] * self.inverse_rising[degree:][:count]


def float_sums(
    coefficients: UnboundedFloats, radii: UnboundedFloats | None, dim: int, max_degree: int
) -> Estimate:
    """Add the terms in float64, which is all that 12 digits need and far faster than balls.

    Args:
        coefficients: The Taylor coefficients.
        radii: Their absolute errors, if they have any beyond rounding.
        dim: The ambient dimension.
        max_degree: The highest degree to give.
    """
    scaled_factorials, inverse_factorials, inverse_risings = _float_factors(len(coefficients), dim)
    factors = Factors(coefficients * scaled_factorials, inverse_factorials, inverse_risings)
    sums, exponents = _added(factors, max_degree)
    with np.errstate(all="ignore"):
        shares = 0.0 if radii is None else np.exp(radii.log() - coefficients.log())
    if np.all(coefficients.mantissa >= 0) and not np.any(shares > EPS):
        log_errors = UnboundedFloats.of(sums * (_TERM_ROUNDING + EPS), exponents).log()
    else:
        sizes = np.abs(coefficients.mantissa) * (
            _TERM_ROUNDING + np.nan_to_num(shares, posinf=1e300)
        )
        errors = UnboundedFloats.of(sizes, coefficients.exponent) * scaled_factorials
        log_errors = UnboundedFloats.of(
            *_added(factors._replace(derivative=errors), max_degree)
        ).log()
    pairs = zip(sums.tolist(), exponents.tolist(), strict=True)
    balls = [arb(value) * arb(2) ** exponent for value, exponent in pairs]
    return Estimate.of_balls(balls, log_errors)


@lru_cache(maxsize=8)
def _float_factors(length: int, dim: int) -> tuple[UnboundedFloats, ...]:
    """Give the factors of a series whose coefficients are all 1, correctly rounded."""
    with precision(96):
        return tuple(map(UnboundedFloats.of_balls, Factors.of([arb(1)] * length, arb(dim) / 2)))


def _added(factors: Factors, max_degree: int) -> tuple[Array, Array]:
    """Give each degree's sum, as a float times a power of 2.

    The terms' exponents are added first, which is cheap. Only those near the largest are then
    multiplied out, and they are few: about the square root of the degree.
    """
    derivative, inverse_factorial, inverse_rising = factors
    exponent = np.where(derivative.mantissa == 0, _NO_EXPONENT, derivative.exponent)
    by_parity = exponent[::2].copy(), exponent[1::2].copy()
    sums, largest = np.zeros(max_degree + 1), np.zeros(max_degree + 1, dtype=np.int64)
    for degree in range(min(max_degree + 1, len(derivative))):
        beat()
        own = by_parity[degree % 2][degree // 2 :]
        count = len(own)
        exponents = own + inverse_factorial.exponent[:count]
        exponents += inverse_rising.exponent[degree : degree + count]
        if (top := exponents.max()) > _NO_EXPONENT // 2:
            [j] = np.nonzero(exponents > top - _BITS_THAT_COUNT)
            terms = derivative.mantissa[degree + 2 * j] * inverse_factorial.mantissa[j]
            terms *= inverse_rising.mantissa[degree + j]
            sums[degree], largest[degree] = np.ldexp(terms, exponents[j] - top).sum(), top
    return sums, largest


def ball_sums(factors: Factors, request: Request, *, extrapolate: bool) -> list[Estimate]:
    """Give the plain sums and, on request, their Richardson limits."""
    plain, limits = [], []
    for degree in range(request.max_degree + 1):
        beat()
        partial_sums = np.cumsum(factors.terms(degree))
        plain.append(partial_sums[-1])
        if extrapolate:
            limits.append(_richardson(partial_sums, degree, request.dim))
    return [_with_radii(plain), _with_radii(limits)] if extrapolate else [_with_radii(plain)]


def exact_sums(request: Request) -> Estimate | None:
    """Sum a small rational polynomial exactly, so that terms which cancel leave exactly 0.

    Any other kernel gives None.
    """
    if max(request.kernel.support) > _HIGHEST_EXACT_DEGREE:
        return None
    try:
        polynomial = request.kernel.evaluate(Cosine.of(Rationals.variable), Rationals())
        coefficients = fmpq_poly(polynomial).coeffs() or [fmpq(0)]
    except TypeError, ValueError:
        return None
    factors = Factors.of(coefficients, fmpq(request.dim, 2))
    with precision(request.bits + 64):
        degrees = range(request.max_degree + 1)
        return _with_radii([arb(sum(factors.terms(degree), fmpq(0))) for degree in degrees])


def _with_radii(balls: list[arb]) -> Estimate:
    return Estimate.of_balls(balls, UnboundedFloats.of_balls(ball.rad() for ball in balls).log())


def _richardson(partial_sums: Array, degree: int, dim: int) -> arb:
    """Remove a tail M^(-d/2)(c_0 + c_1/M + ...), as square-root singularities at ±1 leave.

    A finite difference of order p annihilates M^(p-1+d/2) times such a tail. It is taken over
    the later half of the partial sums.
    """
    order = RICHARDSON_ORDER
    stride = len(partial_sums) // (2 * order)
    indices = [len(partial_sums) - 1 - stride * i for i in range(order + 1)]
    power = order - 1 + arb(dim) / 2
    weights = [
        (-1) ** i * math.comb(order, i) * arb(2 * index + degree + dim / 2) ** power
        for i, index in enumerate(indices)
    ]
    weighted = map(mul, weights, partial_sums[indices], strict=True)
    return sum(weighted, arb(0)) / sum(weights, arb(0))
