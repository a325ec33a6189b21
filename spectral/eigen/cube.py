"""β_k on the cube: a finite sum over distances, which cancels as quadrature does on the sphere.

    β_k = Σ_j w_j h(1 - 2j/d) Q_k(j),     w_j = C(d, j)/2^d

Each w_j·h is rounded to a whole number of small units, and the sum is then exact. As |Q_k| <= 1,
the error of every β_k is at most that of all the terms together.
"""

import math
from functools import lru_cache

import numpy as np
from flint import arb, fmpq, fmpz

from spectral.arrays import Array
from spectral.eigen.methods.estimate import EPS, Estimate, Request
from spectral.errors import InputError
from spectral.kernels.base import Kernel
from spectral.numerics import cube
from spectral.numerics.arithmetic import precision
from spectral.numerics.unbounded_floats import UnboundedFloats, split_ball
from spectral.runtime.cancellation import stop_if_cancelled
from spectral.runtime.heartbeat import beat

_LOG2 = math.log(2)
_SPARE_BITS = 20
_MOST_WORK = 4e8
"""A limit on the number of terms times their bits. It takes a few minutes."""
_MOST_ADDED_BITS = 4000
"""An eigenvalue that happens to be 0 would otherwise ask for more bits for ever."""
_AT_ONCE = 64
_BITS_FOR_A_BOUND, _BOUNDS_KEPT = 100, 8
_FLOAT_ERROR = 16 * EPS


def on_cube(request: Request) -> tuple[Estimate, str]:
    """Raise the precision until a request up to degree dim is met, and name the method."""
    kernel, dim = request.kernel, request.dim
    if kernel.hints.sampled and request.digits is not None:
        raise InputError(f"{kernel} can only be sampled in float64, so it takes no digits.")
    # An eigenvalue is at most h(1)/N_k, so this much cancels for certain.
    cancelled = max(cube.multiplicities(request.max_degree, dim=dim)).bit_length()
    bits = request.bits + _SPARE_BITS + cancelled + dim.bit_length()
    most_bits = min(16 * bits + _MOST_ADDED_BITS, _affordable_bits(dim))
    best = Estimate.nothing(request.max_degree)
    while True:
        try:
            best = best.improved(_summed(request, min(bits, most_bits)))
        except InputError:
            # A Hermite series can be too long at this precision, though it was not at a lower one.
            if np.all(best.log_errors == np.inf):
                raise
            most_bits = bits
        if request.is_met(best) or kernel.hints.sampled or bits >= most_bits:
            return best, "finite sums"
        worst = np.max(best.log_relative_errors[request.short(best)])
        missing = (worst - request.log_tolerance) / _LOG2 if worst < -2 else bits
        bits += math.ceil(missing) + _SPARE_BITS


@lru_cache(_BOUNDS_KEPT)
def largest_at_the_top(kernel: Kernel, dim: int, count: int) -> float:
    """Bound the last count + 1 eigenvalues, from Q_(d-k)(j) = (-1)^j Q_k(j)."""
    found = _summed(Request(kernel, dim, count), _BITS_FOR_A_BOUND, alternating=True)
    return float(np.max(np.abs(found.values.floats()) + np.exp(found.log_errors)))


def _affordable_bits(dim: int) -> int:
    """Only about √(2·dim·bits) distances have a share above 2^-bits."""
    return int(max(_MOST_WORK / dim, (_MOST_WORK**2 / (2 * dim)) ** (1 / 3)))


def _summed(request: Request, bits: int, *, alternating: bool = False) -> Estimate:
    kernel, dim = request.kernel, request.dim
    floats = _float_values(kernel, dim)
    log_shares = cube.log_shares(dim)
    with np.errstate(divide="ignore"):
        log_terms = log_shares + np.log(np.abs(floats))
    # Units count from the largest term. A value that float64 loses is tried as the largest.
    log_largest = math.log(np.abs(floats).max() or 1.0)
    unit = math.floor(max(log_terms.max(), log_largest - bits * _LOG2) / _LOG2) - bits
    kept = np.flatnonzero(log_shares + log_largest > unit * _LOG2)
    first, stop = int(kept[0]), int(kept[-1]) + 1
    with precision(bits + _SPARE_BITS + dim.bit_length()):
        share, doubt, wholes = arb(fmpz.bin_uiui(dim, first)) * arb((1, -dim - unit)), arb(0), []
        for distance, value in enumerate(_values(kernel, floats, first, stop), start=first):
            term = share * value * (-1 if alternating and distance % 2 else 1)
            wholes.append(_floor(term))
            doubt += term.rad()
            share *= fmpq(dim - distance, distance + 1)
        sums = cube.krawtchouk_sums(wholes, first, request.max_degree, dim=dim)
        counts = cube.multiplicities(request.max_degree, dim=dim)
        balls = [arb(own) / count * arb((1, unit)) for own, count in zip(sums, counts, strict=True)]
        # Each term loses less than one unit, whether it was rounded or left out.
        [log_error] = UnboundedFloats.of_balls([(doubt + 2 * (dim + 1)) * arb((1, unit))]).log()
    log_errors = np.full(len(balls), log_error)
    if kernel.hints.sampled:
        # E|Q_k| <= 1/√N_k, and the values' errors are alike at every distance.
        log_errors -= np.array([math.log(count) / 2 for count in counts])
        log_errors = np.logaddexp(log_errors, math.log(2 * (dim + 1)) + unit * _LOG2)
    return Estimate.of_balls(balls, log_errors)


def _floor(ball: arb) -> fmpz:
    mantissa, exponent = split_ball(ball)
    return fmpz(mantissa << exponent if exponent >= 0 else mantissa >> -exponent)


def _float_values(kernel: Kernel, dim: int) -> Array:
    with np.errstate(all="ignore"):
        values = kernel(cube.cosines(dim))
    if not np.isfinite(values).all():
        cosine = cube.cosines(dim)[np.isfinite(values).argmin()]
        raise InputError(f"{kernel} is not finite at t = {cosine:g}, which the cube's points meet.")
    return values


def _values(kernel: Kernel, floats: Array, first: int, stop: int) -> list[arb]:
    """Evaluate the kernel on balls, or take its float64 values where that cannot be done."""
    dim = len(floats) - 1
    error = (_FLOAT_ERROR + kernel.hints.value_error) * np.abs(floats).max()
    rough = [arb(value, error) for value in floats[first:stop].tolist()]
    if kernel.hints.sampled:
        return rough
    values: list[arb] = []
    for low in range(first, stop, _AT_ONCE):
        stop_if_cancelled()
        beat(f"distance {low - first:,} of {stop - first:,}")
        own = range(low, min(low + _AT_ONCE, stop))
        values.extend(kernel.on_balls(np.array([arb(fmpq(dim - 2 * j, dim)) for j in own])))
    return [ball if ball.is_finite() else other for ball, other in zip(values, rough, strict=True)]
