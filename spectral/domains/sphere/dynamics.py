"""SGD with fresh points from the whole sphere, where each degree follows its own recursion."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from spectral.domains.sphere.modes import SphereModes, Use
from spectral.dynamics.base import Dynamics
from spectral.dynamics.eigenspaces import EigenspaceDynamics
from spectral.dynamics.modes import Modes
from spectral.dynamics.optimiser import Optimiser, sgd
from spectral.eigen.spectra import Spectrum
from spectral.errors import InputError
from spectral.targets.energies import Energies


class SphereDynamics(EigenspaceDynamics):
    """The exact curve. The further a question looks ahead, the more degrees are resolved."""

    def __init__(self, source: SphereModes, optimiser: Optimiser, noise: float) -> None:
        super().__init__(optimiser, noise)
        self.source = source
        self._modes: dict[float, Modes] = {}
        self._regression_modes: dict[float, Modes] = {}

    @property
    def modes(self) -> Modes:
        return self.modes_for(0)

    def modes_for(self, horizon: float) -> Modes:
        horizon = self._rounded_up(horizon)
        if horizon not in self._modes:
            self._modes[horizon] = self.source.resolve(horizon, use=self._use)
        return self._modes[horizon]

    def resampled(self, batch_size: int, noise: float) -> Dynamics:
        return SphereDynamics(self.source, sgd(batch_size, self.optimiser.momentum), noise)

    def regression_modes(self, horizon: float) -> Modes:
        horizon = self._rounded_up(horizon)
        if horizon not in self._regression_modes:
            use = Use(noise_share=None, is_regression=True)
            self._regression_modes[horizon] = self.source.resolve(horizon, use=use)
        return self._regression_modes[horizon]

    def eigenvalue(self, degree: int) -> float:
        return float(self._spectrum_with(degree).eigenvalues[degree])

    def is_stuck(self, degree: int) -> bool:
        return bool(self._spectrum_with(degree).values.mantissa[degree] == 0)

    def _spectrum_with(self, degree: int) -> Spectrum:
        return self.source.spectra.covering(max(degree, self.source.first_cut()))

    def _modes_with(self, degrees: Sequence[int], horizon: float) -> Modes:
        for part in self.source.target.unplaced:
            first = part.first_degree
            if unknown := [k for k in degrees if k >= first and k % 2 == first % 2]:
                raise InputError(f"The target's energy in degree {unknown[0]} is not known.")
        return self.source.resolve(horizon, use=self._use, least=max(degrees))

    def never_learned(self) -> float:
        return self._never_learned

    def redrawn(self) -> Sequence[Dynamics]:
        return self._redrawn

    def extremes(self) -> Sequence[Dynamics]:
        return self._extremes

    @cached_property
    def _redrawn(self) -> list[Dynamics]:
        return [self._with(energies) for energies in self.source.target.redrawn()]

    @cached_property
    def _extremes(self) -> list[Dynamics]:
        return [self._with(energies) for energies in self.source.target.extremes()]

    def _with(self, energies: Energies) -> Dynamics:
        return SphereDynamics(replace(self.source, target=energies), self.optimiser, self.noise)

    @cached_property
    def _never_learned(self) -> float:
        return self.source.never_learned()

    @property
    def _trace(self) -> float:
        return self.source.spectra.kernel.trace

    @property
    def _target_modes(self) -> list[int]:
        return sorted(self.source.target.energies)

    def _steady_modes(self) -> Modes:
        source = SphereModes(self.source.spectra)
        fastest = np.nanmax(source.spectra.up_to(source.first_cut()).eigenvalues)
        share = None if self.optimiser.batch_size is None else 1.0
        return source.resolve(2 / fastest, use=Use(share))

    @property
    def _use(self) -> Use:
        if self.optimiser.batch_size is None:
            return Use(noise_share=None)
        if self.noise == 0:
            return Use(noise_share=0.0)
        return Use(noise_share=self.noise**2 / (self.noise**2 + self.source.listed_energy))
