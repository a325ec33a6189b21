"""Gegenbauer functions of the second kind, Q_k(z) = E[P_k(t)/(z - t)], in float64.

With D_k = Q_(k-1) - Q_k, their recurrence reads k D_k = (k+d-2) D_(k+1) + (2k+d-2)(z-1) Q_k.
Run downwards for z > 1 it adds only positive terms, and (z-1) Q_0 + D_1 = 1 fixes the scale.
Values are returned over `common_scale`, which keeps them inside float64.
"""

import math

import numpy as np

from spectral.sphere import Array
from spectral.wide import Wide

_RODRIGUES_GRID = np.linspace(0, 1, 64)


def common_scale(dim: int, top: int) -> Wide:
    """Return Q_k(1)/Q_0(1) for k = 0 to top, or ones where d <= 3."""
    degrees = np.arange(1.0, top + 1)
    return Wide.running_product(np.append(1.0, degrees / (degrees + max(dim - 3, 0))))


def _pole_decay(dim: int, top: int) -> Array:
    """Return D_k/Q_k at z = 1, for k = 1 to top."""
    return max(dim - 3, 0) / np.arange(1.0, top + 1)


def cut_values(excess: Array, dim: int, top: int) -> Array:
    """Evaluate the scaled Q_0 to Q_top at the real points 1 + excess, one degree to a row."""
    start = max(top, 48)
    first, decay = _recur(excess, _rodrigues_ratio(excess, dim, start), dim, start)
    reference = _pole_decay(dim, top)[:, None]
    # Forming 1 + decay would round the same way at every step, and so drift.
    logs = np.zeros((top + 1, len(excess)))
    np.log1p((decay[:top] - reference) / (1 + reference), out=logs[1:])
    # For the same reason the running sum is taken in blocks.
    carried = 0.0
    for block in np.split(logs, range(128, top + 1, 128)):
        block[:] = np.cumsum(block, axis=0) + carried
        carried = block[-1]
    np.minimum(logs, 600, out=logs)  # Denormals are slow.
    return np.asarray(first * np.exp(-logs))


def far_values(points: Array, dim: int, top: int, radius: float) -> Array:
    """Do the same at complex points with |z| >= radius, where any start is soon forgotten."""
    start = top + math.ceil(20 / math.acosh(radius))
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

    linear, constant = a + c * (a - b + n), c * (a + n)
    root = np.sqrt(linear**2 + 4 * (b - a) * constant)
    peak = np.where(linear > 0, (linear + root) / (2 * (b - a)), 2 * constant / (root - linear))
    centre = np.log(peak)
    height = log_density(centre)
    # Newton's method finds where the density has fallen by e^-40. Concavity keeps it outside.
    ends = np.hstack([np.minimum(centre - 0.5, np.log(c * 40 / n)), np.maximum(centre + 0.5, 0)])
    for _ in range(5):
        y = np.exp(ends)
        ends -= (log_density(ends) - height + 40) / (a - b * y / (1 + y) + n * c / (y + c))
    s = ends[:, :1] + (ends[:, 1:] - ends[:, :1]) * _RODRIGUES_GRID
    density = np.exp(log_density(s) - height)
    return np.asarray((density * 2 / (1 + np.exp(-s))).sum(axis=1) / density.sum(axis=1))
