"""One layer's work for one sample. It is bound by memory traffic, so it streams only the rows
of active units, four at a time, and updates each row while the backward pass has it at hand.
"""

from typing import NamedTuple

import numpy as np

from network.compilation import compiled, inlined
from network.steps.cpu.simd import (
    fma,
    lanes,
    load,
    prefetch,
    splat,
    store,
    total,
    zero_panel,
    zero_register,
)
from network.steps.cpu.team import Member, own_part
from spectral.arrays import Array

type Span = tuple[int, int]
"""Where some rows or columns start and stop."""

_NARROWEST_FETCHED = 400
"""Narrower networks stay in the nearest caches anyway."""


class Choices(NamedTuple):
    """Lists of a matrix's rows, each with a factor. List i has counts[i] entries."""

    rows: Array
    factors: Array
    counts: Array


@inlined
def choose(values: Array, choices: Choices, slot: int) -> None:
    """List the nonzero values, with their positions, in one slot."""
    rows, factors, count = choices.rows, choices.factors, np.uintp(0)
    for index in range(len(values)):
        rows[slot, count], factors[slot, count] = index, values[index]
        count += np.uintp(values[index] != 0)  # A branch would be mispredicted half of the time.
    choices.counts[slot] = count


@inlined
def _offsets(rows: Array, i: int, pitch: int) -> tuple[int, int, int, int]:
    return rows[i] * pitch, rows[i + 1] * pitch, rows[i + 2] * pitch, rows[i + 3] * pitch


@inlined
def _fetch(matrix: Array, offsets: tuple[int, int, int, int], column: int) -> None:
    """Ask for one line of the rows that come next. The processor cannot guess which they are."""
    if matrix.shape[1] >= _NARROWEST_FETCHED:
        for offset in offsets:
            prefetch(matrix, offset + column)


@inlined
def choose_in_fours(inputs: Array, choices: Choices, slot: int) -> None:
    """List a layer's active rows, padded to a multiple of four with a row times 0."""
    choose(inputs, choices, slot)
    rows, factors, count = choices.rows[slot], choices.factors[slot], choices.counts[slot]
    for index in range(count, count + 3):
        rows[index], factors[index] = rows[count - 1] if count else 0, 0


@compiled
def forward(
    matrix: Array, share: float, out: Array, columns: Span, choices: Choices, slot: int
) -> None:
    """out += share·inputs·matrix, in these columns, for the inputs that the slot lists."""
    rows, factors, count = choices.rows[slot], choices.factors[slot], choices.counts[slot]
    start, stop = columns
    if matrix.shape[1] < _NARROWEST_FETCHED:
        start = _forward_in_panels(matrix, share, out, columns, rows[:count], factors)
    if start < stop:
        _forward_in_lines(matrix, share, out, (start, stop), rows, factors, count)


@inlined
def _forward_in_panels(
    matrix: Array, share: float, out: Array, columns: Span, rows: Array, factors: Array
) -> int:
    """Keep a panel of sums in registers, which suits rows in cache. Give the first column left."""
    panel, (start, stop) = zero_panel(matrix), columns
    while start + lanes(panel) <= stop:
        sums = load(out, start, panel)
        for i in range(len(rows)):
            weights = load(matrix, rows[i] * matrix.shape[1] + start, panel)
            sums = fma(splat(share * factors[i], panel), weights, sums)
        store(out, start, sums)
        start += lanes(panel)
    return start


@inlined
def _forward_in_lines(
    matrix: Array, share: float, out: Array, columns: Span, rows: Array, factors: Array, count: int
) -> None:
    """Stream whole rows. Each sum is taken in the same order as in a panel."""
    line = zero_register(matrix)
    for i in range(0, count, 4):
        a, b, c, d = _offsets(rows, i, matrix.shape[1])
        following = _offsets(rows, i + 4 if i + 4 < count else i, matrix.shape[1])
        fa, fb = splat(share * factors[i], line), splat(share * factors[i + 1], line)
        fc, fd = splat(share * factors[i + 2], line), splat(share * factors[i + 3], line)
        for j in range(columns[0], columns[1], lanes(line)):
            _fetch(matrix, following, j)
            part = fma(fa, load(matrix, a + j, line), load(out, j, line))
            part = fma(fb, load(matrix, b + j, line), part)
            part = fma(fc, load(matrix, c + j, line), part)
            store(out, j, fma(fd, load(matrix, d + j, line), part))


@compiled
def backward(
    matrix: Array,
    share: float,
    gain: float,
    signal: Array,
    below: Array,
    width: int,
    choices: Choices,
    slot: int,
    member: Member,
) -> None:
    """On a member's active rows, below += share·matrix·signal, then matrix += gain·inputs ⊗ signal.

    The sweep starts from the last row, which the forward pass has left in cache.
    """
    rows, factors, line = choices.rows[slot], choices.factors[slot], zero_register(matrix)
    first, last = own_part(member, choices.counts[slot], 4)
    for i in range((last - 1) // 4 * 4, first - 1, -4):
        a, b, c, d = _offsets(rows, i, matrix.shape[1])
        following = _offsets(rows, max(i - 4, 0), matrix.shape[1])
        fa, fb = splat(gain * factors[i], line), splat(gain * factors[i + 1], line)
        fc, fd = splat(gain * factors[i + 2], line), splat(gain * factors[i + 3], line)
        sa = sb = sc = sd = line
        for j in range(0, width, lanes(line)):
            _fetch(matrix, following, j)
            vector = load(signal, j, line)
            wa, wb = load(matrix, a + j, line), load(matrix, b + j, line)
            wc, wd = load(matrix, c + j, line), load(matrix, d + j, line)
            sa, sb = fma(wa, vector, sa), fma(wb, vector, sb)
            sc, sd = fma(wc, vector, sc), fma(wd, vector, sd)
            # In this order a padding row is overwritten by the real one.
            store(matrix, d + j, fma(fd, vector, wd))
            store(matrix, c + j, fma(fc, vector, wc))
            store(matrix, b + j, fma(fb, vector, wb))
            store(matrix, a + j, fma(fa, vector, wa))
        for offset, sums in enumerate((sa, sb, sc, sd)):
            if i + offset < choices.counts[slot]:
                below[rows[i + offset]] += share * total(sums)
