"""The Matérn and arc-cosine kernels, of any order."""

import math
from fractions import Fraction

import numpy as np

from spectral import limits
from spectral.errors import InputError
from spectral.kernels.activations.ramps import ramp_average, ramp_support
from spectral.kernels.base import Kernel
from spectral.kernels.hints import SolverHints
from spectral.kernels.spikes import Spiked
from spectral.numerics.arithmetic import Arithmetic, Symbols, Value, as_typed
from spectral.numerics.cosine import Cosine

_HALF = Fraction(1, 2)


class _Matern(Spiked):
    def __init__(self, smoothness: Fraction, scale: Fraction, name: str) -> None:
        self.smoothness, self.scale, self.name = smoothness, scale, name
        self.hints = SolverHints(
            definite=True,
            kinked=True,
            # A smoother kernel's imaginary part cancels along the cut.
            branch_offset=0.0 if smoothness == _HALF else None,
            decay_excess=float(2 * smoothness - 1),
        )

    def evaluate(self, cosine: Cosine, ops: Arithmetic) -> Value:
        """Climb by m_(ν+1) = m_ν + r²·m_(ν-1)/(4ν(ν - 1)), which neither overflows nor cancels."""
        squared = cosine.below_one * ops.number(4 * self.smoothness / self.scale**2)
        distance = ops.call("sqrt", squared)
        steps = math.ceil(self.smoothness) - 1
        order = self.smoothness - steps
        previous = _low_matern(order, distance, ops)
        if steps == 0:
            return previous
        current = _low_matern(order + 1, distance, ops)
        for step in range(1, steps):
            factor = ops.number(1 / (4 * (order + step) * (order + step - 1)))
            previous, current = current, current + squared * previous * factor
        return current


def _low_matern(order: Fraction, distance: Value, ops: Arithmetic) -> Value:
    """Give m_ν(r) = 2·(r/2)^ν·K_ν(r)/Γ(ν), for ν up to 2."""
    if order.denominator == 2:
        fall = ops.call("exp", -distance)
        return fall if order == _HALF else fall * (1 + distance)
    with np.errstate(invalid="ignore"):
        bessel = ops.special("kv", ops.number(order), distance)
        value = (
            ops.power(distance / 2, order) * bessel * 2 / ops.special("gamma", ops.number(order))
        )
    if isinstance(ops, Symbols):
        return value
    return np.where(distance == 0, ops.number(Fraction(1)), value)[()]


def laplace_kernel(scale: float = 1.0) -> Kernel:
    """Build the Laplace kernel exp(-‖x - x'‖/scale).

    Args:
        scale: The distance at which the kernel has fallen to 1/e.

    Returns:
        The kernel, as a function of the cosine.
    """
    name = f"laplace({limits.require_positive('scale', scale):g})"
    return _Matern(_HALF, as_typed(scale), name)


def matern_kernel(smoothness: float = 2.5, scale: float = 1.0) -> Kernel:
    """Build the Matérn kernel 2·(r/2)^ν·K_ν(r)/Γ(ν), where r = √(2ν)·‖x - x'‖/scale.

    Args:
        smoothness: ν. 1/2 gives the Laplace kernel, and 5/2 gives (1 + r + r²/3)·exp(-r).
        scale: The length scale.

    Returns:
        The kernel, which is 1 at t = 1. Its eigenvalues fall as degree^-(dim + 2ν - 1).

    >>> round(float(matern_kernel(1.5)(-1.0)), 6)
    0.139731
    """
    order = limits.require_positive("smoothness", smoothness)
    if order > limits.MATERN_SMOOTHNESS:
        raise InputError(
            f"smoothness must be at most {limits.MATERN_SMOOTHNESS}, not {order:g}. "
            "Its limit at scale s is gaussian(2s²)."
        )
    name = f"matern({order:g}, {limits.require_positive('scale', scale):g})"
    return _Matern(as_typed(smoothness), as_typed(scale), name)


class _ArcCosine(Spiked):
    def __init__(self, order: Fraction) -> None:
        self.order, self.name = order, f"arc_cosine({float(order):g})"
        self.support = ramp_support(order)
        self.hints = SolverHints(definite=True, kinked=True, decay_excess=float(2 * order))

    def evaluate(self, cosine: Cosine, ops: Arithmetic) -> Value:
        return 2 * ramp_average(self.order, cosine, ops)


def arc_cosine_kernel(order: float = 1) -> Kernel:
    """Build the arc-cosine kernel κ_n = 2·E max(u, 0)^n max(v, 0)^n.

    Here u and v are standard normal, with the correlation t = cos θ. So κ_0 = 1 - θ/π, the kernel
    of a step, and κ_1 = (sin θ + (π - θ) cos θ)/π, that of a ramp.

    Args:
        order: n, which is 0 or more and need not be whole.

    Returns:
        The kernel. At t = 1 it is 1 for the orders 0 and 1, and 1·3·5···(2n - 1) for a whole n.
    """
    if limits.require_positive("order", order, or_zero=True) > limits.RELU_POWER:
        raise InputError(f"order must be from 0 to {limits.RELU_POWER}, not {float(order):g}.")
    return _ArcCosine(as_typed(order))
