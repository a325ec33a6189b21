"""The one-sample step of many runs at once, as Triton kernels, for relu and its relatives.

As on the CPU, only the rows of active units are read, and the backward pass updates them.
Kernels are queued without waiting, so no step needs a round trip to the host. A grid's second
axis holds at most 65,535 programs, so it counts the copies, and the first counts the tiles.

A kernel's `gains` are one step's lag, to_weights, to_velocity and rate, as `Gains` defines them.
"""

import numpy as np
import torch
import triton
import triton.language as tl
from numpy.typing import ArrayLike

from network.models.fully_connected import Network
from network.steps.velocity import Gains
from spectral.arrays import Array
from spectral.runtime.cancellation import stop_if_cancelled

FORWARD_TILE = {"ROWS": 128, "COLUMNS": 32}
BACKWARD_TILE = {"ROWS": 16, "COLUMNS": 256}


def advance(
    network: Network, velocity: Network, points: Array, labels: Array, gains: Gains
) -> None:
    """Take one step for each rate. Points are (runs, steps, 1, dim)."""
    architecture, weights, width = network.architecture, network.weights, network.width
    leak = network.activation.leak
    assert leak is not None, "These kernels know only relu and its relatives."
    count, depth, scale = len(weights), architecture.depth, network.hidden_scale

    def on_device(values: ArrayLike) -> torch.Tensor:
        return torch.as_tensor(values, dtype=torch.float64).to(weights).contiguous()

    scaled = on_device(architecture.weight_std * points[:, :, 0].swapaxes(0, 1))
    firsts = torch.nn.functional.pad(scaled, (0, 1), value=architecture.bias_std)
    firsts = firsts.repeat_interleave(network.copies, dim=1)
    targets = on_device(labels[:, :, 0].T)
    # Float arguments would be rounded to float32, so numbers travel as tensors.
    by_step = on_device(
        np.column_stack([gains.lag, gains.to_weights, gains.to_velocity, gains.rates])
    )
    constants = on_device([network.copies**-0.5, gains.momentum])
    factors = [network.branch_factor(layer) or 1.0 for layer in range(2, depth + 2)]
    sides = list(on_device(np.outer(factors, [scale, scale * leak])))
    outputs = [weights.new_full((count, width + 1), own * architecture.bias_std) for own in factors]
    slopes, signals = (list(weights.new_zeros(depth, count, width)) for _ in range(2))
    befores = weights.new_zeros(count, width)
    matrices = [(network.matrix(layer), velocity.matrix(layer)) for layer in range(1, depth + 1)]
    layout = {"WIDTH": width, "PITCH": weights.stride(1), "STRIDE": weights.stride(0)}
    moving, has_skips = gains.momentum != 0, architecture.residual is not None

    def coast(step: int) -> None:
        if gains.push[step] != 0 or gains.keep[step] != 1:
            weights.add_(velocity.weights, alpha=gains.push[step])
            velocity.weights.mul_(gains.keep[step])

    for step, own in enumerate(by_step):
        stop_if_cancelled()
        coast(step)
        inputs = [firsts[step], *outputs]
        for layer, (matrix, moved) in enumerate(matrices):
            forward_layer[triton.cdiv(width, FORWARD_TILE["COLUMNS"]), count](
                matrix, moved, own, inputs[layer], outputs[layer], slopes[layer], sides[layer],
                befores, COUNT=matrix.shape[1], MOVING=moving, SKIP=has_skips and layer > 0,
                **layout, **FORWARD_TILE,
            )  # fmt: skip
        read_out[(network.runs,)](
            network.readout, velocity.readout, own, outputs[-1], slopes[-1], signals[-1], targets,
            constants, step, WIDTH=width, COPIES=network.copies,
            TRAIN=bool(architecture.train_readout), MOVING=moving, BLOCK=1024,
        )  # fmt: skip
        for layer, (matrix, moved) in reversed(list(enumerate(matrices))):
            backward_layer[triton.cdiv(matrix.shape[1], BACKWARD_TILE["ROWS"]), count](
                matrix, moved, own, inputs[layer], signals[layer], slopes[layer - 1],
                signals[layer - 1], COUNT=matrix.shape[1], FIRST=layer == 0, MOVING=moving,
                SKIP=has_skips, **layout, **BACKWARD_TILE,
            )  # fmt: skip
    coast(len(by_step))


