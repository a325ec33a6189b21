"""SGD with fresh points from the whole sphere, where each degree follows its own recursion."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from spectral.arrays import Array
from spectral.domains.sphere.modes import SphereModes, Use
from spectral.dynamics.base import Dynamics
from spectral.dynamics.modes import Modes, pooled
from spectral.dynamics.optimiser import Optimiser
from spectral.dynamics.recursion import Recursion
from spectral.dynamics.schedule import Schedule
from spectral.eigen.spectra import Spectrum
from spectral.errors import InputError
from spectral.targets.energies import Energies

_LOW_DEGREES = range(9)
_SLOWEST_LISTED = 32
"""The low degrees are never pooled, and nor are this many of the target's highest."""


class SphereDynamics(Dynamics):
    """The exact curve. The further a question looks ahead, the more degrees are resolved."""

    def __init__(self, source: SphereModes, optimiser: Optimiser, noise: float) -> None:
        self.source, self.optimiser, self.noise = source, optimiser, noise
        self._modes: dict[float, Modes] = {}
        self._regression_modes: dict[float, Modes] = {}
        self._recursions: dict[float, Recursion] = {}

    @property
    def modes(self) -> Modes:
        return self.modes_for(0)

    def modes_for(self, horizon: float) -> Modes:
        horizon = self._rounded_up(horizon)
        if horizon not in self._modes:
            self._modes[horizon] = self.source.resolve(horizon, use=self._use)
        return self._modes[horizon]

    def regression_modes(self, horizon: float) -> Modes:
        """Give every mode that matters to ridge regression, where n/κ is at most `horizon`."""
        horizon = self._rounded_up(horizon)
        if horizon not in self._regression_modes:
            use = Use(noise_share=None, is_regression=True)
            self._regression_modes[horizon] = self.source.resolve(horizon, use=use)
        return self._regression_modes[horizon]

    def curve(self, schedule: Schedule, steps: Array) -> Array:
        recursion = self._recursion(float(schedule.elapsed(steps[-1:])[0]))
        return np.asarray(recursion.energies(schedule, steps).sum(axis=1))

    def eigenvalue(self, degree: int) -> float:
        return float(self._spectrum_with(degree).eigenvalues[degree])

    def is_stuck(self, degree: int) -> bool:
        return bool(self._spectrum_with(degree).values.mantissa[degree] == 0)

    def _spectrum_with(self, degree: int) -> Spectrum:
        return self.source.spectra.covering(max(degree, self.source.first_cut()))

    def by_degree(self, schedule: Schedule, steps: Array, degrees: Sequence[int]) -> Array:
        for part in self.source.target.unplaced:
            first = part.first_degree
            if unknown := [k for k in degrees if k >= first and k % 2 == first % 2]:
                raise InputError(f"The target's energy in degree {unknown[0]} is not known.")
        horizon = self._rounded_up(float(schedule.elapsed(steps[-1:])[0]))
        modes = self.source.resolve(horizon, use=self._use, least=max(degrees))
        return self._pooled(modes, horizon, degrees).energies(schedule, steps)[:, : len(degrees)]

    def blocks(self, schedule: Schedule, stop: int) -> Iterator[tuple[int, Array]]:
        recursion = self._recursion(float(schedule.elapsed([stop - 1])[0]))
        return ((start, rows.sum(axis=1)) for start, rows in recursion.blocks(schedule, stop))

    def stable_lr(self) -> float:
        return self._stable_lr

    def floor(self, lr: float) -> float:
        feedback = self._noise_only.feedback(lr)
        return (self.never_learned() + feedback * self.noise**2) / (1 - feedback)

    def never_learned(self) -> float:
        return self._never_learned

    def stays_above(self, level: float, lr: float, steps: int) -> bool:
        """While the error is above the level, it feeds back noise that only ever grows."""
        # Energy whose eigenvalue cannot be told from 0 moves in no run that can be followed.
        if self.never_learned() + self.modes.doubtful_energy > level:
            return True
        if self.floor(lr) <= level:
            return False
        gathered = self._recursion(lr * steps).feedback(lr, steps) * (level + self.noise**2)
        return self.never_learned() + gathered > level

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

    @cached_property
    def _stable_lr(self) -> float:
        return self._noise_only.stable_lr()

    @cached_property
    def _noise_only(self) -> Recursion:
        """The recursion with no target, which is all that a stable step's feedback needs."""
        source = SphereModes(self.source.spectra)
        fastest = np.nanmax(source.spectra.up_to(source.first_cut()).eigenvalues)
        share = None if self.optimiser.batch_size is None else 1.0
        return self.optimiser.recursion(source.resolve(2 / fastest, use=Use(share)), self.noise)

    @property
    def _use(self) -> Use:
        if self.optimiser.batch_size is None:
            return Use(noise_share=None)
        if self.noise == 0:
            return Use(noise_share=0.0)
        return Use(noise_share=self.noise**2 / (self.noise**2 + self.source.listed_energy))

    def _rounded_up(self, horizon: float) -> float:
        """Round to a power of 4, so that like questions share modes, in whichever order."""
        unit = 1 / self.source.spectra.kernel.trace
        return unit * 4.0 ** math.ceil(math.log(max(horizon / unit, 1), 4))

    def _recursion(self, horizon: float) -> Recursion:
        horizon = self._rounded_up(horizon)
        if horizon not in self._recursions:
            self._recursions[horizon] = self._pooled(self.modes_for(horizon), horizon)
        return self._recursions[horizon]

    def _pooled(self, modes: Modes, horizon: float, first: Sequence[int] = ()) -> Recursion:
        # A polynomial's slowest degrees decide its last digits, so those stay exact too.
        slowest = sorted(self.source.target.energies)[-_SLOWEST_LISTED:]
        kept = list(dict.fromkeys([*first, *_LOW_DEGREES, *slowest]))
        return self.optimiser.recursion(pooled(modes, kept, horizon), self.noise)
