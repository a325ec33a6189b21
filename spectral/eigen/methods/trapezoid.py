"""β_k by the trapezoid rule in x = artanh t, in hardware floats.

A kernel with no negative Taylor coefficient is analytic in the unit disc, which is the strip
|Im x| < π/4. So one step resolves a deep network's spike at t = 1, however narrow it is. All
nodes pass through a layer together. Sums cancel here, so only the larger eigenvalues are reached.
"""

import math
from itertools import islice
from typing import Any

import numpy as np

from spectral.arrays import Array
from spectral.eigen.methods.estimate import EPS, Estimate, Request
from spectral.formulas.support import ABSENT
from spectral.kernels.base import Kernel
from spectral.numerics.arithmetic import EXTENDED, FLOATS, precision
from spectral.numerics.changes import CHANGING, Changes
from spectral.numerics.cosine import Cosine
from spectral.numerics.quadrature_rules import angle_mass
from spectral.numerics.sphere import gegenbauer_sequence, multiplicities
from spectral.numerics.unbounded_floats import UnboundedFloats
from spectral.runtime.heartbeat import beat

HAS_LONG_DOUBLES = bool(np.finfo(np.longdouble).eps < EPS)
_FURTHEST = 350
"""At this x the gap 1 - t is 1e-304, which is narrower than any spike that float64 can hold."""
_MOST_HALVINGS, _ROUNDINGS_PROBED = 3, 64
_STILL_LINEAR = 1e-3
"""A rounding that grows beyond this share of the kernel can have changed it in any way."""
_MOST_ENTRIES = 3e8
"""The most nodes times degrees."""
_SAFETY_FACTOR, _DRIFT_FACTOR = 2, 16
_FREQUENCY_MARGIN = 48
"""The rule's error falls as exp(-π/4) for each unit of frequency beyond the integrand's own."""


def trapezoid(request: Request) -> Estimate:
    """Halve the step until the sums have settled, or have met the level of rounding."""
    kernel, dim, top = request.kernel, request.dim, request.max_degree
    kind: Any = np.float64 if kernel.hints.sampled else np.longdouble
    eps = float(np.finfo(kind).eps)
    with np.errstate(under="ignore"):
        first, last, dropped, constant = _significant_range(request, kind)
        frequency = top + 9 * math.sqrt(dim) + _FREQUENCY_MARGIN
        step = float(np.float32(2 * math.pi / frequency))  # Its multiples are exact.
        indices = np.arange(math.floor(first / step), math.ceil(last / step) + 1, dtype=kind)
        best = Estimate.nothing(top)
        if len(indices) * top > _MOST_ENTRIES:
            return best
        sums, sizes = _sums(request, indices * step) * step
        drift = _drift(kernel)
        roundings = 16 + dim + np.arange(top + 1) + 4 * math.sqrt(kernel.hints.cost)
        noise = eps * (roundings + _steepness_at_minus_one(kernel, kind)) * sizes
        for halving in range(_MOST_HALVINGS):
            offsets = np.arange(1, 2 ** (halving + 1), 2) / 2 ** (halving + 1)
            between, _ = _sums(request, np.add.outer(indices, offsets).ravel() * step)
            between *= step / len(offsets)
            change, sums = _SAFETY_FACTOR * np.abs(sums - between), (sums + between) / 2
            whole = sums + constant * (np.arange(top + 1) == 0)
            floor = noise + drift * np.abs(whole) + dropped + _table_errors(request)
            values = UnboundedFloats.of(whole)
            log_errors = np.log(change + floor + np.finfo(kind).tiny).astype(float)
            best = Estimate.of_floats(values, log_errors)
            if (change <= floor)[request.short(best)].all():
                break
    return best


def _values(kernel: Kernel, x: Array) -> tuple[Any, Array]:
    """Give the kernel at t = tanh x, as a constant and what is added to it."""
    x = np.append(x.dtype.type(0), x)
    fall, poles = np.exp(-2 * np.abs(x)), np.where(x < 0, -1, 1)
    value, gap = np.tanh(x), 2 * fall / (1 + fall)
    if kernel.hints.kinked or kernel.hints.sampled or kernel.support.even == ABSENT:
        ops = FLOATS if kernel.hints.sampled else EXTENDED
        return 0, kernel.evaluate(Cosine(value, poles, gap), ops)[1:]
    gap = np.where(x < 0, 2 - gap, gap)
    found = kernel.evaluate(Cosine(Changes(value, value), 1, Changes(gap, -value)), CHANGING)
    return found.value[0], found.change[1:]