@triton.jit
def forward_layer(
    matrix: tl.tensor,
    velocity: tl.tensor,
    gains: tl.tensor,
    inputs: tl.tensor,
    outputs: tl.tensor,
    slopes: tl.tensor,
    sides: tl.tensor,
    befores: tl.tensor,
    COUNT: tl.constexpr,
    MOVING: tl.constexpr,
    SKIP: tl.constexpr,
    WIDTH: tl.constexpr,
    PITCH: tl.constexpr,
    STRIDE: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Compute one block of one copy's units."""
    copy = tl.program_id(1).to(tl.int64)
    columns = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)
    sums = tl.zeros((ROWS, COLUMNS), matrix.dtype.element_ty)
    for start in range(0, COUNT, ROWS):
        rows = start + tl.arange(0, ROWS).to(tl.int64)
        values = tl.load(inputs + copy * COUNT + rows, mask=rows < COUNT, other=0)[:, None]
        places = copy * STRIDE + rows[:, None] * PITCH + columns[None, :]
        active = (values != 0) & (columns[None, :] < PITCH)
        weights = tl.load(matrix + places, mask=active, other=0)
        if MOVING:
            weights += tl.load(gains) * tl.load(velocity + places, mask=active, other=0)
        sums += values * weights
    before = tl.sum(sums, axis=0)
    if SKIP:
        before += tl.load(befores + copy * WIDTH + columns, mask=columns < WIDTH, other=0)
    tl.store(befores + copy * WIDTH + columns, before, mask=columns < WIDTH)
    slope = tl.where(before > 0, tl.load(sides), tl.load(sides + 1))
    tl.store(outputs + copy * (WIDTH + 1) + columns, slope * before, mask=columns < WIDTH)
    tl.store(slopes + copy * WIDTH + columns, slope, mask=columns < WIDTH)


@triton.jit(do_not_specialize=["step"])
def read_out(
    readout: tl.tensor,
    velocity: tl.tensor,
    gains: tl.tensor,
    outputs: tl.tensor,
    slopes: tl.tensor,
    signals: tl.tensor,
    labels: tl.tensor,
    constants: tl.tensor,
    step: tl.tensor,
    WIDTH: tl.constexpr,
    COPIES: tl.constexpr,
    TRAIN: tl.constexpr,
    MOVING: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Compute one run's residual, and from it the signal at the top hidden layer."""
    run, share = tl.program_id(0).to(tl.int64), tl.load(constants)
    sums = tl.zeros((BLOCK,), readout.dtype.element_ty)
    for copy in tl.static_range(COPIES):
        for start in range(0, WIDTH + 1, BLOCK):
            units = start + tl.arange(0, BLOCK)
            places = (run * COPIES + copy) * (WIDTH + 1) + units
            weights = tl.load(readout + places, mask=units <= WIDTH, other=0)
            sums += (
                (1 - 2 * (copy % 2))
                * weights
                * tl.load(outputs + places, mask=units <= WIDTH, other=0)
            )
    residual = tl.load(labels + step * tl.num_programs(0) + run) - share * tl.sum(sums, axis=0)
    for copy in tl.static_range(COPIES):
        pull = (1 - 2 * (copy % 2)) * share * residual
        for start in range(0, WIDTH + 1, BLOCK):
            units = start + tl.arange(0, BLOCK)
            places = (run * COPIES + copy) * (WIDTH + 1) + units
            hidden = (run * COPIES + copy) * WIDTH + units
            weights = tl.load(readout + places, mask=units <= WIDTH, other=0)
            slope = tl.load(slopes + hidden, mask=units < WIDTH, other=0)
            tl.store(signals + hidden, pull * weights * slope, mask=units < WIDTH)
            if TRAIN:
                descent = pull * tl.load(outputs + places, mask=units <= WIDTH, other=0)
                if MOVING:
                    descent += tl.load(velocity + places, mask=units <= WIDTH, other=0)
                    kept = tl.load(constants + 1) * descent
                    tl.store(velocity + places, kept, mask=units <= WIDTH)
                moved = weights + tl.load(gains + 3) * descent
                tl.store(readout + places, moved, mask=units <= WIDTH)


@triton.jit
def backward_layer(
    matrix: tl.tensor,
    velocity: tl.tensor,
    gains: tl.tensor,
    inputs: tl.tensor,
    signals: tl.tensor,
    lower_slopes: tl.tensor,
    lower_signals: tl.tensor,
    COUNT: tl.constexpr,
    FIRST: tl.constexpr,
    MOVING: tl.constexpr,
    SKIP: tl.constexpr,
    WIDTH: tl.constexpr,
    PITCH: tl.constexpr,
    STRIDE: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Pass the signal down through one block of rows, and update them in the same sweep."""
    copy = tl.program_id(1).to(tl.int64)
    rows = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    values = tl.load(inputs + copy * COUNT + rows, mask=rows < COUNT, other=0)[:, None]
    sums = tl.zeros((ROWS, COLUMNS), matrix.dtype.element_ty)
    for start in range(0, WIDTH, COLUMNS):
        columns = start + tl.arange(0, COLUMNS)
        signal = tl.load(signals + copy * WIDTH + columns, mask=columns < WIDTH, other=0)[None, :]
        places = copy * STRIDE + rows[:, None] * PITCH + columns[None, :]
        active = (values != 0) & (columns[None, :] < PITCH)
        weights, descent = tl.load(matrix + places, mask=active, other=0), values * signal
        tl.store(matrix + places, weights + tl.load(gains + 1) * descent, mask=active)
        if MOVING:
            moving = tl.load(velocity + places, mask=active, other=0)
            tl.store(velocity + places, moving + tl.load(gains + 2) * descent, mask=active)
            weights += tl.load(gains) * moving
        sums += weights * signal
    if not FIRST:
        units = copy * WIDTH + rows
        lower = tl.sum(sums, axis=1) * tl.load(lower_slopes + units, mask=rows < WIDTH, other=0)
        if SKIP:
            lower += tl.load(signals + units, mask=rows < WIDTH, other=0)
        tl.store(lower_signals + units, lower, mask=rows < WIDTH)
