"""The kernel and the target that a list stands in for. They have a spectrum, but no values."""

import numpy as np

from spectral.arrays import Array
from spectral.domains.listed.spectrum import ListedSpectrum
from spectral.errors import InputError
from spectral.kernels.base import Kernel
from spectral.numerics.arithmetic import Arithmetic, Value
from spectral.numerics.cosine import Cosine
from spectral.targets.base import Target
from spectral.targets.tails import NOTHING, Rest, Split


class ListedKernel(Kernel):
    """A list in the place of a problem's kernel."""

    def __init__(self, listed: ListedSpectrum) -> None:
        self.listed, self.name, self.trace = listed, listed.name, listed.trace

    def evaluate(self, cosine: Cosine, ops: Arithmetic) -> Value:
        raise InputError(
            f"This needs a kernel's values at points, and the {self.name} has only eigenvalues."
        )


class ListedTarget(Target):
    """A list's energies in the place of a problem's target. Its positions count as degrees."""

    is_polynomial = False

    def __init__(self, listed: ListedSpectrum, dim: int) -> None:
        if listed.energies is None or listed.energy is None:
            raise InputError(
                "A list of eigenvalues is a target only if it has energies. Otherwise give a "
                "target, and the list as its kernel."
            )
        self.listed, self.name, self.dim = listed, f"energies of the {listed.name}", dim
        present = np.flatnonzero(listed.energies)
        self.energies = dict(zip(present.tolist(), listed.energies[present].tolist(), strict=True))
        self.unlisted_energy = max(listed.energy - float(listed.energies.sum()), 0.0)

    def split(self, cut: int) -> Split:
        # The rest is in no known degree, and of no known parity.
        rest = Rest(self.unlisted_energy, self.unlisted_energy)
        return Split(super().split(cut).values, (rest, NOTHING))

    def __call__(self, points: Array) -> Array:
        raise InputError("This needs a target's values at points, and a list has only energies.")
