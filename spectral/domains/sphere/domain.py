"""The uniform sphere, with a fresh point for every sample."""

from dataclasses import dataclass

import numpy as np

from spectral.arrays import Array
from spectral.domains.base import Domain
from spectral.domains.sphere.dynamics import SphereDynamics
from spectral.domains.sphere.modes import Spectra, SphereModes
from spectral.dynamics.base import Dynamics
from spectral.dynamics.optimiser import Optimiser
from spectral.kernels.base import Kernel
from spectral.targets.base import Target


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
        start = None if start_kernel is None else self._spectra(start_kernel)
        source = SphereModes(self._spectra(kernel), self.target, start)
        return SphereDynamics(source, optimiser, noise)

    def _spectra(self, kernel: Kernel) -> Spectra:
        return Spectra(kernel, self.target.dim)

    @property
    def harmonic_target(self) -> Target:
        return self.target
