"""A kernel's spectra on the cube, whose degrees end at the dimension."""

import math
from dataclasses import replace

import numpy as np

from spectral.domains.sphere.modes import Spectra
from spectral.eigen.cube import largest_at_the_top
from spectral.eigen.methods.estimate import Estimate
from spectral.eigen.spectra import Spectrum
from spectral.numerics.spaces import CUBE
from spectral.numerics.unbounded_floats import UnboundedFloats


class CubeSpectra(Spectra):
    """Degrees above the dimension are given as exact zeros, so that any cut can be asked for."""

    space = CUBE

    def _computed(self, cut: int) -> Spectrum:
        found = super()._computed(cut)
        own, absent = found.estimate, (0, max(0, cut - self.dim))
        padded = Estimate(
            UnboundedFloats(
                np.pad(own.values.mantissa, absent), np.pad(own.values.exponent, absent)
            ),
            np.pad(own.log_errors, absent, constant_values=-np.inf),
            np.pad(own.balls, absent),
        )
        return replace(found, max_degree=cut, estimate=padded)

    def ends_by(self, cut: int, parity: int) -> bool:
        return cut >= self.dim or super().ends_by(cut, parity)

    def ceiling(self, cut: int, parity: int, rest: float) -> float:
        """Multiplicities fall again after the middle, so the last degrees are looked at."""
        if rest == 0:
            return 0.0
        mirrored = min(cut, self.dim - cut - 1)
        in_between = math.exp(math.log(rest) - math.log(math.comb(self.dim, mirrored + 1)))
        return min(rest, max(in_between, largest_at_the_top(self.kernel, self.dim, mirrored)))
