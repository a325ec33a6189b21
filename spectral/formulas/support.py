"""The parity and polynomial degree of a function, from which its exact zeros follow."""

from math import inf
from typing import NamedTuple

import numpy as np

from spectral import limits
from spectral.arrays import Array
from spectral.formulas.formula import EVEN_FUNCTIONS, ODD_FUNCTIONS, Formula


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
"""The degree of a part that is identically 0. A part that is no polynomial has degree inf."""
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
            case "/" if _is_logistic_divisor(node.operands[1]):
                return parts[0].times(CONSTANT.plus(ODD))
            case "/":
                return parts[0].times(of_function("/", parts[1]))
            case "log" if _is_logistic_divisor(node.operands[0]):
                # log(1 + exp(u)) is u/2 plus an even function.
                [power] = (part for part in node.operands[0].operands if part.kind == "exp")
                return EVEN.plus(support_of(power.operands[0]))
            case "^" if (whole := node.operands[1].integer) is not None:
                result = CONSTANT
                # This is the power by repeated squaring.
                for bit in f"{whole:b}":
                    result = result.times(result)
                    if bit == "1":
                        result = result.times(parts[0])
                return result
            case "^":
                return of_function("^", parts[0].plus(parts[1]))
        return of_function(node.kind, parts[0])

    return formula.fold(visit)


def _is_logistic_divisor(node: Formula) -> bool:
    """Recognise 1 + exp(u) with u odd. Its reciprocal is 1/2 plus an odd function."""
    if node.kind != "+":
        return False
    return any(
        one.integer == 1 and power.kind == "exp" and support_of(power.operands[0]).even == ABSENT
        for one, power in (node.operands, node.operands[::-1])
    )


def is_polynomial(support: Support) -> bool:
    """Say whether the function is a polynomial small enough to expand."""
    return max(support) <= limits.DEGREE
