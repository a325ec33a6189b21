"""An architecture as the CPU step sees it: its numbers, and its compiled activation."""

import math
from typing import NamedTuple

import numpy as np

from network.compilation import compiled, inlined
from network.models.fully_connected import Network
from network.steps.cpu.sparse_rows import Span
from spectral.arrays import Array

KINDS = ("leaky_relu", "erf", "gelu", "sin", "tanh")
"""The activations that are compiled. To add one, name it here and give it a case in `_smooth`."""
LEAKY, _ERF, _GELU, _SIN, _TANH = range(len(KINDS))


class Shape(NamedTuple):
    """A network's description, in types that Numba knows."""

    dim: int
    width: int
    kind: int
    leak: float
    weight_std: float
    bias_std: float
    train_readout: bool
    residual: float
    """0 where there is no skip path."""


def shape_of(network: Network) -> Shape:
    """Describe a network whose activation is compiled."""
    architecture = network.architecture
    return Shape(
        dim=network.dim,
        width=network.width,
        kind=KINDS.index(architecture.nonlinearity.name),
        leak=network.activation.leak or 0.0,
        weight_std=architecture.weight_std,
        bias_std=architecture.bias_std,
        train_readout=bool(architecture.train_readout),
        residual=architecture.residual or 0.0,
    )


@inlined
def activate(
    before: Array, outputs: Array, slopes: Array, factor: float, shape: Shape, units: Span
) -> None:
    """Write the next layer's input, factor·s_w σ(h)/√m, and its derivative."""
    scale = factor * shape.weight_std / math.sqrt(shape.width)
    if units[1] == shape.width:
        outputs[shape.width] = factor * shape.bias_std
    own = slice(units[0], units[1])
    before, outputs, slopes = before[own], outputs[own], slopes[own]
    if shape.kind == LEAKY:
        above, below = before.dtype.type(scale), before.dtype.type(scale * shape.leak)
        for unit in range(len(before)):
            slope = above if before[unit] > 0 else below
            outputs[unit], slopes[unit] = slope * before[unit], slope
    else:
        for unit in range(len(before)):
            value, derivative = _smooth(np.float64(before[unit]), shape.kind)
            outputs[unit], slopes[unit] = scale * value, scale * derivative


@compiled
def _smooth(h: float, kind: int) -> tuple[float, float]:
    """Give σ(h) and σ'(h)."""
    if kind == _ERF:
        return math.erf(h), 2 / math.sqrt(math.pi) * math.exp(-h * h)
    if kind == _GELU:
        share = (1 + math.erf(h / math.sqrt(2))) / 2
        return h * share, share + h * math.exp(-h * h / 2) / math.sqrt(2 * math.pi)
    if kind == _SIN:
        return math.sin(h), math.cos(h)
    value = math.tanh(h)
    return value, 1 - value * value
