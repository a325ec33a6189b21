"""The number systems that one formula runs on: floats, balls, power series and symbols."""

import copyreg
import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from functools import lru_cache, reduce
from typing import Any

import numpy as np
from flint import arb, arb_poly, arb_series, ctx, fmpq, fmpq_poly
lazy import scipy.special
lazy import sympy
lazy from scipy.special import erf

from spectral.numerics.cosine import Cosine

_FLINT_LOCK = threading.RLock()


@contextmanager
def precision(bits: int, series_length: int = 1) -> Iterator[None]:
    """Set FLINT's process-wide precision for one block, one thread at a time."""
    with _FLINT_LOCK:
        saved = ctx.prec, ctx.cap
        ctx.prec, ctx.cap = bits, series_length
        try:
            yield
        finally:
            ctx.prec, ctx.cap = saved


def _pickled(ball: arb) -> tuple[type, tuple[object, ...]]:
    """Say how to rebuild a ball exactly. FLINT's own class cannot be pickled or deep-copied."""
    parts = ball.mid(), ball.rad()
    return arb, tuple(
        tuple(map(int, part.man_exp())) if part.is_finite() else float(part) for part in parts
    )


copyreg.pickle(arb, _pickled)

type Value = Any
"""A number in one of the arithmetics: floats, balls, a power series or a SymPy expression.

They share no base class, and FLINT and SymPy ship no types from which to form a union.
"""


def as_typed(value: object) -> Fraction:
    """Read a float as the decimal that it prints as, so that 0.3 is 3/10 at any precision."""
    return value if isinstance(value, Fraction) else _decimal(str(value))


_decimal = lru_cache(maxsize=256)(Fraction)


def elementwise(function: Any, values: Any) -> Any:
    """Apply a function of one number to a number or to an object array."""
    return np.frompyfunc(function, 1, 1)(values)


class Arithmetic(ABC):
    """Constants and elementary functions. Values bring their own + - * /."""

    pi: Any = math.pi
    keeps_gaps = False
    """Whether a cosine near 1 must be held by its gap, since its value has too few digits."""

    def number(self, value: Fraction) -> Any:
        """Convert an exact constant."""
        return float(value)

    @abstractmethod
    def call(self, name: str, x: Any) -> Any:
        """Apply one of `spectral.formulas.formula.FUNCTIONS`."""

    def angle(self, gap: Any) -> Any:
        """Return θ from gap = 1 - cos θ, with no loss near θ = 0."""
        return 2 * self.call("asin", self.call("sqrt", gap / 2))

    def sine(self, gap: Any) -> Any:
        """Return sin θ from gap = 1 - cos θ."""
        return self.call("sqrt", gap * (2 - gap))

    def inverse_root(self, x: Any) -> Any:
        """Return 1/√x."""
        return 1 / self.call("sqrt", x)

    def arcsine(self, sine: Any, secant: Any) -> Any:
        """Return the angle that has this sine, and this positive secant."""
        return self.call("asin", sine)

    def bend(self, angle: Any, gap: Any) -> Any:
        """Return sin θ - θ cos θ."""
        return self.sine(gap) - angle * (1 - gap)

    def power(self, x: Any, exponent: Fraction) -> Any:
        """Raise a number that is 0 or more to a power that is 0 or more."""
        whole = exponent.denominator == 1
        return self.rounded(x) ** (int(exponent) if whole else self.number(exponent))

    def special(self, name: str, *arguments: Any) -> Any:
        """Apply "gamma", "hyp2f1" or the Bessel function "kv", with SciPy's order of arguments."""
        raise TypeError(f"{name} is not known in this arithmetic.")

    def at_least_zero(self, x: Any) -> Any:
        """Mend a value that only rounding can have made negative."""
        return x

    def rounded(self, x: Any) -> Any:
        """Forget what is known of a value's error, before a long recursion inflates it."""
        return x

    def reconciled(self, cosine: Cosine) -> Cosine:
        """Of a cosine's value and its gap from +1, keep the smaller, and derive the other."""
        return cosine

    def damped_sinh_cosh(self, x: Any, damping: Any) -> tuple[Any, Any]:
        """Return sinh(x)·exp(-damping) and cosh(x)·exp(-damping)."""
        factor = self.call("exp", -damping)
        return self.call("sinh", x) * factor, self.call("cosh", x) * factor

    def polynomial(self, coefficients: Any, x: Any) -> Any:
        """Return Σ coefficients[n]·x^n."""
        return reduce(lambda total, coefficient: total * x + coefficient, coefficients[::-1])


