"""A data set, whose rows are drawn with replacement."""

from dataclasses import dataclass

import numpy as np

from spectral.arrays import Array
from spectral.data.dataset import Dataset
from spectral.domains.base import Domain
from spectral.domains.data.basis import GramBasis
from spectral.domains.data.dynamics import DataDynamics
from spectral.domains.data.full_batch import FullBatchDynamics
from spectral.domains.data.mini_batch import MiniBatchDynamics
from spectral.dynamics.base import Dynamics
from spectral.dynamics.optimiser import Optimiser
from spectral.dynamics.regression import held_out_error
from spectral.errors import InputError
from spectral.kernels.base import Kernel


@dataclass(frozen=True)
class DataDomain(Domain):
    """Labelled points. The error is measured on all of them."""

    data: Dataset
    usual_noise = 0.0

    def __post_init__(self) -> None:
        if not self.data.labelled()[1].any():
            raise InputError("The labels are all 0: there is nothing to learn.")

    def draw(self, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        return self.data.draw(size, rng)

    def test_set(self, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        return self.everything()

    @property
    def size(self) -> int:
        return len(self.data.points)

    def everything(self) -> tuple[Array, Array]:
        return self.data.labelled()

    def dynamics(
        self, kernel: Kernel, start_kernel: Kernel | None, optimiser: Optimiser, noise: float
    ) -> Dynamics:
        basis = GramBasis(self.data, kernel, start_kernel)
        if optimiser.batch_size is None:
            return FullBatchDynamics(basis)
        return MiniBatchDynamics(basis, optimiser.batch_size, noise)

    def ridge_error(self, dynamics: Dynamics, size: float, ridge: float, noise: float) -> float:
        assert isinstance(dynamics, DataDynamics), "These are the dynamics that this domain gave."
        dynamics.basis.diagonalise()
        return held_out_error(dynamics.modes, size, ridge, noise)

    @property
    def remarks(self) -> tuple[str, ...]:
        return tuple(self.data.remarks)
