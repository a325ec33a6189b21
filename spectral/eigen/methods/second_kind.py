"""Gegenbauer functions of the second kind, Q_k(z) = E[P_k(t)/(z - t)], in float64.

With D_k = Q_(k-1) - Q_k, their recurrence reads k D_k = (k+d-2) D_(k+1) + (2k+d-2)(z-1) Q_k.
Run downwards for z > 1 it adds only positive terms, and (z-1) Q_0 + D_1 = 1 fixes the scale.
Values are returned over `common_scale`, which keeps them inside float64.
"""

import math

import numpy as np

from spectral.arrays import Array
from spectral.numerics.unbounded_floats import UnboundedFloats

_RODRIGUES_GRID = np.linspace(0, 1, 64)
_LOWEST_START = 48
"""From this degree on, Rodrigues' density is regular enough for that grid."""
_LOG_CUTOFF = 40
"""A share of e^-40 is below float64's precision."""
_NEWTON_STEPS = 5
_SUM_BLOCK = 128
_DEEPEST_LOG = 600
"""Smaller values count for nothing, and denormal numbers would be slow."""


def common_scale(dim: int, top: int) -> UnboundedFloats:
    """Return Q_k(1)/Q_0(1) for k = 0 to top, or ones where d <= 3."""
    degrees = np.arange(1.0, top + 1)
    return UnboundedFloats.running_product(np.append(1.0, degrees / (degrees + max(dim - 3, 0))))


def _pole_decay(dim: int, top: int) -> Array:
    """Return D_k/Q_k at z = 1, for k = 1 to top."""
    return max(dim - 3, 0) / np.arange(1.0, top + 1)


def cut_values(excess: Array, dim: int, top: int) -> Array:
    """Evaluate the scaled Q_0 to Q_top at the real points 1 + excess, one degree to a row."""
    start = max(top, _LOWEST_START)
    first, decay = _recur(excess, _rodrigues_ratio(excess, dim, start), dim, start)
    reference = _pole_decay(dim, top)[:, None]
    # Q_(k-1)/Q_k is 1 + decay. A product of those would round the same way at every step and
    # drift, so their logarithms are added instead.
    logs = np.zeros((top + 1, len(excess)))
    rises = np.subtract(decay[:top], reference, out=logs[1:])
    rises /= 1 + reference
    np.log1p(rises, out=rises)
    # For the same reason the running sum is taken in blocks.
    carried = 0.0
    for block in np.split(logs, range(_SUM_BLOCK, top + 1, _SUM_BLOCK)):
        np.cumsum(block, axis=0, out=block)
        block += carried
        carried = block[-1]
    # The rest is done in place too, since a fresh array of this size costs as much as the step.
    values = np.exp(np.negative(np.minimum(logs, _DEEPEST_LOG, out=logs), out=logs), out=logs)
    values *= first
    return np.asarray(values)


def far_values(points: Array, dim: int, top: int, radius: float) -> Array:
    """Evaluate the scaled Q_0 to Q_top at complex points with |z| >= radius."""
    # Each step down shrinks the error of a wrong start by exp(-2·acosh(radius)) or more.
    start = top + math.ceil(_LOG_CUTOFF / 2 / math.acosh(radius))
    first, decay = _recur(points - 1, np.ones_like(points), dim, start)
    ratios = (1 + _pole_decay(dim, top)[:, None]) / (1 + decay[:top])
    return np.cumprod(np.vstack([first, ratios]), axis=0)


def _recur(excess: Array, ratio: Array, dim: int, start: int) -> tuple[Array, Array]:
    """From ratio = D_(start+1)/Q_start, return Q_0 and the rows D_k/Q_k for k = 1 to start."""
    degrees = np.arange(1.0, start + 1)
    decay = np.multiply.outer((2 * degrees + dim - 2) / degrees, excess)
    carries = (degrees + dim - 2) / degrees
    for row, carry in zip(decay[::-1], carries[::-1].tolist(), strict=True):
        row += carry * ratio
        ratio = row / (1 + row)
    return 1 / (excess + ratio), decay


def _rodrigues_ratio(excess: Array, dim: int, degree: int) -> Array:
    """Return D_(k+1)/Q_k, the mean of 1 - t under (1-t²)^(k+(d-3)/2)/(x-t)^(k+1).

    In s = log y, y = (1-t)/(1+t), the density is y^a (1+y)^-b (1+c/y)^-n, which is log-concave.
    """
    a, b, n = (dim - 3) / 2, degree + dim - 2, degree + 1
    c = (excess / (2 + excess))[:, None]

    def log_density(s: Array) -> Array:
        y = np.exp(s)
        return np.asarray(a * s - b * np.log1p(y) - n * np.log1p(c / y))

    # The density peaks at the root of a quadratic in y, taken in the form that does not cancel.
    linear, constant = a + c * (a - b + n), c * (a + n)
    root = np.sqrt(linear**2 + 4 * (b - a) * constant)
    peak = np.where(linear > 0, (linear + root) / (2 * (b - a)), 2 * constant / (root - linear))
    centre = np.log(peak)
    height = log_density(centre)
    # Newton's method finds, on each side, where the density has become negligible. Since the
    # log is concave, every step ends outside that range and so cuts nothing off.
    left = np.minimum(centre - 0.5, np.log(c * _LOG_CUTOFF / n))
    ends = np.hstack([left, np.maximum(centre + 0.5, 0)])
    for _ in range(_NEWTON_STEPS):
        y = np.exp(ends)
        slope = a - b * y / (1 + y) + n * c / (y + c)
        ends -= (log_density(ends) - height + _LOG_CUTOFF) / slope
    s = ends[:, :1] + (ends[:, 1:] - ends[:, :1]) * _RODRIGUES_GRID
    density = np.exp(log_density(s) - height)
    # The trapezoid rule gives the mean of 1 - t, which is 2/(1 + 1/y).
    return np.asarray((density * 2 / (1 + np.exp(-s))).sum(axis=1) / density.sum(axis=1))
