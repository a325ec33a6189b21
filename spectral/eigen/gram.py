"""A kernel's Gram matrix on data, its spectrum, and the labels' alignment with it."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
from numpy.typing import ArrayLike

from spectral import limits
from spectral.arrays import Array
from spectral.data.dataset import Dataset
from spectral.eigen.eigenpairs import Lanczos, all_eigenpairs, face_labels, is_dense, repeats
from spectral.kernels.base import TILE, Kernel
from spectral.kernels.named import KernelLike, as_kernel
from spectral.numerics.arithmetic import FLOATS
from spectral.numerics.cosine import Cosine
from spectral.numerics.sphere import onto_sphere
from spectral.numerics.unbounded_floats import decimal_context
from spectral.tables import Table, Tabular

_ROWS = 512
"""One thread fills this many rows of a Gram matrix at a time."""
_NEAR_POLE = 1e-4
"""A cosine this close to ±1 is computed again, from the distance between its points."""
_DENSE = 3000
"""Up to this many points, the whole spectrum is computed by default."""
_DEFAULT_COUNT = 20
_ZERO = 4
"""An eigenvalue within this many times `error` of 0 is given as 0."""
_PRINTED_ERROR = 6
"""The table's error is this many times `error`, since it covers the rounding of digits too."""
_TIE = 2 * _PRINTED_ERROR
"""Eigenvalues within this many times `error` count as one, since their printed ranges overlap."""


def gram_matrix(kernel: KernelLike, points: ArrayLike) -> Array:
    """Give h(⟨x_i, x_j⟩) for every pair of points, exact for equal and opposite points too.

    Args:
        kernel: Anything that `as_kernel` reads.
        points: One point to a row. Each is scaled to length 1.

    Returns:
        The symmetric matrix, of shape (n, n).

    >>> gram_matrix("1 + t", [[2, 0], [0, 1]]).tolist()
    [[2.0, 1.0], [1.0, 2.0]]
    """
    unit = onto_sphere(points)
    limits.require_memory("The Gram matrix", 24 * len(unit) ** 2)
    lower = _lower_triangle(as_kernel(kernel), unit)
    return np.asarray(lower + np.tril(lower, -1).T)


def upper_triangle(kernel: Kernel, data: Dataset) -> Array:
    """Give the Gram matrix's upper triangle, with zeros below it, in LAPACK's column order."""
    size = len(data.points)
    limits.require_memory(f"The Gram matrix of {size:,} points", 8 * size**2)
    return _lower_triangle(kernel, data.points).T


