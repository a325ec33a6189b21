"""Solve (K + ridge·I)·w = y for a Gram matrix K: by factorising it, or by conjugate gradients."""

from collections.abc import Sequence
from functools import cached_property
from typing import Protocol

import numpy as np
lazy from scipy.linalg import eigh, solve_triangular
lazy from scipy.linalg.lapack import dpotrf
lazy from scipy.sparse.linalg import LinearOperator, cg

from spectral import limits
from spectral.arrays import Array
from spectral.data.duplicates import copies_of, means_over_copies
from spectral.eigen.matrices.entries import Entries, one_blas_thread
from spectral.eigen.matrices.tiles import TiledGram
from spectral.errors import InputError
from spectral.kernels.base import Kernel
from spectral.runtime.cancellation import stop_if_cancelled
from spectral.runtime.progress import progress_bar

_SMALLEST_PIVOT = 1e-11
"""As a share of h(1). From a pivot below this on, Cholesky's factor is mostly rounding."""
_INDEFINITE = 1e-9
_TOLERANCE, _MOST_ITERATIONS = 1e-6, 1000
_MOST_LANDMARKS = 2000


class Solver(Protocol):
    """Gives weights for columns of labels."""

    def solve(self, labels: Array) -> Array:
        """Solve for all the points."""


def solver_for(kernel: Kernel, points: Array, ridge: float) -> Solver:
    """Choose the quicker way that fits in memory."""
    is_small = can_factorise(len(points))
    return Factorised(kernel, points, ridge) if is_small else Iterative(kernel, points, ridge)


def can_factorise(size: int) -> bool:
    """Say whether a Gram matrix of this size is held whole."""
    return size <= limits.WHOLE_SPECTRUM_POINTS and 16 * size**2 < limits.available_memory()


class Factorised:
    """Cholesky's factor. Its leading blocks are the factors for the first points alone.

    Where the matrix is singular to rounding, the weights are the shortest that fit best.

    Attributes:
        regular: Up to how many first points it is not.
    """

    def __init__(self, kernel: Kernel, points: Array, ridge: float) -> None:
        self.kernel, self.points, self.ridge = kernel, points, ridge
        self._entries = Entries(kernel, len(points) ** 2)
        self._factor, failed_at = dpotrf(self._matrix(len(points)), overwrite_a=1, clean=0)
        pivots = np.diag(self._factor)[: failed_at - 1 if failed_at else None] ** 2
        self.regular = int(np.append(pivots < _SMALLEST_PIVOT * abs(kernel.trace), True).argmax())

    def _matrix(self, size: int) -> Array:
        upper = self._entries.upper_triangle(self.points[:size])
        upper[np.diag_indices(size)] += self.ridge
        return upper

    def solve(self, labels: Array) -> Array:
        """Solve for all the points."""
        return self.solve_for_first([len(self.points)], labels)[:, 0]

    def solve_for_first(self, sizes: Sequence[int], labels: Array) -> Array:
        """Solve for each number of first points. The shape is (points, sizes, columns)."""
        weights = np.zeros((len(self.points), len(sizes), labels.shape[1]))
        if regular := self.regular:
            factor = np.asfortranarray(self._factor[:regular, :regular])
            half = solve_triangular(factor, labels[:regular], trans="T", check_finite=False)
            # Zeros beyond a size stay zeros on the way back, so one pass serves every size.
            cut = half[:, None] * np.less.outer(np.arange(regular), sizes)[:, :, None]
            solved = solve_triangular(factor, cut.reshape(regular, -1), check_finite=False)
            weights[:regular] = solved.reshape(cut.shape)
        for index, size in enumerate(sizes):
            if size > regular:
                stop_if_cancelled()
                values, vectors = self._whole if size == len(self.points) else self._range(size)
                weights[:size, index] = (vectors / values) @ (vectors.T @ labels[:size])
        return weights

    @cached_property
    def _whole(self) -> tuple[Array, Array]:
        return self._range(len(self.points))

    def _range(self, size: int) -> tuple[Array, Array]:
        """Give the eigenpairs that are more than rounding, for so many first points."""
        limits.require_memory(f"A singular regression on {size:,} points", 32 * size**2)
        values, vectors = eigh(self._matrix(size), lower=False, check_finite=False, driver="evd")
        largest = np.abs(values).max()
        if values[0] < -_INDEFINITE * largest:
            raise InputError(f"{self.kernel} is indefinite on these points, so it is no kernel.")
        kept = values > size * np.finfo(float).eps * largest
        return values[kept], vectors[:, kept]


class Iterative:
    """SciPy's conjugate gradients, until the residual is a millionth of the labels.

    Nyström's approximation from random landmarks takes out the large eigenvalues, which are what
    would make that slow.
    """

    def __init__(self, kernel: Kernel, points: Array, ridge: float) -> None:
        self.gram, self.ridge = TiledGram(kernel, points), ridge
        size, count = len(points), min(_MOST_LANDMARKS, max(1, len(points) // 4))
        limits.require_memory(f"Regression on {size:,} points", 24 * size * count)
        chosen = np.random.default_rng(0).choice(size, count, replace=False)
        columns = Entries(kernel, size * count).matrix(points, points[chosen])
        values, vectors = np.linalg.eigh(columns[chosen])
        kept = values > _SMALLEST_PIVOT * values.max()
        self._features = columns @ (vectors[:, kept] / np.sqrt(values[kept]))
        products = self._features.T @ self._features
        left_out = kernel.trace - products.trace() / size
        self._shift = ridge + max(left_out, _TOLERANCE * kernel.trace)
        self._inverse = np.linalg.inv(products + self._shift * np.eye(len(products)))

    def solve(self, labels: Array) -> Array:
        """Solve for all columns as one long vector, so that they share each product."""
        if not self.ridge:
            # Copies of a point can only be fitted by their mean.
            copies = copies_of(self.gram.points)
            labels = means_over_copies(labels, copies)[copies]

        def multiply(flat: Array) -> Array:
            weights = flat.reshape(labels.shape)
            return np.ravel(self.gram @ weights + self.ridge * weights)

        def precondition(flat: Array) -> Array:
            residuals = flat.reshape(labels.shape)
            known = self._features @ (self._inverse @ (self._features.T @ residuals))
            return np.ravel(residuals - known) / self._shift

        shape = labels.size, labels.size
        bar = progress_bar(desc="Solving", unit=" products", shown=True)
        with bar, one_blas_thread():
            weights, failed = cg(
                LinearOperator(shape, multiply, dtype=float),
                labels.ravel(),
                rtol=_TOLERANCE,
                maxiter=_MOST_ITERATIONS,
                M=LinearOperator(shape, precondition, dtype=float),
                callback=lambda _: bar.update(),
            )
        if failed:
            raise InputError(
                f"Regression on {len(labels):,} points did not converge, as their Gram matrix is "
                f"nearly singular. Try a ridge of {self.gram.kernel.trace / 1000:.1g} or more."
            )
        return np.asarray(weights).reshape(labels.shape)
