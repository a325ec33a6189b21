"""Kernels h(⟨x, x'⟩) on the sphere, and their sums and products."""

import math
from abc import ABC, abstractmethod
from fractions import Fraction
from functools import cached_property
from itertools import accumulate, repeat
from numbers import Real
from operator import mul

import numpy as np
from flint import arb, arb_series, ctx
from numpy.typing import ArrayLike

from spectral import limits
from spectral.arrays import Array
from spectral.errors import InputError
from spectral.formulas.support import CONSTANT, Support, is_polynomial
from spectral.kernels.hints import SolverHints
from spectral.kernels.poles import LEAST_MARGIN, Pole, measure_poles
from spectral.numerics.arithmetic import (
    BALLS,
    FLOATS,
    Arithmetic,
    Series,
    Value,
    as_typed,
    precision,
)
from spectral.numerics.cosine import Cosine

TILE = 2**15
"""A kernel is evaluated on this many floats at a time, so that temporaries stay in cache."""
_LONG_SERIES, _PILOT_SHARE = 1500, 12
_COSINE_SLACK = 1e-6
"""A product of two unit vectors may pass 1 by this much, as it does in float32."""


class Kernel(ABC):
    """A function of the cosine. Call it on arrays; add, multiply or scale it.

    Build one with `ntk`, `nngp` or `as_kernel`.

    Attributes:
        name: How tables and reports call the kernel.
        support: The degrees of its even and odd parts, from which its exact zeros follow.
        hints: What else is known of it, and so which methods `spectrum` may use.

    >>> from spectral import as_kernel
    >>> (2 * as_kernel("t^2") + 1)([0.0, 0.5]).tolist()
    [1.0, 1.5]
    """

    name: str
    support = Support()
    hints = SolverHints()

    @abstractmethod
    def evaluate(self, cosine: Cosine, ops: Arithmetic) -> Value:
        """Compute the kernel in any arithmetic.

        Args:
            cosine: The argument, with its distance from ±1.
            ops: The arithmetic that it is given in: floats, balls, series or symbols.

        Returns:
            The value, in that arithmetic.
        """

    def on_balls(self, cosines: Array) -> Array:
        """Evaluate on an array of balls, at the current precision.

        Args:
            cosines: An object array of FLINT's `arb`.

        Returns:
            An array of balls in the same shape.
        """
        # Adding zeros turns the one number of a constant kernel into an array.
        return np.asarray(0 * cosines + self.evaluate(Cosine.of(cosines), BALLS))

    def kinks(self) -> list[arb]:
        """Locate the kinks inside (-1, 1), to the current precision.

        Returns:
            The cosines at which the kernel is not smooth.
        """
        return []

    def pole_places(self) -> list[arb]:
        """Locate the places in [-1, 1] where the kernel has no finite value.

        Returns:
            Those cosines, to the current precision. The ones inside (-1, 1) are kinks too.
        """
        return []

    @cached_property
    def poles(self) -> list[Pole]:
        """Where the kernel has no finite value, and how fast it grows there."""
        return measure_poles(self.pole_places, self.on_balls)

    def require_integrable(self, dim: int) -> None:
        """Refuse a kernel that grows too fast at a pole to have eigenvalues.

        Args:
            dim: The ambient dimension. The higher it is, the less the sphere has near t = ±1.
        """
        for pole in self.poles:
            if pole.margin(dim) < LEAST_MARGIN:
                fault = f"The kernel {self} has no finite real value near t = {pole.place:.3g}"
                if pole.margin(limits.DIM) < LEAST_MARGIN:
                    raise InputError(f"{fault}, and is not integrable there, or too nearly not.")
                least = math.ceil(dim + LEAST_MARGIN - pole.margin(dim))
                raise InputError(
                    f"{fault}. It has eigenvalues from dim {least} on, not in dim {dim}."
                )

    def require_finite(self) -> None:
        """Refuse a kernel with a pole, for all but its table of eigenvalues on the sphere."""
        if self.poles:
            raise InputError(
                f"The kernel {self} has no finite value at t = {self.poles[0].place:.3g}. It has a "
                "table of eigenvalues on the sphere, but no learning curve and no Gram matrix, "
                "since these need its value at each pair of points."
            )

    def splits(self) -> list[arb]:
        """Give places in (-1, 1) that fence in each narrow bump, step or spike.

        Returns:
            The cosines at which a quadrature rule should start a new piece.
        """
        return []

    def ingredients(self) -> list[Kernel]:
        """List the parts that could be too small to notice in the whole, and still matter.

        Returns:
            Each such part, as a kernel.
        """
        return []

    def taylor_series(self, length: int) -> list[arb]:
        """Give the Taylor coefficients at 0, inside `precision(bits, length)`.

        Args:
            length: The number of coefficients.

        Returns:
            Those of t^0, t^1, ..., as balls. The zeros that `support` proves are exact.
        """
        # FLINT multiplies long series far faster if their coefficients are of one size.
        scale = self._radius(length // _PILOT_SHARE) if length > _LONG_SERIES else arb(1)
        series = arb_series([0]) + self.evaluate(Cosine.of(arb_series([0, scale])), Series())
        undo = accumulate(repeat(1 / scale), mul, initial=arb(1))
        coefficients = [*map(mul, series.coeffs(), undo, strict=False), *[arb(0)] * length][:length]
        zeros = self.support.zeros(length - 1)
        return [arb(0) if zero else c for c, zero in zip(coefficients, zeros, strict=True)]

    def _radius(self, length: int) -> arb:
        """Estimate the Taylor series' radius of convergence from its first terms."""
        with precision(ctx.prec, length):
            sizes = [abs(c.mid()) for c in self.taylor_series(length)]
        half = length // 2
        middle, last = (max(sizes[end - 4 : end]) for end in (half, 2 * half))
        ratio = float((middle / last).root(half)) if middle > 0 and last > 0 else 1.0
        return arb(ratio if 0 < ratio < math.inf else 1.0)

    def __call__(self, cosines: ArrayLike) -> Array:
        """Evaluate in float64.

        Args:
            cosines: A number or an array of any shape, with values in [-1, 1].

        Returns:
            The kernel's values, in the same shape.
        """
        values = np.asarray(cosines, dtype=float)
        if not np.all(np.abs(values) <= 1 + _COSINE_SLACK):
            raise InputError("Cosines must lie in [-1, 1]. Put the points on the sphere first.")
        flat, result = values.ravel(), np.empty(values.size)
        for start in range(0, values.size, TILE):
            cosine = Cosine.of_floats(np.clip(flat[start : start + TILE], -1, 1))
            result[start : start + TILE] = self.evaluate(cosine, FLOATS)
        if not np.isfinite(result).all():
            self.require_finite()
        return result.reshape(values.shape)[()]

    @cached_property
    def trace(self) -> float:
        """h(1), which is the sum of all eigenvalues counted with multiplicity."""
        self.require_finite()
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

    def __init__(self, value: float | Fraction) -> None:
        if not isinstance(value, Real) or not np.isfinite(float(value)):
            raise InputError(f"A kernel combines with a kernel or a finite number, not {value!r}.")
        self.value = as_typed(value)
        self.name = f"{float(value):g}"
        self.hints = SolverHints(definite=self.value >= 0)

    def evaluate(self, cosine: Cosine, ops: Arithmetic) -> Value:
        return ops.number(self.value)


class Combination(Kernel):
    """The sum or the product of two kernels."""

    def __init__(self, left: Kernel, symbol: str, right: Kernel | float) -> None:
        right = right if isinstance(right, Kernel) else Constant(right)
        self.parts, self.symbol = (left, right), symbol
        self.name = f"({left} {symbol} {right})"
        self.support = (left.support.plus if symbol == "+" else left.support.times)(right.support)
        # A polynomial has no branch cut, so it leaves the other part's cuts as they are.
        offsets = {p.hints.branch_offset for p in self.parts if not is_polynomial(p.support)}
        self.hints = SolverHints(
            definite=left.hints.definite and right.hints.definite,
            branch_offset=offsets.pop() if len(offsets) == 1 else None,
            entire=left.hints.entire and right.hints.entire,
            sampled=left.hints.sampled or right.hints.sampled,
            numerical=left.hints.numerical or right.hints.numerical,
            composable=left.hints.composable or right.hints.composable,
            kinked=left.hints.kinked or right.hints.kinked,
            keeps_gaps=all(p.hints.keeps_gaps or isinstance(p, Constant) for p in self.parts),
            value_error=left.hints.value_error + right.hints.value_error,
            cost=left.hints.cost + right.hints.cost,
        )

    def evaluate(self, cosine: Cosine, ops: Arithmetic) -> Value:
        left, right = (part.evaluate(cosine, ops) for part in self.parts)
        return left + right if self.symbol == "+" else left * right

    def kinks(self) -> list[arb]:
        return [kink for part in self.parts for kink in part.kinks()]

    def pole_places(self) -> list[arb]:
        return [place for part in self.parts for place in part.pole_places()]

    def splits(self) -> list[arb]:
        return [split for part in self.parts for split in part.splits()]

    def ingredients(self) -> list[Kernel]:
        inner = [ingredient for part in self.parts for ingredient in part.ingredients()]
        return [*inner, *(part for part in self.parts if max(part.support) > 0)]
