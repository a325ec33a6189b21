"""One layer's work for a mini-batch. It is bound by arithmetic, so it skips inactive units and
works on tiles that stay in the first-level cache, with a panel of columns in registers.
"""

from network.compilation import compiled, inlined
from network.models.layout import LINE_BYTES
from network.steps.cpu.simd import (
    fma,
    lanes,
    load,
    prefetch,
    splat,
    store,
    total,
    zero_panel,
)
from network.steps.cpu.sparse_rows import Choices, Span, choose
from spectral.arrays import Array

TILE = 64
"""This many panels take at most 32 kB."""
_NARROWEST_FETCHED = 600
"""Shorter rows belong to networks that stay in the nearer caches anyway."""


@inlined
def _fetch_next(matrix: Array, row: int, column: int, tile: Span, columns: Span) -> None:
    """Ask for one row of the tile that follows this one, which is to its right or else below.

    A tile's rows are far apart, so the processor cannot guess them. `tile` is its shape.
    """
    (height, length), pitch = tile, matrix.shape[1]
    is_last = column + length >= columns[1]
    start = (row + height) * pitch + columns[0] if is_last else row * pitch + column + length
    for offset in range(0, length, LINE_BYTES // matrix.itemsize):
        prefetch(matrix, start + offset)


@compiled
def add_product(
    out: Array, left: Array, right: Array, gain: float, columns: Span, choices: Choices
) -> None:
    """out += gain·left·right, in these columns, skipping the zeros of `left`."""
    rows, factors, panel, pitch = choices.rows, choices.factors, zero_panel(right), right.shape[1]
    tile = TILE, lanes(panel)
    for top in range(0, len(left), TILE):
        slots = min(TILE, len(left) - top)
        for low in range(0, left.shape[1], TILE):
            for slot in range(slots):
                choose(left[top + slot, low : low + TILE], choices, slot)
                for i in range(choices.counts[slot]):
                    factors[slot, i] *= gain
            for j in range(columns[0], columns[1], lanes(panel)):
                for slot in range(slots):
                    if pitch >= _NARROWEST_FETCHED:
                        _fetch_next(out, top + slot, j, tile, columns)
                        for ahead in range(low + slot, min(low + TILE, len(right)), slots):
                            _fetch_next(right, ahead, j, tile, columns)
                    target = (top + slot) * out.shape[1] + j
                    sums = load(out, target, panel)
                    for i in range(choices.counts[slot]):
                        row = load(right, (low + rows[slot, i]) * pitch + j, panel)
                        sums = fma(splat(factors[slot, i], panel), row, sums)
                    store(out, target, sums)


@compiled
def backward(
    matrix: Array, inputs: Array, signals: Array, below: Array, width: int, choices: Choices
) -> None:
    """below += signals·matrixᵀ, wherever the input is not 0."""
    rows, panel, pitch = choices.rows, zero_panel(matrix), matrix.shape[1]
    step, height = lanes(panel), TILE // 2
    for top in range(0, len(inputs), TILE):
        slots = min(TILE, len(inputs) - top)
        for low in range(0, inputs.shape[1], height):
            for slot in range(slots):
                choose(inputs[top + slot, low : low + height], choices, slot)
            for j in range(0, width, 2 * step):
                for slot in range(slots):
                    if pitch >= _NARROWEST_FETCHED:
                        for ahead in range(low + slot, low + height, slots):
                            _fetch_next(matrix, ahead, j, (height, 2 * step), (0, width))
                    source = (top + slot) * signals.shape[1] + j
                    first, second = (
                        load(signals, source, panel),
                        load(signals, source + step, panel),
                    )
                    for i in range(choices.counts[slot]):
                        row = low + rows[slot, i]
                        sums = fma(first, load(matrix, row * pitch + j, panel), panel)
                        sums = fma(second, load(matrix, row * pitch + j + step, panel), sums)
                        below[top + slot, row] += total(sums)