class Floats(Arithmetic):
    """NumPy arrays of float64."""

    def number(self, value: Fraction) -> Any:
        return np.float64(value)  # Unlike a Python float, it overflows without raising.

    def call(self, name: str, x: Any) -> Any:
        if name == "erf":
            return erf(x)
        return getattr(np, name)(x)

    def special(self, name: str, *arguments: Any) -> Any:
        return getattr(scipy.special, name)(*arguments)

    def arcsine(self, sine: Any, secant: Any) -> Any:
        return self.call("atan", sine * secant)  # The sine alone has lost its digits near 1.

    def at_least_zero(self, x: Any) -> Any:
        return np.maximum(x, 0)

    def damped_sinh_cosh(self, x: Any, damping: Any) -> tuple[Any, Any]:
        # sinh(x) alone would overflow from x = 710, so the exponents are joined first.
        larger = np.exp(np.abs(x) - damping) / 2
        ratio_less_one = np.expm1(-2 * np.abs(x))
        return np.copysign(larger * ratio_less_one, x), larger * (2 + ratio_less_one)


class ExtendedFloats(Floats):
    """NumPy's long doubles. They have 19 digits on x86, and on some machines only float64's."""

    pi = 4 * np.arctan(np.longdouble(1))
    keeps_gaps = True

    def number(self, value: Fraction) -> Any:
        high = float(value)
        return np.longdouble(high) + float(value - Fraction(high))

    def reconciled(self, cosine: Cosine) -> Cosine:
        is_near = cosine.gap < 0.5
        value = np.where(is_near, 1 - cosine.gap, cosine.value)
        return Cosine(value, 1, np.where(is_near, cosine.gap, 1 - cosine.value))

    def ball(self, x: Any) -> arb:
        """Convert a number to a ball, at the current precision."""
        return arb(float(x)) + float(x - float(x))

    def of_balls(self, balls: Any) -> Any:
        """Round the midpoints of balls."""
        middles = elementwise(arb.mid, balls)
        high = middles.astype(float)
        return high.astype(np.longdouble) + (middles - high).astype(float)


class ComplexFloats(Floats):
    """Complex arrays whose imaginary parts stay accurate even when they are tiny."""

    _BEND_SERIES = [(-1) ** n * (2 * n + 2) / math.factorial(2 * n + 3) for n in range(10)]

    def bend(self, angle: Any, gap: Any) -> Any:
        square = angle * angle
        series = angle * square * self.polynomial(self._BEND_SERIES, square)
        return np.where(np.abs(square) < 1, series, super().bend(angle, gap))


class Balls(Arithmetic):
    """FLINT's real numbers at the current `precision`, alone or in object arrays.

    Radii grow far faster than true errors do, so they are dropped at each function.
    """

    @property
    def pi(self) -> Any:
        return arb.pi()

    def number(self, value: Fraction) -> Any:
        return arb(fmpq(value.numerator, value.denominator))

    def call(self, name: str, x: Any) -> Any:
        method = {"abs": "__abs__", "sign": "sgn"}.get(name, name)
        return elementwise(lambda value: getattr(arb(value).mid(), method)(), x)

    def special(self, name: str, *arguments: Any) -> Any:
        *parameters, x = arguments
        method = {"hyp2f1": arb.hypgeom_2f1, "kv": arb.bessel_k, "gamma": arb.gamma}[name]
        return elementwise(lambda value: _to_full_precision(method, value, *parameters), x)

    def at_least_zero(self, x: Any) -> Any:
        return elementwise(lambda value: value if value.mid() > 0 else arb(0), x)

    def rounded(self, x: Any) -> Any:
        return elementwise(arb.mid, x)

    def polynomial(self, coefficients: Any, x: Any) -> Any:
        return elementwise(arb_poly(list(coefficients)), x)


