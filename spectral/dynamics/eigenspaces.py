"""Training where the addition theorem holds, so that each eigenspace follows its own recursion."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from spectral.arrays import Array
from spectral.dynamics.base import Dynamics
from spectral.dynamics.modes import Modes, pooled
from spectral.dynamics.optimiser import Optimiser
from spectral.dynamics.recursion import Recursion
from spectral.dynamics.schedule import Schedule

_FIRST_KEPT = 9
_LAST_KEPT = 32
"""The first few modes are never pooled, and nor are this many of the target's last."""


class EigenspaceDynamics(Dynamics):
    """The exact curve on the sphere, on the cube, or for a list of eigenvalues."""

    def __init__(self, optimiser: Optimiser, noise: float) -> None:
        self.optimiser, self.noise = optimiser, noise
        self.swinging_steps = optimiser.swinging_steps
        self._recursions: dict[float, Recursion] = {}

    @property
    @abstractmethod
    def _trace(self) -> float:
        """The sum of all eigenvalues, which sets the scale of time."""

    @property
    def _target_modes(self) -> list[int]:
        """The indices of the modes that the target lists, in order."""
        return [int(index) for index in np.flatnonzero(self.modes.energies)]

    def _steady_modes(self) -> Modes:
        """Give modes with the whole trace, which is all that a stable step's feedback needs."""
        return self.modes

    def _modes_with(self, degrees: Sequence[int], horizon: float) -> Modes:
        """Give modes that serve until the horizon, with each of these degrees at its own index."""
        return self.modes_for(horizon)

    def regression_modes(self, horizon: float) -> Modes:
        """Give every mode that matters to ridge regression, where n/κ is at most `horizon`."""
        return self.modes_for(horizon)

    def curve(self, schedule: Schedule, steps: Array) -> Array:
        recursion = self._recursion(self.optimiser.horizon(schedule, int(steps[-1])))
        return np.asarray(recursion.energies(schedule, steps).sum(axis=1))

    def by_degree(self, schedule: Schedule, steps: Array, degrees: Sequence[int]) -> Array:
        horizon = self._rounded_up(self.optimiser.horizon(schedule, int(steps[-1])))
        recursion = self._pooled(self._modes_with(degrees, horizon), horizon, degrees)
        return recursion.energies(schedule, steps)[:, : len(degrees)]

    def blocks(self, schedule: Schedule, stop: int) -> Iterator[tuple[int, Array]]:
        recursion = self._recursion(self.optimiser.horizon(schedule, stop - 1))
        return ((start, rows.sum(axis=1)) for start, rows in recursion.blocks(schedule, stop))

    def stable_lr(self) -> float:
        return self._stable_lr

    def floor(self, lr: float) -> float:
        feedback = self._steady.feedback(lr)
        if feedback >= 1:
            return math.inf
        return (self.never_learned() + feedback * self.noise**2) / (1 - feedback)

    def stays_above(self, level: float, lr: float, steps: int) -> bool:
        """While the error is above the level, it feeds back noise that only ever grows."""
        # Energy whose eigenvalue cannot be told from 0 moves in no run that can be followed.
        if self.never_learned() + self.modes.doubtful_energy > level:
            return True
        if self.floor(lr) <= level:
            return False
        recursion = self._recursion(self.optimiser.horizon(Schedule(lr, "constant"), steps))
        return (
            self.never_learned() + recursion.feedback(lr, steps) * (level + self.noise**2) > level
        )

    @cached_property
    def _stable_lr(self) -> float:
        return self._steady.stable_lr()

    @cached_property
    def _steady(self) -> Recursion:
        return self.optimiser.recursion(self._steady_modes(), self.noise)

    def _rounded_up(self, horizon: float) -> float:
        """Round to a power of 4, so that like questions share modes, in whichever order."""
        unit = 1 / self._trace
        return unit * 4.0 ** math.ceil(math.log(max(horizon / unit, 1), 4))

    def _recursion(self, horizon: float) -> Recursion:
        horizon = self._rounded_up(horizon)
        if horizon not in self._recursions:
            self._recursions[horizon] = self._pooled(self.modes_for(horizon), horizon)
        return self._recursions[horizon]

    def _pooled(self, modes: Modes, horizon: float, first: Sequence[int] = ()) -> Recursion:
        # A polynomial's slowest degrees decide its last digits, so those stay exact too.
        low = range(min(_FIRST_KEPT, len(modes.eigenvalues)))
        kept = list(dict.fromkeys([*first, *low, *self._target_modes[-_LAST_KEPT:]]))
        return self.optimiser.recursion(
            pooled(modes, kept, horizon, self.optimiser.momentum), self.noise
        )
