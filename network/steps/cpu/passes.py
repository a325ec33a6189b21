"""The compiled loop over one run's steps, and its forward and backward passes."""

import math

import numpy as np

from network.compilation import compiled, dot, inlined
from network.models.layout import LINE_BYTES, PANEL_REGISTERS
from network.steps.cpu import sparse_panels, sparse_rows
from network.steps.cpu.architecture import Shape, activate
from network.steps.cpu.sparse_rows import Span
from network.steps.cpu.team import Member, meet, own_part
from network.steps.cpu.workspace import Scratch, State
from network.steps.velocity import Gains
from spectral.arrays import Array


@compiled
def take_steps(
    state: State,
    points: Array,
    labels: Array,
    gains: Gains,
    shape: Shape,
    scratch: Scratch,
    member: Member,
) -> None:
    """Take one run's steps. Copy 0 enters the output with the sign +, and copy 1 with -."""
    copies, steps, batch = len(state.weights), len(labels), labels.shape[1]
    residuals, share = scratch.residuals, 1 / math.sqrt(copies)
    for step in range(steps):
        _coast(state, gains.push[step], gains.keep[step], member)
        find_outputs(state, gains.lag[step], points[step], residuals, shape, scratch, member)
        for sample in range(batch):
            residuals[sample] = labels[step, sample] - residuals[sample]
        # The last copy goes first, because the forward pass has left it in cache.
        for copy in range(copies - 1, -1, -1):
            scale = (1 - 2 * (copy % 2)) * share / batch
            _read_back(state, scale, gains, step, copy, shape, scratch, member)
            _backward(state, gains, step, copy, shape, scratch, member)
    _coast(state, gains.push[steps], gains.keep[steps], member)


@compiled
def _coast(state: State, push: float, keep: float, member: Member) -> None:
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
def find_outputs(
    state: State,
    lag: float,
    points: Array,
    out: Array,
    shape: Shape,
    scratch: Scratch,
    member: Member,
) -> None:
    """Write one run's output at each point to `out`."""
    out.fill(0)
    for copy in range(len(state.weights)):
        _forward(state, lag, points, copy, shape, scratch, member)
        for sample in range(len(out)):
            output = dot(scratch.inputs[copy, -1, sample], state.readout[copy])
            out[sample] += (1 - 2 * (copy % 2)) * output / math.sqrt(len(state.weights))


@inlined
def _matrix(weights: Array, layer: int, shape: Shape) -> Array:
    """View a layer's rows, with layers counted from 0."""
    stop = shape.dim + 1 + layer * (shape.width + 1)
    start = stop - shape.width - 1 if layer > 0 else 0
    return weights[start:stop]


@inlined
def _own_units(member: Member, scratch: Scratch) -> Span:
    """Give a member's hidden units, as whole lines for one sample and whole panels for more."""
    _, _, batch, width = scratch.slopes.shape
    lines = 1 if batch == 1 else PANEL_REGISTERS
    return own_part(member, width, lines * LINE_BYTES // scratch.slopes.itemsize)


@inlined
def _clear(rows: Array, units: Span, member: Member) -> None:
    """Set a member's columns to 0. Those after the last unit belong to the last member."""
    stop = rows.shape[1] if member.number == member.size - 1 else units[1]
    for sample in range(len(rows)):
        rows[sample, units[0] : stop].fill(0)


@compiled
def _forward(
    state: State,
    lag: float,
    points: Array,
    copy: int,
    shape: Shape,
    scratch: Scratch,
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
            activate(before[sample], outputs, slopes[layer, sample], factor, shape, units)
        meet(member)


@compiled
def _read_back(
    state: State,
    scale: float,
    gains: Gains,
    step: int,
    copy: int,
    shape: Shape,
    scratch: Scratch,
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
    state: State,
    gains: Gains,
    step: int,
    copy: int,
    shape: Shape,
    scratch: Scratch,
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
