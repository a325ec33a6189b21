"""Gradient descent on a data set, where each eigenvector decays by itself."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from spectral.arrays import Array
from spectral.domains.data.basis import GramBasis
from spectral.domains.data.stability import stable_step
from spectral.dynamics.base import Dynamics
from spectral.dynamics.modes import Modes
from spectral.dynamics.schedule import Schedule
from spectral.runtime.cancellation import stop_if_cancelled

_ENTRIES_AT_ONCE = 2**18


class FullBatchDynamics(Dynamics):
    """The exact error on the data's own points."""

    def __init__(self, basis: GramBasis) -> None:
        self.basis = basis

    @property
    def modes(self) -> Modes:
        return self.basis.modes

    def curve(self, schedule: Schedule, steps: Array) -> Array:
        kept = schedule.contraction(self.modes.eigenvalues, steps)
        return np.asarray(kept**2 @ self.modes.energies)

    def blocks(self, schedule: Schedule, stop: int) -> Iterator[tuple[int, Array]]:
        values, energies = self.modes.eigenvalues, self.modes.energies
        yield 0, np.array([energies.sum()])
        length = 1 + _ENTRIES_AT_ONCE // len(values)
        for first in range(1, stop, length):
            stop_if_cancelled()
            rates = schedule.rates(first - 1, min(first + length, stop) - 1)
            kept = np.cumprod((1 - np.outer(rates, values)) ** 2, axis=0)
            yield first, kept @ energies
            energies = kept[-1] * energies

    def stable_lr(self) -> float:
        return self._stable_lr

    @cached_property
    def _stable_lr(self) -> float:
        return stable_step(self.basis.triangle, None)

    def floor(self, lr: float) -> float:
        return self.never_learned()
