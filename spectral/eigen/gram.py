"""A kernel's Gram matrix on data, its spectrum, and the labels' alignment with it."""

import math
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
from numpy.typing import ArrayLike

from spectral import limits
from spectral.arrays import Array
from spectral.data.dataset import Dataset
from spectral.eigen.eigenpairs import Lanczos, all_eigenpairs, face_labels, is_dense, repeats
from spectral.eigen.matrices.entries import Entries, one_blas_thread
from spectral.eigen.matrices.tiles import TiledGram
from spectral.errors import InputError
from spectral.kernels.base import Kernel
from spectral.kernels.named import KernelLike, as_kernel
from spectral.numerics.sphere import onto_sphere
from spectral.numerics.unbounded_floats import decimal_context
from spectral.runtime.progress import progress_bar
from spectral.tables import Table, Tabular

_DENSE = 3000
"""Up to this many points, the whole spectrum is computed by default."""
_DEFAULT_COUNT = 20
_LANCZOS_COPIES = 8
"""The search holds about this many vectors for each eigenvalue that is wanted."""
_ZERO = 4
"""An eigenvalue within this many times `error` of 0 is given as 0."""
_PRINTED_ERROR = 6
"""The table's error is this many times `error`, since it covers the rounding of digits too."""
_TIE = 2 * _PRINTED_ERROR
"""Eigenvalues within this many times `error` count as one, since their printed ranges overlap."""


def gram_matrix(
    kernel: KernelLike, points: ArrayLike, other_points: ArrayLike | None = None
) -> Array:
    """Give h(⟨x_i, x_j⟩) for every pair of points, exact for equal and opposite points too.

    Args:
        kernel: Anything that `as_kernel` reads.
        points: One point to a row. Each is scaled to length 1.
        other_points: The points of the columns. By default they are `points` again.

    Returns:
        The matrix, with a row for each of `points` and a column for each of `other_points`.

    >>> gram_matrix("1 + t", [[2, 0], [0, 1]]).tolist()
    [[2.0, 1.0], [1.0, 2.0]]
    >>> gram_matrix("1 + t", [[2, 0], [0, 1]], [[-1, 0]]).tolist()
    [[0.0], [1.0]]
    """
    kernel, rows = as_kernel(kernel), onto_sphere(points)
    kernel.require_finite()
    if other_points is None:
        limits.require_memory("The Gram matrix", 24 * len(rows) ** 2)
        lower = upper_triangle(kernel, rows).T
        return np.asarray(lower + np.tril(lower, -1).T)
    columns = onto_sphere(other_points)
    if columns.shape[1] != rows.shape[1]:
        raise InputError(
            f"points have {rows.shape[1]} coordinates, but other_points have {columns.shape[1]}."
        )
    limits.require_memory("The Gram matrix", 8 * len(rows) * len(columns))
    return Entries(kernel, len(rows) * len(columns)).matrix(rows, columns)


def upper_triangle(kernel: Kernel, points: Array) -> Array:
    """Give the Gram matrix's upper triangle, with zeros below it, in LAPACK's column order."""
    return Entries(kernel, len(points) ** 2 / 2).upper_triangle(points)


@dataclass(frozen=True, repr=False)
class GramSpectrum(Tabular):
    """The eigenvalues of Gram/n, largest first. Those within `error` of 0 are 0.

    A repeated eigenvalue appears once for each copy. Its first eigenvector points along the labels'
    part in the whole eigenspace, so the labels have no energy along the other copies. With
    several outputs, that holds for as many first copies as there are outputs.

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
        parts = self.vectors.T @ self.data.label_columns
        return np.asarray(np.sum(parts**2, axis=1) / len(self.vectors))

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
        if self.label_energies is not None:
            shares = self.label_energies / self.data.energy
            columns |= {"label_share": shares, "cumulative_label_share": np.cumsum(shares)}
        size, dim = self.data.points.shape
        notes = [
            f"{self.kernel}: eigenvalues of Gram/n for {size} points on the sphere in R^{dim}."
        ]
        if self.eigenvalues.min() < 0:
            notes.append("The kernel is indefinite on these points.")
        if self.label_energies is not None and any(repeats(self.eigenvalues, _TIE * self.error)):
            first = "copy" if self.data.outputs == 1 else "copies"
            has = "has" if self.data.outputs == 1 else "have"
            notes.append(
                f"The first {first} of a repeated eigenvalue {has} the label share of them all."
            )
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
    kernel.require_finite()
    if not isinstance(data, Dataset):
        data = Dataset(data)
    size = len(data.points)
    if count is None:
        count = size if size <= _DENSE else _DEFAULT_COUNT
    count = min(size, limits.require_integer("count", count, 1, limits.POINTS))
    copies = 4 * size if is_dense(size, count) else _LANCZOS_COPIES * count
    limits.require_memory(f"The Gram spectrum of {size:,} points", 8 * copies * size)
    labels = None if data.labels is None else data.label_columns
    vectors = vectors or labels is not None
    # Rounding gathers in the eigensolver's sums, and in each layer of the kernel.
    rounding = (math.sqrt(size) + 4 * kernel.hints.cost) * np.finfo(float).eps
    if is_dense(size, count):
        entries = Entries(kernel, size**2 / 2)
        values, basis = all_eigenpairs(entries.upper_triangle(data.points), vectors=vectors)
        error = max(rounding * np.abs(values).max(), size * entries.error)
    else:
        values, basis, error = _leading(TiledGram(kernel, data.points), count, rounding, labels)
    values = np.where(np.abs(values) <= _ZERO * error, 0, values)
    if vectors and basis is not None:
        if labels is not None:
            _align_repeats(values, basis, labels, _TIE * error)
        kept = np.ascontiguousarray(basis[:, :count])
    else:
        kept = None
    return GramSpectrum(kernel, data, values[:count] / size, float(error / size), kept)


def _leading(
    gram: TiledGram, count: int, rounding: float, labels: Array | None
) -> tuple[Array, Array, float]:
    """Give at least `count` leading eigenvalues of the Gram matrix, their vectors and error."""
    bar = progress_bar(desc="Finding eigenvalues", unit=" products", shown=True)
    with bar, one_blas_thread():
        search = Lanczos(gram, bar.update)
        search.extend(count)
        error = rounding * max(np.abs(search.values).max(), search.shift / 2)
        error = max(error, gram.size * gram.error)
        search.complete(count, _TIE * error, labels)
        return search.values, search.vectors, max(error, search.residual())


def _align_repeats(values: Array, basis: Array, labels: Array, tie: float) -> None:
    """Turn each eigenspace to face the labels, and never mix the null space with another."""
    # Moving the other eigenvalues away from 0 keeps the smallest from counting as its copy.
    apart = values + 2 * tie * np.sign(values)
    for copies in repeats(apart, tie):
        # Each output's labels can need one more of the copies.
        for first, column in zip(range(copies.start, copies.stop), labels.T, strict=False):
            face_labels(basis[:, first : copies.stop], column)
