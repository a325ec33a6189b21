"""A kernel's Gram matrix on data, its spectrum, and the labels' alignment with it."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spectral import limits
from spectral.arrays import Array
from spectral.data.dataset import Dataset
from spectral.eigen.eigenpairs import Lanczos, all_eigenpairs, face_labels, is_dense, repeats
from spectral.kernels.base import TILE, Kernel
from spectral.kernels.named import as_kernel
from spectral.numerics.arithmetic import FLOATS
from spectral.numerics.cosine import Cosine
from spectral.numerics.sphere import onto_sphere
from spectral.numerics.unbounded_floats import decimal_context
from spectral.tables import Table, Tabular

_ROWS = 512
_DENSE = 3000
"""Up to this many points, the whole spectrum is computed by default."""
_TIE = 12
"""Eigenvalues within this many times `error` count as one, since their printed ranges overlap."""


def gram_matrix(kernel: Any, points: ArrayLike) -> Array:
    """Give h(⟨x_i, x_j⟩) for rows put on the sphere, exact for equal and opposite points too."""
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
            cosine = Cosine.of_floats(tile)
            # One ulp in a cosine near ±1 moves the kernel by 1e-8, so use the distance there.
            for line in np.flatnonzero(cosine.gap.min(axis=1) < 1e-4):
                near = np.flatnonzero(cosine.gap[line] < 1e-4)
                pole = cosine.pole[line, near]
                gap = np.sum((points[near] * pole[:, None] - points[row + line]) ** 2, axis=1) / 2
                cosine.gap[line, near], tile[line, near] = gap, pole * (1 - gap)
            tile[:] = kernel.evaluate(cosine, FLOATS)
        gram[start:stop, start:stop] = np.tril(gram[start:stop, start:stop])

    with threadpool_limits(1), ThreadPoolExecutor(limits.usable_cores()) as pool:
        list(pool.map(fill, reversed(range(0, size, _ROWS))))
    return gram


@dataclass(frozen=True, repr=False)
class GramSpectrum(Tabular):
    """The eigenvalues of Gram/n, largest first. Those within `error` of 0 are 0.

    A repeated eigenvalue appears once for each copy. Its first eigenvector points along the labels'
    part in the whole eigenspace, so the labels have no energy along the other copies.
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
        """Lay out the eigenvalues, with only the digits that their error allows."""

        def rounded(value: float) -> Any:
            digits = int(math.log10(abs(value) / self.error)) + 1 if value else 1
            return decimal_context(digits).create_decimal(value)

        columns = {
            "position": range(1, len(self.eigenvalues) + 1),
            "eigenvalue": map(rounded, self.eigenvalues.tolist()),
            "error": [float(f"{6 * self.error:.1e}")] * len(self.eigenvalues),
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
    kernel: Any, data: Dataset | ArrayLike, *, count: int | None = None, vectors: bool = False
) -> GramSpectrum:
    """Compute the largest eigenvalues of Gram/n, each as often as it is repeated.

    Args:
        kernel: Anything that `as_kernel` reads.
        data: A data set, or points, one to a row.
        count: How many eigenvalues. The default is all up to 3000 points, or else 20.
        vectors: Whether to keep the eigenvectors. With labels they are always kept.

    Returns:
        The eigenvalues, their error, and the labels' energy along each eigenvector.
    """
    kernel, data = as_kernel(kernel), data if isinstance(data, Dataset) else Dataset(data)
    size = len(data.points)
    if count is None:
        count = size if size <= _DENSE else 20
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
    size, vectors = len(upper), vectors or data.labels is not None
    rounding = (math.sqrt(size) + 4 * kernel.hints.cost) * np.finfo(float).eps
    if is_dense(size, count):
        values, basis = all_eigenpairs(upper, vectors=vectors)
        error = rounding * np.abs(values).max()
    else:
        search = Lanczos(upper)
        search.extend(count)
        error = rounding * max(np.abs(search.values).max(), search.shift / 2)
        search.complete(count, _TIE * error, data.labels)
        values, basis = search.values, search.vectors if vectors else None
        error = max(error, search.residual())
    values = np.where(np.abs(values) <= 4 * error, 0, values)
    if basis is not None:
        if data.labels is not None:
            _align_repeats(values, basis, data.labels, _TIE * error)
        basis = np.ascontiguousarray(basis[:, :count])
    return GramSpectrum(kernel, data, values[:count] / size, float(error / size), basis)


def _align_repeats(values: Array, basis: Array, labels: Array, tie: float) -> None:
    """Turn each eigenspace to face the labels, and never mix the null space with another."""
    apart = values + 2 * tie * np.sign(values)
    for copies in repeats(apart, tie):
        face_labels(basis[:, copies], labels)
