"""A data set in the eigenbasis of its Gram matrix, which is built and diagonalised once."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spectral.arrays import Array
from spectral.data.dataset import Dataset
from spectral.dynamics.modes import Modes, require_definite
from spectral.eigen.gram import (
    gram_matrix,
    require_spectrum_memory,
    spectrum_of_triangle,
    upper_triangle,
)
from spectral.kernels.base import Kernel


@dataclass(frozen=True)
class GramBasis:
    """Each part is computed on first use. `start_kernel` is the initial output's covariance."""

    data: Dataset
    kernel: Kernel
    start_kernel: Kernel | None

    @cached_property
    def triangle(self) -> Array:
        """The Gram matrix's upper triangle."""
        return upper_triangle(self.kernel, self.data)

    @cached_property
    def eigenpairs(self) -> tuple[Array, Array]:
        """The eigenvalues of Gram/n, largest first, and the eigenvectors as columns."""
        size = len(self.data.points)
        require_spectrum_memory(size, size)
        found = spectrum_of_triangle(self.kernel, self.data, self.triangle, size, vectors=True)
        require_definite(self.kernel, bool(found.eigenvalues.min() < 0))
        assert found.vectors is not None
        return found.eigenvalues, found.vectors

    @cached_property
    def label_parts(self) -> Array:
        """The labels in the eigenbasis, scaled so that the squares add up to their energy."""
        labels = self.data.labelled()[1]
        return np.asarray(labels @ self.eigenpairs[1] / math.sqrt(len(labels)))

    @cached_property
    def start_moments(self) -> Array:
        """The starting residual's second moments in the eigenbasis. Their trace is the error."""
        moments = np.outer(self.label_parts, self.label_parts)
        if self.start_kernel is not None:
            vectors = self.eigenpairs[1]
            covariance = gram_matrix(self.start_kernel, self.data.points)
            moments += vectors.T @ covariance @ vectors / len(vectors)
            # Rounding can leave a variance just below 0.
            np.fill_diagonal(moments, np.maximum(np.diag(moments), 0))
        return moments

    @cached_property
    def modes(self) -> Modes:
        """Each eigenvector, with the starting error's energy along it."""
        values = self.eigenpairs[0]
        random_start = self.start_kernel is not None
        energies = np.diag(self.start_moments) if random_start else self.label_parts**2
        return Modes(values, values, energies, [1] * len(values))
