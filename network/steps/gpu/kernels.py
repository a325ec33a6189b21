"""The Triton kernels of a one-sample step.

As on the CPU, only the rows of active units are read, and the backward pass updates them. A grid's
second axis holds at most 65,535 programs, so it counts the copies, and the first counts the tiles.

Sizes and most switches are ordinary arguments, so that one compiled kernel serves every network:

    count, width    a layer's inputs (its bias among them) and units
    pitch, stride   the distance between two rows of weights, and between two copies
    length          the distance between two copies in an array with an entry for each unit
    gains           one step's lag, to_weights, to_velocity and rate, as `Gains` defines them

Real numbers come in tensors, since Triton would round an argument to float32.
"""

import triton
import triton.language as tl


@triton.jit(
    do_not_specialize=["count", "width", "input_length", "has_skip", "is_leaky"],
    do_not_specialize_on_alignment=["gains", "inputs", "sides"],
)
def forward_layer(
    matrix: tl.tensor,
    velocity: tl.tensor,
    gains: tl.tensor,
    inputs: tl.tensor,
    lower_befores: tl.tensor,
    befores: tl.tensor,
    outputs: tl.tensor,
    slopes: tl.tensor,
    sides: tl.tensor,
    count: int,
    width: int,
    pitch: int,
    stride: tl.int64,
    length: int,
    input_length: int,
    has_skip: int,
    is_leaky: int,
    MOVING: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Compute one block of one copy's units, and activate them if `sides` has their two slopes."""
    copy = tl.program_id(1).to(tl.int64)
    columns = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)
    sums = tl.zeros((ROWS, COLUMNS), matrix.dtype.element_ty)
    rows, own_inputs = tl.arange(0, ROWS).to(tl.int64), inputs + copy * input_length
    upcoming = tl.load(own_inputs + rows, mask=rows < count, other=0)
    for _ in range(0, count, ROWS):
        values, places = upcoming[:, None], copy * stride + rows[:, None] * pitch + columns[None, :]
        # The inputs decide which weights are read, so they are fetched a round ahead.
        rows += ROWS
        upcoming = tl.load(own_inputs + rows, mask=rows < count, other=0)
        active = (values != 0) & (columns[None, :] < pitch)
        weights = tl.load(matrix + places, mask=active, other=0)
        if MOVING:
            weights += tl.load(gains) * tl.load(velocity + places, mask=active, other=0)
        sums += values * weights
    units, inside = copy * length + columns, columns < width
    before = tl.sum(sums, axis=0)
    if has_skip:
        before += tl.load(lower_befores + units, mask=inside, other=0)
    tl.store(befores + units, before, mask=inside)
    if is_leaky:
        slope = tl.where(before > 0, tl.load(sides), tl.load(sides + 1))
        tl.store(outputs + units, slope * before, mask=inside)
        tl.store(slopes + units, slope, mask=inside)


@triton.jit(do_not_specialize=["width", "copies"], do_not_specialize_on_alignment=["readout"])
def read_out(
    readout: tl.tensor,
    outputs: tl.tensor,
    parts: tl.tensor,
    width: int,
    length: int,
    copies: int,
    BLOCK: tl.constexpr,
) -> None:
    """Compute one block's part of the output. A run's copies count with alternating signs."""
    copy = tl.program_id(1).to(tl.int64)
    units = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    weights = tl.load(readout + copy * (width + 1) + units, mask=units <= width, other=0)
    values = tl.load(outputs + copy * length + units, mask=units <= width, other=0)
    sign = 1 - 2 * (copy % copies % 2)
    tl.store(parts + copy * tl.num_programs(0) + tl.program_id(0), sign * tl.sum(weights * values))


