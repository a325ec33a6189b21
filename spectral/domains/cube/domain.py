"""The uniform cube, with a fresh point for every sample."""

from spectral.domains.cube.spectra import CubeSpectra
from spectral.domains.sphere.domain import SphereDomain
from spectral.domains.sphere.modes import Spectra
from spectral.kernels.base import Kernel
from spectral.numerics.spaces import CUBE


class CubeDomain(SphereDomain):
    """A target function on {±1/√dim}^dim.

    The addition theorem holds here too, so only the spectra and the target differ from the sphere.
    """

    space = CUBE

    def _spectra(self, kernel: Kernel) -> Spectra:
        return CubeSpectra(kernel, self.target.dim)

    def settings(self) -> dict[str, object]:
        return {"domain": self.space.name}
