"""The block Lanczos process, whose Ritz pairs stand in for a whole eigendecomposition.

For start vectors v, the sum Σ f(θ)·⟨ritz vector, v⟩² is a Gauss rule for vᵀf(H)v. It is exact for
polynomials of twice the degree that the space has reached. SciPy's solvers do not give this rule.
"""

from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spectral import limits
from spectral.arrays import Array
from spectral.eigen.matrices.entries import one_blas_thread
from spectral.eigen.matrices.tiles import TiledGram
from spectral.runtime.progress import progress_bar

_FIRST_PRODUCTS, _GROWTH = 4, 0.25
_ROUNDING = 1e-14
"""As a share of h(1). A direction or an eigenvalue below this is rounding."""


@dataclass(frozen=True)
class Eigenbasis:
    """Eigenpairs of Gram/n, largest first, or Ritz pairs that stand in for them.

    Attributes:
        values: The eigenvalues.
        parts: The start vectors' coordinates, one row for each eigenvalue.
        span: Orthonormal columns, whose combinations are the eigenvectors.
        rotation: Those combinations, or None if the columns are the eigenvectors themselves.
    """

    values: Array
    parts: Array
    span: Array
    rotation: Array | None = None

    @cached_property
    def vectors(self) -> Array:
        """The eigenvectors, as columns."""
        return self.span if self.rotation is None else self.span @ self.rotation

    def combine(self, weights: Array) -> Array:
        """Give `vectors @ weights`, without forming the vectors."""
        return self.span @ (weights if self.rotation is None else self.rotation @ weights)

    @property
    def energies(self) -> Array:
        """The start vectors' squared length along each eigenvector."""
        return np.asarray(np.sum(self.parts**2, axis=1))


class Krylov:
    """The space of some start vectors and their products with H = Gram/n, which can be grown.

    Attributes:
        gauss: The Ritz pairs.
        residuals: ‖Hv - θv‖ for each of them.
    """

    def __init__(self, gram: TiledGram, start: Array, known: Array | None = None) -> None:
        """Start from vectors in columns. `known` are eigenvectors, which the space holds too."""
        self.gram, self._start = gram, start
        both = start if known is None else np.hstack([known, start])
        self._span = np.empty((gram.size, 0))
        self._next = _new_directions(both, self._span, _ROUNDING * np.linalg.norm(both))
        self._matrix, self._coupling = np.empty((0, 0)), np.empty((self._next.shape[1], 0))
        self._sizes: tuple[int, ...] = ()
        self.grow()

    @property
    def products(self) -> int:
        """How many products with H have been taken."""
        return len(self._sizes)

    @property
    def size(self) -> int:
        """The number of Ritz pairs."""
        return int(self._span.shape[1])

    @property
    def is_complete(self) -> bool:
        """Whether H maps the space into itself, so that the Ritz pairs are eigenpairs."""
        return not self._next.shape[1]

    def grow(self) -> None:
        """Take a quarter more products."""
        count = max(_FIRST_PRODUCTS, int(_GROWTH * self.products))
        most = self.size + (count + 1) * self._next.shape[1]
        limits.require_memory("The Lanczos vectors", 8 * most * (2 * self.gram.size + 6 * most))
        span = np.empty((self.gram.size, most), order="F")
        span[:, : self.size] = self._span
        with one_blas_thread():
            for _ in progress_bar(range(count), desc="Lanczos products", shown=True):
                if not self.is_complete:
                    self._step(span)
        span[:, self.size : self.size + self._next.shape[1]] = self._next
        self._wider_span = span[:, : self.size + self._next.shape[1]]
        self._find_pairs()

    def halved(self) -> Krylov:
        """Give the space as it was after half of its products, which must be at least two."""
        half, products = copy(self), self.products // 2
        size, wider = self._sizes[products - 1 : products + 1]
        half._sizes = self._sizes[:products]
        half._matrix, half._coupling = self._matrix[:size, :size], self._matrix[size:wider, :size]
        half._span, half._next = self._span[:, :size], self._span[:, size:wider]
        half._wider_span = self._span[:, :wider]
        half._find_pairs()
        return half

    def _find_pairs(self) -> None:
        with one_blas_thread():
            self.gauss = self._pairs(self._matrix, self._span)
        assert self.gauss.rotation is not None
        self.residuals = np.linalg.norm(self._coupling @ self.gauss.rotation, axis=0)
        vars(self).pop("radau", None)

    @cached_property
    def radau(self) -> Eigenbasis:
        """The rule with further nodes at 0. For a decay, the truth lies between it and `gauss`."""
        values, coupling = self.gauss.values, self._coupling
        assert self.gauss.rotation is not None
        moving = (coupling @ self.gauss.rotation)[:, values > 0]
        corner = (moving / values[values > 0]) @ moving.T
        with one_blas_thread():
            matrix = np.block([[self._matrix, coupling.T], [coupling, corner]])
            found = self._pairs(matrix, self._wider_span)
        # Rounding leaves the nodes at 0 on either side of it.
        np.maximum(found.values, 0, out=found.values)
        return found

    def _step(self, span: Array) -> None:
        block, size = self._next, self.size + self._next.shape[1]
        span[:, self.size : size] = block
        self._span, self._sizes = span[:, :size], (*self._sizes, size)
        image = self.gram @ block / self.gram.size
        corner = block.T @ image
        self._matrix = np.block(
            [[self._matrix, self._coupling.T], [self._coupling, (corner + corner.T) / 2]]
        )
        self._next = _new_directions(image, self._span, _ROUNDING * self.gram.kernel.trace)
        self._coupling = np.zeros((self._next.shape[1], size))
        self._coupling[:, size - block.shape[1] :] = self._next.T @ image

    def _pairs(self, matrix: Array, span: Array) -> Eigenbasis:
        values, rotation = np.linalg.eigh(matrix)
        values, rotation = values[::-1], np.ascontiguousarray(rotation[:, ::-1])
        rounding = _ROUNDING * self.gram.kernel.trace + self.gram.error
        values = np.where(np.abs(values) <= rounding, 0, values)
        return Eigenbasis(values, rotation.T @ (span.T @ self._start), span, rotation)


def _new_directions(vectors: Array, span: Array, smallest: float) -> Array:
    """Give orthonormal columns for what the vectors add to a span, where that is not rounding."""
    directions, lengths, _ = np.linalg.svd(vectors - span @ (span.T @ vectors), full_matrices=False)
    directions = directions[:, lengths > smallest]
    # A short remainder still holds the rounding of the first pass.
    return np.asarray(np.linalg.qr(directions - span @ (span.T @ directions))[0])
