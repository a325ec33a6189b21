"""Power series whose coefficients are all 0 or more, in float64.

Their sums, products and compositions cancel nothing, so even a tiny coefficient keeps its digits.
"""

import math
from dataclasses import dataclass
from itertools import product
from typing import SupportsFloat

import numpy as np

from spectral.arrays import Array
from spectral.runtime.heartbeat import beat

UNDERFLOW = 1e-300
"""Smaller coefficients count as 0, since denormal numbers would be slow."""


@dataclass(frozen=True)
class PositiveSeries:
    """The coefficients of t^0, t^1, ... It adds and multiplies with its like, and with numbers."""

    coefficients: Array

    def __add__(self, other: PositiveSeries | SupportsFloat) -> PositiveSeries:
        if isinstance(other, PositiveSeries):
            return PositiveSeries(self.coefficients + other.coefficients)
        shifted = self.coefficients.copy()
        shifted[0] += float(other)
        return PositiveSeries(shifted)

    def __mul__(self, other: PositiveSeries | SupportsFloat) -> PositiveSeries:
        if isinstance(other, PositiveSeries):
            return PositiveSeries(_product(self.coefficients, _by_parity(other.coefficients)))
        return PositiveSeries(self.coefficients * float(other))

    def __truediv__(self, number: SupportsFloat) -> PositiveSeries:
        return PositiveSeries(self.coefficients / float(number))

    __radd__, __rmul__ = __add__, __mul__

    def inside(self, *outers: Array) -> list[PositiveSeries]:
        """Give Σ outer[n]·self^n for each list of coefficients, by Brent and Kung's method.

        The low powers of the series are formed once. Each block of an outer series is a sum of
        them, and Horner's rule joins the blocks.
        """
        block = 2 * math.ceil(math.sqrt(sum(map(len, outers))) / 2)
        powers, own = [np.eye(1, len(self.coefficients))[0]], _by_parity(self.coefficients)
        for _ in range(block):
            powers.append(_product(powers[-1], own))
        stride, low_powers, results = _by_parity(powers.pop()), np.array(powers), []
        for outer in outers:
            blocks = np.pad(outer, (0, -len(outer) % block)).reshape(-1, block) @ low_powers
            total = blocks[-1]
            for lower in blocks[-2::-1]:
                total = _product(total, stride) + lower
            results.append(PositiveSeries(total))
        return results


def _product(first: Array, second: list[tuple[int, Array]]) -> Array:
    """Multiply term by term, since an FFT would lose the small ones. Runs of zeros cost nothing."""
    beat()
    result = np.zeros(len(first))
    for (low, a), (high, b) in product(_by_parity(first), second):
        target = result[low + high :: 2]
        if size := len(target):
            terms = np.convolve(a[:size], b[:size])[:size]
            target[: len(terms)] += terms
    return result


def _by_parity(coefficients: Array) -> list[tuple[int, Array]]:
    """Give the first order and the coefficients of each parity that is present."""
    parts = []
    for parity in (0, 1):
        own = coefficients[parity::2]
        [present] = (own > UNDERFLOW).nonzero()
        if len(present):
            parts.append((2 * int(present[0]) + parity, own[present[0] : present[-1] + 1]))
    return parts
