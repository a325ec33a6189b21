"""The CPU step, compiled by Numba. It skips inactive units, and no gradient matrix exists."""

import math
from typing import NamedTuple

import numpy as np

from network.compilation import compiled, dot, inlined
from network.models.fully_connected import Network
from network.models.layout import aligned_zeros, padded_width
from network.steps import sparse_panels, sparse_rows
from network.steps.base import Step
from network.steps.sparse_rows import Choices
from spectral import Architecture
from spectral.arrays import Array
from spectral.dynamics.optimiser import Sgd
from spectral.runtime.cancellation import stop_if_cancelled

_KINDS = ("leaky_relu", "erf", "gelu", "sin", "tanh")
"""The activations that are compiled. To add one, name it here and give it a case in `_smooth`."""
_LEAKY, _ERF, _GELU, _SIN, _TANH = range(len(_KINDS))
_LARGEST_SMOOTH_BATCH = 16
"""A smooth activation has no inactive units to skip, so above this torch's products are faster."""
_CHUNK = 25
"""Test points are evaluated this many at a time."""


class FusedStep(Step[Network]):
    """Advances one run after another, each in one compiled loop over the steps."""

    models = (Network,)
    optimisers = (Sgd,)
    devices = ("cpu",)

    @classmethod
    def suits(cls, architecture: Architecture, batch: int) -> bool:
        name = architecture.nonlinearity.name
        if name == _KINDS[_LEAKY]:
            return True
        return name in _KINDS and batch <= _LARGEST_SMOOTH_BATCH

    def advance(self, points: Array, labels: Array, rates: Array) -> None:
        network, batch = self.model, points.shape[2]
        # The compiled loops check no bounds, so shorter rows would be overrun.
        if network.weights.shape[2] < padded_width(network.width, batch):
            raise ValueError(f"These weights are not laid out for batches of {batch}.")
        shape, scratch = _shape_of(network), _scratch_for(network, batch)
        for index in range(network.runs):
            run = network.run(index)
            samples = _plain(points[index]), _plain(labels[index]), _plain(rates)
            _steps(run.weights.numpy(), run.readout.numpy(), *samples, shape, scratch)


def evaluate(network: Network, points: Array) -> Array:
    """Give one run's outputs. A panel may read past a row's end, into columns that are ignored."""
    shape, scratch = _shape_of(network), _scratch_for(network, _CHUNK)
    padded = _plain(np.pad(points, ((0, -len(points) % _CHUNK), (0, 0))))
    outputs = np.empty((len(padded) // _CHUNK, _CHUNK))
    for chunk, out in zip(np.split(padded, len(outputs)), outputs, strict=True):
        stop_if_cancelled()
        _outputs(network.weights.numpy(), network.readout.numpy(), chunk, out, shape, scratch)
    return outputs.ravel()[: len(points)]


class _Shape(NamedTuple):
    """A network's description, in types that Numba knows."""

    dim: int
    width: int
    kind: int
    leak: float
    weight_std: float
    bias_std: float
    train_readout: bool


class _Scratch(NamedTuple):
    """The working arrays, since compiled code allocates nothing."""

    inputs: Array
    """Each layer's input, by copy, layer and sample."""
    slopes: Array
    """The derivative of each unit's scaled output, likewise."""
    signals: Array
    """One layer's pre-activations on the way up, and their gradients on the way down."""
    below: Array
    """The gradient of the outputs of the layer below."""
    residuals: Array
    choices: Choices


def _shape_of(network: Network) -> _Shape:
    architecture = network.architecture
    return _Shape(
        dim=network.dim,
        width=network.width,
        kind=_KINDS.index(architecture.nonlinearity.name),
        leak=network.activation.leak or 0.0,
        weight_std=architecture.weight_std,
        bias_std=architecture.bias_std,
        train_readout=bool(architecture.train_readout),
    )


def _scratch_for(network: Network, batch: int) -> _Scratch:
    copies, depth, width = network.copies, network.architecture.depth, network.width
    dtype = network.weights.numpy().dtype
    longest = max(network.dim, width) + 1
    if batch == 1:
        # Each layer of each copy lists its active rows, padded to a multiple of four.
        slots, length = copies * depth, longest + 4
    else:
        slots, length = sparse_panels.TILE, sparse_panels.TILE
    return _Scratch(
        inputs=np.zeros((copies, depth + 1, batch, longest), dtype),
        slopes=np.zeros((copies, depth, batch, width), dtype),
        signals=aligned_zeros((batch, padded_width(width, batch)), dtype),
        below=np.zeros((batch, longest), dtype),
        residuals=np.zeros(batch),
        choices=Choices(
            rows=np.zeros((slots, length), np.uint32),
            factors=np.zeros((slots, length), dtype),
            counts=np.zeros(slots, np.intp),
        ),
    )


def _plain(array: Array) -> Array:
    """Give every argument one layout and one set of flags, so that one version is compiled."""
    return np.require(array, float, ["C", "W"])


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
    """Take one run's steps. Copy 0 enters the output with the sign +, and copy 1 with -."""
    copies, batch = len(weights), labels.shape[1]
    residuals, share = scratch.residuals, 1 / math.sqrt(copies)
    for step in range(len(rates)):
        _outputs(weights, readout, points[step], residuals, shape, scratch)
        for sample in range(batch):
            residuals[sample] = labels[step, sample] - residuals[sample]
        # The last copy goes first, because the forward pass has left it in cache.
        for copy in range(copies - 1, -1, -1):
            scale = (1 - 2 * (copy % 2)) * share * rates[step] / batch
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
            out[sample] += (1 - 2 * (copy % 2)) * output / math.sqrt(len(weights))


@inlined
def _matrix(weights: Array, layer: int, shape: _Shape) -> Array:
    """View a layer's rows, with layers counted from 0."""
    stop = shape.dim + 1 + layer * (shape.width + 1)
    start = stop - shape.width - 1 if layer > 0 else 0
    return weights[start:stop]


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
    """Add scale·Σ residual·∂f/∂θ to one copy's weights, from the top layer down."""
    inputs, slopes = scratch.inputs[copy], scratch.slopes[copy]
    signals, below, choices = scratch.signals, scratch.below, scratch.choices
    depth, batch, width = slopes.shape
    for sample in range(batch):
        pull = weights.dtype.type(scale * residuals[sample])
        for unit in range(width):
            below[sample, unit] = pull * readout[unit]
    if shape.train_readout:
        for sample in range(batch):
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
            if layer > 0:
                sparse_panels.backward(matrix, active, signals, below, width, choices)
            sparse_panels.add_product(matrix, active.T, signals, width, choices)
