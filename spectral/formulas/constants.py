"""Numbers that are written as formulas, such as sqrt(2)."""

import math
from fractions import Fraction
from functools import cached_property

from flint import arb

from spectral import limits
from spectral.errors import InputError
from spectral.formulas.parser import parse
from spectral.numerics.arithmetic import BALLS, Arithmetic, Symbols, Value, as_typed, precision
from spectral.numerics.unbounded_floats import split_ball

_BITS = 4 * limits.DIGITS + 512
"""Enough for the most digits that a table can have."""


class Written(float):
    """A float that remembers its formula, so that sqrt(2) is the root of 2 at any precision."""

    text: str

    def __new__(cls, text: str) -> Written:
        """Work the formula out. It is walked, and never run as code."""
        number = super().__new__(cls, _ball(text).mid())
        number.text = text
        return number

    def __reduce__(self) -> tuple[type[Written], tuple[str]]:
        return Written, (self.text,)

    @cached_property
    def square(self) -> Fraction:
        """The square, to more digits than any table has."""
        if (formula := parse(self.text)).kind == "number":
            return Fraction(formula.value**2)
        mantissa, exponent = split_ball(_ball(self.text))
        return (mantissa * Fraction(2) ** exponent) ** 2


def _ball(text: str) -> arb:
    formula = parse(text)
    if formula.variables:
        raise InputError(f"The formula must be a number, and cannot hold {min(formula.variables)}.")
    with precision(_BITS):
        rough = formula.evaluate({}, BALLS).mid()
    with precision(2 * _BITS):
        value, tiny = formula.evaluate({}, BALLS).mid(), arb(2) ** -(_BITS // 2)
        if abs(value) < tiny:
            return arb(0)  # sin(pi), say, leaves only rounding.
        if not math.isfinite(value) or not abs(rough / value - 1) < tiny:
            raise InputError("The formula has no finite real value.")
    with precision(_BITS):
        return (+value).mid()


def read_number(name: str, value: object) -> object:
    """Read text such as 0.5, 1/3 or sqrt(2) as a float. Anything but text is left as it is."""
    if not isinstance(value, str):
        return value
    try:
        return float(value)
    except ValueError:
        pass
    try:
        return Written(value)
    except InputError as error:
        kind, example = ("whole number", "10^4") if name == "steps" else ("number", "sqrt(2)")
        raise InputError(
            f"{name} takes a {kind} or a formula such as {example}, not {value[:40]!r}. {error}"
        ) from None


def square_of(number: float, ops: Arithmetic) -> Value:
    """Give the square of a number as it was typed or written, in any arithmetic."""
    if not isinstance(number, Written):
        return ops.number(as_typed(number) ** 2)
    if isinstance(ops, Symbols):
        return parse(number.text).evaluate({}, ops) ** 2
    return ops.number(number.square)
