"""The domain of a problem whose kernel is a list of eigenvalues."""

from dataclasses import dataclass

from spectral.domains.listed.dynamics import ListedDynamics, ListedModes
from spectral.domains.listed.spectrum import ListedSpectrum
from spectral.domains.listed.stand_ins import ListedKernel, ListedTarget
from spectral.domains.sphere.domain import SphereDomain
from spectral.dynamics.base import Dynamics
from spectral.dynamics.optimiser import Optimiser
from spectral.errors import InputError
from spectral.kernels.base import Kernel


@dataclass(frozen=True)
class ListedDomain(SphereDomain):
    """The sphere, or whichever space the list describes. Only a true target has points to draw."""

    listed: ListedSpectrum

    def __post_init__(self) -> None:
        if self.target.space != self.space:
            raise InputError(
                "A listed or measured spectrum by degree is the sphere's. On the cube, give a "
                "kernel, or a list with multiplicities and energies of its own."
            )
        if isinstance(self.target, ListedTarget):
            if self.target.listed is not self.listed:
                raise InputError("A list with energies is its own kernel, so give no other.")
        elif self.listed.energies is not None:
            raise InputError("This list has energies of its own, so give it as the target.")
        elif self.listed.dim is None:
            raise InputError(
                "To go with a target, a list of eigenvalues must be by degree: give it a dim. "
                "Any other list needs energies of its own."
            )

    def dynamics(
        self, kernel: Kernel, start_kernel: Kernel | None, optimiser: Optimiser, noise: float
    ) -> Dynamics:
        start = start_kernel.listed if isinstance(start_kernel, ListedKernel) else None
        return ListedDynamics(ListedModes(self.listed, self.target, start), optimiser, noise)

    @property
    def remarks(self) -> tuple[str, ...]:
        remarks = self.listed.remarks()
        if self.listed.dim is None:
            remarks.append(
                "Every sample is taken to have the same weight in an eigenspace, as on the sphere."
            )
        return tuple(remarks)
