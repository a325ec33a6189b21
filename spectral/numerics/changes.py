"""Values that also know how far each lies from the first, with no cancellation.

A deep network with biases has a kernel that is constant but for a part as small as 1e-100. That
part decides every eigenvalue above degree 0, and no difference of two floats could show it.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from spectral.arrays import Array
from spectral.numerics.arithmetic import ExtendedFloats
from spectral.numerics.cosine import Cosine


@dataclass(frozen=True)
class Changes:
    """An array of values, and value - value[0]. Any other operand is one number for them all."""

    value: Array
    change: Array

    __array_ufunc__ = None
    """NumPy's numbers then leave their operators to this class."""

    def __add__(self, other: Any) -> Changes:
        if isinstance(other, Changes):
            return Changes(self.value + other.value, self.change + other.change)
        return Changes(self.value + other, self.change)

    def __mul__(self, other: Any) -> Changes:
        if isinstance(other, Changes):
            change = self.change * other.value + self.value[0] * other.change
            return Changes(self.value * other.value, change)
        return Changes(self.value * other, self.change * other)

    def __truediv__(self, other: Any) -> Changes:
        return self * (1 / other)

    def __rtruediv__(self, number: Any) -> Changes:
        value = number / self.value
        return Changes(value, -self.change * value / self.value[0])

    def __neg__(self) -> Changes:
        return self * -1

    def __sub__(self, other: Any) -> Changes:
        return self + -other

    def __rsub__(self, other: Any) -> Changes:
        return -self + other

    __radd__, __rmul__ = __add__, __mul__


class _Changing(ExtendedFloats):
    """Long doubles as `Changes`. It knows the functions that smooth activations need."""

    def call(self, name: str, x: Any) -> Any:
        if not isinstance(x, Changes):
            return super().call(name, x)
        value = super().call(name, x.value)
        match name:
            case "sqrt":
                return Changes(value, x.change / (value + value[0]))
            case "atan":
                return Changes(value, np.arctan2(x.change, 1 + x.value * x.value[0]))
            case "exp" | "expm1":
                larger = np.exp(np.maximum(x.value, x.value[0]))
                return Changes(value, np.copysign(larger * np.expm1(-np.abs(x.change)), x.change))
        raise TypeError(f"The change in {name} is not known.")

    def damped_sinh_cosh(self, x: Any, damping: Any) -> tuple[Any, Any]:
        if not isinstance(x, Changes):
            return super().damped_sinh_cosh(x, damping)
        sinh, cosh = super().damped_sinh_cosh(x.value, damping)
        half = np.abs(x.change) / 2
        middle_sinh, middle_cosh = super().damped_sinh_cosh(
            x.value[0] + x.change / 2, damping - half
        )
        factor = np.copysign(np.expm1(-2 * half), x.change)
        return Changes(sinh, middle_cosh * factor), Changes(cosh, middle_sinh * factor)

    def at_least_zero(self, x: Any) -> Any:
        return Changes(np.maximum(x.value, 0), x.change) if isinstance(x, Changes) else max(x, 0)

    def reconciled(self, cosine: Cosine) -> Cosine:
        if not isinstance(cosine.value, Changes):
            return super().reconciled(cosine)
        value, _, gap = super().reconciled(Cosine(cosine.value.value, 1, cosine.gap.value))
        # Where values differ widely they give the change directly, and no error builds up in it.
        change = np.where(np.abs(gap - gap[0]) > gap[0] / 2, gap[0] - gap, cosine.value.change)
        return Cosine(Changes(value, change), 1, Changes(gap, -change))


CHANGING = _Changing()
