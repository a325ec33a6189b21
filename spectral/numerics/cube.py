"""The cube {±1/√dim}^dim with mass 1: its parities, its polynomials and its points.

Two points that differ in j coordinates have the cosine 1 - 2j/dim. Degree k is spanned by the
products of k coordinates, and Krawtchouk's polynomials take the place of Gegenbauer's.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from flint import fmpz, fmpz_poly
from numpy.typing import ArrayLike

from spectral.arrays import Array
from spectral.runtime.cancellation import stop_if_cancelled
from spectral.runtime.heartbeat import beat


def multiplicities(max_degree: int, *, dim: int) -> list[int]:
    """List C(dim, k) for k from 0 to max_degree. It is 0 above dim.

    >>> multiplicities(4, dim=3)
    [1, 3, 3, 1, 0]
    """
    counts = [1]
    for degree in range(max_degree):
        counts.append(counts[-1] * (dim - degree) // (degree + 1))
    return counts


def cosines(dim: int) -> Array:
    """List the cosines between points, by the number of coordinates in which they differ."""
    return (dim - 2 * np.arange(dim + 1)) / dim


def distances(cosines: ArrayLike, *, dim: int) -> Array:
    """Count the coordinates in which two points with this cosine differ."""
    return np.asarray(np.rint(dim * (1 - np.asarray(cosines)) / 2).astype(int))


def log_shares(dim: int) -> Array:
    """Give the logarithm of the share of all points that lie at each distance from one of them."""
    ranks = np.arange(1, dim + 1)
    return np.append(0, np.cumsum(np.log((dim + 1 - ranks) / ranks))) - dim * math.log(2)


def krawtchouk_table(max_degree: int, *, dim: int) -> Array:
    """Give Q_k at each distance, with Q_k = 1 at distance 0. Rows are degrees, and 0 above dim.

    (d - k) Q_(k+1) = d·t·Q_k - k·Q_(k-1)
    """
    table, own = np.zeros((max_degree + 1, dim + 1)), cosines(dim)
    table[0] = 1
    for k in range(min(max_degree, dim)):
        if 2 * (k + 1) <= dim:
            table[k + 1] = (dim * own * table[k] - k * table[k - 1]) / (dim - k)
        else:  # Past the middle the recurrence is unstable, but the polynomials mirror.
            table[k + 1] = (-1) ** np.arange(dim + 1) * table[dim - k - 1]
    return table


def krawtchouk_sequence(cosines: ArrayLike, max_degree: int, *, dim: int) -> Iterator[Array]:
    """Yield Q_0 to Q_max_degree at cosines between points of the cube."""
    apart = distances(cosines, dim=dim)
    return (row[apart] for row in krawtchouk_table(max_degree, dim=dim))


def krawtchouk_sums(values: Sequence[fmpz], first: int, max_degree: int, *, dim: int) -> list[fmpz]:
    """Give Σ_j value_j·C(dim, k)·Q_k(j) exactly, for whole numbers at the distances from `first`.

    These are the coefficients of Σ_j value_j (1 - z)^j (1 + z)^(dim - j). Neighbouring terms are
    merged in pairs, so the time is nearly linear in their number.
    """
    length = max_degree + 1
    minus, plus = fmpz_poly([1, -1]), fmpz_poly([1, 1])

    def power(base: fmpz_poly, exponent: int) -> fmpz_poly:
        return base.pow_trunc(exponent, length)

    parts, span, last_span = [fmpz_poly([value]) for value in values], 1, 1
    while len(parts) > 1:
        falling, rising, merged = power(minus, span), power(plus, span), []
        for index in range(0, len(parts) - 1, 2):
            stop_if_cancelled()
            beat()
            if index + 2 == len(parts):
                rising, last_span = power(plus, last_span), last_span + span
            left, right = parts[index : index + 2]
            merged.append(left.mul_low(rising, length) + right.mul_low(falling, length))
        parts, span = merged + parts[2 * len(merged) :], 2 * span
    outside = power(minus, first).mul_low(power(plus, dim + 1 - first - len(values)), length)
    total = parts[0].mul_low(outside, length)
    return [total[degree] for degree in range(length)]


def walsh_transform(values: Array) -> Array:
    """Give Σ_x values[x]·(-1)^(bits that x and s share) for each s, over 2^m values."""
    for bit in range(len(values).bit_length() - 1):
        low, high = values.reshape(-1, 2, 2**bit).swapaxes(0, 1)
        values = np.stack([low + high, low - high], axis=1).ravel()
    return values


def sample_cube(size: int, *, dim: int, rng: np.random.Generator) -> Array:
    """Draw uniform points of the cube, with shape (size, dim). They are unit vectors."""
    return (1 - 2.0 * rng.integers(2, size=(size, dim), dtype=bool)) / math.sqrt(dim)
