"""The uniform cube, with a fresh point for every sample."""

from spectral.domains.cube.regression import estimate_with_repeats
from spectral.domains.cube.spectra import CubeSpectra
from spectral.domains.sphere.domain import SphereDomain
from spectral.domains.sphere.dynamics import SphereDynamics
from spectral.domains.sphere.modes import Spectra, Use
from spectral.dynamics.base import Dynamics
from spectral.dynamics.regression import RidgeEstimate
from spectral.kernels.base import Kernel
from spectral.numerics.spaces import CUBE

_LARGEST_WITH_REPEATS, _RARE_REPEATS = 96, 1e-6
"""Above this dim, or with fewer samples for each point than this, none is taken to repeat."""


class CubeDomain(SphereDomain):
    """A target function on {±1/√dim}^dim.

    The addition theorem holds here too, so only the spectra and the target differ from the sphere.
    """

    space = CUBE

    def _spectra(self, kernel: Kernel) -> Spectra:
        return CubeSpectra(kernel, self.target.dim)

    def ridge_estimate(
        self, dynamics: Dynamics, size: float, ridge: float, noise: float
    ) -> RidgeEstimate:
        assert isinstance(dynamics, SphereDynamics), "This domain gave these dynamics."
        dim = self.target.dim
        if dim > _LARGEST_WITH_REPEATS or size < _RARE_REPEATS * 2**dim:
            return super().ridge_estimate(dynamics, size, ridge, noise)
        modes = dynamics.source.resolve(
            1 / dynamics.source.spectra.kernel.trace, use=Use(noise_share=None), least=dim
        )
        return estimate_with_repeats(modes, size, ridge, noise, self.target.residual_energy)

    def settings(self) -> dict[str, object]:
        return {"domain": self.space.name}
