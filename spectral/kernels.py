"""Kernels h(⟨x, x'⟩) on the sphere, and their sums and products."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from flint import arb, arb_series
from numpy.typing import ArrayLike

from spectral.arithmetic import FLOATS, Arithmetic, Series, as_typed
from spectral.cosine import Cosine
from spectral.errors import InputError
from spectral.sphere import Array
from spectral.support import CONSTANT, Support, is_polynomial

TILE = 2**15
"""A kernel is evaluated on this many floats at a time, so that temporaries stay in cache."""


class Kernel(ABC):
    """A function of the cosine. Call it on arrays; add, multiply or scale it.

    The attributes tell `spectrum` what is known, and so which method is safe.
    """

    name: str
    support = Support()
    definite = False
    """Every Taylor coefficient is known to be >= 0."""
    branch_offset: float | None = None
    """Set to b if the only nearby singularities are square-root cuts from t = 1 and -1 - 2b."""
    decay_excess: int | None = None
    """Set to e if the eigenvalues are known to fall as degree^-(dim + e)."""
    sampled = False
    """The kernel can only be called on floats."""
    numerical = False
    """The kernel rests on a Hermite series, which is costly at high precision."""
    entire = True
    """No complex singularity is known that would slow its Taylor series."""
    cost = 1
    """The work of one evaluation, in layers."""

    @abstractmethod
    def evaluate(self, cosine: Cosine, ops: Arithmetic) -> Any:
        """Compute the kernel in any arithmetic."""

    def kinks(self) -> list[arb]:
        """Locate the kinks inside (-1, 1), to the current precision."""
        return []

    def splits(self) -> list[arb]:
        """Give places in (-1, 1) that fence in each narrow bump, step or spike."""
        return []

    def ingredients(self) -> list[Kernel]:
        """List the parts that could be too small to notice in the whole, and still matter."""
        return []

    def taylor_series(self, length: int) -> list[arb]:
        """Give the Taylor coefficients at 0, inside `precision(bits, length)`."""
        series = arb_series([0]) + self.evaluate(Cosine.of(arb_series([0, 1])), Series())
        coefficients = [*series.coeffs(), *[arb(0)] * length][:length]
        zeros = self.support.zeros(length - 1)
        return [arb(0) if zero else c for c, zero in zip(coefficients, zeros, strict=True)]

    def __call__(self, cosines: ArrayLike) -> Array:
        values = np.asarray(cosines, dtype=float)
        if not np.all(np.abs(values) <= 1 + 1e-6):
            raise InputError("Cosines must lie in [-1, 1]. Put the points on the sphere first.")
        flat, result = values.ravel(), np.empty(values.size)
        for start in range(0, values.size, TILE):
            cosine = Cosine.of_floats(np.clip(flat[start : start + TILE], -1, 1))
            result[start : start + TILE] = self.evaluate(cosine, FLOATS)
        return result.reshape(values.shape)[()]

    @cached_property
    def trace(self) -> float:
        """h(1), which is the sum of all eigenvalues counted with multiplicity."""
        return float(self(1.0))

    def __add__(self, other: Kernel | float) -> Kernel:
        return Combination(self, "+", other)

    def __mul__(self, other: Kernel | float) -> Kernel:
        return Combination(self, "*", other)

    def __sub__(self, other: Kernel | float) -> Kernel:
        return self + other * -1

    def __truediv__(self, number: float) -> Kernel:
        return self * Constant(1 / as_typed(number))

    __radd__, __rmul__ = __add__, __mul__

    def __repr__(self) -> str:
        return self.name


class Constant(Kernel):
    """A number, as a kernel."""

    support = CONSTANT

    def __init__(self, value: Any) -> None:
        if not isinstance(value, Real) or not np.isfinite(float(value)):
            raise InputError(f"A kernel combines with a kernel or a finite number, not {value!r}.")
        self.value = as_typed(value)
        self.name = f"{float(value):g}"
        self.definite = self.value >= 0

    def evaluate(self, cosine: Cosine, ops: Arithmetic) -> Any:
        return ops.number(self.value)


class Combination(Kernel):
    """The sum or the product of two kernels."""

    def __init__(self, left: Kernel, symbol: str, right: Kernel | float) -> None:
        right = right if isinstance(right, Kernel) else Constant(right)
        self.parts, self.symbol = (left, right), symbol
        self.name = f"({left} {symbol} {right})"
        self.support = (left.support.plus if symbol == "+" else left.support.times)(right.support)
        self.definite = left.definite and right.definite
        self.sampled = left.sampled or right.sampled
        self.numerical = left.numerical or right.numerical
        self.entire = left.entire and right.entire
        self.cost = left.cost + right.cost
        offsets = {part.branch_offset for part in self.parts if not is_polynomial(part.support)}
        self.branch_offset = offsets.pop() if len(offsets) == 1 else None

    def evaluate(self, cosine: Cosine, ops: Arithmetic) -> Any:
        left, right = (part.evaluate(cosine, ops) for part in self.parts)
        return left + right if self.symbol == "+" else left * right

    def kinks(self) -> list[arb]:
        return [kink for part in self.parts for kink in part.kinks()]

    def splits(self) -> list[arb]:
        return [split for part in self.parts for split in part.splits()]

    def ingredients(self) -> list[Kernel]:
        inner = [ingredient for part in self.parts for ingredient in part.ingredients()]
        return [*inner, *(part for part in self.parts if max(part.support) > 0)]
