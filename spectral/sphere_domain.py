"""The uniform sphere, with a fresh point for every sample."""

from dataclasses import dataclass

import numpy as np

from spectral.domain import Domain
from spectral.dynamics import Dynamics
from spectral.kernels import Kernel
from spectral.optimiser import Optimiser
from spectral.regression import population_error
from spectral.sphere import Array
from spectral.sphere_dynamics import SphereDynamics
from spectral.sphere_modes import Spectra, SphereModes
from spectral.targets import Target


@dataclass(frozen=True)
class SphereDomain(Domain):
    """A target function on S^(dim-1)."""

    target: Target
    usual_noise = 0.1

    def draw(self, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        return self.target.draw(size, rng)

    def dynamics(
        self, kernel: Kernel, start_kernel: Kernel | None, optimiser: Optimiser, noise: float
    ) -> Dynamics:
        dim = self.target.dim
        start = None if start_kernel is None else Spectra(start_kernel, dim)
        return SphereDynamics(
            SphereModes(Spectra(kernel, dim), self.target, start), optimiser, noise
        )

    def ridge_error(self, dynamics: Dynamics, size: float, ridge: float, noise: float) -> float:
        return population_error(dynamics, size, ridge, noise)

    @property
    def harmonic_target(self) -> Target:
        return self.target