@triton.jit(
    do_not_specialize=["width", "copies", "is_trained"],
    do_not_specialize_on_alignment=["readout", "velocity", "gains", "labels"],
)
def backward_readout(
    readout: tl.tensor,
    velocity: tl.tensor,
    gains: tl.tensor,
    constants: tl.tensor,
    labels: tl.tensor,
    parts: tl.tensor,
    outputs: tl.tensor,
    slopes: tl.tensor,
    signals: tl.tensor,
    width: int,
    length: int,
    copies: int,
    is_trained: int,
    MOVING: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Turn a run's residual into one block of the top layer's signal, and update the readout.

    The constants are 1/√copies and the momentum.
    """
    copy, share = tl.program_id(1).to(tl.int64), tl.load(constants)
    run, part_count = copy // copies, copies * tl.num_programs(0)
    sums = tl.zeros((BLOCK,), readout.dtype.element_ty)
    for start in range(0, part_count, BLOCK):
        numbers = start + tl.arange(0, BLOCK)
        sums += tl.load(parts + run * part_count + numbers, mask=numbers < part_count, other=0)
    residual = tl.load(labels + run) - share * tl.sum(sums)
    pull = (1 - 2 * (copy % copies % 2)) * share * residual

    units = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    places, hidden, inside = copy * (width + 1) + units, copy * length + units, units <= width
    weights = tl.load(readout + places, mask=inside, other=0)
    slope = tl.load(slopes + hidden, mask=inside, other=0)
    tl.store(signals + hidden, pull * weights * slope, mask=inside)
    if is_trained:
        descent = pull * tl.load(outputs + hidden, mask=inside, other=0)
        if MOVING:
            descent += tl.load(velocity + places, mask=inside, other=0)
            tl.store(velocity + places, tl.load(constants + 1) * descent, mask=inside)
        tl.store(readout + places, weights + tl.load(gains + 3) * descent, mask=inside)


@triton.jit(
    do_not_specialize=["count", "width", "input_length", "has_skip"],
    do_not_specialize_on_alignment=["gains", "inputs"],
)
def backward_layer(
    matrix: tl.tensor,
    velocity: tl.tensor,
    gains: tl.tensor,
    inputs: tl.tensor,
    signals: tl.tensor,
    lower_slopes: tl.tensor,
    lower_signals: tl.tensor,
    count: int,
    width: int,
    pitch: int,
    stride: tl.int64,
    length: int,
    input_length: int,
    has_skip: int,
    FIRST: tl.constexpr,
    MOVING: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Pass the signal down through one block of rows, and update them in the same sweep.

    The first layer passes nothing down, so there each program takes a single tile.
    """
    copy, block = tl.program_id(1).to(tl.int64), tl.program_id(0)
    first_column, last_column = 0, pitch
    if FIRST:
        first_column = block % tl.cdiv(pitch, COLUMNS) * COLUMNS
        block, last_column = block // tl.cdiv(pitch, COLUMNS), first_column + 1
    rows = block.to(tl.int64) * ROWS + tl.arange(0, ROWS)
    values = tl.load(inputs + copy * input_length + rows, mask=rows < count, other=0)
    units, is_active = copy * length + rows, values != 0
    if not FIRST:
        slope = tl.load(lower_slopes + units, mask=rows < width, other=0)
        is_active |= slope != 0
    sums = tl.zeros((ROWS,), matrix.dtype.element_ty)
    for start in range(first_column, last_column, COLUMNS):
        columns = tl.multiple_of(start, COLUMNS) + tl.arange(0, COLUMNS)
        signal = tl.load(signals + copy * length + columns, mask=columns < pitch, other=0)[None, :]
        places = copy * stride + rows[:, None] * pitch + columns[None, :]
        active = is_active[:, None] & (columns[None, :] < pitch)
        weights, descent = tl.load(matrix + places, mask=active, other=0), values[:, None] * signal
        tl.store(matrix + places, weights + tl.load(gains + 1) * descent, mask=active)
        if MOVING:
            moving = tl.load(velocity + places, mask=active, other=0)
            tl.store(velocity + places, moving + tl.load(gains + 2) * descent, mask=active)
            weights += tl.load(gains) * moving
        sums += tl.sum(weights * signal, axis=1)
    if not FIRST:
        lower = sums * slope
        if has_skip:
            lower += tl.load(signals + units, mask=rows < width, other=0)
        tl.store(lower_signals + units, lower, mask=rows < width)
