"""One layer's work for a mini-batch. It is bound by arithmetic, so it skips inactive units and
works on tiles that stay in the first-level cache, with a panel of columns in registers.
"""

from network.compilation import compiled
from network.steps.cpu.simd import fma, lanes, load, splat, store, total, zero_panel
from network.steps.cpu.sparse_rows import Choices, Span, choose
from spectral.arrays import Array

TILE = 64
"""This many panels take 32 kB."""


@compiled
def add_product(
    out: Array, left: Array, right: Array, gain: float, columns: Span, choices: Choices
) -> None:
    """out += gain·left·right, in these columns, skipping the zeros of `left`."""
    rows, factors, panel, pitch = choices.rows, choices.factors, zero_panel(right), right.shape[1]
    for top in range(0, len(left), TILE):
        slots = min(TILE, len(left) - top)
        for low in range(0, left.shape[1], TILE):
            for slot in range(slots):
                choose(left[top + slot, low : low + TILE], choices, slot)
                for i in range(choices.counts[slot]):
                    factors[slot, i] *= gain
            for j in range(columns[0], columns[1], lanes(panel)):
                for slot in range(slots):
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
