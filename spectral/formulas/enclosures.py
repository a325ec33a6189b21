"""Bounds on a formula in one variable that hold on a whole interval, by ball arithmetic."""

from collections.abc import Callable
from typing import Any

from flint import acb, arb, arb_series, ctx

from spectral.errors import InputError
from spectral.formulas.formula import Formula
from spectral.numerics.arithmetic import Series, precision

_MONOTONE = ("exp", "log", "sqrt", "asin", "acos", "atan", "sinh", "tanh", "erf")
_MOST_OPERATIONS = 500_000
"""One search of a formula stops after this many operations, which is about a second."""


def cannot_bound(place: arb) -> InputError:
    """Build the refusal for a formula whose bounds do not close in."""
    return InputError(
        f"The formula varies too fast, or cancels too much, near {float(place):.3g} to be bounded "
        "between its samples. Simplify it, or widen its narrowest feature."
    )


class Allowance:
    """The operations that a search may still spend before it refuses the formula."""

    def __init__(self) -> None:
        self.left = _MOST_OPERATIONS

    def spend(self, operations: int, place: arb) -> None:
        """Count work that is about to be done near a place."""
        self.left -= operations
        if self.left < 0:
            raise cannot_bound(place)


class _Enclosing(Series):
    """Real balls, complex balls and series of balls, with every radius kept."""

    def call(self, name: str, x: Any) -> Any:
        if isinstance(x, arb_series):
            return super().call(name, x)
        if isinstance(x, acb) or name not in _MONOTONE:
            return getattr(x, name)()
        # The two ends give a tighter bound, and can be held inside the function's domain.
        low, high = x.lower(), x.upper()
        if name == "sqrt":
            low, high = low.max(arb(0)), high.max(arb(0))
        elif name in ("asin", "acos"):
            low, high = (end.max(arb(-1)).min(arb(1)) for end in (low, high))
        return getattr(low, name)().union(getattr(high, name)())


ENCLOSING = _Enclosing()


def is_root(node: Formula) -> bool:
    """Say whether a node is a square root, or a power whose exponent is not whole."""
    return node.kind == "sqrt" or (node.kind == "^" and node.operands[1].integer is None)


def sign_of(ball: arb) -> int:
    """Give 1 or -1 where the sign is certain, and otherwise 0."""
    return int(ball > 0) - int(ball < 0)


def vanishes(ball: arb) -> bool:
    """Say whether the enclosure of a value at one place is 0 to the working precision."""
    return ball.is_finite() and sign_of(ball) == 0


def middle(low: arb, high: arb) -> arb:
    """Give the midpoint of two places, as an exact number."""
    return ((low + high) / 2).mid()


def _is_ramp(node: Formula) -> bool:
    """Recognise the sum u + abs(u), as relu writes it."""
    first, second = node.operands
    return second.kind == "abs" and second.operands[0] is first


def _whole_power(base: Any, exponent: int) -> Any:
    """Square and multiply. FLINT's own power gives NaN for a ball that holds 0."""
    result = arb(1)
    for bit in f"{exponent:b}":
        result = result * result
        if bit == "1":
            result = result * base
    return result


class Branch:
    """A formula between two of its kinks, where each `abs` and `sign` has one fixed sign.

    With those signs fixed the formula is analytic, so it has derivatives and complex values.
    """

    def __init__(self, formula: Formula, inside: arb) -> None:
        self.formula = formula
        self.variables = formula.variables
        self.signs: dict[Formula, int] = {}

        def note_sign(node: Formula, operands: list[arb]) -> None:
            if node.kind in ("abs", "sign"):
                self.signs[node] = sign_of(operands[0])

        self.values(inside, before=note_sign)

    def values(
        self, x: Any, *, before: Callable[[Formula, list[Any]], Any] | None = None
    ) -> dict[Formula, Any]:
        """Enclose every node at a ball or a series x.

        `before` sees each node with its operands, and may return a value to stand for it.
        """
        variables = dict.fromkeys(self.variables, x)
        values: dict[Formula, Any] = {}
        for node in self.formula.nodes:
            operands = [values[operand] for operand in node.operands]
            value = before(node, operands) if before else None
            values[node] = self._operate(node, operands, variables) if value is None else value
        return values

    def value(self, x: Any) -> Any:
        """Enclose the whole formula."""
        return self.values(x)[self.formula]

    def taylor(self, x: arb, length: int) -> list[arb]:
        """Enclose the first Taylor coefficients about each point of x, or give NaN."""
        with precision(ctx.prec, length):
            try:
                series = arb_series([0]) + self.value(arb_series([x, 1]))
            except ValueError, ZeroDivisionError:  # FLINT found a singularity inside x.
                return [arb.nan()] * length
        return [series[order] for order in range(length)]

    def _operate(self, node: Formula, operands: list[Any], variables: dict[str, Any]) -> Any:
        if node.kind == "abs":
            return operands[0] * self.signs[node]
        if node.kind == "+" and _is_ramp(node):
            # Adding u to -u would double the radius, where the sum is exactly 0.
            return operands[0] * (1 + self.signs[node.operands[1]])
        if node.kind == "sign":
            return arb(self.signs[node])
        if node.kind == "^" and (whole := node.operands[1].integer) is not None:
            return _whole_power(operands[0], whole)
        if node.kind == "^" and all(isinstance(x, arb) for x in operands):
            base, exponent = operands
            if exponent > 0 and not base > 0:
                return arb(0).union(base.abs_upper() ** exponent)
        return node.operate(operands, variables, ENCLOSING)
