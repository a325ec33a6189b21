"""Matrix work that visits only chosen rows, four at a time, for the fused CPU step.

A choice of rows is a list of row numbers with a factor for each. `choose` pads it to a multiple
of four, by repeating the last row with factor 0.
"""

from numba import njit

from network.simd import fma, lanes, load, splat, store, total
from spectral.sphere import Array

compiled = njit(nogil=True, cache=True, error_model="numpy")
compiled_sum = njit(nogil=True, cache=True, fastmath={"reassoc", "contract"})
inlined = njit(inline="always", error_model="numpy")


@inlined
def choose(
    values: Array, start: int, stride: int, count: int, first_row: int, rows: Array, factors: Array
) -> int:
    """List the nonzero entries among `count` strided values, and return how many there are."""
    chosen = 0
    for index in range(count):
        value = values.flat[start + index * stride]
        rows[chosen], factors[chosen] = first_row + index, value
        chosen += value != 0  # A branch here would be mispredicted half of the time.
    for index in range(chosen, chosen + 3):
        rows[index], factors[index] = rows[max(chosen - 1, 0)], 0
    return chosen


@inlined
def add_rows(
    out: Array, out_row: int, matrix: Array, rows: Array, factors: Array, count: int
) -> None:
    """out[out_row] += Σ factor·matrix[row]."""
    size = matrix.shape[1]
    target = out_row * size
    for i in range(0, count, 4):
        a, b, c, d = rows[i] * size, rows[i + 1] * size, rows[i + 2] * size, rows[i + 3] * size
        fa, fb = splat(matrix, factors[i]), splat(matrix, factors[i + 1])
        fc, fd = splat(matrix, factors[i + 2]), splat(matrix, factors[i + 3])
        for j in range(0, size, lanes(matrix)):
            part = fma(fa, load(matrix, a + j), load(out, target + j))
            part = fma(fb, load(matrix, b + j), part)
            part = fma(fc, load(matrix, c + j), part)
            store(out, target + j, fma(fd, load(matrix, d + j), part))


@inlined
def dot_rows(
    matrix: Array,
    rows: Array,
    factors: Array,
    count: int,
    vectors: Array,
    vector_row: int,
    dots: Array,
    update: bool,
) -> None:
    """Set dots[i] = matrix[row_i]·vector. On request, add factor·vector to the row in that sweep.

    The sweep runs from the last row, which the forward pass has left in cache.
    """
    size = matrix.shape[1]
    source = vector_row * size
    for i in range((count - 1) // 4 * 4, -1, -4):
        a, b, c, d = rows[i] * size, rows[i + 1] * size, rows[i + 2] * size, rows[i + 3] * size
        fa, fb = splat(matrix, factors[i]), splat(matrix, factors[i + 1])
        fc, fd = splat(matrix, factors[i + 2]), splat(matrix, factors[i + 3])
        sa = sb = sc = sd = splat(matrix, 0)
        for j in range(0, size, lanes(matrix)):
            vector = load(vectors, source + j)
            wa, wb = load(matrix, a + j), load(matrix, b + j)
            wc, wd = load(matrix, c + j), load(matrix, d + j)
            sa, sb = fma(wa, vector, sa), fma(wb, vector, sb)
            sc, sd = fma(wc, vector, sc), fma(wd, vector, sd)
            if update:  # In this order a padding row is overwritten by the real one.
                store(matrix, d + j, fma(fd, vector, wd))
                store(matrix, c + j, fma(fc, vector, wc))
                store(matrix, b + j, fma(fb, vector, wb))
                store(matrix, a + j, fma(fa, vector, wa))
        dots[i], dots[i + 1], dots[i + 2], dots[i + 3] = total(sa), total(sb), total(sc), total(sd)
