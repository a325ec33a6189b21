"""E max(u, 0)^p max(v, 0)^p for standard normal u and v, which is half an arc-cosine kernel."""

from fractions import Fraction
from math import inf
from typing import Any

from spectral.formulas.support import Support
from spectral.numerics.arithmetic import Arithmetic
from spectral.numerics.cosine import Cosine

_HALF = Fraction(1, 2)


def ramp_support(power: Fraction) -> Support:
    """Give the support of max(x, 0)^power, which for a whole power is x^power/2 in one parity."""
    if power.denominator != 1:
        return Support()
    return Support(inf, int(power)) if power % 2 else Support(int(power), inf)


def ramp_average(power: Fraction, cosine: Cosine, ops: Arithmetic) -> Any:
    """Give the average for a power that is 0 or more. The power 0 is a step."""
    if power.denominator != 1:
        return _of_fraction(power, cosine, ops)
    # With J_0 = π - θ and J_1 = sin θ + t·J_0, J_(n+1) = (2n + 1)·t·J_n + n²·sin²θ·J_(n-1).
    angle = ops.angle(cosine.gap)
    rest = (ops.pi / 2 - angle) * cosine.pole + ops.pi / 2
    if power == 0:
        return rest / (2 * ops.pi)
    sine_squared = cosine.gap * (2 - cosine.gap)
    previous, current = rest, ops.sine(cosine.gap) + rest * cosine.value
    for n in range(1, int(power)):
        following = cosine.value * current * (2 * n + 1) + sine_squared * previous * (n * n)
        previous, current = current, following
    return current / (2 * ops.pi)


def _of_fraction(power: Fraction, cosine: Cosine, ops: Arithmetic) -> Any:
    """Give the average for any power p, through x = (1 + t)/2.

    It is 2^(p-1) Γ(p + 1)²/(√π Γ(p + 3/2)) · x^(p + 1/2) · 2F1(1/2, 1/2; p + 3/2; x).
    """
    share = ops.at_least_zero(1 - cosine.below_one / 2)
    factorial, above = (ops.special("gamma", ops.number(power + n)) for n in (1, 1 + _HALF))
    scale = ops.power(ops.number(Fraction(2)), power - 1) * factorial * factorial
    parameters = map(ops.number, (_HALF, _HALF, power + 1 + _HALF))
    series = ops.special("hyp2f1", *parameters, share)
    return ops.power(share, power + _HALF) * series * (scale / (above * ops.call("sqrt", ops.pi)))
