"""The sums that turn Taylor coefficients into eigenvalues, in three arithmetics.

Theorem 36 gives β_k = Σ_j h_(k+2j) / (2^(k+2j) j! (d/2)_(k+j)), with h_n the derivatives at 0.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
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
_LOWEST_SHIFT = -900
"""Smaller terms are raised to this power of 2, where they count for nothing and stay normal."""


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
            np.array(list(map(mul, coefficients, scaled_factorials)), dtype=object),
            np.array(list(accumulate((one / n for n in orders), mul, initial=one))),
            np.array(list(accumulate((1 / (half_dim + n - 1) for n in orders), mul, initial=one))),
        )

    def terms(self, degree: int) -> Any:
        """Return the terms of one eigenvalue."""
        derivatives = self.derivative[degree::2]
        count = len(derivatives)
        return derivatives * self.inverse_factorial[:count] * self.inverse_rising[degree:][:count]


def float_sums(factors: Factors, max_degree: int) -> Estimate:
    """Add the terms in float64, which is all that 12 digits need and far faster than balls."""
    rounded = Factors(*map(UnboundedFloats.of_balls, factors))
    radii = UnboundedFloats.of_balls(ball.rad() for ball in factors.derivative)
    with np.errstate(invalid="ignore", over="ignore"):
        relative_radii = np.exp(radii.log() - rounded.derivative.log())
    term_errors = _TERM_ROUNDING + np.nan_to_num(relative_radii, nan=0.0, posinf=1e300)
    sums, errors = np.zeros((2, max_degree + 1))
    exponents = np.zeros(max_degree + 1, dtype=np.int64)
    for degree in range(max_degree + 1):
        beat()
        terms = rounded.terms(degree)
        present = terms.mantissa != 0
        if present.any():
            # Each degree's terms are added in units of its largest term.
            exponents[degree] = terms.exponent[present].max()
            shifts = np.maximum(terms.exponent - exponents[degree], _LOWEST_SHIFT)
            scaled = np.ldexp(terms.mantissa, shifts)
            sums[degree] = scaled.sum()
            errors[degree] = (np.abs(scaled) * term_errors[degree::2]).sum()
    pairs = zip(sums, exponents.tolist(), strict=True)
    balls = [arb(value) * arb(2) ** exponent for value, exponent in pairs]
    return Estimate.of_balls(balls, UnboundedFloats.of(errors, exponents).log())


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
    except (TypeError, ValueError):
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
    return sum(map(mul, weights, partial_sums[indices]), arb(0)) / sum(weights, arb(0))
