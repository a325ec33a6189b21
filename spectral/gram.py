"""A kernel's Gram matrix on data, its spectrum, and the labels' alignment with it."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spectral import limits
from spectral.arithmetic import FLOATS
from spectral.cosine import Cosine
from spectral.custom_kernels import as_kernel
from spectral.data import Dataset
from spectral.kernels import TILE, Kernel
from spectral.sphere import Array, onto_sphere
from spectral.tables import Table, Tabular
from spectral.unbounded_floats import decimal_context

_ROWS = 512
_DENSE = 3000
"""Up to this many points, the whole spectrum is computed by default."""


def gram_matrix(kernel: Any, points: ArrayLike) -> Array:
    """Give h(⟨x_i, x_j⟩) for rows put on the sphere, exact for equal and opposite points too."""
    unit = onto_sphere(points)
    limits.require_memory("The Gram matrix", 24 * len(unit) ** 2)
    lower = np.tril(_lower_triangle(as_kernel(kernel), unit))
    return np.asarray(lower + np.tril(lower, -1).T)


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

    with threadpool_limits(1), ThreadPoolExecutor(limits.usable_cores()) as pool:
        list(pool.map(fill, reversed(range(0, size, _ROWS))))
    return gram


@dataclass(frozen=True, repr=False)
class GramSpectrum(Tabular):
    """The eigenvalues of Gram/n, largest first. Those within `error` of 0 are 0."""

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
        notes += ["The kernel is indefinite on these points."] * bool(self.eigenvalues.min() < 0)
        return Table.of(columns, *notes, kernel=self.kernel.name, data=self.data.name, dim=dim)


def gram_spectrum(
    kernel: Any, data: Dataset | ArrayLike, *, count: int | None = None, vectors: bool = False
) -> GramSpectrum:
    """Compute the `count` largest eigenvalues: by default all up to 3000 points, or else 20."""
    from scipy.linalg import blas, eigh
    from scipy.sparse.linalg import LinearOperator, eigsh

    kernel, data = as_kernel(kernel), data if isinstance(data, Dataset) else Dataset(data)
    size = len(data.points)
    count = (size if size <= _DENSE else 20) if count is None else count
    count = min(size, limits.require_integer("count", count, 1, limits.POINTS))
    dense, vectors = size <= 500 or count > size // 20, vectors or data.labels is not None
    limits.require_memory(f"The Gram spectrum of {size:,} points", (32 if dense else 8) * size**2)
    upper = _lower_triangle(kernel, data.points).T
    if dense:
        found = eigh(
            upper,
            lower=False,
            overwrite_a=True,
            check_finite=False,
            eigvals_only=not vectors,
            driver="evd",
        )
    else:
        operator = LinearOperator(upper.shape, lambda v: blas.dsymv(1.0, upper, v), dtype=float)
        start = np.random.default_rng(0).standard_normal(size)
        found = eigsh(operator, count, which="LA", v0=start, return_eigenvectors=vectors)
    values, basis = found if vectors else (found, None)
    order = np.argsort(-values, kind="stable")[:count]
    error = (
        (math.sqrt(size) + 4 * kernel.hints.cost)
        * np.finfo(float).eps
        * np.abs(values).max()
        / size
    )
    values = values[order] / size
    values[np.abs(values) <= 4 * error] = 0
    return GramSpectrum(
        kernel, data, values, float(error), None if basis is None else basis[:, order]
    )
