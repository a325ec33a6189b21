"""Floats of any exponent: arrays with float64's precision, in which 1e-400 is not 0."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal
from typing import Any

import numpy as np
from flint import arb

from spectral.arrays import Array

_LARGEST_EXPONENT = 2**58
"""Sums of a few exponents must fit in 64 bits."""


def decimal_context(digits: int) -> Context:
    """Make a decimal context that never overflows."""
    return Context(prec=digits, Emax=MAX_EMAX, Emin=MIN_EMIN, traps=[])


def to_decimal(mantissa: int | float, exponent: int, digits: int = 30) -> Decimal:
    """Return mantissa·2^exponent."""
    context = decimal_context(digits)
    return context.multiply(Decimal(mantissa), context.power(2, exponent))


def split_ball(ball: arb) -> tuple[int, int]:
    """Return the integers m and e of a ball's midpoint m·2^e."""
    mantissa, exponent = ball.mid().man_exp()
    return int(mantissa), int(exponent)


@dataclass(frozen=True)
class UnboundedFloats:
    """mantissa·2^exponent, with each mantissa 0 or of size 1/2 to 1."""

    mantissa: Array
    exponent: Array

    @classmethod
    def of(cls, values: Any, exponent: Any = 0) -> UnboundedFloats:
        """Return values·2^exponent."""
        mantissa, shift = np.frexp(values)  # A long double keeps its range in this way.
        return cls(mantissa.astype(float, copy=False), shift.astype(np.int64) + exponent)

    @classmethod
    def of_balls(cls, balls: Iterable[arb]) -> UnboundedFloats:
        """Round the midpoints of balls. One whose exponent is beyond counting becomes NaN."""
        mantissas, exponents = [], []
        for ball in balls:
            finite = ball.mid().is_finite()
            mantissa, exponent = split_ball(ball) if finite else (0, 0)
            if not finite or abs(exponent) > _LARGEST_EXPONENT:
                mantissas.append(math.nan)
                exponents.append(0)
            else:
                excess = max(0, mantissa.bit_length() - 64)
                mantissas.append(float(mantissa >> excess))
                exponents.append(exponent + excess)
        return cls.of(mantissas, np.array(exponents, dtype=np.int64))

    @classmethod
    def running_product(cls, factors: Array) -> UnboundedFloats:
        """Return the cumulative product."""
        mantissa, shift = np.frexp(factors)
        exponent = np.cumsum(shift, dtype=np.int64)
        carried, carried_shift = 1.0, 0
        for start in range(0, len(factors), 512):  # 512 mantissas cannot underflow.
            block = slice(start, start + 512)
            mantissa[block] = carried * np.cumprod(mantissa[block])
            exponent[block] += carried_shift
            carried, extra = math.frexp(mantissa[block][-1])
            carried_shift += extra
        return cls.of(mantissa, exponent)

    def __len__(self) -> int:
        return len(self.mantissa)

    def __getitem__(self, index: Any) -> UnboundedFloats:
        return UnboundedFloats(self.mantissa[index], self.exponent[index])

    def __mul__(self, other: UnboundedFloats) -> UnboundedFloats:
        return UnboundedFloats.of(self.mantissa * other.mantissa, self.exponent + other.exponent)

    def floats(self) -> Array:
        """Round to float64, where very small values become 0."""
        with np.errstate(over="ignore"):
            return np.asarray(np.ldexp(self.mantissa, self.exponent))

    def log(self) -> Array:
        """Return the natural logarithm of the absolute value."""
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(np.abs(self.mantissa)) + self.exponent * math.log(2))

    def decimals(self) -> list[Decimal]:
        """Convert to decimals."""
        return list(map(to_decimal, self.mantissa.tolist(), self.exponent.tolist(), strict=True))

    def overlaid(self, other: UnboundedFloats, indices: Array) -> UnboundedFloats:
        """Take the entries at these indices from another array."""
        mantissa, exponent = self.mantissa.copy(), self.exponent.copy()
        mantissa[indices], exponent[indices] = other.mantissa[indices], other.exponent[indices]
        return UnboundedFloats(mantissa, exponent)
