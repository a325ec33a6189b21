"""The CPU step for small batches, compiled by Numba.

It is bound by memory traffic, so it reads only the rows of active units, and applies the update
while the backward pass has each row at hand. No gradient matrix exists.
"""

import math
from typing import NamedTuple

import numpy as np

from network.initialisation import aligned_zeros
from network.model import Network
from network.sparse_rows import add_rows, choose, compiled, compiled_sum, dot_rows, inlined
from spectral import Architecture
from spectral.activations import LeakyRelu
from spectral.sphere import Array

_KINDS = ("leaky_relu", "erf", "gelu", "sin", "tanh")
_LEAKY, _ERF, _GELU, _SIN, _TANH = range(len(_KINDS))
_TILE_BYTES = 2**18
"""A batch works through this much of a matrix at a time, so that it stays in cache."""


def suits(architecture: Architecture, batch: int, width: int) -> bool:
    """Say whether this step can serve, and is faster than matrix products."""
    activation = architecture.nonlinearity
    sparse = isinstance(activation, LeakyRelu) and activation.leak == 0
    return activation.name in _KINDS and (batch <= 8 or sparse and batch * width <= 2**17)


class _Shape(NamedTuple):
    dim: int
    width: int
    tile: int
    kind: int
    leak: float
    weight_std: float
    bias_std: float
    train_readout: bool


class _Scratch(NamedTuple):
    inputs: Array
    slopes: Array
    signal: Array
    below: Array
    rows: Array
    factors: Array
    dots: Array