def _lower_triangle(kernel: Kernel, points: Array) -> Array:
    """Fill only the lower triangle. The other half's pages are never touched."""
    from threadpoolctl import threadpool_limits

    size = len(points)
    gram = np.zeros((size, size))

    def fill(start: int) -> None:
        stop = min(start + _ROWS, size)
        np.matmul(points[start:stop], points[:stop].T, out=gram[start:stop, :stop])
        height = max(1, TILE // stop)
        for row in range(start, stop, height):
            tile = gram[row : min(row + height, stop), :stop]
            tile[:] = kernel.evaluate(_exact_near_poles(tile, points[row:], points), FLOATS)
        gram[start:stop, start:stop] = np.tril(gram[start:stop, start:stop])

    with threadpool_limits(1), ThreadPoolExecutor(limits.usable_cores()) as pool:
        list(pool.map(fill, reversed(range(0, size, _ROWS))))
    return gram


def _exact_near_poles(products: Array, row_points: Array, column_points: Array) -> Cosine:
    """Turn inner products into cosines, and correct in place those that are near ±1.

    One rounding error there moves a kernel by 1e-8. The points' distance has no such loss.
    """
    cosine = Cosine.of_floats(products)
    for row in np.flatnonzero(cosine.gap.min(axis=1) < _NEAR_POLE):
        near = np.flatnonzero(cosine.gap[row] < _NEAR_POLE)
        pole = cosine.pole[row, near]
        gap = np.sum((column_points[near] * pole[:, None] - row_points[row]) ** 2, axis=1) / 2
        cosine.gap[row, near] = gap
        products[row, near] = pole * (1 - gap)
    return cosine


@dataclass(frozen=True, repr=False)
class GramSpectrum(Tabular):
    """The eigenvalues of Gram/n, largest first. Those within `error` of 0 are 0.

    A repeated eigenvalue appears once for each copy. Its first eigenvector points along the labels'
    part in the whole eigenspace, so the labels have no energy along the other copies.

    Attributes:
        kernel: The kernel h.
        data: The points, with any labels.
        eigenvalues: The largest eigenvalues.
        error: The absolute error of each.
        vectors: The unit eigenvectors as columns, or None if they were not kept.
    """

    kernel: Kernel
    data: Dataset
    eigenvalues: Array
    error: float
    vectors: Array | None

    @property
    def label_energies(self) -> Array | None:
        """The labels' mean square along each eigenvector."""
        if self.data.labels is None or self.vectors is None:
            return None
        return np.asarray((self.data.labels @ self.vectors) ** 2 / len(self.data.labels))

    def table(self) -> Table:
        """Lay out the eigenvalues, with only the digits that their error allows.

        Returns:
            One row for each eigenvalue, with its share of the trace and of any labels.
        """

        def rounded(value: float) -> Decimal:
            digits = int(math.log10(abs(value) / self.error)) + 1 if value else 1
            return decimal_context(digits).create_decimal(value)

        columns = {
            "position": range(1, len(self.eigenvalues) + 1),
            "eigenvalue": map(rounded, self.eigenvalues.tolist()),
            "error": [float(f"{_PRINTED_ERROR * self.error:.1e}")] * len(self.eigenvalues),
            "trace_share": self.eigenvalues / self.kernel.trace,
        }
        if self.label_energies is not None and self.data.labels is not None:
            shares = self.label_energies / np.mean(self.data.labels**2)
            columns |= {"label_share": shares, "cumulative_label_share": np.cumsum(shares)}
        size, dim = self.data.points.shape
        notes = [
            f"{self.kernel}: eigenvalues of Gram/n for {size} points on the sphere in R^{dim}."
        ]
        if self.eigenvalues.min() < 0:
            notes.append("The kernel is indefinite on these points.")
        if self.label_energies is not None and any(repeats(self.eigenvalues, _TIE * self.error)):
            notes.append("The first copy of a repeated eigenvalue has the label share of them all.")
        return Table.of(columns, *notes, kernel=self.kernel.name, data=self.data.name, dim=dim)


def gram_spectrum(
    kernel: KernelLike,
    data: Dataset | ArrayLike,
    *,
    count: int | None = None,
    vectors: bool = False,
) -> GramSpectrum:
    """Compute the largest eigenvalues of Gram/n, each as often as it is repeated.

    Args:
        kernel: Anything that `as_kernel` reads.
        data: A data set, or points, one to a row.
        count: How many eigenvalues. The default is all up to 3000 points, or else 20.
        vectors: Whether to keep the eigenvectors. With labels they are always kept.

    Returns:
        The eigenvalues, their error, and the labels' energy along each eigenvector.

    >>> gram_spectrum("1 + t", [[1, 0], [0, 1]]).eigenvalues.round(9).tolist()
    [1.5, 0.5]
    """
    kernel = as_kernel(kernel)
    if not isinstance(data, Dataset):
        data = Dataset(data)
    size = len(data.points)
    if count is None:
        count = size if size <= _DENSE else _DEFAULT_COUNT
    count = min(size, limits.require_integer("count", count, 1, limits.POINTS))
    require_spectrum_memory(size, count)
    return spectrum_of_triangle(kernel, data, upper_triangle(kernel, data), count, vectors)


def require_spectrum_memory(size: int, count: int) -> None:
    """Refuse a spectrum that cannot fit, before any time is spent on its Gram matrix."""
    copies = 4 if is_dense(size, count) else 1
    limits.require_memory(f"The Gram spectrum of {size:,} points", 8 * copies * size**2)


def spectrum_of_triangle(
    kernel: Kernel, data: Dataset, upper: Array, count: int, vectors: bool
) -> GramSpectrum:
    """Do the work of `gram_spectrum` on a Gram matrix from `upper_triangle`, which is kept."""
    size = len(upper)
    vectors = vectors or data.labels is not None
    # Rounding gathers in the eigensolver's sums, and in each layer of the kernel.
    rounding = (math.sqrt(size) + 4 * kernel.hints.cost) * np.finfo(float).eps
    if is_dense(size, count):
        values, basis = all_eigenpairs(upper, vectors=vectors)
        error = rounding * np.abs(values).max()
    else:
        search = Lanczos(upper)
        search.extend(count)
        error = rounding * max(np.abs(search.values).max(), search.shift / 2)
        search.complete(count, _TIE * error, data.labels)
        values = search.values
        basis = search.vectors if vectors else None
        error = max(error, search.residual())
    values = np.where(np.abs(values) <= _ZERO * error, 0, values)
    if basis is not None:
        if data.labels is not None:
            _align_repeats(values, basis, data.labels, _TIE * error)
        basis = np.ascontiguousarray(basis[:, :count])
    return GramSpectrum(kernel, data, values[:count] / size, float(error / size), basis)


def _align_repeats(values: Array, basis: Array, labels: Array, tie: float) -> None:
    """Turn each eigenspace to face the labels, and never mix the null space with another."""
    # Moving the other eigenvalues away from 0 keeps the smallest from counting as its copy.
    apart = values + 2 * tie * np.sign(values)
    for copies in repeats(apart, tie):
        face_labels(basis[:, copies], labels)
