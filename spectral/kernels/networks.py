"""The kernels of an infinitely wide network."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from spectral import limits
from spectral.errors import InputError, require_type
from spectral.formulas.constants import square_of
from spectral.formulas.support import (
    ABSENT,
    CONSTANT,
    EVEN,
    LINEAR,
    ODD,
    ZERO,
    Support,
    is_polynomial,
)
from spectral.kernels.activations import FormulaActivation
from spectral.kernels.activations.angle_table import TABLE_ERROR
from spectral.kernels.architecture import Architecture
from spectral.kernels.base import Kernel
from spectral.kernels.hints import SolverHints
from spectral.kernels.initialisations import read_initialisation
from spectral.kernels.spikes import Spiked
from spectral.numerics.arithmetic import Arithmetic
from spectral.numerics.cosine import Cosine
from spectral.runtime.heartbeat import beat

_LARGEST_TRACE = 1e280
_LAYERS_BETWEEN_ROUNDINGS = 16
"""A ball's radius grows by a few bits in each layer, though its true error does not."""


class NetworkKernel(Spiked):
    """Σ over the chosen layers l of Σ_l · Π_(j=l..L) s_w² E σ'(u_j)σ'(v_j).

    Σ_l is the covariance of layer l's pre-activations, so the readout's term is the NNGP.
    In a residual layer Σ_l is the covariance of the branch alone, and the factor of the product is
    1 + α²s_w² E σ'σ'.
    """

    def __init__(self, architecture: Architecture, layers: Iterable[int], name: str) -> None:
        self.architecture, self.layers, self.name = architecture, frozenset(layers), name
        self.support = self._find_support()
        self.hints = self._find_hints()
        with np.errstate(all="ignore"):
            if not 1 / _LARGEST_TRACE < self.trace < _LARGEST_TRACE:
                raise InputError(
                    f"The kernel of this network ({architecture}) leaves float64's range. "
                    "Bring weight_std nearer to the value that keeps the variance steady."
                )

    def evaluate(self, cosine: Cosine, ops: Arithmetic) -> Any:
        network, activation = self.architecture, self.architecture.nonlinearity
        weight = square_of(network.weight_std, ops)
        bias = square_of(network.bias_std, ops)
        variance, covariance = weight + bias, cosine.value * weight + bias
        cosine = cosine.with_bias(weight, bias)
        total = covariance if 1 in self.layers else 0
        # Each pass goes from one layer's pre-activations to the next's, and last to the output.
        for layer in range(2, network.depth + 2):
            dual = activation.dual(cosine, variance, ops)
            own, slope, drop = dual.cross * weight + bias, dual.slope * weight, dual.drop * weight
            own_variance = activation.mean_square(variance, ops) * weight + bias
            if self._has_skip(layer):
                branch = square_of(network.residual or 0, ops)
                own, slope = own * branch, slope * branch + 1
                drop = cosine.below_one * variance + drop * branch
                variance, covariance = variance + own_variance * branch, covariance + own
            else:
                variance, covariance = own_variance, own
            total = total * slope + own if layer in self.layers else total * slope
            cosine = Cosine(covariance / variance, 1, drop / variance)
            if ops.keeps_gaps:
                cosine = ops.reconciled(cosine)
                covariance = cosine.value * variance
            if (layer - 1) % _LAYERS_BETWEEN_ROUNDINGS == 0:
                value, gap = ops.rounded(cosine.value), ops.rounded(cosine.gap + 0 * variance)
                cosine, variance = Cosine(value, 1, gap), ops.rounded(variance)
            beat()
        return total

    def _has_skip(self, layer: int) -> bool:
        """Say whether a layer after the first is added to the one before it."""
        return self.architecture.residual is not None and layer <= self.architecture.depth

    def _find_hints(self) -> SolverHints:
        network, activation = self.architecture, self.architecture.nonlinearity
        kinked = activation.kinked and not is_polynomial(self.support)
        hints = SolverHints(
            definite=True,
            sampled=activation.sampled,
            numerical=activation.numerical,
            composable=isinstance(activation, FormulaActivation),
            kinked=kinked,
            keeps_gaps=activation.keeps_gaps,
            value_error=TABLE_ERROR * network.depth if activation.sampled else 0.0,
            cost=network.depth,
        )
        if kinked and activation.decay_excess is not None:
            # The NNGP holds no derivative of the kink, so it is smoother than the NTK.
            is_nngp = self.layers == {network.depth + 1}
            hints = replace(hints, decay_excess=activation.decay_excess + (2 if is_nngp else 0))
        if kinked and activation.piecewise_linear:
            hints = replace(hints, branch_offset=(network.bias_std / network.weight_std) ** 2)
        return hints

    def _find_support(self) -> Support:
        """Run the recursion of `evaluate` on degrees instead of numbers."""
        even, odd = self.architecture.nonlinearity.support
        offset = CONSTANT if self.architecture.bias_std else ZERO
        covariance = LINEAR.plus(offset)
        total = covariance if 1 in self.layers else ZERO
        for layer in range(2, self.architecture.depth + 2):
            own = _composed(Support(even, odd), covariance).plus(offset)
            slope = _composed(Support(odd - 1, even - 1), covariance)
            if self._has_skip(layer):
                slope, covariance = slope.plus(CONSTANT), covariance.plus(own)
            else:
                covariance = own
            total = total.times(slope).plus(own if layer in self.layers else ZERO)
        return total


