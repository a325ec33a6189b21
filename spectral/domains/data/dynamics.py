"""SGD on a data set, with the Gram matrix's eigenvectors in the place of degrees."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spectral.arrays import Array
from spectral.data.dataset import Dataset
from spectral.dynamics.base import Dynamics
from spectral.dynamics.modes import Modes, require_definite
from spectral.dynamics.recursion import SgdRecursion
from spectral.dynamics.schedule import Schedule
from spectral.eigen.gram import gram_matrix, gram_spectrum
from spectral.kernels.base import Kernel


@dataclass
class DataDynamics(Dynamics):
    """Exact for the full batch. For mini-batches the noise term is approximate."""

    data: Dataset
    kernel: Kernel
    start_kernel: Kernel | None
    noise: float
    batch_size: int | None

    @property
    def modes(self) -> Modes:
        return self._recursion.modes

    @cached_property
    def _recursion(self) -> SgdRecursion:
        size = len(self.data.points)
        found = gram_spectrum(self.kernel, self.data, count=size, vectors=True)
        assert found.vectors is not None and found.label_energies is not None
        require_definite(self.kernel, bool(found.eigenvalues.min() < 0))
        energies = found.label_energies
        if self.start_kernel is not None:
            covariance = gram_matrix(self.start_kernel, self.data.points) @ found.vectors
            energies = energies + np.einsum("ij,ij->j", found.vectors, covariance) / size
        modes = Modes(found.eigenvalues, found.eigenvalues, energies, [1] * size)
        return SgdRecursion(modes, self.noise, self.batch_size)

    def curve(self, schedule: Schedule, steps: Array) -> Array:
        return np.asarray(self._recursion.energies(schedule, steps).sum(axis=1))

    def blocks(self, schedule: Schedule, stop: int) -> Iterator[tuple[int, Array]]:
        return ((start, rows.sum(axis=1)) for start, rows in self._recursion.blocks(schedule, stop))

    def stable_lr(self) -> float:
        return self._stable_lr

    @cached_property
    def _stable_lr(self) -> float:
        leading = gram_spectrum(self.kernel, self.data, count=20).eigenvalues
        traces = np.append(leading, max(0, self.kernel.trace - leading.sum()))
        modes = Modes(np.append(leading, 0), traces, np.zeros_like(traces))
        return SgdRecursion(modes, 0, self.batch_size).stable_lr()

    def floor(self, lr: float) -> float:
        feedback = self._recursion.feedback(lr)
        return (self.never_learned() + feedback * self.noise**2) / (1 - feedback)
