"""The CPU step, compiled by Numba. It skips inactive units, and no gradient matrix exists."""

import math
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import NamedTuple

import numpy as np

from network.compilation import compiled, dot, inlined
from network.models.blocks import block_count
from network.models.fully_connected import Network
from network.models.layout import LINE_BYTES, PANEL_LINES, aligned_zeros, padded_width
from network.steps.base import Step
from network.steps.cpu import sparse_panels, sparse_rows
from network.steps.cpu.sparse_rows import Choices, Span
from network.steps.cpu.team import Member, Pace, alone, meet, own_part, run_together
from network.steps.velocity import Gains, at_rest, eager_gains, lazy_gains, plain_gains
from spectral import Architecture
from spectral.arrays import Array
from spectral.dynamics.optimiser import Momentum, Optimiser, Sgd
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
    optimisers = (Sgd, Momentum)
    devices = ("cpu",)

    def __init__(self, model: Network, optimiser: Optimiser) -> None:
        super().__init__(model, optimiser)
        # Without momentum the velocity is never touched, so any arrays of its type will do.
        self._velocity = at_rest(model) if optimiser.momentum else model
        self._pace = Pace(1)

    def share_among(self, threads: int) -> None:
        self._pace = Pace(min(threads, block_count(self.model.width)))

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
        gains = plain_gains(rates)
        if momentum := self.optimiser.momentum:
            gains = (lazy_gains if batch == 1 else eager_gains)(rates, momentum)
        for index in range(network.runs):
            run, velocity = network.run(index), self._velocity.run(index)
            state = _State(*_arrays(run), *_arrays(velocity))
            job = partial(_steps, state, _plain(points[index]), _plain(labels[index]), gains, shape)
            self._pace.run(partial(_as_team, job, scratch), len(rates))


def _as_team(job: Callable[["_Scratch", Member], None], scratch: "_Scratch", size: int) -> None:
    """Run the job on `size` threads. They share the layers' arrays, and not their lists."""
    if size == 1:
        job(scratch, alone())
        return
    scratches = [
        scratch._replace(residuals=scratch.residuals.copy(), choices=deepcopy(scratch.choices))
        for _ in range(size)
    ]
    run_together(lambda member: job(scratches[member.number], member), size)