@lru_cache(maxsize=256)
def _composed(outer: Support, inner: Support) -> Support:
    """Give the support of outer(inner(t)). Most layers ask what the one before them did."""
    result = ZERO
    for top, parity in zip(outer, (EVEN, ODD), strict=True):
        if top > limits.POLYNOMIAL_DEGREE:
            pure = parity if inner.even == ABSENT else EVEN
            result = result.plus(pure if ABSENT in inner else Support())
        elif top >= 0:
            power = CONSTANT
            for _ in range(int(top)):
                power = power.times(inner)
            result = result.plus(power)
    return result


def ntk(architecture: Architecture, *, layers: Iterable[int] | None = None) -> Kernel:
    """Build the neural tangent kernel Φ, or the part that the chosen layers contribute.

    Args:
        architecture: The network, at infinite width.
        layers: The layers whose gradients count, numbered from 1. The default is all that train.

    Returns:
        The kernel, as a function of the cosine between two inputs.

    >>> float(ntk(Architecture(depth=4))(1.0))
    0.25
    """
    require_type("architecture", architecture, Architecture)
    trained = architecture.trained_layers
    if layers is None:
        return NetworkKernel(architecture, trained, f"NTK ({architecture})")
    chosen = sorted(
        {
            limits.require_integer(f"At depth {architecture.depth}, a layer", layer, 1, trained[-1])
            for layer in layers
        }
    )
    if not chosen:
        raise InputError("layers must name at least one layer.")
    label = ", ".join(map(str, chosen))
    return NetworkKernel(architecture, chosen, f"NTK of layer {label} ({architecture})")


def nngp(architecture: Architecture) -> Kernel:
    """Build the NNGP kernel: the covariance of the network's output under independent weights.

    Args:
        architecture: The network, at infinite width.

    Returns:
        The kernel, as a function of the cosine between two inputs.

    >>> float(nngp(Architecture(depth=1))(1.0))
    0.5
    """
    require_type("architecture", architecture, Architecture)
    return NetworkKernel(architecture, [architecture.depth + 1], f"NNGP ({architecture})")


def initial_kernel(architecture: Architecture, init: str) -> Kernel:
    """Build the tangent kernel that an initialisation really has at step 0.

    Under "symmetric" the two halves of the last hidden layer send opposite gradients down,
    so the layers below it contribute nothing.

    Args:
        architecture: The network, at infinite width.
        init: "symmetric", "mirrored" or "gaussian". A residual network cannot be "symmetric".

    Returns:
        The part of the NTK that comes from the layers which have a gradient.
    """
    require_type("architecture", architecture, Architecture)
    layers = read_initialisation(init, architecture).active_layers(architecture)
    return ntk(architecture, layers=None if layers == architecture.trained_layers else layers)