def _density(x: Array, dim: int) -> Array:
    """Give the density of x = artanh t for uniform points."""
    with precision(128):
        [mass] = EXTENDED.of_balls(np.array([angle_mass(dim)]))
    return np.asarray((1 / np.cosh(x)) ** (dim - 1) / mass, dtype=x.dtype)


def _sums(request: Request, x: Array) -> Array:
    """Add up the integrand of each degree at ±x, and its absolute value."""
    kernel, dim = request.kernel, request.dim
    beat(f"trapezoid rule on {len(x):,} nodes")
    if ABSENT in kernel.support:
        _, right = _values(kernel, x)
        left = right if kernel.support.odd == ABSENT else -right
    else:
        right, left = np.split(_values(kernel, np.concatenate([x, -x]))[1], 2)
    weights = _density(x, dim) * np.where(x == 0, 0.5, 1)
    by_parity = weights * (right + left), weights * (right - left)
    sizes = weights * (np.abs(right) + np.abs(left))
    polynomials = gegenbauer_sequence(np.tanh(x), dim=dim, one=x.dtype.type(1))
    rows = enumerate(islice(polynomials, request.max_degree + 1))
    return np.array([(row @ by_parity[k % 2], np.abs(row) @ sizes) for k, row in rows]).T


def _significant_range(request: Request, kind: Any) -> tuple[float, float, Any, Any]:
    """Find the range of x that counts, and bound the integral outside it. Give the constant too.

    The kernel rises with x and the density falls, so their values at whole x bound both.
    """
    x = np.array([0, request.dim**-0.5, *range(1, _FURTHEST)], dtype=kind)
    (constant, values), density = _values(request.kernel, x), _density(x, request.dim)
    least, most = (
        np.diff(x) * ends for ends in (values[:-1] * density[1:], values[1:] * density[:-1])
    )
    typical = max(least.max(), x[1] * values[1] * density[1])
    # The factor allows for the cancellation that a table can bear and still have its digits.
    [counts] = np.nonzero(most > 1e-4 * np.finfo(kind).eps * typical)
    dropped = 2 * (most[: counts[0]].sum() + most[counts[-1] + 1 :].sum())
    return float(x[counts[0]]), float(x[counts[-1] + 1]), dropped, constant


def _steepness_at_minus_one(kernel: Kernel, kind: Any) -> float:
    """Measure how far the layers magnify the rounding of a cosine near -1, which has no gap.

    A network that is nearly odd has a second spike there. An odd one is not evaluated there.
    """
    if ABSENT in kernel.support:
        return 0.0
    gap = _ROUNDINGS_PROBED * np.finfo(kind).eps
    _, (end, near, middle) = _values(kernel, np.array([-_FURTHEST, np.log(gap / 2) / 2, 1], kind))
    share = abs(near - end) / max(abs(end), abs(middle))
    return float(_SAFETY_FACTOR * share / gap) if share < _STILL_LINEAR else math.inf


def _drift(kernel: Kernel) -> float:
    """Estimate the relative error that comes from the layers' variances, which all nodes share.

    That of float64 is measured, and scaled down to long doubles.
    """
    if kernel.hints.sampled:
        return 0.0
    [peak] = kernel.evaluate(Cosine.of(np.ones(1, dtype=np.longdouble)), EXTENDED)
    in_floats = abs(float(kernel.trace / peak - 1)) / EPS + kernel.hints.cost
    return _DRIFT_FACTOR * in_floats * float(np.finfo(np.longdouble).eps)


def _table_errors(request: Request) -> Array:
    """Bound what an error in the kernel's values does to each β_k. P_k has the size 1/√N_k."""
    counts = multiplicities(request.max_degree, dim=request.dim)
    sizes = np.exp([-math.log(count) / 2 for count in counts])
    return np.asarray(request.kernel.hints.value_error * request.kernel.trace * sizes)
