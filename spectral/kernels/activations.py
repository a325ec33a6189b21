"""Activations σ, each with its Gaussian averages for u, v of equal variance.

To add one, subclass `Activation` here and enter it in `_NAMED`.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache
from math import inf
from typing import Any, NamedTuple, TypeAlias

from spectral.errors import InputError, unknown
from spectral.formulas.conversion import FunctionLike, describe, function_of
from spectral.formulas.formula import Formula
from spectral.formulas.kinks import find_kinks, require_finite
from spectral.formulas.parser import parse_call
from spectral.formulas.support import ABSENT, ODD, Support, support_of
from spectral.kernels.hermite import REACH, hermite_energies
from spectral.numerics.arithmetic import Arithmetic, precision
from spectral.numerics.cosine import Cosine

ActivationLike: TypeAlias = FunctionLike
"""A name such as "relu" or "leaky_relu(0.1)"; or text, a SymPy expression or a function in x."""


class Dual(NamedTuple):
    """E σ(u)σ(v), E σ'(u)σ'(v), and E σ(u)² - E σ(u)σ(v) where a kink makes that matter."""

    cross: Any
    slope: Any
    drop: Any = 0


class Activation(ABC):
    """An activation, with all that a network's kernel needs to know of it.

    Attributes:
        name: What this kind of activation is called.
        support: The degrees of its even and odd parts.
        numerical: Whether `dual` is a numerical approximation, and so has only float64's digits.
        piecewise_linear: Whether it is two straight lines that meet at 0. Such a kink gives the
            kernel square-root branch points, whose place and order the solvers rely on.
    """

    name: str
    support: Support
    numerical: bool = False
    piecewise_linear: bool = False

    @abstractmethod
    def dual(self, cosine: Cosine, variance: Any, ops: Arithmetic) -> Dual:
        """Average over centred Gaussians u, v with this correlation and variance."""

    def mean_square(self, variance: Any, ops: Arithmetic) -> Any:
        """Give E σ(u)², rounded exactly as `dual` rounds it, so that a cosine of 1 stays 1."""
        return self.dual(Cosine.of(ops.number(Fraction(1))), variance, ops).cross


@dataclass(frozen=True)
class LeakyRelu(Activation):
    """x above 0 and leak·x below: relu has leak 0, and abs has leak -1."""

    leak: Fraction
    name = "leaky_relu"
    piecewise_linear = True

    @property
    def support(self) -> Support:  # type: ignore[override]
        return Support(ABSENT if self.leak == 1 else inf, ABSENT if self.leak == -1 else 1)

    @cached_property
    def _squares(self) -> tuple[Fraction, Fraction]:
        """a² and b², where σ(x) = a·x + b·|x|."""
        return (1 + self.leak) ** 2 / 4, (1 - self.leak) ** 2 / 4

    def mean_square(self, variance: Any, ops: Arithmetic) -> Any:
        return variance * sum(map(ops.number, self._squares))

    def dual(self, cosine: Cosine, variance: Any, ops: Arithmetic) -> Dual:
        # The average of |u||v| is even in the cosine, so the angle can come from the nearer pole.
        linear, folded = map(ops.number, self._squares)
        if self.leak == 1:
            return Dual(variance * cosine.value, linear)
        angle = ops.angle(cosine.gap)
        folded_drop = cosine.gap - ops.bend(angle, cosine.gap) * (2 / ops.pi)
        drop = cosine.below_one * (variance * linear) + folded_drop * (variance * folded)
        slope = linear + cosine.pole * (folded - angle * (2 * folded / ops.pi))
        return Dual(variance * (linear + folded) - drop, slope, drop)


def _shrink(cosine: Cosine, variance: Any) -> tuple[Any, Any, Any]:
    """Return 1 + K, s = ρK/(1 + K), and 1 - s² with no cancellation at ρ = 1."""
    spread = 1 + variance
    ratio = variance / spread
    squared = (1 - cosine.value * cosine.value) * (ratio * ratio) + (1 + ratio) / spread
    return spread, cosine.value * ratio, squared


class Erf(Activation):
    """The error function."""

    name = "erf"
    support = ODD

    def dual(self, cosine: Cosine, variance: Any, ops: Arithmetic) -> Dual:
        spread, sine, squared = _shrink(cosine, 2 * variance)
        slope = 4 / (ops.pi * spread) / ops.call("sqrt", squared)
        return Dual(ops.call("asin", sine) * (2 / ops.pi), slope)


class Gelu(Activation):
    """x times the normal distribution function."""

    name = "gelu"
    support = Support(inf, 1)

    def dual(self, cosine: Cosine, variance: Any, ops: Arithmetic) -> Dual:
        spread, sine, squared = _shrink(cosine, variance)
        secant = 1 / ops.call("sqrt", squared)
        orthant = (ops.pi / 2 + ops.call("asin", sine)) / (2 * ops.pi)
        weight = secant / (2 * ops.pi * spread)
        # The square of a large variance would overflow, so one factor is divided first.
        bulge = sine * sine / spread + squared * (variance / spread * variance)
        cross = sine * spread * orthant + bulge * (secant / (2 * ops.pi))
        return Dual(cross, orthant + sine * (2 + 1 / (squared * spread)) * weight)


class Sin(Activation):
    """The sine."""

    name = "sin"
    support = ODD

    def dual(self, cosine: Cosine, variance: Any, ops: Arithmetic) -> Dual:
        return Dual(*ops.damped_sinh_cosh(cosine.value * variance, variance))


class Smooth(Activation):
    """Any smooth formula in x, through its Hermite series: E σ(u)σ(v) = Σ a_n² ρ^n."""

    numerical = True

    def __init__(self, formula: Formula) -> None:
        if not formula.variables:
            raise InputError("An activation must depend on x.")
        require_finite(formula, "x", reach=REACH)
        with precision(32):
            if find_kinks(formula, reach=REACH):
                raise InputError(
                    "Your own activation must be smooth, and this one has a kink. "
                    "The kinked ones are relu, leaky_relu(slope) and abs."
                )
        self.formula = formula
        # Training has a compiled step for tanh, and finds it by this name.
        is_tanh = [node.kind for node in formula.nodes] == ["variable", "tanh"]
        self.name = "tanh" if is_tanh else "formula"
        self.support = support_of(formula)

    def dual(self, cosine: Cosine, variance: Any, ops: Arithmetic) -> Dual:
        energies = hermite_energies(self.formula, variance, ops)
        slopes = [n * energy / variance for n, energy in enumerate(energies)][1:]
        return Dual(ops.polynomial(energies, cosine.value), ops.polynomial(slopes, cosine.value))


def _leaky_relu(slope: Fraction = Fraction(1, 100)) -> Activation:
    if abs(slope) > 1000:
        raise InputError("The slope of leaky_relu must be from -1000 to 1000.")
    return LeakyRelu(Fraction(slope))


_NAMED: dict[str, Activation] = {
    "relu": LeakyRelu(Fraction(0)),
    "abs": LeakyRelu(Fraction(-1)),
    "erf": Erf(),
    "gelu": Gelu(),
    "sin": Sin(),
}


def read_activation(source: ActivationLike) -> Activation:
    """Read a name, "leaky_relu(0.1)", a formula in x, a SymPy expression or a function."""
    if not isinstance(source, Hashable):
        raise InputError(f"An activation is a name, a formula or a function, not {source!r}.")
    return _read_activation(source)


@lru_cache(maxsize=128)
def _read_activation(source: ActivationLike) -> Activation:
    if isinstance(source, str):
        source = source.strip().lower()
        if source in _NAMED:
            return _NAMED[source]
        if call := parse_call(source, {"leaky_relu": _leaky_relu}):
            return _leaky_relu(*call[1])
        if source == "tanh":
            source = "tanh(x)"
        elif source.isidentifier() and source != "x":
            raise unknown(
                "activation",
                source,
                [*_NAMED, "leaky_relu", "tanh", "a formula such as x*sigmoid(x)"],
            )
    formula = function_of("x", source)
    if formula is None:
        raise InputError(
            f"The activation {describe(source)} has no formula. Write it with arithmetic and "
            "NumPy functions, and no branches, or as text such as 'x*sigmoid(x)'."
        )
    return Smooth(formula)
