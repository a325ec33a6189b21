"""Gradient descent on a data set, where each eigenvector decays by itself."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from spectral.arrays import Array
from spectral.domains.data.basis import GramBasis
from spectral.domains.data.dynamics import DataDynamics
from spectral.dynamics.optimiser import sgd
from spectral.dynamics.schedule import Schedule
from spectral.eigen.matrices.krylov import Eigenbasis
from spectral.runtime.cancellation import stop_if_cancelled

_ENTRIES_AT_ONCE = 2**18
_TOLERANCE, _NEGLIGIBLE = 2e-7, 1e-20
"""The mean squared error is resolved to this share of itself, or of its start."""
_STEPS_CHECKED = 32


class FullBatchDynamics(DataDynamics):
    """The error on the data's own points, to seven digits or more."""

    def __init__(self, basis: GramBasis, momentum: float = 0.0) -> None:
        super().__init__(basis, sgd(None, momentum))

    def curve(self, schedule: Schedule, steps: Array) -> Array:
        return self.basis.answer(lambda own: self._errors(own, schedule, steps), self._agree)

    def reached(self, schedule: Schedule, steps: Array, level: float) -> Array:
        def agree(errors: Array, others: Array) -> bool:
            marks = np.maximum.accumulate(np.array([errors, others]) <= level, axis=1)
            return np.array_equal(marks[0], marks[1]) or self._agree(errors, others)

        return self.basis.answer(lambda own: self._errors(own, schedule, steps), agree) <= level

    def _errors(self, basis: Eigenbasis, schedule: Schedule, steps: Array) -> Array:
        modes = self.basis.modes_of(basis)
        left = self.optimiser.share_left(schedule, modes.eigenvalues, steps)
        return np.asarray(left**2 @ modes.energies)

    def _agree(self, errors: Array, others: Array) -> bool:
        # A schedule that diverges is refused, however far it goes.
        return not np.isfinite(errors).all() or np.allclose(
            errors, others, _TOLERANCE, _NEGLIGIBLE * self.start
        )

    def _stretch(self, schedule: Schedule, first: int, end: int) -> Iterator[tuple[int, Array]]:
        self.curve(schedule, np.linspace(first, end - 1, _STEPS_CHECKED).astype(int))
        if self.optimiser.momentum:
            for low, rows in self.optimiser.recursion(self.modes, 0).blocks(schedule, end):
                if low + len(rows) > first:
                    yield max(low, first), rows[max(0, first - low) :].sum(axis=1)
            return
        values, energies = self.modes.eigenvalues, self.modes.energies
        energies = energies * schedule.contraction(values, [first])[0] ** 2
        yield first, np.array([energies.sum()])
        length = 1 + _ENTRIES_AT_ONCE // len(values)
        for low in range(first + 1, end, length):
            stop_if_cancelled()
            rates = schedule.rates(low - 1, min(low + length, end) - 1)
            kept = np.cumprod((1 - np.outer(rates, values)) ** 2, axis=0)
            yield low, kept @ energies
            energies = kept[-1] * energies

    def stable_lr(self) -> float:
        return self._stable_lr

    @cached_property
    def _stable_lr(self) -> float:
        return 2 * (1 + self.optimiser.momentum) / self.basis.largest_eigenvalue()

    def floor(self, lr: float) -> float:
        return self.never_learned()
