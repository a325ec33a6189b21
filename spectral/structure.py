"""What can be reasoned out of a formula in one variable: its exact zeros and its kinks."""

from __future__ import annotations

from math import inf
from typing import Any, NamedTuple

import numpy as np
from flint import arb, ctx, fmpq, fmpq_poly

from spectral import limits
from spectral.arithmetic import BALLS, FLOATS, Arithmetic
from spectral.errors import InputError
from spectral.formula import EVEN_FUNCTIONS, ODD_FUNCTIONS, Formula
from spectral.sphere import Array


class Support(NamedTuple):
    """The polynomial degrees of a function's even and odd parts. Above them β_k is exactly 0."""

    even: float = inf
    odd: float = inf

    def plus(self, other: Support) -> Support:
        """Give the support of a sum."""
        return Support(max(self.even, other.even), max(self.odd, other.odd))

    def times(self, other: Support) -> Support:
        """Give the support of a product."""

        def top(*pairs: tuple[float, float]) -> float:
            return max((a + b for a, b in pairs if min(a, b) >= 0), default=ABSENT)

        return Support(
            top((self.even, other.even), (self.odd, other.odd)),
            top((self.even, other.odd), (self.odd, other.even)),
        )

    def zeros(self, max_degree: int) -> Array:
        """Mark the degrees whose eigenvalue is exactly 0."""
        degrees = np.arange(max_degree + 1)
        return degrees > np.where(degrees % 2, self.odd, self.even)


ABSENT = -inf
ZERO, CONSTANT, LINEAR = Support(ABSENT, ABSENT), Support(0, ABSENT), Support(ABSENT, 1)
EVEN, ODD = Support(inf, ABSENT), Support(ABSENT, inf)


def support_of(formula: Formula) -> Support:
    """Bound the degrees of the formula's even and odd parts."""

    def of_function(name: str, argument: Support) -> Support:
        if argument.odd == ABSENT:
            return CONSTANT if argument.even <= 0 else EVEN
        if argument.even != ABSENT:
            return Support()
        if name == "acos":
            return CONSTANT.plus(ODD)
        if name in ("/", *ODD_FUNCTIONS):
            return ODD
        return EVEN if name in EVEN_FUNCTIONS else Support()

    def visit(node: Formula, parts: list[Support]) -> Support:
        match node.kind:
            case "number" | "pi":
                return ZERO if node.integer == 0 else CONSTANT
            case "variable":
                return LINEAR
            case "+" | "-":
                return parts[0].plus(parts[1])
            case "*":
                return parts[0].times(parts[1])
            case "/":
                return parts[0].times(of_function("/", parts[1]))
            case "^" if (whole := node.operands[1].integer) is not None:
                result = CONSTANT
                for bit in f"{whole:b}":
                    result = result.times(result).times(parts[0] if bit == "1" else CONSTANT)
                return result
            case "^":
                return of_function("^", parts[0].plus(parts[1]))
        return of_function(node.kind, parts[0])

    return formula.fold(visit)


class Rationals(Arithmetic):
    """Polynomials with rational coefficients. Anything else raises TypeError."""

    pi = None

    def number(self, value: Any) -> Any:
        return fmpq(value.numerator, value.denominator)

    def call(self, name: str, x: Any) -> Any:
        raise TypeError(f"{name} is not rational.")

    variable = fmpq_poly([0, 1])


def is_polynomial(support: Support) -> bool:
    """Say whether the function is a polynomial small enough to expand."""
    return max(support) <= limits.DEGREE


_GRID = np.sin(np.linspace(-np.pi / 2, np.pi / 2, 4097))


def require_finite(formula: Formula, name: str, *, reach: float = 1.0) -> None:
    """Refuse a formula with a pole, or with no real value, somewhere in [-reach, reach]."""
    grid = reach * _GRID

    def check(faulty: Array) -> None:
        if np.any(faulty):
            place = grid[np.argmax(faulty)]
            raise InputError(f"The formula has no finite real value near {name} = {place:.3g}.")

    check(~np.isfinite(_sample(formula, name, grid)))
    for node in formula.nodes:
        if node.kind in ("/", "tan"):
            divisor = node.operands[1] if node.kind == "/" else Formula("cos", node.operands)
            check(np.diff(np.sign(_sample(divisor, name, grid))) != 0)


def find_kinks(formula: Formula, name: str, *, reach: float = 1.0) -> list[arb]:
    """Locate, to the current precision, where a root, abs or sign meets 0 inside the range."""
    grid = reach * _GRID
    kinks = []
    for node in formula.nodes:
        fractional = node.kind == "^" and node.operands[1].integer is None
        if not (fractional or node.kind in ("abs", "sign", "sqrt")):
            continue
        argument = node.operands[0]
        signs = np.sign(_sample(argument, name, grid))
        touching = (signs[1:-1] == 0) & ((signs[:-2] != 0) | (signs[2:] != 0))
        kinks += [arb(place) for place in grid[1:-1][touching]]
        for index in np.flatnonzero(signs[:-1] * signs[1:] < 0):
            low, high = arb(grid[index]), arb(grid[index + 1])
            for _ in range(ctx.prec):
                middle = ((low + high) / 2).mid()
                same = argument.evaluate({name: middle}, BALLS).mid() * signs[index] > 0
                low, high = (middle, high) if same else (low, middle)
            kinks.append(low)
    return kinks


def _sample(formula: Formula, name: str, grid: Array) -> Array:
    with np.errstate(all="ignore"):
        return np.broadcast_to(formula.evaluate({name: grid}, FLOATS), grid.shape)
