"""The one-sample step of many runs at once, as Triton kernels, for relu and its relatives.

As on the CPU, only the rows of active units are read, and the backward pass updates them.
Kernels are queued without waiting, so no step needs a round trip to the host. A grid's second
axis holds at most 65,535 programs, so it counts the copies, and the first counts the tiles.
"""

import torch
import triton
import triton.language as tl
from numpy.typing import ArrayLike

from network.models.fully_connected import Network
from spectral.arrays import Array
from spectral.runtime.cancellation import stop_if_cancelled

FORWARD_TILE = {"ROWS": 128, "COLUMNS": 32}
BACKWARD_TILE = {"ROWS": 16, "COLUMNS": 256}


def advance(network: Network, points: Array, labels: Array, rates: Array) -> None:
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
    targets, sizes = on_device(labels[:, :, 0].T), on_device(rates)
    # Float arguments would be rounded to float32, so constants travel as a tensor.
    constants = on_device([scale, scale * leak, network.copies**-0.5])
    outputs = list(weights.new_full((depth, count, width + 1), architecture.bias_std))
    slopes, signals = (list(weights.new_zeros(depth, count, width)) for _ in range(2))
    matrices = [network.matrix(layer) for layer in range(1, depth + 1)]
    layout = {"WIDTH": width, "PITCH": weights.stride(1), "STRIDE": weights.stride(0)}
    for step in range(len(rates)):
        stop_if_cancelled()
        inputs = [firsts[step], *outputs]
        for layer, matrix in enumerate(matrices):
            forward_layer[triton.cdiv(width, FORWARD_TILE["COLUMNS"]), count](
                matrix, inputs[layer], outputs[layer], slopes[layer], constants,
                COUNT=matrix.shape[1], **layout, **FORWARD_TILE,
            )  # fmt: skip
        read_out[(network.runs,)](
            network.readout, outputs[-1], slopes[-1], signals[-1], targets, sizes, constants, step,
            WIDTH=width, COPIES=network.copies, TRAIN=bool(architecture.train_readout), BLOCK=1024,
        )  # fmt: skip
        for layer, matrix in reversed(list(enumerate(matrices))):
            backward_layer[triton.cdiv(matrix.shape[1], BACKWARD_TILE["ROWS"]), count](
                matrix, inputs[layer], signals[layer], slopes[layer - 1], signals[layer - 1],
                COUNT=matrix.shape[1], FIRST=layer == 0, **layout, **BACKWARD_TILE,
            )  # fmt: skip


@triton.jit
def forward_layer(
    matrix: tl.tensor,
    inputs: tl.tensor,
    outputs: tl.tensor,
    slopes: tl.tensor,
    constants: tl.tensor,
    COUNT: tl.constexpr,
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
        places = matrix + copy * STRIDE + rows[:, None] * PITCH + columns[None, :]
        sums += values * tl.load(places, mask=(values != 0) & (columns[None, :] < PITCH), other=0)
    before = tl.sum(sums, axis=0)
    slope = tl.where(before > 0, tl.load(constants), tl.load(constants + 1))
    tl.store(outputs + copy * (WIDTH + 1) + columns, slope * before, mask=columns < WIDTH)
    tl.store(slopes + copy * WIDTH + columns, slope, mask=columns < WIDTH)


@triton.jit(do_not_specialize=["step"])
def read_out(
    readout: tl.tensor,
    outputs: tl.tensor,
    slopes: tl.tensor,
    signals: tl.tensor,
    labels: tl.tensor,
    rates: tl.tensor,
    constants: tl.tensor,
    step: tl.tensor,
    WIDTH: tl.constexpr,
    COPIES: tl.constexpr,
    TRAIN: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Compute one run's residual, and from it the signal at the top hidden layer."""
    run, share = tl.program_id(0).to(tl.int64), tl.load(constants + 2)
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
        pull = (1 - 2 * (copy % 2)) * share * residual * tl.load(rates + step)
        for start in range(0, WIDTH + 1, BLOCK):
            units = start + tl.arange(0, BLOCK)
            places = (run * COPIES + copy) * (WIDTH + 1) + units
            hidden = (run * COPIES + copy) * WIDTH + units
            weights = tl.load(readout + places, mask=units <= WIDTH, other=0)
            slope = tl.load(slopes + hidden, mask=units < WIDTH, other=0)
            tl.store(signals + hidden, pull * weights * slope, mask=units < WIDTH)
            if TRAIN:
                values = tl.load(outputs + places, mask=units <= WIDTH, other=0)
                tl.store(readout + places, weights + pull * values, mask=units <= WIDTH)


@triton.jit
def backward_layer(
    matrix: tl.tensor,
    inputs: tl.tensor,
    signals: tl.tensor,
    lower_slopes: tl.tensor,
    lower_signals: tl.tensor,
    COUNT: tl.constexpr,
    FIRST: tl.constexpr,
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
        places = matrix + copy * STRIDE + rows[:, None] * PITCH + columns[None, :]
        active = (values != 0) & (columns[None, :] < PITCH)
        weights = tl.load(places, mask=active, other=0)
        sums += weights * signal
        tl.store(places, weights + values * signal, mask=active)
    if not FIRST:
        slope = tl.load(lower_slopes + copy * WIDTH + rows, mask=rows < WIDTH, other=0)
        tl.store(
            lower_signals + copy * WIDTH + rows, tl.sum(sums, axis=1) * slope, mask=rows < WIDTH
        )
