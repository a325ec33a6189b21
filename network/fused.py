"""The CPU step, compiled by Numba. It skips inactive units, and no gradient matrix exists."""

import math
from typing import NamedTuple

import numpy as np

from network import sparse_panels, sparse_rows
from network.initialisation import aligned_zeros
from network.model import Network
from network.simd import compiled, dot, inlined
from network.sparse_rows import Choices
from spectral import Architecture
from spectral.activations import LeakyRelu
from spectral.sphere import Array

_KINDS = ("leaky_relu", "erf", "gelu", "sin", "tanh")
_LEAKY, _ERF, _GELU, _SIN, _TANH = range(len(_KINDS))


def suits(architecture: Architecture, batch: int) -> bool:
    """Say whether this step can serve, and is faster than torch's matrix products."""
    name = architecture.nonlinearity.name
    return name == "leaky_relu" or name in _KINDS and batch <= 16


class _Shape(NamedTuple):
    dim: int
    width: int
    kind: int
    leak: float
    weight_std: float
    bias_std: float
    train_readout: bool


class _Scratch(NamedTuple):
    inputs: Array
    slopes: Array
    signals: Array
    below: Array
    residuals: Array
    choices: Choices


def advance(network: Network, points: Array, labels: Array, rates: Array) -> None:
    """Take one step for each rate. Points are (runs, steps, batch, dim)."""
    architecture, activation = network.architecture, network.architecture.nonlinearity
    batch, pitch, depth = points.shape[2], network.weights.shape[2], architecture.depth
    assert batch == 1 or pitch >= 256 * math.ceil(network.width / 256), "initialise with batched"
    dtype, longest = network.weights.numpy().dtype, max(network.dim + 1, pitch)
    shape = _Shape(
        network.dim,
        network.width,
        _KINDS.index(activation.name),
        float(activation.leak) if isinstance(activation, LeakyRelu) else 0.0,
        architecture.weight_std,
        architecture.bias_std,
        bool(architecture.train_readout),
    )
    lists = (network.copies * depth, longest + 4) if batch == 1 else (sparse_panels.TILE,) * 2
    scratch = _Scratch(
        np.zeros((network.copies, depth + 1, batch, longest), dtype),
        np.zeros((network.copies, depth, batch, network.width), dtype),
        aligned_zeros((batch, pitch), dtype),
        np.zeros((batch, longest), dtype),
        np.zeros(batch),
        Choices(np.zeros(lists, np.uint32), np.zeros(lists, dtype), np.zeros(lists[0], np.intp)),
    )
    for index in range(network.runs):
        run = network.run(index)
        # One layout and one set of flags for each argument, so that one version is compiled.
        samples = (np.require(a, float, ["C", "W"]) for a in (points[index], labels[index], rates))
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
    residuals, share = scratch.residuals, 1 / math.sqrt(copies)
    for step in range(len(rates)):
        for sample in range(batch):
            residuals[sample] = labels[step, sample]
        for copy in range(copies):
            _forward(weights[copy], points[step], copy, shape, scratch)
            for sample in range(batch):
                output = dot(scratch.inputs[copy, -1, sample], readout[copy])
                residuals[sample] -= (1 - 2 * copy) * share * output
        for copy in range(copies - 1, -1, -1):
            scale = (1 - 2 * copy) * share * rates[step] / batch
            _backward(weights[copy], readout[copy], residuals, scale, copy, shape, scratch)


@inlined
def _matrix(weights: Array, layer: int, shape: _Shape) -> Array:
    """View a layer's rows, with layers counted from 0."""
    stop = shape.dim + 1 + layer * (shape.width + 1)
    return weights[max(0, stop - shape.width - 1) * min(layer, 1) : stop]


@compiled
def _forward(weights: Array, points: Array, copy: int, shape: _Shape, scratch: _Scratch) -> None:
    inputs, slopes, before = scratch.inputs[copy], scratch.slopes[copy], scratch.signals
    depth, batch, width = slopes.shape
    for sample in range(batch):
        for index in range(shape.dim):
            inputs[0, sample, index] = shape.weight_std * points[sample, index]
        inputs[0, sample, shape.dim] = shape.bias_std
    for layer in range(depth):
        matrix = _matrix(weights, layer, shape)
        if batch == 1:
            active = inputs[layer, 0, : len(matrix)]
            sparse_rows.forward(
                matrix, active, before, width, scratch.choices, copy * depth + layer
            )
        else:
            before.fill(0)
            sparse_panels.add_product(
                before, inputs[layer, :, : len(matrix)], matrix, width, scratch.choices
            )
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
    else:
        for unit in range(shape.width):
            value, derivative = _smooth(np.float64(before[unit]), shape.kind)
            outputs[unit], slopes[unit] = scale * value, scale * derivative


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
    signals, below, choices = scratch.signals, scratch.below, scratch.choices
    depth, batch, width = slopes.shape
    for sample in range(batch):
        pull = weights.dtype.type(scale * residuals[sample])
        for unit in range(width):
            below[sample, unit] = pull * readout[unit]
    for sample in range(batch if shape.train_readout else 0):
        for unit in range(width + 1):
            readout[unit] += scale * residuals[sample] * inputs[depth, sample, unit]
    for layer in range(depth - 1, -1, -1):
        matrix = _matrix(weights, layer, shape)
        for sample in range(batch):
            for unit in range(width):
                signals[sample, unit] = below[sample, unit] * slopes[layer, sample, unit]
        if batch == 1:
            below.fill(0)
            sparse_rows.backward(matrix, signals, below[0], width, choices, copy * depth + layer)
        else:
            active = inputs[layer, :, : len(matrix)]
            if layer:
                sparse_panels.backward(matrix, active, signals, below, width, choices)
            sparse_panels.add_product(matrix, active.T, signals, width, choices)