def advance(network: Network, points: Array, labels: Array, rates: Array) -> None:
    """Take one step for each rate. Points are (runs, steps, batch, dim)."""
    architecture, activation = network.architecture, network.architecture.nonlinearity
    batch, padded = points.shape[2], network.weights.shape[2]
    dtype, longest = network.weights.numpy().dtype, max(network.dim, padded, batch) + 16
    tile = longest if batch == 1 else max(32, _TILE_BYTES // (padded * dtype.itemsize))
    shape = _Shape(
        network.dim,
        network.width,
        tile,
        _KINDS.index(activation.name),
        float(activation.leak) if isinstance(activation, LeakyRelu) else 0.0,
        architecture.weight_std,
        architecture.bias_std,
        bool(architecture.train_readout),
    )
    scratch = _Scratch(
        np.zeros((network.copies, architecture.depth + 1, batch, longest), dtype),
        np.zeros((network.copies, architecture.depth, batch, network.width), dtype),
        aligned_zeros((batch, padded), dtype),
        aligned_zeros((batch, padded), dtype),
        np.zeros(longest + 4, np.intp),
        np.zeros(longest + 4, dtype),
        np.zeros(longest + 4, dtype),
    )
    for index in range(network.runs):
        run = network.run(index)
        # One layout and one flag for each argument, so that there is one compiled version.
        samples = (np.require(a, float, "CW") for a in (points[index], labels[index], rates))
        _steps(run.weights.numpy(), run.readout.numpy(), *samples, shape, scratch)


@compiled
def _steps(
    weights: Array,
    readout: Array,
    points: Array,
    labels: Array,
    rates: Array,
    shape: _Shape,
    scratch: _Scratch,
) -> None:
    copies, batch = len(weights), labels.shape[1]
    residuals, share = np.empty(batch), 1 / math.sqrt(copies)
    for step in range(len(rates)):
        for sample in range(batch):
            residuals[sample] = labels[step, sample]
        for copy in range(copies):
            _forward(weights[copy], points[step], copy, shape, scratch)
            for sample in range(batch):
                output = _dot(scratch.inputs[copy, -1, sample], readout[copy])
                residuals[sample] -= (1 - 2 * copy) * share * output
        for copy in range(copies - 1, -1, -1):
            scale = (1 - 2 * copy) * share * rates[step] / batch
            _backward(weights[copy], readout[copy], residuals, scale, copy, shape, scratch)


@compiled_sum
def _dot(inputs: Array, readout: Array) -> float:
    output = 0.0
    for unit in range(len(readout)):
        output += np.float64(inputs[unit]) * readout[unit]
    return output


@compiled
def _layer_rows(layer: int, shape: _Shape) -> tuple[int, int]:
    """Give a layer's first row and its number of rows, with layers counted from 0."""
    if layer == 0:
        return 0, shape.dim + 1
    return shape.dim + 1 + (layer - 1) * (shape.width + 1), shape.width + 1


@compiled
def _forward(weights: Array, points: Array, copy: int, shape: _Shape, scratch: _Scratch) -> None:
    inputs, slopes = scratch.inputs[copy], scratch.slopes[copy]
    before, rows, factors = scratch.signal, scratch.rows, scratch.factors
    batch, pitch = inputs.shape[1:]
    for sample in range(batch):
        for index in range(shape.dim):
            inputs[0, sample, index] = shape.weight_std * points[sample, index]
        inputs[0, sample, shape.dim] = shape.bias_std
    for layer in range(len(slopes)):
        first, count = _layer_rows(layer, shape)
        before.fill(0)
        for low in range(0, count, shape.tile):
            for sample in range(batch):
                start, size = (layer * batch + sample) * pitch + low, min(shape.tile, count - low)
                chosen = choose(inputs, start, 1, size, first + low, rows, factors)
                add_rows(before, sample, weights, rows, factors, chosen)
        for sample in range(batch):
            _activate(before[sample], inputs[layer + 1, sample], slopes[layer, sample], shape)


@inlined
def _activate(before: Array, outputs: Array, slopes: Array, shape: _Shape) -> None:
    """Write s_w σ(h)/√m and its derivative."""
    scale = shape.weight_std / math.sqrt(shape.width)
    outputs[shape.width] = shape.bias_std
    if shape.kind == _LEAKY:
        above, below = before.dtype.type(scale), before.dtype.type(scale * shape.leak)
        for unit in range(shape.width):
            slope = above if before[unit] > 0 else below
            outputs[unit], slopes[unit] = slope * before[unit], slope
        return
    for unit in range(shape.width):
        value, slope = _smooth(np.float64(before[unit]), shape.kind)
        outputs[unit], slopes[unit] = scale * value, scale * slope


@compiled
def _smooth(h: float, kind: int) -> tuple[float, float]:
    if kind == _ERF:
        return math.erf(h), 2 / math.sqrt(math.pi) * math.exp(-h * h)
    if kind == _GELU:
        share = (1 + math.erf(h / math.sqrt(2))) / 2
        return h * share, share + h * math.exp(-h * h / 2) / math.sqrt(2 * math.pi)
    if kind == _SIN:
        return math.sin(h), math.cos(h)
    value = math.tanh(h)
    return value, 1 - value * value


@compiled
def _backward(
    weights: Array,
    readout: Array,
    residuals: Array,
    scale: float,
    copy: int,
    shape: _Shape,
    scratch: _Scratch,
) -> None:
    inputs, slopes = scratch.inputs[copy], scratch.slopes[copy]
    signal, below = scratch.signal, scratch.below
    rows, factors, dots = scratch.rows, scratch.factors, scratch.dots
    depth, (batch, pitch) = len(slopes), inputs.shape[1:]
    for sample in range(batch):
        pull = weights.dtype.type(scale * residuals[sample])
        for unit in range(shape.width):
            signal[sample, unit] = pull * readout[unit] * slopes[depth - 1, sample, unit]
    for sample in range(batch if shape.train_readout else 0):
        for unit in range(shape.width + 1):
            readout[unit] += scale * residuals[sample] * inputs[depth, sample, unit]
    for layer in range(depth - 1, -1, -1):
        first, count = _layer_rows(layer, shape)
        below.fill(0)
        for low in range((count - 1) // shape.tile * shape.tile, -1, -shape.tile):
            size = min(shape.tile, count - low)
            for sample in range(batch if layer or batch == 1 else 0):
                start = (layer * batch + sample) * pitch + low
                chosen = choose(inputs, start, 1, size, first + low, rows, factors)
                dot_rows(weights, rows, factors, chosen, signal, sample, dots, batch == 1)
                for index in range(chosen if layer else 0):
                    unit = rows[index] - first
                    if unit < shape.width:
                        below[sample, unit] = dots[index] * slopes[layer - 1, sample, unit]
            for row in range(low, low + size if batch > 1 else low):
                chosen = choose(inputs, layer * batch * pitch + row, pitch, batch, 0, rows, factors)
                add_rows(weights, first + row, signal, rows, factors, chosen)
        signal, below = below, signal