def evaluate(network: Network, points: Array) -> Array:
    """Give one run's outputs. A panel may read past a row's end, into columns that are ignored."""
    shape, scratch = _shape_of(network), _scratch_for(network, _CHUNK)
    padded = _plain(np.pad(points, ((0, -len(points) % _CHUNK), (0, 0))))
    outputs = np.empty((len(padded) // _CHUNK, _CHUNK))
    state = _State(*_arrays(network), *_arrays(network))
    for chunk, out in zip(np.split(padded, len(outputs)), outputs, strict=True):
        stop_if_cancelled()
        _outputs(state, 0.0, chunk, out, shape, scratch, alone())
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
    residual: float
    """0 where there is no skip path."""


class _State(NamedTuple):
    """One run's weights and readout, and the velocity of each."""

    weights: Array
    readout: Array
    velocity: Array
    readout_velocity: Array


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


def _arrays(network: Network) -> tuple[Array, Array]:
    return network.weights.numpy(), network.readout.numpy()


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
        residual=architecture.residual or 0.0,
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
    state: _State,
    points: Array,
    labels: Array,
    gains: Gains,
    shape: _Shape,
    scratch: _Scratch,
    member: Member,
) -> None:
    """Take one run's steps. Copy 0 enters the output with the sign +, and copy 1 with -."""
    copies, steps, batch = len(state.weights), len(labels), labels.shape[1]
    residuals, share = scratch.residuals, 1 / math.sqrt(copies)
    for step in range(steps):
        _coast(state, gains.push[step], gains.keep[step], member)
        _outputs(state, gains.lag[step], points[step], residuals, shape, scratch, member)
        for sample in range(batch):
            residuals[sample] = labels[step, sample] - residuals[sample]
        # The last copy goes first, because the forward pass has left it in cache.
        for copy in range(copies - 1, -1, -1):
            scale = (1 - 2 * (copy % 2)) * share / batch
            _read_back(state, scale, gains, step, copy, shape, scratch, member)
            _backward(state, gains, step, copy, shape, scratch, member)
    _coast(state, gains.push[steps], gains.keep[steps], member)


@compiled
def _coast(state: _State, push: float, keep: float, member: Member) -> None:
    """Add push·velocity to all weights, and then multiply the velocity by `keep`."""
    if push == 0 and keep == 1:
        return
    own_push, own_keep = state.weights.dtype.type(push), state.weights.dtype.type(keep)
    # A unit that stays inactive would leave subnormal numbers, on which processors are slow.
    faintest = np.finfo(state.weights.dtype).tiny / np.finfo(state.weights.dtype).eps
    for copy in range(len(state.weights)):
        for row in range(*own_part(member, state.weights.shape[1], 1)):
            weights, velocity = state.weights[copy, row], state.velocity[copy, row]
            for unit in range(len(weights)):
                weights[unit] += own_push * velocity[unit]
                kept = own_keep * velocity[unit]
                velocity[unit] = kept if abs(kept) > faintest else 0
    meet(member)


@compiled
def _outputs(
    state: _State,
    lag: float,
    points: Array,
    out: Array,
    shape: _Shape,
    scratch: _Scratch,
    member: Member,
) -> None:
    out.fill(0)
    for copy in range(len(state.weights)):
        _forward(state, lag, points, copy, shape, scratch, member)
        for sample in range(len(out)):
            output = dot(scratch.inputs[copy, -1, sample], state.readout[copy])
            out[sample] += (1 - 2 * (copy % 2)) * output / math.sqrt(len(state.weights))


@inlined
def _matrix(weights: Array, layer: int, shape: _Shape) -> Array:
    """View a layer's rows, with layers counted from 0."""
    stop = shape.dim + 1 + layer * (shape.width + 1)
    start = stop - shape.width - 1 if layer > 0 else 0
    return weights[start:stop]


@inlined
def _own_units(member: Member, scratch: _Scratch) -> Span:
    """Give a member's hidden units, as whole lines for one sample and whole panels for more."""
    _, _, batch, width = scratch.slopes.shape
    lines = 1 if batch == 1 else PANEL_LINES
    return own_part(member, width, lines * LINE_BYTES // scratch.slopes.itemsize)


@inlined
def _clear(rows: Array, units: Span, member: Member) -> None:
    """Set a member's columns to 0. Those after the last unit belong to the last member."""
    stop = rows.shape[1] if member.number == member.size - 1 else units[1]
    for sample in range(len(rows)):
        rows[sample, units[0] : stop].fill(0)


@compiled
def _forward(
    state: _State,
    lag: float,
    points: Array,
    copy: int,
    shape: _Shape,
    scratch: _Scratch,
    member: Member,
) -> None:
    inputs, slopes, before = scratch.inputs[copy], scratch.slopes[copy], scratch.signals
    (depth, batch, _), units = slopes.shape, _own_units(member, scratch)
    for sample in range(*own_part(member, batch, 1)):
        for index in range(shape.dim):
            inputs[0, sample, index] = shape.weight_std * points[sample, index]
        inputs[0, sample, shape.dim] = shape.bias_std
    choices = scratch.choices
    meet(member)
    for layer in range(depth):
        matrix, slot = _matrix(state.weights[copy], layer, shape), copy * depth + layer
        if layer == 0 or shape.residual == 0:
            _clear(before, units, member)
        if batch == 1:
            sparse_rows.choose_in_fours(inputs[layer, 0, : len(matrix)], choices, slot)
            sparse_rows.forward(matrix, 1.0, before, units, choices, slot)
            if lag != 0:
                velocity = _matrix(state.velocity[copy], layer, shape)
                sparse_rows.forward(velocity, lag, before, units, choices, slot)
        else:
            active = inputs[layer, :, : len(matrix)]
            sparse_panels.add_product(before, active, matrix, 1.0, units, choices)
        factor = shape.residual if shape.residual != 0 and layer < depth - 1 else 1.0
        for sample in range(batch):
            outputs = inputs[layer + 1, sample]
            _activate(before[sample], outputs, slopes[layer, sample], factor, shape, units)
        meet(member)


@inlined
def _activate(
    before: Array, outputs: Array, slopes: Array, factor: float, shape: _Shape, units: Span
) -> None:
    """Write the next layer's input, factor·s_w σ(h)/√m, and its derivative."""
    scale = factor * shape.weight_std / math.sqrt(shape.width)
    if units[1] == shape.width:
        outputs[shape.width] = factor * shape.bias_std
    own = slice(units[0], units[1])
    before, outputs, slopes = before[own], outputs[own], slopes[own]
    if shape.kind == _LEAKY:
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


@compiled
def _read_back(
    state: _State,
    scale: float,
    gains: Gains,
    step: int,
    copy: int,
    shape: _Shape,
    scratch: _Scratch,
    member: Member,
) -> None:
    """Pass scale·residual down through one copy's readout, and then update that if it trains."""
    readout, velocity = state.readout[copy], state.readout_velocity[copy]
    inputs, residuals = scratch.inputs[copy, -1], scratch.residuals
    start, stop = _own_units(member, scratch)
    for sample in range(len(residuals)):
        pull = readout.dtype.type(scale * residuals[sample])
        below, own = scratch.below[sample, start:stop], readout[start:stop]
        for unit in range(len(own)):
            below[unit] = pull * own[unit]
    if not shape.train_readout:
        return
    meet(member)  # Until now, others may still be reading the readout.
    if member.number > 0:
        return
    target, gain = (readout, gains.rates[step]) if gains.momentum == 0 else (velocity, 1.0)
    for sample in range(len(residuals)):
        for unit in range(len(readout)):
            target[unit] += gain * scale * residuals[sample] * inputs[sample, unit]
    if gains.momentum != 0:
        for unit in range(len(readout)):
            readout[unit] += gains.rates[step] * velocity[unit]
            velocity[unit] *= gains.momentum


@compiled
def _backward(
    state: _State,
    gains: Gains,
    step: int,
    copy: int,
    shape: _Shape,
    scratch: _Scratch,
    member: Member,
) -> None:
    """Pass the signal on down one copy's hidden layers, and add each one's descent direction."""
    inputs, slopes = scratch.inputs[copy], scratch.slopes[copy]
    signals, below, choices = scratch.signals, scratch.below, scratch.choices
    (depth, batch, width), units = slopes.shape, _own_units(member, scratch)
    own = slice(units[0], units[1])
    lag, to_weights, to_velocity = gains.lag[step], gains.to_weights[step], gains.to_velocity[step]
    for layer in range(depth - 1, -1, -1):
        matrix, slot = _matrix(state.weights[copy], layer, shape), copy * depth + layer
        velocity = _matrix(state.velocity[copy], layer, shape)
        if layer == depth - 1 or shape.residual == 0:
            _clear(signals, units, member)
        for sample in range(batch):
            _add_products(signals[sample, own], below[sample, own], slopes[layer, sample, own])
        _clear(below, units, member)
        meet(member)
        if batch == 1:
            down = below[0]
            if to_velocity != 0:
                sparse_rows.backward(
                    velocity, lag, to_velocity, signals, down, width, choices, slot, member
                )
            sparse_rows.backward(
                matrix, 1.0, to_weights, signals, down, width, choices, slot, member
            )
        else:
            first, last = own_part(member, len(matrix), sparse_panels.TILE // 2)
            active = inputs[layer, :, first:last]
            if layer > 0:
                lower = below[:, first:last]
                sparse_panels.backward(matrix[first:last], active, signals, lower, width, choices)
            target, gain = (matrix, to_weights) if to_velocity == 0 else (velocity, to_velocity)
            sparse_panels.add_product(
                target[first:last], active.T, signals, gain, (0, width), choices
            )
        meet(member)


@inlined
def _add_products(out: Array, left: Array, right: Array) -> None:
    for index in range(len(out)):
        out[index] += left[index] * right[index]
