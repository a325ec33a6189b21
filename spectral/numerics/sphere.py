"""The sphere S^(dim-1) with mass 1: its harmonics, its polynomials and its points."""

from collections import deque
from collections.abc import Iterator
from itertools import count, islice
from math import comb
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spectral import limits
from spectral.arrays import Array
from spectral.errors import InputError


def multiplicity(degree: int, *, dim: int) -> int:
    """Count the independent spherical harmonics of one degree on S^(dim-1).

    Args:
        degree: The harmonic degree k.
        dim: The ambient dimension.

    Returns:
        N_k, exactly. It is the number of times that the eigenvalue β_k repeats.

    >>> [multiplicity(k, dim=3) for k in range(4)]
    [1, 3, 5, 7]
    """
    degree = limits.require_integer("degree", degree, 0, 10 * limits.DEGREE)
    dim = limits.require_dim(dim)
    lower = comb(degree + dim - 3, degree - 2) if degree >= 2 else 0
    return comb(degree + dim - 1, degree) - lower


def multiplicities(max_degree: int, *, dim: int) -> list[int]:
    """List the multiplicities of degrees 0 to max_degree, in one pass."""
    monomials = [0, 0, 1]
    for degree in range(1, max_degree + 1):
        monomials.append(monomials[-1] * (degree + dim - 1) // degree)
    return [high - low for low, high in zip(monomials, monomials[2:], strict=False)]


def gegenbauer_sequence(cosines: Any, *, dim: int, scale: Any = 1, one: Any = 1.0) -> Iterator[Any]:
    """Yield scale·P_0, scale·P_1, ... in the arithmetic of the cosines and of `one`.

    (k+d-2) P_(k+1) = (2k+d-2) t P_k - k P_(k-1), with P_k(1) = 1.
    """
    previous = scale * (cosines * 0 + 1)
    current = previous * cosines
    yield previous
    for k in count(1):
        yield current
        product, ratio = cosines * current, one * k / (k + dim - 2)
        previous, current = current, product + (product - previous) * ratio


def gegenbauer(degree: int, cosines: ArrayLike, *, dim: int) -> Array:
    """Evaluate the Gegenbauer polynomial P_degree, scaled so that P(1) = 1.

    Args:
        degree: The degree of the polynomial.
        cosines: Where to evaluate it.
        dim: The ambient dimension. 2 gives Chebyshev polynomials, and 3 gives Legendre's.

    Returns:
        The values, in the shape of the cosines.

    >>> gegenbauer(2, [0.0, 1.0], dim=3).tolist()
    [-0.5, 1.0]
    """
    degree = limits.require_integer("degree", degree, 0, limits.DEGREE)
    sequence = gegenbauer_sequence(np.asarray(cosines, dtype=float), dim=limits.require_dim(dim))
    return np.asarray(deque(islice(sequence, degree + 1), maxlen=1)[0])


def gegenbauer_sum(coefficients: ArrayLike, cosines: ArrayLike, *, dim: int) -> Array:
    """Evaluate Σ_k coefficients[k]·P_k(t)."""
    sequence = gegenbauer_sequence(np.asarray(cosines, dtype=float), dim=dim)
    return np.asarray(sum(c * p for c, p in zip(np.asarray(coefficients), sequence, strict=False)))


def sample_sphere(size: int, *, dim: int, rng: np.random.Generator) -> Array:
    """Draw uniform points on the unit sphere.

    Args:
        size: The number of points.
        dim: The ambient dimension.
        rng: The source of randomness.

    Returns:
        An array of shape (size, dim).
    """
    points = rng.standard_normal((size, dim))
    points /= np.sqrt(np.einsum("ij,ij->i", points, points))[:, None]
    return points


def onto_sphere(points: ArrayLike) -> Array:
    """Scale each row to unit length, and name any row that cannot be."""
    rows = np.array(points, dtype=float)
    if rows.ndim != 2 or rows.shape[0] < 1 or rows.shape[1] < 2:
        raise InputError(
            f"Points need one row each and at least 2 coordinates, not shape {rows.shape}."
        )
    largest = np.maximum(rows.max(axis=1), -rows.min(axis=1))
    for faulty, fault in (
        (~np.isfinite(largest), "holds NaN or infinity"),
        (largest == 0, "is all zeros"),
    ):
        if faulty.any():
            row = int(faulty.argmax()) + 1
            raise InputError(f"Data row {row} {fault}, so it cannot be put on the sphere.")
    rows /= largest[:, None]  # Squares of very large or very small entries would leave float64.
    rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    return rows
