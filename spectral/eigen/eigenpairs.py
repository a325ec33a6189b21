"""Eigenpairs of a Gram matrix: all of them from its upper triangle, or some from its products."""

from collections.abc import Callable, Iterator

import numpy as np
lazy from scipy.linalg import eigh
lazy from scipy.sparse.linalg import LinearOperator, cg, eigsh

from spectral.arrays import Array
from spectral.eigen.matrices.accelerator import accelerator_for
from spectral.eigen.matrices.tiles import TiledGram

_ALWAYS_DENSE = 500
_DIAGONALISING_WORK = 4
"""Diagonalising takes as long as this many matrix products."""
_TOLERANCE = 1e-15
_PROBE_TOLERANCE = 1e-6
_PROBE_MARGIN = 1e-3
"""A probe to the tolerance above finds any eigenvalue that stands out by this share."""


def is_dense(size: int, count: int) -> bool:
    """Say whether finding every eigenvalue is the quicker way to the leading `count`."""
    return size <= _ALWAYS_DENSE or count > size // 20


def all_eigenpairs(upper: Array, *, vectors: bool = True) -> tuple[Array, Array | None]:
    """Give every eigenvalue, largest first, and on request the eigenvectors as columns."""
    card = accelerator_for(_DIAGONALISING_WORK * len(upper) ** 3)
    if card and (pairs := card.eigenpairs(upper, vectors=vectors)):
        return pairs
    found = eigh(upper, lower=False, check_finite=False, eigvals_only=not vectors, driver="evd")
    if not vectors:
        return found[::-1], None
    return found[0][::-1], np.ascontiguousarray(found[1][:, ::-1])


class Lanczos:
    """Leading eigenpairs, each search leaving out those that are already found.

    One Lanczos run sees a single direction of each eigenspace, so it can miss copies of a repeated
    eigenvalue. A run from a fresh start on the rest of the space then finds them.
    """

    def __init__(self, gram: TiledGram, on_product: Callable[[], object]) -> None:
        self.gram, self._on_product, self.rng = gram, on_product, np.random.default_rng(0)
        self.shape = gram.size, gram.size
        self.values, self.vectors = np.empty(0), np.empty((gram.size, 0))
        # ARPACK's tolerance is relative, so an eigenvalue of 0 converges only if it is shifted.
        start = self.rng.standard_normal(gram.size)
        self.shift = 2 * np.linalg.norm(self._times(start)) / np.linalg.norm(start) or 1.0

    def _times(self, vectors: Array) -> Array:
        product = self.gram @ vectors
        self._on_product()
        return product

    def _outside(self, vector: Array) -> Array:
        return np.asarray(vector - self.vectors @ (vector @ self.vectors))

    def _search(self, count: int, tolerance: float) -> tuple[Array, Array]:
        def multiply(vector: Array) -> Array:
            vector = self._outside(vector)
            return self._outside(self._times(vector) + self.shift * vector)

        start = self.rng.standard_normal(self.gram.size)
        operator = LinearOperator(self.shape, multiply, dtype=float)
        values, vectors = eigsh(operator, count, which="LA", v0=self._outside(start), tol=tolerance)
        return values - self.shift, vectors

    def extend(self, count: int) -> None:
        """Find `count` more eigenpairs, and keep all in descending order."""
        self._add(*self._search(count, _TOLERANCE))

    def _add(self, values: Array, vectors: Array) -> None:
        values, vectors = np.append(self.values, values), np.hstack([self.vectors, vectors])
        order = np.argsort(-values, kind="stable")
        self.values, self.vectors = values[order], vectors[:, order]

    def complete(self, count: int, tie: float, labels: Array | None) -> None:
        """Search on until nothing that is left exceeds the first `count` by more than `tie`.

        If the last of them has further copies, the part of each column of labels in those is
        found as well.
        """
        while True:
            cut = self.values[count - 1]
            probe = self._search(1, _PROBE_TOLERANCE)[0][0]
            if probe + _PROBE_MARGIN * (abs(probe) + self.shift) < cut:
                return
            before = np.sum(self.values > cut + tie)
            self.extend(max(1, int(np.sum(self.values[:count] < probe - tie))))
            if np.sum(self.values > cut + tie) == before:
                break
        if labels is not None:
            for column in labels.T:
                self._add_part_of(column, self.values[count - 1], tie)

    def _add_part_of(self, vector: Array, value: float, tie: float) -> None:
        """Add the vector's part in the copies of an eigenvalue that are still missing.

        Conjugate gradients remove the part that value - A does not annihilate. A second pass
        tells an eigenvector, which survives it, from the rounding that the first pass left.
        """

        def multiply(vector: Array) -> Array:
            vector = self._outside(vector)
            return self._outside(value * vector - self._times(vector))

        operator = LinearOperator(self.shape, multiply, dtype=float)
        for _ in range(2):
            if not vector.any():
                return
            vector = self._outside(vector / np.linalg.norm(vector))
            vector = vector - cg(operator, multiply(vector), rtol=0, atol=tie / 8)[0]
        if np.linalg.norm(vector) > 0.5:
            self._add(np.array([value]), vector[:, None] / np.linalg.norm(vector))

    def residual(self) -> float:
        """Give the largest ‖Av - λv‖, which bounds the distance from λ to a true eigenvalue."""
        residuals = self._times(self.vectors) - self.vectors * self.values
        return float(np.linalg.norm(residuals, axis=0).max())


def repeats(values: Array, tie: float) -> Iterator[slice]:
    """Yield each run of descending values that lie within `tie` of the run's first."""
    first = 0
    while first < len(values):
        stop = int(np.searchsorted(-values, tie - values[first], side="right"))
        if stop - first > 1:
            yield slice(first, stop)
        first = stop


def face_labels(vectors: Array, labels: Array) -> None:
    """Reflect orthonormal columns in place, so that only the first has a part along the labels."""
    normal = labels @ vectors
    if length := np.linalg.norm(normal):
        normal /= length
        normal[0] += np.copysign(1, normal[0])
        vectors -= np.outer(vectors @ normal, 2 * normal / (normal @ normal))
