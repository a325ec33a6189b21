"""The CPU step, compiled by Numba. It skips inactive units, and no gradient matrix exists."""

import math
from typing import NamedTuple

import numpy as np

from network.models.fully_connected import Network
from network.models.initialisation import aligned_zeros, padded_width
from network.steps import sparse_panels, sparse_rows
from network.steps.simd import compiled, dot, inlined
from network.steps.sparse_rows import Choices
from spectral import Architecture
from spectral.arrays import Array
from spectral.kernels.activations import LeakyRelu
from spectral.runtime.cancellation import stop_if_cancelled

_KINDS = ("leaky_relu", "erf", "gelu", "sin", "tanh")
_LEAKY, _ERF, _GELU, _SIN, _TANH = range(len(_KINDS))
_CHUNK = 25
"""Test points are evaluated this many at a time."""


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


def _prepare(network: Network, batch: int) -> tuple[_Shape, _Scratch]:
    architecture, activation = network.architecture, network.architecture.nonlinearity
    depth, columns = architecture.depth, padded_width(network.width, batched=batch > 1)
    dtype, longest = network.weights.numpy().dtype, max(network.dim, network.width) + 1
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
    return shape, _Scratch(
        np.zeros((network.copies, depth + 1, batch, longest), dtype),
        np.zeros((network.copies, depth, batch, network.width), dtype),
        aligned_zeros((batch, columns), dtype),
        np.zeros((batch, longest), dtype),
        np.zeros(batch),
        Choices(np.zeros(lists, np.uint32), np.zeros(lists, dtype), np.zeros(lists[0], np.intp)),
    )


def _plain(array: Array) -> Array:
    """Give every argument one layout and one set of flags, so that one version is compiled."""
    return np.require(array, float, ["C", "W"])


def advance(network: Network, points: Array, labels: Array, rates: Array) -> None:
    """Take one step for each rate. Points are (runs, steps, batch, dim)."""
    shape, scratch = _prepare(network, points.shape[2])
    assert scratch.signals.shape[1] <= network.weights.shape[2], "initialise with batched=True"
    for index in range(network.runs):
        run, samples = network.run(index), map(_plain, (points[index], labels[index], rates))
        _steps(run.weights.numpy(), run.readout.numpy(), *samples, shape, scratch)


def evaluate(network: Network, points: Array) -> Array:
    """Give one run's outputs. A panel may read past a row's end, into columns that are ignored."""
    shape, scratch = _prepare(network, _CHUNK)
    padded = _plain(np.pad(points, ((0, -len(points) % _CHUNK), (0, 0))))
    outputs = np.empty((len(padded) // _CHUNK, _CHUNK))
    for chunk, out in zip(np.split(padded, len(outputs)), outputs, strict=True):
        stop_if_cancelled()
        _outputs(network.weights.numpy(), network.readout.numpy(), chunk, out, shape, scratch)
    return outputs.ravel()[: len(points)]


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
        _outputs(weights, readout, points[step], residuals, shape, scratch)
        for sample in range(batch):
            residuals[sample] = labels[step, sample] - residuals[sample]
        for copy in range(copies - 1, -1, -1):
            scale = (1 - 2 * copy) * share * rates[step] / batch
            _backward(weights[copy], readout[copy], residuals, scale, copy, shape, scratch)


@compiled
def _outputs(
    weights: Array, readout: Array, points: Array, out: Array, shape: _Shape, scratch: _Scratch
) -> None:
    out.fill(0)
    for copy in range(len(weights)):
        _forward(weights[copy], points, copy, shape, scratch)
        for sample in range(len(out)):
            output = dot(scratch.inputs[copy, -1, sample], readout[copy])
            out[sample] += (1 - 2 * copy) * output / math.sqrt(len(weights))


@inlined
def _matrix(weights: Array, layer: int, shape: _Shape) -> Array:
    """View a layer's rows, with layers counted from 0."""
    stop = shape.dim + 1 + layer * (shape.width + 1)
    return weights[stop - shape.width - 1 if layer else 0 : stop]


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