def _to_full_precision(function: Any, *arguments: arb) -> arb:
    """Call a special function at rising precision, since FLINT's methods for them can cancel."""
    bits, exact = ctx.prec, [argument.mid() for argument in arguments]
    for factor in (1.25, 2, 4, 8, 16):
        with precision(int(factor * bits)):
            value = function(*exact)
        if value.rel_accuracy_bits() >= bits:
            break
    return value.mid()


class Series(Balls):
    """Taylor series at t = 0, whose coefficients are balls."""

    def call(self, name: str, x: Any) -> Any:
        if not isinstance(x, arb_series):
            return super().call(name, x)
        match name:
            case "sinh" | "cosh":
                return (x.exp() + (1 if name == "cosh" else -1) * (-x).exp()) / 2
            case "tanh":
                return self.call("sinh", x) / self.call("cosh", x)
            case "abs":
                return x * x[0].sgn()
            case "sign":
                return x[0].sgn()
        return getattr(x, name)()

    def inverse_root(self, x: Any) -> Any:
        return x.rsqrt()

    def arcsine(self, sine: Any, secant: Any) -> Any:
        if not isinstance(sine, arb_series):
            return super().arcsine(sine, secant)
        return (sine.derivative() * secant).integral() + sine[0].asin()

    def special(self, name: str, *arguments: Any) -> Any:
        if isinstance(arguments[-1], arb_series):
            raise ValueError(f"FLINT has no power series of {name}.")
        return super().special(name, *arguments)

    def at_least_zero(self, x: Any) -> Any:
        return x

    def rounded(self, x: Any) -> Any:
        return x  # The series method takes its errors from the radii.

    def angle(self, gap: Any) -> Any:
        return self.call("acos", 1 - gap)

    def polynomial(self, coefficients: Any, x: Any) -> Any:
        if not isinstance(x, arb_series):
            return super().polynomial(coefficients, x)
        shifted = arb_poly(list(coefficients))(arb_poly([x[0], 1]))
        return arb_series(shifted.coeffs()[: ctx.cap])(arb_series([0, *x.coeffs()[1:]]))


class Symbols(Arithmetic):
    """SymPy expressions."""

    def __init__(self) -> None:
        self._sympy = sympy
        self.pi = sympy.pi

    def number(self, value: Fraction) -> Any:
        return self._sympy.Rational(value)

    def call(self, name: str, x: Any) -> Any:
        return getattr(self._sympy, "Abs" if name == "abs" else name)(x)

    def angle(self, gap: Any) -> Any:
        return self.call("acos", 1 - gap)

    def sine(self, gap: Any) -> Any:
        return self.call("sqrt", 1 - (1 - gap) ** 2)

    def special(self, name: str, *arguments: Any) -> Any:
        if name == "hyp2f1":
            return self._sympy.hyper(arguments[:2], arguments[2:3], arguments[3])
        return getattr(self._sympy, {"kv": "besselk"}.get(name, name))(*arguments)


class Rationals(Arithmetic):
    """Polynomials with rational coefficients. Anything else raises TypeError."""

    pi = None
    variable = fmpq_poly([0, 1])

    def number(self, value: Fraction) -> Any:
        return fmpq(value.numerator, value.denominator)

    def call(self, name: str, x: Any) -> Any:
        raise TypeError(f"{name} is not rational.")


FLOATS = Floats()
EXTENDED = ExtendedFloats()
BALLS = Balls()
