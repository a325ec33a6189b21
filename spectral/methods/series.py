"""Theorem 36: β_k = Σ_j h_(k+2j) / (2^(k+2j) j! (d/2)_(k+j)), with h_n the derivatives at 0."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from operator import mul
from typing import Any, NamedTuple

import numpy as np
from flint import arb, fmpq, fmpq_poly

from spectral.arithmetic import BALLS, Rationals, precision
from spectral.cosine import Cosine
from spectral.errors import InputError
from spectral.heartbeat import beat
from spectral.kernels import Kernel
from spectral.methods.estimate import EPS, Estimate, Request, log_distance
from spectral.sphere import Array
from spectral.support import is_polynomial
from spectral.wide import Wide

_BUDGET = 1e9
"""The work allowed in one round, in series terms times bits times layers."""
_MOST_BALL_TERMS = 2e7
_RICHARDSON_ORDER = 40


class Factors(NamedTuple):
    """Term j of β_k is derivative[k+2j] · inverse_factorial[j] · inverse_rising[k+j]."""

    derivative: Any
    inverse_factorial: Any
    inverse_rising: Any

    @classmethod
    def of(cls, coefficients: Sequence[Any], half_dim: Any) -> "Factors":
        """Prepare Taylor coefficients, in the arithmetic of half_dim."""
        one, orders = half_dim**0, range(1, len(coefficients))
        growth = accumulate((one * n / 2 for n in orders), mul, initial=one)
        return cls(
            np.array(list(map(mul, coefficients, growth)), dtype=object),
            np.array(list(accumulate((one / n for n in orders), mul, initial=one))),
            np.array(list(accumulate((1 / (half_dim + n - 1) for n in orders), mul, initial=one))),
        )

    def terms(self, degree: int) -> Any:
        """Return the terms of one eigenvalue."""
        derivatives = self.derivative[degree::2]
        count = len(derivatives)
        return derivatives * self.inverse_factorial[:count] * self.inverse_rising[degree:][:count]


def series(request: Request, *, patient: bool = True) -> Estimate:
    """Double the number of terms until the sums settle.

    Only a patient run extrapolates a slow tail. Otherwise that is left to quadrature.
    """
    kernel, top = request.kernel, request.max_degree
    with precision(64):
        if kinks := kernel.kinks():
            raise InputError(
                f"The kernel has a kink at t = {float(kinks[0]):.6g}, so its Taylor series does "
                "not describe it. Use the method 'auto' or 'quadrature'."
            )
    if exact := _rational_polynomial(request):
        return exact
    if not kernel.definite and not is_polynomial(kernel.support) and kernel.splits():
        patient = False  # A narrow feature leaves no regular tail to wait for.
    extrapolate = patient and not is_polynomial(kernel.support)
    extrapolate = extrapolate and (kernel.branch_offset is not None or not kernel.definite)
    bits = request.bits + 96 + 2 * kernel.cost + 8 * _RICHARDSON_ORDER * extrapolate
    extra = max(8 * _RICHARDSON_ORDER, top) if extrapolate else max(32, top // 4)
    if is_polynomial(kernel.support):
        extra = max(2, int(max(0, *kernel.support)) - top + 1)
    longest = 2**17 if patient else 16 * top + 2048
    in_balls = extrapolate or request.digits is not None
    negligible = math.log(1e-12) if kernel.numerical else request.log_tolerance - 30
    best, previous, last_remainder = Estimate.nothing(top), None, math.inf
    while (length := top + extra) <= longest and length * bits * kernel.cost < _BUDGET:
        if in_balls and top * extra > _MOST_BALL_TERMS:
            break
        beat(f"series of {length:,} terms at {bits:,} bits")
        with precision(bits, length):
            try:
                coefficients = kernel.taylor_series(length)
            except (ValueError, ZeroDivisionError):  # It is too long, or singular at 0.
                break
            factors = Factors.of(coefficients, arb(request.dim) / 2)
            sums = (
                _ball_sums(factors, request, extrapolate)
                if in_balls
                else [_float_sums(factors, top)]
            )
            # Sums can look settled while a narrow peak still hides in the terms not yet reached.
            remainder = _log_remainder(kernel, coefficients)
            if patient or previous and remainder <= negligible:
                remainder = max(remainder, _log_remainder_of_ingredients(kernel, length))
            gain = last_remainder - remainder
            if previous and (remainder <= negligible or patient and gain > 0.1):
                for now, before in zip(sums, previous, strict=True):
                    best = best.improved(_with_change(now, before))
        if request.is_met(best, thorough=True):
            break
        if previous and not in_balls and not kernel.definite and remainder <= negligible:
            lost = request.short(sums[0])
            if len(lost) and np.array_equal(lost, request.short(previous[0])):
                break  # The terms cancel in float64, which more bits do not cure.
        if len(request.short(sums[0])) and bits < 4 * (length + request.bits + 500):
            bits *= 2  # Rounding alone is already too large.
        elif not patient and remainder > negligible + max(0, gain) * 2 * longest / extra:
            break  # At this pace the remainder would not vanish in time.
        previous, last_remainder, extra = sums, remainder, 2 * extra
    return best


def _with_change(now: Estimate, before: Estimate) -> Estimate:
    """Add the change since the last round to the error. A sum still growing says nothing."""
    change = log_distance(list(now.balls), list(before.balls)) + math.log(3)
    errors = np.where(change > now.values.log() - 3, np.inf, np.logaddexp(change, now.log_errors))
    return Estimate(now.values, errors, now.balls)


def _log_remainder(kernel: Kernel, coefficients: list[arb]) -> float:
    """Give the log of the Taylor polynomial's largest relative distance from the kernel.

    With non-negative coefficients that is at ±1. Otherwise a bump could hide in between.
    """
    places = np.cos(np.linspace(0, np.pi, 2 if kernel.definite else 1025))
    balls = np.array([arb(place) for place in places])
    if not kernel.definite and (splits := kernel.splits()):
        edges = [arb(-1), *sorted(splits), arb(1)]
        shares = np.linspace(0, 1, 129).tolist()
        fenced = [(a + (b - a) * share).mid() for a, b in pairwise(edges) for share in shares]
        balls = np.append(balls, fenced)
    values = 0 * balls + (
        kernel(balls.astype(float))
        if kernel.numerical
        else kernel.evaluate(Cosine.of(balls), BALLS)
    )
    misses = Wide.of_balls(BALLS.polynomial(coefficients, balls) - values).log()
    remainder = float(misses.max() - Wide.of_balls([*values, *coefficients[:8]]).log().max())
    return math.inf if math.isnan(remainder) else remainder


def _log_remainder_of_ingredients(kernel: Kernel, length: int) -> float:
    """Judge each part by its own size. A faint bump still rules the small eigenvalues."""
    remainders = [-math.inf]
    for part in kernel.ingredients():
        try:
            remainders.append(_log_remainder(part, part.taylor_series(length)))
        except (ValueError, ZeroDivisionError):
            return math.inf
    return max(remainders)


def _float_sums(factors: Factors, top: int) -> Estimate:
    """Add the terms in float64, which is all that 12 digits need and far faster."""
    rounded = Factors(*map(Wide.of_balls, factors))
    with np.errstate(invalid="ignore"):
        blur = np.exp(
            Wide.of_balls(c.rad() for c in factors.derivative).log() - rounded.derivative.log()
        )
    blur = 16 * EPS + np.nan_to_num(blur, nan=0.0, posinf=1e300)
    sums, errors, shifts = np.zeros(top + 1), np.zeros(top + 1), np.zeros(top + 1, dtype=np.int64)
    for degree in range(top + 1):
        beat()
        terms = rounded.terms(degree)
        if (present := terms.mantissa != 0).any():
            shifts[degree] = terms.exponent[present].max()
            scaled = np.ldexp(terms.mantissa, np.maximum(terms.exponent - shifts[degree], -900))
            sums[degree], errors[degree] = scaled.sum(), (np.abs(scaled) * blur[degree::2]).sum()
    balls = [
        arb(value) * arb(2) ** shift for value, shift in zip(sums, shifts.tolist(), strict=True)
    ]
    return Estimate.of_balls(balls, Wide.of(errors, shifts).log())


def _ball_sums(factors: Factors, request: Request, extrapolate: bool) -> list[Estimate]:
    """Give the plain sums and, on request, their Richardson limits."""
    plain, limits = [], []
    for degree in range(request.max_degree + 1):
        beat()
        partial = np.cumsum(factors.terms(degree))
        plain.append(partial[-1])
        if extrapolate:
            limits.append(_richardson(partial, degree, request.dim))
    return [
        Estimate.of_balls(sums, Wide.of_balls(ball.rad() for ball in sums).log())
        for sums in (plain, limits)
        if sums
    ]


def _richardson(partial: Array, degree: int, dim: int) -> arb:
    """Remove a tail M^(-d/2)(c_0 + c_1/M + ...), as square-root singularities at ±1 leave.

    A finite difference of order p annihilates M^(p-1+d/2) times such a tail.
    """
    order = _RICHARDSON_ORDER
    stride = len(partial) // (2 * order)
    indices = [len(partial) - 1 - stride * i for i in range(order + 1)]
    power = order - 1 + arb(dim) / 2
    weights = [
        (-1) ** i * math.comb(order, i) * arb(2 * index + degree + dim / 2) ** power
        for i, index in enumerate(indices)
    ]
    return sum(map(mul, weights, partial[indices]), arb(0)) / sum(weights, arb(0))


def _rational_polynomial(request: Request) -> Estimate | None:
    """Sum a small rational polynomial exactly, so that terms which cancel leave exactly 0."""
    if max(request.kernel.support) > 200:
        return None
    try:
        polynomial = request.kernel.evaluate(Cosine.of(Rationals.variable), Rationals())
        coefficients = fmpq_poly(polynomial).coeffs() or [fmpq(0)]
    except (TypeError, ValueError):
        return None
    factors = Factors.of(coefficients, fmpq(request.dim, 2))
    with precision(request.bits + 64):
        balls = [arb(sum(factors.terms(k), fmpq(0))) for k in range(request.max_degree + 1)]
        return Estimate.of_balls(balls, Wide.of_balls(ball.rad() for ball in balls).log())
