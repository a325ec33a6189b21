"""Activations whose Gaussian averages are short formulas."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from math import inf
from typing import Any

from spectral.formulas.support import ABSENT, EVEN, ODD, Support
from spectral.kernels.activations.base import Activation, Dual
from spectral.kernels.activations.ramps import ramp_average, ramp_support
from spectral.numerics.arithmetic import Arithmetic
from spectral.numerics.cosine import Cosine


@dataclass(frozen=True)
class LeakyRelu(Activation):
    """x above 0 and leak·x below: relu has leak 0, and abs has leak -1."""

    leak: Fraction
    name = "leaky_relu"
    keeps_gaps = True
    kinked = piecewise_linear = True
    decay_excess = 0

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
            return Dual(variance * cosine.value, linear, variance * cosine.below_one)
        angle = ops.angle(cosine.gap)
        folded_drop = cosine.gap - ops.bend(angle, cosine.gap) * (2 / ops.pi)
        drop = cosine.below_one * (variance * linear) + folded_drop * (variance * folded)
        slope = linear + cosine.pole * (folded - angle * (2 * folded / ops.pi))
        return Dual(variance * (linear + folded) - drop, slope, drop)


@dataclass(frozen=True)
class ReluPower(Activation):
    """max(x, 0)^power, for a power above 1."""

    power: Fraction
    name = "relu_power"
    kinked = True

    @property
    def support(self) -> Support:  # type: ignore[override]
        return ramp_support(self.power)

    @property
    def decay_excess(self) -> float:  # type: ignore[override]
        return float(2 * self.power - 2)

    def dual(self, cosine: Cosine, variance: Any, ops: Arithmetic) -> Dual:
        power = ops.number(self.power)
        scale = ops.power(variance, self.power - 1)
        cross = ramp_average(self.power, cosine, ops) * (scale * variance)
        peak = ramp_average(self.power, Cosine.of(ops.number(Fraction(1))), ops)
        slope = ramp_average(self.power - 1, cosine, ops) * (scale * power * power)
        # The slope is smooth enough at a cosine of 1 for this difference to cancel harmlessly.
        return Dual(cross, slope, ops.at_least_zero(peak * (scale * variance) - cross))


class _Shrunk:
    """The cosine s = ρK/(1 + K) of two Gaussians of variance K, once each gains unit noise.

    Attributes:
        spread: 1 + K.
        ratio: K/(1 + K), which is s at ρ = 1.
        sine: s, which the averages hold as arcsin s.
        squared: 1 - s², with no cancellation at ρ = 1.
        secant: One over its square root.
    """

    def __init__(self, cosine: Cosine, variance: Any, ops: Arithmetic) -> None:
        self._cosine, self._ops = cosine, ops
        self.spread = 1 + variance
        self.ratio = variance / self.spread
        self.sine = cosine.value * self.ratio
        self._least_squared = (1 + self.ratio) / self.spread
        if ops.keeps_gaps:
            self._lost = cosine.gap * (2 - cosine.gap) * (self.ratio * self.ratio)
        else:
            self._lost = (1 - cosine.value * cosine.value) * (self.ratio * self.ratio)
        self.squared = self._lost + self._least_squared
        self.secant = ops.inverse_root(self.squared)

    def arcsine(self) -> Any:
        """Give arcsin s."""
        return self._ops.arcsine(self.sine, self.secant)

    def drops(self) -> tuple[Any, Any, Any]:
        """Give √(1 - s²) at ρ = 1, how far it has risen since, and how far arcsin s has fallen."""
        least_root = self._ops.call("sqrt", self._least_squared)
        roots = 1 / self.secant + least_root
        half_angle = self._ops.call("atan", self._cosine.below_one * self.ratio / roots)
        return least_root, self._lost / roots, 2 * half_angle


class Erf(Activation):
    """The error function."""

    name = "erf"
    keeps_gaps = True
    support = ODD

    def dual(self, cosine: Cosine, variance: Any, ops: Arithmetic) -> Dual:
        shrunk = _Shrunk(cosine, 2 * variance, ops)
        slope = shrunk.secant * (4 / (ops.pi * shrunk.spread))
        drop = shrunk.drops()[2] * (2 / ops.pi) if ops.keeps_gaps else 0
        return Dual(shrunk.arcsine() * (2 / ops.pi), slope, drop)


class Gelu(Activation):
    """x times the normal distribution function."""

    name = "gelu"
    keeps_gaps = True
    support = Support(inf, 1)

    def dual(self, cosine: Cosine, variance: Any, ops: Arithmetic) -> Dual:
        shrunk, turn = _Shrunk(cosine, variance, ops), 2 * ops.pi
        spread, sine, squared = shrunk.spread, shrunk.sine, shrunk.squared
        secant = shrunk.secant
        orthant = (ops.pi / 2 + shrunk.arcsine()) / turn
        # The square of a large variance would overflow, so one factor is divided first.
        large = shrunk.ratio * variance
        bulge = sine * sine / spread + squared * large
        cross = sine * spread * orthant + bulge * (secant / turn)
        slope = orthant + sine * (2 + secant * secant / spread) * (secant / (turn * spread))
        if not ops.keeps_gaps:
            return Dual(cross, slope)
        least_root, rise, angle = shrunk.drops()
        # The bulge over the root is (1/root - root)/spread + root·large.
        bulge_drop = rise * ((secant / least_root + 1) / spread - large)
        drop = variance * (cosine.below_one * orthant + angle / turn) + bulge_drop / turn
        return Dual(cross, slope, ops.at_least_zero(drop))


def _wave_averages(cosine: Cosine, variance: Any, ops: Arithmetic) -> tuple[Dual, Dual]:
    """Give the averages of the sine and of the cosine, each of which is the other's slope."""
    sinh, cosh = ops.damped_sinh_cosh(cosine.value * variance, variance)
    if not ops.keeps_gaps:
        return Dual(sinh, cosh), Dual(cosh, sinh)
    near = -ops.call("expm1", -cosine.below_one * variance) / 2
    far = -ops.call("expm1", (cosine.below_one - 2) * variance)
    return Dual(sinh, cosh, near * (2 - far)), Dual(cosh, sinh, near * far)


class Sin(Activation):
    """The sine."""

    name = "sin"
    keeps_gaps = True
    support = ODD

    def dual(self, cosine: Cosine, variance: Any, ops: Arithmetic) -> Dual:
        return _wave_averages(cosine, variance, ops)[0]


class Cos(Activation):
    """The cosine."""

    name = "cos"
    keeps_gaps = True
    support = EVEN

    def dual(self, cosine: Cosine, variance: Any, ops: Arithmetic) -> Dual:
        return _wave_averages(cosine, variance, ops)[1]


WITHOUT_PARAMETERS: list[type[Activation]] = [Erf, Gelu, Sin, Cos]
"""Users choose each of these by its `name` alone."""
